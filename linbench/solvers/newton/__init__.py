"""A linear classifier's optimum, by Newton's method."""
