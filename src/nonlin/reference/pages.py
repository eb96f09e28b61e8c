"""What all of nonlin's HTML shares: templates, the stylesheet and typeset mathematics."""

import base64
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup
from math_core import LatexToMathML

_CONVERTER = LatexToMathML(annotation=True)
_FONT_CREDIT = (
    "/* A subset of STIX Two Math. Copyright 2001-2021 The STIX Fonts Project Authors.\n"
    "   Under the SIL Open Font License, Version 1.1: https://scripts.sil.org/OFL */"
)


def typeset(latex: str, block: bool = False) -> Markup:
    """Return LaTeX as MathML, which browsers draw with no script and no network.

    A block is set at display size, and scrolls sideways where it is wider than the page.
    """
    if not block:
        return Markup(_CONVERTER.convert_with_local_state(latex, displaystyle=False))
    return Markup('<div class="equation">{}</div>').format(typeset(rf"\displaystyle {latex}"))


@cache
def math_font() -> Markup:
    """Return CSS that carries a mathematics font: without one, braces and roots do not stretch."""
    font = base64.b64encode((files("nonlin.reference") / "templates/math.woff").read_bytes())
    source = f"url(data:font/woff;base64,{font.decode()})"
    return Markup(f'{_FONT_CREDIT}\n@font-face {{ font-family: "nonlin math"; src: {source} }}')


@cache
def environment(package: str = "nonlin.reference") -> jinja2.Environment:
    """Return an escaping Jinja environment over the package's templates and the shared ones.

    A page extends "base.html". The filter `typeset` turns LaTeX into MathML.
    """
    folders = [jinja2.PackageLoader(package), jinja2.PackageLoader("nonlin.reference")]
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["typeset"] = typeset
    templates.globals["math_font"] = math_font
    return templates
