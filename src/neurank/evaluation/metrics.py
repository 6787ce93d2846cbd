"""The ranking metrics, and the conventions of the tools that compute them."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from neurank.data.clicks.propensities import click_weights
from neurank.data.ranking_set import LabelScale, RankingSet
from neurank.errors import NeurankError, UnsupportedError, unknown
from neurank.evaluation.kernels import CASCADE, PRECISIONS, SUM, Floats, Ints, list_values
from neurank.evaluation.recall_based import bpref, r_precision

DEFAULT_METRIC = "ndcg@5"
MAX_EXPONENT = 1000
TITLES = {
    "ndcg": "nDCG{}",
    "ndcg_cut": "nDCG{} (linear)",
    "ips_dcg": "IPS-DCG{}",
    "p": "P{}",
    "recall": "Recall{}",
    "hit": "Hit{}",
    "map": "MAP{}",
    "mrr": "MRR{}",
    "err": "ERR{}",
    "rprec": "R-Prec",
    "bpref": "bpref",
    "judged": "Judged{}",
    "novelty": "Novelty{}",
    "diversity": "ILD{}",
    "coverage": "Coverage{}",
}
BEYOND_ACCURACY = ("novelty", "diversity", "coverage")
OWN_METRIC = r"([^\W\d]\w*(?:\.[^\W\d]\w*)+)(?:@([1-9]\d{0,8}))?"
SPELLINGS = {
    "precision": "p",
    "r": "recall",
    "success": "hit",
    "hr": "hit",
    "hits": "hit",
    "hit_rate": "hit",
    "ap": "map",
    "map_cut": "map",
    "rr": "mrr",
    "recip_rank": "mrr",
    "ild": "diversity",
}
"""The names that trec_eval, ir_measures and papers use."""
KINDS = {"map": PRECISIONS, "mrr": CASCADE, "err": CASCADE, "hit": CASCADE}
"""The kernel of each metric that is no weighted sum."""
NO_GUIDE = {
    "rprec": "its depth differs from query to query",
    "bpref": "it ignores unjudged candidates, which training counts as not relevant",
    "judged": "it measures the judgements' coverage, not relevance",
    **dict.fromkeys(BEYOND_ACCURACY, "it does not measure relevance"),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Metric:
    """A metric's name and depth. Without a depth it reads the whole list."""

    name: str
    depth: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a name such as `ndcg@5`, trec_eval's `P_5` or ir_measures' `RR@10`.

        `MODULE.FUNCTION` is a metric of the user's own. Reading its name imports nothing.
        """
        if own := re.fullmatch(OWN_METRIC, str(text).strip()):
            return cls(own[1], int(own[2]) if own[2] else None)
        match = re.fullmatch(r"([a-z_]+?)(?:[@_.]([1-9]\d{0,8}))?", str(text).strip().lower())
        spelled, depth = match.groups() if match else ("", None)
        name = SPELLINGS.get(spelled, spelled)
        if name in TITLES and not depth:
            if name in ("p", "recall", "hit", *BEYOND_ACCURACY) or spelled.endswith("_cut"):
                raise NeurankError(f"The metric '{text}' needs a depth, as in {spelled}@10.")
        elif name not in TITLES or "{}" not in TITLES[name]:
            known = "ndcg@K ips_dcg@K p@K recall@K hit@K mrr map err@K rprec bpref judged@K"
            others = "novelty@K diversity@K coverage@K MODULE.FUNCTION"
            raise unknown("metric", text, [*known.split(), *others.split()])
        return cls(name, int(depth) if depth else None)

    def __str__(self) -> str:
        joint = "_" if self.name == "ndcg_cut" else "@"
        return f"{self.name}{joint}{self.depth}" if self.depth else self.name

    @property
    def title(self) -> str:
        """The name as papers print it."""
        pattern = self.name.rpartition(".")[2] + "{}" if self.is_own else TITLES[self.name]
        return pattern.format(f"@{self.depth}" if self.depth else "")

    @property
    def is_own(self) -> bool:
        """Whether it is a function of the user's."""
        return "." in self.name

    @property
    def reads_documents(self) -> bool:
        """Whether it is one of `list_metrics`, which no kernel computes."""
        return self.is_own or self.name in BEYOND_ACCURACY

    @property
    def per_query(self) -> bool:
        """Whether each query has a value. Coverage has one for all the lists, and so no test."""
        return self.name != "coverage"

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest value that it can have."""
        if self.is_own:
            return -np.inf, np.inf
        return 0.0, np.inf if self.name in ("ips_dcg", "novelty") else 1.0

    @property
    def graded(self) -> bool:
        """Whether it reads the labels' grades, and not only which are relevant."""
        return self.name in ("ndcg", "ndcg_cut", "ips_dcg", "err")

    @property
    def for_clicks(self) -> Self:
        """The propensity-weighted metric that takes this one's place in a click log."""
        return type(self)("ips_dcg", self.depth)

    @property
    def needs_judged(self) -> bool:
        """Whether it tells an unjudged document from one that is not relevant."""
        return self.name in ("bpref", "judged")

    def check_guides(self, longest: int | None = None) -> None:
        """Raise unless rankers can train and stop by it, on lists of at most `longest`."""
        if reason := "it is your own" if self.is_own else NO_GUIDE.get(self.name):
            raise NeurankError(
                f"Rankers cannot train or stop by {self}: {reason}. Measure it with "
                f"metrics=[{self}], beside a metric such as metric=map."
            )
        if self.name in ("p", "recall", "hit") and longest and (self.depth or 0) >= longest:
            raise UnsupportedError(
                f"{self.title} is the same for every ranking of lists of at most {longest}, so it "
                "can choose nothing. Use another metric, such as metric=ndcg@5."
            )


