"""MXNet 1.9, on the CPU."""
