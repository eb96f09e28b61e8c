"""Running a layer as the PyTorch layer that it extends."""

from collections.abc import Callable

from torch import Tensor, fx, nn

from nonlin.nn.special_tensors import dequantised_call


def as_stock(layer: nn.Module, forward: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """forward(x), also where PyTorch's tools would know the stock layer by its exact class.

    `torch.fx` keeps a stock layer as one node, and quantisation replaces it.
    """
    if isinstance(x, fx.Proxy) and layer is not getattr(x.tracer, "root", layer):
        path = x.tracer.path_of_module(layer)
        return x.tracer.create_proxy("call_module", path, (x,), {})
    return dequantised_call(forward, x)
