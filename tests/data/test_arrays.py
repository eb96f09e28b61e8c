import os
import pickle
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

from nonlin import NonlinError, load_data

X = np.random.default_rng(0).integers(0, 256, (90, 8, 6, 3), np.uint8)
Y = np.arange(90) % 3


def thirds(x=X, y=Y):
    """Three given splits, which loading leaves in their order."""
    return (x[:60], y[:60]), (x[60:75], y[60:75]), (x[75:], y[75:])


def joined(data, field="images"):
    return np.concatenate([getattr(s, field) for s in (*data.training_splits(), data.test)])


@pytest.mark.parametrize(
    "x",
    [
        X.astype(np.int64),
        X.astype(np.float32),
        X / 255,
        (X / 255).astype(np.float16),
        X.astype(">u2"),
        np.asfortranarray(X),
        X.transpose(0, 3, 1, 2),
        X.tolist(),
        torch.tensor(X / 255, requires_grad=True).permute(0, 3, 1, 2),
        torch.tensor(X).bfloat16(),
        [Image.fromarray(image) for image in X],
    ],
)
def test_the_same_pixels_in_any_form_are_the_same_data(x):
    data = load_data(thirds(x))
    assert data.train.images.dtype == np.uint8 and data.train.images.flags.c_contiguous
    np.testing.assert_array_equal(joined(data), X)
    assert (data.fingerprint, data.notes) == (load_data(thirds()).fingerprint, ())


def test_greyscale_and_binary_images_get_a_channel():
    np.testing.assert_array_equal(joined(load_data(thirds(X[..., 0]))), X[..., :1])
    np.testing.assert_array_equal(
        joined(load_data(thirds(X[..., 0] > 99))), (X[..., :1] > 99) * 255
    )


@pytest.mark.parametrize(
    ("x", "divisor"),
    [
        ((X - 127.5) / 74, 1),
        (X / 255e4, 1),
        (X / 51, 1),
        (X / 255 * [1, 1, 0.001], 1),
        (X.astype(np.uint16) * 16 + 7, 4096),
        (X - 120.0, 256),
    ],
)
def test_pixels_that_8_bits_would_damage_stay_floats(x, divisor):
    images = joined(load_data(thirds(x)))
    assert images.dtype == np.float32
    np.testing.assert_array_equal(images * divisor, x.astype(np.float32))


def test_a_few_grey_levels_are_spread_out_unless_they_come_as_bytes():
    np.testing.assert_array_equal(joined(load_data(thirds(X % 17.0))), X % 17 * 15)
    np.testing.assert_array_equal(joined(load_data(thirds(X % 17))), X % 17)


def test_harmless_rounding_is_announced(capsys):
    x = np.random.default_rng(0).random(X.shape)
    assert np.abs(joined(load_data(thirds(x))) - x * 255).max() < 0.501
    assert "rounded" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (Y[:, None].astype(np.uint8), "012"),
        (Y + 1, "123"),
        (Y - 1.0, ["-1", "0", "1"]),
        (np.array([2, 10, 10**12])[Y], ["2", "10", str(10**12)]),
        (np.eye(3)[Y], "012"),
        (np.eye(4)[Y + 1], "123"),
        (torch.tensor(Y), "012"),
        (np.array(["a", "b", "猫"])[Y].tolist(), "ab猫"),
        (np.array([b"a", b"b", b"c"])[Y], "abc"),
        (np.array(["a", "b", "c", "a ", " b", "c\r"])[np.arange(90) % 6], "abc"),
        (pd.Series(np.array(list("abc"))[Y], dtype="category"), "abc"),
        (pd.get_dummies(Y), "012"),
    ],
)
def test_labels_in_any_form(y, classes):
    data = load_data(thirds(y=y))
    assert data.classes == tuple(classes) and data.train.labels.dtype == np.int64
    np.testing.assert_array_equal(joined(data, "labels"), Y)


def test_a_test_set_that_lacks_a_class_keeps_the_trainings_numbering():
    data = load_data(((X[:60], Y[:60] + 1), (X[60:62], [3, 2])))
    assert data.test.labels.tolist() == [2, 1]


def test_stored_trials_keep_their_data():
    """These are the fingerprints of version 0.1.0."""
    table = pd.DataFrame({"size": np.arange(90) / 4, "flag": Y == 1, "code": pd.Categorical(2 * Y)})
    sources = (X, Y), thirds(X / 51), (table, Y)
    assert [load_data(source).fingerprint[:12] for source in sources] == [
        "a222b1b50f8c",
        "57f0ff276d29",
        "4abed3b15e71",
    ]


