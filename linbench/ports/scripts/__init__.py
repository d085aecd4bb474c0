"""Running two training scripts in step, and judging whether they agree."""
