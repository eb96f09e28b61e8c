"""Activations that a model's code calls: changed where they can be, and named where not."""

import functools
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import cloudpickle
import pytest
import torch
import torch.nn.functional as F
from swapping.models import Functional, Holding, TwoLayers, clones, fates, mlp
from torch import nn
from torch.testing import assert_close

from nonlin import swap
from nonlin.swapping import trace_activations

HEADER = """
import math, torch, torch.nn.functional as F
from torch import nn
from torch.nn.functional import gelu as smooth
from swapping.models import TwoLayers

TABLE = {"relu": F.relu}
LOOSE = nn.ReLU()

def swish(x):
    return x * torch.sigmoid(x)

def shifted(x, by):
    return F.relu(x + by)

decorated = torch.no_grad()(shifted)

class MyReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clamp(min=0)

class Model(TwoLayers):
    shared = staticmethod(F.elu)
    yes = True
    chosen = property(lambda self: F.relu)
    of_class = classmethod(lambda cls, x: F.gelu(x))

    def __init__(self):
        super().__init__()
        self.listed = [nn.ReLU()]

    def forward(self, x):
        h = self.first(x)
        {}
        return self.last(h)
"""


@pytest.fixture
def model_with(tmp_path):
    """Builds a model, from a file, that runs a line of code between its two layers."""

    def build(line):
        path = tmp_path / "written.py"
        path.write_text(HEADER.replace("        {}", f"        {line}"))
        return runpy.run_path(str(path))["Model"]()

    return build


@pytest.mark.parametrize(
    "line",
    [
        "h = F.relu(h)",
        "h = nn.functional.leaky_relu(h, 0.2)",
        "h = torch.tanh(input=h)",
        "h = torch.special.expit(h)",
        "h = torch.ops.aten.relu.default(h)",
        "h = smooth(h, approximate='tanh')",
        "h = h.relu()",
        "h = (h + 0).sigmoid()",
        "h = self.shared(h)",
        "h = LOOSE(h)",
        "h = swish(h)",
        "h = torch.stack([F.relu(row) for row in h])",
        "h = nn.Tanh()(h)",
        "nn.ReLU(True)(h)",
        "h.relu_()",
        "torch.relu_(h)",
        "F.elu(h, 1.0, True)",
        "F.silu(h, inplace=self.yes)",
        "h[:, :3].tanh_(); h[:, 3:].tanh_()",
        "h = h * torch.sigmoid(h)",
        "h = h * F.relu6(h + 3) / 6",
        "h = h * torch.tanh(F.softplus(h))",
        "h = F.relu(h).square()",
        "h = 0.5 * h * (1 + torch.erf(h / math.sqrt(2)))",
    ],
)
def test_a_call_is_changed(line, model_with, x, example):
    model = model_with(line)
    changes = swap(model, "mish", example=example(x))
    assert (changes.kept, changes.missed) == ((), ())
    assert "written.py:" in changes.changed[0].note
    assert_close(model(x), model.with_hidden(F.mish, x))


@pytest.mark.parametrize(
    "line",
    [
        "f = F.relu; h = f(h)",
        "h = nn.Sequential(nn.ReLU())(h)",
        "h = decorated(h, 1)",
        "h = self.chosen(h)",
        "h = self.of_class(h)",
        "g = torch.sigmoid(h); h = h * g",
        "h = self.listed[0](h)",
        "h = TABLE['relu'](h)",
        "h = getattr(F, 'relu')(h)",
        "h = getattr(torch, 'RELU'.lower())(h)",
        "h = getattr(h, 'relu')()",
        "h = shifted(h, 1)",
        "h = MyReLU.apply(h)",
        "h = F.relu(*[h])",
        "h = torch.stack(list(map(torch.tanh, h)))",
        "import torch.nn.functional as G; h = G.gelu(h)",
        "h = h.clamp(min=0)",
        "h[h < 0] = 0",
        "h[h <= 0.0] *= 0.1",
        "h = torch.max(h, torch.zeros_like(h))",
        "h = torch.where(h > 0, h, 0.03 * h)",
        "h = h * (h > 0)",
        "h = torch.sin(30 * self.first(x))",
    ],
)
def test_what_cannot_be_changed_is_named(line, model_with, x, example, caplog):
    model = model_with(line)
    before = model(x)
    changes = swap(model, "mish", example=example(x))
    assert not changes.changed
    assert "written.py:" in changes.missed[0].note
    assert "could not change" in caplog.text
    assert torch.equal(model(x), before)


