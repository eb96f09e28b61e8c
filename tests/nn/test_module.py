"""An activation module behaves as PyTorch's own do."""

import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional as F
from torch.testing import assert_close

import nonlin
from nonlin.nn import ActivationModule
from nonlin.nn.execution import execution

SWISH = "x * sigmoid(b*x); b=learn(1.5)"
TYPED_ELU = "x if x > 0 else a * (exp(x) - 1); a=learn(1)"


def swish(x, b=1.5):
    return x * torch.sigmoid(b * x)


def sample(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(shape, generator=generator, dtype=dtype).requires_grad_()


def trained():
    module = nonlin.get(SWISH).module()
    nn.init.constant_(module.b, 0.7)
    return module


@pytest.fixture(params=["fast", "reference"])
def engine(request):
    with execution(engine=request.param):
        yield


def test_state_dict_holds_the_named_parameters():
    fresh = nonlin.get(SWISH).module()
    assert list(fresh.state_dict()) == ["b"]
    fresh.load_state_dict(trained().state_dict())
    assert_close(fresh(sample(9)), swish(sample(9), 0.7))
    assert nonlin.get("relu").module().state_dict() == {}


def saved_and_loaded(module):
    file = io.BytesIO()
    torch.save(module, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, saved_and_loaded, lambda one: pickle.loads(pickle.dumps(one))]
)
def test_copies_are_equal_and_independent(duplicate):
    module = trained().eval()
    twin = duplicate(module)
    nn.init.zeros_(module.b)
    assert isinstance(twin, ActivationModule) and not twin.training
    assert_close(twin(sample(9)), swish(sample(9), 0.7))


def test_a_subclass_survives_copying():
    class Doubled(ActivationModule):
        def forward(self, x):
            return 2 * super().forward(x)

    twin = copy.deepcopy(Doubled(SWISH))
    assert_close(twin(sample(9)), 2 * swish(sample(9)))
    assert not twin.fusable


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_to_changes_the_dtype(engine, dtype):
    module, x = nonlin.get(SWISH).module().to(dtype), sample(40, dtype=dtype)
    exact, b = x.detach().double().requires_grad_(), torch.tensor([1.5], requires_grad=True)
    y = module(x)
    y.sum().backward()
    swish(exact, b).sum().backward()
    assert_close(y, swish(exact).to(dtype))
    assert_close(x.grad, exact.grad.to(dtype))
    assert_close(module.b.grad, b.grad.to(dtype), rtol=1e-2, atol=0)


def test_every_bfloat16_is_computed_in_float32_and_rounded_as_pytorch_rounds():
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.bfloat16)
    module = nonlin.get(SWISH).module()
    assert_close(module(x), module(x.float()).bfloat16(), rtol=0, atol=0, equal_nan=True)


def test_a_module_made_on_the_meta_device_can_be_materialised():
    with torch.device("meta"):
        module = nonlin.get(SWISH).module()
        assert module(torch.empty(2, 3)).shape == (2, 3)
    module.to_empty(device="cpu").reset_parameters()
    assert module.learned_values() == {"b": [1.5]}


def test_autocast_keeps_low_precision_outputs_and_float32_parameters():
    layer, module = nn.Linear(8, 8), nonlin.get(SWISH).module()
    with torch.autocast("cpu", torch.bfloat16):
        hidden = layer(sample(4, 8))
        y = module(hidden)
    y.sum().backward()
    assert_close(y, swish(hidden.float()).bfloat16())
    assert module.b.grad.dtype is layer.weight.grad.dtype is torch.float32


LAYOUTS = {
    "contiguous": lambda x: x,
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.transpose(0, 3).contiguous().transpose(0, 3),
    "sliced": lambda x: x.repeat_interleave(2, 3)[..., ::2],
    "expanded": lambda x: x[:1].expand_as(x),
    "one number": lambda x: x[0, 0, 0, 0].expand_as(x),
}


@pytest.mark.parametrize("lay_out", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_of_input_and_gradient(lay_out):
    module, x = nonlin.get(SWISH).module(), lay_out(sample(2, 3, 5, 7))
    assert_close(module(x), swish(x))
    assert module(x).stride() == F.silu(x).stride()
    for other in LAYOUTS.values():
        upstream = other(sample(2, 3, 5, 7).cos())
        assert_close(*(torch.autograd.grad(f(x), x, upstream) for f in (module, swish)))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2)])
def test_scalar_and_empty_tensors(engine, shape):
    module, x = nonlin.get(SWISH).module(), sample(*shape)
    assert_close(module(x), swish(x))
    assert_close(*(torch.autograd.grad(f(x).sum(), x) for f in (module, swish)))


def test_integers_become_floats_and_complex_numbers_are_refused():
    f = nonlin.get(SWISH)
    assert_close(f(torch.tensor([-1, 2])), swish(torch.tensor([-1.0, 2.0])))
    with pytest.raises(nonlin.NonlinError, match="real numbers"):
        f(torch.tensor([1j]))


@pytest.mark.parametrize("spec", [SWISH, "identity", "relu"])
def test_the_output_may_be_changed_in_place(engine, spec):
    f, x = nonlin.get(spec), sample(9)
    f.module()(x).mul_(3).sum().backward()
    assert_close(x, sample(9))
    assert_close(x.grad, 3 * f.derivative(x.detach()))


