"""The textbook experiments, as declarations over the harness."""
