"""Read a PyTorch Dataset, or any other collection of (input, label) items, through to a file."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nonlin.data import images
from nonlin.data.dataset import Array
from nonlin.data.images import Size
from nonlin.data.progress import progress
from nonlin.errors import NonlinError

INPUT_WORDS = ("x", "images", "image", "imgs", "img", "inputs", "input", "features", "data")
LABEL_WORDS = ("y", "labels", "label", "targets", "target")


def as_array(values: Any) -> Array:
    """Return an array, a tensor on any device, a table or nested lists as a NumPy array."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    if np.ma.is_masked(values):  # np.asarray would uncover what the mask hides.
        missing = np.array(np.nan if values.dtype.kind in "biuf" else None)
        return np.where(values.mask, missing, values.data)
    try:
        return np.asarray(values.numpy() if hasattr(values, "numpy") else values)
    except ValueError:
        raise NonlinError("The examples differ in shape; bring them to one size.") from None


class ItemReader:
    """Reads the splits of one data set, and brings all their PIL images to one size."""

    def __init__(self, scratch: Path, size: Size | None) -> None:
        self._scratch = scratch
        self._size = size
        self._size_was_given = size is not None
        self.notes: list[str] = []

    def read(self, collection: Any, role: str) -> tuple[Array, Array]:
        """Return the inputs, mapped from disk so that they need not fit in memory, and labels."""
        if hasattr(collection, "batch_sampler"):
            raise NonlinError("Pass a Dataset, not a DataLoader: nonlin makes its own batches.")
        total = len(collection) if hasattr(collection, "__len__") else None
        path = self._scratch / role
        labels: list[Any] = []
        with _seeded(), path.open("wb") as file, progress(f"Reading the {role} set", total) as step:
            pairs = map(self._pair, _items(collection))
            if (head := next(pairs, None)) is None:
                raise NonlinError(f"The {role} set is empty.")
            first = head[0]
            for inputs, label in chain([head], pairs):
                if (inputs.shape, inputs.dtype) != (first.shape, first.dtype):
                    raise NonlinError(
                        f"Item {len(labels)} of the {role} set is {inputs.shape} {inputs.dtype}, "
                        f"but item 0 is {first.shape} {first.dtype}. They must be alike."
                    )
                file.write(inputs.tobytes())
                labels.append(as_array(label).tolist())
                step(1)
        shape = (len(labels), *first.shape)
        return np.memmap(path, first.dtype, "r", shape=shape), as_array(labels)

    def _pair(self, item: Any) -> tuple[Array, Any]:
        if isinstance(item, Mapping):
            item = [
                item[word]
                for words in (INPUT_WORDS, LABEL_WORDS)
                for word in [word for word in words if word in item][:1]
            ]
        if not isinstance(item, tuple | list) or len(item) != 2:
            raise NonlinError("Each item of a data set must be a pair: an input and its label.")
        inputs, label = item
        if isinstance(inputs, Image.Image) and not images.is_deep_grey(inputs):
            return self._picture(inputs), label
        array = as_array(inputs)
        if array.dtype.kind not in "biuf" or not array.size:
            raise NonlinError(f"An item's input must be an image or numbers, not {inputs!r:.40}.")
        return array, label

    def _picture(self, image: Image.Image) -> Array:
        try:
            images.require_single_image(image)
            if images.depth_of(image) and images.deep_span(image)[1] < 4096:
                raise ValueError("it holds 8 or 12 bits in 16; give its folder, or an array")
        except ValueError as error:
            raise NonlinError(f"An image cannot be read: {error}.") from None
        own_size = images.upright_size(image)
        self._size = self._size or images.default_size([own_size])
        if own_size != self._size and not self._size_was_given:
            self.notes = [images.resizing_note(self._size)]
        return images.to_rgb(image, self._size)


def _items(collection: Any) -> Iterator[Any]:
    if hasattr(collection, "__iter__"):
        yield from collection
    elif hasattr(collection, "__len__"):
        # Left to itself, Python would index until an IndexError, which many data sets never raise.
        yield from (collection[index] for index in range(len(collection)))
    else:
        raise NonlinError(f"{type(collection).__name__} needs a __len__ to be read as a data set.")


@contextmanager
def _seeded() -> Iterator[None]:
    """Make PyTorch's random transforms give the same data at each load, so that studies resume."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield
