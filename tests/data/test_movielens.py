"""Each release's layout as its README gives it, with made-up rows."""

import pytest

from neurank.data.collection import RatingScale
from neurank.data.holdout import Holdout
from neurank.data.movielens import ScaleEnds, read_movielens
from neurank.data.tables import read_tables
from neurank.errors import FileError

LAST = Holdout(size=1, min_ratings=2)
FILMS = '1::Café, "Le" (1995)::Action|Western\n2::Blank (1996)::{}\n'
FLAGS = '1|Café, "Le" (1995)|01-Jan-1995||http://films.example/1|0|1' + "|0" * 16 + "|1\n"


def ratings(separator, low, high):
    rows = [(7, 1, high, 978300760), (7, 2, low, 978300109)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


RELEASES = {
    "100k": (
        (1, 5, "latin-1"),
        {
            "u.data": ratings("\t", 1, 5),
            "u.item": FLAGS + "2|Blank (1996)||||1" + "|0" * 18 + "\n",
            "u.user": "7|24|F|writer|00000\n",
        },
    ),
    "1m": (
        (1, 5, "latin-1"),
        {
            "ratings.dat": ratings("::", 1, 5),
            "movies.dat": FILMS.format(""),
            "users.dat": "7::F::1::10::00000\n",
        },
    ),
    "10m": (
        (0.5, 5, "utf-8"),
        {"ratings.dat": ratings("::", 0.5, 5), "movies.dat": FILMS.format("(no genres listed)")},
    ),
    "tweetings": (
        (0, 10, "utf-8"),
        {
            "ratings.dat": ratings("::", 0, 10),
            "movies.dat": FILMS.format(""),
            "users.dat": "7::1234\n",
        },
    ),
    "latest": (
        (0.5, 5, "utf-8"),
        {
            "ratings.csv": "userId,movieId,rating,timestamp\n" + ratings(",", 0.5, 5),
            "movies.csv": 'movieId,title,genres\n1,"Café, ""Le"" (1995)",Action|Western\n'
            "2,Blank (1996),(no genres listed)\n",
            "tags.csv": "userId,movieId,tag,timestamp\n7,1,wonderful,978300761\n",
        },
    ),
}


def written(folder, release):
    (low, high, encoding), files = RELEASES[release]
    for name, text in files.items():
        (folder / name).write_text(text, encoding)
    return RatingScale(low, high)


@pytest.mark.parametrize("release", RELEASES)
def test_every_release_gives_its_scale_titles_and_genres(tmp_path, release):
    scale = written(tmp_path, release)
    data = read_movielens(tmp_path, LAST)
    assert data.common.scale == scale
    assert data.labels.rows() == [("7", "1", scale.length)]
    assert data.common.venues["name"].to_list() == ['Café, "Le" (1995)', "Blank (1996)"]
    assert [g or [] for g in data.common.listings["categories"].to_list()] == [
        ["Action", "Western"],
        [],
    ]
    assert not data.common.has("keywords")
    people = {"100k": [(24, "female")], "1m": [(None, "female")]}.get(release, [])
    assert data.common.people.select("age", "gender").rows() == people


def test_a_stray_rating_is_refused_and_does_not_change_the_scale(tmp_path):
    rows = [f"7::{film}::{1 + film % 5}::978300760\n" for film in range(200)]
    (tmp_path / "ratings.dat").write_text("".join([*rows, "7::200::9::978300760\n"]))
    with pytest.raises(FileError, match="'9' is outside the scale of 1 to 5"):
        read_movielens(tmp_path)
    assert read_movielens(tmp_path, scale=ScaleEnds(high=9)).common.scale == RatingScale(1, 9)


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(FileError, match="unpacked folder"):
        read_movielens(tmp_path)


def test_movietweetings_reads_alike_as_movielens_and_as_tables(shared):
    path = shared / "data/movietweetings"
    ours, plain = read_movielens(path), read_tables(path, scale=RatingScale(0, 10))
    assert len(ours.common.requests) == 1705
    assert len(ours.common.reviews) + len(ours.labels) == 141_695
    assert ours.labels.equals(plain.labels)
