"""A cross-validation with learned features, whose folds may differ in their candidates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet, Role
from neurank.data.text.text_data import PAIR
from neurank.features.feature import PERSONAL
from neurank.features.learned.base import relevant_pairs
from neurank.results.ablation import column_groups
from neurank.results.means_table import MeansTable
from neurank.results.summary import Summary
from neurank.study.cross_validation.fold_features import LearnedFold, is_held_out
from neurank.study.cross_validation.result import CrossValidation


@dataclass(frozen=True, eq=False, repr=False)
class LearnedValidation(CrossValidation):
    """`data` has the rows and columns that all folds share, and `learned` what each one added."""

    learned: list[LearnedFold]

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Every validation and test score with its label, also those of proposed candidates."""
        if not any(fold.has_proposals for fold in self.learned):
            return super().rows
        return pl.concat(self._rows_of(index) for index in range(len(self.folds)))

    @property
    def scores(self) -> NDArray[np.float64]:
        """The out-of-fold score of each row of `data`. `rows` has the proposed candidates too."""
        tested = self.rows.filter(part="test")
        found = self.data.ids().join(tested, PAIR, "left", maintain_order="left")
        return self.data.in_input_order(found["score"].to_numpy())

    @cached_property
    def relevant_in_training(self) -> float:
        """The share of the relevant test documents that were relevant in their fold's training too.

        A document counts once for each test query to which it is relevant.
        """
        relevant, known, total = relevant_pairs(self.data), 0, 0
        for roles in self.roles.T:
            trained, tested = (
                relevant.filter(pl.col("query").is_in(self.data.queries.filter(part).implode()))
                for part in (roles == Role.TRAIN, roles == Role.TEST)
            )
            known += len(tested.join(trained, "document", "semi"))
            total += len(tested)
        return known / max(total, 1)

    def summarise(self, **about: Any) -> Summary:
        first = self.learned[0]
        described = replace(first.held_out, columns=tuple(first.columns))
        summary, seconds = super().summarise(**about), sum(f.cpu_seconds for f in self.learned)
        return replace(
            summary,
            feature_seconds=summary.feature_seconds | {"learned": seconds},
            columns=list(first.columns),
            column_groups=column_groups(described),
            personal_columns=sum(PERSONAL in described.about(c).tags for c in first.columns),
            relevant_in_training=self.relevant_in_training,
        )

    def _rows_of(self, index: int) -> pl.DataFrame:
        """One fold's rows, as those of a cross-validation of its held-out queries alone."""
        data, roles = _with_raw_labels(self.learned[index].held_out), self.roles[:, [index]]
        alone = CrossValidation(
            data,
            roles[is_held_out(roles[:, 0])],
            [self.rankers[index]],
            [self.folds[index]],
            self.metrics,
            self.convention,
            self.unfitted,
            self.tuning,
        )
        return alone.rows.with_columns(fold=index + 1)

    def _table(self) -> MeansTable:
        table, share = super()._table(), self.relevant_in_training
        in_domain = f"in-domain: {share:.1%} of the relevant test documents recur from training"
        return replace(table, note=f"{table.note}; {in_domain}")


def _with_raw_labels(data: RankingSet) -> RankingSet:
    """A fold in which every candidate is judged must have the same columns as the others."""
    return data if data.raw_labels is not None else replace(data, raw_labels=data.labels)
