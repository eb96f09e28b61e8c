"""torch.compile, torch.export and ONNX."""

import io
import warnings

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import nonlin

pytestmark = [
    pytest.mark.heavy,
    # PyTorch's compiler and exporter use what PyTorch has deprecated.
    pytest.mark.filterwarnings("ignore:.*should not be instantiated:DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:`torch.jit.script.*` is "),
    pytest.mark.filterwarnings("ignore:.*LeafSpec.* is deprecated"),
]

TYPED_ELU = "x if x > 0 else a * (exp(x) - 1); a=learn(1, low=0, per_channel=True)"
SPECS = [
    *[
        "relu",
        "sigmoid",
        "tanh",
        "elu",
        "selu",
        "softplus",
        "softsign",
        "swish",
        "gelu",
        "mish",
        "spline",
        "identity",
    ],
    *["learnable_spline", "linear_spline(knots=4)", "cubic_spline(knots=3)", "rational"],
    TYPED_ELU,
]


def sample(batch=6):
    return 3 * torch.randn(batch, 4, generator=torch.Generator().manual_seed(batch))


def value_and_gradients(call, module, x):
    x = x.clone().requires_grad_()
    y = call(x).mul_(2)
    return y, torch.autograd.grad(y.sum(), [x, *module.parameters()])


class Every(nn.Module):
    """Many activations side by side, and a gate."""

    def __init__(self, specs):
        super().__init__()
        self.layers = nn.ModuleList(nonlin.get(spec).module(4) for spec in specs)
        self.gate = nonlin.get("silu").gated()

    def forward(self, x):
        return torch.stack([layer(x) for layer in self.layers] + [self.gate(x, x + 1)])


def test_more_activations_compile_than_one_code_object_allows():
    for spec in SPECS:
        module = nonlin.get(spec).module(4)
        compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
        assert_close(*(value_and_gradients(f, module, sample()) for f in (compiled, module)))


@pytest.mark.parametrize("spec", ["x * tanh(softplus(1.25 * x))", "sin(a * x); a=learn(1.25)"])
def test_an_activation_called_as_a_function_compiles(spec):
    f = nonlin.get(spec)

    def both(x):
        return f(x), f.derivative(x)

    assert_close(torch.compile(both, fullgraph=True, backend="aot_eager")(sample()), both(sample()))


def test_inductor_uses_the_derived_gradients():
    model, x = Every([TYPED_ELU, "gelu", "linear_spline(knots=5)"]), sample()
    x[0, 0] = 1000
    compiled = torch.compile(model, fullgraph=True)
    assert_close(*(value_and_gradients(f, model, x) for f in (compiled, model)))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_has_only_stock_operations(strict):
    model, file = Every(SPECS), io.BytesIO()
    shapes = [{0: torch.export.Dim("batch")}]
    program = torch.export.export(model, (sample(),), dynamic_shapes=shapes, strict=strict)
    calls = [node.target for node in program.graph.nodes if node.op == "call_function"]
    assert {getattr(call, "namespace", "aten") for call in calls} == {"aten"}
    torch.export.save(program, file)
    assert_close(torch.export.load(file).module()(sample(9)), model(sample(9)))


def exported(model):
    return torch.onnx.export(model, (sample(),), verbose=False).model_proto.SerializeToString()


def exported_by_torchscript(model):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # it is deprecated, and warns of shape checks
        torch.onnx.export(model, (sample(),), file, input_names=["x"], dynamo=False)
    return file.getvalue()


@pytest.mark.parametrize("export", [exported, exported_by_torchscript])
def test_onnxruntime_agrees_on_the_whole_catalogue(export):
    import onnx
    import onnxruntime

    clips = "clip(x, -1, 2)", "min(max(x, 0), 0.5)", "max(min(x, 1), -0.5)"
    model = Every([*nonlin.names(), TYPED_ELU, "sinh(x) / cosh(x)", *clips]).eval()
    serialised = export(model)
    assert {node.domain for node in onnx.load_from_string(serialised).graph.node} == {""}
    (outputs,) = onnxruntime.InferenceSession(serialised).run(None, {"x": sample().numpy()})
    for layer, got, expected in zip(
        [*model.layers, model.gate], outputs, model(sample()), strict=True
    ):
        assert_close(torch.from_numpy(got), expected, equal_nan=True, msg=f"{layer}: {{}}".format)
