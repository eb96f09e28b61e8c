"""The report as Chromium lays it out."""

import itertools

import pytest
from browser import NARROW, WIDE, chromium, open_page, scrolls_sideways  # noqa: F401
from nonlin.report.paper import TABLE_1
from simulated import COLLAPSED, DIVERGED, Study, around

from nonlin import report

pytestmark = pytest.mark.heavy

LONG = "x*tanh(softplus(x))+0.1*sin(3*x)*exp(-x*x/2)+0.05*sigmoid(4*x)*max(x,0)"

BOXES = """() => [...document.querySelectorAll("svg.chart")].map(chart =>
    [chart, ...chart.querySelectorAll("text")].map(part => {
        const box = part.getBoundingClientRect();
        return {text: part.textContent, ...box.toJSON()};
    }))"""


def two(study):
    study.add("relu", around(0.672)).add(LONG, [*around(0.69, 4, seed=1), DIVERGED], seconds=52)
    return study.load(command=f"nonlin compare relu '{LONG}'")


def ten(study):
    for index, (name, row) in enumerate(TABLE_1.items()):
        scores = [COLLAPSED] * 5 if name == "sigmoid" else around(row.accuracy, seed=index)
        study.add(name, scores, seconds=row.seconds)
    return study.load(command="nonlin reproduce", paper=True)


def fifty(study):
    learned = {"conv1": {"b": [0.4]}, "conv2": {"b": [1.3]}, "dense": {"b": [2.5]}}
    study.add("relu", around(0.672)).add("x**3", [DIVERGED, 0.55, DIVERGED, 0.57, 0.56])
    study.add("x*sigmoid(b*x); b=learn(1)", around(0.70, seed=50), learned=learned)
    for index in range(47):
        name = f"leaky_relu(alpha={index / 100})" if index % 12 else f"{LONG}+{index}"
        study.add(name, around(0.70 - index / 700, seed=index + 1), seconds=38 + index * 7 % 13)
    return study.load()


def overlap(a, b):
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
    return across > 1 and down > 3  # A line's box is a little taller than its letters.


@pytest.mark.parametrize("build", [two, ten, fifty])
def test_nothing_overlaps_or_is_cut_off(build, tmp_path, open_page):  # noqa: F811
    path = report.write(build(Study(tmp_path, examples=2000)))
    assert not scrolls_sideways(open_page(path, NARROW))
    page = open_page(path, WIDE)
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate(
        "[...document.querySelectorAll('html, .scroll')].every(x => x.scrollWidth <= x.clientWidth)"
    )
    charts = page.evaluate(BOXES)
    assert len(charts) >= 4
    for frame, *texts in charts:
        for text in texts:
            assert frame["left"] - 1 <= text["left"] <= text["right"] <= frame["right"] + 1, text
            assert frame["top"] - 1 <= text["top"] <= text["bottom"] <= frame["bottom"] + 1, text
        pairs = itertools.combinations(texts, 2)
        assert [(a["text"], b["text"]) for a, b in pairs if overlap(a, b)] == []