def metric_names(spellings: Iterable[str], convention: str | None = None) -> list[str]:
    """The distinct metrics as results name them. Warns of a name whose tool has another gain."""
    names = {text: str(Metric.parse(text)) for text in spellings}
    if convention in (None, "default") and any(text.strip().startswith("nDCG") for text in names):
        log.warning(
            "nDCG's gain is 2^label - 1 under the default convention. For ir_measures' nDCG, whose "
            "gain is the label, give the convention trec_eval."
        )
    return list(dict.fromkeys(names.values()))


def per_query(names: Iterable[str]) -> list[str]:
    """Those of the metrics that have a value for each query."""
    return [name for name in names if Metric.parse(name).per_query]


@dataclass(frozen=True)
class Convention:
    """The points on which evaluation tools disagree."""

    ties: Literal["average", "document", "input"] = "average"
    single_precision: bool = False
    """Whether scores are compared as 32-bit floats, which makes more of them tie."""
    whole_labels: bool = False
    """Whether labels lose their fractions."""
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

    def read(self, labels: ArrayLike) -> Floats:
        """The labels as this tool reads them."""
        values = np.asarray(labels, np.float64)
        return np.trunc(values) if self.whole_labels else values


CONVENTIONS = {
    "default": Convention(),
    "trec_eval": Convention(
        ties="document", single_precision=True, whole_labels=True, exponential_gain=False
    ),
    "trec_eval10": Convention(ties="document", whole_labels=True, exponential_gain=False),
    "ranklib": Convention(ties="input", precision_over_list=True, least_max_label=4),
    "lightgbm": Convention(ties="input", nothing_relevant=1, map_over_depth=True),
}


