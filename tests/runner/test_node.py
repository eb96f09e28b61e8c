"""A cluster's worker, with plain calls in place of Ray's."""

import gc
import pickle
from types import SimpleNamespace

import pytest

from nonlin.runner.messages import Assignment, Job, Result
from nonlin.version import __version__

pytestmark = pytest.mark.heavy


def go_on(checkpoint, weights, **_):
    assert not weights.exists()
    weights.write_bytes(checkpoint.read_bytes() + b", trained")
    checkpoint.write_bytes(b"epoch 2")


def test_files_travel_both_ways_without_their_paths(tmp_path, monkeypatch):
    ray = pytest.importorskip("ray")
    from nonlin.runner.cluster import RayWorker
    from nonlin.runner.node import Node

    def accept(*arguments):
        assert b"pathlib" not in pickle.dumps(arguments)  # The node may run another system.
        node.accept(*arguments)

    monkeypatch.setattr(ray, "get", lambda value, timeout: value)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    node = Node("cpu", "os", __version__)
    calls = {"accept": accept, "next_event": node.next_event}
    worker = RayWorker(SimpleNamespace(**{k: SimpleNamespace(remote=f) for k, f in calls.items()}))
    files = {"checkpoint": tmp_path / "checkpoint", "weights": tmp_path / "models" / "weights"}
    files["checkpoint"].write_bytes(b"epoch 1")

    assert worker.receive().devices == ("cpu",)
    worker.send(Assignment(Job("key", go_on, files=files), "cpu", {}))
    result = worker.receive()
    assert isinstance(result, Result) and result.error is None
    assert [path.read_bytes() for path in files.values()] == [b"epoch 2", b"epoch 1, trained"]
