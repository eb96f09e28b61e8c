"""Tensors on disk, with a checksum and no pickle; and a trial's trained model kept in them."""

import json
import logging
import zlib
from pathlib import Path

import safetensors.torch
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from torch import Tensor

from nonlin.errors import NonlinError
from nonlin.files import replacing
from nonlin.models import MODEL_NAMES, resolve
from nonlin.nn import ActivationLike
from nonlin.study.trial import Trial
from nonlin.training.classifier import Classifier, Task, build


def save_model(path: Path, classifier: Classifier) -> None:
    write_tensors(path, classifier.state_dict(), json.dumps(classifier.task))


def load_model(
    trial: Trial, path: Path, *, model: object = None, activation: ActivationLike | None = None
) -> Classifier:
    """Return the trained model, in evaluation mode.

    A results folder holds no code, so a model or activation of the user's own must be given again.
    """
    if model is None and trial.model not in MODEL_NAMES:
        raise NonlinError(f"{trial.model} is not built in. Pass it again, as model=...")
    if activation is None and trial.custom:
        raise NonlinError("This trial's activation is not a formula. Pass it as activation=...")
    if activation is not None and not trial.custom:
        raise NonlinError(f"This trial trained with {trial.activation}. Leave out activation=...")
    tensors, note = read_tensors(path)
    task = TypeAdapter(Task).validate_json(note)
    spec = resolve(trial.model if model is None else model)
    if spec.name == trial.model and spec.identity != trial.model_identity:
        # No error: a new comment, or another version of Python, changes the identity too.
        logging.getLogger("nonlin").warning(
            "The code of %s is not as it was in training, so the model may differ.", spec.name
        )
    classifier = build(trial, spec, activation, task)
    try:
        classifier.load_state_dict(tensors)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()
        raise NonlinError(f"The weights in {path} do not fit {spec.name}. {cause}") from None
    return classifier.eval()


def write_tensors(path: Path, tensors: dict[str, Tensor], note: str) -> None:
    # Copies, because safetensors takes neither tied weights nor channels-last ones.
    copies = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    content = safetensors.torch.save(copies, {"note": note, "crc32": _checksum(copies, note)})
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], str]:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            metadata = file.metadata() or {}
    except SafetensorError:
        tensors, metadata = {}, {}
    note = metadata.get("note", "")
    if metadata.get("crc32") != _checksum(tensors, note):
        raise NonlinError(f"{path} is damaged.")
    return tensors, note


def _checksum(tensors: dict[str, Tensor], note: str) -> str:
    checksum = zlib.crc32(note.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {tensor.shape}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
