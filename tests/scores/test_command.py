"""`nonlin judge`, and judging what nonlin itself wrote."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import DIVERGED, FAILED, ScoreStudy

from nonlin import judge, report
from nonlin.cli.main import main
from nonlin.stats import looks, metric_named

TABLE = """seed;relu;gelu;=mine_1
0;0,512;0,511;0,481
1;0,498;0,503;0,470
2;0,505;0,497;0,478
3;0,520;0,522;0,487
4;0,509;0,505;
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scores.csv").write_text(TABLE)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["judge", *arguments])
        return ended.value.code, " ".join("".join(capsys.readouterr()).split())

    return run


def test_a_file_gets_a_studys_report_and_exports(run, tmp_path):
    options = "--metric rmse --baseline relu --baseline gelu --margin 0.02 --export latex,csv"
    status, printed = run("scores.csv", *options.split())
    assert status == 0
    assert "=mine_1 is better than relu" in printed
    assert "Differences from gelu" in printed
    assert "within 0.02" in printed
    folder = tmp_path / "runs" / "scores-judged"
    assert "<svg" in (folder / "report.html").read_text(encoding="utf-8")
    assert r"mine\_1" in (folder / "export" / "verdicts.tex").read_text(encoding="utf-8")
    assert judge(folder / "trials.csv") == judge("scores.csv", metric="rmse")


def test_a_file_that_names_no_metric_is_refused_with_what_to_add(run, tmp_path):
    status, printed = run("scores.csv")
    assert status == 2
    assert "--metric" in printed and "--better" in printed
    assert not (tmp_path / "runs").exists()


def test_the_file_that_is_judged_is_never_overwritten(run, tmp_path):
    (tmp_path / "scores.csv").rename(tmp_path / "trials.csv")
    status, printed = run("trials.csv", "--metric", "rmse", "--out", ".")
    assert "choose another folder" in printed
    assert (status, (tmp_path / "trials.csv").read_text()) == (2, TABLE)


def test_unpaired_runs_are_said_to_be(run, tmp_path):
    runs = {"activation": ["relu", "mine"] * 3, "loss": [0.11, 0.002, 0.13, 0.001, 0.1, 0.003]}
    pd.DataFrame(runs).to_csv("runs.csv")
    status, printed = run("runs.csv")
    assert status == 0
    assert "unpaired" in printed and "mine is better than relu" in printed


@pytest.mark.parametrize("plan", [None, looks()])
@pytest.mark.parametrize("name", ["accuracy", "relative_error", "loss"])
def test_a_studys_own_table_gives_its_verdicts(name, plan, tmp_path):
    rng = np.random.default_rng(0)
    metric = metric_named(name)
    simulated = ScoreStudy(tmp_path, replace(metric, diverged=0.1) if metric.margin else metric)
    for width in (8, 64):
        for label, mean, odd in [
            ("relu", 0.5, []),
            ("gelu", 0.6, [FAILED]),
            ("-x", 0.5, [DIVERGED]),
        ]:
            scores = [*odd, *rng.normal(mean, 0.01, 10).tolist()][:10]
            simulated.add(label, scores, arguments={"width": width})
    study = simulated.load(looks=plan)
    expected = report.verdicts(study)
    report.write_csv(study)
    assert len(expected) == 4
    for table in (report.to_dataframe(study), tmp_path / "trials.csv"):
        found = judge(table)
        assert found.keys() == expected.keys()
        for key, verdict in expected.items():
            assert (found[key].outcome, found[key].seeds) == (verdict.outcome, verdict.seeds)
            assert found[key].interval == pytest.approx(verdict.interval)
