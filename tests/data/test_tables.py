import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import QuantileTransformer

from nonlin import NonlinError, load_data
from nonlin.data import encode_rows

N = 200
DRAWS = np.random.default_rng(0)
HOMES = pd.DataFrame(
    {
        "area": DRAWS.lognormal(4, 1, N).round(2),
        "garden": np.where(DRAWS.random(N) < 0.2, np.nan, DRAWS.random(N).round(3)),
        "new": DRAWS.random(N) < 0.3,
        "rooms": DRAWS.integers(1, 6, N),
        "sold": np.datetime64("2024-01-01", "s") + DRAWS.integers(0, 360, N) * 86_400,
        "town": DRAWS.choice(["Basel", "Bern", "Zürich", None], N),
        "price": np.arange(N) + 0.5,  # It tells which row an example came from.
    }
)
ORDER = np.random.RandomState(0).permutation(N)
FIT, VALIDATION, TEST = ORDER[:144], ORDER[144:160], ORDER[160:]


def splits(data):
    return (*data.training_splits(), data.test)


def in_file_order(data, field="inputs"):
    return np.concatenate([getattr(split, field) for split in splits(data)])[np.argsort(ORDER)]


def with_cell(table, column, row, value):
    cells = table[column].astype(object)
    cells.iloc[row] = value
    return table.assign(**{column: cells})


def test_every_kind_of_column_is_encoded_from_the_training_rows():
    data = load_data(HOMES, target="price")
    assert (data.task, data.classes, data.input_shape) == ("regression", (), (11,))
    assert [len(split) for split in splits(data)] == [144, 16, 40]
    prices = HOMES[["price"]].to_numpy(np.float32)
    np.testing.assert_array_equal(in_file_order(data, "targets"), prices, strict=True)
    inputs = in_file_order(data)
    for at, values in ((0, HOMES["area"]), (1, HOMES["garden"]), (6, HOMES["sold"].astype(int))):
        known = values.iloc[FIT].dropna().to_numpy()[:, None]
        scaler = QuantileTransformer(n_quantiles=len(known), output_distribution="normal")
        expected = scaler.fit(known).transform(values.to_numpy()[:, None])[:, 0]
        np.testing.assert_allclose(inputs[:, at], np.nan_to_num(expected), atol=1e-5)
    np.testing.assert_array_equal(inputs[:, 2], HOMES["garden"].isna())
    np.testing.assert_array_equal(inputs[:, 3:5], pd.get_dummies(HOMES["new"]))
    assert (inputs[FIT, 5].mean(), inputs[FIT, 5].std()) == pytest.approx((0, 1), abs=1e-6)
    towns = pd.get_dummies(HOMES["town"], dummy_na=True).to_numpy(float)
    assert sorted(inputs[:, 7:].T.tolist()) == sorted(towns.T.tolist())


@pytest.mark.parametrize(
    "save",
    [
        lambda path: HOMES.to_csv(path, index=False),
        lambda path: HOMES.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y"),
        lambda path: HOMES.to_csv(path, sep="\t", date_format="%m/%d/%y", encoding="utf-8-sig"),
        lambda path: HOMES.iloc[:, ::-1].rename(columns=str.upper).to_csv(path, index_label="ID"),
        lambda path: HOMES.assign(garden=HOMES["garden"].fillna(-9).replace(-9, "n/a")).to_csv(
            path
        ),
        lambda path: with_cell(HOMES, "town", HOMES["town"].eq("Bern").argmax(), "BERN.").to_csv(
            path
        ),
        lambda path: HOMES.replace("Zürich", "Zu\u0308rich ").to_csv(path, date_format="%d %b %Y"),
    ],
)
def test_a_saved_table_is_the_same_data(save, tmp_path):
    save(tmp_path / "homes.csv")
    data = load_data(tmp_path / "homes.csv", target="price")
    assert (data.name, data.fingerprint) == ("homes", load_data(HOMES, target="price").fingerprint)


def test_numbers_and_times_that_pandas_left_as_text_are_read():
    times = HOMES.assign(sold=HOMES["sold"] + pd.to_timedelta(np.arange(N) * 7, "min"))
    texts = times.assign(
        area=[f"${area:,.2f}" for area in HOMES["area"]],
        price=HOMES["price"].astype(str).str.replace(".", ","),
        sold=times["sold"].dt.strftime("%m/%d/%Y %I:%M %p"),
    )
    assert (
        load_data(texts, target="price").fingerprint == load_data(times, target="price").fingerprint
    )


