"""Whatever becomes of the stored machine code, results stay right."""

import gc
import os
import weakref
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import numpy as np
import pytest

from nonlin.kernels import disk_cache, jit, machine_code
from nonlin.kernels.buffers import Writes
from nonlin.kernels.jit import Kernel, Part
from nonlin.kernels.vector.memory import Pointer


def store(part: Part, out: Annotated[Pointer, Writes("1")], *, number: int):
    out[0] = number


def run(number):
    """As a new process would: no earlier call has loaded this kernel."""
    out = np.zeros(1, np.float32)
    Kernel(store)(1, out, number=number)
    return out[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NONLIN_CACHE", str(tmp_path))
    monkeypatch.setattr(disk_cache, "_unstored", OrderedDict())
    return tmp_path / "kernels"


def test_a_kernel_is_compiled_once(folder, compiled):
    assert (run(7), run(7), len(compiled)) == (7, 7, 1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:100] + bytes(200) + data[300:],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
    ],
    ids=["emptied", "cut short", "a block of zeros", "one bit"],
)
def test_a_damaged_file_is_replaced(folder, compiled, damage):
    run(7)
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert (run(7), run(7), len(compiled)) == (7, 7, 2)


def test_another_kernels_file_is_not_run(folder):
    run(7), run(8)
    first, second = folder.iterdir()
    second.write_bytes(first.read_bytes())
    assert (run(7), run(8)) == (7, 8)


def test_a_folder_in_a_files_place_is_passed_over(folder):
    run(7)
    (file,) = folder.iterdir()
    file.unlink()
    file.mkdir()
    assert run(7) == 7


def test_a_read_only_cache_is_still_read(folder, compiled, monkeypatch):
    def refuse(*_):
        raise PermissionError

    run(7)
    # Permissions alone would not stop root.
    monkeypatch.setattr(disk_cache, "replacing", refuse)
    monkeypatch.setattr(os, "utime", refuse)
    assert (run(7), len(compiled)) == (7, 1)
    assert run(8) == 8


def test_kernels_run_without_a_cache_folder(folder, compiled, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NONLIN_CACHE", str(tmp_path / "file" / "cache"))
    assert (run(7), run(7), len(compiled)) == (7, 7, 1)


def test_the_disk_keeps_only_the_most_recently_used(folder, compiled, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_FILES", 4)
    for number in range(10):
        for file in folder.glob("*"):  # the clock may be too coarse to order them
            os.utime(file, (0, file.stat().st_mtime - 10))
        run(100), run(number)
        assert len(list(folder.iterdir())) <= 4
    assert len(compiled) == 11


def test_machine_code_is_freed_when_too_many_kernels_are_loaded(folder, monkeypatch):
    engines, load = weakref.WeakSet(), machine_code.load

    def noting_engine(*arguments):
        function = load(*arguments)
        engines.add(function.owner[0])
        return function

    monkeypatch.setattr(machine_code, "load", noting_engine)
    for _ in range(jit.MOST_LOADED + 20):
        run(7)
    gc.collect()
    assert len(engines) == jit.MOST_LOADED


def test_threads_may_compile_at_once(folder):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(12))) == list(range(12))
