import pytest

from neurank.data.collection import RatingScale
from neurank.data.tables.folder import Folder
from neurank.data.tables.venues import read_places
from neurank.errors import NeurankError
from neurank.suggest.profile import request_for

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


def test_ids_that_pandas_wrote_as_floats_match_and_the_log_counts_the_matches(ask, caplog):
    caplog.set_level("INFO", "neurank")
    asked = ask("venue,rating,categories\n4.0,5,museum\n1.0,2,cafe\n,4,bar\n")
    assert asked.candidates["venue"].to_list() == ["2", "3", "5"]
    assert "2 of 3 ratings are of items in the data, and 1 count by" in caplog.text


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
    assert "nothing is listed under Museums (try museum)." in caplog.text


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("name,rating\nBean,9\n", "line 2.*scale of 1 to 5"),
        ("name,rating\nNowhere,5\n", "line 2.*not in the data"),
        ("name,rating\nBean,5\nNowhere,5\nNever,1\n", "line 3.*not in the data.*2 rows"),
        ("venue,rating\n1,5\nv2,5\nv3,1\n", "line 3.*not in the data"),
        ("venue,rating,categories\n1,5,\n004,5,museum\n", "line 3.*spelled '4' in the data"),
        ("venue,rating\n1,5\n2.02401E+13,1\n", "line 3.*rounded"),
        ("id,name,rating\n1,Luna,5\n2,Old Mill,1\n", "line 3.*item with another name"),
        ("name,categories,rating\nLouvre,museums,5\n", r"No rating can be used.*try museum"),
        ("name,rating\n", "rates nothing"),
        ("name,visited\nBean,1\n", "no column 'rating'"),
        ("person,name,rating\na,Bean,5\nb,Bean,1\n", "line 3.*second person"),
    ],
)
def test_a_profile_that_cannot_be_used_is_refused(ask, profile, message):
    with pytest.raises(NeurankError, match=message):
        ask(profile)
