"""A user's model: a factory that receives the activation, or a trained model to fine-tune."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from nonlin.errors import NonlinError, check_keys
from nonlin.models.spec import InputKind, MakeActivation, ModelSpec, Shape
from nonlin.study import Recipe
from nonlin.usercode.packing import Packed, pack
from nonlin.usercode.references import Loaded, check_call, defaults_of

_NAMES_FOR_OUTPUTS = ("outputs", "classes", "num_classes", "vocabulary", "vocab_size")


@dataclass(frozen=True, kw_only=True, eq=False)
class OwnModel(ModelSpec):
    code: Packed
    """A worker unpacks it for each network, so that no two share a layer or any other state."""


class Factory(OwnModel):
    def build(
        self, activation: MakeActivation, input_shape: Shape, outputs: int, **offered: Any
    ) -> nn.Module:
        factory = self.code.unpack()
        try:
            network = factory(activation, **self._arguments(input_shape, outputs, offered))
        except TypeError as error:
            if f"{type(activation).__name__} is not a Module" not in str(error):
                raise
            raise NonlinError(
                f"{self.name} uses the activation as a layer, but it is a maker of layers: "
                "write activation(), with the parentheses."
            ) from None
        if not isinstance(network, nn.Module):
            gives_scores = isinstance(network, Mapping | float)
            raise NonlinError(
                f"{self.name} must return a torch.nn.Module, not {type(network).__name__}."
                + gives_scores * " For a function that trains and scores, use --experiment."
            )
        return network

    def check_arguments(self, offered: Mapping[str, Any]) -> None:
        check_call(self.code.unpack(), self.name, self._arguments((1,), 1, offered))

    def _arguments(
        self, input_shape: Shape, outputs: int, offered: Mapping[str, Any]
    ) -> dict[str, Any]:
        facts = {"input_shape": input_shape, "in_channels": input_shape[0], **offered}
        facts |= dict.fromkeys(_NAMES_FOR_OUTPUTS, outputs)
        return {**{name: facts[name] for name in self.defaults if name in facts}, **self.arguments}


class Pretrained(OwnModel):
    def build(
        self, activation: MakeActivation, input_shape: Shape, outputs: int, **offered: Any
    ) -> nn.Module:
        from nonlin.swapping import swap

        network: nn.Module = copy.deepcopy(self.code.unpack()).cpu().float()
        example = torch.zeros(2, *input_shape, dtype=torch.int64 if "context" in offered else None)
        changes = swap(network, activation, example=example)
        if changes.missed or not changes.changed:
            raise NonlinError(
                f"The activations of {self.name} cannot all be swapped. Give a function that "
                f"builds it around the activation instead.\n{changes}"
            )
        return network

    def check_arguments(self, offered: Mapping[str, Any]) -> None:
        check_keys(self.arguments, (), self.name, "argument")

    def check(self, kind: InputKind, input_shape: Shape, data: str, recipe: Recipe) -> None:
        if recipe.scale_by_gain:
            raise NonlinError(f"scale_by_gain would spoil the given weights of {self.name}.")


def model_from(loaded: Loaded) -> OwnModel:
    model, name, folder = loaded
    if isinstance(model, nn.Module):
        return Pretrained(name=name, recipe="fine-tune", code=pack(model, folder))
    if not callable(model):
        raise NonlinError(
            "A model is a name, a function that takes the activation, or a torch.nn.Module, "
            f"not {type(model).__name__}."
        )
    return Factory(
        name=name, recipe="general", defaults=defaults_of(model), code=pack(model, folder)
    )
