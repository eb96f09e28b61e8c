"""`f.module()` beside stock PyTorch in losses that hold second and third derivatives."""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from modules import STOCK, TYPED
from timing import as_a_worker, best_of_each, print_table
from torch import Tensor, nn
from torch.autograd import grad

import nonlin
from nonlin.nn.custom import Function
from nonlin.nn.layers import Linear


def network(dense: type[nn.Linear], activation: Callable[[], nn.Module], width: int) -> nn.Module:
    torch.manual_seed(0)
    hidden = [part for inputs in (2, width, width) for part in (dense(inputs, width), activation())]
    return nn.Sequential(*hidden, dense(width, 1))


def step(model: nn.Module, points: Tensor, order: int = 2) -> None:
    """The weights' gradients of the value plus a derivative of this order along each axis."""
    points = points.clone().requires_grad_()
    value = model(points)[:, 0]
    derivatives = grad(value.sum(), points, create_graph=True)[0].unbind(1)
    for _ in range(order - 1):
        derivatives = tuple(
            grad(one.sum(), points, create_graph=True)[0][:, i] for i, one in enumerate(derivatives)
        )
    model.zero_grad()
    sum(derivatives, value).square().mean().backward()


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=512)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=60)
    args = parser.parse_args()
    points, rows = torch.rand(args.points, 2), []
    for spec, peer in {"tanh": STOCK["tanh"], "gelu": STOCK["gelu"], **TYPED}.items():
        ours = nonlin.get(spec).module
        pairs = (nn.Linear, partial(Function, peer)), (nn.Linear, ours), (Linear, ours)
        for order in 2, 3:
            models = [network(dense, make, args.width) for dense, make in pairs]
            steps = [partial(step, model, points, order) for model in models]
            stock, *others = best_of_each(steps, rounds=args.rounds, seconds=0)
            rows.append([spec, order, 1e3 * stock, *(stock / seconds for seconds in others)])
    print_table(["Activation", "Order", "Stock, ms", "Speed-up", "With layers.Linear too"], rows)


if __name__ == "__main__":
    main()
