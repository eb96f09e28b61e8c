"""Scorecards of stored functions, which train nothing, and how any scorecard is shown."""

import csv
import json
import math
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from browser import NARROW, WIDE, chromium, open_page, scrolls_sideways  # noqa: F401
from made_up_results import made_up  # noqa: F401
from rich.console import Console

import nonlin
from nonlin import NonlinError
from nonlin.cli.main import main
from nonlin.leaderboard import stored, wording
from nonlin.leaderboard.board import Placing, judged_together, read_boards
from nonlin.leaderboard.parts import PARTS
from nonlin.leaderboard.stored import FunctionRuns, Run
from nonlin.planning.activations import study_activations
from nonlin.suite import scoring
from nonlin.suite.matching import known_name
from nonlin.suite.scorecard import Scorecard

pytestmark = pytest.mark.usefixtures("made_up")

HOSTILE = "=1+1 <img src=x> $a$ & 50% | {{ 1 }}"


@pytest.fixture(autouse=True)
def nothing_is_trained(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scoring, "open_driver", lambda **_: pytest.fail("workers were started"))


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["bench", *arguments])
        assert stop.value.code == status
        return " ".join("".join(capsys.readouterr()).split())

    return run


def stored_scores(part):
    """Read from the file without nonlin."""
    functions = json.loads((stored.RESULTS / f"{part}.json").read_text())["functions"]
    return {one["name"]: [run["test"] for run in one["runs"]] for one in functions if one["runs"]}


def with_scores(board, scores, label="mine"):
    runs = [Run(seed=n, settings={}, val=s, test=s, key="") for n, s in enumerate(scores)]
    return Placing(board, label, FunctionRuns(name=label, runs=tuple(runs)))


def test_a_scorecard_says_only_what_its_numbers_show():
    unfit = nonlin.bench("relu", tasks="pde")
    assert not unfit.verdicts and "corrected" not in repr(unfit) + unfit.page.read_text("utf-8")
    for part in ("pde", "table"):
        card = nonlin.bench({"GELU": "gelu"}, tasks=part)
        assert "GELU is GELU" not in card.page.read_text("utf-8")
        for shown in (card, nonlin.bench(tasks=part)):
            assert ("geometric" in repr(shown)) == (part == "pde")


def test_the_manual_gives_each_parts_budget():
    manual = (Path(__file__).parents[2] / "docs" / "scorecard.md").read_text("utf-8")
    for name, part in PARTS.items():
        unit = "steps" if "steps" in part.settings else "epochs"
        (line,) = (line for line in manual.splitlines() if line.startswith(f"| `{name}` |"))
        assert f"| {part.settings[unit]:,} {unit} |" in line


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("ReLU", "relu"),
        ("max(0, x)", "relu"),
        ("(x + abs(x))/2", "relu"),
        ("mine: x/(1 + exp(-x))", "silu"),
        ("swish", "silu"),
        ("x*tanh(log(1 + exp(x)))", "mish"),
        ("0.5*x*(1 + erf(x/sqrt(2)))", "gelu"),
        ("2*sigmoid(2*x) - 1", "tanh"),
        ("relu(x)*x", "relu2"),
        ("sin(x)", "sine"),
        ("gated(x*sigmoid(x))", "swiglu"),
        ("gelu_tanh", None),
        ("geglu", None),
        ("relu6", None),
        ("min(relu(x), 1000)", None),
        ("leaky_relu(alpha=0.0101)", None),
        ("x*sigmoid(b*x); b=learn(1)", None),
        ("sine then relu", None),
        ("sqrt(x)^2", None),
    ],
)
def test_a_known_function_is_recognised_by_its_values(spelling, name):
    (board,) = read_boards("text")
    assert known_name(study_activations(spelling)[0], board) == name


