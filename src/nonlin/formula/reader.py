"""From typed text to a `Formula`: what each name in it means, and the limits on its size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Protocol

from nonlin.errors import NonlinError, suggest
from nonlin.formula.evaluation import evaluate
from nonlin.formula.formula import Formula
from nonlin.formula.grammar import CONSTANTS, MAX_DEPTH, Grammar, arithmetic, as_number
from nonlin.formula.operators import FUNCTIONS, OPERATORS, function_named, plain
from nonlin.formula.parameters import Parameter, Value, initial
from nonlin.formula.printing import number_text
from nonlin.formula.rewriting import TIDY
from nonlin.formula.statements import MAX_LENGTH, outline
from nonlin.formula.tokens import OPENING, Token
from nonlin.formula.tree import ONE, ZERO, Node, X, number, substitute, symbol, symbols_in, walk

MAX_SIZE = 2000
MAX_LEARNED = 256

_NONE = symbol("None")
_WORDS = {**CONSTANTS, "true": ONE, "false": ZERO, "none": _NONE}
_RESERVED = {"x", "pi", "inf", "nan", "learn", *OPERATORS}  # canonical text needs these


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


class _Reader(Grammar):
    def __init__(
        self, text: str, library: Mapping[str, Callee], given: Mapping[str, Value]
    ) -> None:
        super().__init__()
        self._outline, self._library = outline(text), library
        self._values = dict(given)
        self._declared = [*dict.fromkeys([*self._outline.definitions, *given])]
        self._meanings: dict[str, Node | None] = {name: symbol(name) for name in given}
        self._calls: dict[Node, tuple[str, Mapping[str, Value]]] = {}

    def reading(self) -> Reading:
        definitions = self._outline.definitions
        for name, (token, *_) in definitions.items():
            if name in _RESERVED or name == self._outline.variable:
                raise token.error(f"A parameter cannot be called {name!r}")
        tree = self.read(self._outline.body)
        unused = [tokens[0] for name, tokens in definitions.items() if name not in self._meanings]
        for token in unused:
            self._defined(token)
        if _NONE.name in symbols_in(tree):
            raise NonlinError("None can stand only for a bound of clip or learn.")
        order = dict.fromkeys([*self._declared, *self._values])
        formula = Formula(
            tree, {name: self._values[name] for name in order if name in self._values}
        )
        _check_size(formula)
        if tree.args == (X,) and plain(tree.op) in self._library:
            self._calls.setdefault(tree, (self._library[plain(tree.op)].name, {}))
        return Reading(formula, self._outline.label, self._calls.get(tree), unused)

    def named(self, name: Token) -> Node:
        text = name.text
        if text in self._declared:
            return self._meanings.get(text) or self._defined(name)
        if text.lower() == self._outline.variable.lower():
            return X
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if text == "learn":
            return self._learn(name, *self.arguments())
        if not self._is_function(text):
            raise name.error(f"Unknown name {text!r}", self._advice(text))
        if self.next.kind == "^":
            return self._power_of_call(name)
        if self.next.kind in OPENING:
            whole = self.position == 1 and self.tokens[0] is self._outline.body[0]
            args, keywords = self.arguments()
            return self._call(name, args, keywords, whole and self.next.kind == "end")
        if self.next.kind in ("name", "number") or self._opens_bars():
            raise self.next.error(f"{text} needs brackets around its argument")
        if function_named(text) and plain(text) not in self._library:
            raise name.error(f"{text} needs an argument", f" For a parameter, add '; {text}=1'.")
        return self._call(name, [], {})

    def method(self, subject: Node) -> Node:
        name = self.expect("name")
        if not self._is_function(name.text):
            raise name.error(f"Unknown function {name.text!r}", suggest(name.text, FUNCTIONS))
        args, keywords = self.arguments()
        return self._call(name, [subject, *args], keywords)

    def condition(self, node: Node, start: Token) -> Node:
        if not node.is_condition:
            raise start.error("Expected a comparison such as x > 0")
        return node

    def last_piece(self, conditions: Sequence[Node], start: Token) -> None:
        edges = {
            0.0,
            *(
                self._number(node)
                for node in walk(*conditions)
                if node.size < 20 and not node.varies
            ),
        }
        points = sorted({sign * edge for edge in edges if math.isfinite(edge) for sign in (1, -1)})
        between = [(a + b) / 2 for a, b in pairwise([points[0] - 2, *points, points[-1] + 2])]
        for x in sorted([*points, *between], key=abs)[:100]:
            if not any(self._number(condition, x) for condition in conditions):
                advice = " End with 'else ...' or '... otherwise'."
                raise start.error(
                    f"No piece covers x = {number_text(x + 0.0)}: see the last condition", advice
                )

    def _is_function(self, name: str) -> bool:
        return bool(function_named(name)) or plain(name) in self._library

    def _opens_bars(self) -> bool:
        return self.next.kind == "|" and not self._in_bars

    def _advice(self, name: str) -> str:
        if name.endswith("x") and (name[:-1] in self._declared or name[:-1] == "e"):
            return f" Did you mean '{name[:-1]}*x'?"
        known = {*FUNCTIONS, *self._declared, *(callee.name for callee in self._library.values())}
        near = suggest(name.lower(), known)
        if near or self.next.kind == "(" or len(self.tokens) == 2:
            return near or " `nonlin list` shows the named functions."
        return f" The variable is {self._outline.variable}; for a parameter, add '; {name}=1'."

    def _number(self, node: Node, x: float = math.nan) -> float:
        values = {name: initial(value) for name, value in self._values.items()}
        return evaluate(node, {**values, _NONE.name: math.nan, "x": x})

    def _defined(self, use: Token) -> Node:
        """Read a definition. A number or `learn(...)` is a parameter; any other is written out."""
        name = use.text
        if name in self._meanings:
            raise use.error(f"{name!r} is defined in terms of itself")
        self._meanings[name] = None
        tokens = self._outline.definitions[name]
        node = self.read(tokens[2:])
        if node.name in self._values and tokens[2].text == "learn":
            self._values[name] = _renamed(self._values.pop(node.name), name)
        elif symbols_in(node):
            self._meanings[name] = node
            return node
        else:
            self._values[name] = self._number(node)
            if math.isnan(self._number(node)):
                raise tokens[0].error(f"{name!r} is not a number")
        self._meanings[name] = symbol(name)
        return symbol(name)

    def _learn(self, name: Token, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        options = ("initial", "low", "high", "per_channel")
        given = _bound(name, options, args, keywords)
        if "initial" not in given or any(symbols_in(node) for node in given.values()):
            raise name.error("learn takes plain numbers, as in learn(1, low=0),")
        numbers = {key: self._number(node) for key, node in given.items()}
        learned = Parameter(
            "p",
            numbers["initial"],
            numbers.get("low"),
            numbers.get("high"),
            bool(numbers.get("per_channel")),
        )
        return self._fresh(learned.within(-math.inf, math.inf))

    def _fresh(self, parameter: Parameter) -> Node:
        """Add a learned parameter under a name that is not yet taken."""
        names = (f"{parameter.name}{i}" if i > 1 else parameter.name for i in count(1))
        name = next(n for n in names if n not in self._values and n not in self._declared)
        self._values[name] = replace(parameter, name=name)
        return symbol(name)

    def _named_after(self, key: str, node: Node) -> Node:
        """In `elu(x, alpha=learn(1))` the new parameter is called alpha."""
        learned = self._values.get(node.name)
        if node.name in self._declared or not isinstance(learned, Parameter):
            return node
        del self._values[node.name]
        return self._fresh(replace(learned, name=key))

    def _power_of_call(self, name: Token) -> Node:
        """sin^2(x), and sin²(x)."""
        self.expect("^")
        bracket = self.accept("(", "{")
        exponent = self.accept("number")
        if bracket and exponent:
            self.expect(")" if bracket.kind == "(" else "}")
        if not exponent:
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
        if approximate := self._library.get(plain(f"{name.text}_tanh")):
            callee = approximate if keywords.pop("approximate", None) is ONE else callee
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
        return self._inlined(
            name, callee, args[0], _bound(name, [*callee.defaults], args[1:], named)
        )

    def _clip(self, name: Token, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        keywords = {key.removeprefix("a_"): node for key, node in keywords.items()}
        given = _bound(name, ("x", "min", "max"), args, keywords)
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
        values: dict[str, Value] = {key: self._number(node) for key, node in args.items()}
        linked = {
            key: self._named_after(key, node) for key, node in args.items() if symbols_in(node)
        }
        # An argument with a name in it may change later, so the callee must not build on its value.
        inner = callee.formula(
            values | {key: Parameter(key, initial(values[key])) for key in linked}
        )
        symbols = {"x": as_number(subject)}
        for parameter in inner.learned:
            symbols[parameter.name] = node = linked.get(parameter.name) or self._fresh(parameter)
            if isinstance(ours := self._values.get(node.name), Parameter):
                self._values[node.name] = ours = ours.within(*parameter.bounds)
                values[parameter.name] = replace(ours, name=parameter.name)
        fixed = {
            key: number(initial(v)) for key, v in inner.parameters.items() if key not in symbols
        }
        body = substitute(TIDY(inner.tree, fixed), symbols)
        names = [node.name for node in linked.values()]
        if subject is X and all(names) and len(set(names)) == len(names):
            self._calls[body] = callee.name, values
        return body


def _bound(
    name: Token, parameters: Sequence[str], args: Sequence[Node], keywords: Mapping[str, Node]
) -> dict[str, Node]:
    """Arguments by name, as Python would bind them. One that is None is left out."""
    given = dict(zip(parameters, map(as_number, args), strict=False))
    if len(args) > len(parameters):
        raise name.error(f"Too many arguments for {name.text}")
    for key in keywords:
        if key in given:
            raise name.error(f"{name.text} is given {key!r} twice")
        if key not in parameters:
            raise name.error(f"{name.text} has no option {key!r}", suggest(key, parameters))
    return {key: node for key, node in {**given, **keywords}.items() if node is not _NONE}


def _renamed(value: Value, name: str) -> Value:
    return replace(value, name=name) if isinstance(value, Parameter) else value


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
    if len(formula.learned) > MAX_LEARNED:
        raise NonlinError(f"A formula can learn at most {MAX_LEARNED} parameters.")
