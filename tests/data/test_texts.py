import pickle
import shutil
import unicodedata

import numpy as np
import pytest

from nonlin import NonlinError, load_data
from nonlin.data import Corpus, texts

TEXT = "".join(np.random.default_rng(0).choice(list("abc é猫😀.\n"), 1999)) + "\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "play.txt").write_bytes(TEXT.encode())
    return tmp_path / "play.txt"


def stretches(corpus):
    parts = corpus.train, corpus.validation, corpus.test
    return ["".join(corpus.alphabet[token] for token in part) for part in parts]


def test_a_text_is_cut_into_three_stretches(path):
    corpus = load_data(path)
    assert isinstance(corpus, Corpus) and isinstance(corpus.train, np.memmap)
    assert (corpus.name, corpus.task, corpus.train.dtype) == ("play", "text", np.uint8)
    assert corpus.alphabet == "".join(sorted(set(TEXT)))
    assert stretches(corpus) == [TEXT[:1700], TEXT[1700:1800], TEXT[1800:]]


def test_a_long_text_trains_on_all_that_is_not_scored(path, monkeypatch):
    monkeypatch.setattr(texts, "MOST_SCORED", 50)
    assert stretches(load_data(path)) == [TEXT[:1900], TEXT[1900:1950], TEXT[1950:]]


@pytest.mark.parametrize(("letters", "dtype"), [(256, np.uint8), (257, np.uint16)])
def test_tokens_have_the_smallest_type(letters, dtype, path):
    text = "".join(chr(0x4E00 + number) for number in range(letters))
    path.write_bytes(text.encode())
    assert (load_data(path).test.dtype, "".join(stretches(load_data(path)))) == (dtype, text)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        unicodedata.normalize("NFD", TEXT),
    ],
    ids=["Windows", "old Mac", "accents apart"],
)
def test_a_text_is_the_same_however_it_was_saved(saved, path, monkeypatch):
    clean = load_data(path).fingerprint
    monkeypatch.setattr(texts, "_CHUNK", 101)
    path.write_bytes(saved.encode())
    assert load_data(path).fingerprint == clean
    path.write_bytes(saved.replace("a", "b", 1).encode())
    assert load_data(path).fingerprint != clean


def test_a_folder_is_joined_in_the_order_of_names(tmp_path):
    files = {
        "b/1.md": "\ufeff" + TEXT,
        "a.TXT": "no line end",
        "a0.txt": "",
        "c.pdf": "%",
        ".d": "x",
    }
    for name, content in files.items():
        (tmp_path / "works" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "works" / name).write_bytes(content.encode())
    corpus = load_data(tmp_path / "works")
    assert "".join(stretches(corpus)) == "no line end\n" + TEXT
    assert "'c.pdf'" in corpus.notes[1]
    (tmp_path / "works/rows.csv").write_text("1,2\n" * 9999)
    with pytest.raises(NonlinError):
        load_data(tmp_path / "works")
    assert load_data(tmp_path / "works", task="text").fingerprint == corpus.fingerprint


def test_it_pickles_as_a_path_while_the_cache_has_it(path, tmp_path):
    corpus = load_data(path, subset=500)
    assert len(pickle.dumps(corpus)) < 1000 < len(TEXT) < len(pickle.dumps(corpus.in_memory()))
    assert stretches(pickle.loads(pickle.dumps(corpus))) == stretches(corpus)
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    assert stretches(pickle.loads(pickle.dumps(corpus))) == stretches(corpus)


def test_subsets_and_a_hidden_test_text(path):
    whole, half = load_data(path), load_data(path, subset=0.5)
    hidden = load_data(whole, hide_test=True, name="mine")
    assert stretches(half) == [TEXT[:850], TEXT[1700:1800], TEXT[1800:]]
    assert stretches(hidden) == [TEXT[:1700], TEXT[1700:1800], TEXT[1700:1800]]
    assert (hidden.name, hidden.test_hidden) == ("mine (scored on validation)", True)
    assert len({whole.fingerprint, half.fingerprint, hidden.fingerprint}) == 3


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "too little text"),
        (b"a" * 999, {}, "too little text"),
        ("café ".encode("cp1252") * 99, {}, "not UTF-8"),
        (TEXT.encode("utf-16"), {}, "not UTF-8"),
        ("plain ".encode("utf-16-le") * 99, {}, "NUL characters"),
        (TEXT.encode(), {"subset": 5}, "too small"),
        (TEXT.encode(), {"task": "regression"}, "Without a --target"),
        (TEXT.encode(), {"image_size": 8}, "does not apply to text"),
        (TEXT.encode(), {"task": "text", "target": "a"}, "does not apply to text"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_mistakes_name_their_cause(content, options, message, path):
    path.write_bytes(content)
    with pytest.raises(NonlinError, match=message):
        load_data(path, **options)


def test_a_file_of_unknown_kind_needs_its_task(path):
    renamed = path.rename(path.with_name("text8"))
    with pytest.raises(NonlinError, match="--task text"):
        load_data(renamed)
    assert "".join(stretches(load_data(renamed, task="text"))) == TEXT


def test_too_much_text_is_refused_unread(path):
    with path.open("wb") as file:
        file.truncate(texts.MAX_BYTES + 1)
    with pytest.raises(NonlinError, match="the limit is 2 GB"):
        load_data(path)


@pytest.mark.parametrize(("length", "validated"), [(1_000_000, 16_500), (3_000_000, 30_000)])
def test_a_long_text_gives_up_little_for_validation(tmp_path, length, validated):
    (tmp_path / "long.txt").write_text("abcd " * (length // 5))
    corpus = load_data(tmp_path / "long.txt")
    assert (len(corpus.validation), len(corpus.test)) == (validated, length // 10)
