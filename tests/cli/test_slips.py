"""What new users type by mistake gets one line, and starts no work."""

import shlex
from pathlib import Path

import pytest

from nonlin.cli.arguments import split_names


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("compare relu digits --dry-run", "Put --data before data"),
        ("compare relu x rows.csv 'tanh(x)' --data digits --dry-run", "quotes around a formula"),
        ("compare relu x + 1 --data digits --dry-run", "each formula in quotes"),
        ("compare relu --data digits --sweep depth=2 8 --dry-run", "commas and no spaces"),
        ("compare relu --data digits --export word --dry-run", "Cannot export as 'word'"),
        ("compare relu gleu --data digits --dry-run", "Did you mean 'gelu'"),
        ("search rows.csv --target price", "Put --data before data"),
        ("bench x + 1", "each formula in quotes"),
        ("plot x + 1", "each formula in quotes"),
        ("show x + 1", "takes one function"),
        ("show relu --seed 1", "Add --from"),
    ],
)
def test_a_slip_is_named(run, command, advice):
    Path("rows.csv").touch()
    assert advice in run(*shlex.split(command), status=2)
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


@pytest.mark.parametrize("given", ["runs", "runs/mine/report.html"])
def test_a_path_beside_a_study_leads_to_it(run, given):
    (folder := Path("runs", "mine")).mkdir(parents=True)
    (folder / "study.json").touch()
    (folder / "report.html").touch()
    assert f"Try {str(folder)!r}" in run("report", given, status=2)


def test_commas_part_names_but_not_formulas():
    formulas = ["max(x, 0)", "a*x, a=2"]
    assert split_names(["relu,tanh,", "elu", *formulas]) == ["relu", "tanh", "elu", *formulas]
