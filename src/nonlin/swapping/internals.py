"""Every use that swapping makes of PyTorch's private parts."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch._ops import OpOverload, OpOverloadPacket
from torch.ao.nn.intrinsic.modules.fused import _FusedModule
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

FusedForQuantising = _FusedModule
Operator = OpOverload | OpOverloadPacket
NATIVE_NAMESPACES = (torch._C._nn, torch._C.TensorBase)
# The attributes under which DataParallel and torch.compile hold the model that they wrap.
WRAPPED = ("module", "_orig_mod")
WAYS_TO_LIST_CHILDREN = {"_modules", "children", "named_children"}


class OperatorWatcher(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """While it is entered, `see` is called after each of PyTorch's operators."""

    def see(self, name: str, args: tuple[Any, ...], output: object) -> None:
        raise NotImplementedError

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        self.see(func.overloadpacket.__name__, args, output)
        return output

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it means importing it, which takes seconds.


def children(module: nn.Module) -> dict[str, Any]:
    """Unlike `named_children`, this lists a child under each of its names."""
    return {} if isinstance(module, torch.jit.ScriptModule) else module._modules


def parameters(module: nn.Module) -> dict[str, Any]:
    return module._parameters


def buffers(module: nn.Module) -> dict[str, Any]:
    return module._buffers


def hooks(module: nn.Module) -> dict[str, Any]:
    """The attributes that hold a module's forward and backward hooks, if they are in use."""
    prefixes = ("_forward_hooks", "_forward_pre_hooks", "_backward_", "_is_full_backward")
    return {name: v for name, v in vars(module).items() if name.startswith(prefixes) and v}


def scripted_code(module: nn.Module) -> str:
    """The graphs of all methods of a TorchScript module, as text."""
    parts: list[Any] = [part._c for part in module.modules()]
    return str([part._get_method(m).inlined_graph for part in parts for m in part._method_names()])


def tensors_in(values: object) -> list[Tensor]:
    """The tensors in nested tuples, lists and dicts."""
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def with_cloned_tensors(values: object) -> Any:
    return tree_map_only(Tensor, Tensor.clone, values)


def memory_of(tensor: Tensor) -> object:
    """A key that a tensor shares with its views, and that does not keep them alive."""
    if tensor.layout is torch.strided and torch._C._has_storage(tensor):
        return StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]
    return id(tensor)


def uncompiled() -> AbstractContextManager[object]:
    # Nothing can have been compiled before the compiler is imported, which takes seconds.
    is_imported = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if is_imported else nullcontext()
