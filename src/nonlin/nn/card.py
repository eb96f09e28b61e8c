"""A formula on a CUDA card: one Triton kernel each way, in place of a launch for each operation.

`table` holds the learned values, and `dim` is the dimension of x that has their channels.
"""

import logging
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from nonlin.formula import Formula, parse
from nonlin.kernels.card import elementwise
from nonlin.nn.execution import current_engine
from nonlin.nn.kernel_gate import is_on_card

_DTYPES = torch.float32, torch.bfloat16, torch.float16


def suits(x: Tensor, *others: Tensor | None) -> bool:
    return (
        is_on_card(x, *others)
        and x.dtype in _DTYPES
        and x.numel() > 0
        and current_engine() == "fast"
        and _triton_works(x.device)
    )


def value(formula: Formula, x: Tensor, table: Tensor | None, dim: int) -> Tensor:
    out = torch.empty_like(x)
    with torch.cuda.device(x.device):
        elementwise.forward(formula, _laid_out(x, out), out, *_channels(table, out, dim))
    return out


def gradients(
    formula: Formula, x: Tensor, table: Tensor | None, dim: int, upstream: Tensor
) -> tuple[Tensor, Sequence[Tensor]]:
    """The gradient for x, and every element's share of each learned parameter's."""
    out, shares = torch.empty_like(x), None
    if table is not None:
        shape, strides = (len(table), *x.shape), (x.numel(), *out.stride())
        shares = table.new_empty_strided(shape, strides)
    with torch.cuda.device(x.device):
        buffers = _laid_out(x, out), _laid_out(upstream, out), out, shares
        elementwise.backward(formula, *buffers, *_channels(table, out, dim))
    return out, () if shares is None else shares.unbind()


def _channels(table: Tensor | None, dense: Tensor, dim: int) -> tuple[Tensor | None, int]:
    if table is None:
        return None, 1
    return table.contiguous(), dense.stride(dim) if table.shape[1] > 1 else 1


def _laid_out(tensor: Tensor, model: Tensor) -> Tensor:
    if (tensor.shape, tensor.stride()) == (model.shape, model.stride()):
        return tensor.resolve_neg()
    return torch.empty_like(model, dtype=tensor.dtype).copy_(tensor)


@cache
def _triton_works(device: torch.device) -> bool:
    """It is missing on Windows, needs a C compiler, and does not serve old cards."""
    try:
        value(parse("exp(x)"), torch.empty(16, dtype=torch.float32, device=device), None, 0)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        logging.getLogger("nonlin").info(
            "Formulas run in stock operations on %s: %r", device, error
        )
        return False
    return True
