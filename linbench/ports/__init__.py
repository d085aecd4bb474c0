"""Check the user's own training code, and name its mistake."""
