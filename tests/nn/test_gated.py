import pytest
import torch
from torch import nn
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional as F
from torch.testing import assert_close

import nonlin
from nonlin.nn import Gated


def sample(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator, dtype=dtype).requires_grad_()


PAIRS = {
    "alike": lambda: (sample(5, 19), sample(5, 19).cos()),
    "transposed": lambda: (sample(19, 5).T, sample(5, 19)),
    "halves": lambda: sample(5, 38).chunk(2, -1),
    "broadcast": lambda: (sample(5, 19), sample(19)),
    "the same tensor": lambda: 2 * [sample(5, 19)],
    "float16": lambda: (sample(5, 19).half(), sample(5, 19).cos().half()),
    "bfloat16": lambda: (sample(5, 19).bfloat16(), sample(5, 19).cos().bfloat16()),
    "mixed dtypes": lambda: (sample(5, 19), sample(5, 19, dtype=torch.bfloat16)),
}


@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
def test_swiglu(pair):
    a, b = pair()
    ours, stock = nonlin.get("silu").gated()(a, b), (F.silu(a.float()) * b).to(a.dtype)
    assert_close(ours, stock)
    assert_close(*(torch.autograd.grad(y, [a, b], stock.sin()) for y in (ours, stock)))


def test_one_tensor_is_halved_and_its_first_half_activated():
    x = sample(4, 6, 3)
    assert_close(Gated("silu", channel_dim=1)(x), F.silu(x[:, :3]) * x[:, 3:])
    with pytest.raises(nonlin.NonlinError, match="odd"):
        Gated("silu")(x)


def test_the_activated_tensor_is_not_saved():
    a, b, saved = sample(7), sample(7).cos(), []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        Gated("silu")(a, b)
    assert [tensor.data_ptr() for tensor in saved] == [a.data_ptr(), b.data_ptr()]


def test_gradients_with_a_parameter_for_each_feature():
    module = nonlin.get("x * sigmoid(b*x); b=learn(1, per_channel=True)").gated(3).double()

    def call(a, b, beta):
        return torch.func.functional_call(module, {"activation.b": beta}, (a, b))

    inputs = [*sample(2, 2, 4, 3, dtype=torch.float64), sample(3, dtype=torch.float64)]
    assert gradcheck(call, inputs, check_batched_grad=True)
    assert gradgradcheck(call, inputs)


def test_any_module_can_be_gated():
    prelu, a, b = nn.PReLU(), sample(7), sample(7).cos()
    gated = Gated.around(prelu)
    assert gated.activation is prelu
    assert_close(gated(a, b), prelu(a) * b)
