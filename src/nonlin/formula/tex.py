"""LaTeX as Wikipedia and papers write it, turned into the tokens of a typed formula."""

import re
from collections.abc import Sequence
from dataclasses import replace

from nonlin.formula.tokens import CLOSING, KEYWORDS, OPENING, Token

# Spaces, sizes, labels and the marks around mathematics, as a regular expression.
IGNORED = (
    r"[$~]|\\[,;:!\ \[\]()]|\\(?:left|right)\s*\.|\\(?:label|tag|hspace)\*?\{[^{}]*\}"
    r"|\\(?:left|right|[bB]igg?[lrm]?|q?quad|nonumber|notag|rm|it|bf)(?![A-Za-z])"
)
COMMANDS = {
    command: meaning
    for meaning, commands in {
        "*": "ast odot", "/": "div", "=": "coloneqq coloneq doteq triangleq equiv approx",
        "<": "lt", ">": "gt", "<=": "leqslant leqq", ">=": "geqslant geqq", "!=": "ne",
        "and": "land wedge", "or": "lor vee", "∈": "in", "↦": "mapsto", "\\over": "over",
        "|": "vert Vert", "{": "lbrace", "}": "rbrace", "[": "lbrack", "]": "rbrack",
        "abs (": "lvert lVert", "floor (": "lfloor", "ceil (": "lceil",
        ")": "rvert rVert rfloor rceil", "phi": "varphi", "epsilon": "varepsilon",
        "\\style": "displaystyle textstyle",
    }.items()
    for command in commands.split()
}  # fmt: skip

_FONT = re.compile(
    r"\\(?:text(?:rm|it|bf|sf|tt|sc|normal)?|math(?:rm|it|bf|sf|tt|bbm?|ds|op)|mbox|bm|boldsymbol"
    r"|operatorname\*?)\s*\{([^{}]*)\}"
)
_CASES = ("cases", "dcases", "rcases", "array", "matrix")
_PUNCTUATION = (",", ".", ";")
_ENDS = ("\n", ";", ",", "}", "end", "row")


def without_fonts(text: str) -> str:
    """What remains keeps its place, for errors to point at."""

    def content(font: re.Match[str]) -> str:
        words = font[1].replace(r"\_", "_").strip().removesuffix(":")
        if re.fullmatch(r"[A-Z]\w*([ -][A-Z]\w*)+", words):
            words = re.sub("[ -]", "", words)  # Leaky ReLU
        if words == "I" and not font[0].startswith(r"\text"):
            words = "1"  # an indicator
        is_glued = font.string[font.start() - 1 : font.start()].isalnum()
        return (" " * is_glued + words).ljust(len(font[0]))

    for _ in range(3):  # \mathop{\mathrm{erf}}
        text = _FONT.sub(content, text)
    return text


def without_layout(tokens: list[Token]) -> list[Token]:
    tokens = _without_outer_braces(_without_idle_braces(tokens))
    tokens = [token for token in tokens if token.kind != "\\style"]
    tokens = _with_subscripts(_with_intervals(_with_environments(tokens)))
    following = [*(token.kind for token in tokens[1:]), ";"]
    return [
        t
        for t, after in zip(tokens, following, strict=False)
        if t.kind != "." or after not in _ENDS
    ]


def _without_idle_braces(tokens: Sequence[Token]) -> list[Token]:
    r"""Wikipedia puts braces around almost anything: {\text{if }}, {\big (}, {\text{erf}}(x)."""
    closing = _partners(tokens, ("{",), ("}",))
    idle: set[int] = set()
    for start, end in closing.items():
        inside = _trimmed(list(tokens[start + 1 : min(end, start + 4)]))
        before = tokens[start - 1].kind if start else ""
        after = tokens[end + 1].kind if end + 1 < len(tokens) else ""
        if end == start + 1 or (
            end <= start + 3 and len(inside) == 1 and _is_no_operand(inside[0])
        ):
            idle |= {start, end}
        elif end == start + 2 and after == "(" and before not in ("^", "_"):
            is_word = tokens[start + 1].kind == "name" and len(tokens[start + 1].text) > 1
            idle |= {start, end} if is_word else set()
    return [token for position, token in enumerate(tokens) if position not in idle]


def _is_no_operand(token: Token) -> bool:
    return token.kind in (*KEYWORDS, "(", ")", "[", "]", "|", "=", "+") or _separates(token)


def _separates(token: Token) -> bool:
    return token.kind in ("\n", *_PUNCTUATION) or token.text in ("where", "with", "and")


def _without_outer_braces(tokens: list[Token]) -> list[Token]:
    r"""Unwrap {\displaystyle f(x) = ...} where it is a whole statement."""
    outer: set[int] = set()

    def is_boundary(position: int) -> bool:
        return position in (-1, len(tokens)) or position in outer or _separates(tokens[position])

    for start, end in sorted(_partners(tokens, ("{",), ("}",)).items()):
        before = start - 1 - (start > 0 and tokens[start - 1].kind == "\\style")
        if _is_layout(tokens[start + 1]) and is_boundary(before) and is_boundary(end + 1):
            outer |= {start, end}
    return [token for position, token in enumerate(tokens) if position not in outer]


def _is_layout(token: Token) -> bool:
    return token.kind == "\\style" or (token.kind == "begin" and token.text not in _CASES)


