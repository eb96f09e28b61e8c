"""The form in which every data set reaches training."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nonlin.errors import NonlinError

Array = NDArray[Any]


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Examples, and for each what a network should predict."""

    inputs: Array
    """N×H×W×C pixels or N×F features. uint8 runs from 0 to 255; float32 is used as it is."""
    targets: Array
    """N indices of classes, as int64, or N×outputs quantities, as float32."""

    @property
    def images(self) -> Array:
        return self.inputs

    @property
    def labels(self) -> Array:
        return self.targets

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | Array) -> "Split":
        return Split(self.inputs[rows], self.targets[rows])

    def __repr__(self) -> str:
        return f"Split({'×'.join(map(str, self.inputs.shape))} {self.inputs.dtype})"

    def in_memory(self) -> "Split":
        return Split(np.asarray(self.inputs), self.targets)


class MappedSplit(Split):
    """A split in the cache. It pickles as its path, so that all workers share one copy."""

    def __init__(self, folder: Path) -> None:
        inputs = np.load(folder / "images.npy", mmap_mode="r")
        super().__init__(inputs, np.load(folder / "labels.npy"))
        self._folder = folder

    def __reduce__(self) -> tuple[type[Split], tuple[Any, ...]]:
        if self._folder.exists():
            return MappedSplit, (self._folder,)
        return Split, (np.asarray(self.inputs), self.targets)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled examples, split for training and testing. `load_data` makes one."""

    name: str
    classes: tuple[str, ...] = field(repr=False)
    train: Split
    test: Split
    validation: Split | None
    """The validation set, if the data came with one."""
    held_out: int = field(repr=False)
    """Otherwise, this many examples at the end of `train` serve for validation."""
    fingerprint: str = field(repr=False)
    """A hash of the examples, their labels and the way they are split."""
    flips: bool = field(repr=False)
    """Whether a mirrored image is known to keep its class."""
    notes: tuple[str, ...] = field(repr=False)
    """What loading changed or left out."""
    task: str = "classification"
    """Or "regression" or "field", which have no classes."""
    test_hidden: bool = field(default=False, repr=False)
    """Whether `test` is a copy of the validation set."""
    picture: tuple[int, int] | None = field(default=None, repr=False)
    """A field's height and width. Its inputs are the grid of that many points from -1 to 1."""
    encodings: str | Path | None = field(default=None, repr=False)
    """How a table's columns became inputs, for `encode_rows`: JSON, or its file in the cache."""

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one example: (height, width, channels) or (features,)."""
        return tuple(self.train.inputs.shape[1:])

    def training_splits(self) -> tuple[Split, Split]:
        """Return the examples to fit and the examples to validate on, without copying them."""
        if not len(self.test) or not (self.validation or self.held_out):
            raise NonlinError(
                f"{self.name} has too few examples to set some aside for validation and testing: "
                f"{len(self.train)}"
                + (f" for {len(self.classes)} classes." if self.classes else ".")
            )
        if self.validation:
            return self.train, self.validation
        return self.train[: -self.held_out], self.train[-self.held_out :]

    def in_memory(self) -> "Dataset":
        """Return the same data in a form that pickles whole, for a machine without the cache."""
        return replace(
            self,
            train=self.train.in_memory(),
            test=self.test.in_memory(),
            validation=self.validation and self.validation.in_memory(),
            encodings=self.read_encodings(),
        )

    def read_encodings(self) -> str | None:
        """Return None if there are none, or they have left the cache."""
        if isinstance(self.encodings, Path):
            return self.encodings.read_text() if self.encodings.exists() else None
        return self.encodings
