"""The baseline and the margin as a user gives them, to a study or to its report."""

from collections.abc import Mapping

from nonlin.catalogue import get
from nonlin.errors import NonlinError, suggest

_SMALLEST_MARGIN, _MARGIN_LIMIT = 0.05, 25


def margin_of(points: float) -> float:
    """Return a margin in points of accuracy as a fraction."""
    if not _SMALLEST_MARGIN <= points < _MARGIN_LIMIT:
        raise NonlinError(
            f"margin cannot be {points:g}. It is in points of accuracy, from {_SMALLEST_MARGIN} "
            f"to below {_MARGIN_LIMIT}: half a point is 0.5."
        )
    return points / 100


def label_of(name: str, identities: Mapping[str, str], role: str) -> str:
    """Find an activation by its label or by any other spelling. `identities` is by label."""
    if name in identities:
        return name
    try:
        spec = get(name).spec
    except NonlinError:
        spec = None
    for label, identity in identities.items():
        if identity == spec or label.casefold() == name.casefold():
            return label
    raise NonlinError(
        f"The {role} {name!r} is not among the study's activations.{suggest(name, identities)}"
    )
