"""Studies from Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from nonlin.driver.launch import PathLike, launch, launch_search, python_call
from nonlin.files import user_path
from nonlin.paper import paper_tables

if TYPE_CHECKING:
    from nonlin.driver.found import Found
    from nonlin.driver.results import Results
    from nonlin.suite.scorecard import Leaderboard, Scorecard


def compare(
    activations: Any,
    data: Any = None,
    model: Any = None,
    *,
    seeds: int | str | Sequence[int] | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Tune each activation, train it with each seed, store the results, and write the report.

    The same call again runs only what is missing. A list in place of `data`, `model` or a
    recipe's setting tries each value.

    Args:
        activations: Names, formulas, `Activation`s, or your own modules, classes or functions;
            or a mapping from labels to those.
        data: "helmholtz", "burgers", or whatever `load_data` takes. By default, "cifar10".
        model: A built-in's name, `"file.py:function"`, a factory, or a model to fine-tune. Text
            may end in arguments, as in `"mlp(depth=8)"`. By default, the task's own.
        seeds: "auto" to add seeds until the verdicts are decided, a count, or the seeds
            themselves. By default, the five that "auto" starts with.
        out: The results folder; by default `runs/MODEL-DATA`.
        workers: How many trials run at once; by default, what the cores and memory allow.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        ray: The address of a Ray cluster to run on.
        progress: Whether to show progress.
        settings: `task`, `target` and the other options of `load_data`; `recipe` and any of its
            settings, such as `epochs`, `steps` or `lr`; `sweep`, `tune`, `tune_lr`, `tune_budget`,
            `max_seeds`, `baseline`, `margin`, `engine`, `precision`, `keep_models` and `fresh`.
            Or `experiment`, a training function of your own, with its `metric` and arguments.
    """
    settings = {"data": data, "model": model, "seeds": seeds, **settings, "out": out}
    return launch(
        {"activations": activations, **settings},
        python_call("compare", activations, **settings),
        paper_tables,
        workers=workers,
        device=device,
        ray=ray,
        progress=progress,
    )


def search(
    start: Any = None,
    data: Any = None,
    model: Any = None,
    *,
    trials: int | None = None,
    minutes: float | None = None,
    baseline: Any = None,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Found:
    """Search for a short formula that is better than every baseline.

    The same call again runs only what is missing.

    Args:
        start: A name, formula or `Activation` to vary. Without one, any short formula may be tried.
        trials: The runs of candidates, short or full; 100 by default. Tuning the baselines and
            judging the finalists come on top.
        minutes: The time for those runs.
        baseline: One or several activations, as `compare` takes them. By default, `start` and the
            task's usual two.
        settings: `finalists`, `seeds`, `short`, `parallel` and `search_seed`. These and all other
            arguments are as for `compare`, with one value for each.
    """
    budget = {"trials": trials, "minutes": minutes, "baseline": baseline}
    settings = {"start": start, "data": data, "model": model, **budget, **settings}
    where = {"workers": workers, "device": device, "ray": ray, "progress": progress}
    return launch_search(settings, python_call("search", **settings), paper_tables, **where)


def run(
    file: PathLike, *, out: PathLike | None = None, fresh: bool = False, **where: Any
) -> Results:
    """Run the study in a TOML file. `where` takes `compare`'s workers, device, ray and progress."""
    settings = file_settings(file, out=out, fresh=fresh)
    return launch(settings, python_call("run", file, out=out), paper_tables, **where)


@overload
def bench(activations: None = None, tasks: str | Sequence[str] | None = None) -> Leaderboard: ...
@overload
def bench(
    activations: Any, tasks: str | Sequence[str] | None = None, **options: Any
) -> Scorecard: ...
def bench(
    activations: Any = None, tasks: str | Sequence[str] | None = None, **options: Any
) -> Scorecard | Leaderboard:
    """Score activations on the suite, against stored results. With none, give the leaderboard.

    Only what is not stored is trained, and the same call again runs only what is missing.

    Args:
        activations: As in `compare`.
        tasks: Some of "images", "text", "table", "field" and "pde". By default, all five.
        options: `seeds` is "auto" to go from five to ten where a verdict is undecided, or a count
            up to ten. `out` is the results folder, by default `runs/bench`. `fresh`, `workers`,
            `device`, `ray` and `progress` are as in `compare`.
    """
    from nonlin.suite.scoring import bench

    shown = {name: options.get(name) for name in ("seeds", "out")}
    command = python_call("bench", activations, tasks=tasks, **shown)
    return bench(activations, tasks, options, command)


def load(path: PathLike, *, everything: bool = False) -> Results:
    """Read the study that was last run in a folder, finished or not.

    With `everything`, trials that earlier commands left in the folder are included too.
    """
    from nonlin.driver.found import Found
    from nonlin.driver.results import Results
    from nonlin.study import read_study

    study = read_study(path, everything=everything)
    return (Found if study.search else Results).of(study, paper_tables)


def file_settings(file: PathLike, **overriding: Any) -> dict[str, Any]:
    from nonlin.planning.study_file import read_study_file

    return read_study_file(user_path(file)) | {k: v for k, v in overriding.items() if v}
