import csv
import io
import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from rich.console import Console
from simulated import DIVERGED, FAILED, PENDING, ScoreStudy, Study, around

from nonlin import report
from nonlin.cli.main import main
from nonlin.report import page
from nonlin.study import Environment
from nonlin.study.comparison import compare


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
    means = report.to_dataframe(eventful).groupby("activation").test_accuracy.mean()
    ranked = compare(eventful)[0].ranked
    assert means.to_dict() == pytest.approx({c.label: c.score.mean for c in ranked})


def test_the_page_opens_with_the_answer_and_has_every_part(eventful, tmp_path):
    text = Text(report.write(eventful, tmp_path).read_text(encoding="utf-8")).found
    assert text["h1"][0].startswith("GELU is better than ReLU by 2.00 points")
    assert text["h2"] == [
        "Ranking",
        "Differences from ReLU",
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


@pytest.mark.parametrize(
    ("runs", "opening"),
    [
        ({"relu": [PENDING], "gelu": [PENDING]}, "No trial has a score yet."),
        ({"relu": [FAILED], "gelu": [FAILED]}, "Every trial failed."),
        ({"relu": [FAILED], "gelu": [DIVERGED]}, "The test accuracy of gelu is 10.00%; nothing"),
        ({"relu": [0.5]}, "The test accuracy of relu is 50.00%; there is no other"),
    ],
)
def test_studies_with_little_to_compare(study, runs, opening):
    for name, scores in runs.items():
        study.add(name, scores)
    results = study.load()
    assert (
        Text(report.write(results).read_text("utf-8"))
        .found["h1"][0]
        .lower()
        .startswith(opening.lower())
    )
    assert opening in printed(results, width=200)
    assert opening in report.notebook_html(results)
    assert len(read_csv(results.folder / "trials.csv")) == len(report.to_dataframe(results))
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
    assert text["code"].count("--all-charts") == 1
    assert (
        page.page(study.load(), all_charts=True, spread="interval").count("<h3>Learning curves")
        == 2
    )
    names = {
        str(p.relative_to(study.folder.path / "export")) for p in report.export(study.load(), "tex")
    }
    assert {"overall.tex", "1-mlp-on-cifar10/ranking.tex", "2-vgg-on-cifar10/ranking.tex"} <= names


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
def test_the_terminal_table_is_ranked_and_fits_80_columns(eventful, encoding):
    lines = printed(eventful, encoding=encoding).replace("|", " ").splitlines()
    assert max(map(len, lines)) <= 80
    ranked = [line.split()[1:3] for line in lines if re.match(r"\d  ", line)]
    assert [name for name, _ in ranked] == ["gelu", "Mine", "relu", "x**3", "sigmoid"]
    assert ranked[0][1] == "69.12"
    assert not any(mark in line for line in lines for mark in "…?")


def test_json_and_csv_exports_carry_the_verdicts(eventful, tmp_path):
    report.export(eventful, ["JSON", ".csv"], tmp_path)
    content = json.loads((tmp_path / "results.json").read_text("utf-8"), parse_constant=pytest.fail)
    best, verdict = content["summary"][0], report.verdicts(eventful)["gelu"]
    assert (best["activation"], best["outcome"]) == ("gelu", "better")
    assert (best["difference_low"], best["difference_high"]) == verdict.interval
    assert content["summary"][-1]["test_accuracy_error"] is None
    assert float(read_csv(tmp_path / "summary.csv")[0]["p_value"]) == verdict.p_value
    examples = read_csv(tmp_path / "predictions.csv")
    assert sum(row["class"] == row["gelu, seed 1"] for row in examples) == 681
    assert len(read_csv(tmp_path / "diagnostics.csv")) == 3 * (21 * 6 + 2 * 2)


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
        (["--baseline", "rleu", "--baseline", "gelu"], "Did you mean 'relu'"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_written(
    eventful, tmp_path, capsys, options, message
):
    assert run(eventful.folder, "--out", tmp_path, *options) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_scores_on_validation_data_are_never_called_test_scores(tmp_path):
    study = Study(tmp_path, scored_on="validation")
    results = study.add("relu", around(0.67)).add("gelu", around(0.69, seed=1)).load()
    words = report.write(results).read_text("utf-8").lower()
    assert "validation accuracy minus that of relu" in words
    assert not [text for text in ("test accuracy", "test example", "test-set") if text in words]


def test_any_task_has_the_same_first_columns_and_then_its_own(tmp_path):
    arguments = {"width": 8, "seed": "theirs", "sizes": [1, 2]}
    study = ScoreStudy(tmp_path, "rmse").add("relu", [0.5, DIVERGED, 0.7], arguments=arguments)
    report.write_csv(results := study.load(looks=(5, 10)))
    first, diverged, _ = read_csv(tmp_path / "trials.csv")
    wanted = ["metric", "val_score", "test_score", "test_rmse", "width", "argument_seed", "looks"]
    assert [first[name] for name in wanted] == ["rmse", "0.5", "0.5", "0.5", "8", "theirs", "5 10"]
    assert (diverged["seed"], diverged["val_score"], diverged["test_score"]) == ("1", "", "0.7")
    assert not [name for name in first if "accuracy" in name or name == "lr"]
    assert list(report.to_dataframe(results).columns) == list(first)


def test_classification_keeps_the_columns_of_the_first_release(eventful, tmp_path):
    report.write_csv(eventful, tmp_path)
    for name in ("trials.csv", "curves.csv"):
        then = read_csv(Path(__file__).parents[2] / "replication/table" / name)[0]
        assert then.keys() <= read_csv(tmp_path / name)[0].keys()


def test_scores_alone_make_a_whole_report_that_never_speaks_of_classes(tmp_path):
    study = ScoreStudy(tmp_path, "perplexity", task="scores")
    for name, scores in {"Theirs": [24.1, 24.3, 24.0], "Ours": [22.0, 22.3, 22.1]}.items():
        study.add(name, scores, custom=True, seconds=None, where=Environment())
    results = study.load(command="nonlin judge scores.csv")
    text = Text(report.write(results).read_text("utf-8")).found
    assert text["h2"] == ["Ranking", "Ratios to Theirs", "Run it again"]
    assert text["code"] == ["nonlin judge scores.csv"]
    files = report.export(results, "latex,md,csv,json,svg")
    words = printed(results) + "".join(path.read_text("utf-8") for path in files)
    assert not re.search("accuracy|points|test perplexity", words, re.IGNORECASE)


def test_a_table_too_wide_for_the_terminal_loses_no_number(tmp_path):
    study = ScoreStudy(tmp_path, "loss")
    for size in range(8):
        study.add("relu", [1.001 + size], arguments={"hidden_size": 2**size})
    lines = printed(study.load(), width=40).partition("Loss against")[2].splitlines()
    assert max(map(len, lines)) <= 40
    cells = [cell for line in lines if line.startswith("relu") for cell in line.split()[1:]]
    assert cells == [f"{1.001 + size:.3f}" for size in range(8)]


def test_the_commands_on_the_page_work_as_shown(tmp_path, monkeypatch):
    study = ScoreStudy(tmp_path / "my runs", "loss").add("relu", [1.0, 1.2]).add("x**3", [2.0, 2.1])
    results = replace(study.load(command="nonlin compare relu"), baselines=("x**3",))
    *_, again, fresh, export = Text(report.write(results, spread="std").read_text("utf-8")).found[
        "code"
    ]
    assert (again, fresh) == ("nonlin compare relu", "nonlin compare relu --fresh")
    monkeypatch.setattr(page, "_MOST_PANELS", 0)
    assert run(*shlex.split(export)[2:-1], "md") == 0
    assert "**1.100 ± 0.141** | " in (results.folder / "export/ranking.md").read_text("utf-8")
    assert "from x" in (results.folder / "export/verdicts.md").read_text("utf-8")
