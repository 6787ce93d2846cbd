"""What a result says of its queries and documents, against values worked out by hand."""

import math

import polars as pl
import pytest

from neurank import FeatureSet, Linear, NeurankError, cross_validate, from_frame
from neurank.data.collection import Collection, VenueData
from neurank.features.text.lexical import Bm25

FILMS = {"a": ["drama"], "b": ["drama", "war"], "c": ["comedy"], "d": [], "e": ["war"]}
HISTORIES = {"p": "ab", "q": "a", "r": "ac", "s": "a"}
CANDIDATES = {"p": "cde", "q": "bcd", "r": "bde", "s": "bce"}
LIKED = {"p": "d", "q": "bd", "r": "e", "s": "b"}
ORDER = "bcde"
"""The ranker below puts the films in this order."""


def pairs(lists, first="query", second="venue"):
    return pl.DataFrame(
        [(key, item) for key, items in lists.items() for item in items],
        [first, second],
        orient="row",
    )


class InOrder(Linear):
    def predict(self, data):
        return [-ORDER.index(film) for film in data.documents]


@pytest.fixture(scope="module")
def films():
    names = pl.DataFrame({"venue": list(FILMS), "name": [f"Film {film}" for film in FILMS]})
    collection = Collection(
        venues=names,
        listings=names.with_columns(categories=pl.Series(list(FILMS.values()))),
        requests=pl.DataFrame({"query": list(HISTORIES), "person": list(HISTORIES)}),
        history=pairs(HISTORIES).with_columns(rating=pl.int_range(pl.len())),
        candidates=pairs(CANDIDATES),
    )
    labels = pairs(LIKED, second="document").with_columns(label=1.0)
    rows = pairs(CANDIDATES, second="document").join(labels, ["query", "document"], "left")
    data = from_frame(rows.fill_null(0).with_columns(x=pl.int_range(pl.len()) % 5 / 2))
    metrics = ["novelty@2", "ild@2", "diversity@3", "coverage@1", "coverage@2"]
    ratings = VenueData([collection], labels)
    return cross_validate(InOrder(), data, folds=4, metrics=metrics, ratings=ratings)


def by_query(frame, column):
    return dict(frame.select("query", column).rows())


def test_novelty_is_the_self_information_of_the_ratings_that_were_not_held_out(films):
    # One of the four people rated each of b and c. An unrated film counts as rated once.
    assert films.documents["raters"].to_list() == [4, 1, 1, 0, 0]
    assert films.documents["novelty"].to_list() == [0, 2, 2, 2, 2]
    assert films.test["novelty@2"] == math.log2(4)


def test_diversity_is_the_mean_jaccard_distance_of_the_films_with_genres(films):
    tested = films.queries.filter(part="test")
    assert by_query(tested, "diversity@2") == {"p": 0, "q": 1, "r": 0, "s": 1}
    expected = {"p": 1, "q": 1, "r": 0.5, "s": (1 + 0.5 + 1) / 3}
    assert by_query(tested, "diversity@3") == pytest.approx(expected)


def test_coverage_is_one_figure_for_all_lists(films):
    assert (films.test["coverage@1"], films.test["coverage@2"]) == (2 / 5, 3 / 5)
    assert "coverage@1" not in films.queries


def test_a_request_is_described_by_its_history(films):
    assert by_query(films.slices, "history_length") == {"p": 2, "q": 1, "r": 2, "s": 1}
    assert by_query(films.slices, "history")["p"] == "Film b; Film a"
    assert by_query(films.slices, "popularity") == {"p": 0, "q": 0.5, "r": 0, "s": 1}
    assert not films.slices["query_seen"].any()


@pytest.fixture(scope="module")
def table():
    """Two queries train, one validates, and three test."""
    return pl.DataFrame(
        {
            "query": [query for query in "tuvxyz" for _ in range(3)],
            "split": ["train"] * 6 + ["validation"] * 3 + ["test"] * 9,
            "document": list("abc" + "abd" + "efg" + "aeh" + "bfh" + "abh"),
            "label": [1, 0, 0] * 3 + [1, 1, 0] + [1, 0, 0] + [0, 0, 0],
            "bm25": [2.0, 1, 0] * 3 + [4, 1, 9] + [3, 2, 1] + [5, 6, 7],
            "device": ["phone"] * 12 + ["desk"] * 6,
            "words": [w for w in ("tea", "ale", "gin", " Tea", "gin", "rum") for _ in range(3)],
        }
    )


def test_seen_means_in_the_training_queries_and_a_column_is_read_at_the_relevant_rows(table):
    data = from_frame(table.drop("words"), categorical=["device"])
    slices = cross_validate(Linear(), data).slices
    assert by_query(slices, "document_seen") == {"x": 0.5, "y": 0, "z": None}
    assert by_query(slices, "column/bm25") == {"x": 2.5, "y": 3, "z": None}
    assert by_query(slices, "column/device") == {"x": "phone", "y": "desk", "z": "desk"}


def test_a_query_is_seen_by_its_text_and_a_document_has_its_title(table):
    table = table.with_columns(body=pl.lit("tea and gin"), title="On " + pl.col("document"))
    data = from_frame(table, query_text="words", document_text=["body", "title"])
    result = cross_validate(Linear(), data, features=FeatureSet({"bm25": Bm25()}))
    assert by_query(result.slices, "query_seen") == {"x": True, "y": False, "z": False}
    assert result.documents.rows() == [(name, f"On {name}") for name in "abefh"]


@pytest.mark.parametrize("metric", ["novelty@5", "diversity@5", "coverage@5", "nowhere.metric"])
def test_a_metric_that_cannot_be_measured_is_refused_before_training(table, metric):
    class Untrainable(Linear):
        def fit(self, *_):
            raise AssertionError

    data = from_frame(table.select("query", "split", "label", "bm25"))
    with pytest.raises(NeurankError, match=r"needs|cannot be imported"):
        cross_validate(Untrainable(), data, metrics=[metric])
