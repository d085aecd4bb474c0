"""Worker processes: their environments, start-up and messages."""
