"""Vectorised CPU kernels, compiled by LLVM. They work on dense buffers, and know no autograd.

A kernel is a Python function over `Lanes` and `Pointer` values. It runs once, when it is
compiled, and each operation on those values writes one vector instruction. So Python's own
loops and lists unroll into registers, and `loop` and `when` are what remains at run time.
"""
