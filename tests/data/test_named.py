import gzip
import hashlib
import io
import os
import pickle
import socket
import struct
import subprocess
import sys
import tarfile
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from nonlin import NonlinError, load_data
from nonlin.data import named, official
from nonlin.data.official import OFFICIAL

REAL_DATA = Path(os.environ.get("NONLIN_DATA", "/nonexistent"))
DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
ROWS = 20


def tar_of(files, folder):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(f"{folder}/{name}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def make_official(monkeypatch, name, files):
    checksums = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
    monkeypatch.setitem(OFFICIAL, name, replace(OFFICIAL[name], sha256=checksums))


class SmallCifar:
    """A few random images in CIFAR's formats, with checksums that stand in for the real ones."""

    def __init__(self, name, monkeypatch):
        self.name, self.keys = name, OFFICIAL[name].label_keys
        names, random = list(OFFICIAL[name].sha256), np.random.default_rng(0)
        self.images = random.integers(0, 256, (len(names) * ROWS, 32, 32, 3), np.uint8)
        self.labels = np.arange(len(self.images)) % 10
        self.binary, self.batches = {}, {}
        for number, file in enumerate(names):
            rows = slice(number * ROWS, (number + 1) * ROWS)
            planes = np.stack([image.transpose(2, 0, 1).ravel() for image in self.images[rows]])
            labels = [[19] * ROWS, self.labels[rows].tolist()][-len(self.keys) :]
            self.binary[file] = b"".join(
                bytes(row) + plane.tobytes() for *row, plane in zip(*labels, planes, strict=True)
            )
            self.batches[file[:-4]] = {"data": planes, **dict(zip(self.keys, labels, strict=True))}
        make_official(monkeypatch, name, self.binary)

    def check(self, data):
        assert (data.name, data.classes) == (self.name, OFFICIAL[self.name].classes)
        np.testing.assert_array_equal(data.train.images, self.images[:-ROWS])
        np.testing.assert_array_equal(data.test.images, self.images[-ROWS:])
        np.testing.assert_array_equal(data.train.labels, self.labels[:-ROWS])
        np.testing.assert_array_equal(data.test.labels, self.labels[-ROWS:])


def python2_pickle(batch):
    """The opcodes of the official files, in which every string is a string of bytes."""

    def text(value):
        return b"T" + struct.pack("<i", len(value)) + value

    data = batch["data"]
    dtype = b"cnumpy\ndtype\n" + text(b"u1") + b"K\0K\1\x87R(K\3" + text(b"|") + b"NNNK\0K\0K\0tb"
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85" + text(b"b") + b"\x87R"
        b"(K\1M" + struct.pack("<H", len(data)) + b"M\0\x0c\x86" + dtype + b"\x89"
    ) + (text(data.tobytes()) + b"tb")
    lists = b"".join(
        text(key.encode()) + b"](" + b"".join(b"K" + bytes([n]) for n in labels) + b"e"
        for key, labels in batch.items()
        if key != "data"
    )
    return b"\x80\x02}(" + text(b"data") + array + lists + b"u."


def idx_files(seed):
    random = np.random.default_rng(seed)
    images, labels = random.integers(0, 256, (40, 28, 28), np.uint8), np.arange(40) % 10
    arrays = images[:30], labels[:30], images[30:], labels[30:]
    contents = [
        struct.pack(f">3sB{a.ndim}I", b"\0\0\x08", a.ndim, *a.shape) + a.astype("u1").tobytes()
        for a in arrays
    ]
    return images, dict(zip(OFFICIAL["mnist"].sha256, contents, strict=True))


@pytest.fixture
def cifar(monkeypatch):
    return SmallCifar("cifar10", monkeypatch)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("NONLIN_DATA", str(tmp_path / "data"))
    return write(tmp_path / "data", {})


