"""A word that may mean a missing value is a name, unless the table shows that it is none."""

import polars as pl
import pytest

from neurank.data.frame import from_frame
from neurank.errors import FileError
from neurank.io.table import Table
from neurank.io.table_file import read_table

WORDS = ["Nan", "NA", "None", "null", "NULL", "nan"]


def table(**columns):
    return Table("t", pl.DataFrame(columns))


@pytest.mark.parametrize("word", WORDS)
@pytest.mark.parametrize("read", [Table.texts, Table.ids, Table.optional_ids])
def test_a_word_among_names_is_a_name(read, word):
    assert read(table(a=["Ann", "7", word], b=["1", "", "2"]), "a").to_list() == ["Ann", "7", word]
    assert read(table(a=[word]), "a").to_list() == [word]


@pytest.mark.parametrize("word", WORDS)
@pytest.mark.parametrize("other", ["7", "-0.5", "2024-01-31T18:00Z"])
def test_a_word_among_numbers_or_dates_is_missing(word, other):
    assert table(a=[other, word]).texts("a").to_list() == [other, None]
    with pytest.raises(FileError, match=f"Row 2: a '{word}' is missing"):
        table(a=[other, word]).ids("a")


def test_the_spelling_that_a_table_has_for_missing_numbers_holds_for_its_text():
    rows = table(name=["Ann", "Nan", "NULL", "\\N"], age=["30", "NULL", "41", "52"])
    assert rows.texts("name").to_list() == ["Ann", "Nan", None, None]


def test_a_person_and_a_country_keep_their_names():
    rows = {
        "qid": [1, 1, 2, 2, 3, 3],
        "user_id": ["Nan"] * 4 + ["Ann"] * 2,
        "country": ["NA", "DE"] * 3,
        "label": [0, 1, 1, 0, 0, 1],
    }
    data = from_frame(pl.DataFrame(rows), categorical=["country"])
    assert sorted(data.people) == ["Ann", "Nan", "Nan"]
    assert data.about("country").vocabulary == ("DE", "NA")


def test_the_column_names_case_has_twelve_people(shared):
    people = read_table(shared / "cases/0.2/column-names/t.csv").texts("user_id")
    assert (people.n_unique(), people.null_count()) == (12, 0)
