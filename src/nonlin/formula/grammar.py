"""The grammar of expressions. Nothing typed is ever run: it can only become a tree of operators."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, reduce

from nonlin.errors import NonlinError
from nonlin.formula.lexer import tokenize
from nonlin.formula.operators import OPERATORS, Operator, function_named
from nonlin.formula.tokens import CLOSING, OPENING, Token
from nonlin.formula.tree import COMPARISONS, ONE, ZERO, Node, apply, number, substitute, symbol

MAX_DEPTH = 64

E = apply("exp", ONE)
CONSTANTS = {"pi": apply("pi"), "e": E, "inf": number(math.inf), "nan": number(math.nan)}

_COMPARISON_MARKS = {OPERATORS[op].infix: op for op in COMPARISONS} | {"=": "eq"}


def as_number(node: Node) -> Node:
    """In arithmetic a condition counts as 1 or 0."""
    return apply("where", node, ONE, ZERO) if node.is_condition else node


def arithmetic(op: str, *args: Node) -> Node:
    if op == "pow" and args[0] is E:
        return arithmetic("exp", args[1])
    return apply(op, *map(as_number, args))


class Grammar:
    """A recursive-descent parser, loosest binding first. Subclasses give names their meaning."""

    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self.position = 0
        self._nesting = 0
        self._in_bars = False

    def read(self, tokens: Sequence[Token]) -> Node:
        """Parse tokens as one whole expression. May be called while another is being parsed."""
        outer = self.tokens, self.position, self._in_bars
        last = tokens[-1]
        end = Token("end", "", last.source, min(last.start + len(last.text), len(last.source)))
        self.tokens, self.position, self._in_bars = [*tokens, end], 0, False
        with self._nested():
            node = self.expression()
        if self.next.kind != "end":
            raise self._unexpected("an operator")
        self.tokens, self.position, self._in_bars = outer
        return as_number(node)

    def named(self, name: Token) -> Node:
        """Parse what starts with this name. In the table's own rules, any name is a symbol."""
        operator = function_named(name.text)
        if operator:
            return self.operator_call(name, operator, self.arguments()[0])
        return CONSTANTS.get(name.text) or symbol(name.text)

    def condition(self, node: Node, start: Token) -> Node:
        """Check that `node` is a condition."""
        return node

    def last_piece(self, conditions: Sequence[Node], start: Token) -> None:
        """Check the conditions of a piecewise definition that has no "otherwise"."""

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def accept(self, *kinds: str) -> Token | None:
        token = self.next
        if token.kind not in kinds:
            return None
        self.position += 1
        return token

    def expect(self, kind: str) -> Token:
        if token := self.accept(kind):
            return token
        raise self._unexpected("a name" if kind == "name" else repr(kind))

    def expression(self, earlier: Sequence[Node] = ()) -> Node:
        """`a if c else b`, or pieces: `a if c; b if d; e otherwise`."""
        value = self._logical()
        if self.accept("\\over"):
            value = arithmetic("div", value, self._logical())
        if self.accept("otherwise") or not self.accept("if"):
            return value
        start = self.next
        conditions = [*earlier, self.condition(self._logical(), start)]
        if not self.accept("else", ";", ","):
            self.last_piece(conditions, start)
            return value
        with self._nested():
            rest = self.expression(conditions)
        return apply("where", conditions[-1], as_number(value), as_number(rest))

    def _logical(self) -> Node:
        start, groups = self.next, [[self._comparison()]]
        while joint := self.accept("and", "or", *self._bar_as_or(groups[-1][-1])):
            self.condition(groups[-1][-1], start)
            start = self.next
            if joint.kind != "and":
                groups.append([])
            groups[-1].append(self.condition(self._comparison(), start))
        return _joined("or", [_joined("and", group) for group in groups])

    def _bar_as_or(self, left: Node) -> tuple[str, ...]:
        return ("|",) if left.is_condition and not self._in_bars else ()

    def _comparison(self) -> Node:
        left, links = self._sum(), []
        while mark := self.accept(*_COMPARISON_MARKS):
            right = self._sum()
            links.append(arithmetic(_COMPARISON_MARKS[mark.kind], left, right))
            left = right
        return _joined("and", links) if links else left

    def _sum(self) -> Node:
        total = self._product()
        while mark := self.accept("+", "-"):
            total = arithmetic("add" if mark.kind == "+" else "sub", total, self._product())
        return total

    def _product(self) -> Node:
        product, divided = self._signed(), False
        while True:
            if mark := self.accept("*", "/"):
                divided = mark.kind == "/"
                product = arithmetic("div" if divided else "mul", product, self._signed())
            elif self._factor_follows(product):
                self._refuse_equation_number()
                if divided and not (self.next.follows_space and _is_fraction(product)):
                    advice = " Write a/(b*c) or (a/b)*c."
                    raise self.next.error("It is unclear where the divisor ends", advice)
                product, divided = arithmetic("mul", product, self._signed()), False
            else:
                return product

    def _refuse_equation_number(self) -> None:
        """The "(3)" that ends a line of a paper is no factor."""
        kinds = [token.kind for token in self.tokens[self.position : self.position + 4]]
        is_last = kinds[3:] in (["end"], [";"], [","], ["."])
        if kinds[:3] == ["(", "number", ")"] and is_last and self.next.follows_space:
            raise self.next.error(
                "This looks like an equation's number", " Remove it, or write * for a product."
            )

    def _factor_follows(self, left: Node) -> bool:
        if self.next.kind == "|":
            return not self._in_bars and not left.is_condition
        return self.next.kind in ("name", "√", *OPENING)

    def _signed(self) -> Node:
        """A power with its sign: -x^2 is -(x^2), and 2^3^x is 2^(3^x)."""
        with self._nested():
            if sign := self.accept("+", "-"):
                return arithmetic("neg", self._signed()) if sign.kind == "-" else self._signed()
            base = self._atom()
            while self.accept("."):
                base = self.method(base)
            if self._accept_positive_part():
                base = arithmetic("relu", base)
            if not self.accept("^"):
                return base
            if self.next.kind == "-" and self.tokens[self.position + 1].kind in ("+", "-"):
                raise self._unexpected("an exponent")
            power = arithmetic("pow", base, self._signed())
        bare = self.tokens[self.position - 1].kind not in CLOSING
        if bare and self._factor_follows(power) and not self.next.follows_space and not base.varies:
            raise self.next.error(
                "It is unclear where the exponent ends", " Write a^(b*c) or (a^b)*c."
            )
        return power

    def _accept_positive_part(self) -> bool:
        """Read the ⁺ of x⁺, which is max(x, 0)."""
        ahead = self.tokens[self.position : self.position + 4]
        kinds = [token.kind for token in ahead]
        if kinds == ["^", "(", "+", ")"]:
            self.position += 4
            return True
        if kinds[:2] != ["^", "+"] or (kinds[2] == "number" and not ahead[2].follows_space):
            return False
        if kinds[2] in ("name", *OPENING) and ahead[1].source[ahead[1].start - 1] == "^":
            raise ahead[1].error("It is unclear what this + means", " Write x^a or max(x, 0)*a.")
        self.position += 2
        return True

    def latex_argument(self) -> Node:
        r"""A group, or else one digit or letter: \frac12 is a half."""
        token = self.next
        is_typed_so = token.source.startswith(token.text, token.start)
        if is_typed_so and token.text.isalnum() and len(token.text) > 1:
            halves = (token.text[0], token.start), (token.text[1:], token.start + 1)
            self.tokens[self.position : self.position + 1] = [
                replace(token, kind="number" if text.isdigit() else "name", text=text, start=at)
                for text, at in halves
            ]
        with self._nested():
            return self._atom()

    def _atom(self) -> Node:
        if token := self.accept("number"):
            return number(float(token.text))
        if token := self.accept("name"):
            if token.text == "frac" and (token.is_latex or self.next.kind == "{"):
                return arithmetic("div", self.latex_argument(), self.latex_argument())
            return self.named(token)
        if root := self.accept("√"):
            if self.next.kind == "[" and self.tokens[self.position + 1].kind == "number":
                raise root.error("It is unclear which root this is", r" Write \sqrt[3]{x} or √(3).")
            with self._nested():
                return arithmetic("sqrt", self._atom())
        return self._group()

    def _group(self) -> Node:
        opening = self.accept(*OPENING, "|")
        if not opening:
            raise self._unexpected("a number, a name or '('")
        outer, self._in_bars = self._in_bars, opening.kind == "|"
        inside = self.expression()
        self._in_bars = outer
        if opening.kind == "|":
            self.expect("|")
            return arithmetic("abs", inside)
        self.expect(CLOSING[OPENING.index(opening.kind)])
        return inside

    def method(self, subject: Node) -> Node:
        """Parse what follows the dot in `x.abs()`."""
        raise self._unexpected("an operator")

    def arguments(self) -> tuple[list[Node], dict[str, Node]]:
        """Parse `(a, b, name=c)`."""
        closing = "}" if self.next.kind == "{" else "]" if self.next.kind == "[" else ")"
        self.expect(OPENING[CLOSING.index(closing)])
        outer, self._in_bars = self._in_bars, False
        positional: list[Node] = []
        keywords: dict[str, Node] = {}
        while not self.accept(closing):
            start = self.next
            if start.kind == "name" and self.tokens[self.position + 1].kind == "=":
                if start.text in keywords:
                    raise start.error(f"{start.text!r} is given twice")
                self.position += 2
                keywords[start.text] = as_number(self.expression())
            else:
                positional.append(self.expression())
            if self.next.kind != closing and not self.accept(","):
                raise self._unexpected(repr(closing))
        self._in_bars = outer
        return positional, keywords

    def operator_call(self, name: Token, operator: Operator, args: Sequence[Node]) -> Node:
        if operator.name in ("max", "min") and len(args) > 2:
            return _joined(operator.name, [as_number(arg) for arg in args])
        if len(args) != (operator.arity or max(len(args), 2)):
            wanted = (
                "1 argument" if operator.arity == 1 else f"{operator.arity or 'more'} arguments"
            )
            raise name.error(f"{name.text} takes {wanted}, not {len(args)},")
        if operator.name == "where":
            return apply("where", self.condition(args[0], name), *map(as_number, args[1:]))
        return arithmetic(operator.name, *args)

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._nesting += 1
        if self._nesting > MAX_DEPTH + 2:  # the whole formula, and its innermost number
            raise self.next.error(f"The formula is nested more than {MAX_DEPTH} deep")
        yield
        self._nesting -= 1

    def _unexpected(self, wanted: str) -> NonlinError:
        found = "the formula ends" if self.next.kind == "end" else f"found {self.next.text!r}"
        return self.next.error(f"Expected {wanted}, but {found}")


def _joined(op: str, nodes: Sequence[Node]) -> Node:
    return reduce(lambda left, right: apply(op, left, right), nodes)


def _is_fraction(node: Node) -> bool:
    return all(arg.is_number for arg in node.args)


@cache
def template(text: str) -> Node:
    """The tree of a rule in one of this package's own tables."""
    return Grammar().read(tokenize(text))


def filled(text: str, **symbols: Node) -> Node:
    """A template with its symbols replaced. A condition stays one, and does not become 1 or 0."""
    tree = template(text)
    return substitute(tree.args[0] if tree.args[1:] == (ONE, ZERO) else tree, symbols)
