"""No row is lost between stray quotes, and what a program really quoted is read back."""

import random

import pandas as pd
import pytest

from neurank.errors import FileError
from neurank.io import files
from neurank.io.table_file import read_table

HEADER = ("qid", "text", "note", "label")
STRAY = ['"open', 'close"', '"Big" band', 'a 5" disk', '"', '""x', "plain", "more, text"]


def write(path, rows, separator="\t"):
    path.write_text("".join(separator.join(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("block", [60, files.BLOCK])
def test_a_tsv_without_quoting_keeps_every_row_and_quote(tmp_path, monkeypatch, block, strict):
    monkeypatch.setattr(files, "BLOCK", block)
    chance = random.Random(0)
    for _ in range(60):
        count = chance.randint(1, 8)
        rows = [(f"q{n}", *chance.choices(STRAY, k=2), str(n % 3)) for n in range(count)]
        table = read_table(write(tmp_path / "t", [HEADER, *rows]), strict=strict)
        assert table.rows.rows() == rows
        assert table.lines.to_list() == list(range(2, count + 2))


@pytest.mark.parametrize("separator", "\t,;")
def test_what_pandas_quoted_is_read_back(tmp_path, separator):
    texts = [*STRAY, '"whole"', "two\nlines", "one\n\tindented, too", "a\tb"]
    rows = [(f"d{n}", text) for n, text in enumerate(texts)]
    pd.DataFrame(rows, columns=["id", "text"]).to_csv(tmp_path / "t", sep=separator, index=False)
    assert read_table(tmp_path / "t").rows.rows() == rows


@pytest.mark.parametrize(
    ("separator", "ids"), [("\t", ["ann", "bob", "cy"]), (",", "abc"), (";", ["d1", "d2", "d10"])]
)
def test_lines_that_may_be_rows_or_one_value_are_asked_about(tmp_path, separator, ids):
    rows = [("id", "text"), *zip(ids, ['"open', "plain", 'close"'], strict=True)]
    with pytest.raises(FileError, match=r"line 2: A quote .* closes on line 4.* like 3 rows"):
        read_table(write(tmp_path / "t", rows, separator))


def test_a_short_row_below_a_stray_quote_is_named(tmp_path):
    rows = [("id", "text"), ("1", '"Big" band'), ("2", "plain"), ("3",)]
    with pytest.raises(FileError, match="line 4: The row has 1 field"):
        read_table(write(tmp_path / "t", rows))


@pytest.mark.parametrize("name", ["split_quote", "leading_quote"])
def test_the_tsv_quotes_case(shared, name):
    folder = shared / "cases/0.2/tsv-quotes"
    rows, plain = (read_table(folder / f"{n}.tsv").rows for n in (name, "plain"))
    assert len(rows) == 237
    assert rows.drop("sentence").equals(plain.drop("sentence"))
    assert read_table(folder / "items/items.tsv").texts("name")[7] == '"Tall" Tom Trio'
