"""`f.module()` beside stock PyTorch in a physics-informed loss, which needs f″ and so f‴."""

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


def step(model: nn.Module, points: Tensor) -> None:
    """The weights' gradients of Helmholtz's residual."""
    points = points.clone().requires_grad_()
    value = model(points)[:, 0]
    (slope,) = grad(value.sum(), points, create_graph=True)
    laplacian = sum(grad(slope[:, i].sum(), points, create_graph=True)[0][:, i] for i in range(2))
    model.zero_grad()
    (laplacian + value).square().mean().backward()


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=512)
    parser.add_argument("--width", type=int, default=64)
    args = parser.parse_args()
    points, rows = torch.rand(args.points, 2), []
    for spec, peer in {"tanh": STOCK["tanh"], "gelu": STOCK["gelu"], **TYPED}.items():
        ours = nonlin.get(spec).module
        pairs = (nn.Linear, partial(Function, peer)), (nn.Linear, ours), (Linear, ours)
        steps = [partial(step, network(*pair, args.width), points) for pair in pairs]
        stock, *others = best_of_each(steps, rounds=60, seconds=0)
        rows.append([spec, 1e3 * stock, *(stock / seconds for seconds in others)])
    print_table(["Activation", "Stock, ms", "Speed-up", "With layers.Linear too"], rows)


if __name__ == "__main__":
    main()
