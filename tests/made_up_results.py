"""Random scores in place of the suite's stored results: `from made_up_results import made_up`."""

from dataclasses import replace

import numpy as np
import pytest
from study_parts import a_trial

from nonlin.leaderboard import stored
from nonlin.leaderboard.parts import PARTS, VERSION
from nonlin.leaderboard.stored import FunctionRuns, PartResults, Run
from nonlin.planning.activations import study_activations
from nonlin.stats import metric_named

# The metric, a blind guess's score, a typical score, and the relative spread between functions.
SCALES = {
    "images": ("accuracy", 0.1, 0.66, 0.04),
    "text": ("loss", 4.2, 1.9, 0.02),
    "table": ("rmse", 1.15, 0.5, 0.03),
    "field": ("psnr", 9.0, 20.0, 0.06),
    "pde": ("relative_error", 1.0, 0.01, 1.5),
}


def write_made_up(folder):
    draws = np.random.default_rng(0)
    for part in PARTS.values():
        metric, guess, typical, spread = SCALES[part.name]
        functions = []
        for one in study_activations(part.functions):
            fields = {"name": one.label, "formula": one.layers[0].fingerprint, "gated": one.gated}
            if part.name == "pde" and one.layers[0].is_piecewise_linear:
                functions.append(FunctionRuns(**fields, unfit="its second derivative is zero"))
                continue
            seeds = 10 if one.label in (part.usual, "narrow_spline") else 5
            scores = typical * np.exp(spread * (draws.normal() + 0.15 * draws.normal(size=seeds)))
            runs = [
                Run(seed=seed, settings={"lr": 0.003}, val=score, test=score, key="")
                for seed, score in enumerate(scores)
            ]
            functions.append(FunctionRuns(**fields, runs=runs))
        PartResults(
            name=part.name,
            version=VERSION,
            metric=replace(metric_named(metric), diverged=guess),
            usual=part.usual,
            best="narrow_spline",
            trial=a_trial(),
            data_sample=(),
            devices=("dice",),
            versions={},
            functions=functions,
        ).store(folder)


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    write_made_up(folder := tmp_path_factory.mktemp("results"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored, "RESULTS", folder)
        yield folder
