"""Spellings for the operations that `torch.onnx.export(dynamo=False)` cannot translate."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_SPELLINGS: dict[Callable[..., Tensor], Callable[[Tensor], Tensor]] = {
    torch.erfc: lambda u: 1 - u.erf(),
    torch.expm1: lambda u: u.exp() - 1,
    torch.sinh: lambda u: (u.exp() - (-u).exp()) / 2,
    torch.cosh: lambda u: (u.exp() + (-u).exp()) / 2,
    torch.asinh: lambda u: u.sign() * (u.abs() + (1 + u * u).sqrt()).log(),
}


class LegacySpellings(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _SPELLINGS.get(func, func)(*args, **(kwargs or {}))
