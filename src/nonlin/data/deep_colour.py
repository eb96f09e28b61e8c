"""Read all 16 bits of a colour image, of which Pillow keeps the upper 8.

Pillow takes one byte of each pair, by the byte order that it is told. Decoding the file once in
each order gives both.
"""

import re
import sys

import numpy as np
from PIL import Image, ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION

from nonlin.data.dataset import Array

_NATIVE = sys.byteorder[0].upper()


def has_deep_colour(image: Image.Image) -> bool:
    """Whether it is an image in a file, not yet decoded, with 16 bits for each colour."""
    if not isinstance(image, ImageFile.ImageFile) or not (image.tile and image.filename):
        return False
    if image.mode not in ("RGB", "RGBA"):
        return False
    codec, _, _, arguments = image.tile[0]
    if codec == "ppm":
        return isinstance(arguments, tuple) and arguments[-1] == 65535
    if image.format == "TIFF":
        return 16 in getattr(image, "tag_v2", {}).get(BITSPERSAMPLE, ())
    return image.format == "PNG" and ";16" in _raw_mode(image)


def deep_colour(image: Image.Image) -> Array:
    """Return uint16 H×W×3, or H×W×4 with opacity."""
    assert isinstance(image, ImageFile.ImageFile)
    raw_mode = "RGB;16B" if image.format == "PPM" else _raw_mode(image)
    if raw_mode == "LA;16B":  # Its four bytes pass unchanged as the four bands of RGBA.
        return np.asarray(_decoded(image, "RGBA").view(">u2")[..., [0, 0, 0, 1]], np.uint16)
    parts = re.fullmatch(r"(RGBA?);16([BLN])", raw_mode)
    in_planes = getattr(image, "tag_v2", {}).get(PLANAR_CONFIGURATION, 1) != 1
    if not parts or in_planes:
        return _upper_bits(image, readable=not in_planes or image.tile[0][0] == "libtiff")
    bands, order = parts[1], parts[2].replace("N", _NATIVE)
    first, second = (_decoded(image, f"{bands};16{end}").astype(np.uint16) for end in "BL")
    return first << 8 | second if order == "B" else second << 8 | first


def _upper_bits(image: ImageFile.ImageFile, readable: bool) -> Array:
    """Make do with what Pillow gives, if that shows the picture."""
    if readable:
        with Image.open(image.filename) as again:
            upper = np.asarray(again, np.uint16)
        if upper[..., :3].max() >= 16:
            return upper * 257
    raise ValueError("its 16-bit colours are in planes or premultiplied; save it as a PNG")


def _raw_mode(image: ImageFile.ImageFile) -> str:
    arguments = image.tile[0][3]
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _decoded(image: ImageFile.ImageFile, raw_mode: str) -> Array:
    with Image.open(image.filename) as again:
        for position, tile in enumerate(again.tile):
            if tile.codec_name == "ppm" or not isinstance(tile.args, tuple):
                codec = tile.codec_name.replace("ppm", "raw")
                again.tile[position] = tile._replace(codec_name=codec, args=raw_mode)
            else:
                again.tile[position] = tile._replace(args=(raw_mode, *tile.args[1:]))
        return np.asarray(again)
