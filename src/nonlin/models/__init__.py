"""The built-in architectures and users' own."""

from nonlin.models.registry import MODEL_NAMES, resolve
from nonlin.models.spec import ModelSpec

__all__ = ["MODEL_NAMES", "ModelSpec", "resolve"]