class Measure:
    """A metric prepared for fixed labels. Calling it with scores gives a value per query.

    With `y[r]` the label at rank `r`, and `rel[r]` 1 if that label is relevant and else 0::

        ndcg@k   = sum((2**y[r] - 1) / log2(r + 1) for r <= k) / the same for the best order
        ips_dcg@k = sum(w[r] * y[r] / log2(r + 1) for r <= k), where w is one over the clipped
                   propensity in a click log, and otherwise 1
        p@k      = sum(rel[r] for r <= k) / k
        recall@k = sum(rel[r] for r <= k) / R, with R the number judged relevant
        hit@k    = max(rel[r] for r <= k)
        mrr      = 1 / the first r with rel[r]
        map      = sum(rel[r] * p@r) / R
        err@k    = sum(s[r] / r * prod(1 - s[i] for i < r) for r <= k), s = (2**y - 1) / 2**top
        rprec    = p@R
        bpref    = sum(rel[r] * (1 - min(n[r], R) / min(N, R))) / R, with N the number judged not
                   relevant, and n[r] those of them above r
        judged@k = the share of the top k that has a label

    Equal scores are averaged over their orders; `neurank.evaluation.runs` applies the other
    conventions' tie rules. Compiled rankers read `kind`, `weights`, `gains` and `norms`: a query's
    value is `list_value(kind, weights, ...) * norms[query]`.

    Args:
        metric: A name such as `ndcg@5`.
        labels: The label of each row; NaN if it is unjudged.
        offsets: Query `i` has the rows from `offsets[i]` up to `offsets[i + 1]`.
        scale: The lowest relevant label and the top label.
        convention: `default`, `trec_eval`, `trec_eval10`, `ranklib` or `lightgbm`.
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
        if self.metric.reads_documents:
            raise NeurankError(f"{metric} reads the documents, which these arrays do not name.")
        if self.metric.name == "ips_dcg":  # A weighted click must keep its fraction.
            self.rules = replace(self.rules, whole_labels=False)
        self.scale, self._kind = scale, KINDS.get(self.metric.name, SUM)
        self.offsets: Ints = np.asarray(offsets, np.int64)
        self._labels = self.rules.read(labels)
        self._pool = self.rules.read(judged[0]) if judged else self._labels
        self.gains = self._gains(self._labels)
        pool = (self._gains(self._pool), judged[1]) if judged else (self.gains, self.offsets)
        longest = int(max(np.diff(self.offsets).max(initial=1), np.diff(pool[1]).max(initial=1)))
        self.weights = self._weights(min(self.metric.depth or longest, longest))
        ideal = self._ideal(*pool)
        self.norms: Floats = np.divide(1, ideal, out=np.zeros_like(ideal), where=ideal > 0)
        counted = self.metric.name in ("ndcg", "ndcg_cut", "map")
        self._empty = np.where(ideal > 0, 0, self.rules.nothing_relevant * counted)
        self._ideals, self._pool_offsets = ideal, pool[1]

    @property
    def kind(self) -> int:
        """The kernel that compiled rankers call."""
        self.metric.check_guides()
        return self._kind

    @classmethod
    def of(cls, data: RankingSet, metric: str) -> Self:
        """The measure that rankers train and stop by. With propensities it is `for_clicks`."""
        Metric.parse(metric).check_guides()
        if "propensity" in data.role_columns:
            gains = data.labels * click_weights(data)
            return cls(str(Metric.parse(metric).for_clicks), gains, data.offsets, data.scale)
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
        if self.metric.name == "rprec":
            totals = r_precision(values, self.gains, self.offsets, self._ideals)
        elif self.metric.name == "bpref":
            rejected = _sums(self._rejected(self._pool), self._pool_offsets)
            rows = (values, self.gains, self._rejected(self._labels), self.offsets)
            totals = bpref(*rows, self._ideals, rejected)
        else:
            totals = list_values(self._kind, self.weights, values, self.gains, self.offsets)
        return totals * self.norms + self._empty

    def mean(self, scores: ArrayLike) -> float:
        """The mean over queries."""
        return float(self(scores).mean())

    def _rejected(self, labels: Floats) -> Floats:
        """1 if judged not relevant. As in trec_eval's bpref, a negative label is no judgement."""
        return (labels >= 0) - self._gains(labels)

    def _gains(self, labels: Floats) -> Floats:
        if self.metric.name == "judged":
            return 1.0 - np.isnan(labels)
        name, labels = self.metric.name, np.fmax(labels, 0)
        if not self.metric.graded:
            return ((labels >= self.scale.relevant_from) & (labels > 0)).astype(np.float64)
        if name in ("ndcg_cut", "ips_dcg") or (name == "ndcg" and not self.rules.exponential_gain):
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
        if self.metric.name in ("ndcg", "ndcg_cut", "ips_dcg"):
            return 1 / np.log2(ranks + 1)
        return 1 / ranks if self.metric.name in ("map", "mrr", "err") else np.ones(depth)

    def _ideal(self, gains: Floats, offsets: Ints) -> Floats:
        """What each query's total is divided by."""
        sizes = np.diff(self.offsets).astype(np.float64)
        match self.metric.name:
            case "ndcg" | "ndcg_cut":
                return list_values(SUM, self.weights, gains, gains, offsets)
            case "map":
                depth = self.metric.depth if self.rules.map_over_depth else None
                return _sums(gains, offsets).clip(max=depth or np.inf)
            case "recall" | "rprec" | "bpref":
                return _sums(gains, offsets)
            case "judged":
                return sizes.clip(1, self.metric.depth)
            case "p":
                most = sizes if self.rules.precision_over_list else np.full_like(sizes, np.inf)
                return most.clip(1, self.metric.depth)
        return np.ones_like(sizes)


def _sums(values: Floats, offsets: Ints) -> Floats:
    return np.diff(np.concatenate([[0], values.cumsum()])[offsets])
