"""What runs inside a script's own process. It needs only the standard library and NumPy 1.23."""
