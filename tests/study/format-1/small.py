from torch import nn


def build(activation):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 8), activation(8), nn.Linear(8, 10))
