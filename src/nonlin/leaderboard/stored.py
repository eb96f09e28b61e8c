"""The stored results: a file for each part of the suite, which `nonlin.suite.rebuild` writes."""

import json
from pathlib import Path

from nonlin.files import replacing
from nonlin.stats import Metric
from nonlin.study.trial import Frozen, Trial

RESULTS = Path(__file__).parent / "results"


class Run(Frozen):
    """One trial. A diverged one has no scores, and one that tunes has no test score."""

    seed: int
    settings: dict[str, float]
    """The values of the tuned settings."""
    val: float | None
    test: float | None
    key: str


class FunctionRuns(Frozen):
    """One function on one part."""

    name: str
    formula: str = ""
    """As in `Trial`: what it computes, whatever it is called."""
    gated: bool = False
    unfit: str | None = None
    """Why it was not trained."""
    tuning: tuple[Run, ...] = ()
    runs: tuple[Run, ...] = ()
    """The judged trials, in the order of their seeds."""


class PartResults(Frozen):
    name: str
    version: int
    """Of the suite."""
    metric: Metric
    usual: str
    best: str
    """The function with the best mean validation score over the seeds that all have."""
    trial: Trial
    """The usual function's first seed before tuning, which shows the model, data and recipe."""
    data_sample: tuple[float, ...]
    """Some of the data's values, where rounding may change its fingerprint."""
    devices: tuple[str, ...]
    versions: dict[str, str]
    functions: tuple[FunctionRuns, ...]

    def store(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path := folder / f"{self.name}.json") as scratch:
            scratch.write_text(json.dumps(self.model_dump(mode="json"), indent=1) + "\n")
        return path


def read_part(name: str) -> PartResults:
    return PartResults.model_validate_json((RESULTS / f"{name}.json").read_bytes())
