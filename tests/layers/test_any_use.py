"""Every module and layer gives what stock PyTorch gives, in any mixture of PyTorch's features.

`NONLIN_TEST_EXAMPLES` multiplies the number of mixtures, for a longer search.
"""

import os
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

import pytest
import torch
from stock_twins import TWINS, twins
from torch.autograd.graph import save_on_cpu, saved_tensors_hooks
from torch.nn.modules.module import register_module_forward_hook
from torch.utils.checkpoint import checkpoint

from nonlin.kernels.jit import calls_reported_to

pytestmark = [
    # PyTorch's compiler and forward mode use what PyTorch has deprecated.
    pytest.mark.filterwarnings("ignore:.*should not be instantiated:DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:`torch.jit.script.*` is "),
    pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf"),
    pytest.mark.filterwarnings("ignore:Full backward hook is firing"),
    pytest.mark.filterwarnings("ignore:Using `torch.compile.module.` when there are global hooks"),
]

EFFORT = int(os.environ.get("NONLIN_TEST_EXAMPLES", "1"))


class Subclass(torch.Tensor):
    pass


def reversed_strides(x):
    order = list(reversed(range(x.ndim)))
    return x.permute(order).contiguous().permute(order)


def with_gaps(x):
    return torch.stack([x, x], -1)[..., 1]


def negated_twice(x):
    """Equal to x, but its memory holds −x."""
    if x.dtype is not torch.float32:
        return x
    return torch.complex(x, -x).conj().imag


LAYOUTS = {
    "contiguous": lambda x: x,
    "channels last": lambda x: x.movedim(1, -1).contiguous().movedim(-1, 1),
    "reversed": reversed_strides,
    "with gaps": with_gaps,
    "negated twice": negated_twice,
}


def repacked(pack):
    return lambda: saved_tensors_hooks(lambda x: pack(x.detach()), lambda x: x)


SAVING = {
    "plain": nullcontext,
    "on the CPU": lambda: save_on_cpu(pin_memory=True),
    "reversed": repacked(reversed_strides),
    "with gaps": repacked(with_gaps),
    "negated twice": repacked(negated_twice),
    "as a subclass": repacked(lambda x: x.as_subclass(Subclass)),
    "as float64": repacked(torch.Tensor.double),
}
CASTS = {
    "none": lambda model: None,
    "float64": lambda model: model.double(),
    "bfloat16": lambda model: model.bfloat16(),
    "channels last": lambda model: model.to(memory_format=torch.channels_last),
}
# From an output and random numbers of its shape, to what is differentiated and its gradient.
GRADIENTS = {
    **{name: lambda y, r, lay_out=lay_out: (y, lay_out(r)) for name, lay_out in LAYOUTS.items()},
    "of a sum": lambda y, r: (y.sum(), None),
    "expanded": lambda y, r: (y, r[:1].expand_as(r)),
    "mostly zeros": lambda y, r: (y, r.relu()),
    "zeros without memory": lambda y, r: (y.sgn().sum(), None),
    "a slice of those": lambda y, r: (torch.cat([r, y]).sgn().sum(), None),
}
HOOKS = ["none", "forward", "backward", "global", "replaced forward"]
TRANSFORMS = ["vjp", "jvp", "vmap of vjp"]


@dataclass(frozen=True)
class Use:
    seed: int
    layout: str = "contiguous"
    frozen: int | None = None
    """Which of the input and the parameters needs no gradient."""
    gradient: str = "contiguous"
    order: int = 1
    hook: str = "none"
    autocast_forward: bool = False
    transform: str | None = None
    compiled: bool = False
    # These must change no result, beyond rounding.
    saving: str = "plain"
    cast: str = "none"
    autocast_backward: bool = False
    checkpoint: str | None = None

    def plain(self):
        return replace(self, saving="plain", cast="none", autocast_backward=False, checkpoint=None)

    @property
    def rounds_to_bfloat16(self):
        return self.autocast_forward or self.autocast_backward or self.cast == "bfloat16"


