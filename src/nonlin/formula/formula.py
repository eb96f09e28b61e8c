"""`Formula`: a tree and its parameters, with all that is derived from them."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from nonlin.errors import NonlinError, suggest
from nonlin.formula.calculus import differentiate
from nonlin.formula.codegen import Computation, Functions, Rescue, Writer, compile_source
from nonlin.formula.extremes import guard_products, keeping_nan, missing_limits
from nonlin.formula.holes import Hole, find_holes, may_have_holes
from nonlin.formula.latex import to_latex
from nonlin.formula.parameters import Parameter, Value, assignment, initial
from nonlin.formula.printing import to_text
from nonlin.formula.rescue import find_rescue
from nonlin.formula.sampling import likely_values
from nonlin.formula.stable import before_differentiating, finalise, stabilise, stabilise_numbers
from nonlin.formula.tree import Node, X, apply, number, substitute

_LONGEST_PRINTED = 100_000  # operations and operands


class Formula:
    """An immutable function of x. Each other name has a number or a `Parameter`."""

    def __init__(self, tree: Node, parameters: Mapping[str, Value] | None = None) -> None:
        self.tree = tree
        self._start(parameters)

    def _start(self, parameters: Mapping[str, Value] | None) -> None:
        """Set up all but the tree, which a derivative makes only when it is asked for."""
        self.parameters: Mapping[str, Value] = MappingProxyType(dict(parameters or {}))
        self.learned = tuple(v for v in self.parameters.values() if isinstance(v, Parameter))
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
        return to_latex(self._printable, simplify=isinstance(self, _Derivative))

    @cached_property
    def written_out(self) -> "Formula":
        """The same formula with numbers in place of its fixed parameters."""
        return Formula(substitute(self.tree, self._numbers), {p.name: p for p in self.learned})

    @cached_property
    def stable(self) -> Node:
        """The tree as it is computed: fixed parameters filled in, and in stable forms."""
        return stabilise_numbers(self.tree, self._numbers)

    def derivative(self, wrt: str = "x") -> "Formula":
        """The derivative with respect to x or to a parameter. It has the same parameters."""
        if wrt not in self._derivatives:
            self._require(wrt, "x")
            self._derivatives[wrt] = _Derivative(self, wrt)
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
        """Python source that defines the `Functions` for one of `codegen.TARGETS`."""
        if (target, dtype) not in self._sources:
            writer = Writer(target, dtype, [parameter.name for parameter in self.learned])
            self._sources[target, dtype] = writer.module(*self.definitions(writer, dtype))
        return self._sources[target, dtype]

    def definitions(self, writer: Writer, dtype: str) -> list[str]:
        """The source of each of the `Functions`."""
        value, slope = self.computation(dtype), self.derivative().computation(dtype)
        partials = [
            self.derivative(p.name).computation(dtype, keep_nan=False) for p in self.learned
        ]
        return [
            writer.function("value", value),
            writer.function("slope", slope),
            writer.function("gradients", slope, *partials, as_tuple=True),
        ]

    def functions(self, target: str, dtype: str = "float32") -> Functions:
        if (target, dtype) not in self._functions:
            namespace = compile_source(self.source(target, dtype))
            self._functions[target, dtype] = Functions(
                *map(namespace.__getitem__, Functions._fields)
            )
        return self._functions[target, dtype]

    def computation(self, dtype: str, keep_nan: bool = True) -> Computation:
        """How the value is computed at any input, with only the safeguards that it needs."""
        tree, rescue = self._guarded, self._rescue
        for hole in self.holes:
            radius = self.radius_of(hole, dtype)
            if hole.is_finite:
                tree = apply("where", hole.contains_x(radius), hole.limit, tree)
            if rescue:
                is_needed = apply("and", rescue.is_needed, hole.excludes_x(radius))
                rescue = rescue._replace(is_needed=is_needed)
        for x, limit in self._limits.items():
            tree = apply("where", apply("eq", X, number(x)), number(limit), tree)
        return Computation(keeping_nan(tree, self._initial) if keep_nan else tree, rescue)

    @cached_property
    def holes(self) -> list[Hole]:
        if not may_have_holes(self._guarded):
            return []
        fixed = {name: self._initial[name] for name in self._numbers}
        return list(find_holes(self._guarded, self.tree, fixed, likely_values(self.learned)))

    def radius_of(self, hole: Hole, dtype: str) -> float:
        """How far from the hole its limit stands in for the formula."""
        values = likely_values(self.learned)[0]
        return hole.radius(self._guarded, values, dtype) if hole.is_finite else 0.0

    @cached_property
    def _guarded(self) -> Node:
        return guard_products(finalise(self.stable), self._initial)

    @cached_property
    def _limits(self) -> dict[float, float]:
        if self.learned:  # they would move in training
            return {}
        return missing_limits(self._guarded, lambda: self.tree, self._initial)

    @cached_property
    def _rescue(self) -> Rescue | None:
        trials, points = likely_values(self.learned), [hole.point for hole in self.holes]
        return find_rescue(self._guarded, points, trials, isinstance(self, _Derivative))

    @property
    def _printable(self) -> Node:
        """A derivative is small with its parts shared, but may be vast with them written out."""
        if self.tree.size > _LONGEST_PRINTED:
            raise NonlinError("This derivative is too long to write out.")
        return self.tree

    @property
    def _numbers(self) -> dict[str, Node]:
        return {k: number(v) for k, v in self.parameters.items() if not isinstance(v, Parameter)}

    @cached_property
    def _initial(self) -> dict[str, float]:
        return {name: initial(value) for name, value in self.parameters.items()}

    @cached_property
    def _at_start(self) -> "Formula":
        return Formula(self.tree, self._initial) if self.learned else self

    @cached_property
    def _identity(self) -> tuple[Node, tuple[tuple[str, Value], ...]]:
        return self.tree, tuple(self.parameters.items())

    @cached_property
    def _hash(self) -> int:
        return hash(self._identity)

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


class _Derivative(Formula):
    """It is printed with its fixed parameters' names, and computed from the stable form."""

    def __init__(self, of: Formula, wrt: str) -> None:
        self._of, self._wrt = of, wrt
        self._start(of.parameters)

    @cached_property
    def tree(self) -> Node:  # type: ignore[override]
        return differentiate(stabilise(self._of.tree), self._wrt)

    @cached_property
    def stable(self) -> Node:
        if self._wrt in self._numbers:
            return super().stable
        return differentiate(before_differentiating(self._of.stable), self._wrt)
