"""Code to copy: a formula and its derivative, needing nothing but the array library."""

from textwrap import indent

from nonlin.errors import NonlinError
from nonlin.formula import Formula
from nonlin.formula.codegen import Writer

_NUMPY = """\
@np.errstate(all="ignore")  # both sides of a choice are computed
def {name}(x):
    x = np.asarray(x) * 1.0  # integers become floats
{body}"""

_TORCH = """\
def {name}_derivative(x):
{slope}


class {title}(torch.autograd.Function):
    \"\"\"Trains with the derivative above, which holds where autograd's would not.\"\"\"

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
{value}

    @staticmethod
    def backward(ctx, upstream):
        return upstream * {name}_derivative(*ctx.saved_tensors)


def {name}(x):
    return {title}.apply(x)"""


def standalone_code(formula: Formula, name: str, target: str) -> str:
    """Source that defines `name(x)` and `name_derivative(x)`, with the parameters written in."""
    if target not in ("numpy", "torch"):
        raise NonlinError(f"Stand-alone code is for 'numpy' or 'torch', not {target!r}.")
    writer = Writer(target, "float64", learned=())
    value, slope = (
        indent("\n".join(writer.body(formula.frozen().guarded(order))), "    ") for order in (0, 1)
    )
    if target == "numpy":
        source = writer.module(
            _NUMPY.format(name=name, body=value),
            _NUMPY.format(name=f"{name}_derivative", body=slope),
        )
        return source.replace("from nonlin.formula import special", "from scipy import special")
    title = name.title().replace("_", "")
    return writer.module(
        _TORCH.format(name=name, title=title, value=indent(value, "    "), slope=slope)
    )
