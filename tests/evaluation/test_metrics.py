from itertools import permutations
from math import log2
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.data.ranking_set import LabelScale, RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.metrics import Measure, Metric
from neurank.rankers.linear.coordinate_ascent import CoordinateAscent

SCALE = LabelScale(relevant_from=2, max_label=3)
UNJUDGED = -9


def value(metric, labels, scores, convention="default", scale=SCALE):
    return Measure(metric, labels, [0, len(labels)], scale, convention).mean(scores)


def by_the_book(metric, labels):
    """A metric of labels in rank order, as textbooks define it."""
    name, _, depth = metric.partition("@")
    top = list(enumerate(labels[: int(depth or len(labels))], 1))
    hits = [rank for rank, label in top if label >= 2]
    if name == "ndcg":
        best = enumerate(sorted(labels, reverse=True)[: len(top)], 1)
        found, ideal = (sum((2**g - 1) / log2(r + 1) for r, g in rows) for rows in (top, best))
        return found / ideal if ideal else 0
    if name == "p":
        return len(hits) / int(depth)
    if name == "mrr":
        return 1 / hits[0] if hits else 0
    relevant = sum(label >= 2 for label in labels)
    if name == "hit":
        return bool(hits)
    if name in ("recall", "rprec"):
        return sum(name == "recall" or rank <= relevant for rank in hits) / max(relevant, 1)
    if name == "judged":
        return fmean(label != UNJUDGED for _, label in top)
    if name == "bpref":
        most = max(min(relevant, sum(0 <= label < 2 for label in labels)), 1)
        above = (sum(0 <= label < 2 for label in labels[:rank]) for rank in hits)
        return sum(1 - min(count, relevant) / most for count in above) / max(relevant, 1)
    if name == "map":
        return sum(n / rank for n, rank in enumerate(hits, 1)) / relevant if relevant else 0
    stops = [(2**label - 1) / 8 for _, label in top]
    return sum(stops[r - 1] / r * np.prod([1 - stop for stop in stops[: r - 1]]) for r, _ in top)


@pytest.mark.parametrize(
    ("labels", "scores", "convention", "expected"),
    [
        ([1, 0, 2], [3, 2, 1], "default", 0.6885),
        ([1, 0, 2], [3, 2, 1], "trec_eval", 0.7602),
        ([2, 1, 0], [0, 0, 0], "default", 0.7825),
        ([2, 1, 0], [0, 0, 0], "trec_eval", 0.8100),
    ],
)
def test_ndcg_on_worked_examples(labels, scores, convention, expected):
    assert value("ndcg@5", labels, scores, convention) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    "metric", ["ndcg", "ndcg@3", "p@2", "p@9", "mrr", "mrr@2", "map", "map@3", "err", "err@3"]
)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 1)), min_size=1, max_size=6))
def test_tied_scores_get_the_mean_over_all_their_orders(metric, rows):
    assert value(metric, *zip(*rows, strict=True)) == over_all_orders(metric, rows)


@pytest.mark.parametrize("metric", ["recall@2", "hit@2", "rprec", "bpref", "judged@3", "judged"])
@given(
    st.lists(
        st.tuples(st.sampled_from([UNJUDGED, -1, 0, 1, 2, 3]), st.integers(-1, 1)),
        min_size=1,
        max_size=6,
    )
)
def test_ties_with_unjudged_documents_get_the_mean_over_all_their_orders(metric, rows):
    labels = [np.nan if label == UNJUDGED else label for label, _ in rows]
    assert value(metric, labels, [score for _, score in rows]) == over_all_orders(metric, rows)


def over_all_orders(metric, rows):
    orders = (sorted(order, key=lambda row: -row[1]) for order in permutations(rows))
    rankings = [tuple(label for label, _ in order) for order in orders]
    values = {ranking: by_the_book(metric, ranking) for ranking in set(rankings)}
    return pytest.approx(fmean(values[ranking] for ranking in rankings), abs=1e-12)


@pytest.mark.parametrize(
    ("convention", "expected"), [("default", 0), ("trec_eval", 0), ("ranklib", 0), ("lightgbm", 1)]
)
def test_a_query_with_nothing_relevant_counts_as_its_convention_says(convention, expected):
    assert value("ndcg@5", [0, -1], [2, 1], convention) == expected
    for metric in ("p@5", "recall@5", "hit@5", "rprec", "bpref"):
        assert value(metric, [0, -1], [2, 1], convention) == 0


def test_ranklib_divides_precision_by_a_short_list_and_takes_4_for_the_top_label():
    assert value("p@5", [3, 0], [2, 1], "ranklib") == 1 / 2
    assert value("err@5", [3, 0], [2, 1], "ranklib") == 7 / 16


def test_a_judged_document_that_is_no_candidate_counts_in_the_ideal():
    data = RankingSet.from_rows([[0], [0]], ["x"], ["a", "b"], ["d", "d"], [1, 1])
    unranked = data.judgements().head(1).with_columns(document=np.array(["other"]))
    data = RankingSet(**vars(data) | {"unranked": unranked})
    assert Measure.of(data, "ndcg@5")([0, 0]) == pytest.approx([1 / (1 + 1 / log2(3)), 1])
    assert Measure.of(data, "map")([0, 0]).tolist() == [0.5, 1]


@pytest.mark.parametrize("scores", [[1, np.nan], [1]])
def test_missing_scores_are_refused(scores):
    with pytest.raises(NeurankError, match="2 scores"):
        value("mrr", [1, 0], scores)


def test_a_label_whose_gain_would_overflow_is_refused():
    with pytest.raises(NeurankError, match="too large"):
        value("ndcg@5", [5000, 0], [1, 0])


@pytest.mark.parametrize("name", ["ndcg@0", "ndcg@-1", "rprec@5", "f1@5", "ndcg@5@5", ""])
def test_an_unknown_metric_is_refused_with_the_choices(name):
    with pytest.raises(NeurankError, match="ndcg@K"):
        Metric.parse(name)


def test_a_metric_is_read_in_any_letter_case():
    assert (str(Metric.parse(" NDCG@10")), Metric.parse("ndcg@10").title) == ("ndcg@10", "nDCG@10")


@pytest.mark.parametrize("name", ["p", "recall", "Success", "map_cut", "ndcg_cut"])
def test_a_metric_that_needs_a_depth_says_so(name):
    with pytest.raises(NeurankError, match="needs a depth"):
        Metric.parse(name)


@pytest.mark.parametrize("convention", ["default", "trec_eval", "ranklib", "lightgbm"])
def test_trec_evals_name_for_ndcg_has_its_gain_under_every_convention(convention):
    assert value("ndcg_cut.5", [1, 0, 2], [3, 2, 1], convention) == pytest.approx(0.7602, abs=5e-5)


@pytest.mark.parametrize("metric", ["rprec", "bpref", "judged@5"])
def test_rankers_refuse_the_metrics_that_cannot_guide_them(metric):
    data = RankingSet.from_rows([[0], [1]], ["x"], ["q", "q"], ["a", "b"], [0, 1])
    with pytest.raises(NeurankError, match="cannot train or stop by"):
        CoordinateAscent(metric=metric).fit(data)


@pytest.mark.parametrize("metric", ["recall@1", "hit@1", "ndcg_cut_1"])
def test_rankers_train_by_the_metrics_with_a_kernel(metric):
    data = RankingSet.from_rows([[0, 5], [1, 0], [2, 1]], "xy", ["q"] * 3, [*"abc"], [1, 0, 0])
    scores = CoordinateAscent(metric=metric).fit(data).predict(data)
    assert data.documents[int(scores.argmax())] == "a"
