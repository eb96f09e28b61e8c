"""The seeds that a user asked for."""

from typing import Any

from nonlin import stats
from nonlin.errors import NonlinError
from nonlin.planning.grids import check_size, listed


def seed_design(seeds: Any, most: Any) -> dict[str, Any]:
    """Five seeds by default, as the first look. A count or a list is a fixed design."""
    automatic = isinstance(seeds, str) and seeds.strip().lower() == "auto"
    if most is not None and not (seeds is None or automatic):
        raise NonlinError("max_seeds caps seeds=auto, so it cannot go with a number of seeds.")
    first, *_, last = stats.looks()
    if most is not None and not (str(most).isdecimal() and first <= int(most) <= last):
        raise NonlinError(
            f"max_seeds cannot be {most!r}. Give {first} to {last}, or a number of seeds."
        )
    if seeds is None or automatic:
        looks = stats.looks(int(most) if most else None if automatic else stats.SEEDS)
        return {"seeds": list(range(looks[0])), "looks": looks}
    if isinstance(seeds, list | tuple | range) or getattr(seeds, "ndim", None):
        return {"seeds": listed(seeds), "looks": None}
    if not str(seeds).strip().isdecimal() or int(seeds) < 1:
        raise NonlinError(
            f"seeds cannot be {seeds}. Give a count of 1 or more, auto, or a list of seeds."
        )
    check_size(int(seeds))
    return {"seeds": list(range(int(seeds))), "looks": None}
