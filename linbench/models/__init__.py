"""What is fitted: losses, models, and the objective that joins them."""
