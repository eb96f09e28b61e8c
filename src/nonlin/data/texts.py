"""Turn a text file, or a folder of them, into a `Corpus` in the cache."""

import hashlib
import json
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from nonlin.data.cache import read_facts, require_space, stored, write_array, write_facts
from nonlin.data.corpus import VALIDATED_CHARACTERS, Corpus
from nonlin.data.dataset import Array
from nonlin.data.listing import is_image_name
from nonlin.data.walking import file_version, files_in
from nonlin.errors import NonlinError, listed

MAX_BYTES = 2_000_000_000
MIN_CHARACTERS = 100
MOST_SCORED = 1_000_000
"""The most characters in the validation text, and in the test text, so that scoring stays cheap."""

# Windows need a few more characters than they score. Stored results depend on the exact number.
_ENOUGH_TO_VALIDATE = VALIDATED_CHARACTERS + 116
_CHUNK = 1 << 22
_EXTENSIONS = "c cpp go h htm html java js markdown md py rs rst tex text ts txt xml"
_SUFFIXES = tuple(f".{extension}" for extension in _EXTENSIONS.split())


def is_text_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def is_text_folder(folder: Path) -> bool:
    """Whether it has no images and is mostly text, unlike other data with a README beside it."""
    lead = 0
    for name in files_in(folder):
        if is_image_name(name):
            return False
        size = (folder / name).stat().st_size if (folder / name).exists() else 0
        lead += size if is_text_name(name) else -size
    return lead > 0


def load_text(path: Path) -> Corpus:
    files, notes = _files_of_folder(path) if path.is_dir() else ([path], [])
    if (size := sum(file.stat().st_size for file in files)) > MAX_BYTES:
        raise NonlinError(
            f"{path} holds {size / 1e9:,.1f} GB of text; the limit is {MAX_BYTES / 1e9:g} GB."
        )
    version = repr([notes, *((str(file), file_version(file)) for file in files)])
    write = partial(write_corpus, path.name if path.is_dir() else path.stem, files, notes)
    return stored(f"text {path}", version, lambda entry, _: write(entry), read_corpus)


def write_corpus(name: str, files: Sequence[Path], notes: list[str], entry: Path) -> None:
    """Read the text twice, for its alphabet and then for its tokens, so that memory stays flat."""
    occurs, length = np.zeros(sys.maxunicode + 1, bool), 0
    for codes in _code_points(files):
        occurs[codes] = True
        length += len(codes)
    alphabet = "".join(map(chr, np.flatnonzero(occurs)))
    if length < MIN_CHARACTERS or len(alphabet) < 2:
        raise NonlinError(
            f"{name} is too little text to train on: {length:,} characters, {len(alphabet)} of "
            f"them different. The fewest are {MIN_CHARACTERS} and 2."
        )
    token_of = (occurs.cumsum() - 1).astype(np.min_scalar_type(len(alphabet) - 1))
    require_space(entry.parent, length * token_of.itemsize)
    digest = hashlib.sha256(json.dumps(["text", alphabet, repr(_spans(length))]).encode())

    def tokens() -> Iterator[Array]:
        for codes in _code_points(files):
            chunk = token_of[codes]
            digest.update(chunk.data)
            yield chunk

    write_array(entry / "tokens.npy", (length,), token_of.dtype, tokens())
    facts = {"name": name, "alphabet": alphabet, "fingerprint": digest.hexdigest(), "notes": notes}
    write_facts(entry, facts)


def read_corpus(entry: Path) -> Corpus:
    facts = read_facts(entry)
    tokens = np.load(entry / "tokens.npy", mmap_mode="r")
    return Corpus(tokens=tokens, spans=_spans(len(tokens)), **facts)


def shortened(corpus: Corpus, count: int) -> Corpus:
    """Keep the first `count` characters of the training text."""
    if count < MIN_CHARACTERS:
        raise NonlinError(
            f"A subset of {count} characters is too small; the fewest are {MIN_CHARACTERS}."
        )
    return _with_span(corpus, "train", slice(0, count))


def with_test_hidden(corpus: Corpus) -> Corpus:
    return replace(_with_span(corpus, "test", corpus.spans["validation"]), test_hidden=True)


def _with_span(corpus: Corpus, role: str, span: slice) -> Corpus:
    fingerprint = hashlib.sha256(f"{corpus.fingerprint} {role} {span}".encode()).hexdigest()
    return replace(corpus, spans=corpus.spans | {role: span}, fingerprint=fingerprint)


def _spans(length: int) -> dict[str, slice]:
    test = max(int(0.9 * length), length - MOST_SCORED)
    # Little more than a trial validates on, since all of it is lost to training.
    validation = test - min(length // 20, max(length // 100, _ENOUGH_TO_VALIDATE), MOST_SCORED)
    return {
        "train": slice(0, validation),
        "validation": slice(validation, test),
        "test": slice(test, length),
    }


def _files_of_folder(folder: Path) -> tuple[list[Path], list[str]]:
    names = list(files_in(folder))
    files = [folder / name for name in names if is_text_name(name)]
    if not files:
        raise NonlinError(f"{folder} holds no text files, such as .txt or .md.")
    notes = [f"{len(files):,} text files are joined in the order of their names."]
    if others := [name for name in names if not is_text_name(name)]:
        notes.append(f"Not used, as their names are not those of text files: {listed(others)}.")
    return files, notes


def _code_points(files: Sequence[Path]) -> Iterator[Array]:
    """Yield the text in pieces. Each file starts on a new line."""
    last = "\n"
    for path in files:
        start = "" if last == "\n" else "\n"
        for text in _pieces(path):
            yield np.frombuffer((start + text).encode("utf-32-le"), "<u4")
            start, last = "", text[-1]


def _pieces(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            while text := file.read(_CHUNK) + file.readline(_CHUNK):
                if "\0" in text:
                    raise NonlinError(
                        f"{path} holds NUL characters, as UTF-16 and binary files do. "
                        "Save it as UTF-8 text."
                    )
                yield unicodedata.normalize("NFC", text)  # macOS stores accents apart.
    except UnicodeError:
        raise NonlinError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
