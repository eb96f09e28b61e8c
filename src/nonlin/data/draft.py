"""A data set on its way in: rows chosen from a source, converted a chunk at a time."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from nonlin.data.dataset import Array, Dataset, Split

_CHUNK_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Examples:
    """The `rows` of `source`, and a label for each. Nothing is read until it is asked for."""

    source: Array
    rows: Array
    labels: Array
    convert: Callable[[Array], Array] = np.asarray

    @staticmethod
    def whole(source: Array, labels: Array) -> "Examples":
        return Examples(source, np.arange(len(source)), labels)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | Array) -> "Examples":
        return replace(self, rows=self.rows[chosen], labels=self.labels[chosen])

    def read(self) -> Array:
        return np.ascontiguousarray(self.convert(self.source[self.rows]))

    @property
    def blank(self) -> Array:
        """No rows, in the shape and type that reading gives."""
        return self[:0].read()

    @property
    def nbytes(self) -> int:
        return len(self) * math.prod(self.blank.shape[1:]) * self.blank.itemsize

    def chunks(self) -> Iterator[Array]:
        """Read all rows in order, a few megabytes at a time."""
        row_values = max(math.prod(self.source.shape[1:]), math.prod(self.blank.shape[1:]))
        step = max(1, _CHUNK_VALUES // row_values)
        for start in range(0, len(self), step):
            yield self[start : start + step].read()


@dataclass(frozen=True, eq=False)
class Draft:
    """A `Dataset` that has not been read yet. `parts` has "train", "test" and "validation"."""

    name: str
    classes: tuple[str, ...]
    parts: dict[str, Examples]
    held_out: int = 0
    flips: bool = False
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def of(data: Dataset) -> "Draft":
        splits = {"train": data.train, "test": data.test, "validation": data.validation}
        draft = Draft(data.name, data.classes, {}, data.held_out, data.flips, list(data.notes))
        return draft.holding({role: split for role, split in splits.items() if split is not None})

    def holding(self, splits: Mapping[str, Split]) -> "Draft":
        parts = {role: Examples.whole(split.images, split.labels) for role, split in splits.items()}
        return replace(self, parts=parts)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{len(self.classes)} {self.held_out}".encode())
        for role, part in sorted(self.parts.items()):
            digest.update(f"{role} {len(part)} {part.blank.shape} {part.blank.dtype}".encode())
            digest.update(part.labels.astype("<i8").tobytes())
            for chunk in part.chunks():
                digest.update(chunk.data)
        return digest.hexdigest()

    def read(self) -> Dataset:
        splits = {
            role: Split(part.read(), part.labels.astype(np.int64))
            for role, part in self.parts.items()
        }
        return Dataset(
            name=self.name,
            classes=self.classes,
            train=splits["train"],
            test=splits["test"],
            validation=splits.get("validation"),
            held_out=self.held_out,
            fingerprint=self.holding(splits).fingerprint(),
            flips=self.flips,
            notes=tuple(self.notes),
        )