@pytest.fixture
def serve(monkeypatch):
    """Start a mirror that gives these answers in turn, and return its log.

    An answer is (status, body, declared length), or a function of the request's handler.
    """
    answers, asked = [], []

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers[min(len(asked), len(answers) - 1)]
            asked.append(self.path)
            if callable(answer):
                answer(self)
            else:
                self.reply(*answer)

        def reply(self, status, body, length=None, **headers):
            self.send_response(status)
            for name, value in {"Content-Length": length or len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("NONLIN_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield lambda *given: answers.extend(given) or asked
        server.shutdown()


def test_digits_are_scikit_learns_scaled_and_split_by_class():
    from sklearn.datasets import load_digits

    data, reference = load_data("Digits"), load_digits()
    splits = [*data.training_splits(), data.test]
    assert [len(split) for split in splits] == [1295, 143, 359]
    assert (data.input_shape, data.train.images.max(), data.flips) == ((8, 8, 1), 255, False)
    ours = [
        (label, *np.rint(image.ravel() / 255 * 16))
        for split in splits
        for image, label in zip(split.images, split.labels, strict=True)
    ]
    assert sorted(ours) == sorted(map(tuple, np.column_stack([reference.target, reference.data])))
    assert np.abs(np.bincount(data.test.labels) - 0.2 * np.bincount(reference.target)).max() <= 0.5
    assert data.fingerprint.startswith("5cac70c240f6"), "a new split orphans stored studies"


def test_a_second_load_imports_nothing_heavy():
    load_data("digits")
    script = (
        "import sys, nonlin; nonlin.load_data('digits');"
        "print({'sklearn', 'torch', 'PIL', 'requests', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
@pytest.mark.parametrize("form", ["archive", "folder", "loose", "python", "keras", "repickled"])
def test_every_edition_of_cifar_is_found(name, form, root, monkeypatch):
    cifar, stem = SmallCifar(name, monkeypatch), name.replace("cifar", "cifar-")
    python = {file: python2_pickle(batch) for file, batch in cifar.batches.items()}
    if form == "archive":
        write(root, {f"{stem}-binary.tar.gz": tar_of(cifar.binary, f"{stem}-batches-bin")})
    elif form == "folder":
        write(root / f"{stem}-batches-bin", cifar.binary)
    elif form == "loose":
        write(root, cifar.binary)
    elif form == "python":
        write(root, {f"{stem}-python.tar.gz": tar_of(python, f"{stem}-batches-py")})
    elif form == "keras":
        write(root / f"{stem}-batches-py-target" / f"{stem}-batches-py", python)
    else:
        batches = enumerate(cifar.batches.items())
        write(root / name, {file: pickle.dumps(b, 2 + n % 4) for n, (file, b) in batches})
    cifar.check(load_data(stem.upper()))
    assert len(list(root.iterdir())) == (len(cifar.binary) if form == "loose" else 1)


def test_validation_is_the_last_tenth_and_nothing_is_copied(cifar, root):
    write(root, cifar.binary)
    data = load_data("cifar10")
    fit, validation = data.training_splits()
    np.testing.assert_array_equal(fit.images, cifar.images[:90])
    np.testing.assert_array_equal(validation.images, cifar.images[90:100])
    assert np.shares_memory(fit.images, data.train.images)
    assert (
        len(pickle.dumps(data)) < 2000 < cifar.images.nbytes < len(pickle.dumps(data.in_memory()))
    )
    cifar.check(pickle.loads(pickle.dumps(data)))
    cifar.check(pickle.loads(pickle.dumps(data.in_memory())))


def test_a_damaged_cache_is_rebuilt(cifar, root):
    write(root, cifar.binary)
    images = Path(load_data("cifar10").train.images.filename)
    images.write_bytes(images.read_bytes()[:1000])
    cifar.check(load_data("cifar10"))


def test_a_path_to_an_archive_loads_as_the_named_set_or_as_own_data(cifar, tmp_path):
    write(tmp_path, {"a.tar.gz": tar_of(cifar.binary, "a")})
    cifar.check(load_data(tmp_path / "a.tar.gz"))
    edited = cifar.binary | {"test_batch.bin": cifar.binary["test_batch.bin"][:3073]}
    data = load_data(write(tmp_path / "edited", edited))
    assert (data.name, len(data.test)) == ("edited", 1)
    assert "not the official files" in data.notes[-1]


def test_damaged_local_copies_are_named(cifar, root):
    folder = write(root / "cifar-10-batches-bin", cifar.binary | {"data_batch_3.bin": b"\0" * 3073})
    with pytest.raises(NonlinError, match=r"checksum of data_batch_3\.bin is wrong"):
        load_data("cifar10")
    (folder / "data_batch_3.bin").unlink()
    with pytest.raises(NonlinError, match=r"lacks data_batch_3\.bin"):
        load_data("cifar10")
    write(root, {"cifar-10-binary.tar.gz": tar_of(cifar.binary, "a")})
    cifar.check(load_data("cifar10"))


def test_a_pickle_runs_no_code(cifar, root, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write(root, dict.fromkeys(cifar.batches, pickle.dumps({"data": MakesFolder()})))
    with pytest.raises(NonlinError, match=r"not a CIFAR batch.*mkdir"):
        load_data("cifar10")
    assert not (tmp_path / "made").exists()


def test_a_download_is_retried_and_then_cached(cifar, serve):
    archive = tar_of(cifar.binary, "cifar-10-batches-bin")
    asked = serve((200, archive[:999], len(archive)), (200, b"<html>", None), (200, archive, None))
    cifar.check(load_data("cifar10"))
    cifar.check(load_data("cifar10"))
    assert asked == ["/cifar-10-binary.tar.gz"] * 3


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cut", "cut short"),
        ("cut unannounced", "checksums"),
        ("html", "checksums"),
        ("other data", "checksums"),
        ("status", "503 Server Error"),
    ],
)
def test_a_bad_download_is_never_cached(fault, cause, cifar, serve, tmp_path):
    archive = tar_of(cifar.binary, "a")
    answers = {
        "cut": (200, archive[:9999], len(archive)),
        "cut unannounced": (200, archive[:9999], None),
        "html": (200, b"<html>Sign in to this network</html>", None),
        "other data": (200, tar_of(cifar.binary | {"test_batch.bin": b"\0" * 3073}, "a"), None),
        "status": (503, b"", None),
    }
    asked = serve(answers[fault])
    with pytest.raises(NonlinError, match=cause):
        load_data("cifar10")
    assert len(asked) == 3
    assert not any(path.is_file() and path.stat().st_size for path in tmp_path.rglob("*"))


def in_pieces(content, starts, ending=None, size=100_000):
    """An answer that serves ranges, `size` bytes at most, and logs where each starts."""

    def answer(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        starts.append(start)
        span = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
        piece, rest = content[start : start + size], len(content) - start
        request.reply(206 if start else 200, piece, rest, **(span if start else {}))
        if rest > size and ending == "stall":
            request.connection.recv(1)  # Until the client gives up.
        if rest > size and ending == "reset":
            time.sleep(0.05)  # A reset discards what the client has not read yet.
            request.connection.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            os.close(request.connection.detach())

    return answer


@pytest.mark.parametrize("ending", ["close", "stall", "reset"])
def test_a_download_goes_on_from_where_it_broke(ending, cifar, serve, monkeypatch):
    monkeypatch.setattr("nonlin.data.download._TIMEOUT", 0.3)
    starts = []
    pieces = in_pieces(tar_of(cifar.binary, "a"), starts, ending)
    serve(
        lambda request: (
            pieces(request)
            if request.path == "/moved"
            else request.reply(302, b"", Location="/moved")
        )
    )
    cifar.check(load_data("cifar10"))
    assert len(set(starts)) >= 4 and starts == sorted(starts)


def test_a_download_goes_on_in_the_next_run(cifar, serve, tmp_path):
    starts = []
    pieces = in_pieces(tar_of(cifar.binary, "a"), starts)
    serve(pieces, *[(503, b"")] * 3, pieces)
    with pytest.raises(NonlinError, match="503"):
        load_data("cifar10")
    cifar.check(load_data("cifar10"))
    assert starts.count(0) == 1 and not any((tmp_path / "cache/data/downloads").iterdir())


def test_a_server_that_ignores_ranges_starts_the_file_again(cifar, serve):
    archive = tar_of(cifar.binary, "a")
    asked = serve((200, archive[:100_000], len(archive)), (200, archive))
    cifar.check(load_data("cifar10"))
    assert len(asked) == 2


@pytest.mark.parametrize("sound", [True, False])
def test_the_fast_mirror_comes_first_and_passes_the_same_sums(sound, cifar, serve, monkeypatch):
    address = os.environ["NONLIN_MIRROR"]
    mirrors = [{file: f"{address}/{file}" for file in m} for m in OFFICIAL["cifar10"].mirrors]
    monkeypatch.setitem(OFFICIAL, "cifar10", replace(OFFICIAL["cifar10"], mirrors=mirrors))
    monkeypatch.delenv("NONLIN_MIRROR")
    batches = cifar.batches | ({} if sound else {"test_batch": cifar.batches["data_batch_1"]})
    python = tar_of({file: python2_pickle(batch) for file, batch in batches.items()}, "a")
    asked = serve(*[(200, python)] * 3, (200, tar_of(cifar.binary, "a")))
    cifar.check(load_data("cifar10"))
    fast, slow = "/cifar-10-python.tar.gz", "/cifar-10-binary.tar.gz"
    assert asked == ([fast] if sound else [fast, fast, fast, slow])


def test_shakespeare_is_checked_whether_found_or_downloaded(root, serve, monkeypatch):
    text = b"To be, or not to be\n" * 50
    monkeypatch.setattr(named, "SHAKESPEARE_SHA256", hashlib.sha256(text).hexdigest())
    write(root, {"tinyshakespeare.txt": text[1:]})
    with pytest.raises(NonlinError, match=r"checksum of .*tinyshakespeare\.txt is wrong"):
        load_data("shakespeare")
    write(root, {"tinyshakespeare.txt": text.replace(b"\n", b"\r\n")})
    found = load_data("shakespeare")
    monkeypatch.setenv("NONLIN_CACHE", str(root.parent / "empty"))
    monkeypatch.delenv("NONLIN_DATA")
    asked = serve((200, b"<html>"), (200, text))
    assert load_data("Shakespeare").fingerprint == found.fingerprint
    assert (len(found.test), asked) == (100, ["/tinyshakespeare.txt"] * 2)


def check_housing(data, rows):
    from sklearn.preprocessing import QuantileTransformer

    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    ratios = rows[:, [3, 4, 5]] / rows[:, [6]]
    x = np.c_[rows[:, [7, 2]], ratios[:, :2], rows[:, 5], ratios[:, 2], rows[:, [1, 0]]]
    fit, validation = data.training_splits()
    assert (len(fit), len(data.train)) == (int(0.72 * len(rows)), int(0.8 * len(rows)))
    scaler = QuantileTransformer(output_distribution="normal", random_state=0).fit(x[: len(fit)])
    inputs = np.concatenate([fit.inputs, validation.inputs, data.test.inputs])
    np.testing.assert_allclose(inputs, scaler.transform(x), atol=1e-6)
    np.testing.assert_allclose(data.test.targets, rows[len(data.train) :, [8]] / 1e5, rtol=1e-7)


def test_housing_is_checked_by_its_archive_or_its_numbers(root, serve, monkeypatch):
    whole = np.random.default_rng(0).integers(1, 3000, (15_000, 9)) * 25.0
    lines = [",".join(map(str, row)) for row in (whole / 1e4).tolist()]
    archive = tar_of({"cal_housing.data": "\n".join(lines).encode()}, "CaliforniaHousing")
    monkeypatch.setattr(official, "HOUSING_SHA256", hashlib.sha256(archive).hexdigest())
    monkeypatch.setattr(official, "HOUSING_NUMBERS_SHA256", hashlib.sha256(whole.data).hexdigest())
    serve((200, archive[:-1]), (200, archive))
    downloaded = load_data("housing")
    check_housing(downloaded, whole / 1e4)
    monkeypatch.setenv("NONLIN_CACHE", str(root.parent / "empty"))
    write(root, {"cal_housing.data": "\n".join(lines[::-1]).encode()})
    with pytest.raises(NonlinError, match=r"checksum of .*cal_housing\.data is wrong"):
        load_data("housing")
    write(root, {"cal_housing.data": "00\r\n".join(lines).encode()})
    assert load_data("housing").fingerprint == downloaded.fingerprint


@pytest.mark.heavy
@pytest.mark.skipif(not (REAL_DATA / "cal_housing.data").exists(), reason="needs it in NONLIN_DATA")
def test_real_housing(monkeypatch):
    monkeypatch.setenv("NONLIN_DATA", str(REAL_DATA))
    check_housing(load_data("housing"), np.loadtxt(REAL_DATA / "cal_housing.data", delimiter=","))


def test_without_data_or_network_the_message_says_what_to_fetch():
    with pytest.raises(NonlinError, match=r"kriz/cifar-10-binary\.tar\.gz.*NONLIN_DATA"):
        load_data("cifar10")


def test_idx_files_download_and_are_not_taken_for_their_namesakes(root, serve, monkeypatch):
    (digits, digit_files), (clothes, clothes_files) = idx_files(0), idx_files(1)
    make_official(monkeypatch, "mnist", digit_files)
    make_official(monkeypatch, "fashion-mnist", clothes_files)
    write(root, digit_files)
    asked = serve(*((200, gzip.compress(content), None) for content in clothes_files.values()))
    np.testing.assert_array_equal(load_data("mnist").train.images[..., 0], digits[:30])
    assert asked == []
    np.testing.assert_array_equal(load_data("FashionMNIST").test.images[..., 0], clothes[30:])
    assert asked == [f"/{name}.gz" for name in clothes_files]


def test_torchvisions_folder_is_found(root, monkeypatch):
    images, files = idx_files(0)
    make_official(monkeypatch, "mnist", files)
    write(root / "MNIST" / "raw", {f"{name}.gz": gzip.compress(b) for name, b in files.items()})
    for source in ("mnist", root / "MNIST"):
        data = load_data(source)
        assert (data.name, data.flips) == ("mnist", False)
        np.testing.assert_array_equal(data.test.images[..., 0], images[30:])


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(NonlinError, match="Did you mean 'cifar10'"):
        load_data("cifr10")


def test_the_class_lists_are_whole():
    assert [len(set(each.classes)) for each in OFFICIAL.values()] == [10, 100, 10, 10]
    assert list(OFFICIAL["cifar100"].classes) == sorted(OFFICIAL["cifar100"].classes)


@pytest.mark.heavy
@pytest.mark.skipif(not DEBIAN_FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_real_fashion_mnist(monkeypatch):
    monkeypatch.setenv("NONLIN_DATA", str(DEBIAN_FASHION.parent))
    data = load_data("fashion-mnist")
    assert data.train.images.shape == (60_000, 28, 28, 1)
    assert np.bincount(data.train.labels).tolist() == [6000] * 10
    assert np.bincount(data.test.labels).tolist() == [1000] * 10
    assert data.classes[data.train.labels[0]] == "Ankle boot"
    assert data.train.images.mean() / 255 == pytest.approx(0.2860, abs=1e-4)


@pytest.mark.heavy
@pytest.mark.skipif(not any(REAL_DATA.glob("cifar-10-*")), reason="needs CIFAR-10 in NONLIN_DATA")
def test_real_cifar10(monkeypatch):
    monkeypatch.setenv("NONLIN_DATA", str(REAL_DATA))
    data = load_data("cifar10")
    assert [len(split) for split in (*data.training_splits(), data.test)] == [45_000, 5000, 10_000]
    assert data.classes[data.train.labels[0]] == "frog"
    means = data.train.images.mean(axis=(0, 1, 2)) / 255
    np.testing.assert_allclose(means, [0.4914, 0.4822, 0.4465], atol=1e-4)


def test_hiding_the_test_set_scores_on_validation_instead():
    whole, hidden = load_data("digits"), load_data("digits", hide_test=True)
    fit, validation = whole.training_splits()
    assert np.array_equal(hidden.test.images, validation.images)
    assert np.array_equal(hidden.test.labels, validation.labels)
    assert np.array_equal(hidden.training_splits()[0].images, fit.images)
    assert hidden.fingerprint != whole.fingerprint
    for renamed in (
        load_data("digits", hide_test=True, name="mine"),
        load_data(hidden, name="mine"),
    ):
        assert renamed.name == "mine (scored on validation)"
