"""The report as Chromium lays it out."""

import itertools
import subprocess
from xml.etree import ElementTree

import pytest
from browser import NARROW, WIDE, chromium, open_page, scrolls_sideways  # noqa: F401
from simulated import COLLAPSED, DIVERGED, Study, around, equation_study

from nonlin import report
from nonlin.paper.table_1 import TABLE_1
from nonlin.paper.tables import CIFAR_10_FINGERPRINT, tables

pytestmark = pytest.mark.heavy

LONG = "x*tanh(softplus(x))+0.1*sin(3*x)*exp(-x*x/2)+0.05*sigmoid(4*x)*max(x,0)"

BOXES = """() => [...document.querySelectorAll("svg.chart")].map(chart =>
    [chart, ...chart.querySelectorAll("text")].map(part => {
        const box = part.getBoundingClientRect();
        return {text: part.textContent, ...box.toJSON()};
    }))"""

# Texts outside charts whose contrast with what lies behind them is under 4.5, WCAG's least.
FAINT_TEXTS = """() => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const behind = part => {
        if (!part) return [255, 255, 255];
        const [r, g, b, alpha = 1] = channels(getComputedStyle(part).backgroundColor);
        const below = behind(part.parentElement);
        return [r, g, b].map((own, index) => alpha * own + (1 - alpha) * below[index]);
    };
    const light = rgb => [0.2126, 0.7152, 0.0722].reduce(
        (sum, weight, index) => sum + weight * (rgb[index] / 255) ** 2.2, 0.05);
    return [...document.querySelectorAll("body :not(svg, svg *, :has(*), :empty)")].filter(part => {
        const ratio = light(channels(getComputedStyle(part).color)) / light(behind(part));
        return Math.max(ratio, 1 / ratio) < 4.5;
    }).map(part => part.outerHTML);
}"""


def two(study):
    study.add("relu", around(0.672)).add(LONG, [*around(0.69, 4, seed=1), DIVERGED], seconds=52)
    return study.load(command=f"nonlin compare relu '{LONG}'")


def ten(study):
    for index, (name, row) in enumerate(TABLE_1.items()):
        scores = [COLLAPSED] * 5 if name == "sigmoid" else around(row.accuracy, seed=index)
        study.add(name, scores, seconds=row.seconds)
    return report.ReportedStudy(**vars(study.load()), extra_tables=tables)


def equation(study):
    return equation_study(study.folder.path)


def sweep(study):
    for depth in (2, 4, 8, 32):
        for index, name in enumerate(("relu", "gelu")):
            scores = around(0.7 - depth * index / 100, 2, seed=index)
            study.add(name, scores, model="mlp", arguments={"depth": depth})
    return study.load(baselines=["relu", "gelu"])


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


@pytest.mark.parametrize("build", [two, ten, fifty, equation, sweep])
def test_nothing_overlaps_or_is_cut_off(build, tmp_path, open_page):  # noqa: F811
    path = report.write(build(Study(tmp_path, examples=2000, fingerprint=CIFAR_10_FINGERPRINT)))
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


@pytest.fixture(scope="module")
def report_of_ten(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("ten"), fingerprint=CIFAR_10_FINGERPRINT)
    return report.write(ten(study))


def test_on_a_phone_the_names_stay_while_the_numbers_scroll(report_of_ten, open_page):  # noqa: F811
    page = open_page(report_of_ten, NARROW)
    for table in (".ranking", ".classes"):
        assert (
            page.locator(f"{table} .scroll").evaluate("x => x.scrollLeft = x.scrollWidth") > NARROW
        )
        name = page.locator(f"{table} tbody .name").first
        assert 0 <= name.bounding_box()["x"] < NARROW / 4
        assert name.evaluate("x => getComputedStyle(x).backgroundColor") == "rgb(255, 255, 255)"


def test_in_print_no_column_is_lost(report_of_ten, open_page, tmp_path):  # noqa: F811
    page = open_page(report_of_ten)
    last_cells = page.locator("table tbody tr:first-child > :last-child").all_text_contents()
    page.pdf(path=tmp_path / "report.pdf", format="A4", margin={"left": "2cm", "right": "2cm"})
    text = subprocess.run(["pdftotext", tmp_path / "report.pdf", "-"], capture_output=True).stdout
    words = set(text.decode().split())
    assert {"truck", "collapsed", *" ".join(last_cells).split()} <= words
    assert "Markdown." not in words


def test_in_dark_mode_all_text_stands_out(report_of_ten, open_page):  # noqa: F811
    page = open_page(report_of_ten)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(FAINT_TEXTS) == []
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"


def test_one_curve_can_be_picked_out(report_of_ten, open_page):  # noqa: F811
    page = open_page(report_of_ten)
    lines = page.locator(".curves [id^=series-] > path[style*='stroke:']")
    bright = """lines => new Set(lines.filter(x => getComputedStyle(x.parentNode).opacity == 1)
        .map(x => x.style.stroke)).size"""
    assert lines.evaluate_all(bright) == 10
    page.locator(".curves").get_by_label("Tanh").check()
    assert lines.evaluate_all(bright) == 1


def test_tables_and_figures_can_be_saved_from_the_page(report_of_ten, open_page):  # noqa: F811
    page = open_page(report_of_ten)

    def saved(name):
        with page.expect_download() as download:
            page.locator(f"a[download='{name}']").click()
        return download.value.path().read_text("utf-8")

    assert "Softplus &" in saved("ranking.tex")
    assert "Training loss" in "".join(ElementTree.fromstring(saved("curves.svg")).itertext())