def _partners(
    tokens: Sequence[Token], opening: Sequence[str], closing: Sequence[str]
) -> dict[int, int]:
    """For the position of each opening bracket, that of the one which closes it."""
    partners, pending = {}, []
    for position, token in enumerate(tokens):
        if token.kind in opening:
            pending.append(position)
        elif token.kind in closing and pending:
            partners[pending.pop()] = position
    return partners


def _with_environments(tokens: Sequence[Token]) -> list[Token]:
    """`cases` becomes pieces in braces. Of the other environments only the content remains."""
    levels: list[list[Token]] = [[]]
    are_cases: list[bool] = []
    follows_brace = False
    for token in tokens:
        if token.kind == "system":
            follows_brace = True
        elif token.kind == "begin":
            are_cases.append(follows_brace or token.text in _CASES)
            levels.append([token])
            follows_brace = False
        elif token.kind == "end":
            if not are_cases or levels[-1][0].text != token.text:
                raise token.error(f"This ends {token.text}, which has not begun,")
            begin, *content = levels.pop()
            levels[-1] += _pieces(begin, content, token) if are_cases.pop() else _lines(content)
        elif token.kind != "\n" or not are_cases:
            levels[-1].append(token)
    if are_cases:
        raise levels[-1][0].error(f"Nothing ends the {levels[-1][0].text} that begins")
    return levels[0]


def _lines(tokens: Sequence[Token]) -> list[Token]:
    """A row that starts with an operator goes on with the one before; any other is a statement."""
    lines: list[Token] = []
    for row in _split(tokens, is_row=True):
        cells = [token for token in row if not _is_tab(token)]
        if lines and cells and cells[0].kind not in ("=", "+", "-", "*"):
            lines.append(_as(cells[0], ";"))
        lines += cells
    return lines


def _pieces(begin: Token, tokens: Sequence[Token], end: Token) -> list[Token]:
    pieces = [_as(begin, "{")]
    for row in _split(tokens, is_row=True):
        cells = [cell for cell in map(_trimmed, _split(row, is_row=False)) if cell]
        if not cells:
            continue
        value, condition = cells[0], [token for cell in cells[1:] for token in cell]
        if [token.kind for token in condition] == ["else"]:
            condition = [_as(condition[0], "otherwise")]
        elif condition and condition[0].kind not in ("if", "otherwise"):
            condition.insert(0, _as(condition[0], "if"))
        pieces += [*([_as(value[0], ";")] if pieces[1:] else []), *value, *condition]
    return [*pieces, _as(end, "}")]


def _split(tokens: Sequence[Token], is_row: bool) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind == "row" if is_row else _is_tab(token):
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _is_tab(token: Token) -> bool:
    return token.kind == "and" and token.source[token.start] == "&"


def _trimmed(cell: list[Token]) -> list[Token]:
    """Without the punctuation of the sentence that the formula stands in."""
    inside = [place for place, token in enumerate(cell) if token.kind not in _PUNCTUATION]
    return cell[inside[0] : inside[-1] + 1] if inside else []


def _with_intervals(tokens: list[Token]) -> list[Token]:
    """x ∈ [a, b) becomes a <= x < b."""
    closing, tokens = _partners(tokens, OPENING, CLOSING), list(tokens)
    for position, token in enumerate(tokens):
        if token.kind != "∈":
            continue
        end = closing.get(position + 1, position)
        commas = [place for place in range(position, end) if tokens[place].kind == ","]
        before = tokens[position - 2].kind if position > 1 else ""
        if len(commas) != 1 or tokens[position + 1].kind == "{" or before not in ("(", *KEYWORDS):
            raise token.error("Expected a condition such as x ∈ [0, 1)")
        first, last = (
            _as(t, "<=" if t.kind in "[]" else "<") for t in (tokens[position + 1], tokens[end])
        )
        low, high = tokens[position + 2 : commas[0]], tokens[commas[0] + 1 : end]
        brackets = _as(token, "("), _as(tokens[end], ")")
        tokens[position - 1 : end + 1] = [
            brackets[0],
            *low,
            first,
            tokens[position - 1],
            last,
            *high,
            brackets[1],
        ]
    return tokens


def _with_subscripts(tokens: Sequence[Token]) -> list[Token]:
    """A subscript joins its name, but for a logarithm's base, an indicator's and the + of x₊."""
    closing = _partners(tokens, ("{",), ("}",))
    joined: list[Token] = []
    resume = 0
    for position, token in enumerate(tokens):
        if position < resume:
            continue
        if token.kind != "_" or not joined or joined[-1].text == "log":
            joined.append(token)
            continue
        end = closing.get(position + 1, position + 1)
        parts = [t for t in tokens[position + 1 : end + 1] if t.kind not in ("{", "}", ",", "_")]
        kinds = {part.kind for part in parts}
        if kinds == {"+"}:
            joined.append(_as(token, "^"))
        elif (
            joined[-1].kind == "name" and kinds and all(re.fullmatch(r"\w+", t.text) for t in parts)
        ):
            name = "_".join(part.text for part in (joined[-1], *parts))
            joined[-1], resume = replace(joined[-1], text=name), end + 1
        elif not (kinds & {"<", "<=", ">", ">="} and "1" in [t.text for t in joined[-2:]]):
            raise token.error("This subscript is not understood")
    return joined


def _as(token: Token, kind: str) -> Token:
    """Another mark or keyword in a token's place."""
    return replace(token, kind=kind, text=kind)
