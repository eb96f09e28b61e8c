"""What all of nonlin's HTML shares: templates, the stylesheet and typeset mathematics."""

import base64
import html
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from xml.etree import ElementTree

import jinja2
import pygments
from markupsafe import Markup
from math_core import LatexToMathML
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

_CONVERTER = LatexToMathML()
_FONT_CREDIT = (
    "/* A subset of STIX Two Math. Copyright 2001-2021 The STIX Fonts Project Authors.\n"
    "   Under the SIL Open Font License, Version 1.1: https://scripts.sil.org/OFL */"
)


def typeset(latex: str, block: bool = False) -> Markup:
    """Return LaTeX as MathML, which browsers draw with no script and no network.

    A block is set at display size. It wraps between its terms, and scrolls if one is too wide.
    """
    # The font's prime is raised already; as a superscript it would float away.
    mathml = _CONVERTER.convert_with_local_state(
        latex.replace("'", r"\text{′}"), displaystyle=block
    )
    if not block:
        return Markup(mathml)
    # MathML has no line breaking of its own, so each term becomes an element.
    terms = (f'<math displaystyle="true">{term}</math>' for term in _terms(mathml))
    return Markup(f'<div class="equation">{"<wbr>".join(terms)}</div>')


def _terms(mathml: str) -> Iterator[str]:
    """Split after each plus and minus between terms that is outside all brackets."""
    term, depth = "", 0
    # XML does not know HTML's names for characters, such as &ApplyFunction;.
    xml = re.sub(r"&(?!lt;|gt;|amp;|quot;)\w+;", lambda name: html.unescape(name[0]), mathml)
    for element in ElementTree.fromstring(xml):
        term += ElementTree.tostring(element, encoding="unicode", short_empty_elements=False)
        depth += (element.text == "(") - (element.text == ")")
        if not depth and element.text in ("+", "−") and "lspace" not in element.attrib:
            yield f"{term}<mspace></mspace>"  # an operator at the very end would lose its spacing
            term = ""
    yield term


def highlight(code: str) -> Markup:
    """Return Python source with each token in a span whose class says what it is."""
    return Markup(pygments.highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)))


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
    templates.filters.update(typeset=typeset, highlight=highlight)
    templates.globals["math_font"] = math_font
    return templates
