"""NumPy inputs: large arrays against the usual textbook code, and the cost of a small call."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from timing import best_of, best_of_each, geometric_mean, print_table

import nonlin

Array = NDArray[np.floating]
Function = Callable[[Array], object]

# Each function and its derivative, as reference pages write them.
TEXTBOOK: dict[str, tuple[Function, Function]] = {
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), lambda x: np.exp(-x) / (1 + np.exp(-x)) ** 2),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "relu": (lambda x: np.where(x <= 0, 0, x), lambda x: np.where(x <= 0, 0, 1)),
    "leaky_relu": (lambda x: np.where(x <= 0, 0.01 * x, x), lambda x: np.where(x <= 0, 0.01, 1)),
    "prelu": (lambda x: np.where(x <= 0, 0.25 * x, x), lambda x: np.where(x <= 0, 0.25, 1)),
    "elu": (
        lambda x: np.where(x <= 0, 1.0 * (np.exp(x) - 1), x),
        lambda x: np.where(x <= 0, 1.0 * np.exp(x), 1),
    ),
}  # The identity is left out: its textbook code returns its argument, and so does no work.


def large_arrays(sizes: list[int], names: list[str]) -> None:
    rows, ratios = [], []
    for size in sizes:
        for dtype in "float32", "float64":
            x = np.random.default_rng(0).normal(size=size).astype(dtype)
            for name in names:
                f, row = nonlin.get(name), [name, dtype, f"{size:,}"]
                for ours, theirs in zip((f, f.derivative), TEXTBOOK[name], strict=True):
                    np.testing.assert_allclose(ours(x)[:1000], theirs(x[:1000]), atol=1e-5)
                    our_time, their_time = best_of_each([partial(ours, x), partial(theirs, x)])
                    ratios.append(their_time / our_time)
                    row.append(f"{ratios[-1]:.1f}x")
                rows.append(row)
    print_table(
        ["function", "type", "size", "value", "derivative"], rows, "Speed over textbook NumPy"
    )
    print(f"Geometric mean: {geometric_mean(ratios):.1f}x (target: 4x)\n")


def small_calls(names: list[str]) -> None:
    rows = []
    for kind, x, target in ("float", 0.5, 5), ("array of 8", np.linspace(-2, 2, 8), 20):
        for part in "__call__", "derivative":
            calls = {name: partial(getattr(nonlin.get(name), part), x) for name in names}
            for call in calls.values():
                call()  # writes the function's Python source
            times = {name: best_of(call, seconds=0.004) * 1e6 for name, call in calls.items()}
            slowest = max(times, key=times.__getitem__)
            median = np.median(list(times.values()))
            what = "derivative" if part == "derivative" else "value"
            rows.append(
                [kind, what, f"{median:.1f}", f"{times[slowest]:.1f} ({slowest})", str(target)]
            )
    print_table(["input", "of", "median", "slowest", "target"], rows, "Microseconds a call")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    quick = parser.parse_args().quick
    large_arrays([100_000] if quick else [1_000_000, 10_000_000], ["elu"] if quick else [*TEXTBOOK])
    small_calls([*TEXTBOOK] if quick else nonlin.names())


if __name__ == "__main__":
    main()
