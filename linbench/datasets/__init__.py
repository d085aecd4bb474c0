"""Built-in and generated data, users' files, and their preparation."""
