"""A study as it was asked for. Importing this is quick, so that a worker can start at once."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from nonlin.errors import NonlinError
from nonlin.files import user_path
from nonlin.runner.local import LocalPool
from nonlin.runner.pool import Pool
from nonlin.training.devices import devices

if TYPE_CHECKING:
    from nonlin.study import Results

PathLike: TypeAlias = str | os.PathLike[str]

PAPER_ACTIVATIONS = (
    "relu", "spline", "swish", "elu", "gelu", "softsign", "selu", "tanh", "softplus", "sigmoid",
)  # fmt: skip

_MOST_WORKERS = 4096


@dataclass(frozen=True)
class Request:
    settings: Mapping[str, Any]
    out: Path | None
    command: str

    @classmethod
    def for_paper(cls, settings: Mapping[str, Any], out: PathLike | None, command: str) -> Request:
        fixed = {"activations": PAPER_ACTIVATIONS, "data": "cifar10", "recipe": "paper"}
        return cls({**settings, **fixed}, Path(out or "runs/reproduce"), command)

    @classmethod
    def from_file(cls, file: PathLike, out: PathLike | None, command: str) -> Request:
        from nonlin.runner.study_file import read_study

        settings = read_study(user_path(file))
        own = settings.pop("out", Path("runs", Path(file).stem))
        return cls(settings, Path(out or own), command)

    def run(
        self,
        *,
        workers: int | None = None,
        device: str = "auto",
        ray: str | None = None,
        progress: bool = True,
    ) -> Results:
        with _pool(workers, str(device).strip().lower(), ray) as pool:
            pool.warm_up()
            from nonlin.runner.conduct import conduct

            return conduct(self, pool, quiet=not progress)


def _pool(workers: int | None, device: str, ray: str | None) -> Pool:
    if workers is not None and workers not in range(1, _MOST_WORKERS + 1):
        raise NonlinError(f"workers cannot be {workers!r}. Give 1 to {_MOST_WORKERS}.")
    if ray is None:
        if device != "auto":  # A worker finds that out, since it may mean importing PyTorch.
            devices(device)
        return LocalPool(device, workers)
    try:
        from nonlin.runner.cluster import RayPool
    except ModuleNotFoundError:
        raise NonlinError("Running on a cluster needs Ray: pip install ray.") from None
    return RayPool(ray, device, workers)
