import gzip
import json
from datetime import datetime

import pytest
from venue_files import assert_same_data, request, write_lines

from neurank.data.collection import RatingScale
from neurank.data.ranking_set import LabelScale
from neurank.data.trec import read_trec, read_trec2015
from neurank.errors import FileError, NeurankError

SOURCE = {
    "categories": ["Bar"],
    "keywords": ["darts"],
    "rating": 4.5,
    "review_count": "1,200",
    "certificate": True,
    "lat": 41.9,
    "lng": -87.6,
    "season_counts": {"spring": 1, "summer": 2, "autumn": 3, "winter": 4},
    "reviews": [
        {"text": "Good.", "rating": 5, "person": "x", "date": "2015-03-01T10:00:00+01:00"},
        {"text": "The answer.", "rating": 5, "person": 7},
    ],
}
VENUES = [{"id": "c1", "name": "Tap", "city_id": 152, "sources": {"site": SOURCE}}]


@pytest.fixture
def folder(tmp_path):
    def write(*requests, venues=VENUES, qrels="1 0 c1 1\n1 0 c2 0\n"):
        write_lines(tmp_path / "requests.jsonl", requests or [request()])
        write_lines(tmp_path / "venues.jsonl", venues)
        if qrels:
            (tmp_path / "qrels.txt").write_text(qrels)
        return tmp_path

    return write


def test_a_request_gives_its_context_history_and_candidates(folder):
    data = read_trec(folder(request(season="Fall", group="FAMILY", duration="Night_out")))
    [c] = data.collections
    assert c.requests.drop("time").rows() == [
        ("1", "7", "Chicago", "IL", 41.85, -87.65, "autumn", "family", None, "night out")
    ]
    assert c.history.rows() == [("1", "h1", 4, None, ["Art"], None), ("1", "h2", 0, None, [], None)]
    assert c.people.rows() == [("7", 30, "female", None)]
    assert (c.scale, c.review_scale) == (RatingScale(0, 4), RatingScale(1, 5))
    assert data.labels.rows() == [("1", "c1", 1), ("1", "c2", 0)]


def test_a_venue_gives_its_attributes_and_an_unlisted_one_is_kept_without(folder):
    [c] = read_trec(folder()).collections
    assert c.venues.row(0) == ("c1", "Tap", None, None, "Chicago", "IL", 41.9, -87.6)
    assert c.venues.row(1) == ("c2", *[None] * 7)
    assert c.listings.rows() == [("c1", "site", ["Bar"], ["darts"], 4.5, 1200, None, 1)]
    assert ("c1", "season", "autumn", 3) in c.visitors.rows()


def test_a_persons_own_review_or_rating_of_a_candidate_is_hidden(folder):
    [c] = read_trec(folder(request(candidates=["c1", "h1"]))).collections
    assert c.reviews.rows() == [("c1", "x", "site", datetime(2015, 3, 1, 9), 5, "Good.", None)]
    assert c.history["venue"].to_list() == ["h2"]


def test_contexts_name_the_cities_that_no_request_goes_to(folder):
    path = folder(venues=[{"id": "h1", "city_id": 160}])
    (path / "contexts.csv").write_text("ID;City;State\n160;Detroit;MI\n")
    assert read_trec(path).collections[0].venues.filter(venue="h1")["city"].item() == "Detroit"


@pytest.mark.parametrize(
    "variant",
    [
        request(id="1", person={"id": "7", "age": "30", "gender": "femaLE"}),
        request(id=1.0, person={"gender": " F"}),
        request(person={"gender": "Woman"}, season=None, group=""),
        request(candidates=[{"documentId": "c2", "tags": ["Art"]}, {"documentId": "c1"}]),
    ],
)
def test_other_spellings_of_a_request_read_alike(folder, variant):
    assert_same_data(read_trec(folder()), read_trec(folder(variant)))


def test_a_gzipped_json_array_reads_as_lines_do(folder):
    clean = read_trec(path := folder())
    (path / "requests.jsonl").unlink()
    (path / "Requests.json.gz").write_bytes(
        gzip.compress(json.dumps([request()], indent=2).encode())
    )
    assert_same_data(clean, read_trec(path))


@pytest.mark.parametrize("age", [-3, 0, 300, "old", None, float("nan")])
def test_an_impossible_age_is_missing(folder, age):
    assert read_trec(folder(request(person={"age": age}))).collections[0].people["age"][0] is None


def test_a_request_needs_nothing_but_an_id_and_candidates(folder):
    data = read_trec(folder({"id": 5, "candidates": ["c1"]}, qrels=None))
    assert data.labels is None
    assert data.collections[0].requests.rows() == [("5", "request-5", *[None] * 9)]


