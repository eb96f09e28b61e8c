"""A few cheap stored trials, trained again. If they disagree, `make leaderboard` rebuilds them.

The stored ones may come from another device, which rounds differently but starts from the same
weights and sees the same batches. So the bounds come from how far the stored seeds lie apart.
"""

import math

import numpy as np
import pytest
import scipy.stats

from nonlin.leaderboard.board import read_boards
from nonlin.models import resolve
from nonlin.tasks import load_task_data
from nonlin.training.loop import train

CHEAP = ["field", "pde"]
# Stock PyTorch's kernels in place of ours move the calm trial's error by 0.1% on pde, and its PSNR
# by 2e-6 dB on field. A doubled rate moves them by 33% and by 0.4 dB.
CALM = 0.25

pytestmark = [pytest.mark.heavy, pytest.mark.parametrize("part", CHEAP)]


def distance(board, run, split, rate_factor=1):
    """From the stored score to today's, in standard deviations of sine's stored seeds."""
    sine, usual = board.known["sine"].trials, board.stored.trial
    trial = usual.with_changes(activation="sine", seed=run.seed, tuning=run.test is None)
    trial = trial.with_settings(**run.settings | {"lr": run.settings["lr"] * rate_factor})
    data = load_task_data(board.part.settings["data"], trial.task)
    outcome = train(trial, model=resolve(trial.model), data=data)
    today = outcome.scores[f"{split}_{board.metric.name}"]
    scores = [today, getattr(run, split), *(getattr(seed, split) for seed in sine.runs)]
    today, stored, *seeds = board.metric.judged(scores)
    return abs(today - stored) / np.std(seeds, ddof=1)


def test_a_calm_trial_agrees_and_a_doubled_rate_does_not(part):
    """At the lowest rate that tuning tried, rounding does not grow, and the rate matters most."""
    (board,) = read_boards(part)
    run = min(board.known["sine"].trials.tuning, key=lambda run: run.settings["lr"])
    assert distance(board, run, "val") < CALM
    assert distance(board, run, "val", rate_factor=2) > CALM


def test_a_judged_trial_agrees(part):
    """At the best rate, rounding may grow until it acts as a new seed, but no further."""
    (board,) = read_boards(part)
    runs = board.known["sine"].trials.runs
    two_seeds_apart = math.sqrt(2) * scipy.stats.t.ppf(0.995, len(runs) - 1)
    assert distance(board, runs[0], "test") < two_seeds_apart
