"""`load_data`: tell what a source is, load it, and apply the options."""

import os
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from nonlin.data.cache import cached, scratch_folder, settle
from nonlin.data.dataset import Dataset
from nonlin.data.draft import Draft
from nonlin.data.formats import is_archive
from nonlin.data.listing import file_version, innermost, subfolders
from nonlin.data.named import NAMES, find_copy, known_name, load_named, official_draft
from nonlin.data.pixels import Layout
from nonlin.data.progress import tell
from nonlin.data.splits import take_subset
from nonlin.errors import NonlinError, suggest
from nonlin.files import user_path

MAX_SIDE = 4096
_TEST_HIDDEN = "scored on validation"  # Reports look for this in the name.


def load_data(
    source: Any,
    *,
    image_size: int | tuple[int, int] | None = None,
    subset: float | None = None,
    skip_unreadable: bool = False,
    layout: str | None = None,
    hide_test: bool = False,
    name: str | None = None,
) -> Dataset:
    """Load a classification data set, and make any splits that it lacks.

    Args:
        source: A name such as "cifar10"; the path of an image folder or an .npz file; `(x, y)`;
            a PyTorch Dataset; or splits of either, as `(train, test)`, `(train, val, test)` or
            a dict.
        image_size: The side, or the height and width, to resize images to.
        subset: How many training examples to keep, or what share of them.
        skip_unreadable: Leave out a folder's unreadable images, which are otherwise an error.
        layout: "NHWC" or "NCHW", for arrays whose shape does not tell.
        hide_test: Put the validation set in the test set's place, to screen candidates on it.
        name: What reports call the data.
    """
    size, known_layout = _checked_size(image_size), _checked_layout(layout)
    _check_subset(subset)
    _check_switches(skip_unreadable=skip_unreadable, hide_test=hide_test)
    try:
        data = _load(source, size, skip_unreadable, known_layout)
        changes = []
        if subset and (count := _count(subset, len(data.train))) < len(data.train):
            data = settle(take_subset(Draft.of(data), count), f"{data.fingerprint} {count}")
            changes.append(f"subset {count}")
        if size and (size != data.input_shape[:2] or len(data.input_shape) == 1):
            data = _resized(data, size)
            changes.append(f"{size[0]}×{size[1]}")
        if hide_test:
            draft = Draft.of(data)
            validation = draft.holding({"test": data.training_splits()[1]}).parts
            data = settle(
                replace(draft, parts=draft.parts | validation), f"{data.fingerprint} hide"
            )
            changes.append(_TEST_HIDDEN)
    except OSError as error:
        if error.strerror is None:
            raise
        place = f": {error.filename}" if error.filename else ""
        raise NonlinError(f"Cannot load the data. {error.strerror}{place}.") from error
    if name:  # Whatever the data is called, a report must not pass its scores off as the test's.
        changes = [_TEST_HIDDEN] if hide_test or _TEST_HIDDEN in data.name else []
    name = name or data.name
    if changes:
        name += f" ({', '.join(changes)})"
    if not isinstance(source, Dataset):
        for note in data.notes:
            tell(f"{name}: {note}")
    return replace(data, name=name)


def _load(
    source: Any, size: tuple[int, int] | None, skip_unreadable: bool, layout: Layout | None
) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str) and (name := known_name(source)):
        return load_named(name)
    if not isinstance(source, str | os.PathLike):
        from nonlin.data.arrays import draft_of_objects

        with scratch_folder() as scratch:
            draft = draft_of_objects(source, size, layout, scratch)
            return settle(draft, draft.fingerprint())

    path = _existing_path(os.fsdecode(source))
    place = innermost(path) if path.is_dir() else path
    if path.is_file() and path.suffix.lower() == ".npz":
        return cached(f"{path} {layout}", file_version(path), partial(_npz_draft, path, layout))
    if is_archive(place) or (place.is_dir() and not subfolders(place)):
        files = sorted(place.iterdir()) if place.is_dir() else [place]
        return cached(str(place), repr([*map(file_version, files)]), partial(_packed_draft, place))
    if place.is_dir():
        from nonlin.data.folders import load_folder

        return replace(load_folder(place, size, skip_unreadable), name=path.name)
    raise NonlinError(f"{path} is not an image folder, an .npz file or an archive of CIFAR.")


def _existing_path(text: str) -> Path:
    path = user_path(text)
    if not text.strip() or not path.exists():
        near = suggest(text.lower(), NAMES) or suggest(
            path.name, (p.name for p in path.parent.glob("*"))
        )
        raise NonlinError(
            f"There is no data set or path {text!r}.{near} "
            f"The named data sets are {', '.join(NAMES)}."
        )
    return path.resolve()


def _npz_draft(path: Path, layout: Layout | None, scratch: Path) -> Draft:
    from nonlin.data.arrays import draft_of_objects, unpack_npz

    draft = draft_of_objects(unpack_npz(path, scratch), None, layout, scratch)
    return replace(draft, name=path.stem)


def _packed_draft(place: Path, scratch: Path) -> Draft:
    """Load files in the format of CIFAR or MNIST. Unofficial ones are the user's own arrays."""
    from nonlin.data.arrays import draft_of_objects

    copy = find_copy(place)
    if copy is None:
        raise NonlinError(
            f"{place} has no class folders, and no files of CIFAR or MNIST. Images go unpacked in "
            "a folder for each class, as in cat/1.jpg and dog/1.jpg."
        )
    if not copy.altered:
        return official_draft(copy)
    draft = draft_of_objects(copy.arrays(), None, "NHWC", scratch)
    note = f"These are not the official files of {copy.official.name}."
    return replace(draft, name=place.name, notes=[*draft.notes, note])


def _resized(data: Dataset, size: tuple[int, int]) -> Dataset:
    from nonlin.data.images import resize

    if len(data.input_shape) == 1:
        raise NonlinError(f"{data.name} holds feature vectors, which have no image size.")
    draft, convert = Draft.of(data), partial(resize, size=size)
    parts = {role: replace(part, convert=convert) for role, part in draft.parts.items()}
    return settle(replace(draft, parts=parts), f"{data.fingerprint} {size}")


def _checked_size(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if (
        isinstance(size, bool)
        or len(sides) != 2
        or not all(isinstance(s, Integral) and 1 <= int(s) <= MAX_SIDE for s in sides)
    ):
        raise NonlinError(f"The image size must be from 1 to {MAX_SIDE} pixels, not {size!r}.")
    return int(sides[0]), int(sides[1])


def _checked_layout(layout: str | None) -> Layout | None:
    layouts: dict[str, Layout] = {"NHWC": "NHWC", "NCHW": "NCHW"}
    if layout is not None and str(layout).upper() not in layouts:
        raise NonlinError(f"The layout must be NHWC or NCHW, not {layout!r}.")
    return layouts.get(str(layout).upper())


def _check_subset(subset: Any) -> None:
    amount = float(subset) if isinstance(subset, Real) and subset is not True else 0.0
    if subset is not None and not (0 < amount < 1 or (amount >= 1 and amount.is_integer())):
        raise NonlinError(
            f"The subset must be a number of examples or a share between 0 and 1, not {subset!r}."
        )


def _check_switches(**switches: Any) -> None:
    for name, value in switches.items():
        if value not in (True, False):  # The text "false" would count as true.
            raise NonlinError(f"{name} must be true or false, without quotes, not {value!r}.")


def _count(subset: float, available: int) -> int:
    return round(subset * available) if subset <= 1 else int(subset)
