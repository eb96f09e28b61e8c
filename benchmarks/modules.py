"""`f.module()` beside stock PyTorch, forward and backward, on large and small tensors."""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from timing import best_of_each, geometric_mean, print_table
from torch import Tensor, nn

import nonlin
from nonlin.nn.custom import Function

Layer = Callable[[Tensor], Tensor]
Shape = tuple[int, ...]

SHAPES = [(10**5,), (7, 211, 199), (10**6,), (37, 53, 29, 31), (10**7,)]


def spline(x: Tensor) -> Tensor:
    return torch.where(x < 0, 0.01 * x * x, torch.where(x < 1, x, 0.1 * (x - 1) + 1))


STOCK: dict[str, Layer] = {
    "relu": nn.ReLU(),
    "sigmoid": nn.Sigmoid(),
    "tanh": nn.Tanh(),
    "elu": nn.ELU(),
    "selu": nn.SELU(),
    "softplus": nn.Softplus(),
    "softsign": nn.Softsign(),
    "swish": nn.SiLU(),
    "gelu": nn.GELU(),
    "spline": Function(spline),
    "mish": nn.Mish(),
}
TYPED: dict[str, Layer] = {
    "x * tanh(softplus(x))": lambda x: x * torch.tanh(nn.functional.softplus(x)),
    "x * erf(softplus(x))": lambda x: x * torch.erf(nn.functional.softplus(x)),
    "max(x, 0) + 0.1 * sin(x)": lambda x: x.clamp(min=0) + 0.1 * torch.sin(x),
}


def both_ways(layer: Layer, x: Tensor, upstream: Tensor | None) -> None:
    y = layer(x)
    torch.autograd.grad(y.sum() if upstream is None else y, x, upstream)


def seconds(spec: str, peer: Layer, size: Shape, rounds: int, summed: bool = False) -> list[float]:
    """Our time and the peer's."""
    x = torch.randn(size, requires_grad=True)
    upstream = None if summed else torch.randn(size)
    layers = nonlin.get(spec).module(), peer
    return best_of_each([partial(both_ways, one, x, upstream) for one in layers], rounds=rounds)


def speedups(
    peers: dict[str, Layer], sizes: list[Shape], rounds: int, summed: bool, title: str
) -> None:
    table = {}
    for spec, peer in peers.items():
        times = (seconds(spec, peer, size, rounds, summed) for size in sizes)
        table[spec] = [theirs / ours for ours, theirs in times]
    header = ["Activation", *("×".join(f"{side:,}" for side in size) for size in sizes)]
    print_table(header, ([spec, *ratios] for spec, ratios in table.items()), title)
    every = [ratio for ratios in table.values() for ratio in ratios]
    print(f"Geometric mean {geometric_mean(every):.2f}x, least {min(every):.2f}x.\n")


def small_tensors(peers: dict[str, Layer], rounds: int) -> None:
    rows = []
    for spec, peer in peers.items():
        ours, theirs = (1e6 * time for time in seconds(spec, peer, (256,), rounds))
        rows.append([spec, ours, theirs, ours - theirs])
    print_table(["Activation", "nonlin", "Stock", "Extra"], rows, "256 elements, microseconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--summed", action="store_true", help="differentiate y.sum()")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    parser.add_argument("--quick", action="store_true", help="check that the script runs")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    sizes, rounds = (SHAPES[:1], 1) if args.quick else (SHAPES, 4)
    stock = dict(list(STOCK.items())[:2]) if args.quick else STOCK
    print(f"Threads: {args.threads}")
    speedups(stock, sizes, rounds, args.summed, "Speed-up over stock PyTorch")
    small_tensors(stock, rounds)
    if not (args.quick or args.no_compile):
        compiled = {text: torch.compile(typed, dynamic=False) for text, typed in TYPED.items()}
        speedups(compiled, sizes[2::2], rounds, args.summed, "Speed-up over torch.compile")


if __name__ == "__main__":
    main()
