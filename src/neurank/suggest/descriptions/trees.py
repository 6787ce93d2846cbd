"""A regression tree for each group of categories, which scores a description from -1 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurank.errors import FileError
from neurank.io.checksums import read_checked, write_checked
from neurank.suggest.descriptions.groups import GROUPS
from neurank.suggest.descriptions.text_features import FEATURES, feature_matrix

FORMAT = 1
DEFAULT = Path(__file__).with_name("default_trees.json")

TreeNode = dict[str, Any]
"""A leaf's `score`, or a `feature`, a `threshold`, and the nodes `low` (at most it) and `high`."""


@dataclass(frozen=True)
class DescriptionTrees:
    """The trees, and the features that they need."""

    features: list[str]
    trees: dict[str, TreeNode]

    @classmethod
    def load(cls, path: str | Path = DEFAULT) -> Self:
        """Read what `save` wrote."""
        remedy = "Make the trees with neurank train-descriptions."
        try:
            saved = read_checked(Path(path))
        except FileError as error:
            raise FileError(path, f"{error.message}. {remedy}") from error
        try:
            if saved["format"] > FORMAT:
                raise FileError(path, f"has format {saved['format']}. Upgrade neurank to read it.")
            trees = {group: saved["trees"][group] for group in GROUPS}
            features = features_in(list(trees.values()))
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise FileError(path, f"holds no description trees. {remedy}") from error
        return cls(features, trees)

    def save(self, path: str | Path) -> None:
        """Write the trees as JSON."""
        saved = {"format": FORMAT, "features": self.features, "trees": self.trees}
        write_checked(Path(path), saved)

    def score(
        self, texts: Sequence[str], names: Sequence[str], groups: Sequence[str]
    ) -> NDArray[np.float64]:
        """A score for each text, given its venue's name and group."""
        return self.predict(feature_matrix(texts, names, self.features), self.features, groups)

    def predict(
        self, matrix: NDArray[np.float32], columns: Sequence[str], groups: Sequence[str]
    ) -> NDArray[np.float64]:
        """A score for each row of features."""
        scores = []
        for values, group in zip(matrix.tolist(), groups, strict=True):
            row, node = dict(zip(columns, values, strict=True)), self.trees[group]
            while "score" not in node:
                node = node["low" if row[node["feature"]] <= node["threshold"] else "high"]
            scores.append(node["score"])
        return np.array(scores, np.float64)


def features_in(nodes: list[TreeNode]) -> list[str]:
    """The features that these trees split on. A malformed node raises."""
    used = set()
    for node in nodes:
        if not isinstance(node.get("score", node.get("threshold")), int | float):
            raise TypeError(node)
        if "score" not in node:
            used |= {node["feature"], *features_in([node["low"], node["high"]])}
    return sorted(used, key=FEATURES.index)
