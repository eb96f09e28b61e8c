"""Write an activation once, as a formula: exact derivatives, fast kernels, a fair verdict."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nonlin.errors import NonlinError as NonlinError

if TYPE_CHECKING:
    from nonlin.catalogue import Activation as Activation
    from nonlin.catalogue import get as get
    from nonlin.catalogue import names as names
    from nonlin.data import load_data as load_data
    from nonlin.nn import parameter_groups as parameter_groups
    from nonlin.runner import compare as compare
    from nonlin.runner import reproduce as reproduce
    from nonlin.runner import run as run
    from nonlin.scores import judge as judge
    from nonlin.study import load as load
    from nonlin.swapping import swap as swap

__version__ = "0.1.0"

# Loaded on first use, so that `import nonlin` does not wait for PyTorch or Matplotlib.
_HOMES = {
    "Activation": "catalogue",
    "compare": "runner",
    "get": "catalogue",
    "judge": "scores",
    "load": "study",
    "load_data": "data",
    "names": "catalogue",
    "parameter_groups": "nn",
    "reproduce": "runner",
    "run": "runner",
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