def test_unjudged_requests_do_not_dilute_the_judged_ones(folder):
    path = folder(request(), request(id=2))
    assert read_trec(path).collections[0].candidates["query"].to_list() == ["1", "1"]
    everything = read_trec(path, judged=False)
    assert (len(everything.collections[0].requests), everything.labels) == (2, None)


@pytest.mark.parametrize(
    ("top", "setting", "expected"),
    [(0, None, (1, 1)), (1, None, (1, 1)), (2, None, (1, 2)), (4, None, (3, 4)), (4, 2, (2, 4))],
)
def test_relevance_follows_the_grades_unless_it_is_set(folder, top, setting, expected):
    path = folder(qrels=f"1 0 c1 {top}\n1 0 c2 -2\n")
    assert read_trec(path, relevant_from=setting).scale == LabelScale(*expected)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (request(), "Request '1' appears twice"),
        (request(2, range(100_001)), "It has over 100,000 candidates"),
        (request(2, ["c1", "c1"]), "Candidate 'c1' appears twice"),
        (request(2, []), "has no 'candidates'"),
        (request(None), "'id' is missing"),
        (request(2, person={"preferences": [{"documentId": "h", "rating": 5}]}), "0 to 4, not '5'"),
        (request(2, person={"preferences": [{"documentId": "h", "score": 3}]}), "'rating' is miss"),
        (request(2, location="Chicago"), "'location' should be an object"),
    ],
)
def test_a_faulty_request_is_refused_at_its_line(folder, second, message):
    with pytest.raises(FileError, match=f"requests.jsonl, line 2: .*{message}"):
        read_trec(folder(request(), second))


def test_files_that_do_not_belong_together_are_refused(folder):
    with pytest.raises(FileError, match="judges no candidate"):
        read_trec(folder(qrels="9 0 c1 1\n"))
    with pytest.raises(FileError, match="line 2: Venue 'c1' appears twice"):
        read_trec(folder(venues=VENUES * 2))
    with pytest.raises(NeurankError, match="at most the top label"):
        read_trec(folder(), relevant_from=3)


def test_a_missing_folder_or_file_names_the_remedy(tmp_path):
    with pytest.raises(FileError, match="Run: neurank fetch trec2015 --to"):
        read_trec2015(str(tmp_path / "absent"))
    with pytest.raises(FileError, match=r"no requests\.jsonl here"):
        read_trec(tmp_path)


def test_trec_2015_has_its_known_counts(shared):
    data = read_trec2015(str(shared / "data/trec2015"))
    [c] = data.collections
    assert [len(t) for t in (c.requests, c.people, c.venues)] == [211, 209, 8794]
    assert (len(c.history), len(c.candidates)) == (11_400 - 184, 6330)
    assert data.labels["label"].sum() == 2668
    assert c.requests["season"].value_counts(sort=True).row(0) == ("summer", 99)
    assert c.visitors["venue"].n_unique() == 3890


def reviewed_by(person):
    return [{"id": "c1", "sources": {"site": {"reviews": [{"text": "Mine.", "person": person}]}}}]


def test_an_own_review_is_hidden_when_its_id_came_through_floats(folder):
    assert read_trec(folder(venues=reviewed_by("7.0"))).collections[0].reviews.is_empty()


def test_numbers_that_are_different_ids_stay_apart(folder):
    path = folder(venues=[{"id": "1.1"}], qrels=None)
    (path / "requests.jsonl").write_text('{"id": 1, "candidates": [1.1, 1.10]}')
    assert sorted(read_trec(path).collections[0].candidates["venue"]) == ["1.1", "1.10"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"venues": reviewed_by("007")}, "'007' reviewed venue 'c1', a candidate for '7'"),
        ({"venues": reviewed_by(1.5e17)}, "line 1: 'person' .* has been rounded"),
        ({"venues": [{"id": "other"}]}, "none match"),
        ({"qrels": "1 0 C1 1\n1 0 c2 0\n"}, "document 'C1' is spelled 'c1'"),
        ({"qrels": "1 0 c1 2\n1 0 c2 1\n"}, r"every candidate is relevant.*data\.relevant_from"),
    ],
)
def test_files_that_would_give_a_wrong_figure_are_refused(folder, files, message):
    with pytest.raises(FileError, match=message):
        read_trec(folder(**files))


def test_sources_can_be_kept_to_those_of_the_tracks_year(shared):
    (collection,) = read_trec(shared / "data/trec2015", sources=["web2015"]).collections
    assert collection.sources == ["web2015"]
    assert (len(collection.listings), len(collection.visitors)) == (6176, 0)
    with pytest.raises(NeurankError, match="Did you mean web2015"):
        read_trec(shared / "data/trec2015", sources=["web15"])
