import pytest

from neurank.data.collection import RatingScale
from neurank.data.holdout import Holdout
from neurank.data.tables import read_tables
from neurank.data.tables.folder import ColumnNames, FileNames
from neurank.data.tables.venues import read_venues
from neurank.errors import FileError, NeurankError
from neurank.study.config.build import load_data
from neurank.study.config.composer import compose

LAST = Holdout(size=1, min_ratings=2)
VENUES = """id,Name,City,lat,lng,categories,rating,rating_count
01,Roast,Oslo,59.9,10.7,Cafe|Bakery,4.5,2
02,Tap,Oslo,59.8,10.8,Bar,2,1
03,Kunst,Bergen,60.4,5.3,?,3,9
"""
RATINGS = """user_id,place_id,stars,timestamp
ann,01,5,2020-01-02 09:00
ann,02,2,2020-01-02 21:00
bo,01,4,2020-03-01
bo,03,1,2020-02-01
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "venues.csv").write_text(VENUES)
    (tmp_path / "Ratings.CSV").write_text(RATINGS)
    return tmp_path


def test_the_latest_rating_is_held_out_and_published_figures_are_not_used(folder):
    data = read_tables(folder, holdout=LAST)
    (collection,) = data.collections
    assert data.labels.rows() == [("ann", "02", 1), ("bo", "01", 3)]
    assert collection.history.select("query", "venue").rows() == [("ann", "01"), ("bo", "03")]
    assert collection.listings["categories"].to_list() == [["Cafe", "Bakery"], ["Bar"], None]
    assert collection.listings.select("rating", "rating_count").unique().rows() == [(None, None)]


def test_venues_alone_keep_their_published_figures_and_a_listing_a_source(tmp_path):
    (tmp_path / "venues.csv").write_text("venue,source,name,rating\na,osm,,\na,Google,Tap,4\n")
    venues, listings = read_venues(tmp_path)
    assert venues.select("venue", "name").rows() == [("a", "Tap")]
    assert listings.select("source", "rating").rows() == [("osm", None), ("google", 4)]


def test_reviews_join_their_ratings_and_leave_with_them(folder):
    rows = ["ann,01,,lovely", "ann,02,2,held out", "cy,01,3,fine", "cy,02,4,good"]
    (folder / "reviews.csv").write_text("\n".join(["person,venue,rating,text", *rows]))
    data = read_tables(folder, holdout=LAST)
    assert data.labels["query"].to_list() == ["ann", "bo"]
    assert data.collections[0].reviews.select("venue", "person", "rating", "text").rows() == [
        ("01", "ann", 5, "lovely"),
        ("01", "cy", 3, "fine"),
        ("02", "cy", 4, "good"),
        ("03", "bo", 1, None),
    ]


def test_a_held_out_city_loses_the_reviews_of_people_who_are_not_asked(folder):
    (folder / "reviews.csv").write_text("venue,rating,text\n02,3,fine\n03,4,good\n")
    with pytest.raises(FileError, match="could give the answer away"):
        read_tables(folder, holdout=LAST)
    data = read_tables(folder, holdout=Holdout(kind="city"), outside_reviews=True)
    bergen, oslo = data.collections
    assert bergen.reviews.drop_nulls("text").select("venue", "rating").rows() == [("02", 3)]
    assert oslo.reviews.drop_nulls("text").select("venue", "rating").rows() == [("03", 4)]


def test_people_friends_and_categories_are_read(folder):
    (folder / "people.tsv").write_text("id\tbirth_year\tsex\nann\t1990\tF\nbo\t1066\t?\n")
    (folder / "friends.jsonl").write_text('{"user": "bo", "friend": "ann"}')
    (folder / "categories.csv").write_text("venue,category\n03,Museum\n02,Pub\n99,Zoo\n")
    (collection,) = read_tables(folder, holdout=LAST).collections
    assert collection.people.drop("review_count").rows() == [
        ("ann", 30, "female"),
        ("bo", None, None),
    ]
    assert collection.friends.rows() == [("ann", "bo"), ("bo", "ann")]
    assert collection.listings["categories"].to_list()[1:] == [["Bar", "Pub"], ["Museum"]]


def test_a_sample_of_people_is_seeded_and_the_others_keep_their_ratings(folder):
    asked = set()
    for seed in range(6):
        data = read_tables(folder, holdout=Holdout(size=1, min_ratings=2, seed=seed), sample=1)
        assert (len(data.labels), len(data.collections[0].reviews)) == (1, 3)
        asked.add(data.labels["query"][0])
    assert asked == {"ann", "bo"}


def test_a_missing_column_is_named_with_those_found_and_its_override(folder):
    (folder / "mine.csv").write_text(RATINGS.replace("stars", "Note"))
    files = FileNames(ratings="mine.csv")
    with pytest.raises(FileError, match=r"'rating'. If it is 'Note', .*data\.columns\.rating="):
        read_tables(folder, files, holdout=LAST)
    assert len(read_tables(folder, files, ColumnNames(rating="note"), holdout=LAST).labels) == 2
    with pytest.raises(NeurankError, match=r"'when' of data\.columns\.date"):
        read_tables(folder, columns=ColumnNames(date="when"), holdout=LAST)


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("bo,02,6,\nbo,02,0,\n", "line 6: stars '6' is outside the scale of 1 to 5 (first of 2"),
        ("bo,2,3,\n", "line 6: place_id '2' is not in venues.csv (1 row"),
    ],
)
def test_an_unusable_rating_is_reported_with_its_count_and_line(folder, caplog, rows, fault):
    (folder / "Ratings.CSV").write_text(RATINGS + rows)
    with pytest.raises(FileError) as refusal:
        read_tables(folder, holdout=LAST)
    assert fault in str(refusal.value)
    assert len(read_tables(folder, holdout=LAST, strict=False).collections[0].reviews) == 2
    assert fault in caplog.text


def test_a_scale_on_which_nothing_is_liked_is_refused(folder):
    with pytest.raises(NeurankError, match="No rating is a like"):
        read_tables(folder, scale=RatingScale(1, 10), holdout=LAST)


@pytest.mark.parametrize(
    ("row", "error"),
    [("02,Other,,,,,,", "line 5: id '02' has two different rows"), ("04,,,122,37,,,", "beyond 90")],
)
def test_an_impossible_venue_is_refused(folder, row, error):
    (folder / "venues.csv").write_text(VENUES + row)
    with pytest.raises(FileError, match=error):
        read_tables(folder, holdout=LAST)


def load(shared, name, *overrides):
    path = shared / "data" / name
    return load_data(compose([f"data={name}", f"data.path={path}", "out=.", *overrides]))


def test_uci_restaurants_load_whole_and_their_latin1_copy_needs_its_encoding(shared):
    data = load(shared, "uci_restaurants")
    (collection,) = data.collections
    assert len(collection.reviews) + len(data.labels) == 1161
    assert (collection.listings["categories"].list.len() > 0).sum() == 95
    assert (collection.people["age"].max(), data.scale.relevant_from) == (2011 - 1930, 2)
    latin1 = "data.files.venues=geoplaces2_latin1.csv"
    with pytest.raises(FileError, match=r"line 4: .*data\.encoding="):
        load(shared, "uci_restaurants", latin1)
    again = load(shared, "uci_restaurants", latin1, "data.encoding=latin-1")
    assert again.labels.equals(data.labels)


def test_capri_ranks_visited_venues_among_unvisited_ones(shared):
    data = load(shared, "capri_yelp", "data.sample=50")
    (collection,) = data.collections
    assert (len(collection.requests), data.labels["label"].sum()) == (50, 500)
    assert (len(collection.reviews), collection.reviews["rating"].max()) == (285_608 - 500, 87)
    assert len(collection.friends) == 2 * 46_778
    assert (collection.history["rating"] > collection.scale.middle).all()
