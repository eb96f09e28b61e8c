import errno
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from study_parts import a_record, a_summary, a_trial, an_entry

from nonlin import NonlinError, load
from nonlin.study import Folder, Plan, Recipe, Trial, envelopes

RELU, GELU = an_entry(), an_entry(activation="gelu")
CHANGES = {
    "task": "regression",
    "formula": "x^2",
    "gated": True,
    "custom": True,
    "arguments": {"depth": 2},
    "network_identity": "beef",
    "model_identity": "mlp/2",
    "data_fingerprint": "beef",
    "recipe": Recipe(epochs=6),
    "seed": 1,
    "engine": "reference",
    "precision": "mixed",
    "torch_threads": 2,
    "tuning": True,
}
NAMES = {"activation": "alias", "first_layers": ("alias",), "model": "other", "data": "renamed"}


def filled(path, planned=(RELU, GELU), done=(RELU,)):
    folder = Folder(path)
    with folder.locked():
        folder.store_data("f00d", a_summary())
        folder.store_plan(Plan(command="nonlin compare", entries=planned))
        for entry in done:
            folder.store_record(a_record(entry, test_accuracy=0.5))
    return folder


def test_every_setting_but_the_names_changes_the_key():
    assert CHANGES.keys() == Trial.model_fields.keys() - NAMES.keys()
    keys = {a_trial(**{name: value}).key for name, value in CHANGES.items()}
    assert len(keys | {a_trial().key}) == len(CHANGES) + 1
    assert a_trial(**NAMES, formula="relu").key == a_trial().key


def test_keys_and_the_defaults_that_they_leave_out_never_change():
    """A changed default would keep its key, and so reuse results of the old value."""
    assert a_trial().key == "d6f7ee676b619f96eee86fff121c2554"
    assert (
        a_trial(recipe=Recipe(epochs=2, lr=0.01), seed=3, engine="reference").key
        == "6c93d7d55f7309cfff4078146c7ef719"
    )
    assert a_trial().model_dump() == {
        "task": "classification",
        "activation": "relu",
        "first_layers": (),
        "gated": False,
        "custom": False,
        "formula": "relu",
        "model": "mlp",
        "model_identity": "mlp/1",
        "arguments": {},
        "network_identity": "",
        "data": "digits",
        "data_fingerprint": "f00d",
        "recipe": {
            "epochs": 5,
            "steps": None,
            "batch_size": 64,
            "beta2": 0.999,
            "clip": None,
            "decay_to": 0.0,
            "frequency": None,
            "optimizer": "adam",
            "lr": 0.001,
            "activation_lr": None,
            "momentum": 0.9,
            "weight_decay": 0.0,
            "schedule": "constant",
            "warmup": 0.0,
            "label_smoothing": 0.0,
            "normalize": False,
            "crop": 0,
            "flip": False,
            "scale_by_gain": False,
        },
        "seed": 0,
        "engine": "fast",
        "precision": "float32",
        "torch_threads": 1,
        "tuning": False,
    }


def test_an_earlier_search_never_replaces_the_scores_of_the_latest(tmp_path):
    earlier, latest = (
        an_entry(recipe=Recipe(lr=rate)).model_copy(update={"tuned": ("lr",)})
        for rate in (0.1, 0.01)
    )
    folder = Folder(tmp_path)
    folder.store_data("f00d", a_summary())
    folder.store_plan(Plan(command="", entries=[latest]))
    for entry in (earlier, latest):
        folder.store_record(a_record(entry))
    settings = load(tmp_path, everything=True).settings()
    assert {name: [r.trial.recipe.lr for r in found] for name, found in settings.items()} == {
        "mlp on digits, lr=tuned": [0.01],
        "mlp on digits, lr=0.1": [0.1],
    }


def test_an_unfinished_study_loads(tmp_path):
    filled(tmp_path)
    results = load(tmp_path)
    assert [record.outcome.test_accuracy for record in results.records] == [0.5]
    assert results.pending == (GELU,)


