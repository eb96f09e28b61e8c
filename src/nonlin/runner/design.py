"""A study's settings, checked. The command line, Python and study files all come through here."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator, KeysView, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, field_validator

from nonlin.errors import NonlinError, suggest
from nonlin.study.judging import margin_of
from nonlin.study.recipe import PAPER, Recipe, recipe_name
from nonlin.study.trial import Engine, Frozen, Precision

MOST_TRIALS = 100_000
DATA_OPTIONS = ("image_size", "subset", "skip_unreadable", "layout", "hide_test")


def listed(value: Any) -> list[Any]:
    """Wherever one value may stand, so may a list of values to try."""
    if isinstance(value, list | tuple | range | KeysView | Iterator):
        return list(value)
    return list(value.tolist()) if getattr(value, "ndim", None) == 1 else [value]


def grid(axes: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return every combination of the listed values."""
    values = {name: listed(axis) for name, axis in axes.items()}
    for name, axis in values.items():
        if not axis:
            raise NonlinError(f"{name} is an empty list; give at least one value.")
    check_size(math.prod(map(len, values.values())))
    return [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]


def check_size(trials: int) -> None:
    if trials > MOST_TRIALS:
        raise NonlinError(f"That makes {trials:,} trials; a study has at most {MOST_TRIALS:,}.")


def check_keys(table: Iterable[str], known: Iterable[str], owner: str) -> None:
    known = list(known)
    for key in table:
        if key not in known:
            hint = suggest(str(key).lower(), known) or f" It takes {', '.join(known)}."
            raise NonlinError(f"{owner} has no setting {key!r}.{hint}")


Folded = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Design(Frozen):
    """docs/studies.md describes each setting."""

    activations: Any
    data: list[dict[str, Any]]
    """The arguments of `load_data` for each data set."""
    models: list[Any] = Field(min_length=1)
    recipes: list[dict[str, Any]]
    """Settings to change in each; under "name", the recipe to start from if not the model's."""
    seeds: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field([0, 1, 2, 3, 4], min_length=1)
    tune_lr: bool = False
    tune_budget: int = Field(5, ge=2, le=15)
    baseline: str | None = None
    margin: float | None = None
    """Given in points, and kept as a fraction."""
    engine: Annotated[Engine, Folded] = "fast"
    precision: Annotated[Precision, Folded] = "float32"
    keep_models: bool = False

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, seeds: Any) -> Any:
        if isinstance(seeds, range):
            check_size(len(seeds))
        if isinstance(seeds, list | tuple | range) or getattr(seeds, "ndim", None):
            return listed(seeds)
        if not str(seeds).isdecimal() or int(seeds) < 1:
            raise NonlinError(
                f"seeds cannot be {seeds!r}. Give a count of 1 or more, or a list of seeds."
            )
        check_size(int(seeds))
        return list(range(int(seeds)))

    @field_validator("margin")
    @classmethod
    def _from_points(cls, margin: float | None) -> float | None:
        return None if margin is None else margin_of(margin)


_OWN_KEYS = [name for name in Design.model_fields if name != "recipes"]
KEYS = (*_OWN_KEYS, "model", "recipe", *DATA_OPTIONS, *Recipe.model_fields)


def design_from(settings: Mapping[str, Any]) -> Design:
    """Check a study's settings, where None means the default."""
    check_keys(settings, KEYS, "A study")
    given = {key: value for key, value in settings.items() if value is not None}
    if "activations" not in given:
        raise NonlinError('A study needs activations, as in activations = ["relu", "gelu"].')
    if "model" in given and "models" in given:
        raise NonlinError("model and models are the same setting; give only one of them.")
    if "tune_budget" in given and not given.get("tune_lr"):
        raise NonlinError("tune_budget is the size of the search that tune_lr turns on; give both.")
    fields = {key: given[key] for key in _OWN_KEYS if key in given} | {
        "models": listed(given.get("model", given.get("models", "paper-cnn"))),
        "data": _data_sets(given),
        "recipes": _recipes(given),
    }
    try:
        design = Design.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise NonlinError(
            f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}."
        ) from None
    if design.tune_lr and len({recipe.get("lr") for recipe in design.recipes}) > 1:
        raise NonlinError("tune_lr searches around one lr, so lr cannot also be a list.")
    return design


def _data_sets(given: Mapping[str, Any]) -> list[dict[str, Any]]:
    data = given.get("data", "cifar10")
    # A list of arrays is one data set; a list of names is several.
    several = isinstance(data, list | tuple) and all(map(_names_data, data))
    if several and not data:
        raise NonlinError("data is an empty list; name at least one data set.")
    shared = {key: given[key] for key in DATA_OPTIONS if key in given}
    data_sets = []
    for item in data if several else [data]:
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
    return isinstance(item, str | os.PathLike) or _is_table(item) or hasattr(item, "fingerprint")


def _is_table(item: Any) -> bool:
    """Tell a table of options from a mapping of arrays."""
    return isinstance(item, dict) and (
        "source" in item or any(isinstance(value, str | int) for value in item.values())
    )


def _recipes(given: Mapping[str, Any]) -> list[dict[str, Any]]:
    recipe = given.get("recipe", {})
    if isinstance(recipe, Recipe):
        recipe = {"name": "paper", **recipe.model_dump()}
    table = dict(recipe) if isinstance(recipe, Mapping) else {"name": recipe}
    if misplaced := sorted(table.keys() & set(KEYS) - Recipe.model_fields.keys()):
        raise NonlinError(f"{misplaced[0]} is not part of a recipe. Put it above the [recipe].")
    check_keys(table, ("name", *Recipe.model_fields), "A recipe")
    for key in Recipe.model_fields:
        if key in given and key in table and not isinstance(given["recipe"], Recipe):
            raise NonlinError(f"{key} is given twice: in the recipe, and beside it.")
    recipes = grid(table | {key: given[key] for key in Recipe.model_fields if key in given})
    for values in recipes:  # Now, since the data that the real recipe needs may take long to load.
        recipe_name(values.get("name", "paper"))
        PAPER.with_values(**{key: value for key, value in values.items() if key != "name"})
    return recipes
