"""Small models, written the ways people write them. They live in a file so that they pickle."""

import copy
import pickle

import torch
import torch.nn.functional as F
from torch import nn


def mlp(*activations):
    """Linear layers of width 4, each followed by the next activation."""
    return nn.Sequential(*(layer for act in activations for layer in (nn.Linear(4, 4), act)))


class TwoLayers(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(4, 6), nn.Linear(6, 3)

    def with_hidden(self, function, x):
        """What the model would compute with this hidden activation."""
        return self.last(function(self.first(x)))


class Functional(TwoLayers):
    def forward(self, x):
        return self.last(F.relu(self.first(x)))


class Holding(TwoLayers):
    def __init__(self, act):
        super().__init__()
        self.act = act

    def forward(self, x):
        return self.last(self.act(self.first(x)))


class Bottleneck(nn.Module):
    """One in-place ReLU, called at two widths."""

    def __init__(self):
        super().__init__()
        self.narrow, self.norm = nn.Conv2d(6, 3, 1), nn.BatchNorm2d(3)
        self.widen = nn.Conv2d(3, 6, 3, padding=1)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        identity = x
        out = self.norm(self.narrow(x))
        out = self.relu(out)
        out = self.widen(out)
        out += identity
        return self.relu(out)


class SqueezeExcite(nn.Module):
    def __init__(self, gate):
        super().__init__()
        self.fc = nn.Sequential(nn.Conv2d(6, 2, 1), nn.ReLU(), nn.Conv2d(2, 6, 1), gate)

    def forward(self, x):
        scale = self.fc(x.mean((2, 3), keepdim=True))
        return x * scale.expand_as(x)


class GatedBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate_proj, self.up_proj = nn.Linear(4, 6), nn.Linear(4, 6)
        self.down_proj, self.act_fn = nn.Linear(6, 4), nn.SiLU()

    def forward(self, x):
        return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))


class Swish(nn.Module):
    def forward(self, x):
        return x * torch.sigmoid(x)


class Snake(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.frequency = nn.Parameter(torch.ones(channels))

    def forward(self, x):
        wave = torch.sin(self.frequency * x)
        return x + wave * wave / self.frequency


def fates(changes):
    """The paths that changed, were kept, and were missed."""
    groups = (changes.changed, changes.kept, changes.missed)
    return tuple([entry.path for entry in group] for group in groups)


def clones(model):
    """The model after each of the ways in which it gets copied."""
    return [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
