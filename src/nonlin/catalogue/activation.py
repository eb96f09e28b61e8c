"""`Activation`: a formula with a name, and all that one can do with it.

PyTorch, Keras and charts are built on this class. The methods that lead to them import them when
called, so that looking a function up waits for none of them.
"""

import math
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

from nonlin.catalogue import arrays
from nonlin.catalogue.definition import Definition
from nonlin.catalogue.families import DEFINITIONS, FAMILY_OF
from nonlin.errors import NonlinError, suggest
from nonlin.formula import Formula, Parameter, Value, parse
from nonlin.formula.divisors import with_safe_divisors
from nonlin.formula.parameters import assignment, initial
from nonlin.formula.printing import to_text
from nonlin.formula.statements import checked_label
from nonlin.formula.tree import ZERO

if TYPE_CHECKING:
    from nonlin.catalogue.properties import Properties
    from nonlin.nn import ActivationModule, Gated

MAX_ORDER = 8  # each derivative is a few times the size of the last
_LONGEST_TYPESET = 3000  # operations and operands in a derivative that is still written out


class Activation:
    """An activation function, made by `nonlin.get`. Immutable; the label plays no part in `==`."""

    def __init__(self, formula: Formula, label: str | None = None) -> None:
        self.formula = formula
        self._label = label
        self._definition: Definition | None = None
        self._values = formula.parameters

    @classmethod
    def named(
        cls, definition: Definition, values: Mapping[str, Value], label: str | None = None
    ) -> "Activation":
        activation = cls(definition.formula(values), label)
        activation._definition, activation._values = definition, definition.completed(values)
        return activation

    def __call__(self, x: Any) -> Any:
        """The value at a number, a list, or an array of NumPy, PyTorch, JAX or Keras."""
        if self.formula.learned and _is_called_by_keras():
            raise NonlinError(
                f"{self.label} has parameters to learn, and Keras trains only those of a layer. "
                f"Pass nonlin.get({self.spec!r}).keras_layer() in its place."
            )
        return self._evaluate(x, 0)

    def derivative(self, x: Any, order: int = 1) -> Any:
        """A derivative of this order, as the same kind of array as `x`."""
        if order not in range(1, MAX_ORDER + 1):
            raise NonlinError(f"The order of a derivative is from 1 to {MAX_ORDER}, not {order!r}.")
        return self._evaluate(x, int(order))

    def _evaluate(self, x: Any, order: int) -> Any:
        if (torch := sys.modules.get("torch")) and isinstance(x, torch.Tensor):
            from nonlin.nn import functional

            return functional.evaluate(self.formula, x, order)
        if not order and type(x).__module__.startswith(("keras.", "tensorflow.")):
            from nonlin import keras

            return keras.apply(self, x)
        return arrays.evaluate(self.formula, x, order)

    @property
    def label(self) -> str:
        """What tables call it: its label if it was given one, else the text that named it."""
        return self._label or self.spec

    @cached_property
    def spec(self) -> str:
        """Canonical text that `get` turns back into an equal activation."""
        if not self._definition:
            return self.formula.text
        defaults = self._definition.defaults
        changed = [assignment(name, v) for name, v in self._values.items() if v != defaults[name]]
        return self._definition.name + (f"({', '.join(changed)})" if changed else "")

    @property
    def fingerprint(self) -> str:
        """Text that says what it computes and learns, whatever its name or label."""
        slopes = f"; random slopes in {self.random_slopes}" if self.random_slopes else ""
        return self.formula.written_out.text + slopes

    @property
    def random_slopes(self) -> tuple[float, float] | None:
        """The range from which RReLU draws its slopes in training; None for other functions."""
        if self.name != "rrelu" or self.formula.learned:
            return None
        return initial(self._values["lower"]), initial(self._values["upper"])

    @property
    def is_piecewise_linear(self) -> bool:
        """Whether the second derivative is zero almost everywhere, whatever is learned."""
        return self.formula.derivative().derivative().stable is ZERO

    @property
    def name(self) -> str | None:
        """Its name in the catalogue; None for a typed formula."""
        return self._definition.name if self._definition else None

    @property
    def parameters(self) -> dict[str, Value]:
        """Each parameter's number, or its `Parameter` if it is learned."""
        return dict(self._values)

    @property
    def aliases(self) -> tuple[str, ...]:
        return self._definition.aliases if self._definition else ()

    @property
    def note(self) -> str:
        return self._definition.note if self._definition else ""

    @property
    def family(self) -> str | None:
        return FAMILY_OF[self._definition.name] if self._definition else None

    @property
    def differences(self) -> tuple[str, ...]:
        """A sentence for each framework that means something else by this name."""
        return self._definition.differences if self._definition else ()

    @cached_property
    def equation(self) -> Formula:
        """The formula as it is shown. `formula` is equal to it, in the form that is computed."""
        return self._definition.displayed(self._values) if self._definition else self.formula

    @property
    def latex(self) -> str:
        return self.equation.latex

    @property
    def derivative_latex(self) -> str:
        forms = [
            f for f in (self.equation, self.formula) if f.parameters == self.equation.parameters
        ]
        derivative = min((f.derivative() for f in forms), key=lambda f: f.tree.size)
        if derivative.tree.size > _LONGEST_TYPESET:
            return rf"\frac{{d}}{{dx}}\left({self.latex}\right)"
        return derivative.latex

    def with_parameters(self, /, **values: Value | str) -> "Activation":
        """The same function with other values: numbers, or text such as "learn(0.2)"."""
        if definition := self._definition:
            values = {definition.parameter_named(name): value for name, value in values.items()}
        for name in values.keys() - self._values.keys():
            raise NonlinError(
                f"{self.label} has no parameter {name!r}.{suggest(name, self._values)}"
            )
        merged = {**self._values, **{name: _value(name, value) for name, value in values.items()}}
        if definition:
            return Activation.named(definition, merged)
        return Activation(with_safe_divisors(Formula(self.formula.tree, merged)))

    def with_label(self, label: str) -> "Activation":
        labelled = object.__new__(type(self))
        vars(labelled).update(vars(self))
        labelled._label = checked_label(label)
        return labelled

    def code(self, target: str = "numpy", learned: Mapping[str, Any] | None = None) -> str:
        """Stand-alone source: "numpy" or "torch" functions, or a "module" that trains.

        A module starts at any `learned` values, as a trained one's `learned_values()` gives them.
        Given those of a whole model, from `nonlin.nn.learned_values`, its class takes the layer.
        """
        from nonlin.catalogue import standalone, standalone_module

        name = self.name or "activation"
        if target == "module":
            title, summary = name.title().replace("_", ""), to_text(self.equation.written_out.tree)
            return standalone_module.module_code(
                self.formula, title, f"f(x) = {summary}", learned or {}, self.random_slopes
            )
        if target not in ("numpy", "torch"):
            raise NonlinError(f"Stand-alone code is 'numpy', 'torch' or 'module', not {target!r}.")
        if learned:
            raise NonlinError("Only the 'module' code takes learned values.")
        write = standalone.numpy_code if target == "numpy" else standalone.torch_code
        return write(self.formula, name)

    @property
    def properties(self) -> "Properties":
        """Range, limits, kinks, smoothness and so on, computed from the formula."""
        from nonlin.catalogue.properties import properties_of

        return properties_of(self.equation)

    def plot(self, path: Any = None, **options: Any) -> Any:
        """Chart the function and its derivative, and save the figure if a path is given."""
        from nonlin.reference.plots import plot

        return plot([self], path, **options)

    def module(
        self, channels: int | None = None, channel_dim: int = 1, *, inplace: bool = False
    ) -> "ActivationModule":
        """A new `torch.nn.Module`, with learned parameters of its own."""
        from nonlin.nn import ActivationModule

        return ActivationModule(self, channels, channel_dim, inplace=inplace)

    def gated(self, channels: int | None = None, channel_dim: int = -1) -> "Gated":
        """A new module that computes f(a)·b, as in SwiGLU."""
        from nonlin.nn import Gated

        return Gated(self, channels, channel_dim)

    def keras_layer(self, **options: Any) -> Any:
        """A Keras 3 layer, which trains any learned parameters."""
        from nonlin import keras

        return keras.ActivationLayer(self, **options)

    def get_config(self) -> dict[str, Any]:
        """What Keras saves of an activation."""
        from nonlin import keras

        return keras.config_of(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Activation":
        from nonlin import keras

        return keras.from_config(config)

    def _repr_html_(self) -> str:
        from nonlin.reference.entry import notebook_html

        return notebook_html(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Activation) and self.spec == other.spec

    def __hash__(self) -> int:
        return hash(self.spec)

    def __repr__(self) -> str:
        return f"Activation({self.spec!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._definition:
            return _named, (self.name, self.parameters, self._label)
        return Activation, (self.formula, self._label)


def _named(name: str, values: Mapping[str, Value], label: str | None) -> Activation:
    return Activation.named(DEFINITIONS[name], values, label)


def _is_called_by_keras() -> bool:
    """Whether a Keras layer is calling an activation: its tensors are those of its back end."""
    torch = sys.modules.get("torch")
    if "keras" not in sys.modules or (torch and torch.compiler.is_compiling()):
        return False
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("keras.")


def _value(name: str, given: object) -> Value:
    if isinstance(given, str):
        parameters = parse(f"x; {name} = {given}").parameters
        given = parameters.get(name, given) if len(parameters) == 1 else given
    if isinstance(given, Parameter):
        return replace(given, name=name)
    if not isinstance(given, Real) or math.isnan(given):
        raise NonlinError(f'{name} must be a number or text such as "learn(1)", not {given!r}.')
    return float(given) + 0.0
