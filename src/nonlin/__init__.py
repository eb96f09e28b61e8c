"""Write an activation once, as a formula: exact derivatives, fast kernels, a fair verdict."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nonlin.errors import NonlinError as NonlinError
from nonlin.version import __version__ as __version__

if TYPE_CHECKING:
    from nonlin.api import bench as bench
    from nonlin.api import compare as compare
    from nonlin.api import load as load
    from nonlin.api import run as run
    from nonlin.api import search as search
    from nonlin.catalogue import Activation as Activation
    from nonlin.catalogue import get as get
    from nonlin.catalogue import names as names
    from nonlin.data import encode_rows as encode_rows
    from nonlin.data import load_data as load_data
    from nonlin.nn import parameter_groups as parameter_groups
    from nonlin.paper import reproduce as reproduce
    from nonlin.scores import judge as judge
    from nonlin.swapping import swap as swap

# Loaded on first use, so that `import nonlin` does not wait for PyTorch or Matplotlib.
_HOMES = {
    "Activation": "catalogue",
    "bench": "api",
    "compare": "api",
    "encode_rows": "data",
    "get": "catalogue",
    "judge": "scores",
    "load": "api",
    "load_data": "data",
    "names": "catalogue",
    "parameter_groups": "nn",
    "reproduce": "paper",
    "run": "api",
    "search": "api",
    "swap": "swapping",
}
__all__ = ["NonlinError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nonlin' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"nonlin.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
