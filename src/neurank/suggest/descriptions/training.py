"""Train the description trees on labelled texts, and cross-validate their choices."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rich.table import Column, Table
from sklearn.tree import DecisionTreeRegressor

from neurank.data.ranking_set import shuffle_keys
from neurank.errors import FileError
from neurank.io.table_file import read_table
from neurank.results.means_table import table_lines
from neurank.suggest.descriptions.groups import GROUPS, group_of
from neurank.suggest.descriptions.text_features import feature_matrix
from neurank.suggest.descriptions.trees import DescriptionTrees, TreeNode, features_in
from neurank.suggest.text import DESCRIPTION_LENGTH, cut

FOLDS, MIN_TEXTS = 5, 20
"""A group with fewer texts than this gets a tree that is trained on those of all groups."""

log = logging.getLogger(__name__)


def read_labelled(path: str | Path, encoding: str = "utf-8") -> pl.DataFrame:
    """`venue`, `name`, `group`, `text` and `label`, in the file's order."""
    table = read_table(path, expect=["venue", "name", "text", "label"], encoding=encoding)
    venue, text = table.need("venue", "venue_id", "name"), table.need("text", "description")
    label, kind = table.need("label", "rating"), table.need("categories", "category", "group")
    labels = table.numbers(label)
    scale = "Write -1 for unsatisfying, 0 for mediocre and 1 for satisfying."
    table.refuse(~labels.is_between(-1, 1).fill_null(False), label, "is no label", scale)
    names = table.ids(table.find("name") or venue)
    groups = [
        kinds[0].lower() if kinds and kinds[0].lower() in GROUPS else group_of(kinds or [], name)
        for kinds, name in zip(table.lists(kind).to_list(), names, strict=True)
    ]
    if len(table) < MIN_TEXTS:
        raise FileError(path, f"has {len(table)} texts. Label at least {MIN_TEXTS}.")
    texts = [cut(whole, DESCRIPTION_LENGTH) for whole in table.ids(text)]
    return pl.DataFrame(
        {"venue": table.ids(venue), "name": names, "group": groups, "text": texts, "label": labels}
    )


@dataclass(kw_only=True)
class Training:
    """Labelled texts, as `read_labelled` gives them, and how to grow trees on them."""

    labelled: pl.DataFrame
    features: Sequence[str]
    max_depth: int = 4
    min_leaf: int = 5
    """The fewest texts in a leaf."""

    def __post_init__(self) -> None:
        texts, names = (self.labelled[column].to_list() for column in ("text", "name"))
        self.matrix = feature_matrix(texts, names, self.features)
        for group in GROUPS:
            if (count := (self.labelled["group"] == group).sum()) < MIN_TEXTS:
                log.warning(
                    "Only %d texts are about %s, so its tree learns from all.", count, group
                )

    def fit(self, rows: NDArray[np.bool_] | None = None) -> DescriptionTrees:
        """The trees that these rows give; by default, all."""
        rows = np.ones(len(self.labelled), bool) if rows is None else rows
        trees, labels = {}, self.labelled["label"].to_numpy()
        for group in GROUPS:
            own = rows & (self.labelled["group"] == group).to_numpy()
            used = own if own.sum() >= MIN_TEXTS else rows
            tree = DecisionTreeRegressor(
                max_depth=self.max_depth, min_samples_leaf=self.min_leaf, random_state=0
            )
            trees[group] = self._node(tree.fit(self.matrix[used], labels[used]).tree_, 0)
        return DescriptionTrees(features_in(list(trees.values())), trees)

    def cross_validate(self, seed: int = 0) -> pl.DataFrame:
        """For each venue with a choice to make: how often each `method` picks a best text.

        Folds are by venue, and equally scored texts share the credit. `hit` is that share, and
        `label` the mean label of what is picked.
        """
        venues = self.labelled["venue"]
        if venues.n_unique() < FOLDS:
            return pl.DataFrame(schema=["venue", "method", "hit", "label"])
        folds = (pl.Series(shuffle_keys(venues, seed=seed)).rank("dense") % FOLDS).to_numpy()
        scores, groups = np.zeros(len(venues)), self.labelled["group"]
        for test in (folds == fold for fold in range(FOLDS)):
            rows = self.matrix[test], self.features, groups.filter(test).to_list()
            scores[test] = self.fit(~test).predict(*rows)
        methods: dict[str, pl.Expr | pl.Series] = {
            "trees": pl.Series(scores),
            "first": -pl.int_range(pl.len()),
            "longest": pl.col("text").str.len_chars(),
            "random": pl.lit(0),
        }
        label, score = pl.col("label"), pl.col("score")
        choices = self.labelled.with_columns(
            **methods, hit=label == label.max().over("venue")
        ).filter(label.n_unique().over("venue") > 1)
        return (
            choices.unpivot(
                list(methods),
                index=["venue", "hit", "label"],
                variable_name="method",
                value_name="score",
            )
            .filter(score == score.max().over("venue", "method"))
            .group_by("venue", "method", maintain_order=True)
            .agg(pl.col("hit", "label").mean())
        )

    def _node(self, tree: Any, index: int) -> TreeNode:
        if tree.children_left[index] < 0:
            return {"score": round(float(tree.value[index, 0, 0]), 4)}
        return {
            "feature": self.features[tree.feature[index]],
            "threshold": float(tree.threshold[index]),
            "low": self._node(tree, tree.children_left[index]),
            "high": self._node(tree, tree.children_right[index]),
        }


def picks_table(picks: pl.DataFrame) -> str:
    """The means of `Training.cross_validate` for each method, as text."""
    figures = (Column(title, justify="right") for title in ("a best text", "mean label"))
    table = Table("pick", *figures, box=None, pad_edge=False)
    means = picks.drop("venue").group_by("method", maintain_order=True).mean()
    for method, hit, label in means.rows():
        table.add_row(method, f"{hit:.3f}", f"{label:.3f}")
    title = f"{FOLDS}-fold cross-validation, {picks['venue'].n_unique()} venues with a choice"
    return "\n".join([title, *table_lines(table)])
