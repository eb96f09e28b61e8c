"""Finding an activation of a study by the name that a user gives it."""

from collections.abc import Mapping

from nonlin.catalogue import get
from nonlin.errors import NonlinError, listed, suggest


def label_of(name: str, specs: Mapping[str, str], role: str) -> str:
    """Find an activation by its label or by any other spelling. `specs` is by label."""
    if name in specs:
        return name
    try:
        wanted = get(name).spec
    except NonlinError:
        wanted = name
    for label, spec in specs.items():
        if spec == wanted or label.casefold() == name.casefold():
            return label
    advice = suggest(name, specs) or f" They are {listed(list(specs))}."
    raise NonlinError(f"The {role} {name!r} is not among the study's activations.{advice}")
