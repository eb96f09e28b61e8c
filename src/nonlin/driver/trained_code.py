"""A trial's activation as a stand-alone module, with the values that it learned."""

from collections.abc import Mapping
from typing import Any

from nonlin.catalogue import Activation, get
from nonlin.catalogue.standalone import GATE
from nonlin.errors import NonlinError
from nonlin.study import Record


def trained_code(record: Record, layer: int | None) -> str:
    trial = record.trial
    if trial.custom:
        raise NonlinError(f"{record.label} is your own code, so nonlin has no formula to write.")
    first, rest = [get(spec) for spec in trial.first_layers], get(trial.activation)
    if layer is None and first:
        raise NonlinError(
            f"{record.label} has different functions in its layers. Choose a layer, counted from 0."
        )
    if layer is not None and layer < 0:
        raise NonlinError(f"Layers are counted from 0, so there is no layer {layer}.")
    function = first[layer] if layer is not None and layer < len(first) else rest
    values = _values(record, first, layer) if function.formula.learned else None
    source = function.code("module", values)
    return f"{source}\n\n{GATE}" if trial.gated else source


def _values(record: Record, first: list[Activation], layer: int | None) -> Mapping[str, Any]:
    """One layer's values or, if there are several and none is chosen, those of each."""
    learned = record.outcome.learned
    if not learned:
        raise NonlinError(
            f"The study stored no trained values for {record.label}. For a module that starts at "
            "the initial ones, show the formula itself with --only module."
        )
    if layer is None and len(learned) > 1:
        return learned
    fixed = sum(not function.formula.learned for function in first[:layer])  # which store nothing
    if (position := (layer or 0) - fixed) >= len(learned):
        last = fixed + len(learned) - 1
        raise NonlinError(f"{record.label} has the layers 0 to {last}, not {layer}.")
    return list(learned.values())[position]
