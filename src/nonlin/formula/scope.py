"""The parameters and definitions of a formula that is being read."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, count, pairwise

from nonlin.errors import NonlinError, suggest
from nonlin.formula.evaluation import evaluate
from nonlin.formula.formula import Formula
from nonlin.formula.grammar import Grammar, as_number
from nonlin.formula.operators import OPERATORS
from nonlin.formula.parameters import Parameter, Value, initial
from nonlin.formula.printing import number_text
from nonlin.formula.statements import Outline
from nonlin.formula.tokens import Token
from nonlin.formula.tree import Node, symbol, symbols_in, walk

MAX_LEARNED = 256

NONE = symbol("None")
_RESERVED = {"x", "pi", "inf", "nan", "learn", "True", "None", *OPERATORS}  # canonical text's words


class Scope(Grammar):
    """Reads each definition when it is first used, so they may come in any order."""

    def __init__(self, outline: Outline, given: Mapping[str, Value]) -> None:
        super().__init__()
        self.outline = outline
        self.values = dict(given)
        self.declared = dict.fromkeys([*outline.definitions, *given])
        self._meanings: dict[str, Node | None] = {name: symbol(name) for name in given}

    def formula(self) -> tuple[Formula, list[Token]]:
        """Read everything. Return the formula, and the names that it defines but does not use."""
        names = [tokens[0] for tokens in self.outline.definitions.values()]
        for name in names:
            if name.text in _RESERVED or name.text == self.outline.variable:
                raise name.error(f"A parameter cannot be called {name.text!r}")
        tree = self.read(self.outline.body)
        for form in self.outline.other_forms:
            self._check_equal(tree, form)
        unused = [name for name in names if name.text not in self._meanings]
        for name in unused:
            self.meaning(name)
        if NONE.name in symbols_in(tree):
            raise NonlinError("None can stand only for a bound of clip or learn.")
        order = [name for name in {**self.declared, **self.values} if name in self.values]
        return Formula(tree, {name: self.values[name] for name in order}), unused

    def _check_equal(self, tree: Node, form: Sequence[Token]) -> None:
        other = self.read(form)
        for x in -7.3, -2.1, -0.6, 0.3, 1.4, 7.9:
            first, second = self.number(tree, x), self.number(other, x)
            if abs(first - second) > 1e-9 * (1 + abs(first)):
                raise form[0].error("A different function follows the '='", " Keep only one.")

    def read(self, tokens: Sequence[Token]) -> Node:
        before = ["", *(token.kind for token in tokens)]
        after = [*(token.kind for token in tokens[1:]), ""]
        return super().read(
            [
                part
                for place in zip(tokens, before, after, strict=False)
                for part in self._factors(*place)
            ]
        )

    def is_known(self, name: str) -> bool:
        return name in self.declared or name == self.outline.variable

    def _factors(self, token: Token, before: str, after: str) -> list[Token]:
        """Read `ax` as a·x and c_1 as c1, if those are defined and there is no other reading."""
        if token.kind != "name" or before == "." or after == "=" or self.is_known(token.text):
            return [token]
        names = {*self.declared, self.outline.variable}
        same = [name for name in names if name.replace("_", "") == token.text.replace("_", "")]
        if len(same) == 1:
            return [replace(token, text=same[0])]
        ways = _splits(token.text, names, last={"e"} if after == "^" else set())
        if len(ways) != 1:
            return [token]
        if before == "^":
            raise token.error("It is unclear where the exponent ends", " Write a^(b*c) or (a^b)*c.")
        starts = accumulate(map(len, ways[0]), initial=token.start)
        return [
            replace(token, text=name, start=at) for name, at in zip(ways[0], starts, strict=False)
        ]

    def meaning(self, use: Token) -> Node:
        """What a declared name stands for."""
        if use.text not in self._meanings:
            self._meanings[use.text] = None
            self._meanings[use.text] = self._define(self.outline.definitions[use.text])
        if node := self._meanings[use.text]:
            return node
        raise use.error(f"{use.text!r} is defined in terms of itself")

    def _define(self, tokens: Sequence[Token]) -> Node:
        """A number or `learn(...)` makes a parameter; anything else is written out where used."""
        name, node = tokens[0].text, self.read(tokens[2:])
        if learned := self._take_unnamed(node, tokens[2].text == "learn"):
            self.values[name] = replace(learned, name=name)
        elif symbols_in(node):
            return node
        elif math.isnan(self.number(node)):
            raise tokens[0].error(f"{name!r} is not a number")
        else:
            self.values[name] = self.number(node)
        return symbol(name)

    def number(self, node: Node, x: float = math.nan) -> float:
        values = {name: initial(value) for name, value in self.values.items()}
        return evaluate(node, {**values, NONE.name: math.nan, "x": x})

    def learn(self, name: Token, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        given = bind(name, ("initial", "low", "high", "per_channel"), args, keywords)
        if "initial" not in given or any(map(symbols_in, given.values())):
            raise name.error("learn takes plain numbers, as in learn(1, low=0),")
        numbers = {key: self.number(node) for key, node in given.items()}
        learned = Parameter("p", numbers["initial"], per_channel=bool(numbers.get("per_channel")))
        return self.fresh(
            learned.within(numbers.get("low", -math.inf), numbers.get("high", math.inf))
        )

    def fresh(self, parameter: Parameter) -> Node:
        """Add a learned parameter under a name that is not yet taken."""
        if sum(isinstance(value, Parameter) for value in self.values.values()) >= MAX_LEARNED:
            raise NonlinError(f"A formula can learn at most {MAX_LEARNED} parameters.")
        names = (f"{parameter.name}{i}" if i > 1 else parameter.name for i in count(1))
        name = next(n for n in names if n not in self.values and n not in self.declared)
        self.values[name] = replace(parameter, name=name)
        return symbol(name)

    def named_after(self, key: str, node: Node) -> Node:
        """In `elu(x, alpha=learn(1))` the new parameter is called alpha."""
        learned = self._take_unnamed(node, node.name not in self.declared)
        return self.fresh(replace(learned, name=key)) if learned else node

    def _take_unnamed(self, node: Node, is_new: bool) -> Parameter | None:
        """Remove and return the parameter that a bare `learn(...)` has just made."""
        learned = self.values.get(node.name)
        if not (is_new and isinstance(learned, Parameter)):
            return None
        del self.values[node.name]
        return learned

    def condition(self, node: Node, start: Token) -> Node:
        if not node.is_condition:
            raise start.error("Expected a comparison such as x > 0")
        return node

    def last_piece(self, conditions: Sequence[Node], start: Token) -> None:
        """Look for a gap at and between the numbers in the conditions."""
        constants = [node for node in walk(*conditions) if not node.varies and node.size < 20]
        edges = filter(math.isfinite, [0.0, *map(self.number, constants)])
        points = sorted({sign * edge for edge in edges for sign in (1, -1)})
        between = [(a + b) / 2 for a, b in pairwise([points[0] - 2, *points, points[-1] + 2])]
        for x in sorted([*points, *between], key=abs)[:100]:
            if not any(self.number(condition, x) for condition in conditions):
                problem = f"No piece covers x = {number_text(x + 0.0)}: see the last condition"
                raise start.error(problem, " End with 'else ...' or '... otherwise'.")


def _splits(text: str, names: set[str], last: set[str]) -> list[list[str]]:
    """Ways to write the text as up to four names. Those in `last` can only end it."""

    def ways(rest: str, room: int) -> Iterator[list[str]]:
        if rest in names or rest in last:
            yield [rest]
        for cut in range(1, min(len(rest), 20)) if room > 1 else ():
            if rest[:cut] in names:
                yield from ([rest[:cut], *others] for others in ways(rest[cut:], room - 1))

    return list(ways(text, 4))


def bind(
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
    return {key: node for key, node in {**given, **keywords}.items() if node is not NONE}
