"""The model that a trial trained, kept in the results folder."""

import copy
import json
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from pydantic import TypeAdapter

from nonlin.errors import NonlinError
from nonlin.models import MODEL_NAMES, ModelSpec, resolve
from nonlin.nn import ActivationLike
from nonlin.study import Trial
from nonlin.tasks import TASKS
from nonlin.tasks.predictor import Ports, Predictor
from nonlin.training.building import built
from nonlin.training.identity import network_identity
from nonlin.training.tensor_files import read_tensors, write_tensors


def save_model(path: Path, predictor: Predictor) -> None:
    write_tensors(path, predictor.state_dict(), json.dumps(predictor.ports))


def load_model(
    trial: Trial, path: Path, *, model: object = None, activation: ActivationLike | None = None
) -> Predictor:
    """Return the trained model, in evaluation mode.

    A results folder holds no code, so a model or activation of the user's own must be given again.
    """
    if model is None and trial.model not in MODEL_NAMES:
        raise NonlinError(f"{trial.model} is not built in. Pass it again, as model=...")
    if activation is None and trial.custom:
        raise NonlinError("This trial's activation is not a formula. Pass it as activation=...")
    if activation is not None and not trial.custom:
        raise NonlinError(f"This trial trained with {trial.spec}. Leave out activation=...")
    tensors, note = read_tensors(path)
    ports = TypeAdapter(Ports).validate_json(note)
    spec = resolve(trial.model if model is None else model)
    spec = spec.with_arguments({**trial.arguments, **spec.arguments})
    predictor = _unshared(lambda: built(trial, TASKS[trial.task], spec, activation, ports), spec)
    try:
        predictor.load_state_dict(tensors)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()
        raise NonlinError(f"The weights in {path} do not fit {spec.name}. {cause}") from None
    then = trial.network_identity
    if then and then != network_identity(trial, spec, activation, ports):
        # No error: another version of Python or PyTorch can change the identity too.
        logging.getLogger("nonlin").warning(
            "%s is not as it was in training, so the model may differ.", spec.name
        )
    return predictor.eval()


def _unshared(
    build: Callable[[], AbstractContextManager[Predictor]], model: ModelSpec
) -> Predictor:
    """Build a model, and copy it if the user's factory gives every model the same layer."""
    with build() as predictor:
        if model.built_in:
            return predictor
    with build() as another:
        shared = set(predictor.parameters()) & set(another.parameters())
    return copy.deepcopy(another) if shared else another
