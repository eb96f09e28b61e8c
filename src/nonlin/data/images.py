"""Decode and resize single images."""

import statistics
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from nonlin.data.dataset import Array

Size = tuple[int, int]
"""Height and width."""
Span = tuple[float, float]
"""The least and greatest value: ints for an image of integers."""

MAX_PIXELS = 120_000_000
DEFAULT_SIDE = 64

_ORIENTATION = 0x0112
# Pillow's exif_transpose also rewrites the metadata, and fails on what some cameras store there.
_TO_UPRIGHT: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_ON_ITS_SIDE = (5, 6, 7, 8)
_BACKGROUND = (128, 128, 128, 255)  # Against grey, both black and white drawings show.
_FILTER = Image.Resampling.BILINEAR


@contextmanager
def opened(path: str) -> Iterator[Image.Image]:
    """Open an image, reading only its header. Damage raises, however Pillow has been set."""
    forgiving, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    too_large = f"it has more than the limit of {MAX_PIXELS:,} pixels"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(too_large)
            if image.format == "EPS":  # Pillow would hand it to Ghostscript.
                raise ValueError("it is a PostScript program")
            yield image
    except Image.DecompressionBombError:
        raise ValueError(too_large) from None
    except UnidentifiedImageError:
        raise ValueError("it is not in an image format that Pillow reads") from None
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = forgiving


def upright_size(image: Image.Image) -> Size:
    on_its_side = image.getexif().get(_ORIENTATION) in _ON_ITS_SIDE
    return (image.width, image.height) if on_its_side else (image.height, image.width)


def default_size(sizes: Sequence[Size]) -> Size:
    """Keep the size of small images that all share one. Make others square, and small."""
    if len(set(sizes)) == 1 and sizes[0][0] * sizes[0][1] <= DEFAULT_SIDE**2:
        return sizes[0]
    side = min(DEFAULT_SIDE, statistics.median_high(map(max, sizes)) if sizes else DEFAULT_SIDE)
    return side, side


def resizing_note(size: Size) -> str:
    return f"Images are resized to {size[0]}×{size[1]}; --image-size (image_size=) changes that."


def is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits a pixel, which Pillow's `convert` would clip to white."""
    return image.mode.startswith(("I", "F"))


def deep_span(image: Image.Image) -> Span:
    values = np.asarray(image)
    if not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinite values")
    return values.min().item(), values.max().item()


def full_scale(spans: Sequence[Span]) -> Span:
    """Return the values to show as black and white, for deep images that cover these spans."""
    low, high = min(span[0] for span in spans), max(span[1] for span in spans)
    usual_tops = (top for top in (1, 255, 1023, 4095, 65535) if top / 16 <= high <= top)
    if low >= 0 and (top := next(usual_tops, None)):
        return 0, top
    return low, high if high > low else low + 1


def to_rgb(image: Image.Image, size: Size, scale: Span | None = None) -> Array:
    """Return the whole image, upright, as uint8 H×W×3. A deep image is shown on `scale`."""
    image.load()
    if (orientation := image.getexif().get(_ORIENTATION)) in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[orientation])
    if is_deep(image):
        black, white = scale or full_scale([deep_span(image)])
        levels = (np.asarray(image, np.float32) - black) / (white - black) * 255
        image = Image.fromarray(np.rint(levels).astype(np.uint8))
    elif image.has_transparency_data:
        background = Image.new("RGBA", image.size, _BACKGROUND)
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize(size[::-1], _FILTER))


def resize(images: Array, size: Size) -> Array:
    """Resize N×H×W×C images, uint8 or float32, with any number of channels."""
    resized = np.empty((len(images), *size, images.shape[3]), images.dtype)
    for index, channel in np.ndindex(len(images), images.shape[3]):
        plane = Image.fromarray(images[index, :, :, channel])
        resized[index, :, :, channel] = plane.resize(size[::-1], _FILTER)
    return resized
