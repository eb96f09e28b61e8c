"""Vectorised CPU kernels, compiled by Numba. They know addresses and sizes, not tensors.

A kernel is a Python function over `Lanes` and `Pointer` values. It runs once, while Numba
compiles, and each operation on those values writes one vector instruction. So Python's own
loops and lists unroll into registers, and `loop` and `when` are what remains at run time.
"""
