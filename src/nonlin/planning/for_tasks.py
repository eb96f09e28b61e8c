"""Planning a study of the built-in tasks."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from nonlin.catalogue.properties import gain_of
from nonlin.errors import NonlinError
from nonlin.models import ModelSpec, resolve
from nonlin.models.own import Pretrained
from nonlin.models.registry import GATED_MODELS, BuiltIn
from nonlin.planning.activations import StudyActivation, parameter_names, swept
from nonlin.planning.grids import argument_grid, check_size, listed
from nonlin.planning.identities import identified_activations, identified_networks
from nonlin.planning.planner import Draft, Planned, as_json, planned, rate_is_tuned
from nonlin.planning.request import TaskRequest, recipe_grid
from nonlin.planning.sweeps import merged, share_out
from nonlin.runner import Runner
from nonlin.study import Recipe, Trial
from nonlin.tasks import TASKS, Task, load_task_data
from nonlin.tasks.recipes import PUBLISHED
from nonlin.training.building import built


class _Setting(NamedTuple):
    task: Task[Any, Any]
    recipe: Recipe
    tuned: tuple[str, ...]


def plan_tasks(request: TaskRequest, activations: list[StudyActivation], runner: Runner) -> Planned:
    # What can be checked without the data is checked before it loads.
    recipe_grid(request.recipe)
    given_models = [_model(model) for model in request.models if model is not None]
    if any(request.recipe.get("scale_by_gain", ())):
        for one in activations:
            if one.layers:
                gain_of(one.layers[-1].with_label(one.label))
    check_size(len(activations) * len(request.seeds))

    data_sets = [load_task_data(**arguments) for arguments in request.data]
    pairs = [
        (data, model)
        for data in data_sets
        for model in given_models or [resolve(TASKS[data.task].usual_model(data))]
    ]
    sweep = share_out(
        request.sweep,
        {
            "activation": parameter_names(activations),
            "model": {name for _, model in pairs for name in model.defaults} - {"frequency"},
            "recipe": Recipe.model_fields,
        },
    )
    activations = swept(activations, sweep["activation"])
    recipes = recipe_grid(merged(request.recipe, sweep["recipe"]))
    models = {model: _variants(model, sweep["model"]) for _, model in pairs}
    networks = sum(len(models[model]) for _, model in pairs)
    check_size(len(activations) * networks * len(recipes) * request.most_seeds)

    tasks = [TASKS[data.task](data, one) for data, model in pairs for one in models[model]]
    rates = list({values["lr"] for values in recipes if "lr" in values})
    settings = [_setting(request, task, values, rates) for task in tasks for values in recipes]
    activations = identified_activations(runner, activations)
    by_data = {task.data.fingerprint: task for task in tasks}
    notes = list(_unfit(list(by_data.values()), activations))
    drafts = [
        _draft(request, setting, activation)
        for setting, activation in itertools.product(settings, activations)
        if not why_unfit(setting.task, activation)
    ]
    if notes and len({draft.activation.label for draft in drafts}) < 2:
        raise NonlinError(f"{' '.join(notes)} That leaves nothing to compare.")
    data = {fingerprint: task.summary() for fingerprint, task in by_data.items()}
    _try_building(drafts)
    return planned(request, identified_networks(runner, drafts), data, tuple(notes))


def _model(model: Any) -> ModelSpec:
    """A table, such as {name = "mlp", depth = [2, 4]}, gives a model with its arguments."""
    if not isinstance(model, Mapping):
        return resolve(model)
    if "name" not in model:
        raise NonlinError('A model\'s table needs a name, as in {name = "mlp", depth = [2, 4]}.')
    return resolve(model["name"]).with_arguments({k: v for k, v in model.items() if k != "name"})


def _variants(model: ModelSpec, sweep: Mapping[str, Any]) -> list[ModelSpec]:
    own = {name: listed(values) for name, values in sweep.items() if name in model.defaults}
    return [model.with_arguments(values) for values in argument_grid(merged(model.arguments, own))]


def _setting(
    request: TaskRequest,
    task: Task[Any, Any],
    values: dict[str, Any],
    rates: list[Any],
) -> _Setting:
    name = values.get("name")
    recipe = task.recipe(name).with_values(**{k: v for k, v in values.items() if k != "name"})
    task.check(recipe)
    tuned = ["lr"] * rate_is_tuned(request, rates, by_default=name not in PUBLISHED)
    if request.tune and name not in PUBLISHED:
        tuned += [key for key in task.tuned if key not in values and getattr(recipe, key)]
    return _Setting(task, recipe, tuple(tuned))


def why_unfit(task: Task[Any, Any], activation: StudyActivation) -> str | None:
    # A gate multiplies two branches, and one fit layer is enough.
    reasons = [task.why_unfit(layer) for layer in activation.layers]
    return reasons[0] if reasons and all(reasons) and not activation.gated else None


def _unfit(tasks: list[Task[Any, Any]], activations: list[StudyActivation]) -> Iterator[str]:
    for task in tasks:
        for activation in activations:
            if reason := why_unfit(task, activation):
                yield f"{activation.label} is unfit for {task.data.name}, and is not run: {reason}."


def _draft(request: TaskRequest, setting: _Setting, activation: StudyActivation) -> Draft:
    task, model = setting.task, setting.task.model
    if activation.gated and not model.takes_gates:
        raise NonlinError(
            f"{activation.label} is a gate, and needs layers with two branches. "
            f"The models that have them are {', '.join(GATED_MODELS)}; {model.name} has not."
        )
    if len(activation.layers) > 1 and isinstance(model, Pretrained):
        raise NonlinError(
            f"{activation.label} differs from layer to layer, which needs a function that builds "
            f"the model. {model.name} is built already."
        )
    trial = Trial(
        task=task.name,
        **activation.trial_fields(),
        model=model.name,
        model_identity=model.identity if isinstance(model, BuiltIn) else "",
        arguments=as_json(model.arguments, model.name),
        data=task.data.name,
        data_fingerprint=task.data.fingerprint,
        recipe=setting.recipe,
        seed=request.seeds[0],
        engine=request.engine,
        precision=request.precision,
    )
    shared = {"model": model, "data": task.data, "activation": activation.code, "sources": None}
    return Draft(activation, trial, setting.tuned, shared)


def _try_building(drafts: list[Draft]) -> None:
    """Find the arguments that a built-in model cannot be built with, such as too many heads."""
    distinct = {
        (
            draft.shared["model"],
            draft.trial.data_fingerprint,
            len(draft.trial.first_layers),
        ): draft
        for draft in drafts
    }
    for _, trial, _, shared in distinct.values():
        if (model := shared["model"]).built_in and (model.arguments or trial.first_layers):
            task = TASKS[trial.task](shared["data"], model)
            plain = trial.with_changes(activation="tanh", recipe=Recipe())
            with built(plain, type(task), model, None, task.ports):
                pass