def random_use(random, transformed=False, compiled=False):
    def sometimes(chance, options, otherwise):
        return random.choice(list(options)) if random.random() < chance else otherwise

    use = Use(
        seed=random.randrange(2**31),
        layout=sometimes(0.5, LAYOUTS, "contiguous"),
        frozen=sometimes(0.6, [0, 0, 0, 1, 2], None),
        gradient=random.choice(list(GRADIENTS)),
        hook=sometimes(0.3, HOOKS, "none"),
        autocast_forward=random.random() < 0.15,
        autocast_backward=random.random() < 0.2,
        compiled=compiled,
    )
    if transformed:
        return replace(use, transform=random.choice(TRANSFORMS))
    use = replace(
        use,
        order=2 if random.random() < 0.25 and not compiled else 1,
        saving=sometimes(0.6, SAVING, "plain"),
        cast=sometimes(0.3, CASTS, "none"),
        checkpoint=sometimes(0.3, ["reentrant", "not reentrant"], None),
    )
    if use.saving in ("as a subclass", "as float64") or use.cast in ("float64", "bfloat16"):
        return replace(use, checkpoint=None)  # PyTorch refuses a rerun by other operations
    return use


def install_hook(use, model, stack):
    """Each hook scales what passes, so the results show whether it ran, and how often."""
    part = Random(use.seed).choice(list(model.modules()))
    if use.hook == "forward":
        part.register_forward_hook(lambda _, __, out: 1.5 * out)
    elif use.hook == "backward":
        part.register_full_backward_pre_hook(lambda _, gradients: (1.5 * gradients[0],))
    elif use.hook == "global":
        stack.enter_context(register_module_forward_hook(lambda _, __, out: 1.5 * out))
    elif use.hook == "replaced forward":
        usual = part.forward
        part.forward = lambda x: 1.5 * usual(x)


def noise(like):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(like.shape, generator=generator).to(like.dtype)


def autocast(enabled):
    return torch.autocast("cpu", torch.bfloat16, enabled=enabled)


def maybe_compiled(use, function):
    if not use.compiled:
        return function
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=use.hook == "none")


def by_autograd(use, model, x):
    leaves = [x.requires_grad_(), *model.parameters()]
    if use.frozen is not None and len(leaves) > max(use.frozen, 1):
        leaves.pop(use.frozen).requires_grad_(False)
    call = maybe_compiled(use, lambda x: model(x))
    with SAVING[use.saving](), autocast(use.autocast_forward):
        if use.checkpoint:
            reentrant = use.checkpoint == "reentrant" and x.requires_grad and use.order == 1
            y = checkpoint(call, x, use_reentrant=reentrant)
        else:
            y = call(x)
    root, gradient = GRADIENTS[use.gradient](y, noise(y))
    CASTS[use.cast](model)
    with autocast(use.autocast_backward):
        if use.order == 1:
            root.backward(gradient)
            return [y, *(leaf.grad for leaf in leaves)]
        first = torch.autograd.grad(root, leaves, gradient, create_graph=True)
        penalty = sum(one.float().square().mean() for one in (y, *first))
        return [y, *first, *torch.autograd.grad(penalty, leaves)]


def by_transform(use, model, x):
    def call(parameters, x):
        buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
        return torch.func.functional_call(model, (parameters, buffers), (x,))

    def vjp(parameters, x):
        y, pull_back = torch.func.vjp(call, parameters, x)
        for_parameters, for_x = pull_back(y.cos())
        return [y, for_x, *for_parameters.values()]

    def jvp(parameters, x):
        return torch.func.jvp(call, (parameters, x.clone()), (parameters, x.cos()))

    def vmap_of_vjp(parameters, x):
        return torch.func.vmap(vjp, (None, 0), randomness="same")(parameters, torch.stack([x, -x]))

    function = {"vjp": vjp, "jvp": jvp, "vmap of vjp": vmap_of_vjp}[use.transform]
    parameters = {name: parameter.detach() for name, parameter in model.named_parameters()}
    with autocast(use.autocast_forward):
        return maybe_compiled(use, function)(parameters, x)


