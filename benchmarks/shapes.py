"""The fast layers on shapes that they were not tuned to, against stock channels-last PyTorch.

One forward and backward pass of a network like the paper's, on one core. To try AVX2:

NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+sse2,+avx,+avx2,+fma,+bmi ONEDNN_MAX_CPU_ISA=AVX2 \\
ATEN_CPU_CAPABILITY=avx2 python benchmarks/shapes.py
"""

from functools import partial
from types import ModuleType

import torch
from timing import as_a_worker, best_of_each, print_table
from torch import Tensor, nn

import nonlin
from nonlin.models.parts import Flatten
from nonlin.nn import layers

CASES = [  # batch, side, channels in, first and second width, dtype
    (64, 32, 3, 32, 64, torch.float32),
    (1, 32, 3, 32, 64, torch.float32),
    (7, 32, 3, 32, 64, torch.float32),
    (256, 32, 3, 32, 64, torch.float32),
    (64, 8, 1, 32, 64, torch.float32),
    (64, 28, 1, 32, 64, torch.float32),
    (16, 96, 3, 32, 64, torch.float32),
    (32, 45, 3, 48, 80, torch.float32),
    (64, 32, 5, 27, 51, torch.float32),
    (16, 32, 3, 32, 64, torch.float64),
]


def network(library: ModuleType, side: int, inputs: int, first: int, second: int) -> nn.Module:
    convs = library.Conv2d(inputs, first, 3), library.Conv2d(first, second, 3)
    if library is layers:
        gelu = nonlin.get("gelu").module
        front = [layers.ConvActivation(convs[0], gelu()), layers.ConvPool(convs[1], gelu(), 0.25)]
    else:
        gelu = nn.GELU
        front = [convs[0], gelu(), convs[1], gelu(), nn.MaxPool2d(2), nn.Dropout(0.25)]
    dense = library.Linear(((side - 4) // 2) ** 2 * second, 128)
    return nn.Sequential(*front, Flatten(), dense, gelu(), library.Linear(128, 10))


def step(model: nn.Module, x: Tensor) -> None:
    model.zero_grad()
    model(x).square().sum().backward()


def main() -> None:
    as_a_worker()
    rows = []
    for batch, side, *widths, dtype in CASES:
        form = {"dtype": dtype, "memory_format": torch.channels_last}
        x = torch.rand(batch, widths[0], side, side).to(**form)
        models = (network(library, side, *widths).to(**form) for library in (layers, nn))
        ours, theirs = best_of_each([partial(step, model, x) for model in models], rounds=3)
        name = f"{batch} of {side}×{side}, channels {widths}, {str(dtype).removeprefix('torch.')}"
        rows.append((name, ours * 1e3, theirs * 1e3, theirs / ours))
    print_table(("batch", "nonlin, ms", "PyTorch, ms", "ratio"), rows)


if __name__ == "__main__":
    main()