def test_scores_ranks_and_verdicts_agree_with_scipy_on_the_stored_numbers():
    card = nonlin.bench(["x*tanh(softplus(x))"], tasks=["images", "pde"], seeds=5)
    comparisons = len(
        {
            (p, v.baseline)
            for found in (card.verdicts, card.verdicts_against_best)
            for (p, _), v in found.items()
        }
    )
    for (part, label), placing in card.placings.items():
        merit = (lambda s: -np.log(s)) if part == "pde" else np.array
        merits = {name: merit(scores) for name, scores in stored_scores(part).items()}
        own = merits["mish"]
        assert placing.rank == 1 + sum(other.mean() > own.mean() for other in merits.values())
        assert placing.ranked == len(merits)
        assert merit(placing.score.mean) == pytest.approx(own.mean())
        test = scipy.stats.ttest_rel(own, merits[PARTS[part].usual][: len(own)])
        verdict = card.verdicts[part, label]
        assert verdict.p_value == pytest.approx(min(1, test.pvalue * comparisons))
        if verdict.p_value < 0.05:
            assert verdict.outcome == ("better" if test.statistic > 0 else "worse")


def test_each_of_the_two_looks_gets_half_of_the_error():
    (board,) = read_boards("table")
    scores = [
        s - gain
        for s, gain in zip(
            board.usual.scores.values(), [3e-3, 4e-3, 3e-3, 5e-3, 4e-3], strict=False
        )
    ]
    (fixed,) = judged_together([with_scores(board, scores)], looks=None)
    (looking,) = judged_together([with_scores(board, scores)])
    assert looking.against_usual.p_value == pytest.approx(2 * fixed.against_usual.p_value)


def test_a_function_that_equals_the_baseline_seldom_gets_a_false_verdict():
    """Over a whole scorecard and both looks."""
    draws, false = np.random.default_rng(0), 0
    boards = read_boards("images,text,table,field")
    for _ in range(rounds := 100):
        placings = []
        for board in boards:
            usual = np.array(list(board.usual.scores.values()))
            placings.append(with_scores(board, usual + draws.normal(0, usual.std(), 10)))
        outcomes = {placing.against_usual.outcome for placing in judged_together(placings)}
        false += bool(outcomes & {"better", "worse"})
    assert false <= 0.05 * rounds


def test_runs_that_diverge_or_learn_nothing_are_said_so():
    (board,) = read_boards("images")
    some = with_scores(board, [0.6, None, 0.102, 0.6, 0.6])
    assert some.score.mean == pytest.approx((1.8 + 0.1 + 0.102) / 5)
    assert wording.trouble(some, "f")[0].startswith("On images, f diverged in 1 of 5 runs.")
    assert wording.trouble(some, "f")[1] == "On images, f learned nothing in 1 of 5 runs."
    none = with_scores(board, [None] * 5)
    assert (wording.score(none), none.rank, none.next_look) == ("diverged", None, 0)
    assert wording.findings(none) == ("worse", "worse")


def test_an_unfit_function_has_no_score_and_adds_no_comparison(run):
    said = run("max(x, 0)", "--tasks", "pde", "field")
    assert "max(x, 0) is unfit for pde, and is not run there: its second derivative is zero" in said
    assert "max(x, 0) is relu, whose results are stored." in said
    (field,) = read_boards("field")
    assert f"corrected for {len({field.usual, field.best})} comparison" in said
    assert "images" not in said


def test_the_leaderboard_needs_no_pytorch_and_writes_nothing(tmp_path):
    code = (
        "import sys, pathlib, nonlin, nonlin.leaderboard.stored as stored; "
        f"stored.RESULTS = pathlib.Path({str(stored.RESULTS)!r}); print(nonlin.bench()); "
        "assert not {'torch', 'matplotlib', 'pandas'} & set(sys.modules); "
        "import nonlin.suite.scoring, nonlin.cli.bench; assert callable(nonlin.bench)"
    )
    printed = subprocess.check_output([sys.executable, "-X", "utf8", "-c", code], encoding="utf-8")
    (row,) = (line for line in printed.splitlines() if line.startswith("gelu "))
    assert f"{100 * np.mean(stored_scores('images')['gelu']):.2f} (" in row
    assert f"{np.mean(stored_scores('text')['gelu']):.3f} (" in row
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("activations", [None, "narrow_spline"])
def test_the_table_fits_eighty_columns(activations):
    console = Console(width=80, record=True)
    nonlin.bench(activations).print(console)
    lines = console.export_text().splitlines()
    assert sum(line.startswith("──") for line in lines) == 1
    assert not any(line.startswith(" ") for line in lines)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gleu", "Did you mean 'gelu'"),
        ("x*x --tasks tabel", "Did you mean 'table'"),
        ("x*x --tasks ,", "names no part"),
        ("x*x --seeds 11", "count up to 10"),
        ("x*x --seeds 0", "seeds cannot be 0"),
        ("x*x --export docx", "Cannot export as 'docx'"),
        ("x*x --out file/below", "is a file"),
        ("x*x --out .", "is not this report's"),
        ("--seeds auto", "goes with an activation"),
    ],
)
def test_a_mistake_is_found_before_any_work(arguments, message, run, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "scorecard.csv").write_text("mine")
    assert message in run(*arguments.split(), status=2)
    assert (tmp_path / "scorecard.csv").read_text() == "mine"


