"""A column of times gives the order of time, however its digits are written."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from neurank.errors import FileError
from neurank.io.table import Table
from neurank.io.table_file import read_table

DAYS = [datetime(2023, 9, 1, tzinfo=UTC) + timedelta(3 * n) for n in range(100)]
SECONDS = [int(day.timestamp()) for day in DAYS]


def times(cells, date_format=None):
    table = Table("t", pl.DataFrame({"when": cells}), date_format=date_format)
    return table.times("when").to_list()


@pytest.mark.parametrize("kind", [str, int, float])
@pytest.mark.parametrize(
    "form", ["%d%m%Y", "%m%d%Y", "%d%m%y", "%m%d%y", "%d%m%Y%H%M", "%m%d%y%H%M", "%d%m%Y%H%M%S"]
)
def test_digits_that_may_be_dates_in_another_order_ask_for_their_format(form, kind):
    cells = [kind(day.strftime(form)) for day in DAYS]
    with pytest.raises(FileError, match=rf"data\.date_format='{form}'"):
        times(cells)
    assert times(cells, form) == SECONDS
    assert times(cells, "%s") == list(map(float, cells))


@pytest.mark.parametrize("seed", range(3))
def test_lengths_and_units_may_be_mixed(seed):
    choose = np.random.default_rng(seed).choice
    compact = [day.strftime(choose(["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])) for day in DAYS]
    assert times(compact) == SECONDS
    assert times([second * int(choose([1, 10**3, 10**9])) for second in SECONDS]) == SECONDS


@pytest.mark.parametrize(
    "counter",
    [
        range(91),
        range(-5, 5),
        range(9_000, 120_000, 997),
        range(0, 2 * 10**9, 9_999_991),
        [0.5, 1.25, 45322.75],
        [202311, 202312, 202401],
        [2022, 2023, 2024],
    ],
)
def test_a_counter_stays_as_it_is(counter):
    assert times(list(counter)) == times(list(map(str, counter))) == list(counter)


def test_a_placeholder_among_dates_is_missing():
    assert times([0, None, *SECONDS]) == [None, None, *SECONDS]
    assert times(["1970-01-01", "NA", "2023-09-01"]) == [None, None, SECONDS[0]]
    assert times([datetime(1970, 1, 1), datetime(1970, 1, 2)]) == [0, 86_400]
    with pytest.raises(FileError, match=r"Row 1: when '-1' is not a date.*data\.date_format"):
        times([-1, *SECONDS])


@pytest.mark.parametrize(
    ("name", "date_format", "missing"),
    [("dmy", "%d%m%Y", 0), ("mixed_len", None, 0), ("mixed_units", None, 0), ("zero", None, 20)],
)
def test_the_time_as_number_case(shared, name, date_format, missing):
    folder = shared / "cases/0.2/time-as-number"
    right = read_table(folder / "iso.csv").times("when")
    found = read_table(folder / f"{name}.csv", date_format=date_format).times("when")
    assert found.null_count() == missing
    assert (found // 86_400 == right // 86_400).all()


def test_a_spreadsheets_rounded_serial_keeps_its_second():
    table = Table("t", pl.DataFrame({"when": ["45518.6041666667", "45518.5833333333"]}))
    assert table.dates("when").to_list() == [datetime(2024, 8, 14, 14, m) for m in (30, 0)]
