import io

import numpy as np
import pytest
from matplotlib.colors import to_hex
from PIL import Image, PngImagePlugin
from simulated import DIVERGED, ScoreStudy, around, equation_study, picture

from nonlin import report
from nonlin.reference.charts import chart_style
from nonlin.report import learned
from nonlin.report.analysis import analyse
from nonlin.report.chapter import Chapter
from nonlin.report.figures.common import close_up, looks_for
from nonlin.report.figures.curves import curves
from nonlin.report.figures.pictures import pictures
from nonlin.report.figures.shapes import learned_shapes, shapes
from nonlin.report.names import activation_name, as_printed, model_or_data_name
from nonlin.stats import metric_named
from nonlin.study import EpochRecord


@pytest.fixture(autouse=True)
def styled():
    with chart_style():
        yield


def test_an_activation_has_one_colour_in_every_figure(study):
    names = ["gelu", "relu", "elu", "tanh", "silu", "mish", "selu", "celu", "softplus", "sine"]
    for model, order in (("mlp", 1), ("vgg", -1)):
        for index, name in enumerate(names):
            study.add(name, [0.6 + order * index / 100], model=model)
    analyses = analyse(study.load())
    looks = looks_for(analyses)
    exhibits = [
        *shapes(analyses, looks),
        *(x for a in analyses for x in Chapter(a).exhibits(looks)),
    ]
    colours = {name: set() for name in names}
    for exhibit in exhibits:
        for legend in exhibit.chart.legends:
            for text, handle in zip(legend.texts, legend.legend_handles, strict=True):
                colours[text.get_text()].add(to_hex(handle.get_color()))
        if exhibit.name == "differences":
            axes = exhibit.chart.axes[0]
            diamonds = axes.collections[-2].get_facecolors()
            for tick, colour in zip(axes.get_yticklabels(), diamonds, strict=True):
                colours[tick.get_text()].add(to_hex(colour))
    assert {len(found) for found in colours.values()} == {1}
    assert len(set.union(*colours.values())) == len(names)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("relu", "ReLU"),
        ("relu2", "ReLU²"),
        ("swiglu", "SwiGLU"),
        ("hard_sigmoid", "Hard sigmoid"),
        ("leaky_relu(alpha=0.2)", "Leaky ReLU (α = 0.2)"),
        ("gated(mish)", "Gated Mish"),
        ("sine then relu", "Sine then ReLU"),
        *(
            (kept, kept)
            for kept in ("gelu(4x)/4", "tanh(x)", "elu(alpha=1)*elu(alpha=2)", "my_act")
        ),
    ],
)
def test_activations_are_named_as_papers_print_them(typed, printed):
    assert activation_name(typed) == printed


def test_models_and_data_are_too_but_files_keep_their_names(study):
    names = ("resnet20", "mlp(depth=32)", "cifar100", "mnist.csv", "mnist/images")
    assert list(map(model_or_data_name, names)) == [
        "ResNet-20",
        "MLP(depth=32)",
        "CIFAR-100",
        *names[3:],
    ]
    study.add("relu", [0.6], model="vit").add("ReLU", [0.6], spec="elu", model="vit")
    printed = as_printed(study.add("gelu", [0.6], model="vit").load(baselines=["gelu"]))
    assert (printed.labels, printed.baselines) == (("relu", "ReLU", "GELU"), ("GELU",))
    assert list(printed.settings()) == ["ViT on CIFAR-10"]


def test_a_close_up_is_only_for_a_pack_with_stragglers():
    points = metric_named("accuracy").as_percentages()
    assert close_up([0.2, -1.5, 0.9, -57], points) == 1.5
    assert close_up([0.1, -57], points) == 1.0
    assert close_up([1, 2, 3, 4, 5, 6], points) is None
    assert close_up([-57, -56, -58], points) is None


def test_an_experiments_curves_may_have_any_names_and_steps(tmp_path):
    study = ScoreStudy(tmp_path, "reward")
    for seed, steps in enumerate([(0, 10, 20), (0, 20)]):
        curve = [
            EpochRecord(epoch=n, step=step, seconds=0, scores={"entropy": seed - step})
            for n, step in enumerate(steps, start=1)
        ]
        study.add("relu", [-3.0], seeds=[seed], epochs=tuple(curve))
    analyses = analyse(study.add("tanh", [DIVERGED]).load())
    (axes,) = next(curves(analyses[0], looks_for(analyses))).chart.axes
    assert (axes.get_title("left"), axes.get_xlabel()) == ("Entropy", "Step")
    assert axes.lines[0].get_xydata().tolist() == [[0, 0.5], [10, -9.5], [20, -19.5]]


def test_maps_of_error_share_one_scale_and_keep_their_values(tmp_path):
    (exhibit,) = pictures(analyse(equation_study(tmp_path))[0])
    solution, *errors = [image for axes in exhibit.chart.axes for image in axes.images]
    assert solution.norm.vmin == pytest.approx(-solution.norm.vmax)
    assert len({(image.norm.vmin, image.norm.vmax) for image in errors}) == 1
    peaks = [image.get_array().max() for image in errors]
    assert peaks == pytest.approx([0.001, 0.02, 0.9], rel=0.01)


def test_a_photo_is_decoded_and_none_of_its_other_bytes_reach_the_page(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    png, text = io.BytesIO(), PngImagePlugin.PngInfo()
    text.add_text("Comment", "private")
    Image.fromarray(pixels).save(png, "PNG", pnginfo=text)
    photo = picture(pixels, "Photo").model_copy(update={"png": png.getvalue()})
    study = ScoreStudy(tmp_path, "psnr", picture=photo).add("sine", [22.0], picture=photo)
    for name, broken in {"relu": b"<svg onload=1>", "tanh": png.getvalue()[:200]}.items():
        study.add(name, [18.0], picture=photo.model_copy(update={"png": broken}))
    (exhibit,) = pictures(analyse(study.load())[0])
    images = [image.get_array() for axes in exhibit.chart.axes for image in axes.images]
    assert [np.array_equal(np.rint(255 * image), pixels) for image in images] == [True, True]
    assert "could not be read" in exhibit.caption
    page = report.write(study.load()).read_text("utf-8")
    assert "onload" not in page
    assert photo.model_dump(mode="json")["png"][40:100] not in page.replace("+", "-").replace(
        "/", "_"
    )


def test_learned_values_are_given_over_all_seeds(study):
    for seed, values in enumerate([[0.1, 0.3], [0.3, 0.5], [0.5, 0.7]]):
        layers = {"dense": {"b": values}}
        study.add("mine", [0.7], seeds=[seed], spec="x*sigmoid(b*x); b=learn(1)", learned=layers)
    results = study.load()
    (row,) = learned.table(analyse(results)[0]).rows
    assert row == ["mine", "dense", "b", "1", "0.4 ± 0.2", "0.1 to 0.7", "3"]
    report.export(results, "csv")
    assert len((results.folder / "export/learned.csv").read_text("utf-8").splitlines()) == 1 + 6


def test_a_learned_spline_is_drawn_over_its_knots(study):
    from nonlin import get

    values = {p.name: [p.initial + 0.1] for p in get("narrow_spline").formula.learned}
    analyses = analyse(study.add("narrow_spline", around(0.7, 1), learned={"dense": values}).load())
    (exhibit,) = learned_shapes(analyses[0], looks_for(analyses))
    low, high = exhibit.chart.axes[0].get_xlim()
    assert 1 <= -low == high <= 2
