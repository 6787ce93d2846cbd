"""The tests that every learned feature must pass, as a base class for pytest."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

from neurank.data.demo.search import simulate_search
from neurank.data.ranking_set import JUDGEMENTS, LabelScale, RankingSet
from neurank.data.text.collection import TextCollection, Texts
from neurank.data.text.text_data import Qrels, TextData
from neurank.features.embeddings.base import EmbeddingFeature
from neurank.features.embeddings.encoders.lsa import Lsa
from neurank.features.feature_set import FeatureSet
from neurank.features.learned.base import LearnedFeature
from neurank.features.learned.cross_fitting import CrossFit, columns_of, proposals_of
from neurank.features.text.dense import Cosine
from neurank.features.text.lexical import Bm25
from neurank.testing.features import TakesFeature, Values, assert_same


class LearnedFeatureContract(TakesFeature):
    """Tests of one learned feature, on a small simulated test collection.

    Give a subclass a name that starts with `Test`, and a `feature`, as for `FeatureContract`. The
    data has texts and the columns `lex_bm25` and `emb_cosine`. For other data, override `sample`.

    Example:
        >>> from neurank.features.learned.record import DocumentRecord
        >>> class TestRecord(LearnedFeatureContract):
        ...     feature = DocumentRecord()
    """

    def sample(self) -> RankingSet:
        """Judged queries. The first quarter is new to the feature, and the others train."""
        return _simulated()[0]

    def test_it_gives_columns_with_values(self, feature: LearnedFeature) -> None:
        feature.check(self.sample())
        columns = columns_of(self._fitted(feature), self._new())
        assert any(np.isfinite(values).any() for values in columns.values()), "All values are NaN."

    def test_a_restored_feature_gives_the_same_columns_and_candidates(
        self, feature: LearnedFeature, tmp_path: Path
    ) -> None:
        fitted, new = self._fitted(feature), self._new()
        fitted.save(tmp_path / "feature.npz")
        restored = _with_encoder(feature).restore(tmp_path / "feature.npz")
        assert_same(columns_of(restored, new), columns_of(fitted, new))
        assert proposals_of(restored, new).equals(proposals_of(fitted, new))

    def test_a_training_querys_own_labels_change_nothing_for_it(
        self, feature: LearnedFeature
    ) -> None:
        """It fails if copies of the feature share what they learn, as in a class attribute."""
        train = self._train()
        own = (train.groups == train.groups[0]).to_numpy()
        others = train.unranked.filter(~pl.col("query").is_in(train.queries.filter(own).implode()))
        labels = np.where(own[train.query_index], train.labels == 0, train.labels)
        asked, met, outputs = train.take(own), np.ones(own.sum(), bool), []
        for judged in (train, replace(train, labels=labels, unranked=others)):
            fits = CrossFit(_with_encoder(feature), judged)
            outputs.append((fits.columns(asked, met), fits.proposals(asked, met)))
        (columns, proposed), (columns_after, proposed_after) = outputs
        assert_same(columns_after, columns)
        assert proposed_after.equals(proposed), "Its labels change a query's candidates."

    def test_a_query_scores_the_same_without_the_other_queries(
        self, feature: LearnedFeature
    ) -> None:
        fitted, new = self._fitted(feature), self._new()
        rows = new.query_index == 1
        expected = {name: values[rows] for name, values in columns_of(fitted, new).items()}
        _assert_close(columns_of(fitted, new.take([1])), expected)

    def test_the_order_of_the_training_queries_changes_nothing(
        self, feature: LearnedFeature
    ) -> None:
        train, new = self._train(), self._new()
        backwards = self._fitted(feature, train.take(np.arange(len(train))[::-1]))
        _assert_close(columns_of(backwards, new), columns_of(self._fitted(feature), new))

    def test_unknown_documents_and_nothing_relevant_get_the_same_columns(
        self, feature: LearnedFeature
    ) -> None:
        train, new, fitted = self._train(), self._new(), self._fitted(feature)
        names = list(columns_of(fitted, new))
        assert list(columns_of(fitted, replace(new, documents="new " + new.documents))) == names
        blank = replace(train, labels=0 * train.labels, unranked=JUDGEMENTS.to_frame())
        uninformed = self._fitted(feature, blank)
        assert list(columns_of(uninformed, new)) == names
        proposals_of(uninformed, new)

    def _new(self) -> RankingSet:
        return self.sample().take(np.arange(len(self.sample()) // 4))

    def _train(self) -> RankingSet:
        return self.sample().take(np.arange(len(self.sample()) // 4, len(self.sample())))

    def _fitted(self, feature: LearnedFeature, train: RankingSet | None = None) -> LearnedFeature:
        return _with_encoder(feature).fit((train or self._train()).select(feature.input_columns()))


@cache
def _simulated() -> tuple[RankingSet, Lsa]:
    documents, queries, qrels = simulate_search(documents=40, queries=24)
    data = TextData(
        common=TextCollection(Texts(documents=documents, queries=queries)),
        qrels=Qrels(qrels.cast(JUDGEMENTS), LabelScale()),
        depth=6,
    )
    encoder = Lsa(dimensions=8)
    features = FeatureSet({"bm25": Bm25(), "cosine": Cosine(encoder=encoder)})
    return features.fit_transform(data), encoder


def _with_encoder(feature: LearnedFeature) -> LearnedFeature:
    """An unfitted copy. If it needs vectors, it has the encoder of the simulated data."""
    copy = feature.clone()
    if isinstance(copy, EmbeddingFeature):
        copy.set_params(encoder=None).borrow(_simulated()[1])
    return copy


def _assert_close(found: Values, expected: Values) -> None:
    assert list(found) == list(expected)
    for column, values in found.items():
        # Sums in another order may round differently.
        assert_allclose(values, expected[column], 1e-3, 1e-4, err_msg=column)