def test_only_the_input_is_saved_for_backward(engine):
    x, saved = sample(100), []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        nonlin.get("x * tanh(softplus(x)) + sin(x)^2 / (1 + x^2)").module()(x)
    assert [tensor.data_ptr() for tensor in saved] == [x.data_ptr()]


def test_checkpointing_recomputes():
    module, x = trained(), sample(9)
    y = torch.utils.checkpoint.checkpoint(module, x, use_reentrant=False)
    assert_close(*(torch.autograd.grad(out.sum(), x) for out in (y, swish(x, 0.7))))


# PyTorch's forward mode loads its rules through TorchScript, which it has deprecated.
@pytest.mark.filterwarnings("ignore:`torch.jit.script` is ")
class TestTransforms:
    @pytest.mark.parametrize(
        "transform",
        [
            torch.func.vmap,
            torch.func.jacrev,
            torch.func.jacfwd,
            lambda f: torch.func.hessian(lambda x: f(x).sum()),
            lambda f: torch.func.vmap(torch.func.grad(torch.func.grad(torch.func.grad(f)))),
            lambda f: lambda x: torch.autograd.functional.jacobian(f, x, vectorize=True),
        ],
    )
    def test_torch_func(self, transform):
        x = sample(5).detach()
        assert_close(transform(nonlin.get(SWISH).module())(x), transform(swish)(x))

    @pytest.mark.parametrize("grad_enabled", [True, False])
    @pytest.mark.parametrize("inner", [torch.func.jacfwd, torch.func.jacrev])
    def test_forward_mode_over_forward_mode(self, inner, grad_enabled):
        def third(f):
            return torch.func.jacfwd(torch.func.jacfwd(inner(f)))(torch.tensor([0.3, -1]))

        with torch.set_grad_enabled(grad_enabled):
            assert_close(third(nonlin.get(SWISH).module()), third(swish))

    def test_gradients_of_parameters_for_each_example(self):
        module, x, b = trained(), sample(4, 6).detach(), torch.tensor([0.3])

        def per_example(f):
            return torch.func.vmap(torch.func.grad(lambda b, x: f(x, b).sum()), (None, 0))(b, x)

        ours = per_example(lambda x, b: torch.func.functional_call(module, {"b": b}, x))
        assert_close(ours, per_example(swish))

    def test_an_unused_branch_that_overflows_harms_no_mode(self, engine):
        module, x = nonlin.get(TYPED_ELU).module(), torch.tensor([1000.0], requires_grad=True)
        assert torch.autograd.grad(module(x), [x, module.a]) == (1, 0)
        first = torch.autograd.grad(module(x), [x, module.a], create_graph=True)
        assert first == (1, 0)
        assert torch.autograd.grad(sum(first), [x, module.a]) == (0, 0)
        assert torch.func.jacrev(module)(x) == torch.func.jacfwd(module)(x) == 1
        assert torch.func.hessian(module)(x) == 0
        with forward_ad.dual_level():
            y = module(forward_ad.make_dual(x.detach(), torch.ones(1)))
            assert forward_ad.unpack_dual(y).tangent == 1


def test_symbolic_tracing():
    traced = torch.fx.symbolic_trace(nn.Sequential(trained(), nonlin.get("relu").module()))
    assert_close(traced(sample(9)), swish(sample(9), 0.7).relu())


def test_jagged_batches():
    rows = [sample(3, 4).detach(), sample(5, 4).detach()]
    y = trained()(torch.nested.nested_tensor(rows, layout=torch.jagged))
    assert_close(list(y.unbind()), [swish(row, 0.7) for row in rows])


@pytest.mark.parametrize("repeats", [1, 2**20])
def test_relu_is_the_same_at_any_size(repeats):
    x = torch.tensor([-torch.inf, 0, 2, torch.inf, torch.nan]).repeat(repeats).requires_grad_()
    y = nonlin.get("relu").module()(x)
    y.sum().backward()
    assert_close(y[-5:], torch.tensor([0, 0, 2, torch.inf, torch.nan]), equal_nan=True)
    assert x.grad[-5:-1].tolist() == [0, 0, 1, 1]


def test_rrelu_is_random_only_in_training():
    module, x = nonlin.get("rrelu(lower=0.1, upper=0.3)").module(), -torch.ones(1000)
    slopes = -module(x)
    assert 0.1 <= slopes.min() < 0.11 and 0.29 < slopes.max() <= 0.3 and not module.fusable
    assert_close(module.eval()(x), 0.2 * x)
    assert module.fusable


def test_a_hooked_module_is_not_fusable():
    module = nonlin.get("relu").module()
    with module.register_forward_hook(lambda *_: None):
        assert not module.fusable
    assert module.fusable


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_rrelu_trains_in_any_precision_and_layout(dtype):
    x = torch.full((5, 40), -1.0, dtype=dtype).t().requires_grad_()
    y = nonlin.get("rrelu").module()(x)
    y.sum().backward()
    assert y.dtype is dtype
    assert y.unique().numel() > 10
    assert_close(x.grad, -y.detach())
