"""`Formula`: a tree and its parameters, with all that is derived from them."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from nonlin.errors import NonlinError, suggest
from nonlin.formula.calculus import differentiate
from nonlin.formula.codegen import Functions, Writer, compile_source
from nonlin.formula.extremes import guard_products, keeping_nan, with_limits
from nonlin.formula.latex import to_latex
from nonlin.formula.parameters import Parameter, Value, assignment, initial
from nonlin.formula.printing import to_text
from nonlin.formula.stable import finalise, stabilise, stabilise_numbers
from nonlin.formula.tree import Node, number, substitute

_LONGEST_PRINTED = 100_000  # operations and operands


class Formula:
    """An immutable function of x. Each other name has a number or a `Parameter`."""

    def __init__(self, tree: Node, parameters: Mapping[str, Value] | None = None) -> None:
        self.tree = tree
        self.parameters: Mapping[str, Value] = MappingProxyType(dict(parameters or {}))
        self.learned = tuple(v for v in self.parameters.values() if isinstance(v, Parameter))
        self._identity = tree, tuple(self.parameters.items())
        self._hash = hash(self._identity)
        self._derivatives: dict[str, Formula] = {}
        self._sources: dict[tuple[str, str], str] = {}
        self._functions: dict[tuple[str, str], Functions] = {}

    @cached_property
    def text(self) -> str:
        """Canonical and self-contained: parsing it gives an equal formula."""
        assignments = (assignment(name, value) for name, value in self.parameters.items())
        return "; ".join([to_text(self._printable), *assignments])

    @cached_property
    def latex(self) -> str:
        return to_latex(self._printable)

    @cached_property
    def written_out(self) -> "Formula":
        """The same formula with numbers in place of its fixed parameters."""
        return Formula(substitute(self.tree, self._fixed), {p.name: p for p in self.learned})

    @cached_property
    def stable(self) -> Node:
        """The tree as it is computed: fixed parameters filled in, and in stable forms."""
        return stabilise_numbers(self.tree, self._fixed)

    def derivative(self, wrt: str = "x") -> "Formula":
        """The derivative with respect to x or to a parameter. It has the same parameters."""
        if wrt not in self._derivatives:
            self._require(wrt, "x")
            tree = differentiate(stabilise(self.tree), wrt)
            self._derivatives[wrt] = Formula(tree, self.parameters)
        return self._derivatives[wrt]

    def frozen(self, values: Mapping[str, float] | None = None) -> "Formula":
        """The formula with nothing to learn: parameters take these values, or initial ones."""
        if not values:
            return self._at_start
        for name in values:
            self._require(name)
        return Formula(
            self.tree, {**self._at_start.parameters, **{k: float(v) for k, v in values.items()}}
        )

    def source(self, target: str, dtype: str = "float32") -> str:
        """Python source that defines the four `Functions` for one of `codegen.TARGETS`."""
        if (target, dtype) not in self._sources:
            value, slope, curvature = map(self.guarded, range(3))
            writer = Writer(target, dtype, [parameter.name for parameter in self.learned])
            self._sources[target, dtype] = writer.module(
                writer.function("value", value),
                writer.function("slope", slope),
                writer.function("curvature", curvature),
                writer.function("gradients", slope, *self.partials, as_tuple=True),
            )
        return self._sources[target, dtype]

    def functions(self, target: str, dtype: str = "float32") -> Functions:
        if (target, dtype) not in self._functions:
            namespace = compile_source(self.source(target, dtype))
            self._functions[target, dtype] = Functions(
                *map(namespace.__getitem__, Functions._fields)
            )
        return self._functions[target, dtype]

    def guarded(self, order: int) -> Node:
        """The tree that computes the value, or the first or second derivative, at any input."""
        return self._guarded[order]

    @cached_property
    def partials(self) -> list[Node]:
        """The trees that compute the derivatives with respect to the learned parameters."""
        trees = (differentiate(self.stable, parameter.name) for parameter in self.learned)
        return [guard_products(finalise(tree), self._initial) for tree in trees]

    @cached_property
    def _guarded(self) -> list[Node]:
        slope = differentiate(self.stable)
        trees = [
            guard_products(finalise(tree), self._initial)
            for tree in (self.stable, slope, differentiate(slope))
        ]
        if not self.learned:  # or the limits would move in training
            trees = [with_limits(tree) for tree in trees]
        return [keeping_nan(tree, self._initial) for tree in trees]

    @property
    def _printable(self) -> Node:
        """A derivative is small with its parts shared, but may be vast with them written out."""
        if self.tree.size > _LONGEST_PRINTED:
            raise NonlinError("This derivative is too long to write out.")
        return self.tree

    @property
    def _fixed(self) -> dict[str, Node]:
        return {k: number(v) for k, v in self.parameters.items() if not isinstance(v, Parameter)}

    @cached_property
    def _initial(self) -> dict[str, float]:
        return {name: initial(value) for name, value in self.parameters.items()}

    @cached_property
    def _at_start(self) -> "Formula":
        return Formula(self.tree, self._initial) if self.learned else self

    def _require(self, name: str, *others: str) -> None:
        if name not in (*self.parameters, *others):
            raise NonlinError(
                f"The formula has no parameter {name!r}.{suggest(name, self.parameters)}"
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._identity == other._identity

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.tree, dict(self.parameters))
