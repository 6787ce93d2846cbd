"""What feature files share: from rows with ids and labels to a checked RankingSet."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.formats.trec_files import read_qrels
from neurank.data.matching import check_match
from neurank.data.missing_queries import counted
from neurank.data.ranking_set import JUDGEMENTS, LabelScale, RankingSet
from neurank.errors import FileError
from neurank.io.faults import refuse

MAX_LIST = 100_000
MAX_LABEL = 1_000
"""The gain 2^label overflows a little above this."""

log = logging.getLogger(__name__)


def ranking_set(
    path: str | Path,
    rows: pl.DataFrame,
    matrix: NDArray[np.float32],
    columns: Sequence[str],
    relevant_from: float | None,
    max_label: float | None,
    qrels: str | Path | None,
    *,
    scoring: bool = False,
    skip_missing: bool = False,
    id_columns: Mapping[str, str | None] | None = None,
    judgements: pl.DataFrame | None = None,
    overwrite: bool = False,
) -> RankingSet:
    """Check the labels of a feature file, and group its rows.

    Args:
        path: The file, for messages.
        rows: `line`, `query`, `document`, `label` (null if unjudged) and perhaps `person`.
        matrix: The rows' features.
        columns: Their names.
        relevant_from: The lowest relevant label. None is 1, where that suits the labels.
        max_label: The top of the scale. None is the highest label.
        qrels: A file of judgements, which win over the rows' own labels.
        scoring: Whether the rows are only to be scored, so that their labels do not matter.
        skip_missing: Whether judged queries without rows are left out. If not, they are among
            the `unranked`, and the reader must end with `with_missing_queries`.
        id_columns: See `RankingSet.id_columns`.
        judgements: The content of `qrels`, if it has been read already.
        overwrite: Whether `matrix` may be reordered in place.
    """
    id_columns, unranked = id_columns or {}, JUDGEMENTS.to_frame()
    unjudged = rows["query"].clear()
    if qrels is not None:
        judgements = read_qrels(qrels) if judgements is None else judgements
        rows, unranked, unjudged = _judged_by(qrels, judgements, rows)
        if id_columns.get("document", "") is None:
            message = (
                "It judges document '{document}' of query '{query}', but the candidates have no "
                "ids and are named by position. Give data.document=NAME, or `# docid = ID` in a "
                "LETOR file."
            )
            refuse(qrels, unranked, message)
        if not scoring:
            judgements = counted(qrels, judgements, rows["query"].unique(), skip_missing)
            missing = judgements.join(rows, on="query", how="anti", maintain_order="left")
            unranked = pl.concat([unranked, missing])
    judged = qrels is not None or rows["label"].null_count() < (1 if scoring else len(rows))
    if judged and qrels is None and rows["label"].has_nulls():
        unjudged = rows.filter(pl.col("label").is_null().all().over("query"))["query"].unique()
        log.info("%s: %d rows without a label are unjudged.", path, rows["label"].null_count())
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
        scale=LabelScale(relevant_from or 1, max_label or float(labels.max(initial=1))),
        overwrite=overwrite,
    )
    if not scoring:
        if len(unjudged):  # As in trec_eval. Counted as 0, they would lower every mean.
            log.warning(
                "%s: %d queries are not judged, and are left out.", qrels or path, len(unjudged)
            )
            data = data.take(~data.queries.is_in(unjudged.implode()).to_numpy())
        if relevant_from is None and judged:
            _check_default_threshold(qrels or path, data.labels)
    return replace(data, unranked=unranked, id_columns=id_columns)


def refuse_long_lists(path: str | Path, rows: pl.DataFrame) -> None:
    """Raise if a `query` has more rows than the limit."""
    sizes = rows.group_by("query", maintain_order=True).len().drop_nulls()
    message = f"Query '{{query}}' has over {MAX_LIST:,} rows, the limit. Keep its best ones."
    refuse(path, sizes.filter(pl.col("len") > MAX_LIST).head(1), message)


def _check_default_threshold(path: str | Path, labels: NDArray[np.float64]) -> None:
    """Relevance from label 1 must tell some rows from others, or P@k says nothing."""
    low, high = labels.min(), labels.max()
    if low >= 1 or 0 < high < 1:
        outcome, value = ("every", 1) if low >= 1 else ("no", 0)
        raise FileError(
            path,
            f"The labels run from {low:g} to {high:g}, so from label 1 up {outcome} row is "
            f"relevant, and MRR and MAP would be {value} for any ranking. "
            "Give the lowest relevant label with data.relevant_from=LABEL.",
        )


def _judged_by(
    qrels: str | Path, judgements: pl.DataFrame, rows: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
    """The labelled rows, the other judged documents of their queries, and the unjudged queries."""
    pair = ["query", "document"]
    remedy = "It judges no candidate."
    matched = check_match(qrels, judgements.select(pair), rows.select(pair), "the data", remedy)
    rows = rows.join(judgements, on=pair, how="left", suffix="_judged", maintain_order="left")
    known = judgements.join(rows, on="query", how="semi", maintain_order="left")
    queries, shared = rows["query"].n_unique(), known["query"].n_unique()
    log.info(
        "%s judges %s of %s candidates, in %s of %s queries.",
        *(qrels, f"{matched:,}", f"{len(rows):,}", f"{shared:,}", f"{queries:,}"),
    )
    if changed := (rows["label"] != rows["label_judged"]).sum():
        log.warning("%s changes the labels of %d candidates.", qrels, changed)
    labelled = pl.concat([known["query"], rows.drop_nulls("label")["query"]])
    unranked = known.join(rows, on=pair, how="anti", maintain_order="left")
    return (
        rows.with_columns(label=pl.coalesce("label_judged", "label")),
        unranked,
        rows["query"].filter(~rows["query"].is_in(labelled.implode())).unique(),
    )
