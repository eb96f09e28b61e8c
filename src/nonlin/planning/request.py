"""What a user asked for, checked. Commands, Python and study files all come through here."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from nonlin.errors import NonlinError, check_keys
from nonlin.planning.grids import grid, listed
from nonlin.planning.seeds import seed_design
from nonlin.study import Recipe
from nonlin.study.trial import Engine, Frozen, Precision
from nonlin.study.validation import explaining_bad_settings
from nonlin.tasks.recipes import recipe_name

DATA_OPTIONS = ("task", "target", "image_size", "subset", "skip_unreadable", "layout", "hide_test")

Folded = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Request(Frozen):
    """`nonlin compare --help` describes each setting."""

    activations: Any
    seeds: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(min_length=1)
    """Those of the first look, if there are `looks`."""
    looks: tuple[int, ...] | None
    tune: StrictBool = True
    tune_lr: bool | None = None
    tune_budget: int = Field(9, ge=2, le=15)
    baseline: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    margin: float | None = None
    sweep: dict[str, Any] = Field(default_factory=dict)
    """Values to try for names that may belong to an activation, a model or a recipe."""
    engine: Annotated[Engine, Folded] = "fast"
    fresh: bool = False
    out: Path | None = None

    @property
    def most_seeds(self) -> int:
        return self.looks[-1] if self.looks else len(self.seeds)


class TaskRequest(Request):
    data: list[dict[str, Any]]
    """The arguments of `load_data` for each data set."""
    models: list[Any] = Field(min_length=1)
    """None stands for the task's own."""
    recipe: dict[str, Any]
    """Settings to change; under "name", the recipe to start from if not the usual one."""
    precision: Annotated[Precision, Folded] = "float32"
    keep_models: bool = False


class ExperimentRequest(Request):
    experiment: Any
    metric: str | None = None
    better: str | None = None
    arguments: dict[str, Any]


_SHARED_KEYS = ("max_seeds", *(name for name in Request.model_fields if name != "looks"))
_EXPERIMENT_KEYS = ("experiment", "metric", "better")
_TASK_KEYS = ("data", "model", "models", "recipe", "precision", "keep_models", *DATA_OPTIONS)
KEYS = (*_SHARED_KEYS, *_TASK_KEYS, *Recipe.model_fields, *_EXPERIMENT_KEYS)


def checked_request(settings: Mapping[str, Any]) -> TaskRequest | ExperimentRequest:
    """Check a study's settings, where None means the default."""
    given = {key: value for key, value in settings.items() if value is not None}
    if "experiment" not in given:
        check_keys(settings, KEYS, "A study")
    if "activations" not in given:
        raise NonlinError('A study needs activations, as in activations = ["relu", "gelu"].')
    if given.get("tune") is False and (given.get("tune_lr") or "tune_budget" in given):
        raise NonlinError("Tuning is turned off, so tune_lr and tune_budget do not apply.")
    fields = {key: given[key] for key in Request.model_fields.keys() - {"looks"} if key in given}
    fields |= seed_design(given.get("seeds"), given.get("max_seeds"))
    with explaining_bad_settings():
        if "experiment" in given:
            return ExperimentRequest(**fields, **_experiment_fields(given))
        return TaskRequest(**fields, **_task_fields(given))


def _experiment_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    own = (*_SHARED_KEYS, *_EXPERIMENT_KEYS)
    return {key: given[key] for key in _EXPERIMENT_KEYS if key in given} | {
        "arguments": {key: value for key, value in given.items() if key not in own}
    }


def _task_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    for key in given.keys() & set(_EXPERIMENT_KEYS):
        raise NonlinError(f"{key} goes with an experiment of your own; a task has its own metric.")
    if "model" in given and "models" in given:
        raise NonlinError("model and models are the same setting; give only one of them.")
    return {key: given[key] for key in ("precision", "keep_models") if key in given} | {
        "models": listed(given.get("model", given.get("models"))),
        "data": _data_sets(given),
        "recipe": _recipe(given),
    }


def _data_sets(given: Mapping[str, Any]) -> list[dict[str, Any]]:
    data: Any = given.get("data")
    # A list of arrays is one data set; a list of names is several.
    items = list(data) if isinstance(data, list | tuple) and all(map(_names_data, data)) else [data]
    if not items:
        raise NonlinError("data is an empty list; name at least one data set.")
    shared = {key: given[key] for key in DATA_OPTIONS if key in given}
    data_sets = []
    for item in items:
        table = dict(item) if _is_table(item) else {"source": item}
        check_keys(table, ("source", *DATA_OPTIONS), "A data set")
        if "source" not in table:
            raise NonlinError(
                'A data set needs a source, as in {source = "cifar10", subset = 500}.'
            )
        options = shared | table
        # Only subsets make a grid: two numbers for image_size are a height and a width.
        data_sets += [options | values for values in grid({"subset": options.get("subset")})]
    return data_sets


def _names_data(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) or _is_table(item) or hasattr(item, "test_hidden")


def _is_table(item: Any) -> bool:
    """Tell a table of options from a mapping of arrays."""
    return isinstance(item, dict) and (
        "source" in item or any(isinstance(value, str | int) for value in item.values())
    )


def _recipe(given: Mapping[str, Any]) -> dict[str, Any]:
    recipe = given.get("recipe", {})
    table = dict(recipe) if isinstance(recipe, Mapping) else {"name": recipe}
    if misplaced := sorted(table.keys() & set(KEYS) - Recipe.model_fields.keys()):
        raise NonlinError(f"{misplaced[0]} is not part of a recipe. Put it above the [recipe].")
    check_keys(table, ("name", *Recipe.model_fields), "A recipe")
    for key in table.keys() & given.keys():
        raise NonlinError(f"{key} is given twice: in the recipe, and beside it.")
    axes = table | {key: given[key] for key in Recipe.model_fields if key in given}
    return {key: listed(values) for key, values in axes.items()}


def recipe_grid(axes: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Check each combination now, since the data that the real recipe needs may be slow to load."""
    combinations = grid(axes)
    for values in combinations:
        if "name" in values:
            values["name"] = recipe_name(values["name"])
        Recipe().with_values(**{key: value for key, value in values.items() if key != "name"})
    return combinations
