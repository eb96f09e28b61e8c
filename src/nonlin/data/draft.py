"""A data set on its way in: rows chosen from a source, converted a chunk at a time."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from nonlin.data.dataset import Array, Dataset, Split

_CHUNK_VALUES = 1 << 21
_FACTS = ("name", "classes", "held_out", "flips", "task", "test_hidden", "picture")


@dataclass(frozen=True, eq=False)
class Selection:
    """The `rows` of `source`, and a label for each. Nothing is read until it is asked for."""

    source: Array
    rows: Array
    labels: Array
    convert: Callable[[Array], Array] = np.asarray

    @staticmethod
    def whole(source: Array, labels: Array) -> "Selection":
        return Selection(source, np.arange(len(source)), labels)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | Array) -> "Selection":
        return replace(self, rows=self.rows[chosen], labels=self.labels[chosen])

    def read(self) -> Array:
        return np.ascontiguousarray(self.convert(self.source[self.rows]))

    @property
    def targets(self) -> Array:
        return self.labels.astype("<f4" if self.labels.ndim > 1 else "<i8")

    @property
    def strata(self) -> Array:
        """The groups that a split keeps in proportion: the classes, or one for all quantities."""
        return self.labels if self.labels.ndim == 1 else np.zeros(len(self), int)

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
    parts: dict[str, Selection]
    held_out: int = 0
    flips: bool = False
    notes: list[str] = field(default_factory=list)
    task: str = "classification"
    test_hidden: bool = False
    picture: tuple[int, int] | None = None
    encodings: str | None = None

    @staticmethod
    def of(data: Dataset) -> "Draft":
        splits = {"train": data.train, "test": data.test, "validation": data.validation}
        facts = {name: getattr(data, name) for name in _FACTS}
        draft = Draft(parts={}, notes=list(data.notes), encodings=data.read_encodings(), **facts)
        return draft.holding({role: split for role, split in splits.items() if split is not None})

    @property
    def fit(self) -> Selection:
        """The training examples that are not held out for validation."""
        return self.parts["train"][: -self.held_out or None]

    def holding(self, splits: Mapping[str, Split]) -> "Draft":
        parts = {
            role: Selection.whole(split.inputs, split.targets) for role, split in splits.items()
        }
        return replace(self, parts=parts)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{len(self.classes)} {self.held_out}".encode())
        for role, part in sorted(self.parts.items()):
            digest.update(f"{role} {len(part)} {part.blank.shape} {part.blank.dtype}".encode())
            digest.update(part.targets.tobytes())
            for chunk in part.chunks():
                digest.update(chunk.data)
        return digest.hexdigest()

    def read(self) -> Dataset:
        splits = {role: Split(part.read(), part.targets) for role, part in self.parts.items()}
        return Dataset(
            train=splits["train"],
            test=splits["test"],
            validation=splits.get("validation"),
            fingerprint=self.holding(splits).fingerprint(),
            notes=tuple(self.notes),
            encodings=self.encodings,
            **{name: getattr(self, name) for name in _FACTS},
        )
