"""A user's model: a factory that receives the activation, or a trained model to fine-tune."""

import copy
import importlib
import inspect
import pickle
import runpy
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonlin.errors import NonlinError, suggest
from nonlin.files import user_path
from nonlin.models.identity import identity_of, pack
from nonlin.models.spec import MakeActivation, ModelSpec, Shape

if TYPE_CHECKING:
    from torch import nn

    from nonlin.data import Dataset
    from nonlin.study.recipe import Recipe


@dataclass(frozen=True)
class _Own(ModelSpec):
    source: Any
    folder: str | None
    """Where the code's own imports are found."""

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.name, self.identity, self.recipe)
        return _unpack, (type(self), fields, pack(self.source), self.folder)


def _unpack(
    kind: type[_Own], fields: tuple[str, str, str], packed: bytes, folder: str | None
) -> _Own:
    _search_also(folder)
    return kind(*fields, pickle.loads(packed), folder)


class Factory(_Own):
    def build(self, activation: MakeActivation, input_shape: Shape, classes: int) -> "nn.Module":
        try:
            network = self.source(activation, **_wanted_facts(self.source, input_shape, classes))
        except TypeError as error:
            if f"{activation.__qualname__} is not a Module" not in str(error):
                raise
            raise NonlinError(
                f"{self.name} uses the activation as a layer, but it is a maker of layers: "
                "write activation(), with the parentheses."
            ) from None
        if not _is_network(network):
            raise NonlinError(
                f"{self.name} must return a torch.nn.Module, not {type(network).__name__}."
            )
        return network  # type: ignore[no-any-return]


class Existing(_Own):
    def build(self, activation: MakeActivation, input_shape: Shape, classes: int) -> "nn.Module":
        import torch

        from nonlin.swapping import swap

        network: nn.Module = copy.deepcopy(self.source).cpu().float()
        changes = swap(network, activation, example=torch.zeros(2, *input_shape))
        if changes.missed or not changes.changed:
            raise NonlinError(
                f"The activations of {self.name} cannot all be swapped. Give a function that "
                f"builds it around the activation instead.\n{changes}"
            )
        return network

    def check(self, data: "Dataset", recipe: "Recipe") -> None:
        super().check(data, recipe)
        if recipe.scale_by_gain:
            raise NonlinError(f"scale_by_gain would spoil the given weights of {self.name}.")


def from_object(model: object, name: str | None = None, folder: str | None = None) -> ModelSpec:
    name = name or getattr(getattr(model, "func", model), "__name__", type(model).__name__)
    if _is_network(model):
        return Existing(name, identity_of(model), "fine-tune", model, folder)
    if not callable(model):
        raise NonlinError(
            "A model is a name, a function that takes the activation, or a torch.nn.Module, "
            f"not {type(model).__name__}."
        )
    try:
        inspect.signature(model).bind("activation", **_wanted_facts(model, (1,), 1))
    except TypeError as error:
        raise NonlinError(
            f"{name} must take the activation as its first argument, and may also ask for "
            f"input_shape, in_channels and classes ({error})."
        ) from None
    return Factory(name, identity_of(model), "general", model, folder)


def from_reference(reference: str) -> ModelSpec:
    """Load `module:name` or `file.py:name`."""
    place, _, name = (part.strip() for part in reference.rpartition(":"))
    file = user_path(place) if place.lower().endswith(".py") else None
    if file and not file.is_file():
        raise NonlinError(f"There is no file {file}, which should hold the model {name}.")
    folder = str(file.resolve().parent if file else Path.cwd())
    _search_also(folder)
    try:
        members = runpy.run_path(str(file)) if file else vars(importlib.import_module(place))
    except (Exception, SystemExit) as error:
        cause = traceback.format_exception_only(error)[-1].strip()
        raise NonlinError(f"{place} cannot be loaded: {cause}") from None
    if name not in members:
        raise NonlinError(f"{place} defines no {name!r}.{suggest(name, members)}")
    spec = from_object(members[name], f"{file.name if file else place}:{name}", folder)
    # The text counts too, since a library's code is otherwise known by its name alone.
    text = Path(members["__file__"]).read_bytes()
    return replace(spec, identity=identity_of((spec.identity, text)))


def _wanted_facts(factory: Callable[..., Any], input_shape: Shape, classes: int) -> dict[str, Any]:
    facts = {
        "input_shape": input_shape,
        "in_channels": input_shape[0],
        "classes": classes,
        "num_classes": classes,
    }
    return {name: facts[name] for name in inspect.signature(factory).parameters if name in facts}


def _is_network(thing: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def _search_also(folder: str | None) -> None:
    if folder and folder not in sys.path:
        sys.path.append(folder)
