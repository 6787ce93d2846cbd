import gzip
import tarfile
from datetime import datetime

import pytest
from venue_files import assert_same_data, write_lines

from neurank.data.holdout import Holdout
from neurank.data.yelp import read_yelp
from neurank.errors import FileError, NeurankError
from neurank.io import files

PLACE = {"city": "Reno", "state": "NV", "latitude": 39.5, "longitude": -119.8, "stars": 4.5}
ROWS = {
    "business": [
        {"business_id": "a", "name": "Tap", "categories": "Bars, Pizza", **PLACE},
        {"business_id": "b", "name": "Café", "categories": None, "review_count": 9, **PLACE},
        {"business_id": "c", "categories": "Parks", **PLACE, "city": "Tampa", "state": "FL"},
    ],
    "review": [
        {"user_id": u, "business_id": b, "stars": s, "date": f"2018-01-{d} 00:00:00", "text": u + b}
        for u, b, s, d in [
            ("p", "a", 5, 21),
            ("p", "b", 2, 22),
            ("p", "c", 4, 23),
            ("q", "c", 1, 24),
        ]
    ],
    "user": [
        {"user_id": "p", "review_count": 30, "friends": "q, stranger"},
        {"user_id": "q", "review_count": None, "friends": "None"},
        {"user_id": "silent", "review_count": 0, "friends": "p"},
    ],
}


def written(folder, prefix="yelp_academic_dataset_", **changes):
    """The three files. `review={1: {...}}` changes the second review."""
    for kind, rows in ROWS.items():
        changed = [row | changes.get(kind, {}).get(i, {}) for i, row in enumerate(rows)]
        write_lines(folder / f"{prefix}{kind}.json", changed)
    return folder


def read(path, **settings):
    return read_yelp(path, holdout=Holdout(size=1, min_ratings=2), **settings)


def archived(folder, path, mode="w"):
    with tarfile.open(path, mode) as archive:
        for file in sorted(folder.iterdir(), reverse=True):
            archive.add(file, f"yelp_dataset/{file.name}")
    return path


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(written(tmp_path_factory.mktemp("yelp")))


def test_the_three_files_become_requests(clean):
    [c] = clean.collections
    assert clean.labels.rows() == [("p", "c", 3)]
    assert c.venues.row(1) == ("b", "Café", None, None, "Reno", "NV", 39.5, -119.8)
    assert c.listings["categories"].to_list() == [["Bars", "Pizza"], [], ["Parks"]]
    assert c.reviews.row(0) == ("a", "p", "yelp", datetime(2018, 1, 21), 5, "pa", None)
    assert c.reviews["text"].to_list() == ["pa", "pb", "qc"]
    assert c.people.select("person", "review_count").rows() == [("p", 30), ("q", None)]
    assert c.friends.rows() == [("p", "q"), ("q", "p")]


@pytest.mark.parametrize(
    "changes",
    [
        {"prefix": ""},
        {"business": {0: {"categories": ["Bars", "Pizza"]}, 1: {"categories": []}}},
        {"business": {0: {"stars": 1, "review_count": 10**6}}},
        {"business": {0: {"latitude": "39.5"}, 1: {"categories": ""}}},
        {"user": {0: {"friends": "['q']"}, 1: {"review_count": float("nan")}}},
        {"user": {0: {"friends": ["q"]}, 1: {"friends": None}}},
        {"review": {0: {"stars": 5.0, "date": "2018-01-21"}, 1: {"stars": "2"}}},
        {"review": {0: {"date": "2018-01-21T00:00:00.000Z"}, 1: {"date": 1516579200000}}},
    ],
)
def test_other_releases_and_spellings_read_alike(tmp_path, clean, changes):
    assert_same_data(clean, read(written(tmp_path, **changes)))


def test_gzip_a_bom_crlf_blank_lines_and_another_order_read_alike(tmp_path, clean):
    for file in list(written(tmp_path).iterdir()):
        lines = b"\r\n\r\n".join(reversed(file.read_bytes().splitlines()))
        file.with_suffix(".json.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + lines))
        file.unlink()
    assert_same_data(clean, read(tmp_path))


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_the_tar_archive_reads_as_its_files_do(tmp_path, clean, mode, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 150)
    archive = archived(written(tmp_path / "files"), tmp_path / "yelp_dataset.tar", mode)
    for path in (tmp_path / "files", archive, tmp_path):
        assert_same_data(clean, read(path))


def test_a_cut_archive_is_refused(tmp_path):
    archive = archived(written(tmp_path / "files"), tmp_path / "yelp.tgz", "w:gz")
    archive.write_bytes(archive.read_bytes()[:-150])
    with pytest.raises(FileError, match="not a whole tar archive"):
        read(archive)


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_LINE", "longer"), ("MAX_UNPACKING", "unpacks")]
)
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, limit, message):
    folder = written(tmp_path / "files", review={0: {"text": "a" * 100_000}})
    for name, value in {limit: 20, "BLOCK": 1000, "FREELY_UNPACKED": 0}.items():
        monkeypatch.setattr(files, name, value)
    with pytest.raises(FileError, match=message):
        read(archived(folder, tmp_path / "yelp.tgz", "w:gz"))


