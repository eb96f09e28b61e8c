"""A formula as Triton kernels, for CUDA cards."""
