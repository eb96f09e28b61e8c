import socket

import pytest


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty cache, no local data, and a mirror that refuses: no test can reach the network."""
    monkeypatch.setenv("NONLIN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("NONLIN_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("nonlin.data.download._PAUSES", (0, 0, 0))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NONLIN_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield
