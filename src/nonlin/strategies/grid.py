"""Every activation, in every setting, with every seed."""

from collections.abc import Iterable

from nonlin.study import Entry


def with_seeds(entries: Iterable[Entry], seeds: Iterable[int]) -> list[Entry]:
    """Return each entry with each seed. A `Record` gives entries without its result."""
    places = [{name: getattr(entry, name) for name in Entry.model_fields} for entry in entries]
    return [
        Entry(**place | {"trial": place["trial"].with_changes(seed=seed)})
        for seed in seeds
        for place in places
    ]
