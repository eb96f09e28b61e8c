"""Read the files of CIFAR (binary or "python") and MNIST (IDX), packed or unpacked."""

import codecs
import gzip
import hashlib
import io
import pickle
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from nonlin.data.dataset import Array
from nonlin.data.official import Official
from nonlin.errors import NonlinError

MAX_FILE_BYTES = 1 << 29  # The largest official file, unpacked, is under a third of this.
_CIFAR_PIXELS = 3 * 32 * 32

Pair = tuple[Array, Array]


@dataclass(frozen=True)
class Copy:
    """The files of a data set, found in one place. CIFAR's are in the binary edition's form."""

    official: Official
    files: list[bytes]
    altered: list[str]
    """The files that fail their checksums."""

    def arrays(self) -> tuple[Pair, Pair]:
        """Return the images and labels for training, and those for testing."""
        try:
            if labels := len(self.official.label_keys):
                return _cifar(b"".join(self.files[:-1]), labels), _cifar(self.files[-1], labels)
            train_images, train_labels, test_images, test_labels = map(_idx, self.files)
        except ValueError:
            raise NonlinError(
                f"One of {', '.join(self.altered)} is cut short or damaged."
            ) from None
        return (train_images[..., None], train_labels), (test_images[..., None], test_labels)


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith((".tar", ".tar.gz", ".tgz"))


def read_copy(place: Path, official: Official) -> Copy | None:
    """Read the data set from a folder or a tar archive. Return None if it holds no part of it."""
    names = {_stem(name): name for name in official.sha256}
    try:
        found = {
            _stem(name): _as_binary(name, _unpacked(file), official)
            for name, file in _members(place, set(names))
        }
    except (OSError, EOFError, ValueError, zlib.error, tarfile.TarError) as error:
        raise NonlinError(f"{place} is damaged: {' '.join(str(error).split())}") from None
    if not found:
        return None
    if missing := [name for stem, name in names.items() if stem not in found]:
        raise NonlinError(f"{place} lacks {', '.join(missing)}.")
    altered = [name for stem, name in names.items() if not found[stem][1]]
    return Copy(official, [found[stem][0] for stem in names], altered)


def _stem(name: str) -> str:
    """Return what a file's name has in common across editions and ways of unpacking."""
    return name.lower().removesuffix(".gz").removesuffix(".bin").replace(".idx", "-idx")


def _members(place: Path, stems: set[str]) -> Iterator[tuple[str, IO[bytes]]]:
    if place.is_dir():
        paths = {_stem(path.name): path for path in sorted(place.iterdir()) if path.is_file()}
        for stem in sorted(stems & set(paths)):
            with paths[stem].open("rb") as file:
                yield paths[stem].name, file
        return
    with tarfile.open(place) as archive:
        for member in archive:
            if member.offset_data + member.size > MAX_FILE_BYTES:
                return  # Far larger than CIFAR, so not worth unpacking.
            name = PurePosixPath(member.name).name
            if _stem(name) in stems and member.isfile() and (packed := archive.extractfile(member)):
                yield name, packed


def _unpacked(file: IO[bytes]) -> bytes:
    zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    content = (gzip.GzipFile(fileobj=file) if zipped else file).read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it holds a file of more than {MAX_FILE_BYTES >> 20} MiB.")
    return content


def _as_binary(name: str, content: bytes, official: Official) -> tuple[bytes, bool]:
    """Return the content in the binary edition's form, and whether it passes its checksum."""
    if official.label_keys and ".bin" not in name.lower():
        md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()
        content = _records_from_pickle(name, content, official.label_keys)
        if md5 in official.python_md5:
            return content, True
    expected = {_stem(file): sha256 for file, sha256 in official.sha256.items()}[_stem(name)]
    return content, hashlib.sha256(content).hexdigest() == expected


class _Inert:
    """Stands in for NumPy's classes in a pickle. It keeps their state and runs nothing."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def content(self) -> bytes:
        """An array's bytes: the last of its state or, from protocol 5, its first argument."""
        raw = self.state[-1] if self.state else self.arguments[0]
        return raw.encode("latin1") if isinstance(raw, str) else bytes(memoryview(raw))


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy":
            return _Inert
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes for Python 2.
            return lambda text, _: codecs.encode(text, "latin1")
        raise pickle.UnpicklingError(f"it asks to run {f'{module}.{name}'!r}")


def _records_from_pickle(name: str, content: bytes, label_keys: tuple[str, ...]) -> bytes:
    try:
        loaded = _ArrayUnpickler(io.BytesIO(content), encoding="latin1").load()
        batch = {key.decode() if isinstance(key, bytes) else key: loaded[key] for key in loaded}
        pixels = np.frombuffer(batch["data"].content(), np.uint8).reshape(-1, _CIFAR_PIXELS)
        labels = [np.frombuffer(bytes(iter(batch[key])), np.uint8) for key in label_keys]
        return np.column_stack([*labels, pixels]).tobytes()
    except Exception as error:  # Unpickling a damaged file can raise anything.
        raise ValueError(f"{name} is not a CIFAR batch ({error}).") from None


def _cifar(content: bytes, label_bytes: int) -> Pair:
    records = np.frombuffer(content, np.uint8).reshape(-1, label_bytes + _CIFAR_PIXELS)
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return images, records[:, label_bytes - 1]


def _idx(content: bytes) -> Array:
    dimensions = int.from_bytes(content[3:4])
    shape = np.frombuffer(content, ">u4", count=dimensions, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions).reshape(shape)
