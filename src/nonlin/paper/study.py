"""The paper's study: ten activations on CIFAR-10, all under one recipe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nonlin.driver.launch import PathLike, launch, python_call

if TYPE_CHECKING:
    from nonlin.driver.results import Results
    from nonlin.report.table import Table
    from nonlin.study.comparison import Comparison

ACTIVATIONS = (
    "relu", "spline", "swish", "elu", "gelu", "softsign", "selu", "tanh", "softplus", "sigmoid",
)  # fmt: skip


def reproduce(
    *,
    seeds: int | Sequence[int] = 5,
    epochs: int | None = None,
    out: PathLike | None = None,
    engine: str | None = None,
    precision: str | None = None,
    keep_models: bool | None = None,
    fresh: bool | None = None,
    **where: Any,
) -> Results:
    """Run the paper's study. `where` takes `compare`'s workers, device, ray and progress."""
    settings = {
        "seeds": seeds,
        "epochs": epochs,
        "engine": engine,
        "precision": precision,
        "keep_models": keep_models,
        "fresh": fresh,
        "out": out,
    }
    command = python_call("reproduce", **settings)
    return launch(paper_settings(**settings), command, paper_tables, **where)


def paper_settings(**settings: Any) -> dict[str, Any]:
    fixed = {"activations": ACTIVATIONS, "data": "cifar10", "model": "paper-cnn", "recipe": "paper"}
    return settings | fixed | {"out": settings.get("out") or "runs/reproduce"}


def paper_tables(comparison: Comparison) -> list[Table]:
    """Table 1 and the claims, if the comparison is the paper's."""
    from nonlin.paper.tables import tables  # Late, so that a study's first worker starts sooner.

    return tables(comparison)
