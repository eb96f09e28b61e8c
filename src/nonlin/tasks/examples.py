"""A split of the data, served in batches on the device."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nonlin.data import Split
from nonlin.streams import Stream, generator
from nonlin.study import Recipe
from nonlin.tasks.task import Batch

# Of a card's free memory; other trials and this one's activations need the rest.
_RESIDENT_SHARE = 0.125
# On a CPU, a batch's widest layers should stay in the cache; a card wants much work per launch.
_PIXELS_PER_BATCH = 64 * 32 * 32
_PIXELS_PER_BATCH_ON_A_CARD = 1024 * 32 * 32
_LARGEST_BATCH = 1024


class Examples:
    """Kept on a card where they fit. Otherwise they are read from their array, maybe a file."""

    def __init__(self, split: Split, device: torch.device, resident: bool | None = None) -> None:
        if resident is None:
            free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
            resident = split.inputs.nbytes < _RESIDENT_SHARE * free
        self.device = device
        self._array = np.asarray(split.inputs)
        self._resident = torch.tensor(self._array, device=device) if resident else None
        self.targets = torch.tensor(split.targets, device=device)

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, indices: NDArray[np.integer]) -> Batch:
        return next(self._batches(indices, [len(indices)]))

    def in_order(self) -> Iterator[Batch]:
        """All the examples, in batches of the size that is quickest to score."""
        pixels = _PIXELS_PER_BATCH if self.device.type == "cpu" else _PIXELS_PER_BATCH_ON_A_CARD
        size = min(max(pixels // math.prod(self._array.shape[1:-1]), 2), _LARGEST_BATCH)
        whole, rest = divmod(len(self), size)
        return self._batches(np.arange(len(self)), [size] * whole + [rest] * (rest > 0))

    def shuffled(self, recipe: Recipe, seed: int, epoch: int, count: int) -> Iterator[Batch]:
        """An epoch's `count` training batches, augmented as the recipe says."""
        batches = islice(self._passes(recipe, generator(seed, Stream.ORDER, epoch)), count)
        if not (recipe.crop or recipe.flip):
            return batches
        draws = generator(seed, Stream.AUGMENTATION, epoch)
        return ((augment(images, recipe, draws), targets) for images, targets in batches)

    def _passes(self, recipe: Recipe, draws: np.random.Generator) -> Iterator[Batch]:
        if recipe.steps:  # Where steps are counted, each should be of the same size.
            size = min(recipe.batch_size, len(self))
            sizes = [size] * (len(self) // size)
        else:
            sizes = [recipe.batch_size] * (recipe.steps_per_pass(len(self)) - 1)
            sizes.append(len(self) - sum(sizes))
        while True:
            yield from self._batches(draws.permutation(len(self)), sizes)

    def _batches(self, order: NDArray[np.integer], sizes: list[int]) -> Iterator[Batch]:
        chosen = to_device(order, self.device)
        stop = 0
        for size in sizes:
            start, stop = stop, stop + size
            indices = chosen[start:stop]
            if self._resident is None:
                inputs = to_device(self._array[order[start:stop]], self.device)
            else:
                inputs = self._resident.index_select(0, indices)
            yield inputs, self.targets.index_select(0, indices)


def augment(images: Tensor, recipe: Recipe, draws: np.random.Generator) -> Tensor:
    """Shift each N×H×W×C image, reflecting it at its edges, and mirror half of them."""
    count, height, width, channels = images.shape
    shifts = draws.integers(-recipe.crop, recipe.crop + 1, (2, count, 1))
    mirrored = (draws.random((count, 1)) < 0.5) & recipe.flip
    rows, columns = _reflected(shifts[0], height), _reflected(shifts[1], width)
    columns = np.where(mirrored, columns[:, ::-1], columns)

    rows = (rows + height * np.arange(count)[:, None]).ravel()
    within_row = (columns[:, :, None] * channels + np.arange(channels)).reshape(count, 1, -1)
    lines = images.reshape(count * height, -1).index_select(0, to_device(rows, images.device))
    picks = to_device(within_row, images.device).expand(-1, height, -1)
    return lines.view(count, height, -1).gather(2, picks).view(images.shape)


def _reflected(shifts: NDArray[np.integer], size: int) -> NDArray[np.integer]:
    reflected: NDArray[np.integer] = size - 1 - abs(size - 1 - abs(np.arange(size) + shifts))
    return reflected


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """The array on a device. A plain copy to a card would wait for all the work queued there."""
    tensor = torch.from_numpy(array)
    if device.type in ("cpu", "mps"):
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)
