"""The activations of a study, from all the ways in which a user may name them."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nonlin.catalogue import Activation, get
from nonlin.errors import NonlinError
from nonlin.models.identity import identity_of, pack
from nonlin.runner.design import check_size, grid, listed


@dataclass(frozen=True)
class Contender:
    label: str
    identity: str
    """`Trial.activation`."""
    code: "Packed | None" = None
    """The user's own module, class or function; None for a formula."""


@dataclass(frozen=True)
class Packed:
    """Pickled once, while planning. Unpickling this gives the original."""

    pickled: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.pickled,)


def contenders(activations: Any) -> list[Contender]:
    """Take one activation, a list of activations and tables, or a mapping from labels."""
    if isinstance(activations, Mapping) and not activations.keys() & {"name", "formula"}:
        activations = [
            {"label": label, **(spec if isinstance(spec, Mapping) else {"name": spec})}
            for label, spec in activations.items()
        ]
    by_label: dict[str, Contender] = {}
    for item in listed(activations):
        for contender in _from_table(item if isinstance(item, Mapping) else {"name": item}):
            if by_label.setdefault(contender.label, contender).identity != contender.identity:
                raise NonlinError(
                    f"Two different activations are called {contender.label!r}. Label them, "
                    'as in {"old": first, "new": second}.'
                )
        check_size(len(by_label))
    if not by_label:
        raise NonlinError("A study needs at least one activation.")
    return list(by_label.values())


def check_gains(activations: list[Contender]) -> None:
    from nonlin.catalogue.properties import gain_of

    for activation in activations:
        if activation.code is None:
            gain_of(get(activation.identity).with_label(activation.label))


def _from_table(table: Mapping[str, Any]) -> list[Contender]:
    """Any key but the name (or formula) and the label is a parameter, with its values to try."""
    parameters = dict(table)
    label = parameters.pop("label", None)
    named = [parameters.pop(key) for key in ("name", "formula") if key in parameters]
    if len(named) != 1:
        raise NonlinError(
            f"The activation {table} needs a name or a formula, "
            'as in {name = "elu", alpha = [0.5, 1]}.'
        )
    (spec,) = named
    if label is not None and not (isinstance(label, str) and label.strip()):
        raise NonlinError(f"A label is some text, not {label!r}.")
    if not (callable(spec) or isinstance(spec, str)):
        raise NonlinError(f"An activation is a name, a formula or a module, not {spec!r}.")
    if callable(spec) and not isinstance(spec, Activation):
        if parameters:
            raise NonlinError(f"Only formulas take parameters, such as {next(iter(parameters))}.")
        name = getattr(spec, "__name__", type(spec).__name__)
        return [Contender(label or name, f"{name}@{identity_of(spec)}", Packed(pack(spec)))]

    variants, stem = grid(parameters), label or get(spec).label
    found = []
    for values in variants:
        activation = get(spec, **values)
        if len(variants) > 1 and (label or stem.isidentifier()):
            label_here = f"{stem}({', '.join(f'{name}={value}' for name, value in values.items())})"
        else:
            label_here = label or activation.label
        found.append(Contender(label_here, activation.spec))
    return found
