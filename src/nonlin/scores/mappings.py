"""Scores given in Python, as a list or a mapping by seed for each activation."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

from nonlin.errors import NonlinError
from nonlin.scores.runs import Run, Runs, read_score


def runs_in_mapping(scores: Mapping[Hashable, Any], nan_is_diverged: bool) -> Runs:
    cells = {name: _by_seed(name, given) for name, given in scores.items()}
    lists = [name for name, given in scores.items() if not hasattr(given, "keys")]
    if len({len(cells[name]) for name in lists}) > 1:
        # Positions pair only lists of one length: in a shorter list, any run may be the absent one.
        for name in lists:
            cells[name] = {(len(cells[name]), at): cell for at, cell in cells[name].items()}
    runs = []
    for name, given in scores.items():
        for seed, cell in cells[name].items():
            try:
                status, score = read_score(cell)
            except ValueError:
                raise _not_numbers(name) from None
            is_nan = status == "diverged" and not isinstance(cell, str) and math.isnan(cell)
            if is_nan and not nan_is_diverged:
                if hasattr(given, "isna"):  # pandas writes NaN for what is missing.
                    continue
                raise NonlinError(
                    f"{name!r} has a score of NaN. For a run that was never made, give None. If "
                    "the run diverged, pass chance= with what that scores, such as 0.1 for the "
                    'accuracy on ten classes, or give "diverged" to count it as the worst score.'
                )
            if status:
                runs.append(Run(name, seed, status, score))
    return Runs(runs, list(cells))


def _by_seed(name: Hashable, given: Any) -> dict[Hashable, Any]:
    if isinstance(given, str | bytes | set | frozenset):
        raise _not_numbers(name)
    try:
        pairs = list(given.items() if hasattr(given, "keys") else enumerate(given))
    except TypeError:
        raise _not_numbers(name) from None
    # The index of joined pandas Series can repeat, and each repeat is a run of its own.
    seen: Counter[Hashable] = Counter()
    keyed = {}
    for seed, cell in pairs:
        keyed[(seed, "repeat", seen[seed]) if seen[seed] else seed] = cell
        seen[seed] += 1
    return keyed


def _not_numbers(name: Hashable) -> NonlinError:
    return NonlinError(f"The scores of {name!r} must be numbers, one for each seed.")
