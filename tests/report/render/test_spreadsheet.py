import csv
import io

from neurank.report.render.spreadsheet import csv_text


def test_text_that_looks_like_a_formula_is_marked_but_a_negative_number_is_not():
    text = csv_text([{"name": "=1+1", "handle": " @x", "longitude": -8.5}])
    assert list(csv.reader(io.StringIO(text)))[1] == ["'=1+1", "' @x", "-8.5"]


def test_a_carriage_return_cannot_start_a_row_with_a_formula():
    text = csv_text([{"name": "a\r=1+1"}, {"name": "b", "late": 1}])
    rows = [["name", "late"], ["a\r=1+1", ""], ["b", "1"]]
    assert list(csv.reader(io.StringIO(text, newline=""))) == rows
