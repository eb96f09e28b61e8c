"""Replace the hidden activations of an existing PyTorch model, and account for every one."""

from nonlin.swapping.account import Changes, Entry
from nonlin.swapping.replace import swap
from nonlin.swapping.tracing import trace_activations

__all__ = ["Changes", "Entry", "swap", "trace_activations"]
