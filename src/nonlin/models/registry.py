"""The built-in models by name, and the choice between them and a user's own."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from torch import nn

from nonlin.errors import NonlinError, check_keys, suggest
from nonlin.models import own
from nonlin.models.cnn import paper_cnn, paper_cnn_padded
from nonlin.models.gpt import gpt
from nonlin.models.mlp import mlp
from nonlin.models.resnet import resnet18, resnet20, resnet50
from nonlin.models.spec import InputKind, MakeActivation, ModelSpec, Shape
from nonlin.models.vgg import vgg
from nonlin.models.vit import vit
from nonlin.study import Recipe
from nonlin.usercode.references import load, split_call


@dataclass(frozen=True, kw_only=True, eq=False)
class BuiltIn(ModelSpec):
    function: Callable[..., nn.Module]
    """Its keyword-only parameters are the model's arguments."""
    revision: int
    """Raised when the network changes, so that stored trials are not reused."""
    inputs: tuple[InputKind, ...]
    smallest_side: int

    built_in = True

    @property
    def identity(self) -> str:
        return f"{self.name}/{self.revision}"

    def build(
        self, activation: MakeActivation, input_shape: Shape, outputs: int, **offered: Any
    ) -> nn.Module:
        wanted = {name: value for name, value in offered.items() if name in self.defaults}
        return self.function(activation, input_shape, outputs, **{**wanted, **self.arguments})

    def check_arguments(self, offered: Mapping[str, Any]) -> None:
        # The frequency is a setting of the recipe, where it can be tuned.
        known = [name for name in self.defaults if name != "frequency"]
        check_keys(self.arguments, known, self.name, "argument")
        for name, value in self.arguments.items():
            try:
                _validator(self.function, name).validate_python(value)
            except ValidationError as error:
                raise NonlinError(
                    f"The {name} of {self.name} cannot be {value!r}. {error.errors()[0]['msg']}."
                ) from None

    def check(self, kind: InputKind, input_shape: Shape, data: str, recipe: Recipe) -> None:
        if kind not in self.inputs:
            suitable = [model.name for model in _BUILT_IN.values() if kind in model.inputs]
            raise NonlinError(
                f"{self.name} needs {' or '.join(self.inputs)}, but {data} holds {kind}. "
                f"Choose the model {' or '.join(suitable)}, or one of your own."
            )
        _, *sides = input_shape
        if sides and min(sides) < self.smallest_side:
            raise NonlinError(
                f"{self.name} needs images of at least {self.smallest_side} pixels a side, but "
                f"those of {data} are {sides[0]}×{sides[1]}. Enlarge them, or choose resnet20."
            )
        if self.recipe == "convnet" and recipe.batch_size == 1:
            raise NonlinError(f"{self.name} normalises each batch, so batch_size cannot be 1.")


@cache
def _validator(function: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    annotation = inspect.signature(function).parameters[name].annotation
    return TypeAdapter(annotation, config=ConfigDict(strict=True))


def _built_in(
    function: Callable[..., nn.Module],
    recipe: str,
    *,
    revision: int = 1,
    inputs: tuple[InputKind, ...] = ("images",),
    smallest_side: int = 1,
    takes_gates: bool = False,
) -> BuiltIn:
    return BuiltIn(
        name=function.__name__.replace("_", "-"),
        recipe=recipe,
        defaults=function.__kwdefaults__ or {},
        takes_gates=takes_gates,
        function=function,
        revision=revision,
        inputs=inputs,
        smallest_side=smallest_side,
    )


_BUILT_IN = {
    model.name: model
    for model in [
        _built_in(paper_cnn, "small-cnn", smallest_side=6),
        _built_in(paper_cnn_padded, "small-cnn", smallest_side=2),
        _built_in(mlp, "general", inputs=("images", "feature vectors"), takes_gates=True),
        _built_in(vgg, "convnet"),
        _built_in(resnet20, "convnet"),
        _built_in(resnet18, "convnet"),
        _built_in(resnet50, "convnet"),
        _built_in(vit, "transformer", takes_gates=True),
        _built_in(gpt, "text", inputs=("text",), takes_gates=True),
    ]
}
MODEL_NAMES = tuple(_BUILT_IN)
GATED_MODELS = tuple(name for name, model in _BUILT_IN.items() if model.takes_gates)
_BY_LETTERS = {name.replace("-", ""): model for name, model in _BUILT_IN.items()}


def resolve(model: object) -> ModelSpec:
    """Take a built-in's name, `module:function`, `file.py:function`, a factory or a model.

    Text may end in arguments, as in `mlp(depth=8)`.
    """
    if isinstance(model, ModelSpec):
        return model
    if not isinstance(model, str):
        return own.model_from(load(model, "model"))
    name, arguments = split_call(model)
    if ":" in name or name.lower().endswith(".py"):
        return own.model_from(load(name, "model")).with_arguments(arguments)
    if built_in := _BY_LETTERS.get("".join(filter(str.isalnum, name.lower()))):
        return built_in.with_arguments(arguments)
    raise NonlinError(
        f"There is no model {name!r}.{suggest(name.lower(), MODEL_NAMES)} The models are "
        f"{', '.join(MODEL_NAMES)}; name your own as file.py:function or module:function."
    )
