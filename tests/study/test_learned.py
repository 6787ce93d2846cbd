"""Learned features in folds: what each query's columns and candidates may depend on."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from neurank import (
    FeatureSet,
    LambdaMart,
    Linear,
    NeurankError,
    Ranker,
    RankingSet,
    cross_validate,
    from_frame,
)
from neurank.data.demo.search import simulate_search
from neurank.data.ranking_set import JUDGEMENTS, LabelScale, Role
from neurank.data.text.collection import TextCollection, Texts
from neurank.data.text.text_data import Qrels, TextData
from neurank.features.learned.base import LearnedFeature
from neurank.features.learned.record import DocumentRecord
from neurank.features.learned.similar import SimilarWords, Spread
from neurank.features.text.lexical import Bm25

DOCUMENTS, QUERIES, QRELS = simulate_search(documents=80, queries=45)
SPLITS = QUERIES.select("query", role=pl.int_range(pl.len()) // 9 - 1).with_columns(
    pl.col("role").clip(Role.TRAIN)
)


class Spy(Ranker):
    """Keeps every row that it is given."""

    uses_validation = False
    seen: ClassVar[list[RankingSet]] = []

    def fit(self, train, valid=None):
        self.seen.append(train)
        return self

    def predict(self, data):
        self.seen.append(data)
        return np.zeros(len(data.labels))


def seen_by_the_ranker(data, features):
    """Each query's candidates and columns in the data's one fold."""
    Spy.seen.clear()
    cross_validate(Spy(), data, features=FeatureSet(features))
    rows = pl.concat(
        part.ids().hstack(pl.from_numpy(part.matrix, list(part.columns))) for part in Spy.seen
    )
    return {query: own for (query,), own in rows.partition_by("query", as_dict=True).items()}


def search(qrels=QRELS, queries=QUERIES, splits=SPLITS):
    texts = TextCollection(Texts(documents=DOCUMENTS, queries=queries))
    return TextData(
        common=texts, qrels=Qrels(qrels.cast(JUDGEMENTS), LabelScale(), splits), depth=4
    )


def text_features():
    return {
        "bm25": Bm25(),
        "record": DocumentRecord(candidates=2),
        "words": SimilarWords(candidates=5),
        "spread": Spread(column="lex_bm25", candidates=5),
    }


def judged_anew(queries):
    """The qrels, with other documents for these queries."""
    moved = pl.format("d{}", (pl.col("document").str.slice(1).cast(int) + 7) % len(DOCUMENTS))
    return QRELS.with_columns(
        document=pl.when(pl.col("query").is_in(queries)).then(moved).otherwise("document")
    )


def changed(before, after):
    return {query for query in before if not before[query].equals(after[query])}


def test_no_validation_or_test_judgement_reaches_any_candidate_or_column():
    held_out = SPLITS.filter(pl.col("role") != Role.TRAIN)["query"].to_list()
    before = seen_by_the_ranker(search(), text_features())
    assert max(map(len, before.values())) > 4  # Documents were proposed.
    assert not changed(before, seen_by_the_ranker(search(judged_anew(held_out)), text_features()))


def test_a_training_judgement_reaches_no_query_with_the_same_text_in_any_split():
    twins = ["q0", "q1", "q30", "q44"]  # Two train, one validates and one tests.
    text = pl.when(pl.col("query").is_in(twins)).then(pl.first("text")).otherwise("text")
    queries = QUERIES.with_columns(text=text)
    before, after = (
        seen_by_the_ranker(search(qrels, queries), text_features())
        for qrels in (QRELS, judged_anew(["q0"]))
    )
    assert changed(before, after)
    assert changed(before, after).isdisjoint(twins)


def clicks(queries, documents, seed=0):
    """Lists of eight with random labels. `age` tells the documents apart, as a tree would like."""
    random = np.random.default_rng(seed)
    shown = np.concatenate([random.choice(documents, 8, replace=False) for _ in range(queries)])
    return pl.DataFrame(
        {
            "query": np.arange(queries).repeat(8),
            "document": [f"d{number}" for number in shown],
            "age": random.random(documents)[shown],
            "label": (random.random(len(shown)) < 0.3).astype(int),
        }
    )


def test_a_split_in_time_uses_a_persons_past_and_nothing_later():
    data = from_frame(clicks(30, 12))
    days = data.queries.cast(float).to_numpy()
    data = replace(data, times=days, people=pl.Series(days % 3).cast(pl.String))

    def changed_by(day):
        flipped = np.where(days[data.query_index] == day, 1 - data.labels, data.labels)
        before, after = (
            seen_by_the_ranker(replace(data, labels=labels), {"record": DocumentRecord()})
            for labels in (data.labels, flipped)
        )
        return changed(before, after)

    assert not changed_by(20)  # It validates.
    assert "27" in changed_by(0)
    assert changed_by(0).isdisjoint(["0", "3", "15"])


def test_random_labels_give_trees_no_lift_and_a_documents_appeal_does():
    table, features = clicks(400, 300), FeatureSet({"record": DocumentRecord()})
    trees = LambdaMart(num_iterations=20)
    result = cross_validate(trees, table, features=features, folds=3)
    tested = result.queries.filter(part="test")
    lifts = tested["ndcg@5"] - tested["baseline/random/ndcg@5"]
    assert abs(lifts.mean()) < 2.5 * lifts.std() / len(lifts) ** 0.5

    appealing = pl.col("document").str.slice(1).cast(int) % 3 == 0
    table = table.with_columns(label=appealing.cast(int), age=np.arange(len(table)) % 7)
    result = cross_validate(trees, table, features=features, folds=3)
    assert result.test["ndcg@5"] > 0.9
    assert "in-domain" in repr(result)


def test_random_judgements_of_repeated_queries_give_no_lift():
    random = np.random.default_rng(0)
    texts = QUERIES["text"].unique(maintain_order=True)
    relevant = [random.choice(DOCUMENTS["document"], 8, replace=False) for _ in texts]
    asked = pl.DataFrame({"text": texts, "document": map(list, relevant)})
    asked = pl.concat([asked] * 3).with_columns(query=pl.format("q{}", pl.int_range(pl.len())))
    qrels = asked.explode("document").select("query", "document", label=1)
    data = search(qrels, asked.select("query", "text"), splits=None)
    features = FeatureSet({"bm25": Bm25(), "words": SimilarWords(candidates=10)})
    result = cross_validate(LambdaMart(num_iterations=20), data, features=features, folds=3)
    assert result.test["ndcg@5"] < 0.2  # A tenth of the corpus is relevant. A leak would give 1.


def test_the_share_of_relevant_test_documents_that_training_has_too():
    relevant = {"a": "xy", "b": "yw", "c": "z", "d": "xz", "e": "yz"}
    rows = [(q, d, d in own) for q, own in relevant.items() for d in "wxyz"]
    queries, documents, labels = zip(*rows, strict=True)
    data = RankingSet.from_rows(np.arange(20) % 3, ["f"], queries, documents, labels)
    data = replace(data, roles=np.array([[1], [1], [2], [3], [3]], np.int8))
    result = cross_validate(Linear(), data, features=FeatureSet({"record": DocumentRecord()}))
    assert result.relevant_in_training == 0.5  # Only validation has z.


def test_the_scores_of_the_shared_rows_are_those_of_the_fold_that_tests_them():
    result = cross_validate(Linear(), search(), features=FeatureSet(text_features()))
    rows = result.data.ids()[np.argsort(result.data.positions)].with_columns(again=result.scores)
    both = rows.join(result.rows.filter(part="test"), ["query", "document"])
    assert len(both) == np.isfinite(result.scores).sum() > 0
    assert_array_equal(both["again"], both["score"])


class Short(LearnedFeature):
    def fit(self, train):
        return self

    def transform(self, data):
        return {"short": [1]}


def test_a_learned_feature_outside_a_fold_or_with_too_few_values_is_refused():
    with pytest.raises(NeurankError, match="cross_validate as features="):
        FeatureSet(text_features()).fit_transform(search())
    with pytest.raises(NeurankError, match="Column short of Short"):
        cross_validate(Linear(), clicks(10, 12), features=FeatureSet({"short": Short()}))
