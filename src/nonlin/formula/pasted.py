"""Pasted text that has a reading here, but not the one that it had where it came from."""

import re
from collections.abc import Sequence

from nonlin.formula.operators import plain
from nonlin.formula.tokens import Token

# By function: the libraries whose default differs from PyTorch's, and how to say which is meant.
_OTHER_DEFAULTS = {
    "gelu": ("jax", "gelu_tanh(x) for JAX's default, or gelu(x) for the exact form"),
    "leakyrelu": ("tf|keras|K|activations", "the slope, as in leaky_relu(x, 0.2)"),
}


def refuse_other_default(name: Token) -> None:
    """Refuse `jax.nn.gelu(x)`, which is not PyTorch's gelu. For calls that give no option."""
    libraries, advice = _OTHER_DEFAULTS.get(plain(name.text), ("", ""))
    if libraries and re.search(rf"\b({libraries})\.(\w+\.){{0,3}}$", name.source[: name.start]):
        raise name.error(f"This library's {name.text} is not PyTorch's", f" Write {advice}.")


def refuse_hyphen(name: Token, following: Sequence[Token], kind: str, advice: str) -> None:
    """Refuse `name-next` with no spaces, if next is of this kind: it may be no subtraction."""
    if [token.kind for token in following[:2] if not token.follows_space] == ["-", kind]:
        raise following[0].error(f"It is unclear whether this subtracts from {name.text}", advice)
