"""A piece of a typed formula, which knows its place there."""

from dataclasses import dataclass

from nonlin.errors import NonlinError

OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
KEYWORDS = ("if", "else", "otherwise", "and", "or")
GREEK = (
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda",
    "mu", "nu", "xi", "rho", "sigma", "tau", "phi", "chi", "psi", "omega",
    "Gamma", "Delta", "Theta", "Lambda", "Xi", "Sigma", "Phi", "Psi", "Omega",
)  # fmt: skip


@dataclass(frozen=True)
class Token:
    kind: str  # "number", "name", "end", or the text itself for marks and keywords
    text: str
    source: str
    start: int

    @property
    def follows_space(self) -> bool:
        return self.source[self.start - 1 : self.start].isspace()

    @property
    def is_latex(self) -> bool:
        return "\\" in self.source[max(self.start - 1, 0) : self.start + 1]

    def error(self, problem: str, advice: str = "") -> NonlinError:
        """An error that quotes the formula around this token, and points at it."""
        first = max(self.start - 40, 0)
        excerpt = "".join(c if c.isprintable() else " " for c in self.source[first : first + 70])
        pointer = " " * (self.start - first) + "^"
        return NonlinError(
            f"{problem} at character {self.start + 1}.{advice}\n  {excerpt}\n  {pointer}"
        )
