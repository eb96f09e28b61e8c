"""Python source for a tree on each target, with shared parts computed once."""

import keyword
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from nonlin.formula.evaluation import compute, expand
from nonlin.formula.lifting import Lifter, with_signs_in_numbers
from nonlin.formula.operators import LIBRARIES, OPERATORS
from nonlin.formula.printing import Binding, Printed, call, choice, infix, literal
from nonlin.formula.rewriting import decided
from nonlin.formula.tree import COMPARISONS, ONE, Node, apply, number, substitute, walk

_AT_KINKS = (*COMPARISONS, "max", "min")
_EXCEEDS = {"min": "gt", "max": "lt"}  # the comparison by which a value is past the bound
_LINE = 50  # a longer expression gets a name of its own


class Functions(NamedTuple):
    """A formula on one target. Each function takes `(x, *learned)`."""

    value: Callable[..., Any]
    slope: Callable[..., Any]
    gradients: Callable[..., Any]  # the slope, then each learned parameter's partial derivative


class Rescue(NamedTuple):
    """A slower tree, for the elements at which the usual one has overflowed or underflowed."""

    is_needed: Node
    tree: Node
    is_rare: bool  # needed only for inputs so large that exported code goes without it


class Computation(NamedTuple):
    tree: Node
    rescue: Rescue | None = None


@dataclass(frozen=True)
class Target:
    imports: Mapping[str, str]  # by the name that each binds
    home: str  # the module whose `redo` applies a rescue
    typed: str  # a number with the type of x, for where no other operand gives it one
    tensors_only: tuple[str, ...] = ()  # operators that take no Python numbers


_TORCH = Target(
    {"torch": "import torch", "splines": "from nonlin.formula import torch_splines as splines"},
    "nonlin.nn.derived",
    "x.new_full((), {})",
    ("max", "min"),
)
TARGETS = {
    "numpy": Target(
        {"np": "import numpy as np", "special": "from nonlin.formula import special"},
        "nonlin.formula.special",
        "x.dtype.type({})",
    ),
    "torch": _TORCH,
    "autograd": _TORCH,  # exported code, which autograd differentiates as it stands
    "jax": Target(
        {"jnp": "import jax.numpy as jnp", "special": "from jax.scipy import special"},
        "nonlin.catalogue.jax_arrays",
        "jnp.asarray({}, x.dtype)",
    ),
    "keras": Target(
        {"ops": "from keras import ops"},
        "nonlin.keras",
        "ops.full_like(x, {})",
        ("max", "min", "pow", "where"),
    ),
    "scalar": Target(
        {"scalars": "from nonlin.formula import scalars"}, "nonlin.formula.scalars", "{}"
    ),
    "lanes": Target(
        {"lanes": "from nonlin.kernels.activation import functions as lanes"},
        "nonlin.kernels.activation.interpreter",
        "x.like({})",
    ),
}
_RESERVED = {
    "math",
    "special",
    "splines",
    "redo",
    "self",
    "shape",
    *LIBRARIES.values(),
    *keyword.kwlist,
}


