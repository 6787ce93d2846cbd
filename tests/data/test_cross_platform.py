import json
from datetime import datetime

import pytest
from venue_files import request, write_lines

from neurank.data.collection import RatingScale
from neurank.data.cross_platform import read_cross_platform
from neurank.errors import FileError

REVIEW = {"comment": "Fine.", "date": "3/1/2015", "rating": 4, "user_id": "u", "user_review_cnt": 9}
YELP = {
    "categories": ["Food"],
    "subcategories": ["Bakeries", "Food"],
    "overall_rating": 4.5,
    "total_review_number": "1,204",
    "reviews_detail": [REVIEW],
}
FOURSQUARE = {
    "categories": ["Bakery"],
    "keywords": ["rye", "cosy"],
    "overall_rating": 8.6,
    "reviews_detail": [{"comment": "Try the rye."}],
}


def written(folder, **venues):
    write_lines(folder / "requests.jsonl", [request()])
    (folder / "qrels.txt").write_text("1 0 c1 1\n1 0 c2 0\n")
    (folder / "crawl").mkdir()
    for venue, content in venues.items():
        (folder / f"crawl/{venue}.json").write_text(json.dumps(content, indent=2))
    return folder


def test_both_sources_of_a_venue_are_read(tmp_path):
    data = read_cross_platform(written(tmp_path, c1={"Yelp": YELP, "Foursquare": FOURSQUARE}))
    [c] = data.collections
    assert c.listings.rows() == [
        ("c1", "foursquare", ["Bakery"], ["rye", "cosy"], 4.3, None, None, None),
        ("c1", "yelp", ["Food", "Bakeries"], None, 4.5, 1204, None, None),
    ]
    assert c.reviews.rows() == [
        ("c1", None, "foursquare", None, None, "Try the rye.", None),
        ("c1", "u", "yelp", datetime(2015, 3, 1), 4, "Fine.", None),
    ]
    assert c.people.rows() == [("7", 30, "female", None), ("u", None, None, 9)]
    assert (c.scale, c.review_scale) == (RatingScale(0, 4), RatingScale(1, 5))
    assert data.labels.rows() == [("1", "c1", 1), ("1", "c2", 0)]


def test_either_source_or_a_whole_venue_may_be_absent(tmp_path):
    folder = written(
        tmp_path, c1={"Yelp": YELP, "Foursquare": None}, h1={"Foursquare": FOURSQUARE}, h2={}
    )
    [c] = read_cross_platform(folder).collections
    assert c.listings.select("venue", "source").rows() == [("c1", "yelp"), ("h1", "foursquare")]
    assert c.venues["venue"].to_list() == ["c1", "c2", "h1", "h2"]


@pytest.mark.parametrize(
    ("venues", "message"),
    [
        ({"other": {}}, r"such as c1\.json"),
        ({"c1": {"name": "Tap"}}, "neither 'Yelp' nor 'Foursquare'"),
        ({"c1": {"Yelp": {"reviews_detail": [{"rating": 7}]}}}, r"c1\.json.*from 1 to 5"),
        (
            {"c1": {"Yelp": {"reviews_detail": [{"date": "31/12/2015"}]}}},
            "c1.json, line 1: .* is not a date",
        ),
    ],
)
def test_a_faulty_crawl_is_refused(tmp_path, venues, message):
    with pytest.raises(FileError, match=message):
        read_cross_platform(written(tmp_path, **venues))
