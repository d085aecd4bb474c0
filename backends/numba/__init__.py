"""Numba: the mark for compiled CPU code."""
