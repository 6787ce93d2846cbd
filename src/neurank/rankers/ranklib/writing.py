"""Writing the mean of some fitted rankers as one RankLib model, exactly or not at all."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats
from neurank.io.files import create
from neurank.rankers.column import Column
from neurank.rankers.library import LibraryRanker
from neurank.rankers.linear.weighted import WeightedSum
from neurank.rankers.rankboost import RankBoost
from neurank.rankers.ranker import Ranker
from neurank.rankers.ranklib.lightgbm_text import (
    CATEGORICAL,
    HAS_MISSING,
    LIGHTGBM_ZERO,
    MISSING_GO_LEFT,
    tree_fields,
)
from neurank.rankers.ranklib.reading import COLUMNS, TERMS, TRAINED

DEEPEST_INDENT = 40
BELOW_ANY_VALUE = -1e39


def write_model(
    rankers: Sequence[Ranker],
    columns: Sequence[str],
    path: str | Path,
    numbered: bool,
    trained: Any = None,
) -> float | None:
    """Write a model that scores the mean of `rankers`, which were fitted on `columns`.

    With `numbered`, a column's name is its LETOR feature id; otherwise ids count the columns
    from 1. What the format cannot express is refused, and nothing is written. `trained` goes
    into a comment, as JSON.

    Returns:
        The constant that has been added to every score so that none is negative, which search
        engines require; None for a linear model, whose scores have no lower bound.
    """
    if len({type(ranker) for ranker in rankers}) != 1:
        raise NeurankError("A RankLib model is the mean of one or more rankers of one kind.")
    for ranker in rankers:  # Tuning may have given only some of them ranks.
        _refuse_inexpressible(ranker)
    export = _Export(columns, numbered)
    shares: dict[Any, float] = {}
    for members in (ranker.ensemble_members() for ranker in rankers):
        for member in members:
            shares[member] = shares.get(member, 0) + 1 / len(rankers) / len(members)
    if isinstance(rankers[0], WeightedSum | Column):
        lines = _linear(shares, export)
    elif isinstance(rankers[0], RankBoost):
        lines = _rankboost(shares, export)
    else:
        lines = _trees(shares, export)
    kind, *body = lines
    export.refuse_missing()
    # RankLib passes over these lines. Its readers look for tags anywhere, so they hold none.
    names = [] if numbered else [f"## {COLUMNS} = {json.dumps(list(columns))}"]
    names += [f"## {TRAINED} = {json.dumps(trained)}"] if trained else []
    text = "\n".join([kind, *(line.replace("<", r"\u003c") for line in names), *body]) + "\n"
    with create(path) as file:
        file.write(text.encode())
    return None if isinstance(rankers[0], WeightedSum | Column) else export.shift


def _refuse_inexpressible(ranker: Ranker) -> None:
    """The kind of model comes first, as no change of its columns would help."""
    native = "--native or " if isinstance(ranker, LibraryRanker) else ""
    other_ways = f"{native}neurank score"
    if ranker.family == "neural":
        raise NeurankError(
            "RankLib's networks have logistic units only, so they cannot express this neural "
            "model. Export a tree, boosting or linear ranker, or use neurank score."
        )
    if not isinstance(ranker, WeightedSum | Column | RankBoost):
        # Imported here so that only a model of trees pays for loading LightGBM.
        from neurank.rankers.trees import Trees

        if not isinstance(ranker, Trees):
            raise NeurankError(
                f"RankLib's format has no model like {type(ranker).__name__}. Use {other_ways}."
            )
    ranker._schema().check_exportable()
    if categories := list(ranker.vocabularies_):
        raise NeurankError(
            "RankLib's format has no categories, and this model has the category columns "
            f"{', '.join(map(repr, categories))}. Use {other_ways}, or train again with "
            f"'columns.drop=[{','.join(categories)}]'."
        )


@dataclass
class _Export:
    """The columns of the model that is being written, and what has been found on the way."""

    columns: Sequence[str]
    numbered: bool
    missing: set[int] = field(default_factory=set)
    """The columns whose missing values the model does not treat as 0."""
    shift: float = 0
    """What has been added to the scores."""

    def id(self, column: int) -> int:
        name = self.columns[column]
        if self.numbered and not (name.isdecimal() and int(name) > 0):
            raise NeurankError(
                f"RankLib numbers features from 1, so it has no id for the column '{name}'. "
                "Renumber the data's features, or drop that column, and train again."
            )
        return int(name) if self.numbered else column + 1

    def refuse_missing(self) -> None:
        if names := [self.columns[column] for column in sorted(self.missing)]:
            raise NeurankError(
                "RankLib reads a missing value as 0, but this model met missing values in training "
                f"and treats them otherwise, in the columns {', '.join(map(repr, names))}. Fill "
                f"them in the data, or train again with 'columns.drop=[{','.join(names)}]'."
            )


def _linear(shares: dict[WeightedSum | Column, float], export: _Export) -> Iterator[str]:
    """`shares` has each model's share of the mean, here and below."""
    models = [_intercept_and_weights(ranker, export) for ranker in shares]
    mean = np.average(models, axis=0, weights=list(shares.values()))
    terms = [
        f"{export.id(column)}:{mean[1 + column]}" for column in np.flatnonzero(mean[1:]).tolist()
    ]
    yield from ("## Linear Regression", f"## {TERMS} = {1 + len(terms)}")
    yield " ".join([f"0:{mean[0]}", *terms])


