"""The backend interface, and the solvers written once against it. Needs only NumPy 1.23."""
