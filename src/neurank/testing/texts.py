"""The tests that every feature of text data must pass, as a base class for pytest."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

from neurank.data.demo.search import simulate_search
from neurank.data.text.collection import TextCollection, Texts
from neurank.features.feature import Feature
from neurank.testing.features import SharedContract, checked_columns, fitted_columns

AWKWARD = [None, " ", "the of and", "?!", "東京の天気", "หนังสือ", "мир", "مرحبا", "नमस्ते", "a\tb\n🙂"]


class TextFeatureContract(SharedContract):
    """Tests of one feature of text data, on a small simulated collection.

    Give a subclass a name that starts with `Test`, and a `feature`, as for `FeatureContract`.

    Example:
        >>> from neurank.features.text.lexical import Bm25
        >>> class TestBm25(TextFeatureContract):
        ...     feature = Bm25(k1=0.9)
    """

    def sample(self) -> TextCollection:
        return _whole()

    def fresh(self) -> TextCollection:
        return replace(_whole(), texts=replace(_whole().texts))

    def test_the_order_of_the_candidates_changes_nothing(self, feature: Feature) -> None:
        _assert_rows_keep_their_values(feature, np.arange(len(_whole().candidates))[::-1])

    def test_a_query_scores_the_same_without_the_other_queries(self, feature: Feature) -> None:
        _assert_rows_keep_their_values(feature, np.flatnonzero(_whole().query_rows == 3))

    def test_a_query_scores_the_same_with_only_its_candidates_texts(self, feature: Feature) -> None:
        rows = np.flatnonzero(_whole().query_rows == 3)
        _assert_rows_keep_their_values(feature, rows, whole_corpus=False)

    def test_blank_texts_and_any_script_get_the_same_columns(self, feature: Feature) -> None:
        fitted, awkward = feature.clone().fit(_whole()), _crossed(AWKWARD)
        assert list(checked_columns(fitted, awkward)) == list(checked_columns(fitted, _whole()))
        assert fitted_columns(feature, awkward), "Fitted on these, it gives no column."

    def test_nothing_but_ids_gets_no_made_up_value(self, feature: Feature) -> None:
        found = checked_columns(feature.clone().fit(_whole()), _crossed([None, ""]))
        made_up = [column for column, values in found.items() if not np.isnan(values).all()]
        assert not made_up, f"{made_up} must be NaN where there is nothing to compute them from."


@cache
def _whole() -> TextCollection:
    documents, queries, qrels = simulate_search(documents=60, queries=6)
    others = queries.join(documents.gather_every(7), how="cross").select("query", "document")
    candidates = pl.concat([qrels.drop("label"), others]).unique().sort("query", "document")
    return TextCollection(Texts(documents=documents, queries=queries), candidates)


def _crossed(texts: list[str | None]) -> TextCollection:
    """Each text as a query, with each text as a candidate."""
    table = pl.DataFrame({"text": texts}).with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    documents = table.select(document="id", title="text", text="text")
    queries = table.select(query="id", text="text")
    pairs = queries.select("query").join(documents.select("document"), how="cross")
    return TextCollection(Texts(documents=documents, queries=queries), pairs.sort("query"))


def _assert_rows_keep_their_values(
    feature: Feature, rows: np.ndarray, whole_corpus: bool = True
) -> None:
    whole, candidates = _whole(), _whole().candidates[rows]
    documents = whole.texts.documents
    texts = Texts(
        documents=documents if whole_corpus else documents.join(candidates, "document", "semi"),
        queries=whole.texts.queries.join(candidates, "query", "semi"),
        whole_corpus=whole_corpus,
    )
    fitted = feature.clone().fit(whole)
    expected = checked_columns(fitted, whole)
    for column, values in checked_columns(fitted, TextCollection(texts, candidates)).items():
        # Sums in another order may round differently.
        assert_allclose(values, expected[column][rows], 1e-4, 1e-5, err_msg=column)
