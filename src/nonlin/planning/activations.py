"""The activations of a study, from all the ways in which a user may name them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nonlin.catalogue import Activation, get
from nonlin.errors import NonlinError
from nonlin.planning.grids import check_size, grid, listed
from nonlin.planning.sweeps import merged
from nonlin.study.trial import call_text, contender_spec
from nonlin.usercode.references import read_values

if TYPE_CHECKING:
    from nonlin.usercode.packing import Packed

GATED_NAMES = {"swiglu": "silu", "geglu": "gelu", "reglu": "relu", "glu": "sigmoid"}

_LABEL = re.compile(r"\s*(?!lambda\b|def\b)([^:=]+):(?!=)(.*)", re.DOTALL)
_GATE = re.compile(r"\s*gated?\s*\((.*)\)\s*", re.DOTALL | re.IGNORECASE)
_THEN = re.compile(r"\sthen\s", re.IGNORECASE)
_LISTED_VALUES = re.compile(r"(\w+)\s*=\s*\[([-+.\deE\s]+,[-+.\deE\s,]*)\]")
_MOST_CHARACTERS = 10_000
_COMMON_INPUTS = np.array([-0.3, 0.3, -1.3, 1.3, -3.3, 3.3])


@dataclass(frozen=True)
class StudyActivation:
    """An activation as a study was given it: formulas, or the user's own code."""

    label: str
    layers: tuple[Activation, ...] = ()
    """One for each of the first layers; the last serves all that remain."""
    gated: bool = False
    code: "Packed | None" = None
    code_name: str = ""
    code_hash: str = ""
    has_label: bool = False
    """Whether the user gave the label, which its variants then keep."""
    family: str = ""
    swept: dict[str, Any] = field(default_factory=dict)

    @property
    def spec(self) -> str:
        if not self.layers:
            return f"{self.code_name}@{self.code_hash}"
        *first, last = (layer.spec for layer in self.layers)
        return contender_spec(last, tuple(first), self.gated)

    def trial_fields(self) -> dict[str, Any]:
        if not self.layers:
            return {"activation": self.spec, "formula": self.code_hash, "custom": True}
        return {
            "activation": self.layers[-1].spec,
            "first_layers": tuple(layer.spec for layer in self.layers[:-1]),
            "gated": self.gated,
            "formula": " then ".join(layer.fingerprint for layer in self.layers),
        }


def study_activations(activations: Any) -> list[StudyActivation]:
    """Take one activation, a list of activations and tables, or a mapping from labels."""
    if isinstance(activations, Mapping) and not activations.keys() & {"name", "formula"}:
        activations = [
            {"label": label, **(spec if isinstance(spec, Mapping) else {"name": spec})}
            for label, spec in activations.items()
        ]
    tables = (item if isinstance(item, Mapping) else {"name": item} for item in listed(activations))
    return _distinct(one for table in tables for one in _from_table(table))


def parameter_names(found: list[StudyActivation]) -> set[str]:
    return {name for one in found for layer in one.layers[-1:] for name in layer.parameters}


def swept(found: list[StudyActivation], axes: Mapping[str, Any]) -> list[StudyActivation]:
    """Vary these parameters in each activation that has them."""

    def variants(one: StudyActivation) -> list[StudyActivation]:
        own = parameter_names([one])
        return _variants(one, {name: axes[name] for name in axes if name in own})

    return _distinct(variant for one in found for variant in variants(one))


def readings(found: list[StudyActivation]) -> list[str]:
    """Say how each typed formula was read, if not as it stands, and where it has no value."""
    sentences = []
    for one in found:
        typed = [layer for layer in one.layers if layer.name is None]
        if typed and one.label.replace(" ", "") != one.spec.replace(" ", ""):
            sentences.append(f"{one.label} is read as: {one.spec}")
        with np.errstate(all="ignore"):
            gaps = [x for layer in typed for x in _COMMON_INPUTS[np.isnan(layer(_COMMON_INPUTS))]]
        if gaps:
            sentences.append(
                f"{one.label} has no value at x = {gaps[0]:g}, so it may well diverge."
            )
    return sentences


