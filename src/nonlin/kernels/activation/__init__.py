"""A formula in vector code: its mathematical functions, and the kernels that apply it."""
