"""Independent answers, tolerances and verdicts. Only settings come from models/ and solvers/."""