def _intercept_and_weights(ranker: WeightedSum | Column, export: _Export) -> Floats:
    if isinstance(ranker, Column):
        if ranker.missing_:
            export.missing.add(export.columns.index(ranker.name_))
        return np.array([0.0, *(name == ranker.name_ for name in export.columns)])
    export.missing.update(np.flatnonzero(ranker.missing_ & (ranker.weights_ * ranker.means_ != 0)))
    return np.r_[ranker.intercept_, ranker.weights_]


def _rankboost(shares: dict[RankBoost, float], export: _Export) -> Iterator[str]:
    terms = []
    for ranker, share in shares.items():
        stumps = zip(ranker.columns_.tolist(), ranker.thresholds_, ranker.alphas_, strict=True)
        for column, threshold, alpha in stumps:
            if ranker.missing_[column] and threshold < 0:
                export.missing.add(column)
            terms.append(f"{export.id(column)}:{threshold}:{alpha * share}")
            export.shift -= min(float(alpha), 0) * share
    # A stump that every row passes adds the constant, with a margin for rounding. It also serves
    # a model without stumps, which RankLib could not load.
    export.shift *= 1 + 1e-6
    if export.shift or not terms:
        column = next((int(c) for ranker in shares for c in ranker.columns_), 0)
        terms.append(f"{export.id(column)}:{BELOW_ANY_VALUE}:{export.shift}")
    yield from ("## RankBoost", f"## {TERMS} = {len(terms)}", " ".join(terms))


def _trees(shares: dict[Any, float], export: _Export) -> Iterator[str]:
    from neurank.rankers.trees import LambdaMart

    if all(ranker.averaged_ for ranker in shares):
        yield from ("## Random Forests", f"## No. of bags = {len(shares)}", "")
        for ranker, share in shares.items():  # RankLib takes the mean of the bags.
            yield from _ensemble({ranker: share * len(shares)}, export)
        export.shift /= len(shares)
    else:
        is_lambdamart = all(isinstance(ranker, LambdaMart) for ranker in shares)
        yield from ("## LambdaMART" if is_lambdamart else "## MART", "")
        yield from _ensemble(shares, export)


def _ensemble(shares: dict[Any, float], export: _Export) -> Iterator[str]:
    yield "<ensemble>"
    count = 0
    for ranker, share in shares.items():
        trees = list(tree_fields(ranker.model_))
        weight = share / (len(trees) if ranker.averaged_ else 1)
        for fields in trees:
            count += 1
            yield f'\t<tree id="{count}" weight="{weight}">'
            # With no negative leaf, no rounding can make a sum negative.
            leaves = np.array(fields["leaf_value"], float)
            lowest = min(float(leaves.min()), 0)
            export.shift -= weight * lowest
            yield from _splits(fields | {"leaf_value": list(map(str, leaves - lowest))}, export)
            yield "\t</tree>"
    yield "</ensemble>"


def _splits(tree: dict[str, list[str]], export: _Export) -> Iterator[str]:
    """One tree of LightGBM's text, where a negative child is a leaf, as nested elements."""
    if tree["is_linear"] != ["0"]:
        raise NeurankError("RankLib's leaves are constants. Train without ranker.linear_tree.")
    pending: list[tuple[int | None, int, str]] = [(0 if tree["threshold"] else -1, 2, "")]
    while pending:
        node, depth, position = pending.pop()
        indent = "\t" * min(depth, DEEPEST_INDENT)
        if node is None:
            yield f"{indent}</split>"
            continue
        yield f"{indent}<split{position}>"
        pending.append((None, depth, ""))
        if node < 0:
            yield f"{indent}\t<output> {tree['leaf_value'][~node]} </output>"
            continue
        column, rule = int(tree["split_feature"][node]), int(tree["decision_type"][node])
        threshold = float(tree["threshold"][node])
        if rule & CATEGORICAL:
            raise NeurankError(
                "RankLib's splits are thresholds. Train without ranker.categorical_feature."
            )
        if rule & HAS_MISSING and bool(rule & MISSING_GO_LEFT) != (threshold >= 0):
            export.missing.add(column)
        yield f"{indent}\t<feature> {export.id(column)} </feature>"
        yield f"{indent}\t<threshold> {_in_32_bits(threshold)} </threshold>"
        pending.append((int(tree["right_child"][node]), depth + 1, ' pos="right"'))
        pending.append((int(tree["left_child"][node]), depth + 1, ' pos="left"'))


def _in_32_bits(threshold: float) -> float:
    """The largest 32-bit number that goes left. The nearest one may be a value that goes right."""
    nearest = np.float32(min(threshold, float(np.finfo(np.float32).max)))
    goes_left = float(nearest) <= threshold != -LIGHTGBM_ZERO
    return float(nearest if goes_left else np.nextafter(nearest, np.float32(-np.inf)))
