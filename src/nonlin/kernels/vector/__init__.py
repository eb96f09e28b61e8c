"""The language that kernels are written in: vectors, pointers, loops and branches."""
