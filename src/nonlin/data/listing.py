"""Find the splits, classes and image files of a folder, without opening any image."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nonlin.data.labels import listed, require_known
from nonlin.data.splits import ROLES, role_in
from nonlin.errors import NonlinError

_EXTENSIONS = "avif bmp gif heic heif jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tga tif tiff webp"
_IMAGE_SUFFIXES = tuple(f".{extension}" for extension in _EXTENSIONS.split())
_SYSTEM_NAMES = {
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "__pycache__",
    "lost+found",
    "system volume information",
}
_MAX_DEPTH = 32


@dataclass(frozen=True)
class Listing:
    root: Path
    classes: tuple[str, ...]
    files: dict[str, list[list[str]]]
    """For each split and each class, the images' paths below the root."""
    notes: list[str]

    def paths(self) -> list[str]:
        return [path for split in self.files.values() for paths in split for path in paths]

    def signature(self) -> str:
        """A hash that changes when an image is added, removed, renamed or rewritten."""
        digest = hashlib.sha256(repr(self.notes).encode())
        for path in self.paths():
            digest.update(os.fsencode(f"{path} {file_version(f'{self.root}/{path}')}\0"))
        return digest.hexdigest()


def file_version(path: str | Path) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of a million files is slow)
    except OSError:
        return "unreadable"
    # The time of the last change also moves when a copy keeps the time of modification.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in _entries(folder) if entry.is_dir()]


def innermost(folder: Path) -> Path:
    """Step through folders that only wrap another, as unpacked archives often do."""
    for _ in range(_MAX_DEPTH):
        inner = subfolders(folder)
        if len(inner) != 1 or (not subfolders(inner[0]) and any(_images_in(inner[0], folder))):
            break
        folder = inner[0]
    return folder


def list_images(root: Path) -> Listing:
    splits, notes = _split_folders(root)
    class_folders = {}
    for role, folder in splits.items():
        if found := subfolders(innermost(folder)):
            class_folders[role] = found
        elif role != "train":
            notes.append(f"{folder.name!r} has no class folders, and is not used.")
        if found and (loose := sum(map(_is_image, _entries(found[0].parent)))):
            notes.append(f"{loose:,} images in {folder.name!r} are in no class, and are not used.")
    classes = sorted({_class_name(folder) for folder in class_folders.get("train", [])})
    if len(classes) < 2:
        raise NonlinError(
            f"{splits['train']} needs a folder of images for each of two or more classes; "
            f"it has {listed(classes) or 'none'}."
        )
    files = {role: _by_class(role, found, classes, root) for role, found in class_folders.items()}
    return Listing(root, tuple(classes), files, notes)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [e for e in entries if e.name[0] != "." and e.name.casefold() not in _SYSTEM_NAMES]
    return sorted(kept, key=lambda entry: entry.name)


def _is_image(entry: os.DirEntry[str]) -> bool:
    """A broken link counts, so that it is reported. A pipe or a device does not."""
    return entry.name.lower().endswith(_IMAGE_SUFFIXES) and (
        entry.is_file() or not Path(entry).exists()
    )


def _images_in(folder: Path, root: Path, visited: set[Path] | None = None) -> Iterator[str]:
    """Yield the images at any depth. Links are followed, but not back to where they came from."""
    if visited is None:
        visited = {above.resolve() for above in folder.parents}
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    below_root = folder.relative_to(root)
    if len(below_root.parts) > _MAX_DEPTH:
        raise NonlinError(f"{root} has folders nested more than {_MAX_DEPTH} deep.")
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _images_in(Path(entry), root, visited)
        elif _is_image(entry):
            yield f"{below_root}/{entry.name}"


def _split_folders(root: Path) -> tuple[dict[str, Path], list[str]]:
    """Tell splits from classes, of which one may well be called "train" or "test_tube"."""
    folders = subfolders(root)
    exact_roles = {ROLES.get(folder.name.casefold()) for folder in folders} - {None}
    holds_classes = any(
        role_in(folder.name) and len(subfolders(innermost(folder))) > 1 for folder in folders
    )
    if len(exact_roles) < 2 and not holds_classes:
        return {"train": root}, []
    splits: dict[str, Path] = {}
    for folder in folders:
        if (role := role_in(folder.name)) and splits.setdefault(role, folder) != folder:
            raise NonlinError(
                f"In {root}, {splits[role].name!r} and {folder.name!r} could be the {role} set."
            )
    others = [folder.name for folder in folders if folder not in splits.values()]
    if "train" not in splits or len(splits) == 1:
        raise NonlinError(
            f"Cannot tell whether the folders of {root} are classes or splits: "
            f"{listed([folder.name for folder in folders])}. "
            "Name splits train, val and test, or give the folder that holds the classes."
        )
    return splits, [f"Only the splits are used, not {listed(others)}."] if others else []


def _class_name(folder: Path) -> str:
    return unicodedata.normalize("NFC", folder.name.strip())  # macOS stores accents apart.


def _by_class(role: str, folders: list[Path], classes: list[str], root: Path) -> list[list[str]]:
    files: dict[str, list[str]] = {name: [] for name in classes}
    by_folded_name = {name.casefold(): name for name in classes}
    if len(by_folded_name) < len(classes):  # Case tells classes apart, as with letters.
        by_folded_name = {}
    names = [by_folded_name.get(name.casefold(), name) for name in map(_class_name, folders)]
    require_known(names, classes, role)
    empty = []
    for folder, name in zip(folders, names, strict=True):
        if len({role_in(inner.name) for inner in subfolders(folder)} - {None}) > 1:
            raise NonlinError(
                f"The class folder {folder} holds splits. Put the splits outside the classes, "
                "as in train/cat and test/cat."
            )
        images = list(_images_in(folder, root))
        files[name] += images
        if not images:
            empty.append(str(folder.relative_to(root)))
    if empty:
        raise NonlinError(f"In {root}, these class folders are empty of images: {listed(empty)}.")
    return list(files.values())
