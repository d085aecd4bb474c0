"""Least squares, with or without a penalty and row weights."""