def _distinct(found: Iterator[StudyActivation]) -> list[StudyActivation]:
    by_label: dict[str, StudyActivation] = {}
    for one in found:
        if by_label.setdefault(one.label, one).spec != one.spec:
            raise NonlinError(
                f"Two different activations are called {one.label!r}. Label them, "
                'as in {"old": first, "new": second}.'
            )
        check_size(len(by_label))
    if not by_label:
        raise NonlinError("A study needs at least one activation.")
    return list(by_label.values())


def _from_table(table: Mapping[str, Any]) -> list[StudyActivation]:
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
    if isinstance(spec, str):
        one, lists = _from_text(spec)
        parameters = lists | parameters
    elif isinstance(spec, Activation):
        one = StudyActivation(spec.label, (spec,))
    elif isinstance(spec, StudyActivation):
        one = spec
    elif callable(spec):
        one = _from_code(spec)
        if parameters and one.code:
            raise NonlinError(f"Only formulas take parameters, such as {next(iter(parameters))}.")
    else:
        raise NonlinError(f"An activation is a name, a formula or a module, not {spec!r}.")
    return _variants(replace(one, label=label, has_label=True) if label else one, parameters)


def _from_code(spec: Any) -> StudyActivation:
    # These import PyTorch, which names and formulas need not wait for.
    from nonlin.nn import ActivationModule, Gated
    from nonlin.usercode.identity import code_identity
    from nonlin.usercode.packing import pack

    if isinstance(spec, Gated) and isinstance(inner := spec.activation, ActivationModule):
        return StudyActivation(f"gated({inner.activation.label})", (inner.activation,), gated=True)
    name = getattr(spec, "__name__", type(spec).__name__)
    return StudyActivation(name, code=pack(spec), code_name=name, code_hash=code_identity(spec))


def _from_text(text: str) -> tuple[StudyActivation, dict[str, list[Any]]]:
    """Also return the parameters that are given as lists, as in `elu(alpha=[1, 2])`."""
    lists = {}

    def first_of(match: re.Match[str]) -> str:
        lists[match[1]] = read_values(match[2])
        return f"{match[1]}={lists[match[1]][0]}"

    if len(text) > _MOST_CHARACTERS:
        get(text)  # which refuses it
    typed, text = text.strip(), _LISTED_VALUES.sub(first_of, text)
    label, body = match.groups() if (match := _LABEL.fullmatch(text)) else (typed, text)
    gate = _GATE.fullmatch(body)
    inner = gate[1] if gate else GATED_NAMES.get(re.sub(r"[\s_-]", "", body).lower())
    if inner:
        layers: tuple[Activation, ...] = (get(inner),)
    elif _THEN.search(body) and not re.search(r"\bif\b.*\bthen\b.*\belse\b", body):
        layers = tuple(map(get, _THEN.split(body)))
    else:
        layers = (get(text),)
        label = layers[0].label if match or not lists else layers[0].name or typed
    return StudyActivation(label.strip(), layers, bool(inner), has_label=bool(match)), lists


def _variants(one: StudyActivation, axes: Mapping[str, Any]) -> list[StudyActivation]:
    """One for each combination of the parameters' values."""
    if not axes:
        return [one]
    combinations, family = grid(axes), one.family or one.label
    found = []
    for values in combinations:
        layers = (*one.layers[:-1], one.layers[-1].with_parameters(**values))
        variant = replace(one, layers=layers)
        if len(combinations) == 1 and not one.swept:
            found.append(replace(variant, label=one.label if one.has_label else variant.spec))
            continue
        varied = merged(one.swept, values)
        named = one.has_label or family.isidentifier()
        label = call_text(family, varied) if named else variant.spec
        found.append(replace(variant, label=label, family=family, swept=varied))
    return found
