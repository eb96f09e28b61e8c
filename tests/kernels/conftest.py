import pytest

from nonlin.kernels import machine_code


@pytest.fixture
def compiled(monkeypatch):
    """Gains an item at each compilation."""
    calls, generate = [], machine_code.generate
    monkeypatch.setattr(machine_code, "generate", lambda body: calls.append(body) or generate(body))
    return calls
