"""Replace the hidden activations of an existing PyTorch model, and account for every one.

Start at `steps.swap`, which calls `find`, `choose`, `replace` and `account` in turn. `reading`
learns about a model from its source, and `running` from an example.
"""

from nonlin.swapping.account import AccountLine, Changes
from nonlin.swapping.steps import swap, trace_activations

__all__ = ["AccountLine", "Changes", "swap", "trace_activations"]
