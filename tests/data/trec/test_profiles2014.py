import pytest

from neurank.data.trec.profiles2014 import read_trec2014
from neurank.errors import FileError

EXAMPLES = """id,title,description,url
9,Lake Museum,"Old maps, near Lincoln Park in Chicago.",http://a.example
10,The Anchor,A quiet pub.,http://b.example
11,Mesa,Chicago-style pizza in Santa Fe.,http://c.example
12,Adobe Park,Shade and benches.,http://santafe.example
"""
PROFILES = "id,attraction_id,description,website\n1,9,1,3\n1,10,-1,-1\n1,11,0,-1\n1,12,4,2\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "examples2014.csv").write_text(EXAMPLES)
    (tmp_path / "profiles2014-70.csv").write_text(PROFILES)
    return tmp_path


def test_the_larger_rating_is_the_label_and_each_city_is_held_out(folder):
    assert read_trec2014(folder).labels.rows() == [
        ("1@chicago", "9", 3),
        ("1@santa_fe", "11", 0),
        ("1@santa_fe", "12", 4),
    ]


def test_cities_and_categories_are_inferred_and_said_to_be(folder, caplog):
    collection = read_trec2014(folder).collections[0]
    states = dict(collection.venues.select("venue", "state").rows())
    assert states == {"9": "IL", "10": "IL", "11": "NM", "12": "NM"}
    categories = dict(collection.listings.select("venue", "categories").rows())
    assert categories["9"] == ["Arts & Entertainment", "Museum"]
    assert categories["12"] == ["Outdoors & Recreation", "Park"]
    assert collection.sources == ["inferred"]
    assert caplog.text.count("inferred") == 2


def test_a_venues_file_replaces_the_inference(folder, caplog):
    rows = "id,city,category\n9,Erie,Maps\n10,Erie,Pub\n11,Erie,Pizza\n12,Reno,Park\n"
    (folder / "venues.csv").write_text(rows)
    data = read_trec2014(folder)
    assert data.labels["query"].to_list() == ["1@erie", "1@erie", "1@reno"]
    assert data.collections[0].listings["categories"][0].to_list() == ["Pub"]
    assert "inferred" not in caplog.text


@pytest.mark.parametrize(
    ("row", "error"), [("2,9,5,1", "outside the scale"), ("2,99,1,1", "not among the examples")]
)
def test_an_unusable_rating_is_refused_with_its_line(folder, row, error):
    (folder / "profiles2014-70.csv").write_text(PROFILES + row)
    with pytest.raises(FileError, match=f"line 6: .*{error}"):
        read_trec2014(folder)


def test_the_tracks_profiles_load_whole(shared):
    data = read_trec2014(shared / "data/trec2014")
    assert len(data.labels) == 11_600 + 12_810 - 61 - 55
    assert [len(collection.requests) for collection in data.collections] == [299, 299]
    chicago = data.collections[0].venues.filter(city="Chicago")["venue"].cast(int)
    assert chicago.to_list() == [*range(101, 150), 200]
