"""Activations in Keras 3, on any of its back ends.

Import this before loading a Keras model that uses nonlin: Keras itself imports nothing.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
from keras import ops

from nonlin.catalogue import Activation, get
from nonlin.errors import NonlinError
from nonlin.formula import Formula

__all__ = ["ActivationLayer"]

keras.saving.register_keras_serializable("nonlin")(Activation)


def apply(f: Activation, x: Any) -> Any:
    """Return f(x) for a symbolic tensor, a Keras variable or a TensorFlow tensor."""
    if isinstance(x, keras.KerasTensor):
        return ActivationLayer(f)(x)
    return _differentiable(f.formula.frozen(), ops.convert_to_tensor(x), [])


def redo(result: Any, is_needed: Any, slower: Callable[..., Any], *inputs: Any) -> Any:
    """Take the marked elements from the slower function, which runs only if there are any."""
    return ops.cond(
        ops.any(is_needed), lambda: ops.where(is_needed, slower(*inputs), result), lambda: result
    )


def config_of(f: Activation) -> dict[str, Any]:
    return {"spec": f.spec, "label": f.label}


def from_config(config: dict[str, Any]) -> Activation:
    return get(config["spec"]).with_label(config["label"])


@keras.saving.register_keras_serializable("nonlin")
class ActivationLayer(keras.layers.Layer):  # type: ignore[misc]
    """An activation as a layer whose weights are its learned parameters. Channels lie on `axis`."""

    def __init__(self, activation: str | Activation, axis: int = -1, **options: Any) -> None:
        super().__init__(**options)
        self.activation, self.axis = get(activation), axis
        self.supports_masking = True

    def build(self, input_shape: Sequence[int | None]) -> None:
        self.learned = [
            self.add_weight(
                name=parameter.name,
                shape=self._channel_shape(input_shape) if parameter.per_channel else (),
                initializer=keras.initializers.Constant(parameter.initial),
                constraint=partial(ops.clip, x_min=parameter.bounds[0], x_max=parameter.bounds[1]),
                autocast=False,
            )
            for parameter in self.activation.formula.learned
        ]

    def call(self, x: Any) -> Any:
        return _differentiable(self.activation.formula, x, self.learned)

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> Sequence[int | None]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "activation": self.activation.spec, "axis": self.axis}

    def _channel_shape(self, input_shape: Sequence[int | None]) -> list[int]:
        channels = input_shape[self.axis]
        if channels is None:
            raise NonlinError(f"{self.activation.label} needs a known size on axis {self.axis}.")
        shape = [1] * len(input_shape)
        shape[self.axis] = channels
        return shape


def _differentiable(formula: Formula, x: Any, learned: Sequence[Any]) -> Any:
    """Apply a formula with its derived gradients: autograd's turn an unused overflow into NaN."""
    given = keras.backend.standardize_dtype(x.dtype)
    dtype = "float64" if given == "float64" else "float32"
    functions = formula.functions("keras", dtype)
    x = ops.cast(x, dtype)
    # Broadcasting here leaves it to the back end to sum each parameter's gradient.
    inputs = [x, *(ops.cast(value, dtype) + ops.zeros_like(x) for value in learned)]

    def function(*inputs: Any) -> Any:
        def backward(*args: Any, upstream: Any = None) -> Any:
            upstream = args[0] if upstream is None else upstream  # PyTorch passes it by name
            gradients = tuple(upstream * each for each in functions.gradients(*inputs))
            return gradients if learned else gradients[0]

        return functions.value(*inputs), backward

    result = ops.custom_gradient(function)(*inputs)
    return ops.cast(result, given) if keras.backend.is_float_dtype(given) else result