def test_parquet_is_cached_until_it_changes(tmp_path):
    path = tmp_path / "homes.parquet"
    HOMES.convert_dtypes().astype({"town": "category"}).to_parquet(path)
    data = load_data(path, target="price")
    assert data.fingerprint == load_data(HOMES, target="price").fingerprint
    assert len(pickle.dumps(data)) < 2000
    assert load_data(path, target="new").classes == ("False", "True")
    with_cell(HOMES, "area", 3, 1.0).to_parquet(path)
    assert load_data(path, target="price").fingerprint != data.fingerprint


@pytest.mark.parametrize("target", ["price", "kind"])
@pytest.mark.parametrize("rows", [TEST, VALIDATION])
def test_rows_that_are_not_fitted_change_nothing_else(target, rows):
    table = HOMES.assign(kind=DRAWS.choice(["flat", "house"], N), same=1.0, id=np.arange(N))
    altered = table.copy()
    changes = {"area": np.nan, "garden": 1e9, "rooms": 99, "town": "Aarau", "same": 2.0, "id": 0}
    for column, value in (changes | {"price": -5.0, "kind": "barn"}).items():
        altered.loc[rows, column] = value
    before, after = (load_data(each, target=target) for each in (table, altered))
    others = np.setdiff1d(ORDER, rows)
    for field in ("inputs", "targets"):
        np.testing.assert_array_equal(*(in_file_order(d, field)[others] for d in (before, after)))
    assert before.fingerprint != after.fingerprint


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", np.arange(N) // 2),
        ("CustomerID", DRAWS.integers(0, 10**9, N)),
        ("patient_id", np.arange(N) // 3),
        ("Unnamed: 0", DRAWS.permutation(10 * N)[:N]),
        ("sample", 1000 + DRAWS.permutation(N)),
        ("owner", [f"Owner {number % 195}" for number in range(N)]),
        ("country", "CH"),
        ("blank", np.nan),
    ],
)
def test_ids_and_constants_are_left_out_by_name(name, values):
    data = load_data(HOMES.assign(**{name: values}), target="price")
    assert data.fingerprint == load_data(HOMES, target="price").fingerprint
    assert any(note.startswith("Left out") and repr(name) in note for note in data.notes)


@pytest.mark.parametrize(
    ("name", "values", "inputs"),
    [
        ("year", 1800 + np.arange(N), 1),
        ("paid", DRAWS.integers(0, 50, N), 1),
        ("index", DRAWS.integers(0, 50, N), 1),
        ("salary", DRAWS.permutation(100 * N)[:N], 1),
        ("shop_id", np.arange(N) % 4, 4),
        ("doors", np.resize(["2", "3", "4", "5 or more"], N), 4),
        ("genes", np.resize(["AA", "Aa", "aa"], N), 3),
    ],
)
def test_what_only_resembles_an_id_or_a_slip_is_used(name, values, inputs):
    assert load_data(HOMES.assign(**{name: values}), target="price").input_shape == (11 + inputs,)


def test_the_unit_of_a_column_does_not_matter():
    tiny = load_data(HOMES.assign(area=HOMES["area"] * 2.0**-50), target="price")
    assert tiny.fingerprint == load_data(HOMES, target="price").fingerprint


def test_only_the_commonest_categories_get_an_input():
    table = pd.DataFrame({"street": np.arange(3000) % 150, "price": np.arange(3000) / 7})
    data = load_data(table.astype({"street": "category"}), target="price")
    assert data.input_shape == (100,) and "beyond the 100 commonest" in data.notes[1]


@pytest.mark.parametrize(
    ("name", "values", "classes"),
    [
        ("y", ["b", "a", "c"], ("a", "b", "c")),
        ("y", [">50K", "<=50K", ">50K.", "<=50K."], None),
        ("y", [-1, 1], ("-1", "1")),
        ("y", [2.0, 0.0, 1.0], ("0", "1", "2")),
        ("Class", [3, 10, 7], ("3", "7", "10")),
        ("y", [0.5, 1, 1.5], ()),
        ("y", np.arange(50) * 1000, ()),
    ],
)
def test_the_target_tells_the_task(name, values, classes):
    column = np.resize(values, N)
    data = load_data(HOMES.assign(**{name: column}), target=name)
    assert data.task == ("regression" if classes == () else "classification")
    targets = in_file_order(data, "targets")
    if classes is None:
        np.testing.assert_array_equal(targets, np.resize([1, 0], N))
    elif classes:
        assert data.classes == classes
        np.testing.assert_array_equal(np.array(classes)[targets].astype(column.dtype), column)


def test_a_rating_is_in_doubt_until_the_task_is_given():
    with pytest.raises(NonlinError, match=r"'rooms' could be classes or quantities.*--task"):
        load_data(HOMES, target="rooms")
    assert load_data(HOMES, target="rooms", task="classification").classes == tuple("12345")
    data = load_data(HOMES, target="rooms", task="regression")
    np.testing.assert_array_equal(in_file_order(data, "targets")[:, 0], HOMES["rooms"])


