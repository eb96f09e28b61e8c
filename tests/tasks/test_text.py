import math

import numpy as np
import pytest
import torch
from torch import nn
from trials import build, task_for

from nonlin import NonlinError, load_data
from nonlin.study import Recipe
from nonlin.tasks.predictor import Ports

PORTS = Ports((12,), tuple("abcdefg"), "int64")


@pytest.fixture
def counting(tmp_path):
    """A text in which each character is its own position."""
    (tmp_path / "text.txt").write_text("".join(map(chr, range(0x4E00, 0x4E00 + 1000))), "utf-8")
    return task_for(load_data(tmp_path / "text.txt"), "gpt(context=9)")


@pytest.mark.parametrize("gated", [False, True])
def test_the_gpt_cannot_see_the_next_character(gated):
    model = build("gelu", "gpt(depth=2, width=16, context=12)", PORTS, task="text", gated=gated)
    tokens = torch.randint(7, (3, 12), generator=torch.Generator().manual_seed(0))
    for place in range(12):
        altered = tokens.clone()
        altered[:, place] = (altered[:, place] + 1) % 7
        moved = (model(altered) != model(tokens)).any(2).any(0)
        assert moved.tolist() == [position >= place for position in range(12)]


def test_a_users_model_that_sees_ahead_is_refused():
    def make(activation, vocabulary, context):
        across = nn.Conv1d(context, context, 1)
        return nn.Sequential(
            nn.Embedding(vocabulary, 8), across, activation(), nn.LazyLinear(vocabulary)
        )

    with pytest.raises(NonlinError, match="sees the characters that it is to predict"):
        build("relu", make, PORTS, task="text")


class Recorder(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = []

    def forward(self, tokens):
        self.seen.append(tokens)
        return torch.zeros(*tokens.shape, 1000)


def test_no_window_spans_two_splits(counting):
    batches = list(counting.batches(Recipe(batch_size=500), seed=0, epoch=1, count=20))
    inputs, targets = (torch.cat(side) for side in zip(*batches, counting.probe(), strict=True))
    assert torch.equal(targets, inputs + 1)
    assert (inputs.min(), targets.max()) == (0, counting.data.train[-1])
    for split, text in [("val", counting.data.validation), ("test", counting.data.test)]:
        model = Recorder()
        scores = counting.evaluate(model, split).scores
        seen = torch.cat(model.seen).flatten().numpy()
        assert np.array_equal(seen, text[: (len(text) - 1) // 9 * 9])
        assert scores == pytest.approx({"loss": math.log(1000), "perplexity": 1000}, rel=1e-5)
    assert counting.data.train[-1] < counting.data.validation[0] < counting.data.test[0] == 900


def test_a_text_shorter_than_the_context_is_refused(counting):
    with pytest.raises(NonlinError, match="too short for a context of 64"):
        task_for(counting.data).check(Recipe())
