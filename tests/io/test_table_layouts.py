"""Tables as recommender data sets and spreadsheets give them."""

from datetime import datetime

import polars as pl
import pytest

from neurank.errors import FileError
from neurank.io.table import Table
from neurank.io.table_file import read_table


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (tmp_path / "t").write_text(text)
        return read_table(tmp_path / "t", **settings)

    return read


@pytest.fixture
def workbook(tmp_path):
    xlsxwriter = pytest.importorskip("xlsxwriter")

    def workbook(top=0, **sheets):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows, top):
                    sheet.write_row(number, top, row)
        return read_table(tmp_path / "t.xlsx", expect=["user", "stars"])

    return workbook


FILMS = '01::"Yes", Sir: II, The::a|b\n02::No, No::c\n'
ROWS = [("01", '"Yes", Sir: II, The', "a|b"), ("02", "No, No", "c")]


def test_two_colons_separate_fields_and_quotes_mean_nothing(read):
    assert read("id::title::genres\n" + FILMS).rows.rows() == ROWS
    assert read(FILMS, header=["id", "title", "genres"]).rows.rows() == ROWS
    table = read(FILMS, default_header=["id", "title", "genres", "year"])
    assert (table.rows.columns, table.rows.rows()) == (["id", "title", "genres"], ROWS)
    with pytest.raises(FileError, match="no header"):
        read(FILMS)


def test_two_colons_inside_values_separate_nothing(read):
    assert read("name,n\nstd::map,1\nstd::set,2\n").texts("name")[0] == "std::map"


def test_recbole_types_say_how_to_read_each_column(read):
    table = read(
        "item_id:token\ttitle:token_seq\tclass:token_seq\tprice:float\tv:float_seq\n"
        '007\t"Best" Bar\tmuseum shop cafe\t2.5\t0.5 1\n'
    )
    assert table.ids("item_id").to_list() == ["007"]
    assert table.texts("title").to_list() == ['"Best" Bar']
    assert table.lists("class").to_list() == [["museum", "shop", "cafe"]]
    assert table.numbers("price").to_list() == [2.5]
    assert table.block("v")[1].tolist() == [[0.5, 1]]


@pytest.mark.parametrize("note", ["check", '"check"'])
def test_unnamed_trailing_columns_may_hold_notes(read, note):
    table = read(f"a,b,,\n1,2,,\n3,4,,{note}\n5,6\n")
    assert table.rows.columns == ["a", "b", "Unnamed: 3"]
    assert table.numbers("b").to_list() == [2, 4, 6]
    with pytest.raises(FileError, match="line 3: The row has 4 fields"):
        read(f"a,b,\n1,2,\n{note},3,4,\n")


@pytest.mark.parametrize("top", [0, 2])
def test_a_workbook_keeps_its_ids_numbers_dates_and_row_numbers(workbook, top):
    day = datetime(2024, 2, 1, 18)
    rows = [["My visits"], [], ["user", "item", "stars", "day", "note"]]
    rows += [["007", 12, 1.25e-12, day, 3], [], [7, 13, 4, None, "odd"]]
    table = workbook(top, About=[["Made by hand"]], Visits=rows, Sheet3=[])
    assert table.ids("user").to_list() == ["007", "7"]
    assert table.texts("item").to_list() == ["12", "13"]
    assert table.numbers("stars").to_list() == [1.25e-12, 4]
    assert table.dates("day").to_list() == [day, None]
    with pytest.raises(FileError, match=f"line {top + 6}: note 'odd' is not a number"):
        table.numbers("note")


def test_a_workbook_of_two_tables_is_not_guessed(workbook):
    rows = [["user", "stars"], [1, 2]]
    with pytest.raises(FileError, match="Several sheets may be the table: train, test"):
        workbook(train=rows, test=rows)


@pytest.mark.parametrize("value", ["5", '"5"'])
def test_ragged_rows_can_be_left_out(read, value, caplog):
    table = read(f"a,b\n1,2\n3\n4,{value}\n6,7,8\n", strict=False)
    assert (table.rows.rows(), table.lines.to_list()) == ([("1", "2"), ("4", "5")], [2, 4])
    assert "left out 2 rows with too many or too few fields, the first on line 3" in caplog.text


def test_a_name_that_two_columns_spell_in_other_ways_is_refused():
    table = Table("t.csv", pl.DataFrame({"Stars": [1], "STARS": [2]}))
    assert table.find("STARS") == "STARS"
    with pytest.raises(FileError, match="Both 'Stars' and 'STARS' may be the stars"):
        table.find("stars")


@pytest.mark.parametrize(
    "text",
    ["id name x\n7 Ann 0.5\n8 Bo 1\n", '  id  name    x \n   7  "Ann" 0.5 \n   8  Bo      1\n'],
)
def test_spaces_separate_fields_where_nothing_else_does(read, text):
    assert read(text).rows.rows() == [("7", "Ann", "0.5"), ("8", "Bo", "1")]
    assert read("user name,x\nAnn Lee,1\nBo Li,2\n").rows.columns == ["user name", "x"]


@pytest.mark.parametrize(
    "rows", ["1,item,topic,user\n2,ad,a,b\n", "a,item,topic,user\n" * 2 + "a,b,c,d\n"]
)
@pytest.mark.parametrize("title", ["", "My log\n"])
def test_a_row_of_data_is_no_header_whatever_words_it_holds(read, title, rows):
    table = read(f"{title}search,kind,match,source\n{rows}", expect=["item", "topic", "user"])
    assert table.rows.columns == ["search", "kind", "match", "source"]


def test_a_list_stands_for_a_text(read):
    table = read('{"about": ["Soft", "red"]}\n{"about": []}\n')
    assert table.texts("about").to_list() == ["Soft, red", None]


def test_numpys_header_has_a_hash_that_is_no_column(read):
    assert read("# qid x\n1 0.5\n2 0.25\n").rows.columns == ["qid", "x"]
    assert read("# qid x\n1 1 0.5\n2 2 0.25\n").rows.columns == ["#", "qid", "x"]
