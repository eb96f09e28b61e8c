"""The processor that kernels are compiled for.

It is the host, unless `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` name another, as they do for Numba.
"""

import os

from llvmlite import binding as llvm


def _host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot list them on every system
        return ""


TRIPLE: str = llvm.get_process_triple()
PROCESSOR: str = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get("NUMBA_CPU_FEATURES", _host_features())

_FLAGS = FEATURES.split(",")
VECTOR_BYTES = 64 if "+avx512f" in _FLAGS else 32 if "+avx" in _FLAGS else 16
REGISTERS = 16 if "+sse2" in _FLAGS and VECTOR_BYTES < 64 else 32
FLOAT32_LANES = VECTOR_BYTES // 4
CHANNEL_MULTIPLE = 16  # fills whole vectors on every machine
MULTIPLIES_PAIRS = "+avx512bf16" in _FLAGS and VECTOR_BYTES == 64  # as `pairs` does
MULTIPLIES_BFLOAT16 = not {"+avx512bf16", "+amx-bf16", "+bf16"}.isdisjoint(_FLAGS)