def test_mistakes_in_python():
    with pytest.raises(NonlinError, match="no option 'epochs'"):
        nonlin.bench("x*x", epochs=1)
    with pytest.raises(NonlinError, match="0 to 9"):
        nonlin.bench("x*x", seeds=[3, 12])
    with pytest.raises(NonlinError, match="at least one"):
        nonlin.bench([])


@pytest.fixture(scope="module")
def awkward(made_up, tmp_path_factory):  # noqa: F811
    """Every state that a row can be in, under a name that must stay text."""
    boards = read_boards()
    own = [
        with_scores(boards[0], [0.7], HOSTILE),
        with_scores(boards[1], [None] * 5, HOSTILE),
        with_scores(boards[2], [0.5, 1e30, None, 0.5, 0.51], HOSTILE),
        replace(with_scores(boards[3], [], HOSTILE), error="KeyError: <b>", failed_seeds={0}),
        with_scores(boards[4], [1e-4, 3.0], HOSTILE),
    ]
    placings = judged_together([*own, *(board.known["relu"] for board in boards)])
    return Scorecard(boards, placings, tmp_path_factory.mktemp("card"), "nonlin bench", ["A note."])


def test_exports_hold_the_numbers_and_keep_a_name_as_text(awkward):
    files = {path.name: path for path in awkward.export("md,tex,csv,json,svg")}
    text = {name.partition(".")[2]: path.read_text("utf-8") for name, path in files.items()}
    rows = list(csv.DictReader(text["csv"].splitlines()))
    assert [row["activation"] for row in rows] == [f"'{HOSTILE}"] * 5 + ["relu"] * 5
    assert float(rows[5]["test_score"]) == pytest.approx(np.mean(stored_scores("images")["relu"]))
    assert not any("second" in column or "latency" in column for column in rows[0])
    numbers = json.loads(text["json"], parse_constant=pytest.fail)["rows"]
    assert (numbers[1]["diverged"], numbers[1]["test_score"]) == (5, None)
    assert math.isclose(awkward.to_dataframe().test_score[4], math.sqrt(3e-4))
    assert r"\<img src=x\> \$a\$" in text["md"] and "diverged in 5 of 5 runs" in text["md"]
    assert r"50\%" in text["tex"]
    for page in (awkward.write().read_text("utf-8"), awkward._repr_html_(), text["svg"]):
        assert "<img" not in page and "<b>" not in page and "&lt;img src=x&gt;" in page


def test_another_scorecard_removes_the_exports_of_the_last_but_no_other_file(tmp_path):
    nonlin.bench("gelu", "table", out=tmp_path).export("md,tex")
    (tmp_path / "scorecard.tex").write_text("edited")
    nonlin.bench("relu", "table", out=tmp_path)
    assert {path.suffix for path in tmp_path.glob("scorecard.*")} == {".html", ".csv", ".tex"}


@pytest.mark.heavy
def test_the_pages_fit_a_phone(awkward, open_page, tmp_path):  # noqa: F811
    for found in (awkward, nonlin.bench(out=tmp_path)):
        for width in (WIDE, NARROW):
            page = open_page(found.write(), width)
            assert not scrolls_sideways(page)
            assert page.locator("svg.chart").count() == 1


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(awkward, tmp_path):
    files = [*awkward.export("latex", tmp_path), *nonlin.bench().export("latex", tmp_path)]
    body = "".join(rf"\input{{{path.name}}}\clearpage" for path in files)
    (tmp_path / "main.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "main.tex"])
    assert b"Overfull" not in log
