"""Puts features' columns beside the candidates' ids, labels and baselines."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.collection import CONTEXTS, VenueData
from neurank.data.columns import ColumnInfo
from neurank.data.groups import TEXT, same_text, with_repeats_together
from neurank.data.ranking_set import JUDGEMENTS, RankingSet
from neurank.data.retrieved import RetrievedData
from neurank.data.text.text_data import TextData
from neurank.errors import NeurankError, UnsupportedError
from neurank.features.baselines import baselines
from neurank.features.feature import Feature
from neurank.io.spill import fits, new_array, set_aside

Data = VenueData | TextData
"""Data that features turn into a matrix."""
Block = dict[str, NDArray[np.floating[Any]]]
"""One feature's columns, over the candidates of all collections in turn. They have 32 bits, unless
that would erase them."""
ROWS_AT_ONCE = 1 << 14


def gathered(blocks: Iterable[tuple[str, Block]]) -> dict[str, Block]:
    """The blocks by name. Once they are too large for memory together, they lie in files."""
    kept: dict[str, Block] = {}
    held = 0
    for name, block in blocks:
        size = sum(values.nbytes for values in block.values())
        if size and not fits(held + size, held):
            block, size = {column: set_aside(values) for column, values in block.items()}, 0
        kept[name], held = block, held + size
    return kept


def assemble(
    features: Mapping[str, Feature],
    blocks: Mapping[str, Block],
    data: Data,
    model_baselines: Block | None = None,
) -> RankingSet:
    """The candidates with the columns that they came with, if any, and then the blocks."""
    if isinstance(data, VenueData):
        rows, order = _venue_rows(data, model_baselines or {})
    else:
        rows, order = _text_rows(data)
    info: dict[str, ColumnInfo] = {}
    values: list[NDArray[np.floating[Any]]] = []
    for name, block in blocks.items():
        if shared := sorted(block.keys() & {*info, *rows.columns}):
            raise NeurankError(f"{name} repeats the column {shared[0]}. Give it another name.")
        info |= {c: replace(features[name].column_info(c), feature=name) for c in block}
        values += block.values()
    if not blocks:  # A set may hold only learned features.
        return rows
    if not info:
        raise UnsupportedError("These features give no column on this data. Use features=full.")
    matrix = new_array((len(order), len(values)), np.result_type(*{v.dtype for v in values}))
    for start in range(0, len(order), ROWS_AT_ONCE):
        some = slice(start, start + ROWS_AT_ONCE)
        matrix[some] = np.column_stack([column[order[some]] for column in values])
    return rows.with_columns(matrix, info)


def _venue_rows(data: VenueData, model_baselines: Block) -> tuple[RankingSet, NDArray[np.int64]]:
    """The rows without columns, and where each stands among the collections' candidates."""
    requests = pl.concat(part.requests for part in data.collections)
    labels = JUDGEMENTS.to_frame() if data.labels is None else data.labels
    labels = labels.select(*JUDGEMENTS).cast(JUDGEMENTS)
    if data.catalogue:  # Only the answers count as judged, whichever candidates were retrieved.
        labels = labels.filter(pl.col("label") > 0)
    rows = (
        pl.concat(part.candidates for part in data.collections)
        .rename({"venue": "document"})
        .join(requests.select("query", "person"), on="query", how="left", maintain_order="left")
        .join(labels, on=["query", "document"], how="left", maintain_order="left")
        .with_columns(pl.col("person").fill_null(pl.col("query")))
    )
    ranking = RankingSet.from_rows(
        [],
        [],
        rows["query"],
        rows["document"],
        None if data.labels is None else rows["label"],
        people=rows["person"],
        scale=data.scale,
    )
    if data.surplus is not None and len(data.surplus):
        marked = ranking.ids().with_row_index().join(data.surplus, on=["query", "document"])
        is_surplus = np.isin(np.arange(len(rows)), marked["index"])
        ranking = ranking.with_role_columns(surplus=is_surplus)
    context = ranking.queries.to_frame().join(
        requests, on="query", how="left", maintain_order="left"
    )
    known = [c for c in (*CONTEXTS, "city", "latitude", "longitude") if context[c].count()]
    times, scores = context["time"], baselines(data, rows, model_baselines)
    return replace(
        ranking,
        unranked=labels.join(rows, on="query", how="semi", maintain_order="left").join(
            rows, on=["query", "document"], how="anti", maintain_order="left"
        ),
        id_columns={"person": None},
        pooled=data.catalogue is not None,
        depth=data.catalogue.depth if data.catalogue else None,
        baseline_tops=data.baseline_tops if isinstance(data, RetrievedData) else None,
        roles=data.roles(ranking.queries),
        group_question=data.fold_question,
        times=None if times.has_nulls() else times.dt.epoch("us").to_numpy() / 1e6,
        context=context.select(known) if known else None,
        baselines={name: s[ranking.positions] for name, s in scores.items()},
        # TREC lists candidates by id, which gives labels away, so that order breaks no tie.
        positions=np.arange(len(rows)),
    ), ranking.positions


def _text_rows(data: TextData) -> tuple[RankingSet, NDArray[np.int64]]:
    from neurank.features.text.lexical import bm25

    rows, collection = data.rows, data.common
    assert rows is not None
    scores = {"bm25": bm25(collection)}
    given = collection.candidates.get_column("score", default=None)
    proposed = _marked(collection.candidates, "proposed", unless_said=False)
    scores["bm25"][proposed] = np.nan
    if given is not None and not np.allclose(given, scores["bm25"], equal_nan=True):
        scores["first_stage" if "first_stage" in rows.columns else "hybrid"] = given.to_numpy()
    scores = {
        name: np.where(np.isnan(values), np.nanmin(values, initial=0) - 1, values)
        for name, values in scores.items()
    }
    # A baseline does not rank what only the encoder, or only a learned feature, found.
    scores["bm25"][~_marked(collection.candidates, "by_bm25", unless_said=True)] = np.nan
    for values in scores.values():
        values[proposed] = np.nan
    texts = collection.query_texts().gather(rows.offsets[:-1])
    rows = with_repeats_together(rows, {TEXT: same_text(texts)})
    context = texts.to_frame("query_text")
    rows = replace(rows, context=context, baselines=scores, collection=collection)
    return rows, np.arange(len(rows.labels))


def _marked(candidates: pl.DataFrame, column: str, unless_said: bool) -> NDArray[np.bool_]:
    if column not in candidates:
        return np.full(len(candidates), unless_said)
    return candidates[column].fill_null(unless_said).to_numpy()
