"""What a ranker remembers of its training columns, to line new data up with them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from neurank.data.columns import Kind
from neurank.data.precision import Rescaling, stored
from neurank.data.ranking_set import RankingSet
from neurank.errors import UnsupportedError, listing
from neurank.evaluation.kernels import Floats
from neurank.features.learned.target_encoding import encoded, target_encodings
from neurank.io.mapped import row_blocks, stacked
from neurank.rankers import _categories as categories

SAMPLE = 1000
"""This many rows show whether a column usually has a value."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schema:
    """The columns of training. A ranker that was saved in format 1 does not know them."""

    columns: Sequence[str] | None = None
    usual: Sequence[int] = ()
    """The places of the columns that had a value in most rows."""
    query: str | None = None
    """The query column of the training data, if that was a table."""
    vocabularies: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each category column, the values that have a code of their own."""
    encodings: Mapping[str, Floats] = field(default_factory=dict)
    """For a ranker that takes no categories, the number that stands for each code."""
    seldom_missing: Sequence[str] = ()
    """The categories in which a missing value counts as unseen."""
    rescalings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The fields of the `Rescaling` of each column that has one."""
    ranked: Sequence[str] = ()
    """The columns whose ranks within their lists are added to the ranker's inputs."""

    @classmethod
    def learn(cls, train: RankingSet, takes_categories: bool) -> tuple[Self, RankingSet]:
        """The schema of `train`, and `train` as the ranker is to see it."""
        sample = train.matrix[:: max(1, len(train.matrix) // SAMPLE)]
        usual = np.flatnonzero(2 * np.isnan(sample).sum(axis=0) < len(sample))
        known = {name: categories.vocabulary(train, name) for name in train.categories}
        schema = cls(
            columns=train.columns,
            usual=usual.tolist(),
            query=train.id_columns.get("query"),
            vocabularies=known,
            seldom_missing=[name for name in known if categories.is_seldom_missing(train, name)],
            rescalings={
                name: asdict(rescaling)
                for name in train.columns
                if (rescaling := train.about(name).rescaling)
            },
        )
        train = schema.align(train)
        for name, values in known.items():
            codes = train.matrix[:, train.columns.index(name)]  # `align` made a copy.
            codes[categories.rows_to_hide(codes, train.labels, len(values))] = len(values)
        if takes_categories:
            return schema, train
        (encodings, effects), info = target_encodings(train), dict(train.info)
        for name in known:
            train.matrix[:, train.columns.index(name)] = effects[name]
            info[name] = replace(info[name], vocabulary=None)
        return replace(schema, encodings=encodings), replace(train, info=info)

    @property
    def kinds(self) -> dict[str, Kind | Rescaling] | None:
        """Each column's kind, in their order, which a reader needs to read new data alike."""
        if self.columns is None:
            return None
        return {
            name: "category" if name in self.vocabularies else self._rescaling(name) or "number"
            for name in self.columns
        }

    def _rescaling(self, column: str) -> Rescaling | None:
        return Rescaling(**self.rescalings[column]) if column in self.rescalings else None

    def align(self, data: RankingSet) -> RankingSet:
        """`data` with the columns of training in their order, and with its codes and scales."""
        if self.columns is None:
            return data
        data = data.select(self.columns)
        if changed := [name for name in data.categories if name not in self.vocabularies]:
            raise UnsupportedError(
                f"These columns held numbers in training, and hold categories here: "
                f"{listing(changed, 20)}. Give them as numbers."
            )
        off_scale = [c for c in self.columns if data.about(c).rescaling != self._rescaling(c)]
        if not self.vocabularies and not off_scale:
            return data
        matrix, info = stacked(row_blocks(data.matrix), data.matrix.shape), dict(data.info)
        for name in off_scale:
            rescaling = self._rescaling(name)
            matrix[:, data.columns.index(name)] = stored(data.given_values(name), rescaling)
            info[name] = replace(data.about(name), rescaling=rescaling)
        for name, known in self.vocabularies.items():
            codes, encoding = categories.recode(data, name, known), self.encodings.get(name)
            if name in self.seldom_missing:
                codes[np.isnan(codes)] = len(known)
            matrix[:, data.columns.index(name)] = (
                codes if encoding is None else encoded(codes, encoding)
            )
            vocabulary = (*known, categories.OTHER) if encoding is None else None
            info[name] = replace(data.about(name), vocabulary=vocabulary)
        return replace(data, matrix=matrix, info=info)

    def check_exportable(self) -> None:
        """Another program would give the model the columns as they are, and no others."""
        if self.ranked:
            raise UnsupportedError(
                "The model also reads each value's rank within its list, which this format never "
                "computes. Use --onnx, or train again with ranker.ranks=false."
            )
        if self.rescalings:
            raise UnsupportedError(
                f"The model reads {listing(self.rescalings, 20)} on another scale, as 32-bit "
                "floats would erase the values. To export it, train on their logarithm or logit."
            )

    def report_empty_columns(self, data: RankingSet) -> None:
        """Warn of columns that training relied on and that hold no value at all here."""
        usual = {self.columns[i] for i in self.usual} if self.columns else set()
        suspects = (
            i for i in np.flatnonzero(np.isnan(data.matrix[:1])) if data.columns[i] in usual
        )
        if empty := [data.columns[i] for i in suspects if np.isnan(data.matrix[:, i]).all()]:
            log.warning(
                "These columns had values in training, and are wholly missing in the data to "
                "score: %s.",
                listing(empty, 20),
            )


def report_unseen_values(schemas: Sequence[Schema], data: RankingSet) -> None:
    """Say how many values of each category have a code in none of the schemas."""
    for name in schemas[0].vocabularies:
        values, index = categories.values_of(data, name)
        counts = np.bincount(index, minlength=len(values))[: len(values)]
        unseen = counts > 0
        for known in (schema.vocabularies[name] for schema in schemas):
            unseen &= categories.value_codes(name, values, known) == len(known)
        if unseen.any():
            log.warning(
                "%s of %s rows have a value of '%s' that was unseen or rare in training: %s. "
                "The model does not tell such values apart.",
                f"{counts[unseen].sum():,}",
                f"{len(index):,}",
                name,
                listing([values[place] for place in np.flatnonzero(unseen).tolist()], 5),
            )
