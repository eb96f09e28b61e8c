"""Loading the model that a trial trained."""

from typing import Any

from torch import nn

from nonlin.errors import NonlinError, suggest
from nonlin.study import Folder, Results
from nonlin.study.judging import label_of
from nonlin.training import weights


def load_model(
    results: Results,
    label: str,
    seed: int,
    setting: str | None,
    model: Any,
    activation: Any,
) -> nn.Module:
    settings = results.settings()
    if setting is None and len(settings) == 1:
        (setting,) = settings
    if setting not in settings:
        raise NonlinError(
            f"Choose a setting among those with results: {', '.join(map(repr, settings))}."
            f"{suggest(setting or '', settings)}"
        )
    records = settings[setting]
    label = label_of(label, {r.label: r.trial.activation for r in records}, "activation")
    by_seed = {record.trial.seed: record for record in records if record.label == label}
    if seed not in by_seed:
        raise NonlinError(f"{label} has results for the seeds {sorted(by_seed)}, not {seed!r}.")
    record = by_seed[seed]
    if record.outcome.status != "ok":
        raise NonlinError(f"{label} {record.outcome.status} with seed {seed}, so it has no model.")
    path = Folder(results.folder).weights_path(record.trial)
    if not path.exists():
        raise NonlinError(
            "This trial's model was not kept. Run the study again with --keep-models "
            "(keep_models=True in Python)."
        )
    return weights.load_model(record.trial, path, model=model, activation=activation)
