"""Amazon's reviews in the layouts in which they are downloaded. All data is made up."""

import json

import pytest

from neurank.data.holdout import Holdout
from neurank.data.tables import read_tables
from neurank.data.tables.folder import FileNames
from neurank.errors import FileError

ANN, BO = "A1YJEY40YUW4SE", "A60XNB876KYML"
SOAP, BOOK, COMB = "B00004TMFE", "020161622X", "B000052YAN"
ROWS = [
    (ANN, BOOK, 2.0, 1391126400),
    (ANN, SOAP, 5.0, 1391040000),
    (BO, SOAP, 4.0, 1397779200),
    (BO, COMB, 1.0, 1378425600),
]
LABELS = [(ANN, BOOK, 1), (BO, SOAP, 3)]


def labels(folder, venues=None, **settings):
    files = FileNames(ratings="Beauty", venues=venues)
    return read_tables(folder, files, holdout=Holdout(size=1, min_ratings=2), **settings).labels


def write(file, records):
    file.write_text("\n".join(map(json.dumps, records)))


def test_the_reviews_of_2014_and_2018_need_no_column_settings(tmp_path):
    names = "reviewerID", "asin", "overall", "unixReviewTime"
    rest = {"helpful": [0, 1], "reviewText": "Fine.", "summary": "OK", "reviewTime": "01 3, 2014"}
    write(tmp_path / "Beauty", (dict(zip(names, row, strict=True)) | rest for row in ROWS))
    assert labels(tmp_path).rows() == LABELS


def test_the_item_of_2023_is_the_one_that_the_metadata_names(tmp_path):
    reviews = [
        {"rating": r, "asin": f"V{t}", "parent_asin": i, "user_id": u, "timestamp": 1000 * t}
        for u, i, r, t in ROWS
    ]
    write(tmp_path / "Beauty", reviews)
    with pytest.raises(FileError, match=r"data\.columns\.venue=parent_asin or .*=asin"):
        labels(tmp_path)
    write(tmp_path / "meta", ({"title": "It", "parent_asin": item} for item in (SOAP, BOOK, COMB)))
    assert labels(tmp_path, venues="meta").rows() == LABELS


@pytest.mark.parametrize("ids", [["person", "item"], ["item", "person"]])
def test_a_header_with_the_ids_in_the_other_releases_order_is_refused(tmp_path, ids):
    line = f"{{{ids[0]}}},{{{ids[1]}}},{{rating}},{{date}}\n"
    lines = (line.format(person=u, item=i, rating=r, date=t) for u, i, r, t in ROWS)
    (tmp_path / "Beauty").write_text("".join(lines))
    assert labels(tmp_path, header={"ratings": [*ids, "rating", "date"]}).rows() == LABELS
    with pytest.raises(FileError, match="Swap the two names"):
        labels(tmp_path, header={"ratings": [*reversed(ids), "rating", "date"]})


def test_a_folder_without_ratings_names_its_files(tmp_path):
    (tmp_path / "All_Beauty.jsonl.gz").touch()
    with pytest.raises(FileError, match=r"data\.files\.ratings=NAME\. Found: All_Beauty"):
        read_tables(tmp_path)
