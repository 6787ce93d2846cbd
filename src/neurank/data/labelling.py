"""What feature files share: from rows with ids and labels to a checked RankingSet."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import JUDGEMENTS, LabelScale, RankingSet
from neurank.errors import FileError, NeurankError
from neurank.io.files import refuse
from neurank.io.trec_files import read_qrels

MAX_LIST = 100_000
MAX_LABEL = 1_000
"""The gain 2^label overflows a little above this."""

log = logging.getLogger(__name__)


def ranking_set(
    path: str | Path,
    rows: pl.DataFrame,
    matrix: NDArray[np.float32],
    columns: Sequence[str],
    relevant_from: float,
    max_label: float | None,
    qrels: str | Path | None,
) -> RankingSet:
    """`rows` has `line`, `query`, `document`, `label` (null if unjudged) and perhaps `person`."""
    if not relevant_from > 0:
        raise NeurankError(f"data.relevant_from must be above 0, not {relevant_from}.")
    unranked = JUDGEMENTS.to_frame()
    if qrels is not None:
        rows, unranked = _judged_by(qrels, rows)
    judged = rows["label"].null_count() < len(rows)
    if judged:
        refuse(path, rows.filter(pl.col("label").is_null()), "The row has no label, but others do.")
    limit = MAX_LABEL if max_label is None else min(max_label, MAX_LABEL)
    too_high = f"The label {{label}} is above {limit}. Check the labels and data.max_label."
    refuse(path, rows.filter(pl.col("label") > limit), too_high)
    refuse(qrels or path, unranked.filter(pl.col("label") > limit), too_high)
    if negative := (rows["label"] < 0).sum():
        log.warning("%s: %d negative labels count as 0, not relevant.", path, negative)
    labels = pl.concat([rows["label"], unranked["label"]]).drop_nulls().to_numpy()
    data = RankingSet.from_rows(
        matrix,
        columns,
        rows["query"],
        rows["document"],
        rows["label"].to_numpy() if judged else None,
        people=rows.get_column("person", default=None),
        scale=LabelScale(relevant_from, max_label or float(labels.max(initial=1))),
    )
    return replace(data, unranked=unranked)


def refuse_long_lists(path: str | Path, rows: pl.DataFrame) -> None:
    """Raise if a `query` has more rows than the limit."""
    sizes = rows.group_by("query", maintain_order=True).len().drop_nulls()
    message = f"Query '{{query}}' has over {MAX_LIST:,} rows, the limit. Keep its best ones."
    refuse(path, sizes.filter(pl.col("len") > MAX_LIST).head(1), message)


def _judged_by(qrels: str | Path, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with the labels of `qrels`, and its other documents of the same queries."""
    pair, judgements = ["query", "document"], read_qrels(qrels)
    rows = rows.join(judgements, on=pair, how="left", suffix="_judged", maintain_order="left")
    if rows["label_judged"].null_count() == len(rows):
        query, document = rows.select(pair).row(0)
        raise FileError(
            qrels,
            f"It judges no candidate, such as document '{document}' of query '{query}'. "
            "Both files must use the same ids.",
        )
    if changed := (rows["label"] != rows["label_judged"]).sum():
        log.warning("%s changes the labels of %d candidates.", qrels, changed)
    known = judgements.join(rows, on="query", how="semi", maintain_order="left")
    if absent := judgements["query"].n_unique() - known["query"].n_unique():
        log.warning("%s: %d queries have no candidates, and are left out.", qrels, absent)
    unranked = known.join(rows, on=pair, how="anti", maintain_order="left")
    return (
        rows.with_columns(label=pl.coalesce("label_judged", "label", 0.0)),
        unranked.with_columns(pl.col("label").clip(0)),
    )