@pytest.mark.parametrize(
    "line",
    ["m = h < 0; h[m] = 0", "h = h * h", "h = eval('h.relu()')", "g = h.exp(); h = g / (1 + g)"],
)
def test_running_finds_what_reading_cannot(line, model_with, x):
    (entry,) = swap(model_with(line), "mish", example=x).missed
    assert "seen only when running" in entry.note


def lossless(h, shift):
    return F.relu(h + shift)


def hinge_loss(h, target):
    return F.relu(1 - h * target).mean()


class WithHelpers(TwoLayers):
    def forward(self, x):
        return hinge_loss(self.forward_with_loss(lossless(x, 1)), 1)

    def forward_with_loss(self, x):
        return self.last(F.gelu(self.first(x)))


def test_a_name_with_loss_in_it_hides_nothing():
    changes = swap(WithHelpers(), "mish")
    (changed,), (missed,), (kept,) = changes.changed, changes.missed, changes.kept
    assert changed.kind == "gelu"
    assert "in lossless" in missed.note
    assert (kept.kind, kept.note) == ("relu", "part of a loss")


@pytest.mark.parametrize(
    "line",
    [
        "h = h.clamp(min=1e-6).log().mean(0) + h",
        "h = h - h.max(1, True)[0]",
        "h = h / h.norm()",
        "h = h.softmax(-1)",
    ],
)
def test_other_arithmetic_raises_no_alarm(line, model_with, x, example):
    assert fates(swap(model_with(line), "mish", example=example(x))) == ([], [], [])


def test_a_doubtful_expression_changes_when_named(model_with, x):
    model = model_with("h = h.clamp(min=0)")
    assert not swap(model, "mish", kinds="relu").changed
    assert fates(swap(model, "mish", paths="relu_1")) == (["relu_1"], [], [])
    assert_close(model(x), model.with_hidden(F.mish, x))


def test_code_without_source_is_named(x, example):
    namespace = {}
    exec(HEADER.replace("        {}", "        h = F.gelu(h).relu()"), namespace)
    changes = swap(namespace["Model"](), "mish", example=example(x))
    assert [entry.kind for entry in changes.missed] == ["gelu", "relu"]


def test_a_file_edited_since_its_import_is_not_trusted(model_with, x):
    model = model_with("h = F.relu(h) * 2")
    model_with("h = F.relu(h) * 300")
    assert fates(swap(model, "mish")) == ([], [], [""])


def test_other_instances_are_untouched(x):
    model, other = Functional(), Functional()
    swap(model, "mish")
    assert isinstance(model, Functional)
    assert type(model).__name__ == "Functional"
    assert_close(other(x), other.with_hidden(F.relu, x))


def test_a_rewritten_model_copies_traces_and_swaps_again(x):
    model = Functional()
    swap(model, "prelu")
    expected = model.with_hidden(
        lambda h: F.leaky_relu(h, next(model.relu_1.parameters()).item()), x
    )
    for clone in [*clones(model), torch.fx.symbolic_trace(model)]:
        assert_close(clone(x), expected)
    for clone in clones(model):
        assert fates(swap(clone, "mish")) == (["relu_1"], [], [])
        assert_close(clone(x), model.with_hidden(F.mish, x))
    assert_close(model(x), expected)


@pytest.mark.heavy
def test_a_model_from_a_notebook_reaches_a_worker_without_its_source(model_with, tmp_path, x):
    model = model_with("h = F.relu(h)")
    swap(model, "mish")
    (tmp_path / "written.py").unlink()
    script = "import pickle, sys; m, x = pickle.load(sys.stdin.buffer); print(m(x).sum().item())"
    prelude = "from nonlin.nn.execution import execution as e; c = e('reference'); c.__enter__();"
    worker = subprocess.run(
        [sys.executable, "-c", prelude + script],
        input=cloudpickle.dumps((model, x)),
        capture_output=True,
        check=True,
        cwd=Path(__file__).parents[1],
    )
    assert float(worker.stdout) == pytest.approx(model.with_hidden(F.mish, x).sum().item(), 1e-5)


def doubled(method):
    @functools.wraps(method)
    def wrapper(*args, **kwargs):
        return 2 * method(*args, **kwargs)

    return wrapper


