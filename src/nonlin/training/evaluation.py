"""Scoring a model on a split."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.study.trial import Precision
from nonlin.training.conditions import autocast
from nonlin.training.examples import Examples

_MOST_CLASSES_WITHOUT_TOP5 = 10
# On a CPU, a batch's widest layers should stay in the cache; a card wants much work per launch.
_PIXELS_PER_BATCH = 64 * 32 * 32
_PIXELS_PER_BATCH_ON_A_CARD = 1024 * 32 * 32
_LARGEST_BATCH = 1024


class Scores(NamedTuple):
    loss: float
    accuracy: float
    top5: float | None
    predictions: Tensor


@torch.no_grad()
def evaluate(model: nn.Module, examples: Examples, precision: Precision) -> Scores:
    model.eval()
    losses, leaders = [], []
    for inputs, labels in examples.in_order(_batch_size(examples)):
        with autocast(precision, examples.device):
            scores = model(inputs).float()
        losses.append(F.cross_entropy(scores, labels, reduction="none"))
        many = scores.shape[1] > _MOST_CLASSES_WITHOUT_TOP5
        leaders.append(scores.topk(5).indices if many else scores.argmax(1, keepdim=True))
    ranked = torch.cat(leaders)
    hits = ranked == examples.labels[:, None]
    return Scores(
        loss=torch.cat(losses).cpu().double().mean().item(),
        accuracy=int(hits[:, 0].sum()) / len(examples),
        top5=int(hits.sum()) / len(examples) if many else None,
        predictions=ranked[:, 0].cpu(),
    )


def _batch_size(examples: Examples) -> int:
    pixels = _PIXELS_PER_BATCH if examples.device.type == "cpu" else _PIXELS_PER_BATCH_ON_A_CARD
    return min(max(pixels // examples.pixels, 2), _LARGEST_BATCH)
