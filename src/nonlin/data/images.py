"""Decode and resize single images."""

import statistics
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError
from PIL.TiffImagePlugin import (
    EXTRASAMPLES,
    PHOTOMETRIC_INTERPRETATION,
    SAMPLESPERPIXEL,
    TiffImageFile,
)

from nonlin.data.dataset import Array
from nonlin.data.deep_colour import deep_colour, has_deep_colour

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
_KIND_OF_PAGE, _PREVIEW = 254, 1  # A TIFF's tag, and its bit for a smaller copy.
_TRANSPARENCY = (1, 2)  # Among the meanings of a TIFF's extra bands.
_AS_ARRAYS = "pass such images as arrays, with a channel for each"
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
            require_single_image(image)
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


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or repr(error)


def require_single_image(image: Image.Image) -> None:
    """Refuse a TIFF with pages or bands that Pillow would leave out."""
    if not isinstance(image, TiffImageFile):
        return
    tags = image.tag_v2
    colours = {2: 3, 5: 4, 6: 3, 8: 3}.get(tags.get(PHOTOMETRIC_INTERPRETATION, 1), 1)
    bands, extras = tags.get(SAMPLESPERPIXEL, 1), tags.get(EXTRASAMPLES, ())
    if bands > colours + any(extra in _TRANSPARENCY for extra in extras):
        raise ValueError(f"it has {bands} bands, more than colour and transparency; {_AS_ARRAYS}")
    if image.is_animated:
        shown, pages = image.tell(), 1
        for page in range(1, image.n_frames):
            image.seek(page)
            pages += not image.tag_v2.get(_KIND_OF_PAGE, 0) & _PREVIEW
        image.seek(shown)
        if pages > 1:
            raise ValueError(f"it has {pages} pages; {_AS_ARRAYS}")


def is_animation(image: Image.Image) -> bool:
    """The further frames of a camera's JPEG, and of a TIFF that is whole, are only previews."""
    return image.format not in ("MPO", "TIFF") and getattr(image, "is_animated", False)


def animation_note(count: int) -> str:
    return f"Only the first frame is used of {count:,} animation{'s' * (count > 1)}."


def is_deep_grey(image: Image.Image) -> bool:
    """Whether it is grey with more than 8 bits, which Pillow's `convert` would clip to white."""
    return image.mode.startswith(("I", "F"))


def depth_of(image: Image.Image) -> str | None:
    """Name the kind of an image with more than 8 bits. Images of a kind share one scale."""
    if is_deep_grey(image):
        return "float" if image.mode == "F" else "integer"
    return "colour" if has_deep_colour(image) else None


def deep_span(image: Image.Image) -> Span:
    values = np.asarray(image) if is_deep_grey(image) else deep_colour(image)[..., :3]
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
    """Return the whole image, upright, as uint8 H×W×3."""
    return np.asarray(as_shown(image, scale).resize(size[::-1], _FILTER))


def as_shown(image: Image.Image, scale: Span | None = None) -> Image.Image:
    """Return the image upright, in 8-bit RGB. A deep image is shown on `scale`."""
    shown = image
    if is_deep_grey(image):
        shown = Image.fromarray(_levels(np.asarray(image), scale or full_scale([deep_span(image)])))
    elif has_deep_colour(image):
        scale = scale or full_scale([deep_span(image)])
        if scale != (0, 65535):  # On that scale, Pillow's own upper 8 bits are right.
            shown = _stretched(deep_colour(image), scale)
    image.load()  # Pillow turns a TIFF upright as it loads, and then drops the tag.
    if (orientation := image.getexif().get(_ORIENTATION)) in _TO_UPRIGHT:
        shown = shown.transpose(_TO_UPRIGHT[orientation])
    if shown.has_transparency_data:
        background = Image.new("RGBA", shown.size, _BACKGROUND)
        shown = Image.alpha_composite(background, shown.convert("RGBA"))
    return shown.convert("RGB")


def _levels(values: Array, scale: Span) -> Array:
    black, white = scale
    return np.asarray(
        np.rint((values.astype(np.float32) - black) / (white - black) * 255), np.uint8
    )


def _stretched(values: Array, scale: Span) -> Image.Image:
    """Opacity may be on the colours' scale or on all 16 bits."""
    bands, opacity = [_levels(values[..., :3], scale)], values[..., 3:]
    if opacity.size:
        bands.append(_levels(opacity, (0, scale[1] if opacity.max() <= scale[1] else 65535)))
    return Image.fromarray(np.dstack(bands))


def resize(images: Array, size: Size) -> Array:
    """Resize N×H×W×C images, uint8 or float32, with any number of channels."""
    resized = np.empty((len(images), *size, images.shape[3]), images.dtype)
    for index, channel in np.ndindex(len(images), images.shape[3]):
        plane = Image.fromarray(images[index, :, :, channel])
        resized[index, :, :, channel] = plane.resize(size[::-1], _FILTER)
    return resized
