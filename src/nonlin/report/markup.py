"""Filling the HTML templates, in which a long formula is set apart from the words around it."""

import base64
from collections.abc import Iterable
from typing import Any

from markupsafe import Markup, escape

from nonlin.reference.pages import environment
from nonlin.report.table import Best, split_mean
from nonlin.report.wording import LONG_NAME, pieces


def render(template: str, **values: Any) -> str:
    templates = environment("nonlin.report")
    templates.filters |= {"name": _name, "naming": _naming, "split_mean": split_mean, "uri": _uri}
    templates.tests["best"] = lambda cell: isinstance(cell, Best)
    return templates.get_template(template).render(values)


def _uri(content: str, media_type: str) -> str:
    """Return an address that holds the content itself, so that a link can save it offline."""
    encoded = base64.b64encode(content.encode(errors="replace")).decode()
    return f"data:{media_type};base64,{encoded}"


def _name(label: str) -> Markup:
    if len(label) < LONG_NAME or not any(sign in label for sign in "(*_"):
        return escape(label)
    return Markup('<code class="formula">{}</code>').format(Markup("<wbr>").join(pieces(label)))


def _naming(sentence: str, labels: Iterable[str]) -> Markup:
    """Return a sentence with each of these labels in it set as a name."""
    present = [label for label in labels if label in sentence]
    if not present:
        return escape(sentence)
    longest = max(present, key=len)
    return _name(longest).join(_naming(part, present) for part in sentence.split(longest))
