"""Where NumPy and PyTorch sum a tile in blocks of rows, so that most tables need no second pass."""

BLOCK_ROWS, MOST_FEATURES = 256, 96
LEAST_ROWS = 2048  # of a tile; fewer would not pay for the further calls
