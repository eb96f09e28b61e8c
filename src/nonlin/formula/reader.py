"""From typed text to a `Formula`: the functions that it calls, and the limits on its size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from nonlin.errors import NonlinError, suggest
from nonlin.formula.formula import Formula
from nonlin.formula.grammar import CONSTANTS, MAX_DEPTH, E, arithmetic, as_number, filled
from nonlin.formula.operators import FUNCTIONS, INVERSES, SHORTHANDS, function_named, plain
from nonlin.formula.parameters import Parameter, Value, initial
from nonlin.formula.pasted import advice_on, refuse_hyphen, refuse_other_default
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
            if self.next.kind == "(" or (
                self.next.kind == "name" and not self._is_function(self.next.text)
            ):
                raise self.next.error(
                    "It is unclear whether this is an exponent", " Write e^x or e*x."
                )
        if text.lower() == self.outline.variable.lower():
            return X
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if text == "learn":
            return self.learn(name, *self.arguments())
        if not self._is_function(text):
            raise name.error(f"Unknown name {text!r}", self._advice(text))
        if text == "log" and self.accept("_"):
            return self._logarithm(name)
        if self.next.kind == "^":
            return self._power_of_call(name)
        has_index = [token.kind for token in following] == ["[", "number"]
        if text == "sqrt" and (has_index or name.is_latex) and self.next.kind != "(":
            return self._root()
        if self.next.kind in OPENING or self._operand_follows():
            return self._applied(name)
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

    def is_known(self, name: str) -> bool:
        is_word = name.lower() in (*_WORDS, "learn", "frac")
        return super().is_known(name) or is_word or self._is_function(name)

    def _applied(self, name: Token) -> Node:
        """Read a function's arguments, and call it."""
        if self.next.kind not in OPENING:
            return self._call(name, [self._bare_argument(name)], {})
        whole = self.position == 1 and self.tokens[0] is self.outline.body[0]
        bracket = self.next.kind
        args, keywords = self._arguments_of(name)
        if not any(arg.varies for arg in args):
            if name.text.endswith("_"):
                raise name.error("A subscript is not an argument", " Write it as in log_{2}(x).")
            if bracket != "(" and name.text != "sqrt" and self.next.kind in ("name", *OPENING):
                raise name.error(f"{name.text} needs round brackets around its whole argument")
        return self._call(name, args, keywords, whole and self.next.kind == "end")

    def _bare_argument(self, name: Token) -> Node:
        r"""The βx of \tanh \beta x: constants and then x, where nothing else could belong to it."""
        problem = name.error(f"{name.text} needs brackets around its argument")
        if not (name.is_latex and self._operand_follows()):
            raise problem
        argument = self._signed()
        while self.next.kind == "name" and not (
            argument.varies or self._is_function(self.next.text)
        ):
            argument = arithmetic("mul", argument, self._signed())
        is_factor = self.next.kind == "name" and not self._is_function(self.next.text)
        if is_factor or self.next.kind in ("/", *OPENING):
            raise problem
        return argument

    def _logarithm(self, name: Token) -> Node:
        with self._nested():
            base = E if self.next.text == "e" and self.accept("name") else self._atom()
        if base.varies:
            raise name.error("The base of a logarithm cannot depend on x")
        named = {E: "log", number(2): "log2", number(10): "log10"}.get(base)
        call = replace(name, text=named or "log")
        result = self._applied(call)
        return result if named else arithmetic("div", result, arithmetic("log", base))

    def _root(self) -> Node:
        """An odd root of a negative number is real."""
        index = self._group() if self.next.kind == "[" else number(2)
        if index.varies:
            return arithmetic("sqrt", index)  # the brackets held the argument
        radicand = self.latex_argument()
        if index.value in (2, 3):
            return arithmetic("sqrt" if index.value == 2 else "cbrt", radicand)
        text = "sign(u)*abs(u)^(1/n)" if self.number(index) % 2 == 1 else "u^(1/n)"
        return filled(text, u=as_number(radicand), n=as_number(index))

    def method(self, subject: Node) -> Node:
        name = self.expect("name")
        if not self._is_function(name.text):
            raise name.error(f"Unknown function {name.text!r}", suggest(name.text, FUNCTIONS))
        args, keywords = self._arguments_of(name)
        if name.text == "sinc":
            raise name.error("PyTorch's sinc is not the catalogue's", " Write sinc(pi*x) for it.")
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
        return bool(function_named(name)) or plain(name) in self._library or name in SHORTHANDS

    def _operand_follows(self) -> bool:
        return self.next.kind in ("name", "number") or (self.next.kind == "|" and not self._in_bars)

    def _advice(self, name: str) -> str:
        functions = {*FUNCTIONS, *SHORTHANDS, *(callee.name for callee in self._library.values())}
        is_called = self.next.kind in OPENING or len(self.tokens) == 2
        return advice_on(name, self.outline.variable, self.declared, functions, is_called)

    def _power_of_call(self, name: Token) -> Node:
        """sin^2(x), sin²(x), and the inverse in tan⁻¹(x)."""
        self.expect("^")
        bracket = self.accept("(", "{")
        sign, exponent = self.accept("-"), self.accept("number")
        if bracket and exponent:
            self.expect(")" if bracket.kind == "(" else "}")
        if sign and exponent and float(exponent.text) == 1:
            if not (inverse := INVERSES.get(name.text)):
                raise name.error(f"The inverse of {name.text} is not known", " Write it out.")
            return self._applied(replace(name, text=inverse))
        if sign or not exponent or (self._operand_follows() and not name.is_latex):
            raise name.error(f"Write {name.text}(x)^... to raise a function to this power")
        has_argument = self.next.kind in OPENING or self._operand_follows()
        called = self._applied(name) if has_argument else self._call(name, [], {})
        return arithmetic("pow", called, number(float(exponent.text)))

    def _call(
        self, name: Token, args: list[Node], keywords: dict[str, Node], whole: bool = False
    ) -> Node:
        if name.text in SHORTHANDS:
            if len(args) != 1 or keywords:
                raise name.error(f"{name.text} takes 1 argument")
            return filled(SHORTHANDS[name.text], u=as_number(args[0]))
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
        return self._expand_call(
            name, callee, args[0], bind(name, [*callee.defaults], args[1:], named)
        )

    def _clip(self, name: Token, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        keywords = {key.removeprefix("a_"): node for key, node in keywords.items()}
        given = bind(name, ("x", "min", "max"), args, keywords)
        if "x" not in given or len(given) < 2:
            raise name.error(f"{name.text} needs an argument and a bound")
        low, high = given.get("min", number(-math.inf)), given.get("max", number(math.inf))
        return arithmetic("clip", given["x"], low, high)

    def _expand_call(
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
