"""JAX, on the CPU or CUDA."""
