"""Single results as people see them: a fit, a diff, and anything inline in a notebook."""
