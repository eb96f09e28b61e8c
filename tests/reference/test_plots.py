import numpy as np
import pytest

import nonlin
from nonlin import NonlinError
from nonlin.reference.pages import typeset
from nonlin.reference.plots import plot, plot_learned
from nonlin.reference.sketch import sketch
from nonlin.reference.traces import span_for, trace


def test_each_panel_shows_the_next_derivative():
    chart = plot(["tanh", "x^3"], span=(-2, 3), derivatives=2)
    for axes, cubic in zip(chart.axes, [[1, 0, 0, 0], [3, 0, 0], [6, 0]], strict=True):
        x, y = axes.lines[1].get_data()
        assert axes.get_xlim() == (-2, 3)
        np.testing.assert_allclose(y, np.polyval(cubic, x))
    assert [text.get_text() for text in chart.legends[0].texts] == ["tanh", "x^3"]


@pytest.mark.parametrize(
    ("text", "order", "gaps"),
    [
        ("relu", 0, []),
        ("relu", 1, [0]),
        ("elu", 2, [0]),
        ("threshold", 0, [1]),
        ("1/(x - 0.123)", 0, [0.123]),
    ],
)
def test_a_line_is_lifted_at_jumps_and_only_there(text, order, gaps):
    line = trace(nonlin.get(text), order, (-4, 4))
    assert list(line.x[np.isnan(line.y)]) == gaps


def test_no_slope_is_drawn_where_there_is_no_function():
    line = trace(nonlin.get("log(x)"), 1, (-4, 4))
    assert (np.isnan(line.y) == (line.x <= 0)).all()


def test_the_window_takes_in_kinks_and_is_not_flattened_by_a_pole():
    assert span_for([nonlin.get("relu6")])[1] > 6
    assert max(map(abs, trace(nonlin.get("tan(x)"), 0, (-4, 4)).heights)) < 20


def test_a_sketch_is_to_scale():
    drawing = sketch([trace(nonlin.get("x"), 0, (-4, 4), points=3)], (-4, 4), 100, 114)
    assert drawing.paths == ["M0 107L50 57L100 7"]
    assert drawing.x_ticks == [(0, "−4"), (25, "−2"), (50, "0"), (75, "2"), (100, "4")]


@pytest.mark.parametrize(
    "text", ["sqrt(-1 - x^2)", "exp(x^6)", "1e308*tanh(x)", "1e-320*x", "x - x"]
)
def test_awkward_functions_are_still_drawn(text, tmp_path):
    nonlin.get(text).plot(tmp_path / "chart.svg")
    assert "Derivative" in (tmp_path / "chart.svg").read_text("utf-8")
    assert "nan" not in nonlin.get(text)._repr_html_().partition("<svg")[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"span": (3, 1)}, "smaller first"),
        ({"span": (0, np.inf)}, "finite"),
        ({"derivatives": 3}, "0, 1 or 2"),
    ],
)
def test_bad_options_are_explained(options, cause):
    with pytest.raises(NonlinError, match=cause):
        plot("relu", **options)


def test_learned_shapes_have_a_panel_a_layer_and_a_line_a_channel():
    learned = {"first": {"a": [0.5], "b": [2.0]}, "second": {"a": [0.1, 0.2, 0.3], "b": [1.0]}}
    chart = plot_learned("a*x + b; a=learn(1, per_channel=True); b=learn(0)", learned)
    assert [axes.get_title("left") for axes in chart.axes] == ["first", "second"]
    x, y = chart.axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, 0.5 * x + 2)
    *channels, start = chart.axes[1].lines[:4]
    assert [line.get_ydata()[-1] for line in channels] == pytest.approx([1.4, 1.8, 2.2])
    np.testing.assert_allclose(*start.get_data())


def test_a_chart_says_when_it_leaves_channels_out():
    chart = plot_learned("prelu", {"wide": {"alpha": list(np.linspace(0, 1, 500))}})
    assert chart.axes[0].get_xlabel() == "32 of 500 channels"


def test_values_of_another_function_are_refused():
    with pytest.raises(NonlinError, match="No layer"):
        plot_learned("prelu", {"first": {"beta": [1.0]}})


def test_an_equation_can_wrap_only_between_its_outer_terms():
    assert typeset(r"-a + \tanh(b - c) - (d + e)\,f", block=True).count("<wbr>") == 2
