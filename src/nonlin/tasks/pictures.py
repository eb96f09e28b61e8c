"""Values on a grid, as a picture that a results folder can hold."""

import io

import torch
from PIL import Image
from torch import Tensor

from nonlin.study import Picture


def photo(colours: Tensor, caption: str) -> Picture:
    """`colours` is height × width × channels, from 0 to 1."""
    return Picture(png=_png(colours.squeeze(2)), caption=caption)


def grey_map(values: Tensor, caption: str) -> Picture:
    low, high = values.min().item(), values.max().item()
    shares = (values - low) / (high - low or 1)
    return Picture(png=_png(shares), caption=caption, limits=(low, high))


def _png(shares: Tensor) -> bytes:
    pixels = (shares.nan_to_num().clamp(0, 1) * 255).round().to("cpu", torch.uint8)
    Image.fromarray(pixels.numpy()).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
