"""Having workers build the user's code, to learn what it is before any stored trial is reused."""

import uuid
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TypeVar

from nonlin.models import ModelSpec
from nonlin.planning.activations import StudyActivation
from nonlin.planning.planner import Draft
from nonlin.runner import Job, Runner
from nonlin.tasks import TASKS
from nonlin.training.jobs import Identified, identify_activation, identify_network
from nonlin.usercode.identity import code_identity

Key = TypeVar("Key", bound=Hashable)

# With this activation, the user's model gets the identity that all its trials share.
_STAND_IN = {"activation": "tanh", "first_layers": (), "custom": False}


def identified_activations(
    runner: Runner, activations: list[StudyActivation]
) -> list[StudyActivation]:
    """Hash the user's own activations by what they do, or by their code if they cannot run."""
    jobs = {
        one.code: Job("", identify_activation, shared={"activation": one.code})
        for one in activations
        if one.code
    }
    found = _run(runner, jobs)
    return [
        replace(one, code_hash=found[one.code].identity) if one.code and one.code in found else one
        for one in activations
    ]


def identified_networks(runner: Runner, drafts: list[Draft]) -> list[Draft]:
    """Build each network that holds the user's code, which finds its faults and its identity."""
    jobs: dict[tuple[ModelSpec, str, str | None], Job] = {}
    for activation, trial, _, shared in drafts:
        model = shared["model"]
        ports = TASKS[trial.task](shared["data"], model).ports
        probes = {
            activation.label: (trial, activation.code),
            None: (trial.with_changes(**_STAND_IN), None),
        }
        for label, (probed, code) in probes.items():
            if code or not model.built_in:
                own, parts = {"trial": probed, "ports": ports}, {"model": model, "activation": code}
                jobs[model, trial.data_fingerprint, label] = Job("", identify_network, own, parts)
    found = _run(runner, jobs)
    # A network that raised an error is unknown, and so no stored trial can stand for it.
    unknown = Identified(f"unknown {uuid.uuid4().hex}", {})

    def identified(draft: Draft) -> Draft:
        model, data = draft.shared["model"], draft.trial.data_fingerprint
        if (model, data, draft.activation.label) not in jobs:
            return draft
        network = found.get((model, data, draft.activation.label), unknown)
        trial = draft.trial.with_changes(network_identity=network.identity)
        if not model.built_in:
            common = found.get((model, data, None))
            identity = common.identity if common else code_identity(model.code.original)
            trial = trial.with_changes(model_identity=identity)
        return draft._replace(trial=trial, shared=draft.shared | {"sources": network.sources})

    return [identified(draft) for draft in drafts]


def _run(runner: Runner, jobs: Mapping[Key, Job]) -> dict[Key, Identified]:
    """Leave out the jobs that raised an error. The trials of their code will show it."""
    keys = {uuid.uuid4().hex: key for key in jobs}
    for name, key in keys.items():
        runner.submit(replace(jobs[key], key=name))
    return {keys[result.key]: result.value for result in runner.results() if result.value}
