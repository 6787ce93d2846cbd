"""The baselines of a whole catalogue as rows of `scores.parquet`.

A baseline ranks the catalogue itself, and not the candidates. Its first documents are stored, and
below them only the judged ones, each with the negative of its rank as its score.
"""

from collections.abc import Sequence

import polars as pl

from neurank.data.ranking_set import RankingSet
from neurank.results.query_metrics import named_ranks

PAIR = ["query", "document"]


def top_names(data: RankingSet) -> list[str]:
    """The baselines that rank the whole catalogue."""
    return [] if data.baseline_tops is None else data.baseline_tops.columns[1:]


def with_tops(rows: pl.DataFrame, data: RankingSet, metrics: Sequence[str]) -> pl.DataFrame:
    """The rows of one part of a fold with those baselines' ranks, which may add rows."""
    if data.baseline_tops is None:
        return rows
    tops = data.baseline_tops.filter(pl.col("query").is_in(rows["query"].unique().implode()))
    judged = rows.filter(pl.col("raw_label" if "raw_label" in rows else "label").is_not_null())
    ranks = pl.concat(
        _ranks(tops.select("query", name), judged, named_ranks(metrics)) for name in top_names(data)
    )
    columns = [f"baseline/{name}" for name in top_names(data)]
    ranks = ranks.pivot("baseline", columns, index=PAIR, values="score")
    both = rows.join(ranks, PAIR, "full", coalesce=True, maintain_order="left_right")
    return both.with_columns(pl.col("label").fill_null(0))


def _ranks(tops: pl.DataFrame, judged: pl.DataFrame, named: int) -> pl.DataFrame:
    name = tops.columns[1]
    ids = tops[name].dtype.inner  # type: ignore[attr-defined]
    lists = tops.select("query", document=name).with_row_index("number")
    ranks = pl.int_ranges(1, pl.col("document").list.len() + 1, dtype=pl.Int32)
    ranked = lists.select("number", "document", rank=ranks).explode("document", "rank").drop_nulls()
    judged = judged.select(PAIR).join(lists.select("query", "number"), "query")
    judged = judged.with_columns(pl.col("document").cast(ids, strict=False))
    deeper = ranked.filter(pl.col("rank") > named)
    deeper = deeper.join(judged, ["number", "document"], "semi", maintain_order="left")
    kept = pl.concat([ranked.filter(pl.col("rank") <= named), deeper])
    return kept.select(
        query=tops["query"].gather(kept["number"]),
        document=pl.col("document").cast(pl.String),
        baseline=pl.lit(f"baseline/{name}"),
        score=-pl.col("rank"),
    )
