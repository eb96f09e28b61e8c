import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nonlin import NonlinError
from nonlin.data import sheets
from nonlin.data.sheets import read_table

CLEAN = 'town,size,price\nBasel,71.5,1250.5\n"Bern, Stadt",,-980\nZürich,120.25,12000\n'
SEMICOLONS = "town;size;price\nBasel;71,5;1250,5\nBern, Stadt;;-980\nZürich;120,25;12000\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        "Sales in 2024\n\n" + CLEAN,
        "Sales in 2024,,\n,,\n" + CLEAN,
        "Exported,2024-01-31\nRows,3\n" + CLEAN,
        "Place,Figures,\n" + CLEAN,
        'town , size, price\nBasel , 71.5, 1250.5\n "Bern, Stadt", , -980\nZürich, 120.25, 1.2e4\n',
        CLEAN.replace("1250.5", '"1,250.5"').replace("12000", '"12,000"').replace("-", "−"),
        CLEAN.replace("1250.5", "$1250.5").replace("12000", "$12000").replace("-", "-$"),
        CLEAN.replace("71.5", "71.5 m²").replace("120.25", "120.25 m²"),
        CLEAN.replace("71.5", '"71,5"').replace("120.25", '"120,25"'),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "Sales, by town\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        SEMICOLONS.replace(";", "|"),
        SEMICOLONS.replace("1250", "1.250").replace("12000", "12.000"),
        SEMICOLONS.replace("1250", "1\u00a0250").replace("12000", "12\u202f000"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content, read):
    table = read(content)
    assert list(table.columns) == ["town", "size", "price"]
    assert table["town"].tolist() == ["Basel", "Bern, Stadt", "Zürich"]
    numbers = [[71.5, 1250.5], [np.nan, -980], [120.25, 12000]]
    np.testing.assert_array_equal(table[["size", "price"]].to_numpy(), numbers, strict=True)


def test_rows_keep_their_numbers_and_headers_their_faults(read):
    table = read("Scores\n,relu,relu,gelu\n0,1,2,3\n\n1,4,5\n")
    assert (list(table.columns), list(table.index)) == (["", "relu", "relu", "gelu"], [3, 5])
    np.testing.assert_array_equal(table.to_numpy(), [[0, 1, 2, 3], [1, 4, 5, np.nan]])


def test_a_header_may_hold_numbers_or_be_the_only_column(read):
    assert list(read("name,0,1\nrelu,0.5,0.25\ngelu,nan,nan\n").columns) == ["name", "0", "1"]
    assert read("my score\n1.5\n2\n")["my score"].tolist() == [1.5, 2]
    assert read(",score\nrelu,1\ngelu,2\n")[""].tolist() == ["relu", "gelu"]


def test_a_written_nan_is_not_an_empty_cell(read, tmp_path):
    scores = {"a": [1.5, float("nan"), None], "b": [2.5, float("inf"), None], "c": [1, 2, 3]}
    pq.write_table(pa.table(scores), tmp_path / "a.parquet")
    for table in (read("a;b;c\n1,5;2,5;1\nnan;inf;2\n;;3\n"), read_table(tmp_path / "a.parquet")):
        assert table.isna().to_numpy().tolist() == [[False] * 3] * 2 + [[True, True, False]]
        assert table["a"].tolist()[:2] == ["1.5", "nan"]
        assert table["b"].tolist()[:2] == [2.5, np.inf]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a,b\n1.234,1\n", [1.234]),
        ("a\tb\n1.234\t1\n", [1.234]),
        ('a,b\n1.234,"1,2"\n', [1.234]),
        ('a,b\n"1,234",1\n', [1234]),
        ('a,b\n"1,234","0,5"\n', [1.234]),
        ("a;b\n1.234;0,5\n", [1234]),
        ("a;b\n1.234;0.5\n", [1.234]),
        ("a;b\n1.234;1\n1.234.567;1\n", [1234, 1234567]),
        ("a,b\n2x,1\n3x,1\n", ["2x", "3x"]),
        ("a,b\n5 k,1\n6 k,1\n900,1\n", ["5 k", "6 k", "900"]),
    ],
)
def test_a_doubtful_number_is_settled_by_the_rest_of_the_file(content, values, read):
    assert read(content)["a"].tolist() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a;b\n7;1\n1.234;1\n", r"column 'a' .* row 3 holds 1\.234, which could"),
        ("a\tb\n1,234\t1\n", "decimals or thousands"),
        ('a,b\n12.345,1\n"1,5",1\n', "decimals or thousands"),
        ("a,b\n1,2\n3,4,5\n", "Row 3 .* has 3 cells"),
        ('a,b\n1,"open\n2,x\n', "Row 2 .* quotation mark"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"a\0,\0b\0", "not UTF-8"),
        pytest.param("a," * 10_001 + "\n1\n", "10,000 columns", id="wide"),
        pytest.param("a," * 500_001, "a line of more than", id="one line"),
    ],
)
def test_what_cannot_be_read_names_its_cause(content, message, read):
    with pytest.raises(NonlinError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "as CSV"), ("a.csv.gz", "Unpack"), ("a.parquet", "cannot be read")],
)
def test_other_formats_are_named(name, message, read):
    with pytest.raises(NonlinError, match=message):
        read("PK", name)


def test_limits_are_checked_before_reading(read, tmp_path, monkeypatch):
    with (tmp_path / "vast.csv").open("wb") as file:
        file.truncate(sheets.MAX_BYTES + 1)
    with pytest.raises(NonlinError, match="limit for a table is 1 GB"):
        read_table(tmp_path / "vast.csv")
    monkeypatch.setattr(sheets, "MAX_CELLS", 8)
    for content, name in ((CLEAN, "a.csv"), (pd.DataFrame({"a": range(9)}).to_parquet(), "a.pq")):
        with pytest.raises(NonlinError, match="limits are 8 cells"):
            read(content, name)


def test_a_long_table_agrees_with_pandas(read, monkeypatch):
    monkeypatch.setattr(sheets, "_CELLS_AT_ONCE", 1)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 2)), columns=["a", "b"])
    ours = read(table.to_csv(index=False, sep=";", decimal=","))
    np.testing.assert_array_equal(ours.to_numpy(), table.to_numpy())
