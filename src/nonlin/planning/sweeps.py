"""Finding whether each name in a sweep belongs to an activation, a model or a recipe."""

from collections.abc import Collection, Mapping
from typing import Any

from nonlin.errors import NonlinError, suggest
from nonlin.text import in_ascii


def share_out(
    sweep: Mapping[str, Any], names: Mapping[str, Collection[str]]
) -> dict[str, dict[str, Any]]:
    """Give each owner its part of the sweep. `names` holds the settings that each owner has.

    A name may say its owner, as in "model.width".
    """
    parts: dict[str, dict[str, Any]] = {owner: {} for owner in names}
    for key, values in sweep.items():
        said, _, name = key.strip().replace("-", "_").rpartition(".")
        if not any(name in some for some in names.values()):
            name = in_ascii(name).lstrip("\\")  # A formula's β and \beta are both beta.
        owners = [owner for owner in names if said in ("", owner) and name in names[owner]]
        if len(owners) > 1:
            ways = " or ".join(f"{owner}.{name}" for owner in owners)
            raise NonlinError(f"{name} could be more than one thing to sweep. Write {ways}.")
        if not owners:
            hint = suggest(name, {known for some in names.values() for known in some})
            hint = hint or "".join(
                f" The {owner} takes {', '.join(sorted(some)) or 'none'}."
                for owner, some in names.items()
            )
            raise NonlinError(f"No {' or '.join(names)} here has a {key!r} to sweep.{hint}")
        parts[owners[0]][name] = values
    return parts


def merged(given: Mapping[str, Any], swept: Mapping[str, Any]) -> dict[str, Any]:
    for name in given.keys() & swept.keys():
        raise NonlinError(f"{name} is given twice: in the sweep, and beside it.")
    return {**given, **swept}
