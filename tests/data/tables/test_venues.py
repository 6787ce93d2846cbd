import pytest

from neurank.data.collection import RatingScale
from neurank.data.tables.folder import Folder
from neurank.data.tables.venues import read_places
from neurank.errors import NeurankError

VENUES = """venue,name,city,categories
1,Café Luna,Santa Fe,cafe
2,Bean,Santa Fe,cafe
3,Bean,Taos,cafe
4,Old Mill,Santa Fe,museum
5,Red Barn,Santa Fe,bar
"""


def test_a_rating_and_its_review_in_two_tables_are_one_opinion(tmp_path):
    (tmp_path / "venues.csv").write_text(VENUES, encoding="utf-8")
    (tmp_path / "ratings.csv").write_text("person,venue,rating\na,1,5\n")
    (tmp_path / "reviews.csv").write_text("person,venue,text\na,1,Fine.\n,1,Anonymous.\n")
    reviews = read_places(Folder(tmp_path), RatingScale()).reviews
    assert set(reviews.select("rating", "text").rows()) == {(5, "Fine."), (None, "Anonymous.")}


@pytest.mark.parametrize(
    ("ratings", "message"),
    [
        ("a,v1,5", "No id matches"),
        ("a,1,5\na,04,5", "'04'"),
        ("a,1,9", "line 2.*outside the scale"),
    ],
)
def test_a_folders_ratings_that_fit_no_place_or_scale_are_refused(tmp_path, ratings, message):
    (tmp_path / "venues.csv").write_text(VENUES, encoding="utf-8")
    (tmp_path / "ratings.csv").write_text(f"person,venue,rating\n{ratings}\n")
    with pytest.raises(NeurankError, match=message):
        read_places(Folder(tmp_path), RatingScale())
