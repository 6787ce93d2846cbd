"""nDCG, precision, MRR, MAP and ERR, under four conventions."""

import re
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from neurank.data.ranking_set import LabelScale, RankingSet
from neurank.errors import NeurankError, unknown
from neurank.evaluation.kernels import CASCADE, PRECISIONS, SUM, Floats, Ints, list_values

DEFAULT_METRIC = "ndcg@5"
MAX_EXPONENT = 1000
KINDS = {"ndcg": SUM, "p": SUM, "map": PRECISIONS, "mrr": CASCADE, "err": CASCADE}
TITLES = {"ndcg": "nDCG", "p": "P", "map": "MAP", "mrr": "MRR", "err": "ERR"}


@dataclass(frozen=True)
class Metric:
    """A metric's name and depth. Without a depth it reads the whole list."""

    name: str
    depth: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a name such as `ndcg@5` or `MRR`."""
        match = re.fullmatch(r"([a-z]+)(?:@([1-9]\d{0,8}))?", str(text).strip().lower())
        if not match or match[1] not in KINDS or (match[1] == "p" and not match[2]):
            raise unknown("metric", text, ["ndcg@K", "p@K", "mrr", "map", "err@K"])
        return cls(match[1], int(match[2]) if match[2] else None)

    def __str__(self) -> str:
        return f"{self.name}@{self.depth}" if self.depth else self.name

    @property
    def title(self) -> str:
        """The name as papers print it."""
        return str(self).replace(self.name, TITLES[self.name])


@dataclass(frozen=True)
class Convention:
    """The points on which evaluation tools disagree."""

    ties: Literal["average", "document", "input"] = "average"
    exponential_gain: bool = True
    nothing_relevant: float = 0
    """nDCG and MAP of a query whose ideal value is 0."""
    precision_over_list: bool = False
    """Whether P@k divides by the length of a list that is shorter than k."""
    map_over_depth: bool = False
    """Whether MAP@k divides by k where there are more relevant documents than k."""
    least_max_label: float = 0
    """ERR takes at least this for the top label."""

    @staticmethod
    def named(name: str) -> "Convention":
        if name not in CONVENTIONS:
            raise unknown("convention", name, CONVENTIONS)
        return CONVENTIONS[name]


CONVENTIONS = {
    "default": Convention(),
    "trec_eval": Convention(ties="document", exponential_gain=False),
    "ranklib": Convention(ties="input", precision_over_list=True, least_max_label=4),
    "lightgbm": Convention(ties="input", nothing_relevant=1, map_over_depth=True),
}


class Measure:
    """A metric prepared for fixed labels. Calling it with scores gives a value per query.

    With `y[r]` the label at rank `r`, and `rel[r]` 1 if that label is relevant and else 0::

        ndcg@k = sum((2**y[r] - 1) / log2(r + 1) for r <= k) / the same for the best order
        p@k    = sum(rel[r] for r <= k) / k
        mrr    = 1 / the first r with rel[r]
        map    = sum(rel[r] * p@r) / the number judged relevant
        err@k  = sum(s[r] / r * prod(1 - s[i] for i < r) for r <= k), s = (2**y - 1) / 2**top

    Equal scores are averaged over their orders; `neurank.evaluation.runs` applies the other
    conventions' tie rules. Compiled rankers read `kind`, `weights`, `gains` and `norms`: a query's
    value is `list_value(kind, weights, ...) * norms[query]`.

    Args:
        metric: A name such as `ndcg@5`.
        labels: The label of each row.
        offsets: Query `i` has the rows from `offsets[i]` up to `offsets[i + 1]`.
        scale: The lowest relevant label and the top label.
        convention: `default`, `trec_eval`, `ranklib` or `lightgbm`.
        judged: Labels and offsets for the best order, if more documents are judged than the rows.

    >>> ndcg = Measure("ndcg@5", labels=[1, 0, 2], offsets=[0, 3], scale=LabelScale(1, 2))
    >>> ndcg([3.0, 2.0, 1.0]).round(4).tolist()
    [0.6885]
    """

    def __init__(
        self,
        metric: str,
        labels: ArrayLike,
        offsets: ArrayLike,
        scale: LabelScale,
        convention: str = "default",
        judged: tuple[Floats, Ints] | None = None,
    ) -> None:
        self.metric, self.rules = Metric.parse(metric), Convention.named(convention)
        self.scale, self.kind = scale, KINDS[self.metric.name]
        self.offsets: Ints = np.asarray(offsets, np.int64)
        self.gains = self._gains(np.asarray(labels, np.float64))
        pool = (self._gains(judged[0]), judged[1]) if judged else (self.gains, self.offsets)
        longest = int(max(np.diff(self.offsets).max(initial=1), np.diff(pool[1]).max(initial=1)))
        self.weights = self._weights(min(self.metric.depth or longest, longest))
        ideal = self._ideal(*pool)
        self.norms: Floats = np.divide(1, ideal, out=np.zeros_like(ideal), where=ideal > 0)
        self._empty = np.where(ideal > 0, 0, self.rules.nothing_relevant)

    @classmethod
    def of(cls, data: RankingSet, metric: str) -> Self:
        """The measure that rankers train and stop by."""
        if data.unranked.is_empty():
            return cls(metric, data.labels, data.offsets, data.scale)
        index = data.unranked["query"].replace_strict(data.queries, range(len(data))).to_numpy()
        owners = np.concatenate([data.query_index, index])
        labels = np.concatenate([data.labels, data.unranked["label"]])[np.argsort(owners)]
        offsets = np.concatenate([[0], np.bincount(owners).cumsum()])
        return cls(metric, data.labels, data.offsets, data.scale, judged=(labels, offsets))

    def __call__(self, scores: ArrayLike) -> Floats:
        values = np.ascontiguousarray(scores, np.float64)
        if values.shape != self.gains.shape or np.isnan(values).any():
            raise NeurankError(f"A metric needs {len(self.gains):,} scores, none of them NaN.")
        totals = list_values(self.kind, self.weights, values, self.gains, self.offsets)
        return totals * self.norms + self._empty

    def mean(self, scores: ArrayLike) -> float:
        """The mean over queries."""
        return float(self(scores).mean())

    def _gains(self, labels: Floats) -> Floats:
        name, labels = self.metric.name, labels.clip(min=0)
        if name not in ("ndcg", "err"):
            return ((labels >= self.scale.relevant_from) & (labels > 0)).astype(np.float64)
        if name == "ndcg" and not self.rules.exponential_gain:
            return labels
        top = max(self.scale.max_label, self.rules.least_max_label, labels.max(initial=0))
        if top > MAX_EXPONENT:
            raise NeurankError(
                f"The label {top:g} is too large for the gain 2^label - 1. "
                f"Turn the labels into grades of at most {MAX_EXPONENT}."
            )
        return (np.exp2(labels) - 1) / (2.0**top if name == "err" else 1.0)

    def _weights(self, depth: int) -> Floats:
        ranks = np.arange(1.0, depth + 1)
        if self.metric.name == "ndcg":
            return 1 / np.log2(ranks + 1)
        return np.ones(depth) if self.metric.name == "p" else 1 / ranks

    def _ideal(self, gains: Floats, offsets: Ints) -> Floats:
        """What each query's total is divided by."""
        sizes = np.diff(self.offsets).astype(np.float64)
        match self.metric.name:
            case "ndcg":
                return list_values(SUM, self.weights, gains, gains, offsets)
            case "map":
                relevant = np.diff(np.concatenate([[0], gains.cumsum()])[offsets])
                depth = self.metric.depth if self.rules.map_over_depth else None
                return relevant.clip(max=depth or np.inf)
            case "p":
                most = sizes if self.rules.precision_over_list else np.full_like(sizes, np.inf)
                return most.clip(1, self.metric.depth)
        return np.ones_like(sizes)
