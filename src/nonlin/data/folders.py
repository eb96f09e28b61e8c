"""Decode a folder of images once, in parallel, into the cache."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from nonlin.data import images
from nonlin.data.cache import cached, require_space
from nonlin.data.dataset import Array, Dataset
from nonlin.data.draft import Draft, Selection
from nonlin.data.images import Size, Span
from nonlin.data.listing import Listing, list_images
from nonlin.data.progress import progress
from nonlin.data.splits import with_missing_splits
from nonlin.errors import NonlinError, listed

_FILES_PER_TASK = 64
_FILES_SAMPLED = 100
_WORTH_PROCESSES = 20_000_000  # Pixels to decode; starting the processes takes about as long.
_PIXELS_PER_OPENING = 20_000  # Opening a file costs as much as decoding this many.


def load_folder(
    root: Path, size: Size | None, skip_unreadable: bool, layout: str | None
) -> Dataset:
    listing = list_images(root, layout)
    build = partial(_draft, listing, size, skip_unreadable)
    return cached(f"{root} {size} {skip_unreadable}", listing.signature(), build)


@dataclass
class _Findings:
    """What decoding met, by row."""

    unreadable: dict[int, str] = field(default_factory=dict)
    deep: dict[int, tuple[str, Span]] = field(default_factory=dict)
    """The kind and span of each deep image, which waits for the scale of its kind."""
    animations: set[int] = field(default_factory=set)

    def add(self, other: "_Findings") -> None:
        self.unreadable |= other.unreadable
        self.deep |= other.deep
        self.animations |= other.animations


@dataclass(frozen=True)
class _Decoder:
    """Writes each image to its own row of one file, so that no pixels pass between processes."""

    root: Path
    size: Size
    pixels: Path

    def decode(self, files: list[tuple[int, str]], scale: Span | None) -> _Findings:
        found = _Findings()
        with self.pixels.open("r+b") as output:
            for row, path in files:
                try:
                    with images.opened(f"{self.root}/{path}") as image:
                        if images.is_animation(image):
                            found.animations.add(row)
                        if scale is None and (depth := images.depth_of(image)):
                            found.deep[row] = depth, images.deep_span(image)
                            continue
                        image.draft(None, (2 * max(self.size),) * 2)  # Shrinks a JPEG cheaply.
                        rgb = images.to_rgb(image, self.size, scale)
                except Exception as error:  # Pillow's decoders raise many kinds.
                    found.unreadable[row] = images.cause_of(error)
                else:
                    output.seek(row * rgb.nbytes)
                    output.write(rgb.data)
        return found


def _draft(listing: Listing, size: Size | None, skip_unreadable: bool, scratch: Path) -> Draft:
    paths, notes = listing.paths(), list(listing.notes)
    sizes = list(_sampled_sizes(listing.root, paths))
    if size is None:
        training = [path for by_class in listing.files["train"] for path in by_class]
        own_sizes = list(_sampled_sizes(listing.root, training))
        size = images.default_size(own_sizes)
        if {*sizes, *own_sizes} != {size}:
            notes.append(images.resizing_note(size))
    shape = (len(paths), *size, 3)
    require_space(scratch, 2 * math.prod(shape))  # Once as decoded, and once as split.
    pixels = np.memmap(scratch / "pixels", np.uint8, "w+", shape=shape)

    work = len(paths) * (_PIXELS_PER_OPENING + max(map(math.prod, sizes), default=0))
    decoder = _Decoder(listing.root, size, scratch / "pixels")
    found = _decode_all(decoder, paths, in_parallel=work > _WORTH_PROCESSES)
    if found.animations:
        notes.append(images.animation_note(len(found.animations)))
    if unreadable := found.unreadable:
        causes = "".join(f"\n  {paths[row]!r}: {cause}" for row, cause in unreadable.items())
        if not skip_unreadable:
            raise NonlinError(
                f"{len(unreadable):,} of the images in {listing.root} cannot be read. Mend or "
                f"remove them, or pass --skip-unreadable (skip_unreadable=True):{causes}"
            )
        notes.append(f"Skipped {len(unreadable):,} unreadable images:{causes}")
    parts = _parts(listing, pixels, list(unreadable))
    if (brightest := pixels[:: max(1, len(paths) // _FILES_SAMPLED)].max()) < 16:
        notes.append(f"The images are nearly black: a sample reaches {brightest} of 255.")
    return with_missing_splits(Draft(listing.root.name, listing.classes, parts, notes=notes))


def _sampled_sizes(root: Path, paths: Sequence[str]) -> Iterator[Size]:
    for path in paths[:: max(1, len(paths) // _FILES_SAMPLED)]:
        with suppress(Exception), images.opened(f"{root}/{path}") as image:  # Named on decoding.
            yield images.upright_size(image)


def _decode_all(decoder: _Decoder, paths: list[str], in_parallel: bool) -> _Findings:
    from joblib import Parallel, delayed

    found = _Findings()

    def run(rows: Sequence[int], scale: Span | None) -> None:
        batches = [rows[at : at + _FILES_PER_TASK] for at in range(0, len(rows), _FILES_PER_TASK)]
        tasks = (delayed(decoder.decode)([(r, paths[r]) for r in b], scale) for b in batches)
        results = Parallel(n_jobs=-1 if in_parallel else 1, return_as="generator")(tasks)
        with progress(f"Decoding {len(rows):,} images", len(rows)) as advance:
            for batch, result in zip(batches, results, strict=True):
                found.add(result)
                advance(len(batch))

    run(range(len(paths)), None)
    # Deep images wait until their common scale is known: 12 bits are often stored in 16.
    for depth in sorted({kind for kind, _ in found.deep.values()}):
        spans = {row: span for row, (kind, span) in found.deep.items() if kind == depth}
        run(list(spans), images.full_scale(list(spans.values())))
    return found


def _parts(listing: Listing, pixels: Array, unreadable: list[int]) -> dict[str, Selection]:
    parts, start = {}, 0
    for role, by_class in listing.files.items():
        labels = np.repeat(np.arange(len(by_class)), [len(paths) for paths in by_class])
        rows = start + np.arange(len(labels))
        parts[role] = Selection(pixels, rows, labels)[~np.isin(rows, unreadable)]
        start += len(labels)
    empty = np.setdiff1d(np.arange(len(listing.classes)), parts["train"].labels)
    if len(empty):
        names = listed([listing.classes[label] for label in empty])
        raise NonlinError(f"These classes are empty once unreadable images are skipped: {names}.")
    return parts
