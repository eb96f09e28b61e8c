"""Studies from Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonlin.runner.request import PathLike, Request

if TYPE_CHECKING:
    from nonlin.study import Results


def compare(
    activations: Any,
    data: Any = "cifar10",
    model: Any = "paper-cnn",
    *,
    seeds: int | Sequence[int] = 5,
    out: PathLike | None = None,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Train each activation with each seed, store the results, and write the report.

    The same call again runs only what is missing. A list in place of `data`, `model` or a
    recipe's setting tries each value.

    Args:
        activations: Names, formulas, `Activation`s, or your own modules, classes or functions;
            or a mapping from labels to those.
        data: Whatever `load_data` takes.
        model: A built-in's name, `"file.py:function"`, a factory, or a model to fine-tune.
        seeds: A count, or the seeds themselves.
        out: The results folder; by default `runs/MODEL-DATA`.
        workers: How many trials run at once; by default, what the cores and memory allow.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        ray: The address of a Ray cluster to run on.
        progress: Whether to show progress.
        settings: `recipe` and any of its settings, such as `epochs` or `lr`; `tune_lr`,
            `tune_budget`, `baseline`, `margin` (in points), `engine`, `precision`,
            `keep_models`, `image_size`, `subset`, `layout`, `hide_test` and `skip_unreadable`.
    """
    settings = {"data": data, "model": model, "seeds": seeds, **settings}
    command = _call("compare", activations, **settings, out=out)
    request = Request({"activations": activations, **settings}, Path(out) if out else None, command)
    return request.run(workers=workers, device=device, ray=ray, progress=progress)


def reproduce(
    *,
    seeds: int | Sequence[int] = 5,
    epochs: int | None = None,
    out: PathLike | None = None,
    engine: str | None = None,
    precision: str | None = None,
    keep_models: bool | None = None,
    **where: Any,
) -> Results:
    """Run the paper's study. `where` takes `compare`'s workers, device, ray and progress."""
    settings = {
        "seeds": seeds,
        "epochs": epochs,
        "engine": engine,
        "precision": precision,
        "keep_models": keep_models,
    }
    return Request.for_paper(settings, out, _call("reproduce", **settings, out=out)).run(**where)


def run(file: PathLike, *, out: PathLike | None = None, **where: Any) -> Results:
    """Run the study in a TOML file. `where` takes `compare`'s workers, device, ray and progress."""
    return Request.from_file(file, out, _call("run", file, out=out)).run(**where)


def _call(function: str, /, *arguments: Any, **options: Any) -> str:
    named = [f"{name}={_shown(value)}" for name, value in options.items() if value is not None]
    return f"nonlin.{function}({', '.join([*map(_shown, arguments), *named])})"


def _shown(value: Any) -> str:
    """Write an argument as it was typed, or else name it. Arrays are never spelled out."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, str | int | float | range | None):
        return repr(value)
    if isinstance(value, list | tuple) and len(value) <= 200:
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_shown(item)}' for key, item in value.items())}}}"
    if isinstance(spec := getattr(value, "spec", None), str):
        return repr(spec)
    return str(getattr(value, "__name__", f"<{type(value).__name__}>"))