def test_trials_of_earlier_commands_are_kept_apart(tmp_path):
    longer = an_entry(recipe=Recipe(epochs=9))
    filled(tmp_path)
    filled(tmp_path, planned=(longer,), done=(longer,))
    assert [record.trial for record in load(tmp_path).records] == [longer.trial]
    assert list(load(tmp_path, everything=True).settings()) == [
        "mlp on digits, epochs=9",
        "mlp on digits, epochs=5",
    ]


@given(where=st.floats(0, 0.99), cut=st.booleans())
def test_damage_anywhere_in_a_file_costs_no_trial(tmp_path_factory, where, cut):
    root = tmp_path_factory.mktemp("study")
    filled(root)
    path = root / "trials" / f"{RELU.trial.key}.json"
    sound = path.read_bytes()
    at = int(where * len(sound))
    path.write_bytes(sound[:at] + (b"" if cut else b"~" + sound[at + 1 :]))

    results = load(root)
    assert [record.outcome.test_accuracy for record in results.records] == [0.5]
    assert path.name in results.notes[0]

    folder = Folder(root)
    folder.record(RELU)
    assert "spare copy was used" in folder.repair()[0]
    assert path.read_bytes() == sound


def test_a_trial_with_both_copies_damaged_is_named_and_left_to_run(tmp_path):
    filled(tmp_path)
    for path in tmp_path.rglob(f"{RELU.trial.key}.json"):
        path.write_text(path.read_text().replace("0.5", "0.9"))
    results = load(tmp_path)
    assert results.pending == (RELU, GELU)
    assert "no sound spare copy" in results.notes[0]


def test_windows_line_ends_are_no_damage(tmp_path):
    filled(tmp_path)
    for path in tmp_path.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert len(load(tmp_path).records) == 1
    assert not load(tmp_path).notes


def test_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / "study.json").write_text('{\n  "format": 3,\n  "anything": "else"\n}')
    with pytest.raises(NonlinError, match=r"format 3.*Upgrade"):
        load(tmp_path)
    with pytest.raises(NonlinError, match=r"format 3.*Upgrade"):
        filled(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["study.json"]


def test_a_second_command_on_the_folder_is_refused(tmp_path):
    with Folder(tmp_path).locked(), pytest.raises(NonlinError, match="Another command"):
        filled(tmp_path)
    filled(tmp_path)


@pytest.mark.parametrize("name", ["study.json", "trials.csv", "report.html"])
def test_a_users_own_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(NonlinError, match=name):
        filled(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_trial_that_ends_on_a_full_disk_is_still_stored(tmp_path, monkeypatch):
    folder, write = filled(tmp_path), envelopes._write

    def write_unless_full(path: Path, text):
        if (tmp_path / ".reserve").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, text)

    with folder.locked(), pytest.raises(OSError, match="No space"):
        monkeypatch.setattr(envelopes, "_write", write_unless_full)
        folder.store_record(a_record(GELU))
    assert len(load(tmp_path).records) == 2


def test_a_trial_that_is_set_aside_is_pending_again_and_not_lost(tmp_path):
    folder = filled(tmp_path)
    stored = (tmp_path / "trials" / f"{RELU.trial.key}.json").read_bytes()
    folder.set_aside(RELU.trial)
    assert not load(tmp_path, everything=True).records
    assert [path.read_bytes() for path in (tmp_path / "replaced").iterdir()] == [stored]


def test_two_versions_of_one_model_are_numbered_and_arguments_need_no_number(tmp_path):
    entries = [
        an_entry(model_identity="old"),
        an_entry(model_identity="new"),
        an_entry(model="net", model_identity="a", arguments={"width": 8}),
        an_entry(model="net", model_identity="b", arguments={"width": 16}),
    ]
    filled(tmp_path, planned=entries, done=entries)
    assert list(load(tmp_path, everything=True).settings()) == [
        "mlp on digits, model version=1",
        "mlp on digits, model version=2",
        "net(width=8) on digits",
        "net(width=16) on digits",
    ]
