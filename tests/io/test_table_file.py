import csv
import gzip
import io
import json
from datetime import datetime

import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from neurank.errors import FileError, NeurankError
from neurank.io import files
from neurank.io.table_file import read_table

CLEAN = "user_id,stars,note\n007,4.5,Café\n7,1,\n"
RECORDS = [{"user_id": "007", "stars": 4.5, "note": "Café"}, {"user_id": 7, "stars": 1}]
LINES = "\n".join(map(json.dumps, RECORDS))


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        suffix, content = content if isinstance(content, tuple) else ("", content)
        path = tmp_path / f"table [1]{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **settings)

    return read


def parquet():
    file = io.BytesIO()
    pl.read_csv(CLEAN.encode(), schema_overrides={"user_id": pl.String}).write_parquet(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("4.5", '"4,5"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace("\n", "\n,,\n \n"),
        CLEAN.replace("\n", "\n,,\n \n").replace("007", '"007"'),
        CLEAN.replace("user_id,stars", "User ID,STARS").rstrip() + "?",
        "\ufeffMy ratings,,\n\nExported,today\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        (".CSV.GZ", gzip.compress(CLEAN.encode())),
        LINES,
        LINES + "\n" * 70 + "{}",
        json.dumps(RECORDS, indent=2),
        (".parquet", parquet()),
        (".parquet.gzip", parquet()),
    ],
    ids=range(17),
)
@pytest.mark.parametrize("block", [70, files.BLOCK])
def test_a_table_reads_the_same_however_it_was_saved(read, content, block, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", block)
    table = read(content, expect=["user_id"])
    assert table.ids(table.need("user_id")).to_list() == ["007", "7"]
    assert table.numbers(table.need("stars")).to_list() == [4.5, 1]
    assert table.texts(table.need("note")).to_list() == ["Café", None]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_given(read, encoding):
    with pytest.raises(FileError, match=r"data\.encoding="):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding).texts("note")[0] == "Café"
    with pytest.raises(NeurankError, match="no encoding 'hex'"):
        read(CLEAN, encoding="hex")


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ('a,b\n1,"two\nlines"\n\nx,3\ny,4\n', r"line 5: a 'x' is not a number \(first of 2 rows"),
        ("Title\n\na,b\n1,2\ninf,3\n", "line 5: a 'inf' is infinite"),
        ("a,b\n1,2\n1,2,3\n", "line 3: The row has 3 fields"),
        ('a,b\n1,"2"\n1\n', "line 3: The row has 1 field"),
        ('a,b\n1,2\n1,"open\n2,3\n', "line 3: The quotes do not pair up"),
        ('{"a": 1}\n\n{"a": }\n', "line 3: This is not valid JSON"),
        ('{"a": 1}\n[2]\n', "line 2: Expected a JSON object"),
        ('[{"a": 1},\n{"a": 2},\n', "array is not complete"),
        ('[{"a": 1}, {"a": "x"}]', "Row 2: a 'x' is not a number"),
        ("a,a\n1,2\n", "Two columns are named 'a'"),
        ("b,c\n1,2\n", "no column 'a'. Found: b, c. Name the right one with data.a=NAME"),
        ((".parquet", parquet()[:-20]), "Parquet file is damaged"),
        (parquet(), r"end its name in \.gz, \.parquet or \.xlsx"),
        ((".xlsx", b"PK\3\4"), "workbook is damaged"),
        ("\n\n", "empty"),
        ("a," * 20_001 + "b", "limits of 20,000 columns"),
    ],
    ids=range(16),
)
def test_a_fault_is_named_with_its_line(read, content, error):
    def numbers():
        table = read(content)
        return table.numbers(table.need("a", setting="data.a"))

    with pytest.raises(FileError, match=error):
        numbers()


@pytest.mark.parametrize(
    ("content", "decimal", "value"),
    [
        ("a,b\n1.234,x", None, 1.234),
        ('a,b\n"1,234.5",x', None, 1234.5),
        ("a;b\n1.234,5;x", None, 1234.5),
        ("a;b\n−1\xa0234,5;x", None, -1234.5),
        ("a;b\n1.234;0,5", None, 1234),
        ("a\tb\n1.234\t0,5", None, 1234),
        ("a;b\n1.234;0.5", None, 1.234),
        ("a;b\n1,234;x", "comma", 1.234),
        ("a;b\n1,234;x", "point", 1234),
        ("a,b\nTRUE,x", None, 1),
    ],
)
def test_the_decimal_mark_comes_from_the_setting_or_the_table(read, content, decimal, value):
    assert read(content, decimal=decimal).numbers("a").to_list() == [value]


@pytest.mark.parametrize("content", ["a;b\n1.234;x", 'a,b\n"1,234",x'])
def test_an_ambiguous_number_is_not_guessed(read, content):
    with pytest.raises(FileError, match=r"line 2: .*data\.decimal=point"):
        read(content).numbers("a")


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 18:00",
        "2024-01-31T19:30:00.000+01:30",
        "2024/1/31 18:00:00Z",
        "31.01.2024 18:00",
        "1/31/2024 6:00 PM",
        "1/31/24 18:00",
        "31 Jan 2024 18:00",
        "January 31, 2024, 6:00 pm",
        "45322.75",
        "1706724000",
        "1706724000000",
    ],
)
def test_dates_are_read_in_their_usual_spellings(read, text):
    assert read(f"a\tb\n{text}\tx\n?\tx").dates("a").to_list() == [datetime(2024, 1, 31, 18), None]


def test_an_ambiguous_date_asks_for_its_format(read):
    content = "a,b\n01/01/2024,x\n01/02/2024 10:30,x\n"
    with pytest.raises(FileError, match=r"line 3: .*data\.date_format='%d/%m/%Y'"):
        read(content).dates("a")
    assert read(content, date_format="%d/%m/%Y").dates("a")[1] == datetime(2024, 2, 1, 10, 30)
    assert read(content, date_format="%m/%d/%Y %H:%M").dates("a")[1] == datetime(2024, 1, 2, 10, 30)
    assert read(content + "13/02/2024,x").dates("a")[1] == datetime(2024, 2, 1, 10, 30)
    with pytest.raises(FileError, match="is not a date"):
        read("a,b\n13/01/2024,x\n01/13/2024,x\n").dates("a")


@pytest.mark.parametrize("cell", ["Bar|Café", "Bar; Café", '"Bar, Café"', "\"['Bar', 'Café']\""])
def test_lists_are_read_in_their_usual_spellings(read, cell):
    assert read(f"a,b\n{cell},x\n,x").lists("a").to_list() == [["Bar", "Café"], None]


@given(
    st.lists(st.tuples(st.text('ab,;"\t\n é'), st.floats(-1e30, 1e30)), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("text", "number"), *rows])
    try:
        table = read_table(path, expect=["text", "number"], decimal="point")
    except FileError as error:  # Only where each line of a value has the fields of a row.
        assume("look like" not in str(error) or not any(separator in text for text, _ in rows))
        raise
    assert table.texts("text").to_list() == [text.strip() or None for text, _ in rows]
    assert table.numbers("number").to_list() == [number for _, number in rows]


def test_a_pandas_index_and_one_column_have_a_header(read):
    assert read(",score\n7,0.5\n8,0.25\n").rows.columns == ["Unnamed: 0", "score"]


def test_json_lines_below_a_comment_are_not_taken_for_csv(tmp_path):
    (tmp_path / "t.jsonl").write_text(f"// exported today\n{LINES}")
    with pytest.raises(FileError, match="line 1: This is not valid JSON"):
        read_table(tmp_path / "t.jsonl")
