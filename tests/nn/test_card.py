"""The Triton kernels of a CUDA card, against exact references and the CPU."""

import pytest
import torch
from catalogue.exact import BOUNDS, REFERENCES, exact, points
from torch.testing import assert_close

import nonlin
from nonlin.nn import card

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")

PER_CHANNEL = "x*tanh(a*x) + b; a=learn(0.3, per_channel=True); b=learn(0.1)"
LAYOUTS = {
    "rows": lambda x: x,
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "gaps": lambda x: x[::2, :, 1:, ::3],
    "expanded": lambda x: x[:1].expand(3, -1, -1, -1),
    "one pixel": lambda x: x[:1, :, :1, :1],
}


def derivatives(f, x, count):
    found = [f(x.requires_grad_())]
    for order in range(1, count + 1):
        found += torch.autograd.grad(found[-1].sum(), x, create_graph=order < count)
    return found


def test_triton_is_used():
    assert card.suits(torch.ones(3, device="cuda"))
    assert not card.suits(torch.ones(3, device="cuda", dtype=torch.float64))


@pytest.mark.parametrize("spec", REFERENCES)
def test_the_catalogue_keeps_its_bounds(spec):
    x = torch.tensor(points("float32", 8), device="cuda")
    for order, got in enumerate(derivatives(nonlin.get(spec), x, 1)):
        error, at = exact(spec, "float32", order, 8).worst(got.detach().cpu().numpy())
        assert error <= BOUNDS[order], f"order {order}, x = {at!r}"


@pytest.mark.parametrize("text", ["exp(x)/(1 + exp(2*x))^0.7", "sin(x)/x", "gelu(4*x)/4"])
def test_three_derivatives_are_the_cpus(text):
    x = torch.tensor([-100, -3, 0, 0.5, 7, 60, 100])
    there, here = (derivatives(nonlin.get(text), x.to(place), 3) for place in ("cuda", "cpu"))
    assert_close(there, here, check_device=False, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_learned_values_in_any_layout(layout, dtype):
    def results(device):
        torch.manual_seed(0)
        module = nonlin.get(PER_CHANNEL).module(channels=5)
        module.a.detach().uniform_(0.1, 2)
        x = LAYOUTS[layout](torch.randn(4, 5, 6, 7).to(device, dtype)).requires_grad_()
        y = module.to(device)(x)
        upstream = torch.randn(y.shape).to(y)
        return y, torch.autograd.grad(y, [x, *module.parameters()], upstream)

    tolerance = 1e-5 if dtype is torch.float32 else 1e-2
    assert_close(results("cuda"), results("cpu"), check_device=False, rtol=tolerance, atol=1e-5)


def test_transforms_get_stock_operations():
    f, x = nonlin.get("mish"), torch.linspace(-3, 3, 5, device="cuda")
    expected = torch.diag(derivatives(f, x.clone(), 1)[1])
    assert_close(torch.func.jacrev(f)(x), expected)
    assert_close(torch.autograd.functional.jacobian(f, x, vectorize=True), expected)
