"""A fit as its user has it: its summary, its file and its picture."""
