"""`load_data`: check the options, load the source, and apply them."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from nonlin.data import texts
from nonlin.data.cache import materialize
from nonlin.data.corpus import Corpus
from nonlin.data.dataset import Array, Dataset
from nonlin.data.draft import Draft
from nonlin.data.options import DataOptions
from nonlin.data.progress import tell
from nonlin.data.sources import load_source
from nonlin.data.splits import take_subset
from nonlin.errors import NonlinError
from nonlin.files import user_path

_TEST_HIDDEN = "scored on validation"


def load_data(
    source: Any = None,
    *,
    task: str | None = None,
    target: Any = None,
    image_size: int | tuple[int, int] | None = None,
    subset: float | None = None,
    skip_unreadable: bool = False,
    layout: str | None = None,
    hide_test: bool = False,
    name: str | None = None,
) -> Dataset | Corpus:
    """Load data, and make any splits that it lacks. Text gives a `Corpus`.

    Args:
        source: A name such as "cifar10", "housing" or "shakespeare"; the path of an image folder,
            a table, a text, a photo or an .npz file; a DataFrame; `(x, y)`; a PyTorch Dataset; or
            splits of the last three, as `(train, test)`, `(train, val, test)` or a dict.
        task: "classification", "regression", "text" or "field", where the data does not tell.
        target: The column of a table to predict, or a list of them.
        image_size: The side, or the height and width, to resize images to.
        subset: How many training examples or characters to keep, or what share of them.
        skip_unreadable: Leave out a folder's unreadable images, which are otherwise an error.
        layout: "NHWC" or "NCHW" for arrays, and "outer" or "inner" for nested image folders,
            where their shape does not tell.
        hide_test: Put the validation set in the test set's place, to screen candidates on it.
        name: What reports call the data.
    """
    options = DataOptions.checked(
        task, target, image_size, subset, skip_unreadable, layout, hide_test
    )
    try:
        loaded = load_source(source, options)
        if options.task not in (None, loaded.task):
            raise NonlinError(f"{loaded.name} is data for {loaded.task}, not for {options.task}.")
        data, changes = _adjusted(loaded, options)
    except OSError as error:
        if error.strerror is None:
            raise
        place = f": {error.filename}" if error.filename else ""
        raise NonlinError(f"Cannot load the data. {error.strerror}{place}.") from error
    if name:  # A given name lists no changes, except that the test set is hidden.
        changes = [_TEST_HIDDEN] if data.test_hidden else []
    name = (name or data.name) + (f" ({', '.join(changes)})" if changes else "")
    if loaded is not source:
        for note in data.notes:
            tell(f"{name}: {note}")
    return replace(data, name=name)


def encode_rows(data: Dataset, rows: Any) -> Array:
    """Return new rows of a table as inputs for a network that was trained on `data`.

    Args:
        data: A table, as `load_data` returned it.
        rows: A DataFrame, an array or a table's path. Columns are found by name.
    """
    import pandas as pd

    from nonlin.data.encoding import encode_table
    from nonlin.data.sheets import read_table

    if not isinstance(data, Dataset) or not (encodings := data.read_encodings()):
        raise NonlinError("encode_rows needs a table whose columns load_data has encoded.")
    is_path = isinstance(rows, str | os.PathLike)
    return encode_table(encodings, read_table(user_path(rows)) if is_path else pd.DataFrame(rows))


def _adjusted(data: Dataset | Corpus, options: DataOptions) -> tuple[Dataset | Corpus, list[str]]:
    """Apply the options that change loaded data. Also return the changes, for its name."""
    changes = []
    if (count := options.subset_of(len(data.train))) < len(data.train):
        if isinstance(data, Corpus):
            data = texts.shortened(data, count)
        else:
            data = materialize(take_subset(Draft.of(data), count), f"{data.fingerprint} {count}")
        changes.append(f"subset {count}")
    if isinstance(data, Dataset) and (size := options.size):
        if data.picture:  # A photo is scaled as it is read.
            changes.append(f"{data.picture[0]}×{data.picture[1]}")
        elif size != data.input_shape[:2] or len(data.input_shape) == 1:
            data = _resized(data, size)
            changes.append(f"{size[0]}×{size[1]}")
    if options.hide_test and not data.test_hidden:
        data = texts.with_test_hidden(data) if isinstance(data, Corpus) else _test_hidden(data)
        changes.append(_TEST_HIDDEN)
    return data, changes


def _test_hidden(data: Dataset) -> Dataset:
    draft = Draft.of(data)
    parts = draft.parts | draft.holding({"test": data.training_splits()[1]}).parts
    return materialize(replace(draft, parts=parts, test_hidden=True), f"{data.fingerprint} hide")


def _resized(data: Dataset, size: tuple[int, int]) -> Dataset:
    from nonlin.data.images import resize

    if len(data.input_shape) == 1:
        raise NonlinError(f"{data.name} holds feature vectors, which have no image size.")
    draft, convert = Draft.of(data), partial(resize, size=size)
    parts = {role: replace(part, convert=convert) for role, part in draft.parts.items()}
    return materialize(replace(draft, parts=parts), f"{data.fingerprint} {size}")