class Writer:
    """Writes functions of `(x, *learned)` for one target and type."""

    def __init__(self, target: str, dtype: str, learned: Sequence[str]) -> None:
        self._target, self._dtype = target, dtype
        self._lift = Lifter()
        self.numbers = self._lift.numbers
        """The numbers that "lanes" source refers to by position. Other targets write theirs out."""
        self.rescues: list[Node] = []
        """The rescues that "lanes" source refers to by position. Other targets get functions."""
        self._positions: dict[Node, int] = {}
        self.identifiers = {"x": "x"}
        for name in learned:
            identifier = name
            while identifier in _RESERVED or (identifier != name and identifier in learned):
                identifier += "_"
            self.identifiers[name] = identifier

    def function(self, name: str, *results: Node | Computation, as_tuple: bool = False) -> str:
        """Define a function. A rescue is a function of its own, which `redo` calls if it must."""
        computations = [Computation(one) if isinstance(one, Node) else one for one in results]
        rescues = {i: rescue for i, (_, rescue) in enumerate(computations) if rescue}
        steps, codes = self.statements(
            *(tree for tree, _ in computations), *(one.is_needed for one in rescues.values())
        )
        inputs, definitions = ", ".join(self.identifiers.values()), []
        for (index, rescue), is_needed in zip(rescues.items(), codes[len(results) :], strict=True):
            if self._target == "lanes":
                slower = str(self._rescue_position(rescue.tree))
            else:
                definitions.append(self.function(slower := f"_{name}_{index}", rescue.tree))
            rare = ", is_rare=True" * (rescue.is_rare and self._target == "torch")
            codes[index] = f"redo({codes[index]}, {is_needed}, {slower}, {inputs}{rare})"
        returned = ", ".join(codes[: len(results)]) + "," * (as_tuple and len(results) == 1)
        lines = "\n    ".join([*steps, f"return {returned}"])
        return "\n\n\n".join([*definitions, f"def {name}({inputs}):\n    {lines}"])

    def module(self, *definitions: str) -> str:
        """Put in front of the definitions the imports that they use."""
        code, target = "\n\n\n".join(definitions), TARGETS[self._target]
        imports = {"math": "import math", **target.imports}
        used = [line for name, line in imports.items() if re.search(rf"\b{name}\.", code)]
        used += [f"from {target.home} import redo"] * bool(re.search(r"\bredo\(", code))
        return ("\n".join(used) + f"\n\n\n{code}\n").lstrip()

    def statements(self, *results: Node) -> tuple[list[str], list[str]]:
        """Assignments, and then an expression for each result."""
        results = tuple(self._prepared(results))
        uses = Counter([*results, *(arg for node in walk(*results) for arg in node.args)])
        names, lines = self._fresh_names(), []
        written: dict[Node, Printed] = {}
        for node in walk(*results):
            code = self._write(node, [written[arg] for arg in node.args])
            if node.args and (uses[node] > 1 or (len(code.text) > _LINE and node not in results)):
                name = next(names)
                lines.append(f"{name} = {code.text}")
                code = Printed(name)
            written[node] = code
        return lines, [written[result].text for result in results]

    def _rescue_position(self, rescue: Node) -> int:
        if rescue not in self._positions:
            self._positions[rescue] = len(self.rescues)
            self.rescues.append(substitute(rescue, {}, self._lowered))
        return self._positions[rescue]

    def _prepared(self, roots: Sequence[Node]) -> list[Node]:
        is_compiled = self._target == "lanes"
        roots = with_signs_in_numbers(roots) if is_compiled else roots
        lowered = [substitute(root, {}, self._lowered) for root in roots]
        return self._lift(lowered) if is_compiled else lowered

    def _fresh_names(self) -> Iterator[str]:
        return (f"t{i}" for i in count(1) if f"t{i}" not in self.identifiers)

    def _lowered(self, op: str, *args: Node) -> Node:
        """A node in the operators that this target has."""
        operator = OPERATORS[op]
        if all(arg.is_number for arg in args):
            return number(compute(op, [arg.value for arg in args]))
        if decision := decided(op, args):
            return decision
        if op == "pow" and args[1].value in _SMALL_POWERS and self._target != "autograd":
            return _by_multiplying(args[0], args[1].value)
        if op == "add" and self._target in OPERATORS["fma"].calls:
            for product, addend in args, args[::-1]:
                if product.op == "mul":
                    return apply("fma", *product.args, addend)
        if op in _EXCEEDS and self._target == "torch":
            # ONNX's optimiser fuses two bounds, under names that clash if one tensor has two pairs.
            bound, inner = sorted(args, key=lambda arg: arg.varies)
            if inner.op in _EXCEEDS and not bound.varies:
                return apply("where", apply(_EXCEEDS[op], inner, bound), bound, inner)
        is_fixed_spline = operator.arity is None and not args[0].varies
        if operator.definition and (self._target not in operator.calls or is_fixed_spline):
            return expand(op, args, self._lowered)
        return apply(op, *args)

    def _write(self, node: Node, args: Sequence[Printed]) -> Printed:
        if node.name.startswith("#"):
            return Printed(f"lanes.number(x, {node.name[1:]})")
        if node.op == "symbol":
            return Printed(self.identifiers[node.name])
        if node.is_number:
            return self._number(node.value)
        if node.op in _AT_KINKS and self._target in ("numpy", "scalar"):
            # These may be given float32 values in double precision, and must still find the ties.
            args = [
                self._number(self._rounded(arg.value)) if arg.is_number else code
                for arg, code in zip(node.args, args, strict=True)
            ]
        operator, target = OPERATORS[node.op], TARGETS[self._target]
        if self._target == "scalar" and node.op == "where":
            return choice(*args)
        if self._target == "scalar" and node.op == "div" and not node.args[1].value:
            return call("scalars.div", args)  # the divisor may be zero
        if self._target == "autograd" and node.op == "pow":
            base, exponent = args[0].at_least(Binding.ATOM), args[1].at_least(Binding.SIGN)
            return Printed(f"{base} ** {exponent}", Binding.POWER)
        if self._target == "autograd" and node.op == "softplus":
            args = [*args, Printed("threshold=40")]  # PyTorch's 20 costs float64 seven digits
        if node.op in ("and", "or"):
            args = [Printed(arg.at_least(Binding.ATOM)) for arg in args]
        if operator.infix:
            return infix(node.op, args, f" {operator.infix} ")
        untyped = node.op == "where" and all(arg.is_number for arg in node.args[1:])
        if untyped or node.op in target.tensors_only:
            args = [
                Printed(target.typed.format(code.text)) if arg.is_number else code
                for arg, code in zip(node.args, args, strict=True)
            ]
        return call(operator.calls.get(self._target, f"{LIBRARIES[self._target]}.{node.op}"), args)

    def _number(self, value: float) -> Printed:
        if math.isfinite(rounded := self._rounded(value)):
            return literal(repr(value))
        return literal(re.sub("inf|nan", r"math.\g<0>", repr(rounded)))

    def _rounded(self, value: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.array(value, self._dtype))


_SMALL_POWERS = {half / 2 for half in range(-16, 17) if half}


def _by_multiplying(base: Node, exponent: float) -> Node:
    if exponent < 0:
        return apply("div", ONE, _by_multiplying(base, -exponent))
    if exponent in (0.5, 1):
        return base if exponent == 1 else apply("sqrt", base)
    first = exponent // 1 if exponent % 1 else exponent // 2
    return apply("mul", _by_multiplying(base, first), _by_multiplying(base, exponent - first))


def compile_source(source: str) -> dict[str, Any]:
    """Run source that a `Writer` wrote. Of a user's text it holds only numbers and plain names."""
    namespace: dict[str, Any] = {}  # with a __name__, torch.compile would try to import it
    exec(compile(source, "<nonlin formula>", "exec"), namespace)
    return namespace
