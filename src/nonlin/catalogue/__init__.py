"""The named activation functions, and `get`, which turns a name or a formula into one."""

from nonlin.catalogue.activation import Activation
from nonlin.catalogue.lookup import get, names

__all__ = ["Activation", "get", "names"]
