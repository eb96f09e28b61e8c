"""Planning a study of the user's own experiment."""

from dataclasses import replace

from nonlin.errors import NonlinError
from nonlin.planning.activations import StudyActivation, parameter_names, swept
from nonlin.planning.grids import argument_grid, check_size, listed
from nonlin.planning.identities import identified_activations
from nonlin.planning.planner import Draft, Planned, as_json, planned, rate_is_tuned
from nonlin.planning.request import ExperimentRequest
from nonlin.planning.sweeps import merged, share_out
from nonlin.runner import Runner
from nonlin.stats import metric_named
from nonlin.study import Trial
from nonlin.tasks.experiment import NAME, Experiment
from nonlin.usercode.references import split_call


def plan_experiment(
    request: ExperimentRequest, activations: list[StudyActivation], runner: Runner
) -> Planned:
    metric, code = metric_named(request.metric, request.better), request.experiment
    code, typed = split_call(code) if isinstance(code, str) else (code, {})
    experiment = Experiment.of(code, metric)
    for one in activations:
        if one.gated:
            raise NonlinError(
                f"{one.label} is a gate, and needs layers with two branches. Build those in "
                f"{experiment.name} with nonlin.nn.Gated(activation), and name plain functions."
            )
    names = {"activation": parameter_names(activations), NAME: experiment.defaults}
    sweep = share_out(request.sweep, names)
    axes = merged(merged(typed, request.arguments), {k: listed(v) for k, v in sweep[NAME].items()})
    experiment.check_arguments(list(axes))
    if request.tune_lr and experiment.usual_rate is None:
        raise NonlinError(f"{experiment.name} has no argument lr, so its rate cannot be tuned.")

    combinations = argument_grid(axes)
    rates = list({repr(values["lr"]) for values in combinations if "lr" in values})
    rate = {"lr": experiment.usual_rate} if experiment.usual_rate else {}
    tuned = ("lr",) * (bool(rate) and rate_is_tuned(request, rates))
    activations = swept(activations, sweep["activation"])
    check_size(len(activations) * len(combinations) * request.most_seeds)

    activations = identified_activations(runner, activations)
    drafts = []
    for values in combinations:
        bound = replace(experiment, arguments=values)
        for activation in activations:
            trial = Trial(
                task=NAME,
                **activation.trial_fields(),
                model=experiment.name,
                model_identity=experiment.identity,
                arguments=as_json(rate | values, experiment.name),
                data="",
                data_fingerprint=experiment.fingerprint,
                recipe=None,
                seed=request.seeds[0],
                engine=request.engine,
            )
            shared = {"experiment": bound, "activation": activation.code}
            drafts.append(Draft(activation, trial, tuned, shared))
    return planned(request, drafts, {experiment.fingerprint: experiment.summary()})
