"""One photo as a field: the colour at each pair of coordinates."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from nonlin.data import images
from nonlin.data.draft import Draft, Selection
from nonlin.data.images import Size
from nonlin.data.splits import permutation, split_in_order
from nonlin.errors import NonlinError

SIDE = 128
MIN_PIXELS = 16
_SQUARES = {"china": (0, 0, 427, 427), "flower": (106, 0, 533, 427)}


def bundled_photo(name: str, size: int | Size | None) -> Draft:
    from sklearn.datasets import load_sample_image

    photo = Image.fromarray(load_sample_image(f"{name}.jpg")).crop(_SQUARES[name])
    return _field(name, photo, _scaled_size(photo, size), [])


def own_photo(path: Path, size: int | Size | None) -> Draft:
    try:
        with images.opened(str(path)) as image:
            notes = [images.animation_note(1)] if images.is_animation(image) else []
            photo = images.as_shown(image)
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise NonlinError(f"{path} cannot be read: {images.cause_of(error)}.") from None
    if image.mode != "P" and Image.getmodebase(image.mode) == "L":
        photo = photo.convert("L")
    height, width = _scaled_size(photo, size)
    if (width, height) != photo.size:
        notes.append(
            f"The photo is scaled from {photo.height}×{photo.width} to {height}×{width} pixels; "
            "--image-size (image_size=) changes that."
        )
    return _field(path.stem, photo, (height, width), notes)


def _scaled_size(photo: Image.Image, size: int | Size | None) -> Size:
    """One number is the side of a square with as many pixels: the photo keeps its shape."""
    if isinstance(size, tuple):
        return size
    scale = (size or SIDE) / math.sqrt(photo.height * photo.width)
    scale = scale if size else min(scale, 1)
    return round(scale * photo.height), round(scale * photo.width)


def _field(name: str, photo: Image.Image, size: Size, notes: list[str]) -> Draft:
    if min(size) < 2 or math.prod(size) < MIN_PIXELS:
        raise NonlinError(
            f"At {size[0]}×{size[1]} pixels, {name} is too small to fit. It needs {MIN_PIXELS} "
            "pixels, and two each way."
        )
    pixels = np.asarray(photo.resize(size[::-1], Image.Resampling.LANCZOS))
    colours = pixels.reshape(math.prod(size), -1) / np.float32(255)
    axes = (np.linspace(-1, 1, count).astype(np.float32) for count in size)
    places = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    parts, held_out = split_in_order(Selection.whole(places, colours), permutation(len(places)))
    return Draft(name, (), parts, held_out, notes=notes, task="field", picture=size)
