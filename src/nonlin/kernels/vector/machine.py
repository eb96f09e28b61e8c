"""The vector unit that Numba compiles for. `NUMBA_CPU_FEATURES` overrides the host's."""

from numba.core import codegen, config

_FEATURES = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
).split(",")

VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
REGISTERS = 16 if "+sse2" in _FEATURES and VECTOR_BYTES < 64 else 32
FLOAT32_LANES = VECTOR_BYTES // 4
CHANNEL_MULTIPLE = 16  # fills whole vectors on every machine
