import csv
import io
import json
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from nonlin.report.comparison import compare
from rich.console import Console
from simulated import DIVERGED, FAILED, PENDING, Study, around

from nonlin import NonlinError, load_data, report
from nonlin.cli.main import main
from nonlin.report import layers, page
from nonlin.report.figures.common import close_up


class Text(HTMLParser):
    """The texts of a page, by the tag that holds them."""

    def __init__(self, html):
        super().__init__()
        self.found, self.tag = {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tag = tag
        self.found.setdefault(tag, [])

    def handle_data(self, data):
        if data.strip():
            self.found[self.tag].append(data.strip())


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def printed(results, width=80, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    report.print_summary(results, Console(file=stream, width=width))
    stream.seek(0)
    return stream.read()


def run(*arguments):
    with pytest.raises(SystemExit) as end:
        main(["report", *map(str, arguments)])
    return end.value.code


def test_trials_csv_has_a_row_for_each_trial(eventful, tmp_path):
    report.write_csv(eventful, tmp_path)
    rows = read_csv(tmp_path / "trials.csv")
    assert len(rows) == 24
    wanted = ["activation", "model", "data", "seed", "status", "test_accuracy"]
    assert [rows[1][name] for name in wanted] == [
        "gelu",
        "paper-cnn",
        "cifar10",
        "1",
        "ok",
        "0.681",
    ]
    assert float(rows[1]["train_seconds"]) == eventful.records[1].outcome.train_seconds
    diverged, failed = rows[11], rows[23]
    assert [diverged[k] for k in ("status", "test_accuracy", "test_loss")] == [
        "diverged",
        "0.1",
        "",
    ]
    assert [failed[k] for k in ("test_accuracy", "error")] == ["", "ValueError: bad shape"]
    curves = read_csv(tmp_path / "curves.csv")
    assert len(curves) == 21 * 5 + 2
    assert (curves[4]["epoch"], curves[4]["val_accuracy"]) == ("5", "0.69")


def test_the_data_frame_agrees_with_the_ranking(eventful):
    means = eventful.to_dataframe().groupby("activation").test_accuracy.mean()
    ranked = compare(eventful)[0].ranked
    assert means.to_dict() == pytest.approx({c.label: c.accuracy.mean for c in ranked})


def test_the_page_opens_with_the_answer_and_has_every_part(eventful, tmp_path):
    text = Text(report.write(eventful, tmp_path).read_text(encoding="utf-8")).found
    assert text["h1"][0].startswith("gelu is better than relu by 2.00 points")
    assert text["h2"] == [
        "Ranking",
        "Differences from the baseline",
        "Learning curves",
        "Accuracy against cost",
        "Diagnostics",
        "Accuracy by class",
        "The functions",
        "Runs that failed or diverged",
        "Run it again",
    ]
    assert eventful.command in text["code"]
    assert any("ValueError: bad shape" in block for block in text["code"])
    assert not text.keys() & {"script", "img", "iframe"}


def test_diagnostics_say_why_sigmoid_stalls(eventful):
    (finding,) = layers.findings(layers.histories(compare(eventful)[0]))
    assert finding.startswith("With sigmoid, 100% of the units in layer 3 (dense) end dead")
    assert "since epoch 1: the spread of their inputs grew from 0.2 to 99.5" in finding
    assert finding.endswith("layer 1 is 1.0e−9, against 1.0e−3 with gelu.")


def test_inputs_that_overflowed_are_not_called_dead(study):
    entry, outcome, where = study.add("exp(30*x)", [DIVERGED]).planned.pop()
    sound, second, _ = outcome.initial_layers
    broken = second.model_copy(update={"dead": 1.0, "spread": None, "gradient": None})
    outcome = outcome.model_copy(update={"epochs": (), "initial_layers": (sound, broken)})
    study.planned.append((entry, outcome, where))
    found = layers.findings(layers.histories(compare(study.load())[0]))
    assert found == ["With exp(30*x), the inputs overflow at layer 2 (conv2)."]


@pytest.mark.parametrize(
    ("runs", "opening"),
    [
        ({"relu": [PENDING], "gelu": [PENDING]}, "No trial has a score yet."),
        ({"relu": [FAILED], "gelu": [FAILED]}, "Every trial failed."),
        ({"relu": [FAILED], "gelu": [DIVERGED]}, "gelu reaches 10.00% test accuracy; nothing can"),
        ({"relu": [0.5]}, "relu reaches 50.00% test accuracy; there is no other activation"),
    ],
)
def test_studies_with_little_to_compare(study, runs, opening):
    for name, scores in runs.items():
        study.add(name, scores)
    results = study.load(paper=True)
    assert Text(report.write(results).read_text("utf-8")).found["h1"][0].startswith(opening)
    assert opening in printed(results, width=200)
    assert opening in results._repr_html_()
    assert len(read_csv(results.folder / "trials.csv")) == len(results.to_dataframe())
    assert all(path.stat().st_size for path in report.export(results, "latex,md,csv,json"))


def test_learned_shapes_and_every_figure_format(study):
    learned = {"conv1": {"b": [0.4]}, "dense": {"b": [2.5]}}
    study.add("relu", [0.6]).add("mine", [0.7], spec="x*sigmoid(b*x); b=learn(1)", learned=learned)
    files = {path.name: path.read_bytes() for path in report.export(study.load(), "pdf,png,svg")}
    figures = ("differences", "curves", "cost", "diagnostics", "functions", "learned")
    for kind, start in {"pdf": b"%PDF", "png": b"\x89PNG", "svg": b"<?xml"}.items():
        assert all(files[f"{figure}.{kind}"].startswith(start) for figure in figures)
    assert b">conv1<" in files["learned.svg"]
    assert b">mine<" in files["functions.svg"]


def test_settings_past_the_budget_keep_their_tables(study, monkeypatch):
    monkeypatch.setattr(page, "_MOST_PANELS", 1)
    for model in ("mlp", "vgg"):
        study.add("relu", around(0.6, 2), model=model).add(
            "gelu", around(0.7, 2, seed=1), model=model
        )
    text = Text(report.write(study.load()).read_text("utf-8")).found
    assert (text["h3"].count("Ranking"), text["h3"].count("Learning curves")) == (2, 1)
    assert text["code"].count("nonlin report --all-charts") == 1
    assert page.page(study.load(), all_charts=True).count("<h3>Learning curves") == 2
    names = {
        str(p.relative_to(study.folder.path / "export")) for p in report.export(study.load(), "tex")
    }
    assert {"overall.tex", "1-mlp-on-cifar10/ranking.tex", "2-vgg-on-cifar10/ranking.tex"} <= names


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
def test_the_terminal_table_is_ranked_and_fits_80_columns(eventful, encoding):
    lines = printed(eventful, encoding=encoding).replace("|", " ").splitlines()
    assert max(map(len, lines)) <= 80
    ranked = [
        line.split()[1:3] for line in lines if line[:2].strip().isdigit() and "." in line[:30]
    ]
    assert [name for name, _ in ranked] == ["gelu", "Mine", "relu", "x**3", "sigmoid"]
    assert ranked[0][1] == "69.12"
    assert not any(mark in line for line in lines for mark in "…?")


def test_json_and_csv_exports_carry_the_verdicts(eventful, tmp_path):
    report.export(eventful, ["JSON", ".csv"], tmp_path)
    content = json.loads((tmp_path / "results.json").read_text("utf-8"), parse_constant=pytest.fail)
    best, verdict = content["summary"][0], eventful.verdicts["gelu"]
    assert (best["activation"], best["outcome"]) == ("gelu", "better")
    assert (best["difference_low"], best["difference_high"]) == verdict.interval
    assert content["summary"][-1]["test_accuracy_error"] is None
    assert float(read_csv(tmp_path / "summary.csv")[0]["p_value"]) == verdict.p_value
    examples = read_csv(tmp_path / "predictions.csv")
    assert sum(row["class"] == row["gelu, seed 1"] for row in examples) == 681
    assert len(read_csv(tmp_path / "diagnostics.csv")) == 3 * (21 * 6 + 2 * 2)


def test_a_close_up_is_only_for_a_pack_with_stragglers():
    assert close_up([0.2, -1.5, 0.9, -57]) == 1.5
    assert close_up([0.1, -57]) == 1.0
    assert close_up([1, 2, 3, 4, 5, 6]) is None
    assert close_up([-57, -56, -58]) is None


def test_the_command_loads_no_torch_and_can_leave_the_folder_alone(study, tmp_path):
    study.add("relu", [PENDING]).add("prelu", [PENDING]).store()
    before = set(study.folder.path.rglob("*"))
    script = (
        "import sys; sys.modules['torch'] = sys.modules['nonlin.data'] = None\n"
        "from nonlin.cli.main import main; main()"
    )
    arguments = ["report", study.folder.path, "--out", tmp_path / "out", "--export", "md"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)
    assert (tmp_path / "out" / "report.html").exists()
    assert (tmp_path / "out" / "export" / "ranking.md").exists()
    assert set(study.folder.path.rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--export", "latx"], "Did you mean 'latex'"),
        (["--margin", "0"], "in points"),
        (["--margin", "nan"], "in points"),
        (["--baseline", "rleu"], "Did you mean 'relu'"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_written(
    eventful, tmp_path, capsys, options, message
):
    assert run(eventful.folder, "--out", tmp_path, *options) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_place_that_cannot_be_written_is_named(eventful, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NonlinError, match="Cannot write"):
        report.write(eventful, tmp_path / "file")


def test_scores_on_validation_data_are_never_called_test_scores(tmp_path):
    study = Study(tmp_path, data=load_data("digits", hide_test=True).name)
    results = study.add("relu", around(0.67)).add("gelu", around(0.69, seed=1)).load()
    words = report.write(results).read_text("utf-8").lower()
    assert "validation accuracy minus that of relu" in words
    assert not [text for text in ("test accuracy", "test example", "test-set") if text in words]