def test_decorators_closures_private_names_and_super_survive(x):
    offset = 3

    class Base(TwoLayers):
        def forward(self, x):
            return self.first(x)

    class Model(Base):
        __scale = 5

        @doubled
        @torch.no_grad()
        def forward(self, x, power=1, *, shift=7):
            """Two lines
            of text."""
            h = F.relu(super().forward(x))
            return self._finish(h) ** power * self.__scale + offset + shift

        def _finish(this, h):
            return this.last(torch.tanh(h + 1))

    model = Model()
    assert fates(swap(model, "mish")) == (["relu_1", "tanh_1"], [], [])
    assert_close(model(x), 2 * (5 * model.with_hidden(lambda h: F.mish(F.mish(h) + 1), x) + 10))
    assert not model(x).requires_grad


class Branching(TwoLayers):
    def forward(self, x):
        if self.training:
            h = F.relu(self.first(x))
        else:
            x = x.detach()
            h = F.relu(self.first(x))
        return self.last(h)


class ReturnsEarly(TwoLayers):
    def forward(self, x):
        if self.training:
            return self.fit(x)
        return self.last(F.relu(self.first(x)))

    def fit(self, x):
        return self.last(F.relu(self.first(x)))


@pytest.mark.parametrize("cls", [Branching, ReturnsEarly])
def test_training_and_evaluation_branches_share_what_they_learn(cls, x):
    model = cls()
    assert fates(swap(model, "prelu")) == (["relu_1"], [], [])
    nn.init.constant_(next(model.relu_1.parameters()), 0.7)
    assert_close(model.train()(x), model.eval()(x))


class Extended(Functional):
    def forward(self, x):
        return super().forward(x) + 1


class Chain(nn.Sequential):
    def forward(self, x):
        return F.relu(super().forward(x))


class Inspecting(Holding):
    def forward(self, x):
        return super().forward(x) * self.act.negative_slope


class Codec(TwoLayers):
    def encode(self, x):
        return F.relu(self.first(x))


class UsesCodec(nn.Module):
    def __init__(self):
        super().__init__()
        self.codec = Codec()

    def forward(self, x):
        return self.codec.last(self.codec.encode(x))


class Maxout(nn.Module):
    def forward(self, x):
        return torch.maximum(x, x.roll(1, 1))


def hooked():
    model = mlp(nn.Identity())
    model[0].register_forward_hook(lambda module, args, output: output.relu())
    return model


def scripted():
    if not hasattr(torch.jit, "script"):
        pytest.skip("this PyTorch no longer makes TorchScript")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script` is ")  # deprecated
        return nn.Sequential(torch.jit.script(Functional()))


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (Extended, "super()"),
        (lambda: Chain(nn.Linear(4, 4)), "one of its layers"),
        (lambda: Inspecting(nn.LeakyReLU()), "negative_slope"),
        (lambda: torch.fx.symbolic_trace(Functional()), "graph"),
        (scripted, "TorchScript"),
        (lambda: scripted()[0], "TorchScript"),
        (lambda: hooked()[0], "hook"),
        (lambda: Holding(Maxout()), "named like"),
        (
            lambda: nn.TransformerEncoderLayer(4, 2, 8, activation=lambda x: x.sort()[0]),
            "named like",
        ),
        (lambda: nn.RNN(4, 4, nonlinearity="relu"), "RNN"),
        (lambda: nn.RNNCell(4, 4), "RNNCell"),
        (nn.ReLU, "itself"),
    ],
)
def test_obstacles_are_named_once(build, reason, x, example):
    changes = swap(build(), "mish", example=example(x))
    assert not changes.changed
    (entry,) = changes.missed
    assert reason in entry.note


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_a_quantised_layer_with_a_fused_activation_is_named():
    model = nn.Sequential(torch.ao.nn.intrinsic.quantized.LinearReLU(4, 4))
    assert fates(swap(model, "mish")) == ([], [], ["0"])


def test_a_method_outside_forward_changes_once_it_is_seen_to_run(x):
    assert fates(swap(UsesCodec(), "mish")) == ([], [], ["codec.relu_1"])
    assert fates(swap(UsesCodec(), "mish", example=x)) == (["codec.relu_1"], [], [])


def test_the_tracer_lists_what_runs_outside_nonlin(x):
    model = nn.Sequential(mlp(nn.ReLU6(), nn.PReLU()), scripted(), nn.Sigmoid())
    found = [(entry.path, entry.kind) for entry in trace_activations(model, x)]
    assert found == [("0.1", "relu6"), ("0.3", "prelu"), ("1.0", "relu"), ("2", "sigmoid")]
    swap(model, "hardswish")
    assert [entry.path for entry in trace_activations(model, x)] == ["1.0", "2"]
