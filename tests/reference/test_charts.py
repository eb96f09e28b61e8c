from xml.etree import ElementTree

import matplotlib
import pytest

from nonlin import NonlinError
from nonlin.reference.charts import Chart, chart_style, inline_svg, literal, render, save, series


@chart_style()
def chart_labelled(label):
    chart = Chart(4, 3)
    axes = chart.subplots()
    axes.plot([0, 1], label=literal(label), **series(9).line)
    axes.legend()
    return chart


def test_fifty_series_all_look_different():
    looks = [series(index) for index in range(50)]
    assert len({tuple(look.line.values()) for look in looks}) == 50
    assert len({tuple(look.dot.values()) for look in looks}) == 50


@pytest.mark.parametrize("label", ["$a$ and $\\b{", "_mine", "<b>&amp; 5%", "a\\$b", "活性化"])
def test_labels_are_drawn_as_typed(label):
    svg = ElementTree.fromstring(inline_svg(chart_labelled(label), label))
    assert label in [text.strip("\N{ZERO WIDTH SPACE}") for text in svg.itertext()]
    assert svg.get("aria-label") == label


def test_long_labels_are_wrapped_and_cut():
    lines = literal("x * tanh(x) + " * 40, width=30, lines=2).splitlines()
    assert len(lines) == 2
    assert max(map(len, lines)) <= 30
    assert lines[-1].endswith("…")


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("new/a.pdf", b"%PDF")]
)
def test_the_ending_chooses_the_format(tmp_path, name, start):
    save(chart_labelled("a"), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(("name", "cause"), [("a.jpg", r"\.png"), ("file/a.svg", "Cannot write")])
def test_a_bad_path_is_explained(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(NonlinError, match=cause):
        save(chart_labelled("a"), tmp_path / name)


def test_the_users_settings_neither_change_a_chart_nor_are_changed():
    plain = render(chart_labelled("a"), "svg")
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        assert render(chart_labelled("a"), "svg") == plain
        assert matplotlib.rcParams["lines.linewidth"] == 9
