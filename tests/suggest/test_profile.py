import pytest

from neurank.data.collection import RatingScale
from neurank.data.tables.folder import Folder
from neurank.errors import NeurankError
from neurank.suggest.profile import read_places, request_for

VENUES = """venue,name,city,categories
1,Café Luna,Santa Fe,cafe
2,Bean,Santa Fe,cafe
3,Bean,Taos,cafe
4,Old Mill,Santa Fe,museum
5,Red Barn,Santa Fe,bar
"""


@pytest.fixture
def ask(tmp_path):
    def request(profile, **settings):
        (tmp_path / "venues.csv").write_text(VENUES, encoding="utf-8")
        (tmp_path / "me.csv").write_text(profile, encoding="utf-8")
        places = read_places(Folder(tmp_path), RatingScale())
        return request_for(tmp_path / "me.csv", places, **settings).collections[0]

    return request


def test_places_are_known_by_id_by_name_or_by_their_categories(ask):
    asked = ask("venue,name,rating,categories\n4,,5,\n,CAFE LUNA,2,\n,Louvre,4,museum|art\n")
    rated = asked.history.join(asked.listings, on="venue").sort("rating")
    assert rated.select("rating", "categories").rows() == [
        (2, ["cafe"]),
        (4, ["museum", "art"]),
        (5, ["museum"]),
    ]
    assert asked.candidates["venue"].to_list() == ["2", "3", "5"]
    assert asked.requests.select("query", "person", "city").rows() == [
        ("Santa_Fe", "me", "Santa Fe")
    ]


def test_no_branch_of_a_rated_chain_is_suggested_unless_the_row_names_a_city(ask):
    assert ask("name,rating\nBean,5\n").candidates["venue"].to_list() == ["1", "4", "5"]
    assert "2" in ask("name,city,rating\nBean,Taos,5\n").candidates["venue"]


def test_a_city_narrows_the_candidates(ask):
    assert ask("venue,stars\n1,5\n", city="taos").candidates["venue"].to_list() == ["3"]


def test_an_unknown_place_is_left_out_with_a_warning(ask, caplog):
    assert len(ask("name,rating\nOld Mill,5\nRed Bran,1\n").history) == 1
    assert "line 3" in caplog.text
    assert "Did you mean" in caplog.text


def test_a_category_that_no_place_has_is_pointed_out(ask, caplog):
    ask("name,categories,rating\nLouvre,Museums|CAFE,5\n")
    assert "no place is listed under Museums (try museum)." in caplog.text


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("name,rating\nBean,9\n", "line 2.*scale of 1 to 5"),
        ("name,rating\nNowhere,5\n", "line 2.*not among the places"),
        ("name,rating\n", "rates no place"),
        ("name,visited\nBean,1\n", "no column 'rating'"),
        ("person,name,rating\na,Bean,5\nb,Bean,1\n", "line 3.*second person"),
    ],
)
def test_a_profile_that_cannot_be_used_is_refused(ask, profile, message):
    with pytest.raises(NeurankError, match=message):
        ask(profile)


def test_a_rating_and_its_review_in_two_tables_are_one_opinion(tmp_path):
    (tmp_path / "venues.csv").write_text(VENUES, encoding="utf-8")
    (tmp_path / "ratings.csv").write_text("person,venue,rating\na,1,5\n")
    (tmp_path / "reviews.csv").write_text("person,venue,text\na,1,Fine.\n,1,Anonymous.\n")
    reviews = read_places(Folder(tmp_path), RatingScale()).reviews
    assert set(reviews.select("rating", "text").rows()) == {(5, "Fine."), (None, "Anonymous.")}
