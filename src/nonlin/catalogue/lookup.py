"""From a name or a formula to an `Activation`."""

from functools import lru_cache

from nonlin.catalogue.activation import Activation
from nonlin.catalogue.families import DEFINITIONS, LIBRARY
from nonlin.catalogue.learnable import KINDS, LEARNABLE, ready_made
from nonlin.errors import NonlinError
from nonlin.formula import Value
from nonlin.formula.divisors import with_safe_divisors
from nonlin.formula.reader import read
from nonlin.formula.statements import as_name, check_length, on_one_line


def names() -> list[str]:
    """The catalogue's names, in alphabetical order. Aliases are left out."""
    return sorted([*DEFINITIONS, *(kind.name for kind in KINDS)])


def get(spec: str | Activation, /, **parameters: Value | str) -> Activation:
    """Return the activation that a name or a formula stands for.

    >>> get("LeakyReLU", alpha=0.2).spec
    'leaky_relu(alpha=0.2)'
    >>> get("x·σ(2x)")(0.0)
    0.0
    """
    if not isinstance(spec, str | Activation):
        raise NonlinError(f"An activation is a name or a formula, not a {type(spec).__name__}.")
    activation = _from_text(spec) if isinstance(spec, str) else spec
    if activation.name == "gelu" and "approximate" in parameters:
        activation = _from_text(f"gelu(approximate={parameters.pop('approximate')!r})")
    return activation.with_parameters(**parameters) if parameters else activation


@lru_cache(maxsize=1024)
def _from_text(text: str) -> Activation:
    check_length(text)
    typed = on_one_line(text)
    if definition := LIBRARY.get(as_name(typed)):
        return Activation.named(definition, {}, typed)
    if learnable := ready_made(typed, get):
        return learnable
    reading = read(text, {**LIBRARY, **LEARNABLE})
    for name in reading.unused:
        raise name.error(f"The formula does not use {name.text!r}, defined")
    if reading.call and reading.call[0] in DEFINITIONS:
        called, values = reading.call
        return Activation.named(DEFINITIONS[called], values, reading.label or typed)
    if not reading.formula.tree.varies:
        raise NonlinError(f"The formula {typed[:60]!r} does not depend on x.")
    return Activation(with_safe_divisors(reading.formula), reading.label or typed)
