"""From typed text to a `Formula`: the functions that it calls, and the limits on its size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from nonlin.errors import NonlinError, suggest
from nonlin.formula.formula import Formula
from nonlin.formula.grammar import CONSTANTS, MAX_DEPTH, arithmetic, as_number
from nonlin.formula.operators import FUNCTIONS, function_named, plain
from nonlin.formula.parameters import Parameter, Value, initial
from nonlin.formula.pasted import refuse_hyphen, refuse_other_default
from nonlin.formula.rewriting import TIDY
from nonlin.formula.scope import NONE, Scope, bind
from nonlin.formula.statements import MAX_LENGTH, outline
from nonlin.formula.tokens import OPENING, Token
from nonlin.formula.tree import ONE, ZERO, Node, X, number, substitute, symbols_in

MAX_SIZE = 2000

_WORDS = {**CONSTANTS, "true": ONE, "false": ZERO, "none": NONE}


class Callee(Protocol):
    """A named function that formulas can call."""

    @property
    def name(self) -> str: ...

    @property
    def defaults(self) -> Mapping[str, Value]: ...

    def parameter_named(self, name: str) -> str: ...

    def formula(self, values: Mapping[str, Value]) -> Formula: ...


@dataclass(frozen=True)
class Reading:
    formula: Formula
    label: str | None
    call: tuple[str, Mapping[str, Value]] | None  # if the formula is only one callee, of x
    unused: Sequence[Token]  # definitions


def parse(text: str) -> Formula:
    """Read a formula that calls only operators. `nonlin.get` also knows the catalogue."""
    return read(text).formula


def read(
    text: str, library: Mapping[str, Callee] | None = None, given: Mapping[str, Value] | None = None
) -> Reading:
    """Read a formula. `library` is keyed by `plain` names; `given` defines parameters."""
    return _Reader(text, library or {}, given or {}).reading()


class _Reader(Scope):
    """Adds functions to a scope: the operators, and a library whose formulas are written out."""

    def __init__(
        self, text: str, library: Mapping[str, Callee], given: Mapping[str, Value]
    ) -> None:
        super().__init__(outline(text), given)
        self._library = library
        self._calls: dict[Node, tuple[str, Mapping[str, Value]]] = {}

    def reading(self) -> Reading:
        formula, unused = self.formula()
        _check_size(formula)
        tree = formula.tree
        if tree.args == (X,) and plain(tree.op) in self._library:
            self._calls.setdefault(tree, (self._library[plain(tree.op)].name, {}))
        return Reading(formula, self.outline.label, self._calls.get(tree), unused)

    def named(self, name: Token) -> Node:
        text = name.text
        following = self.tokens[self.position : self.position + 2]
        if text in self.declared:
            if self.next.kind == "(" and self._is_function(text):
                raise name.error(
                    f"{text} is both a function and a parameter",
                    f" Rename it, or write {text}*(...).",
                )
            return self.meaning(name)
        if text == "e":  # copied from a PDF, an exponent comes down to the line
            refuse_hyphen(name, following, "name", " Write e^-x for a power, or e - x.")
        if text.lower() == self.outline.variable.lower():
            return X
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if text == "learn":
            return self.learn(name, *self.arguments())
        if not self._is_function(text):
            raise name.error(f"Unknown name {text!r}", self._advice(text))
        if self.next.kind == "^":
            return self._power_of_call(name)
        if text == "sqrt" and self.next.kind == "[":
            raise self.next.error("sqrt takes no index", " For a cube root, write x^(1/3).")
        if self.next.kind in OPENING:
            whole = self.position == 1 and self.tokens[0] is self.outline.body[0]
            args, keywords = self._arguments_of(name)
            return self._call(name, args, keywords, whole and self.next.kind == "end")
        if self.next.kind in ("name", "number") or self._opens_bars():
            raise self.next.error(f"{text} needs brackets around its argument")
        # `relu + tanh` is plain enough, but in `x > threshold` a parameter has been forgotten.
        if plain(text) not in self._library or any(
            t.text == self.outline.variable for t in self.tokens
        ):
            raise name.error(
                f"{text} needs an argument",
                f" Write {text}(x), or for a parameter add '; {text}=1'.",
            )
        refuse_hyphen(name, following, "number", f" Write {text}(1) or {text}(x) - 1.")
        return self._call(name, [], {})

    def method(self, subject: Node) -> Node:
        name = self.expect("name")
        if not self._is_function(name.text):
            raise name.error(f"Unknown function {name.text!r}", suggest(name.text, FUNCTIONS))
        args, keywords = self._arguments_of(name)
        return self._call(name, [subject, *args], keywords)

    def _arguments_of(self, name: Token) -> tuple[list[Node], dict[str, Node]]:
        """The arguments of a call, with PyTorch's conventions turned into ours."""
        args, keywords = self.arguments()
        callee = self._library.get(plain(name.text))
        if not callee:
            return args, keywords
        before, last = self.tokens[self.position - 3 : self.position - 1]
        if last.text.lower() in ("true", "false") and before.kind in (",", *OPENING):
            flag = args.pop()
            if sum(not arg.varies for arg in args) < len(callee.defaults):
                raise last.error(f"{name.text} takes a number here", " Give inplace= by name.")
            keywords["approximate" if callee.name == "gelu" else "inplace"] = flag
        if callee.name == "prelu":
            self._count_as_per_channel(name, args, keywords)
        return args, keywords

    def _count_as_per_channel(
        self, name: Token, args: list[Node], keywords: dict[str, Node]
    ) -> None:
        """The 64 of `nn.PReLU(64)` counts channels. It is not a slope."""
        count = keywords.pop("num_parameters", ONE)
        if name.text == "PReLU" and args and args[0].value >= 1:
            count = args.pop(0)
        if count is not ONE:
            start = args.pop() if args else keywords.pop("init", number(0.25))
            keywords["init"] = self.learn(name, [start], {"per_channel": ONE})

    def _is_function(self, name: str) -> bool:
        return bool(function_named(name)) or plain(name) in self._library

    def _opens_bars(self) -> bool:
        return self.next.kind == "|" and not self._in_bars

    def _advice(self, name: str) -> str:
        if name.endswith("x") and (name[:-1] in self.declared or name[:-1] == "e"):
            return f" Did you mean '{name[:-1]}*x'?"
        known = {*FUNCTIONS, *self.declared, *(callee.name for callee in self._library.values())}
        near = suggest(name.lower(), known)
        if near or self.next.kind == "(" or len(self.tokens) == 2:
            return near or " `nonlin list` shows the named functions."
        return f" The variable is {self.outline.variable}; for a parameter, add '; {name}=1'."

    def _power_of_call(self, name: Token) -> Node:
        """sin^2(x), and sin²(x)."""
        self.expect("^")
        bracket = self.accept("(", "{")
        exponent = self.accept("number")
        if bracket and exponent:
            self.expect(")" if bracket.kind == "(" else "}")
        if not exponent or self.next.kind in ("name", "number", "{", "[") or self._opens_bars():
            raise name.error(f"Write {name.text}(x)^... to raise a function to this power")
        called = (
            self._call(name, *self.arguments())
            if self.next.kind == "("
            else self._call(name, [], {})
        )
        return arithmetic("pow", called, number(float(exponent.text)))

    def _call(
        self, name: Token, args: list[Node], keywords: dict[str, Node], whole: bool = False
    ) -> Node:
        operator, callee = function_named(name.text), self._library.get(plain(name.text))
        keywords.pop("inplace", None)
        if not keywords and all(arg.varies for arg in args):
            refuse_other_default(name)
        if approximate := self._library.get(plain(f"{name.text}_tanh")):
            choice = keywords.pop("approximate", ZERO)
            if choice not in (ZERO, ONE):
                raise name.error("approximate is 'tanh' or 'none'")
            callee = approximate if choice is ONE else callee
        if callee and (not args or (whole and callee.defaults and not args[0].varies)):
            args = [X, *args]  # as in nn.LeakyReLU(0.2)
        if operator and operator.name == "clip":
            return self._clip(name, args, keywords)
        if operator and not (callee and (keywords or len(args) != operator.arity)):
            if keywords:
                raise name.error(f"{name.text} takes no named arguments")
            return self.operator_call(name, operator, args)
        assert callee
        if args[0].is_number and callee.defaults:
            raise name.error(f"Inside a formula, write {name.text}(x, ...) or name the parameter")
        named = {callee.parameter_named(key): node for key, node in keywords.items()}
        return self._inlined(name, callee, args[0], bind(name, [*callee.defaults], args[1:], named))

    def _clip(self, name: Token, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        keywords = {key.removeprefix("a_"): node for key, node in keywords.items()}
        given = bind(name, ("x", "min", "max"), args, keywords)
        if "x" not in given or len(given) < 2:
            raise name.error(f"{name.text} needs an argument and a bound")
        low, high = given.get("min", number(-math.inf)), given.get("max", number(math.inf))
        return arithmetic("clip", given["x"], low, high)

    def _inlined(
        self, name: Token, callee: Callee, subject: Node, args: Mapping[str, Node]
    ) -> Node:
        """Write out a callee's formula in place of the call."""
        if any(node.varies for node in args.values()):
            raise name.error(f"The parameters of {name.text} cannot depend on x")
        values: dict[str, Value] = {key: self.number(node) for key, node in args.items()}
        linked = {
            key: self.named_after(key, node) for key, node in args.items() if symbols_in(node)
        }
        # An argument with a name in it may change later, so the callee must not build on its value.
        inner = callee.formula(
            values | {key: Parameter(key, initial(values[key])) for key in linked}
        )
        symbols = {"x": as_number(subject)}
        for parameter in inner.learned:
            symbols[parameter.name] = node = linked.get(parameter.name) or self.fresh(parameter)
            if isinstance(ours := self.values.get(node.name), Parameter):
                self.values[node.name] = ours = ours.within(*parameter.bounds)
                values[parameter.name] = replace(ours, name=parameter.name)
        fixed = {
            key: number(initial(v)) for key, v in inner.parameters.items() if key not in symbols
        }
        body = substitute(TIDY(inner.tree, fixed), symbols)
        names = [node.name for node in linked.values()]
        if subject is X and all(names) and len(set(names)) == len(names):
            self._calls[body] = callee.name, values
        return body


def _check_size(formula: Formula) -> None:
    if formula.tree.depth > MAX_DEPTH:
        raise NonlinError(
            f"The formula is nested more than {MAX_DEPTH} deep, counting each term of a sum or "
            "product as a level."
        )
    if formula.tree.size > MAX_SIZE or len(formula.text) > MAX_LENGTH:
        raise NonlinError(
            "With the functions and definitions that it uses written out, the formula is past the "
            f"limit of {MAX_SIZE:,} operations and operands or {MAX_LENGTH:,} characters."
        )
