import pickle

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from nonlin import NonlinError, load_data

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)


@pytest.fixture
def path(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def painted(data):
    """Put each colour back at its coordinates."""
    picture = np.full((*data.picture, data.test.targets.shape[1]), np.nan)
    for split in (data.train, data.test):
        places = (split.inputs + 1) / 2 * (np.array(data.picture) - 1)
        np.testing.assert_allclose(places, np.rint(places), atol=1e-4)
        picture[tuple(np.rint(places).astype(int).T)] = split.targets
    return np.rint(picture * 255)


def test_the_default_photo():
    data = load_data(task="field")
    assert (data.name, data.task, data.classes, data.picture) == ("china", "field", (), (128, 128))
    assert [len(split) for split in (*data.training_splits(), data.test)] == [11796, 1311, 3277]
    assert data.train.inputs.dtype == data.train.targets.dtype == np.float32
    square = Image.fromarray(load_sample_image("china.jpg")[:, :427])
    np.testing.assert_array_equal(painted(data), square.resize((128, 128), Image.LANCZOS))
    assert len(pickle.dumps(data)) < 2000
    small = load_data("flower", image_size=16, subset=50, hide_test=True)
    assert (small.task, small.picture, len(small.train)) == ("field", (16, 16), 50)


def test_a_small_photo_is_kept_and_stands_upright(path):
    np.testing.assert_array_equal(painted(load_data(path)), PIXELS)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS[..., 0]).save(path, exif=exif)
    np.testing.assert_array_equal(painted(load_data(path)), np.rot90(PIXELS[..., :1], -1))


def test_a_large_photo_keeps_its_shape(path):
    Image.fromarray(PIXELS).resize((800, 200)).save(path)
    assert "from 200×800 to 64×256" in load_data(path).notes[0]
    assert load_data(path, image_size=32).picture == (16, 64)
    assert load_data(path, image_size=(10, 12)).picture == (10, 12)


def test_test_pixels_change_nothing_else(path):
    before = load_data(path)
    altered = PIXELS.copy()
    altered[tuple(np.rint((before.test.inputs + 1) / 2 * [19, 29]).astype(int).T)] = 7
    Image.fromarray(altered).save(path)
    after = load_data(path)
    np.testing.assert_array_equal(after.train.inputs, before.train.inputs)
    np.testing.assert_array_equal(after.train.targets, before.train.targets)
    assert np.ptp(after.test.targets) == 0 and after.fingerprint != before.fingerprint


def test_mistakes_name_their_cause(path):
    for source, options, message in [
        (path, {"task": "classification"}, "data for field, not for classification"),
        ("digits", {"task": "field"}, "data for classification, not for field"),
        (load_data(path), {"task": "text"}, "data for field, not for text"),
        (load_data(path), {"image_size": 8}, "already loaded"),
        (path, {"target": "a"}, "does not apply to a photo"),
        (path, {"image_size": (1, 99)}, "too small"),
    ]:
        with pytest.raises(NonlinError, match=message):
            load_data(source, **options)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(NonlinError, match="cannot be read"):
        load_data(path)
