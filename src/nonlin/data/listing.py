"""Find the splits, classes and image files of a folder, without opening any image."""

import hashlib
import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from nonlin.data.labels import require_known
from nonlin.data.nesting import require_plain_classes
from nonlin.data.splits import ROLES, role_in
from nonlin.data.walking import MAX_DEPTH, entries_of, file_version, files_in, subfolders
from nonlin.errors import NonlinError, listed

_EXTENSIONS = "avif bmp gif heic heif jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tga tif tiff webp"
_IMAGE_SUFFIXES = tuple(f".{extension}" for extension in _EXTENSIONS.split())
_SIDECARS = (".csv", ".db", ".ini", ".json", ".md", ".txt", ".xml")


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


def innermost(folder: Path) -> Path:
    """Step through folders that only wrap another, as unpacked archives often do."""
    for _ in range(MAX_DEPTH):
        inner = subfolders(folder)
        if len(inner) != 1 or (
            not subfolders(inner[0]) and any(map(is_image_name, files_in(inner[0])))
        ):
            break
        folder = inner[0]
    return folder


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def list_images(root: Path, layout: str | None = None) -> Listing:
    """`layout` says whether the "outer" or the "inner" of two levels of folders are the classes."""
    splits, notes = _split_folders(root)
    class_folders = {}
    for role, folder in splits.items():
        found = subfolders(innermost(folder))
        above = [folder, found[0].parent] if found else []
        if layout == "inner":
            above, found = above + found, [inner for outer in found for inner in subfolders(outer)]
        if found:
            class_folders[role] = found
        elif role != "train":
            notes.append(f"{folder.name!r} has no class folders, and is not used.")
        if loose := sum(is_image_name(e.name) for each in set(above) for e in entries_of(each)):
            notes.append(f"{loose:,} images in {folder.name!r} are in no class, and are not used.")
    classes = sorted({_class_name(folder) for folder in class_folders.get("train", [])})
    if len(classes) < 2:
        raise NonlinError(
            f"{splits['train']} needs a folder of images for each of two or more classes; "
            f"it has {listed(classes) or 'none'}."
        )
    contents = {
        role: {folder: list(files_in(folder, root)) for folder in found}
        for role, found in class_folders.items()
    }
    pictures = {
        role: {folder: list(filter(is_image_name, paths)) for folder, paths in split.items()}
        for role, split in contents.items()
    }
    files = {role: _by_class(role, found, classes, root) for role, found in pictures.items()}
    if layout not in ("outer", "inner"):
        for split in pictures.values():
            require_plain_classes(root, split)
    everything = (path for split in contents.values() for paths in split.values() for path in paths)
    if others := [p for p in everything if not p.lower().endswith(_IMAGE_SUFFIXES + _SIDECARS)]:
        notes.append(f"Not used, as their names are not those of images: {listed(others, 4)}.")
    return Listing(root, tuple(classes), files, notes)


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


def _by_class(
    role: str, folders: dict[Path, list[str]], classes: list[str], root: Path
) -> list[list[str]]:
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
        files[name] += folders[folder]
        if not folders[folder]:
            empty.append(str(folder.relative_to(root)))
    if empty:
        raise NonlinError(f"In {root}, these class folders are empty of images: {listed(empty)}.")
    return list(files.values())
