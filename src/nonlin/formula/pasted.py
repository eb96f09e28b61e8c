"""Pasted text that has a reading here, but not the one that it had where it came from."""

import re
from collections.abc import Collection, Sequence

from nonlin.errors import suggest
from nonlin.formula.operators import plain
from nonlin.formula.tokens import GREEK, Token

# By function: the libraries whose default differs from ours, and how to say which is meant.
_OTHER_DEFAULTS = {
    "gelu": ("jax", "gelu_tanh(x) for JAX's default, or gelu(x) for the exact form"),
    "sinc": ("np|numpy|torch|jnp|special|ops", "sinc(pi*x) for it, or sinc(x) for sin(x)/x"),
    "leakyrelu": ("tf|keras|K|activations", "the slope, as in leaky_relu(x, 0.2)"),
}
# Functions of mathematics whose names are one slip from those of others that formulas do have.
_MISSING = re.compile(
    "erfi|erfcx|erfc?inv|l?gamma|digamma|round|trunc|softm(ax|in)|maxout|crelu"
    "|a(rc?)?(cot|sec|csc)h?|a(rc)?tan2|logsumexp|logaddexp|lg|exp10|hypot|mean|sum|norm|arg(max|min)"
)


def advice_on(
    name: str, variable: str, declared: Collection[str], functions: Collection[str], is_called: bool
) -> str:
    """What to say about an unknown name. Where there are two readings, it gives both."""
    x, (stem, _, subscript) = variable, name.rpartition("_")
    power = re.fullmatch(rf"(\w*?)e(\d*\w??{x})(\d?)", name)
    if power and power[1] in ("", x, *declared):
        exponent = power[2] + (f"^{power[3]}" if power[3] else "")
        exponent = exponent if exponent == x else f"({exponent})"
        return f" If an exponent has come down to the line, write e^{exponent}; else use *."
    if re.fullmatch(rf"\w?{x}\d+", name) and not is_called:
        return f" If an exponent has come down to the line, write {name.replace(x, x + '^')}."
    for factor in x, *declared:
        if is_called and name.startswith(factor) and name.removeprefix(factor) in functions:
            return f" For a product, write {factor}*{name.removeprefix(factor)}(...)."
    if name.endswith(x) and name.removesuffix(x) in (*functions, "pi"):
        return " Write pi*x." if name == "pix" else f" Write {name.removesuffix(x)}({x})."
    if is_called and stem.lower() in functions and (len(subscript) == 1 or subscript in GREEK):
        return " A subscript is not an argument. Give parameters in the brackets, after x."
    if re.fullmatch("(re|ge|swi)?glu|gated", plain(name)):
        return " A gate takes two inputs: give it whole to `nonlin compare`, or use f.gated()."
    if is_called and name not in GREEK and _MISSING.fullmatch(plain(name)):
        return " Formulas do not have this function. `nonlin list` shows the named ones."
    is_symbol = len(name.partition("_")[0]) == 1 or name.partition("_")[0] in GREEK
    if not is_called and len(name) == 2 and name.endswith(x):
        return f" For a product, write {name[0]}*{x} and add '; {name[0]}=1'."
    if not is_symbol and len(name) > 2 and (near := suggest(name.lower(), {*functions, *declared})):
        return near
    if is_called and not is_symbol:
        return " `nonlin list` shows the named functions."
    return f" The variable is {x}; for a parameter, add '; {name}=1'."


def refuse_other_default(name: Token) -> None:
    """Refuse `jax.nn.gelu(x)`, which is not PyTorch's gelu. For calls that give no option."""
    libraries, advice = _OTHER_DEFAULTS.get(plain(name.text), ("", ""))
    if libraries and re.search(rf"\b({libraries})\.(\w+\.){{0,3}}$", name.source[: name.start]):
        raise name.error(f"This library's {name.text} is not the catalogue's", f" Write {advice}.")


def refuse_hyphen(name: Token, following: Sequence[Token], kind: str, advice: str) -> None:
    """Refuse `name-next` with no spaces, if next is of this kind: it may be no subtraction."""
    if [token.kind for token in following[:2] if not token.follows_space] == ["-", kind]:
        raise following[0].error(f"It is unclear whether this subtracts from {name.text}", advice)
