import pytest
import torch

from nonlin.nn.execution import execution


@pytest.fixture(autouse=True)
def seeded_and_uncompiled():
    """Swapping does not depend on the engine, and stock operations need no compiling."""
    torch.manual_seed(0)
    with execution(engine="reference"):
        yield


@pytest.fixture(params=["read", "run"])
def example(request):
    """Wraps an input so that a test runs both without and with an example."""
    return lambda x: x if request.param == "run" else None


@pytest.fixture
def x():
    return torch.randn(5, 4, generator=torch.Generator().manual_seed(1))
