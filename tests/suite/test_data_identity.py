"""Data is the stored results' own if it differs from it by no more than rounding."""

import numpy as np
import pytest
import sklearn.datasets
from made_up_results import made_up  # noqa: F401

from nonlin import NonlinError
from nonlin.data.housing import housing_draft
from nonlin.data.photos import bundled_photo
from nonlin.leaderboard.board import read_boards
from nonlin.suite.studies import data_sample
from nonlin.suite.training import data_notes

pytestmark = pytest.mark.usefixtures("made_up")


def trained_on(draft, part):
    (board,) = read_boards(part)
    board.stored = board.stored.model_copy(update={"data_sample": data_sample(draft.read())})
    return board


def test_a_photo_from_another_jpeg_decoder_is_accepted_with_a_note(monkeypatch):
    board = trained_on(bundled_photo("china", None), "field")
    pixels = sklearn.datasets.load_sample_image("china.jpg")
    noise = np.random.default_rng(0).integers(-2, 3, pixels.shape)
    decoded = np.clip(pixels + noise, 0, 255).astype(np.uint8)
    monkeypatch.setattr(sklearn.datasets, "load_sample_image", lambda _: decoded)
    (note,) = data_notes(bundled_photo("china", None).read(), board)
    assert "by rounding" in note


@pytest.mark.parametrize(("name", "size"), [("flower", None), ("china", 127)])
def test_another_photo_is_refused(name, size):
    board = trained_on(bundled_photo("china", None), "field")
    with pytest.raises(NonlinError, match="cannot be compared"):
        data_notes(bundled_photo(name, size).read(), board)


def test_a_table_may_be_rounded_but_not_reordered():
    rows = np.random.default_rng(0).uniform(1, 1e5, (500, 9))
    board = trained_on(housing_draft(rows), "table")
    assert data_notes(housing_draft(rows * (1 + 1e-6)).read(), board)
    with pytest.raises(NonlinError, match="cannot be compared"):
        data_notes(housing_draft(rows[::-1]).read(), board)
