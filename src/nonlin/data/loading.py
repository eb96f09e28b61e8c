"""`load_data`: tell what a source is, load it, and apply the options."""

from dataclasses import replace
from typing import Any

from nonlin.data.cache import settle
from nonlin.data.dataset import Dataset
from nonlin.data.draft import Draft
from nonlin.data.named import NAMES, known_name, load_named
from nonlin.data.splits import take_subset
from nonlin.errors import NonlinError, suggest


def load_data(
    source: Any,
    *,
    image_size: Any = None,
    subset: Any = None,
    skip_unreadable: bool = False,
    layout: Any = None,
    name: str | None = None,
) -> Dataset:
    """Load a classification data set."""
    if not isinstance(source, Dataset):
        if not (known := known_name(str(source))):
            raise NonlinError(f"There is no data set {source!r}.{suggest(str(source), NAMES)}")
        source = load_named(known)
    if subset:
        count = round(subset * len(source.train)) if subset <= 1 else int(subset)
        source = settle(take_subset(Draft.of(source), count))
    return replace(source, name=name or source.name)