def test_features_stay_as_they_are():
    table = pd.DataFrame({"size": np.linspace(-900, 900, 90), "flag": Y == 1})
    features = joined(load_data(thirds(table)))
    np.testing.assert_array_equal(features, table.to_numpy(np.float32), strict=True)


@pytest.mark.parametrize(
    ("shape", "layout", "expected"),
    [
        ((4, 4, 3), None, (4, 4, 3)),
        ((1, 4, 4), None, (4, 4, 1)),
        ((4, 8, 6), None, (8, 6, 4)),
        ((13, 8, 8), None, (8, 8, 13)),
        ((3, 8, 3), "nchw", (8, 3, 3)),
        ((3, 8, 3), "NHWC", (3, 8, 3)),
    ],
)
def test_layouts(shape, layout, expected):
    assert load_data((np.zeros((90, *shape)), Y), layout=layout).input_shape == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ((np.zeros((90, 3, 8, 3)), Y), "ambiguous"),
        ((np.zeros((90, 8, 8, 8)), Y), "ambiguous"),
        ((np.zeros((90, 2, 8, 8, 3)), Y), "neither images"),
        ((X, Y[:80]), "90 inputs"),
        ((X[:0], Y[:0]), "0 inputs"),
        ((X, Y * 0), "two classes"),
        ((X, np.ones((90, 3))), "not one-hot"),
        ((X, np.eye(4)[np.array([0, 1, 3])[Y]]), "one-hot class 2"),
        ((X, np.where(np.arange(90) == 7, np.nan, Y)), "no label in rows 7"),
        ((X, ["a", "b", None] * 30), "no label in rows 2, 5"),
        ((np.where(X == 7, np.nan, X), Y), "NaN"),
        ((np.full((90, 2), 1e300), Y), "infinite"),
        ((X.astype(str), Y), "real numbers"),
        (([X[0], X[1, :4]] * 45, Y), "differ in shape"),
        (((X, Y), (X[:, :4], Y)), "differ in shape"),
        (((X, Y), (X / 255, Y)), "different scales"),
        (((X, Y), (X, Y + 1)), "test set has classes that the training set lacks: 3"),
        (((X, X), (Y, Y)), "labels have the shape"),
        ((X, Y, X, Y), "x_train, y_train"),
        ({"x_train": X, "y_train": Y, "x_test": X}, "Cannot tell"),
        ({"train": X}, "must be a pair"),
        (X, "Cannot load data"),
        (None, "Cannot load data"),
        ("", "no data set or path"),
        (TensorDataset(torch.tensor(X)), "must be a pair"),
        (DataLoader(TensorDataset(torch.tensor(X), torch.tensor(Y))), "not a DataLoader"),
    ],
)
def test_mistakes_name_their_cause(source, message):
    with pytest.raises(NonlinError, match=message):
        load_data(source)


