import pytest

from neurank.data.holdout import Holdout
from neurank.data.tables import read_tables
from neurank.errors import FileError


def test_ratings_without_a_header_are_told_how_to_name_their_columns(tmp_path):
    (tmp_path / "ratings.csv").write_text("".join(f"A1,B{n},4.0,96498270{n}\n" for n in range(4)))
    with pytest.raises(FileError, match=r"data\.header\.ratings=\[person,item,rating,date\]"):
        read_tables(tmp_path)
    with pytest.raises(FileError, match=r"data\.files\.ratings=ratings\.csv"):
        read_tables(tmp_path / "ratings.csv")
    header = {"ratings": ["person", "venue", "rating", "date"]}
    data = read_tables(tmp_path, header=header, holdout=Holdout(size=2, min_ratings=4))
    assert data.labels["document"].to_list() == ["B2", "B3"]
