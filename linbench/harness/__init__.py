"""Cases, reference answers, verdicts and timing."""
