import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from layer_checks import gradients
from torch import nn

import nonlin
from nonlin.models.transformer import TransformerBlock
from nonlin.nn.execution import execution
from nonlin.nn.layers import Conv2d, ConvActivation, ConvPool, Linear


def convolutional():
    model = nn.Sequential(
        ConvActivation(Conv2d(3, 32, 3), nonlin.get("tanh").module()),
        ConvPool(Conv2d(32, 64, 3), nonlin.get("spline").module(), 0.25),
        Conv2d(64, 64, 3, padding=1),
        nn.Flatten(),
        Linear(12544, 128),
    )
    return model, torch.randn(37, 3, 32, 32), torch.randn(37, 128)


def transformer():
    activation = nonlin.get("gelu").module
    model = TransformerBlock(activation, width=128, hidden=341, heads=4, bias=True, causal=True)
    return model, torch.randn(37, 61, 128), torch.randn(37, 61, 128)


@pytest.mark.parametrize("make", [convolutional, transformer])
def test_results_do_not_depend_on_the_number_of_threads(make):
    torch.manual_seed(0)
    model, x, upstream = make()
    runs = []
    for threads in (1, 2, 5):
        with execution(threads=threads):
            runs.append(gradients(model, x, upstream))
    for alone, *shared in zip(*runs, strict=True):
        assert all(torch.equal(alone, other) for other in shared)


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_no_kernel_touches_memory_outside_its_buffers():
    tests = Path(__file__).parents[1]
    folders = tests / "layers", tests / "nn"
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "guard_pages", *folders]
    subprocess.run([*command, "-k", "not torch_func"], check=True)


@pytest.mark.heavy
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 features")
@pytest.mark.parametrize(
    ("processor", "features"),
    [("haswell", "+sse2,+avx,+avx2,+fma,+bmi"), ("x86-64", "+sse2")],
    ids=["AVX2", "four lanes, as on Arm"],
)
def test_layers_are_right_with_narrower_vectors(processor, features):
    limits = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", "-q", "-x", Path(__file__).parent]
    subprocess.run([*command, "-k", "not any_use"], env=os.environ | limits, check=True)
