"""Every derived file belongs to the present report, and nobody else's file is ever lost."""

import hashlib
import json
import os
from dataclasses import replace

import pytest
from simulated import ScoreStudy

from nonlin import NonlinError, report
from nonlin.report.saving import MANIFEST


def tuned(path):
    study = ScoreStudy(path, "loss").tune("relu", {0.1: 2.0, 1.0: 1.5}, 1.0, [1.5, 1.6])
    return study.tune("gelu", {0.1: 2.0, 1.0: 1.4}, 1.0, [1.4, 1.45]).load()


def untuned(path):
    return ScoreStudy(path, "loss").add("elu", [1.2]).load()


@pytest.fixture(autouse=True)
def without_charts(monkeypatch):
    monkeypatch.setattr("nonlin.report.page._MOST_PANELS", 0)


def names(folder):
    return {path.name for path in folder.iterdir()} - {MANIFEST}


def test_a_new_study_in_the_folder_removes_what_was_derived_from_the_old(tmp_path):
    report.write(first := tuned(tmp_path))
    report.export(first, "latex")
    report.export(first, "md")
    report.write(first)
    assert {"tuning.tex", "tuning.md"} <= names(tmp_path / "export")
    (tmp_path / "export/notes.tex").write_text("mine")
    (tmp_path / "export/verdicts.tex").write_text("edited")
    report.write(untuned(tmp_path))
    assert not (tmp_path / "tuning.csv").exists()
    assert names(tmp_path / "export") == {"notes.tex", "verdicts.tex"}


def test_another_baseline_outdates_exports_in_other_formats(tmp_path):
    report.export(study := tuned(tmp_path), "latex")
    written = report.export(replace(study, baselines=("gelu",)), "md")
    assert names(tmp_path / "export") == {path.name for path in written}


def test_the_folders_of_settings_that_are_gone_go_too(tmp_path):
    study = ScoreStudy(tmp_path, "loss").add("relu", [1.0]).add("relu", [1.0], model="other")
    report.export(study.load(), "md")
    report.export(untuned(tmp_path), "md")
    assert names(tmp_path / "export") == {"ranking.md"}


@pytest.mark.parametrize("name", ["trials.csv", "report.html"])
def test_someone_elses_file_is_refused_before_anything_is_written(tmp_path, name):
    (out := tmp_path / "mine").mkdir()
    (out / name).write_text("theirs")
    with pytest.raises(NonlinError, match=f"{name}' is not this report's"):
        report.write(tuned(tmp_path / "study"), out)
    assert {path.name: path.read_text() for path in out.iterdir()} == {name: "theirs"}


def test_another_studys_folder_is_someone_elses(tmp_path):
    report.write(untuned(tmp_path / "other"))
    with pytest.raises(NonlinError, match="not this report's"):
        report.write(tuned(tmp_path / "study"), tmp_path / "other")


def test_a_table_of_scores_does_not_own_the_folder_that_it_is_given(tmp_path):
    scores = ScoreStudy(tmp_path / "stored", "loss", task="scores").add("elu", [1.2]).load()
    report.write(untuned(tmp_path / "other"))
    with pytest.raises(NonlinError, match="not this report's"):
        report.write(replace(scores, folder=tmp_path / "other"))


def test_its_own_files_elsewhere_are_rewritten_until_they_are_edited(tmp_path):
    report.write(tuned(tmp_path / "study"), out := tmp_path / "out")
    report.write(second := untuned(tmp_path / "study"), out)
    assert names(out) == {"report.html", "trials.csv", "curves.csv"}
    assert "elu," in (out / "trials.csv").read_text()
    (out / "trials.csv").write_text("edited")
    with pytest.raises(NonlinError, match="has been changed since"):
        report.write_csv(second, out)


def test_exports_from_before_there_were_manifests_are_rewritten_or_removed(tmp_path):
    study = untuned(tmp_path)
    (tmp_path / "export").mkdir()
    older = {
        "ranking.tex": "% Needs booktabs.",
        "tuning.tex": "% Needs booktabs.",
        "paper.tex": "me",
    }
    for name, text in older.items():
        (tmp_path / "export" / name).write_text(text)
        os.utime(tmp_path / "export" / name, (0, 0))
    report.export(study, "latex")
    assert names(tmp_path / "export") == {"ranking.tex", "paper.tex"}
    assert "ELU" in (tmp_path / "export/ranking.tex").read_text()


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    (precious := tmp_path / "precious.txt").write_text("known")
    study = untuned(tmp_path / "study")
    (export := study.folder / "export").mkdir()
    (export / "link").symlink_to(tmp_path)
    entry = {"sha256": hashlib.sha256(b"known").hexdigest(), "stamp": "old"}
    listed = ["../../precious.txt", str(precious), "link/precious.txt"]
    (export / MANIFEST).write_text(json.dumps(dict.fromkeys(listed, entry)))
    report.export(study, "md")
    assert precious.exists()


def test_a_file_that_cannot_be_written_does_not_stop_the_others(tmp_path):
    study = tuned(tmp_path)
    (tmp_path / "trials.csv").mkdir()
    with pytest.raises(NonlinError, match=r"Cannot write .*trials\.csv"):
        report.write(study)
    assert {"report.html", "curves.csv", "tuning.csv"} <= names(tmp_path)


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NonlinError, match="Cannot write"):
        report.write(untuned(tmp_path / "study"), tmp_path / "file")