@pytest.mark.parametrize(
    "options",
    [{"subset": s} for s in (0, -5, 2.5, 2, 1e-9, "10", float("nan"), float("inf"))]
    + [{"image_size": size} for size in (0, 2.5, "32", 10**6, (1, 2, 3))]
    + [{"layout": "CHW"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(NonlinError, match=next(iter(options)).replace("_", " ")):
        load_data((X, Y), **options)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(1, 80), min_size=1, max_size=5))
def test_made_splits_are_a_stratified_partition(counts):
    counts = np.array([50, *counts])
    labels = np.repeat(np.arange(len(counts)), counts)
    data = load_data((np.arange(len(labels)), labels))
    rows = joined(data)[:, 0].astype(int)
    assert sorted(rows) == list(range(len(labels)))
    np.testing.assert_array_equal(joined(data, "labels"), labels[rows])
    fit, validation, test = (
        np.bincount(split.labels, minlength=len(counts))
        for split in (*data.training_splits(), data.test)
    )
    assert fit.min() >= 1
    assert np.abs(test - 0.2 * counts).max() < 1
    assert np.abs(validation - 0.1 * (fit + validation)).max() < 1


def test_validation_comes_from_training_whatever_the_test_set():
    first = load_data(((X[:60], Y[:60]), (X[60:], Y[60:])))
    second = load_data(((X[:60], Y[:60]), (255 - X[60:], Y[60:])))
    np.testing.assert_array_equal(first.train.images, second.train.images)
    np.testing.assert_array_equal(first.test.images, X[60:])
    assert first.fingerprint != second.fingerprint


def test_copies_of_an_image_stay_in_one_split():
    data = load_data((np.tile(X, (3, 1, 1, 1)), np.tile(Y, 3)))
    seen = [{image.tobytes() for image in s.images} for s in (*data.training_splits(), data.test)]
    assert sum(map(len, seen)) == len(X)


def test_given_splits_that_overlap_are_reported():
    assert load_data(((X[:60], Y[:60]), (X[55:70], Y[55:70]), (X[68:], Y[68:]))).notes == (
        "5 of the validation images are in the train set too.",
        "2 of the test images are in the validation set too.",
    )


def test_too_little_data_loads_but_does_not_train():
    with pytest.raises(NonlinError, match="too few examples"):
        load_data((X[:6], Y[:6])).training_splits()


def test_subsets_are_stratified_and_nested_and_keep_the_test_set():
    whole = load_data((np.arange(1000), np.repeat([0, 1], [750, 250])))
    small, large = load_data(whole, subset=0.1), load_data(whole, subset=400.0)
    assert (small.name, len(small.train), len(large.train)) == ("arrays (subset 80)", 80, 400)
    assert np.bincount(small.train.labels).tolist() == [60, 20]
    for splits in zip(*(data.training_splits() for data in (small, large, whole)), strict=True):
        least, middle, most = (set(split.images[:, 0]) for split in splits)
        assert least < middle < most
    np.testing.assert_array_equal(small.test.images, whole.test.images)
    assert load_data(whole, subset=10**6).fingerprint == whole.fingerprint
    assert [len(s) for s in load_data(thirds(), subset=12).training_splits()] == [12, 3]


@pytest.mark.parametrize("x", [X, (X - 128.0) / 64])
def test_resizing_agrees_with_pytorch(x):
    expected = torch.nn.functional.interpolate(
        torch.tensor(x).float().permute(0, 3, 1, 2), (4, 12), mode="bilinear", antialias=True
    )
    resized = joined(load_data(thirds(x), image_size=(4, 12)))
    tolerance = 1 if x.dtype == np.uint8 else 1e-5
    np.testing.assert_allclose(resized, expected.permute(0, 2, 3, 1), atol=tolerance)
    with pytest.raises(NonlinError, match="feature vectors"):
        load_data((x.reshape(90, -1), Y), image_size=8)


@pytest.mark.parametrize(
    "keys",
    [
        "x_train y_train x_val y_val x_test y_test",
        "train_images train_labels val_images val_labels test_images test_labels",
        "trainX trainY validX validY testX testY",
    ],
)
def test_npz_files(keys, tmp_path):
    arrays = dict(zip(keys.split(), (a for split in thirds() for a in split), strict=True))
    np.savez_compressed(tmp_path / "pets.npz", **arrays, classes=["cat", "dog", "eel"], extra=[{}])
    data = load_data(str(tmp_path / "pets.npz"))
    assert (data.name, data.classes) == ("pets", ("cat", "dog", "eel"))
    assert data.fingerprint == load_data(thirds()).fingerprint


def test_an_edited_npz_is_read_again(tmp_path):
    np.savez(tmp_path / "a.npz", X, Y)
    before = load_data(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", 255 - X, Y)
    assert load_data(tmp_path / "a.npz").fingerprint == load_data((255 - X, Y)).fingerprint
    np.testing.assert_array_equal(joined(pickle.loads(pickle.dumps(before))), joined(before))


def test_bad_npz_files(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x=X, y=Y.astype(object))
    with pytest.raises(NonlinError, match=r"'y' in .* not a plain array"):
        load_data(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(NonlinError, match=r"not a whole \.npz"):
        load_data(path)
    np.savez(path, X, Y, X, Y)
    with pytest.raises(NonlinError, match="Cannot tell"):
        load_data(path)


class Endless(torch.utils.data.Dataset):
    """Like many data sets, it never raises IndexError."""

    classes = ("cat", "dog", "eel")

    def __init__(self, item):
        self.item = item

    def __len__(self):
        return 90

    def __getitem__(self, index):
        return self.item(index % 90)


class Stream(IterableDataset):
    def __iter__(self):
        return zip(X, Y, strict=True)


@pytest.mark.parametrize(
    "source",
    [
        TensorDataset(torch.tensor(X / 255).permute(0, 3, 1, 2), torch.tensor(Y)),
        Endless(lambda i: (Image.fromarray(X[i]), int(Y[i]))),
        Endless(lambda i: {"id": i, "image": X[i], "label": Y[i]}),
        Stream(),
        list(zip(X, Y, strict=True)),
    ],
)
def test_pytorch_data_sets(source):
    assert load_data(source).fingerprint == load_data((X, Y)).fingerprint
    assert (
        len(load_data((source, source)).test)
        == len(load_data({"train": source, "val": source}).test)
        == 90
    )


def test_random_transforms_repeat_and_leave_the_generator_alone():
    source, state = Endless(lambda i: (torch.randn(4), Y[i])), torch.get_rng_state()
    first = load_data(source)
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(1)
    assert (load_data(source).fingerprint, first.classes) == (first.fingerprint, Endless.classes)


def test_items_of_several_sizes():
    pictures = Endless(lambda i: (Image.fromarray(X[i]).resize((100 + i, 80)), Y[i]))
    assert load_data(pictures, image_size=16).input_shape == (16, 16, 3)
    assert "resized to 64×64" in load_data(pictures).notes[0]
    with pytest.raises(NonlinError, match=r"Item 1 of the train set is \(2,\)"):
        load_data(Endless(lambda i: (np.zeros(1 + i), Y[i])))


def test_large_arrays_stream_into_the_cache_and_leave_it_when_unused(tmp_path):
    x = np.memmap(tmp_path / "x", np.uint8, "w+", shape=(1500, 128, 128, 3))
    x[:, 0, 0] = np.random.default_rng(0).integers(0, 256, (1500, 3))
    load_data((X, Y))  # So that imports are not counted.
    tracemalloc.start()
    data = load_data((x, np.arange(1500) % 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4 and len(pickle.dumps(data)) < 2000

    (entry,) = (tmp_path / "cache/data/own").glob("*/")
    del data
    load_data((X, Y))
    assert entry.exists()
    os.utime(entry, (time.time() - 31 * 24 * 3600,) * 2)
    load_data((X, Y))
    assert not entry.exists()


@pytest.mark.parametrize(
    ("x", "stray"),
    [(X % 17.0, 40), (X / 255, 1.5), (X / 255, -0.2), (X * 1.0, 300), (X * 1.0, 0.5)],
)
def test_the_test_set_never_changes_what_a_model_is_trained_on(x, stray):
    def as_seen(split):
        return split.images / np.float32(255 if split.images.dtype == np.uint8 else 1)

    altered = x.copy()
    altered[-1, 0, 0, 0] = stray
    usual, data = load_data(thirds(x)), load_data(thirds(altered))
    np.testing.assert_array_equal(as_seen(data.train), as_seen(usual.train))
    unit = as_seen(usual.train).max() / x[:60].max()
    assert as_seen(data.test)[-1, 0, 0, 0] == pytest.approx(stray * unit, abs=1 / 255)


def test_splits_that_number_their_own_classes_are_matched_by_name():
    def folder(classes):
        items = TensorDataset(torch.tensor(X), torch.arange(90) % len(classes))
        items.classes = classes
        return items

    data = load_data((folder(["cat", "dog", "eel"]), folder(["cat", "eel"])))
    assert [data.classes[label] for label in data.test.labels[:2]] == ["cat", "eel"]
    with pytest.raises(NonlinError, match="lacks: 'fox'"):
        load_data((folder(["cat", "dog"]), folder(["cat", "fox"])))


def test_columns_that_differ_between_splits_are_refused():
    table = pd.DataFrame({"height": Y * 2.0, "weight": Y * 3.0})
    with pytest.raises(NonlinError, match="test set has 'weight', 'height'"):
        load_data(((table, Y), (table[["weight", "height"]], Y)))
    with pytest.raises(NonlinError, match="number of columns"):
        load_data(((X, np.eye(3)[Y]), (X, np.eye(2)[Y % 2])))


def test_a_validation_set_that_serves_for_testing_validates_nothing():
    given = {"train": (X[:60], Y[:60]), "val": (X[60:], Y[60:])}
    for data in (load_data(given), load_data(given, subset=30)):
        np.testing.assert_array_equal(data.test.images, X[60:])
        seen = {image.tobytes() for split in data.training_splits() for image in split.images}
        assert seen <= {image.tobytes() for image in X[:60]}
