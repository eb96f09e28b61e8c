"""The peer of the training benchmarks: the same networks and recipes in stock PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nonlin.data import Dataset
from nonlin.models import resolve
from nonlin.nn.custom import Function
from nonlin.nn.execution import execution
from nonlin.nn.layers import Dropout
from nonlin.study import Recipe, Trial
from nonlin.tasks import TaskData
from nonlin.tasks.classification import Classification


def spline(x: Tensor) -> Tensor:
    return torch.where(x >= 1, 0.1 * x + 0.9, torch.where(x >= 0, x, 0.01 * x.square()))


def trial_of(activation: str, model: str, data: TaskData, recipe: Recipe) -> Trial:
    return Trial(
        task=data.task,
        activation=activation,
        formula=activation,
        model=model,
        model_identity=model,
        data=data.name,
        data_fingerprint=data.fingerprint,
        recipe=recipe,
        seed=0,
    )


def stock_network(activation: str, model: str, data: Dataset) -> nn.Module:
    """Channels-last, with PyTorch's activation and dropout. Run it in the reference engine."""
    function = spline if activation == "spline" else getattr(F, activation.replace("swish", "silu"))
    input_shape, classes, _ = Classification(data, resolve(model)).ports
    network = resolve(model).build(lambda *_, **__: Function(function), input_shape, len(classes))
    with_stock_dropout(network)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


def with_stock_dropout(network: nn.Module) -> nn.Module:
    for path, module in list(network.named_modules()):
        if isinstance(module, Dropout):
            network.set_submodule(path, nn.Dropout(module.p))
    return network


def stock_trial(activation: str, model: str, data: Dataset, recipe: Recipe) -> float:
    """Train, validate each epoch and test. Return the accuracy.

    It does no augmentation, diagnostics or bookkeeping, which is to its advantage.
    """
    network = stock_network(activation, model, data)
    (images, labels), validation, test = (
        (torch.tensor(split.images), torch.tensor(split.labels))
        for split in (*data.training_splits(), data.test)
    )
    optimizer = _optimizer(network, recipe)

    @torch.no_grad()
    def accuracy(images: Tensor, labels: Tensor) -> float:
        network.eval()
        batches = torch.split(images, recipe.batch_size)
        guesses = torch.cat([network(_scaled(batch)).argmax(1) for batch in batches])
        return (guesses == labels).float().mean().item()

    with execution("reference"):
        for _ in range(recipe.epochs):
            network.train()
            for batch in torch.split(torch.randperm(len(labels)), recipe.batch_size):
                optimizer.zero_grad()
                loss = F.cross_entropy(network(_scaled(images[batch])), labels[batch])
                torch.autograd.backward(loss)
                optimizer.step()
            accuracy(*validation)
        return accuracy(*test)


def _optimizer(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    parameters, rate, decay = network.parameters(), recipe.lr, recipe.weight_decay
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, recipe.momentum, weight_decay=decay, fused=True)
    kind = torch.optim.Adam if recipe.optimizer == "adam" else torch.optim.AdamW
    return kind(parameters, rate, weight_decay=decay, fused=True)


def _scaled(images: Tensor) -> Tensor:
    return images.permute(0, 3, 1, 2) / 255
