"""Cells that hold lists and dates, and Parquet pages."""

import json
import random
from datetime import datetime

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.errors import FileError
from neurank.io import json_file
from neurank.io.table import Table
from neurank.io.table_file import read_table


def column(*cells, **settings):
    return Table("t", pl.DataFrame({"a": cells}), **settings)


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("Bed &amp; Breakfast, Caf&#233;s", ["Bed &amp; Breakfast", "Caf&#233;s"]),
        ("R&B;Rock&Roll;Jazz", ["R&B", "Rock&Roll", "Jazz"]),
        ("Asian (Thai, Lao), Bars", ["Asian (Thai, Lao)", "Bars"]),
        ("\"Beer, Wine\", Men's Shoes, Kids' Toys", ["Beer, Wine", "Men's Shoes", "Kids' Toys"]),
        ("Beer, Wine|Bars", ["Beer, Wine", "Bars"]),
        ("(no genres listed)", ["(no genres listed)"]),
        ("[old] Bars|Zoos [new]", ["[old] Bars", "Zoos [new]"]),
        ("[Bars, Men's Shoes]", ["Bars", "Men's Shoes"]),
        ("[Bars|Zoos]", ["Bars", "Zoos"]),
        ('{Bars,"Beer, Wine",NULL}', ["Bars", "Beer, Wine"]),
        ("[u'Caf\\xe9', None, nan, np.str_('Bars')]", ["Café", "Bars"]),
        ("['Bars' None 'Zoos']", ["Bars", "Zoos"]),
        ("[ 1 20  3]", ["1", "20", "3"]),
        ("[1, 20]", ["1", "20"]),
        ("[{'id': 1}, {'id': 2}]", ['{"id": 1}', '{"id": 2}']),
        ("[]", []),
        ("set()", []),
    ],
)
def test_a_cell_gives_its_items_as_written(cell, items):
    assert column(cell, "NA").lists("a").to_list() == [items, None]


@given(st.lists(st.text("ab,;|'\"[]()\\ é&😀", min_size=1).map(lambda t: f"x{t}x"), max_size=30))
def test_printed_lists_are_read_back(items):
    array = np.array(items, object)
    cells = [json.dumps(items), repr(items), repr(tuple(items)), str(array), repr(array)]
    assert column(*cells).lists("a").to_list() == [items] * len(cells)


@pytest.mark.parametrize(
    ("odd", "items"),
    [
        ("Bar; Grill, Zoos", ["Bar; Grill", "Zoos"]),
        ("Rock|Pop", ["Rock|Pop"]),
        ("Bars|Zoos", ["Bars", "Zoos"]),
        ("['Beer, Wine']", ["Beer, Wine"]),
    ],
)
def test_one_odd_cell_changes_no_other(odd, items):
    lists = column("Bars, Zoos", odd, "Zoos, Spas").lists("a").to_list()
    assert lists == [["Bars", "Zoos"], items, ["Zoos", "Spas"]]


def test_an_item_with_a_comma_stays_whole_in_a_column_of_bars():
    lists = column(*["Beer, Wine"] * 9, "Beer|Wine", "Zoos|Beer, Wine").lists("a").to_list()
    assert lists == [["Beer, Wine"]] * 9 + [["Beer", "Wine"], ["Zoos", "Beer, Wine"]]


@pytest.mark.parametrize("cell", ['c("Zoo", "Bar")', "Zoo\nBar", "Zoo\r\nBar"])
def test_lists_from_r_and_with_one_item_per_line(cell):
    assert column("Zoo", cell).lists("a").to_list() == [["Zoo"], ["Zoo", "Bar"]]


@pytest.mark.parametrize("cell", ["['a' 'b' ... 'z']", "[1 2 ... 9]", "['a', 'b", '["\\ud83d"]'])
def test_a_list_that_was_cut_is_refused(cell):
    with pytest.raises(FileError, match=r"Row 2: .* is not a whole list"):
        column("a", cell).lists("a")


@pytest.mark.parametrize("at_once", [1, 100])
def test_json_may_mix_lists_and_text(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(json_file, "OBJECTS_AT_ONCE", at_once)
    (tmp_path / "t").write_text('{"a": null}\n{"a": ["x, y", "z"]}\n{"a": "p, q"}\n')
    assert read_table(tmp_path / "t").lists("a").to_list() == [None, ["x, y", "z"], ["p", "q"]]


@pytest.mark.parametrize("case", ["semi", "numpy", "jsoncomma"])
def test_the_list_cells_case(shared, case):
    lists = read_table(shared / f"cases/list-cells/{case}/venues.csv").lists("categories").to_list()
    plain = pl.read_csv(shared / "cases/list-cells/ok/venues.csv")["categories"].str.split(", ")
    if case == "jsoncomma":
        assert lists == [["Beer, Wine & Spirits", "Café"]] * len(plain)
    else:
        assert lists[1:] == plain.to_list()[1:]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024013118", "202401311800", "20240131180000", "20240131180000000", "202401311800.0"),
        *("20240131T180000Z", "20240131T1900+0100", "20240131 18:00", "20240131_1800"),
        *(202401311800, 202401311800.0, 1706724000 * 10**6, 1706724000 * 10**9),
    ],
)
def test_a_run_of_digits_is_the_date_that_it_spells(cell):
    assert column(cell).dates("a").to_list() == [datetime(2024, 1, 31, 18)]


@pytest.mark.parametrize(
    "cells",
    [["202413311830"], ["310120241830"], ["240131183000"], ["2024013118", "2024133118"]],
)
def test_digits_that_spell_no_date_are_not_taken_for_unix_times(cells):
    with pytest.raises(FileError, match=r"is not a date.*data\.date_format"):
        column(*cells).dates("a")


def test_a_given_format_decides_what_digits_mean():
    cells = ["1801311830", "1905010900", "1712242359"]
    with pytest.raises(FileError, match=r"ambiguous.*'%y%m%d%H%M'.*'%s'"):
        column(*cells).dates("a")
    assert column(*cells, date_format="%y%m%d%H%M").dates("a")[0] == datetime(2018, 1, 31, 18, 30)
    assert column("86400", date_format="%s").dates("a")[0] == datetime(1970, 1, 2)
    assert column("01022024", date_format="%d%m%Y").dates("a")[0] == datetime(2024, 2, 1)


def test_a_damaged_parquet_file_is_read_right_or_refused(tmp_path):
    rows = pl.DataFrame({"id": [f"d{i}" for i in range(200)], "x": np.arange(200.0)})
    path = tmp_path / "t.parquet"
    pq.write_table(rows.to_arrow(), path, write_page_checksum=True, compression="none")
    whole, refused = path.read_bytes(), 0
    for at in random.Random(0).sample(range(4, len(whole) - 1000), 150):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        try:
            assert read_table(path).rows.equals(rows)
        except FileError:
            refused += 1
    assert refused > 100


def test_the_parquet_page_and_rounded_ids_cases(shared):
    assert len(read_table(shared / "cases/parquet-page/good.parquet")) == 400
    with pytest.raises(FileError, match=r"damaged.*checksum"):
        read_table(shared / "cases/parquet-page/damaged_labels.parquet")
    with pytest.raises(FileError, match=r"line 2: qid '2.02401E\+13' has been rounded"):
        read_table(shared / "cases/rounded-ids/t.csv").ids("qid")
