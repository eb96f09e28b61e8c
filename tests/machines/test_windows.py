"""What Windows does differently, played on any system."""

import errno
import io
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from study_parts import a_record, a_summary, an_entry

import nonlin
from nonlin import files
from nonlin.cli.main import main
from nonlin.runner import local
from nonlin.study import Folder, Plan


def hold_files(monkeypatch, methods, times):
    """Have each file refuse these methods so many times, as while a scanner has it open."""
    refusals = Counter()
    monkeypatch.setattr(files, "_PAUSES_IN_SECONDS", (0, 0, 0))

    def refusing(name):
        usual = getattr(Path, name)

        def method(path, *arguments, **options):
            refusals[name, path] += 1
            if refusals[name, path] <= times:
                raise PermissionError(errno.EACCES, "Access is denied", str(path))
            return usual(path, *arguments, **options)

        return method

    for name in methods:
        monkeypatch.setattr(Path, name, refusing(name))


def store(path, entries):
    folder = Folder(path)
    with folder.locked():
        folder.store_data("f00d", a_summary())
        folder.store_plan(Plan(command="nonlin compare", entries=entries))
        for entry in entries:
            folder.store_record(a_record(entry, test_accuracy=0.9 + entry.trial.seed / 100))
    return folder


def test_files_that_are_held_for_a_moment_are_waited_for(tmp_path, monkeypatch):
    hold_files(monkeypatch, ["replace", "read_bytes", "unlink"], times=3)
    folder = store(tmp_path, [an_entry()])
    assert len(nonlin.load(tmp_path).records) == 1
    folder.set_aside(an_entry().trial)
    assert folder.records() == []


def test_leftovers_that_cannot_be_removed_stop_nothing(tmp_path, monkeypatch):
    (tmp_path / ".old.partial").touch()
    hold_files(monkeypatch, ["unlink"], times=100)
    assert len(store(tmp_path, [an_entry()]).records()) == 1


def test_a_file_that_stays_held_is_left_whole(tmp_path, monkeypatch):
    (path := tmp_path / "trials.csv").write_text("old")
    hold_files(monkeypatch, ["replace"], times=100)
    with pytest.raises(PermissionError), files.replacing(path) as scratch:
        scratch.write_text("new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "old")]


def test_a_worker_has_its_own_process_group_on_either_system(monkeypatch):
    options = {}

    def start(_, **given):
        options.update(given)
        raise InterruptedError

    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "Popen", start)
    with pytest.raises(InterruptedError):
        local.LocalWorker("cpu", "os")
    assert (options["process_group"], options["creationflags"]) == (0, 0x200)


def test_a_crash_is_named_by_its_windows_status():
    assert "0xC0000005" in local._explain(3221225477)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["compare", "--help"],
        ["list"],
        ["show", "silu"],
        ["show", "σ(x"],
        ["report", "résultats-σ"],
        ["compare", "relu", "x·tanh(x)", "--data", "digits", "--dry-run", "--out", "σ"],
    ],
    ids=lambda arguments: ascii(" ".join(arguments[:2])),
)
def test_no_command_needs_more_than_the_consoles_encoding(
    arguments, encoding, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    if arguments[0] == "report":
        names = ["relu", "gelu"]
        store(arguments[1], [an_entry(activation=a, seed=s) for a in names for s in range(2)])
    console = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(sys, "stderr", console)
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    said = console.buffer.getvalue().decode(encoding)
    assert stopped.value.code == (2 if "σ(x" in arguments else 0), said
    assert said.endswith(os.linesep)
    if arguments == ["show", "silu"]:
        assert "[-0.278465, inf)" in said and "beta = 1" in said and "\\u" not in said