def test_several_targets_keep_their_order():
    data = load_data(HOMES, target=["rooms", "price"])
    np.testing.assert_array_equal(in_file_order(data, "targets"), HOMES[["rooms", "price"]])


def test_given_splits_are_kept_and_their_columns_matched_by_name():
    train, test = HOMES[:150], HOMES[150:]
    data = load_data((train, test.iloc[:, ::-1]), target="price")
    np.testing.assert_array_equal(data.test.targets[:, 0], test["price"])
    np.testing.assert_array_equal(data.test.inputs, encode_rows(data, test))
    assert load_data({"test": test, "train": train}, target="price").fingerprint == data.fingerprint


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (HOMES, {"target": None}, "Say which column.*'area', 'garden'"),
        (HOMES, {"target": "prize"}, "Did you mean 'price'"),
        (HOMES, {"target": HOMES["price"]}, "name of a column"),
        (HOMES, {"task": "classification"}, "column 'price', row 0 holds 0.5"),
        (HOMES, {"task": "text"}, "not for text"),
        (HOMES, {"task": "regresion"}, "Did you mean 'regression'"),
        (HOMES, {"image_size": 8}, "does not apply to a table"),
        (HOMES, {"skip_unreadable": True}, "does not apply to a table"),
        (HOMES.dropna(), {"target": "town", "task": "regression"}, r"'town', row \d+ holds"),
        (HOMES, {"target": "town"}, r"no target in column 'town', row \d+, nor in"),
        (HOMES[:9], {}, "has 9 rows"),
        (HOMES[["price"]].assign(id=range(N)), {}, "no column to learn from.*'id'"),
        (HOMES.rename(columns={"area": "price"}), {}, "2 columns called 'price'"),
        (HOMES.assign(price=2.5), {}, "same in every training row"),
        (HOMES.assign(price=HOMES["price"] + 1e9), {}, "too nearly constant"),
        (HOMES.assign(price=[f"p{n}" for n in range(N)]), {}, "too many for classes"),
        (HOMES.assign(cost=HOMES["price"]), {}, "'cost' is a copy of the target"),
        (HOMES.assign(sold=np.resize(["01/02/2024", "03/04/2024"], N)), {}, "day or the month"),
        (with_cell(HOMES, "price", 7, None), {}, "no target in column 'price', row 7"),
        (with_cell(HOMES.assign(price=["a", "b"] * 100), "price", 7, "N/A"), {}, "row 7"),
        (with_cell(HOMES, "area", FIT[0], "about 9"), {}, f"row {FIT[0]} holds 'about 9'"),
        (with_cell(HOMES, "area", TEST[0], "about 9"), {}, f"row {TEST[0]} holds 'about 9'"),
        (with_cell(HOMES, "area", 7, np.inf), {}, "column 'area', row 7 is infinite"),
        (with_cell(HOMES, "sold", 7, "2024-13-45"), {}, "row 7 holds '2024-13-45'"),
        (with_cell(HOMES, "town", N - 1, "Total"), {}, "199, sums up"),
        (HOMES.assign(price=[*[1.5] * 199, 298.5]), {}, "199, sums up"),
        ((HOMES, HOMES.drop(columns="area")), {}, "differ in the columns 'area'"),
        ((HOMES, with_cell(HOMES, "area", 7, "x")), {}, "row 7 of the test set"),
        ("digits", {}, "does not apply to digits"),
    ],
)
def test_mistakes_name_the_column_and_row(source, options, message):
    with pytest.raises(NonlinError, match=message):
        load_data(source, **{"target": "price"} | options)


def test_subsets_and_a_hidden_test_set_work_for_regression():
    whole = load_data(HOMES, target="price")
    data = load_data(whole, subset=40, hide_test=True)
    assert [len(split) for split in splits(data)] == [36, 4, 4]
    assert (data.task, data.test_hidden, whole.test_hidden) == ("regression", True, False)
    assert set(data.test.targets[:, 0] - 0.5) < set(VALIDATION)
    assert load_data(data, hide_test=True, subset=20).name.count("scored on validation") == 1


