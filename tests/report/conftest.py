import pytest
from simulated import COLLAPSED, DIVERGED, FAILED, PENDING, Study, around


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study")


@pytest.fixture(scope="session")
def eventful(tmp_path_factory):
    """A study in which everything happens that can happen to a run."""
    study = Study(tmp_path_factory.mktemp("eventful"))
    study.add("gelu", [0.690, 0.681, 0.703, 0.694, 0.688], seconds=44)
    study.add("relu", [0.670, 0.659, 0.686, 0.673, 0.668])
    study.add("x**3", [0.62, DIVERGED, 0.63, DIVERGED, 0.61])
    study.add("sigmoid", [COLLAPSED] * 5)
    study.add("Mine", [*around(0.67, 3), FAILED, PENDING], custom=True)
    return study.load(command="nonlin compare gelu relu 'x**3' sigmoid")
