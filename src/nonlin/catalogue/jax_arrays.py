"""A formula on JAX arrays. `jax.grad` uses the derived formulas, to any order."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp

from nonlin.errors import NonlinError
from nonlin.formula import Formula


def evaluate(formula: Formula, x: Any, order: int) -> Any:
    if jnp.iscomplexobj(x):
        raise NonlinError(f"An activation needs real numbers, not values of type {x.dtype}.")
    if not jnp.issubdtype(x.dtype, jnp.floating):
        x = x.astype(float)
    for _ in range(order):
        formula = formula.derivative()
    return _differentiable(formula)(x)


def redo(result: Any, is_needed: Any, slower: Callable[..., Any], *inputs: Any) -> Any:
    """Take the marked elements from the slower function, which runs only if there are any."""
    return jax.lax.cond(
        is_needed.any(), lambda: jnp.where(is_needed, slower(*inputs), result), lambda: result
    )


@lru_cache(maxsize=1024)
def _differentiable(formula: Formula) -> Callable[[Any], Any]:
    def value(x: Any) -> Any:
        dtype = "float64" if x.dtype == jnp.float64 else "float32"
        return formula.functions("jax", dtype).value(x.astype(dtype)).astype(x.dtype)

    function = jax.custom_jvp(value)
    function.defjvps(lambda tangent, _, x: tangent * _differentiable(formula.derivative())(x))
    compiled: Callable[[Any], Any] = jax.jit(function)
    return compiled