def test_new_rows_are_encoded_as_the_training_rows_were(tmp_path):
    HOMES.to_csv(tmp_path / "homes.csv")
    data = load_data(tmp_path / "homes.csv", target="price")
    inputs = in_file_order(data)
    for loaded in (data, pickle.loads(pickle.dumps(data.in_memory())), load_data(data, subset=50)):
        np.testing.assert_array_equal(encode_rows(loaded, tmp_path / "homes.csv"), inputs)
    for row in range(6):
        one = HOMES.drop(columns="price").iloc[[row], ::-1]
        np.testing.assert_array_equal(encode_rows(data, one), inputs[[row]], strict=True)
    with pytest.raises(NonlinError, match="no column 'area'"):
        encode_rows(data, HOMES.drop(columns="area"))
    with pytest.raises(NonlinError, match="needs a table"):
        encode_rows(load_data("digits"), HOMES)


# Inputs and labels that come as a pair.

FEATURES = HOMES[["area", "rooms"]]
LABELS = pd.Series(np.arange(N) % 3, name="label")


@pytest.mark.parametrize(
    "as_given", [lambda y: y, lambda y: y.astype(int), lambda y: y.astype(str), pd.Series]
)
def test_the_diabetes_data_is_regression(as_given):
    x, y = load_diabetes(return_X_y=True)
    data = load_data((x, as_given(y)))
    assert (data.task, data.classes) == ("regression", ())
    targets = np.concatenate([split.targets for split in splits(data)])
    assert sorted(targets[:, 0]) == sorted(y)
    assert 0.9 < data.train.inputs.std() < 1.3


def test_images_and_rows_of_quantities_are_regression_too():
    images = DRAWS.integers(0, 256, (N, 4, 4, 3), np.uint8)
    data = load_data((images, images.mean(axis=(1, 2))), subset=100, image_size=4)
    for split in splits(data):
        np.testing.assert_array_equal(split.targets, split.inputs.mean(axis=(1, 2)))


def test_whole_labels_are_classes_where_they_repeat_and_in_doubt_where_some_do_not():
    x = DRAWS.random((1000, 2))
    assert len(load_data((x, np.arange(1000) % 250 * 7)).classes) == 250
    ages = np.rint(DRAWS.normal(50, 12, 1000))
    with pytest.raises(NonlinError, match="classes or quantities"):
        load_data((x, ages))
    assert load_data((x, ages), task="regression").task == "regression"
    with pytest.raises(NonlinError, match="the task is regression"):
        load_data((x, ages / 7), task="classification")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ((FEATURES, LABELS.sample(frac=1, random_state=0)), r"differ in their index.*\.loc"),
        ((FEATURES[1:-1], LABELS[2:]), "row 1 is beside row 2"),
        (((FEATURES, LABELS), (FEATURES[::-1], LABELS)), "test inputs and labels differ"),
        ((FEATURES.assign(label=LABELS), LABELS), "among the features, in column 'label'"),
        ((FEATURES.assign(label=LABELS), LABELS + 1), "in column 'label'"),
        ((FEATURES.assign(kind=LABELS), LABELS.to_numpy()), "in column 'kind'"),
        ((HOMES, HOMES[["price"]]), "in column 'price'"),
        ((np.c_[FEATURES, LABELS], LABELS.tolist()), "in column 2"),
        ((FEATURES, np.full((N, 4), 0.25)), "probabilities"),
        ((FEATURES, np.ma.masked_equal(LABELS.to_numpy(), 2)), "no label in rows 2, 5"),
        ((FEATURES, HOMES["garden"]), "no label in rows"),
    ],
)
def test_labels_are_never_mispaired_or_left_among_the_features(source, message):
    with pytest.raises(NonlinError, match=message):
        load_data(source)


def test_inputs_that_were_numbered_anew_are_paired_by_position():
    data = load_data((FEATURES, LABELS.set_axis(LABELS.index * 2)))
    assert data.fingerprint == load_data((FEATURES.to_numpy(), LABELS.to_numpy())).fingerprint


def test_text_and_empty_cells_among_features_are_used():
    data = load_data((HOMES.drop(columns="price"), LABELS))
    assert (data.classes, data.input_shape) == (("0", "1", "2"), (11,))
    assert np.isfinite(data.train.inputs).all()
    gaps = HOMES[["area", "garden"]].to_numpy()
    hidden = np.ma.array(np.nan_to_num(gaps, nan=-999), mask=np.isnan(gaps))
    assert load_data((hidden, LABELS)).fingerprint == load_data((gaps, LABELS)).fingerprint


def test_an_empty_cell_in_the_test_set_leaves_plain_training_features_alone():
    gap = FEATURES.assign(area=FEATURES["area"].mask(FEATURES.index == 7))
    before, after = (load_data(((FEATURES, LABELS), (test, LABELS))) for test in (FEATURES, gap))
    np.testing.assert_array_equal(after.train.inputs, before.train.inputs)
    middle = np.median(before.training_splits()[0].inputs[:, 0])
    assert after.test.inputs[7, 0] == pytest.approx(middle)
