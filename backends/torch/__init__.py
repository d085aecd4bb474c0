"""PyTorch, on the CPU or CUDA."""
