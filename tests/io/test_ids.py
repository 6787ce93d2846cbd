import json
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.data.formats.trec_files import read_qrels, read_run
from neurank.errors import FileError
from neurank.io.ids import RoundedIdError, parse_ids
from neurank.io.table import Table
from neurank.io.table_file import read_table


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        (["12.0", "12", "12.00", "0.0", "-3.0", None], ["12", "12", "12", "0", "-3", None]),
        (["1e+05", "1.2e+07", "1.200000000000000000e+01"], ["100000", "12000000", "12"]),
        (["1.0", "1.1", "1.10"], ["1", "1.1", "1.10"]),
        (["1", "1.0", "1.1", "2.0"], ["1", "1.0", "1.1", "2"]),
        ([12.0, 1.5, 1e15, float("nan"), None], ["12", "1.5", "1" + "0" * 15, None, None]),
        ([Decimal("12.000"), Decimal("1.500")], ["12", "1.500"]),
        ([2**62 + 1], ["4611686018427387905"]),
    ],
)
def test_a_whole_number_has_one_spelling(given, ids):
    assert parse_ids(pl.Series(given)).to_list() == ids


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "007.0", "v1.0", "1.0.0", "12.000", "1e5", "12E345", "New York"],
        ["1234567890123456789", "1234567890123450000"],
        ["1706724000000000000", "1706724001000000000", "1706724002123000000"],
    ],
)
def test_other_ids_stay_as_written(ids):
    assert parse_ids(pl.Series(ids)).to_list() == ids


@pytest.mark.parametrize(
    "values",
    [
        pl.Series(["7", "2.02401E+13"]),
        pl.Series(["7", "1E+11"]),
        pl.Series(["7", "1.23457e+06"]),
        pl.Series(["7", "1.2345678901234568e+17"]),
        pl.Series(["7", "9007199254740992.0"]),
        pl.Series(["7", "1234567890123450000", "1234567890123460000", "2234567890123410000"]),
        pl.Series([7, 2**53 + 1]).cast(pl.Float64),
        pl.Series([7, 2**24 + 1]).cast(pl.Float32),
    ],
)
def test_ids_that_lost_digits_are_refused(values):
    with pytest.raises(RoundedIdError):
        parse_ids(values)
    with pytest.raises(FileError, match=r"Row 2: id .* rounded, as a spreadsheet"):
        Table("t", pl.DataFrame({"id": values})).ids("id")


@given(st.lists(st.integers(1 - 2**53, 2**53 - 1), min_size=1, max_size=5))
def test_integers_survive_a_column_of_floats(numbers):
    floats = [float(number) for number in numbers]
    for values in (floats, map(repr, floats), (f"{number:.18e}" for number in floats)):
        assert parse_ids(pl.Series(list(values))).to_list() == list(map(str, numbers))


@pytest.mark.parametrize(
    "text",
    ["id,x\n12.0,1\n", "id;x\n12,0;1\n", json.dumps({"id": 12.0}), json.dumps([{"id": "12.0"}])],
)
def test_tables_read_ids_alike(tmp_path, text):
    (tmp_path / "t").write_text(text)
    assert read_table(tmp_path / "t").ids("id").to_list() == ["12"]


def test_runs_and_qrels_read_ids_as_tables_do(tmp_path):
    (tmp_path / "qrels").write_text("1.0 0 12.0 1\n")
    assert read_qrels(tmp_path / "qrels").rows() == [("1", "12", 1)]
    (tmp_path / "run").write_text("1 Q0 a 1 1 x\n1 Q0 2.02401E+13 2 0 x\n")
    with pytest.raises(FileError, match=r"line 2: The id '2.02401E\+13' has been rounded"):
        read_run(tmp_path / "run")


def test_a_name_made_up_for_a_column_is_not_one_that_the_header_has(tmp_path):
    (tmp_path / "t").write_text(",Unnamed: 0,,a\n1,2,3,4\n")
    names = read_table(tmp_path / "t", expect=["a"]).rows.columns
    assert names == ["Unnamed: 1", "Unnamed: 0", "Unnamed: 2", "a"]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_the_float_ids_case(shared, name):
    table = read_table(shared / "cases/float-ids" / name)
    qrels = read_qrels(shared / "cases/float-ids/qrels.txt")
    assert table.ids("doc_id").to_list() == qrels["document"].to_list()
