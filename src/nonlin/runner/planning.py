"""From a study's settings to its trials. Every mistake is found here, before any training."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nonlin.data import Dataset, load_data
from nonlin.models import ModelSpec, resolve
from nonlin.runner.activations import check_gains, contenders
from nonlin.runner.design import Design, check_size
from nonlin.runner.messages import needs
from nonlin.study import DataSummary, Entry, Trial
from nonlin.study.judging import label_of
from nonlin.study.recipe import Recipe, named_recipe
from nonlin.study.settings import with_setting_names


@dataclass(frozen=True)
class Layout:
    entries: list[Entry]
    """Seed by seed, so that an unfinished study already holds whole comparisons."""
    baseline: str | None
    data: dict[str, DataSummary]
    """By fingerprint."""
    things: dict[str, Any]
    """What workers need, by `messages.needs`."""


def lay_out(design: Design) -> Layout:
    activations = contenders(design.activations)
    identities = {activation.label: activation.identity for activation in activations}
    baseline = design.baseline and label_of(design.baseline, identities, "baseline")
    models = [resolve(model) for model in design.models]
    if any(recipe.get("scale_by_gain") for recipe in design.recipes):
        check_gains(activations)
    runs = len(design.seeds) + design.tune_lr * design.tune_budget
    check_size(len(activations) * len(models) * len(design.data) * len(design.recipes) * runs)

    data_sets = [load_data(**arguments) for arguments in design.data]
    settings = list(_settings(design, models, data_sets))
    entries = {}
    things: dict[str, Any] = {}
    for seed, (model, data, recipe), activation in itertools.product(
        design.seeds, settings, activations
    ):
        trial = Trial(
            activation=activation.identity,
            custom=activation.code is not None,
            model=model.name,
            model_identity=model.identity,
            data=data.name,
            data_fingerprint=data.fingerprint,
            recipe=recipe,
            seed=seed,
            engine=design.engine,
            precision=design.precision,
        )
        # Whatever was listed twice counts once.
        entries[activation.label, trial.key] = Entry(
            label=activation.label, tuned=design.tune_lr, trial=trial
        )
        parts = {"activation": activation.code, "model": model, "data": data}
        things |= {name: parts[role] for role, name in needs(trial).items()}
    summaries = {data.fingerprint: _summary(data) for data in data_sets}
    return Layout(with_setting_names(list(entries.values())), baseline or None, summaries, things)


def _settings(
    design: Design, models: list[ModelSpec], data_sets: list[Dataset]
) -> Iterator[tuple[ModelSpec, Dataset, Recipe]]:
    for data, model, changes in itertools.product(data_sets, models, design.recipes):
        values = dict(changes)
        name = values.pop("name", model.recipe)
        recipe = named_recipe(name, data).with_values(**values)
        model.check(data, recipe)
        yield model, data, recipe


def _summary(data: Dataset) -> DataSummary:
    return DataSummary(
        name=data.name,
        classes=tuple(data.classes),
        train_size=len(data.training_splits()[0].labels),
        test_labels=tuple(data.test.labels.tolist()),
    )