def test_the_user_file_is_optional(tmp_path, clean):
    (written(tmp_path, "") / "user.json").unlink()
    assert read(tmp_path).labels.rows() == clean.labels.rows()


@pytest.mark.parametrize("setting", [{"city": "reno"}, {"state": "NV"}])
def test_one_place_can_be_kept(tmp_path, setting):
    data = read(written(tmp_path), **setting)
    assert data.labels.rows() == [("p", "b", 1)]
    assert data.collections[0].venues["venue"].to_list() == ["a", "b"]
    assert data.collections[0].friends.is_empty()


def test_an_unknown_city_lists_the_known_ones(tmp_path):
    with pytest.raises(NeurankError, match=r"Did you mean Reno\? Choose from: Reno, Tampa"):
        read(written(tmp_path), city="Renno")


def test_reviews_of_unknown_businesses_are_reported(tmp_path, caplog):
    read(written(tmp_path, review={3: {"business_id": "gone"}}))
    assert "1 reviews of unknown businesses are left out, the first on line 4" in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"review": {1: {"stars": 6}, 2: {"stars": "many"}}}, r"1 to 5, not 6\. \(2 such rows"),
        ({"review": {1: {"user_id": None}}}, "'user_id' is missing"),
        ({"review": {1: {"date": "01/02/2018"}}}, "ambiguous"),
        ({"review": {1: {"date": "soon"}}}, "is not a date"),
        ({"business": {1: {"business_id": "a"}}}, "Business 'a' appears twice"),
        ({"business": {1: {"latitude": 120}}}, "'latitude' should be from -90 to 90"),
    ],
)
def test_a_faulty_value_is_refused_at_its_line(tmp_path, changes, message):
    with pytest.raises(FileError, match=f"line 2: .*{message}"):
        read(written(tmp_path, **changes))


@pytest.mark.parametrize("fault", ['{"user_id": "p", "te', '{"user_id": "p"}', "[1]"])
@pytest.mark.parametrize("block", [100, 1 << 20])
def test_line_numbers_count_blank_lines_and_earlier_blocks(tmp_path, monkeypatch, fault, block):
    monkeypatch.setattr(files, "BLOCK", block)
    reviews = written(tmp_path / "files", "") / "review.json"
    reviews.write_text(f"{reviews.read_text()}\n{fault}\n{reviews.read_text()}")
    for path in (reviews.parent, archived(reviews.parent, tmp_path / "yelp.tar")):
        with pytest.raises(FileError, match=r"review\.json, line 6"):
            read(path)


def test_a_missing_empty_or_doubled_file_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"nor business\.json"):
        read(tmp_path)
    (written(tmp_path, "") / "review.json").write_text("")
    with pytest.raises(FileError, match="no line to use"):
        read(tmp_path)
    with pytest.raises(FileError, match="Keep one business file"):
        read(written(tmp_path))


def test_the_illinois_reviews_have_their_known_counts(shared):
    data = read_yelp(shared / "data/yelp_il")
    [c] = data.collections
    assert [len(t) for t in (c.requests, c.venues, c.people)] == [430, 2004, 54_629]
    assert 0 <= 117_320 - len(data.labels) - len(c.reviews) <= 6
    assert c.listings["rating"].count() == c.listings["rating_count"].count() == 0


def test_ids_that_came_through_floats_match(tmp_path):
    def spelled(*ids):
        return {i: {"user_id": user} for i, user in enumerate(ids)}

    users = spelled(1, "2.0", 3)
    users[0]["friends"] = "2.0, 9"
    data = read(written(tmp_path, review=spelled("1.0", 1, 1.0, 2), user=users))
    assert data.labels.rows() == [("1", "c", 3)]
    assert data.collections[0].friends.rows() == [("1", "2"), ("2", "1")]


@pytest.mark.parametrize(
    ("kind", "field", "message"),
    [("business", "business_id", "No review is of"), ("user", "user_id", "none of the reviewers")],
)
def test_files_of_different_releases_are_refused(tmp_path, kind, field, message):
    with pytest.raises(FileError, match=message):
        read(written(tmp_path, **{kind: {i: {field: f"new{i}"} for i in range(3)}}))
