"""Notice image folders whose top level may not be the classes, or that hold masks too."""

import re
from collections import Counter
from pathlib import Path

from nonlin.errors import NonlinError, listed

_MASK = r"(?:masks?|labels?|annotations?|segmentations?|seg|gt|ground[-_ ]?truths?)"
_MASK_FOLDER = re.compile(rf"(?i)(?:.*[-_ ])?{_MASK}")
_MASK_FILE = re.compile(rf"(?i)(.+)[-_. ]{_MASK}(?:[-_ ]?\d+)?")
_IMAGE_FOLDER = re.compile(r"(?i)(?:.*[-_ ])?(?:images?|imgs?)")
_OUTER = '--layout outer (layout="outer")'


def require_plain_classes(root: Path, images: dict[Path, list[str]]) -> None:
    """`images` has, for each folder that would be a class, its images' paths below the root."""
    inner = {folder: _inner_folders(root, folder, paths) for folder, paths in images.items()}
    if mask := _a_mask(images, inner):
        raise NonlinError(
            f"In {root}, {mask!r} looks like masks, which are not examples. Move the masks out, "
            f"or pass {_OUTER} to take every image as an example of its top folder."
        )
    counts = Counter(name for names in inner.values() for name in names if name)
    shared = sorted(name for name, count in counts.items() if count > max(1, len(images) / 2))
    if len(shared) > 1:
        raise NonlinError(
            f"Cannot tell whether the classes in {root} are the outer folders, "
            f"{listed([folder.name for folder in images], 4)}, or the inner ones, "
            f"{listed(shared, 4)}. Say which, with {_OUTER} or --layout inner."
        )


def _inner_folders(root: Path, folder: Path, paths: list[str]) -> set[str]:
    """Return the names of the folders that hold its images, with "" for the folder itself."""
    start = len(folder.relative_to(root).as_posix()) + 1
    return {path[start:].rpartition("/")[0].rpartition("/")[2] for path in paths}


def _a_mask(images: dict[Path, list[str]], inner: dict[Path, set[str]]) -> str | None:
    """A class may well be called "mask", so a mask needs images beside it that it belongs to."""
    if any(_IMAGE_FOLDER.fullmatch(folder.name) for folder in images):
        for folder in images:
            if _MASK_FOLDER.fullmatch(folder.name):
                return folder.name
    for folder, paths in images.items():
        masks = sorted(filter(_MASK_FOLDER.fullmatch, inner[folder]))
        if 0 < len(masks) < len(inner[folder]):
            return f"{folder.name}/{masks[0]}"
        stems = {path.rpartition(".")[0]: path for path in paths}
        for stem, path in stems.items():
            if (match := _MASK_FILE.fullmatch(stem)) and match[1] in stems:
                return path
    return None