def results(name, use, stock):
    *pair, x = twins(name, use.seed)
    model = pair[stock]
    with ExitStack() as stack:
        install_hook(use, model, stack)
        return (by_transform if use.transform else by_autograd)(use, model, LAYOUTS[use.layout](x))


def has_a_near_tie(name, seed):
    """Whether rounding could choose another winner in some pooling window."""
    _, stock, x = twins(name, seed)
    if not getattr(stock, "pools", False):
        return False
    x = stock.conv(x) if stock.conv else x
    best, second = x.unfold(2, 2, 2).unfold(3, 2, 2).flatten(-2).topk(2).values.unbind(-1)
    return (best - second).min() < 2e-5


def agrees_with_stock(name, use):
    """Assert that it does. Return False if there was nothing to compare."""
    if has_a_near_tie(name, use.seed):
        return False
    try:
        actual = results(name, use, stock=False)
    except Exception as error:
        try:
            results(name, use, stock=True)
        except Exception:
            return False
        raise AssertionError(f"Only stock PyTorch can do {use}") from error
    # Compiled dropout draws other masks, so then the twin is compiled too.
    compiled = use.compiled and ("dropout" in name or "and pool" in name)
    reference = replace(use.plain(), compiled=compiled)
    if name == "layer norm" and use.autocast_forward:
        # Ours is then PyTorch's, which misreads its statistics if a hook changes their strides.
        reference = replace(reference, saving=use.saving)
    expected = results(name, reference, stock=True)
    assert actual[0].dtype is expected[0].dtype, use
    tolerance = 0.05 if use.rounds_to_bfloat16 else 2e-5
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert ours.shape == theirs.shape, use
        # A gradient whose terms cancel is measured against the size of such terms.
        scale = max(theirs.double().norm().item(), expected[0].numel() ** 0.5 / 2)
        assert (ours.double() - theirs.double()).norm().item() <= tolerance * scale, (number, use)
    return True


def check(name, count, **kind):
    random = Random(name)
    attempts = (random_use(random, **kind) for _ in range(2 * count + 10))
    compared = (use for use in attempts if agrees_with_stock(name, use))
    assert len(list(islice(compared, count))) == count


@pytest.mark.parametrize("name", TWINS)
class TestAgainstStock:
    def test_under_autograd(self, name):
        check(name, 25 * EFFORT)

    def test_under_torch_func(self, name):
        check(name, 4 * EFFORT, transformed=True)

    @pytest.mark.heavy
    @pytest.mark.parametrize("transformed", [False, True])
    def test_compiled(self, name, transformed):
        check(name, EFFORT, transformed=transformed, compiled=True)

    @pytest.mark.parametrize(
        "use",
        [
            Use(0, frozen=0, gradient="zeros without memory"),
            Use(0, frozen=0, saving="on the CPU"),
            Use(0, frozen=0, autocast_backward=True),
            Use(0, frozen=0, hook="global"),
            Use(0, frozen=0, hook="replaced forward"),
        ],
        ids=["zero tensor", "save_on_cpu", "autocast in backward", "global hook", "new forward"],
    )
    def test_each_hazard_alone(self, name, use):
        assert agrees_with_stock(name, use)


@pytest.mark.parametrize("name", [name for name in TWINS if name != "relu"])
def test_the_plain_use_reaches_a_kernel(name):
    ours, _, x = twins(name)
    forward, backward = [], []
    with calls_reported_to(forward.append):
        out = ours(x.requires_grad_("first" not in name))
    with calls_reported_to(backward.append):
        out.backward(torch.ones_like(out))
    assert forward
    assert backward
