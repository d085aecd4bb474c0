"""Saving, loading and comparing runs."""
