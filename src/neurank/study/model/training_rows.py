"""What a model was trained on, so that its scores for that data never pass as test results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.columns import ColumnInfo
from neurank.data.ranking_set import RankingSet, Role, shuffle_keys
from neurank.io.arrays import read_arrays, write_arrays
from neurank.io.mapped import row_blocks

FINGERPRINT_COLUMNS = 32
SAMPLE = 256


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows on which any fold trained or validated.

    `rows` has a `key`, which is a hash of the query's and the document's id; the `label`; a
    `fingerprint` of the features; and the fold that `tested` the row, or 0. Of candidates
    from a catalogue it has one key per request and no label, so it tells nobody's choices.
    """

    rows: pl.DataFrame

    @classmethod
    def of(cls, data: RankingSet, roles: NDArray[np.int8]) -> Self:
        """`roles` has each query's `Role` in each fold."""
        tested = (roles == Role.TEST) @ np.arange(1, roles.shape[1] + 1)
        used = np.asarray(np.isin(roles, [Role.TRAIN, Role.VALIDATION]).any(axis=1))
        rows = _described(data)
        owners = rows["number"].to_numpy()
        rows = rows.drop("number").with_columns(tested=tested[owners].astype(np.int32))
        return cls(rows.filter(used[owners]))

    @classmethod
    def of_scores(cls, scores: pl.DataFrame) -> Self:
        """From the `scores.parquet` of a job of format 1, which recorded no fingerprints."""
        rows = scores.drop_nulls("score").group_by("query", "document")
        pairs = rows.agg(
            pl.col("label").first(),
            tested=pl.col("fold").filter(pl.col("part") == "test").first().fill_null(0),
        ).filter(scores["fold"].n_unique() > 1 or pl.col("tested") == 0)
        key = shuffle_keys(pairs["query"], pairs["document"])
        return cls(pairs.select("label", "tested", key=key, fingerprint=pl.lit(None, pl.Float32)))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(pl.DataFrame(read_arrays(path)))

    def save(self, path: Path) -> None:
        write_arrays(path, self.rows.to_dict())

    def sample(self, fold: int | None) -> dict[str, list[Any]]:
        """The keys and fingerprints of some rows that `fold`, or any fold, has seen. No labels."""
        rows = self.rows.filter(pl.col("tested") != (fold or -1)).sort("key").head(SAMPLE)
        return rows.select("key", "fingerprint").to_dict(as_series=False)

    def queries_in(self, data: RankingSet, fold: int | None = None) -> pl.Series:
        """The queries of `data` on which the ranker of `fold`, or of any fold, was trained.

        Ids alone prove nothing, since many data sets number their queries and documents from 1.
        A query counts if most of its known rows also have the same features. The features may
        have been computed anew, so it also counts if it has the same labels, as do nine in ten of
        the other queries with known ids. Most labels are 0, so those above 0 must agree as often.
        """
        rows = _described(data)
        matched = rows.with_columns(query=data.queries.gather(rows["number"])).join(
            self.rows, "key"
        )
        now, then = pl.col("fingerprint"), pl.col("fingerprint_right")
        labels = (pl.col("label") == pl.col("label_right")).all()
        features = ((now - then).abs() <= 1e-5 * (1 + then.abs())).mean() > 0.5
        queries = matched.group_by("query").agg(
            pl.col("tested").first(),
            # Without fingerprints the labels decide, and without labels the ids must do.
            features=features.fill_null(labels & (pl.len() > 4) if data.judged else True),
            labels=labels & data.judged,
            telling=(pl.max_horizontal("label", "label_right") > 0).any() | bool(data.depth),
        )
        agree = pl.col("labels")
        mostly = (agree.mean() >= 0.9) & (agree.filter("telling").mean().fill_null(0) >= 0.9)
        same = pl.col("features") | (agree & mostly)
        return queries.filter(same, pl.col("tested") != (fold or -1))["query"]


def sampled_queries(sample: dict[str, list[Any]], data: RankingSet) -> pl.Series:
    """The queries of `data` that have a row of a `Model.training_sample`."""
    schema = {"key": pl.UInt64, "fingerprint": pl.Float32}
    rows = pl.DataFrame({name: sample[name] for name in schema}, schema)
    if set(sample["columns"]) <= set(data.columns):
        data = data.select(sample["columns"])
    return TrainingRows(rows.with_columns(label=np.nan, tested=0)).queries_in(data)


def recognisable(data: RankingSet) -> RankingSet:
    """The data of a model with learned features, with columns by which to know its rows again.

    Proposed candidates change the features of text data, so its queries' texts stand in for those.
    """
    if data.collection:
        marks = shuffle_keys(data.collection.query_texts().fill_null("")) % 1000
    elif not data.columns:
        marks = np.zeros(len(data.labels), np.uint64)
    else:
        return data
    return data.select([]).with_columns(marks[:, None], {"mark": ColumnInfo()})


def _described(data: RankingSet) -> pl.DataFrame:
    step = -(-len(data.columns) // FINGERPRINT_COLUMNS)
    weights = np.sqrt(np.arange(len(data.columns[::step])) + 2, dtype=np.float32)
    blocks = (np.nan_to_num(block[:, ::step], nan=0.5) for block in row_blocks(data.matrix))
    fingerprints = np.concatenate([np.arcsinh(block) @ weights for block in blocks])
    keys, labels, numbers = shuffle_keys(*data.ids()), data.labels, data.query_index
    if data.depth:
        starts = data.offsets[:-1]
        keys, fingerprints = np.bitwise_xor.reduceat(keys, starts), fingerprints[starts]
        labels, numbers = np.zeros(len(data)), np.arange(len(data))
    return pl.DataFrame(
        {"key": keys, "label": labels, "fingerprint": fingerprints, "number": numbers}
    )
