"""Bring arrays of images or features to one layout and type, without losing what they hold."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from nonlin.data.dataset import Array
from nonlin.data.draft import Selection
from nonlin.errors import NonlinError

_SPREAD_THAT_HIDES_ROUNDING = 16  # In 8-bit levels; rounding then adds under 2% of noise.
_LARGEST_UNSCALED = 32


def channels_last(inputs: Array, layout: str | None) -> Array:
    """Return a view that is N×H×W×C for images and N×F for features."""
    if inputs.ndim > 4 or 0 in inputs.shape:
        raise NonlinError(
            f"Inputs of shape {inputs.shape} are neither images (N×H×W, N×H×W×C or N×C×H×W) "
            "nor features (N×F)."
        )
    if layout not in (None, "NHWC", "NCHW"):
        raise NonlinError(f"The layout {layout} is for folders; that of arrays is NHWC or NCHW.")
    if inputs.ndim in (1, 3):
        return inputs[..., None]
    if inputs.ndim == 4 and (layout or _layout_of(inputs.shape)) == "NCHW":
        return inputs.transpose(0, 2, 3, 1)
    return inputs


def _layout_of(shape: tuple[int, ...]) -> str:
    _, first, middle, last = shape
    for usual in ((1, 3), (1, 2, 3, 4)):
        if (first in usual) != (last in usual):
            return "NCHW" if first in usual else "NHWC"
    if min(first, last) > 4 and first != last and middle in (first, last):  # Square, many bands.
        return "NCHW" if middle == last else "NHWC"
    raise NonlinError(
        f"The layout of images of shape {shape} is ambiguous: the channels could come first or "
        "last. Say which, with the layout NCHW or NHWC."
    )


def with_common_type(parts: dict[str, Selection]) -> tuple[dict[str, Selection], list[str]]:
    """Give all splits one conversion, to uint8 or float32. Also return notes on what it changes."""
    shapes = {role: part.source.shape[1:] for role, part in parts.items()}
    if len(set(shapes.values())) > 1:
        raise NonlinError(f"The examples differ in shape between the splits: {shapes}.")
    ranges = {role: _range(part, role) for role, part in parts.items()}
    if len(shapes["train"]) == 1:
        convert, notes = _divided_by(1), list[str]()
    else:
        convert, notes = _pixel_conversion(parts, ranges)
    return {role: replace(part, convert=convert) for role, part in parts.items()}, notes


def _range(part: Selection, role: str) -> tuple[float, float]:
    extremes = np.array([(chunk.min(), chunk.max()) for chunk in part.chunks()], np.float64)
    if not (np.abs(extremes) <= np.finfo(np.float32).max).all():
        raise NonlinError(f"The {role} inputs hold NaN or values that are infinite in float32.")
    return extremes.min(), extremes.max()


def _pixel_conversion(
    parts: dict[str, Selection], ranges: dict[str, tuple[float, float]]
) -> tuple[Callable[[Array], Array], list[str]]:
    """The training set alone chooses the scale."""
    peaks = {role: max(-low, high) for role, (low, high) in ranges.items()}
    if any(0 < peak <= 4 for peak in peaks.values()) and max(peaks.values()) >= 100:
        spans = ", ".join(f"{role} {low:g} to {high:g}" for role, (low, high) in ranges.items())
        raise NonlinError(f"The splits' pixels are on different scales: {spans}.")
    train = parts["train"]
    if scale := _byte_scale(train, *ranges["train"]):
        notes = ["Pixels from 0 to 16 were multiplied by 15."] if scale == 15 else []
        if not all(_is_whole(part, scale) for part in parts.values()):
            notes.append(f"Pixels from 0 to {255 // scale} were rounded to 256 levels.")
        if all(low >= 0 and high * scale <= 255 for low, high in ranges.values()):
            return partial(_to_bytes, scale=scale), notes
        # Another split reaches further. Floats hold it, and a model sees the same training set.
        return lambda chunk: np.rint(chunk.astype(np.float32) * scale) / 255, notes
    if peaks["train"] <= _LARGEST_UNSCALED:
        return _divided_by(1), []
    divisor = 2.0 ** np.ceil(np.log2(peaks["train"]))  # A power of two divides exactly.
    return _divided_by(divisor), [f"Pixels do not fit 8 bits, and were divided by {divisor:g}."]


def _byte_scale(train: Selection, low: float, high: float) -> int | None:
    """Return the factor that makes 8-bit levels of the pixels, if those would do them no harm."""
    if low < 0 or high > 255:
        return None
    scale = 255 if high <= 1 else 1
    if _is_whole(train, scale):
        nearly_black = 1 < high <= 16 and train.source.dtype != np.uint8
        return 15 if nearly_black else scale
    return scale if _least_spread(train) * scale >= _SPREAD_THAT_HIDES_ROUNDING else None


def _is_whole(part: Selection, scale: int) -> bool:
    if part.source.dtype.kind != "f":
        return True
    levels = (chunk.astype(np.float64) * scale for chunk in part.chunks())
    return all(np.allclose(chunk, np.rint(chunk), rtol=1e-3, atol=0) for chunk in levels)


def _least_spread(part: Selection) -> float:
    """Return the standard deviation of the flattest channel, in a sample of the images."""
    sample = part[:: max(1, len(part) // 32)].read()
    return float(sample.std(axis=(0, 1, 2), dtype=np.float64).min())


def _to_bytes(chunk: Array, scale: int) -> Array:
    if chunk.dtype.kind == "f":
        return np.asarray(np.rint(chunk.astype(np.float32) * scale), np.uint8)
    return np.asarray(chunk, np.uint8) * np.uint8(scale)


def _divided_by(divisor: float) -> Callable[[Array], Array]:
    return lambda chunk: chunk.astype(np.float32) / float(divisor)
