"""The columns of a click log: positions, propensities, impressions, signals and true grades."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from neurank.data.clicks.impressions import NOT_SHOWN, Impressions
from neurank.data.clicks.pooling import distinct
from neurank.data.frame.queries import refuse_divided
from neurank.data.frame.settings import FrameSettings
from neurank.data.groups import row_hashes
from neurank.data.means import mean_per_key
from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.data.roles import words
from neurank.errors import FileError, NeurankError
from neurank.io.table import Table, named
from neurank.settings import listed

ROLES = ("propensity", "randomised", "impressions", "grades")
"""The settings that name a column, and need `position`."""
COUNTS = {"impressions", "impression", "views", "shows", "displays", "exposures"}
"""Words in the name of a column that may say how often a row was shown."""
LAST_POSITION = 500
"""Lower places count as this one."""

log = logging.getLogger(__name__)


def check_click_settings(given: FrameSettings) -> None:
    """Refuse settings that would have no effect."""
    needing = [name for name in (*ROLES, "clip") if getattr(given, name) is not None]
    if needing and not given.names_position:
        raise NeurankError(f"data.{needing[0]} is for a click log. Add data.position=COLUMN.")
    if given.impressions is not None and given.scoring:
        raise NeurankError("Give rows to score with each document once, without data.impressions.")
    for name in ("impressions", "grades"):
        if name in needing and given.qrels is not None:
            raise NeurankError(f"data.{name} and data.qrels do not go together. Give only one.")


def with_signals(table: Table, given: FrameSettings) -> tuple[Table, FrameSettings]:
    """The table with one label for its `signals`: the number of the strongest one that is set.

    A signal implies those before it. For counts, that gives the sum of the sessions' labels.
    """
    signals = [table.need(name, setting="data.signals") for name in listed(given.signals)]
    if not signals:
        return table, given
    if given.label is not None:
        raise NeurankError("data.signals makes the label. Leave data.label out.")
    counts = pl.DataFrame([table.numbers(name).alias(name) for name in signals])
    for column in counts:
        most = 1 if given.impressions is None else np.inf
        faulty = ((column < 0) | (column > most)).fill_null(False)
        remedy = "Give 1 where it happened, and else 0. Counts need data.impressions=COLUMN."
        table.refuse(faulty, column.name, "is no flag", remedy)
    reached = [pl.max_horizontal(signals[level:]).fill_null(0) for level in range(len(signals))]
    name = "+".join(signals)
    rows = table.rows.drop(signals).hstack(counts.select(pl.sum_horizontal(reached).alias(name)))
    return replace(table, rows=rows), replace(given, label=name)


def with_click_rows(
    table: Table, found: Mapping[str, str], rows: pl.DataFrame, given: FrameSettings
) -> pl.DataFrame:
    """`rows` with each one's `position`. An aggregated row's label becomes its click rate."""
    rows = rows.with_columns(position=_positions(table, found))
    if "grades" in found:
        unseen = pl.col("position") == NOT_SHOWN
        rows = rows.with_columns(label=pl.when(unseen).then(0.0).otherwise("label"))
    if "impressions" not in found:
        if given.names_position and not given.scoring:
            _ask_if_aggregated(table, found, rows["label"], given)
        return rows
    if "document" not in found or "label" not in found:
        raise NeurankError("An aggregated log needs data.document=COLUMN and data.label=COLUMN.")
    counts = table.numbers(found["impressions"]).set(rows["position"] == NOT_SHOWN, 1)
    faulty = (counts <= 0).fill_null(True)
    table.refuse(faulty, found["impressions"], "is no count", "Keep the rows that were shown.")
    # A document has a row for each of its places. `as_click_log` joins them again.
    return rows.with_columns(
        impressions=counts,
        label=pl.col("label") / counts,
        shown_document="document",
        document=pl.int_range(pl.len()).cast(pl.String),
    )


def as_click_log(
    data: RankingSet,
    table: Table,
    found: Mapping[str, str],
    rows: pl.DataFrame,
    given: FrameSettings,
) -> RankingSet:
    """`data` with the role columns of a click log, if the user has named its positions."""
    if "position" not in found or given.scoring:
        return data
    if not given.names_position:
        log.info("To correct clicks for position bias, give data.position=%s.", found["position"])
        return data
    columns = {"position": rows["position"]}
    if "propensity" in found:
        columns["propensity"] = _propensities(table, found, rows["position"] == NOT_SHOWN)
    if "randomised" in found:
        columns["randomised"] = _randomised(table, found)
    if "grades" in found:
        columns["grade"] = grades = _grades(table, found)
        top = max(data.scale.max_label, grades.drop_nulls().to_numpy().max())
        data = replace(data, scale=replace(data.scale, max_label=float(top)))
    data = data.with_role_columns(**{k: v.to_numpy()[data.positions] for k, v in columns.items()})
    data = replace(data, least_propensity=given.clip)
    if "impressions" not in found:
        return data
    too_many = rows["label"] > max(1, len(listed(given.signals)))
    remedy = "Check data.label and data.impressions."
    table.refuse(too_many, found["label"], "is more than the row's impressions", remedy)
    return _one_row_per_document(data, table, found, rows[data.positions])


def _ask_if_aggregated(
    table: Table, found: Mapping[str, str], labels: pl.Series, given: FrameSettings
) -> None:
    """Read as a session, such a row would have its clicks as a grade and its count as an input."""
    answered = [*found.values(), *listed(given.ignore), *listed(given.features)]
    may_count_clicks = (labels > 1).any() and not given.signals
    for column in table.rows.columns:
        if named([column], answered) or not table.is_numeric(column):
            continue
        may_count_shows = may_count_clicks and not COUNTS.isdisjoint(words(column))
        is_never_less = may_count_shows and (table.numbers(column) >= labels).all()
        if is_never_less or named([column], ["impressions"]):
            raise FileError(
                table.path,
                f"Does each row sum several sessions? If so, give data.impressions={column}. "
                f"If not, name '{column}' in data.features or data.ignore.",
            )


def _positions(table: Table, found: Mapping[str, str]) -> pl.Series:
    """Where each row was shown, from 1, also if the table counts from 0."""
    column = found["position"]
    places = table.numbers(column)
    faulty = ((places < 0) | (places != places.floor())).fill_null(True)
    if "grades" in found:  # A graded list need not have been shown.
        rows = pl.DataFrame({"query": table.ids(found["query"]), "place": places})
        faulty &= rows.select(pl.col("place").is_not_null().any().over("query")).to_series()
    remedy = f"Keep only the rows that were shown, or give data.ignore=[{column}]."
    table.refuse(faulty, column, "is not a position", remedy)
    places = places.cast(pl.Int64) + int((places == 0).any())
    return places.clip(upper_bound=LAST_POSITION).fill_null(NOT_SHOWN)


def _propensities(table: Table, found: Mapping[str, str], unseen: pl.Series) -> pl.Series:
    values = table.numbers(found["propensity"]).set(unseen, 1)
    faulty = ((values <= 0) | (values > 1)).fill_null(True)
    remedy = "Give each row's chance to be examined, above 0 and at most 1."
    table.refuse(faulty, found["propensity"], "is not a propensity", remedy)
    return values


def _randomised(table: Table, found: Mapping[str, str]) -> pl.Series:
    flags = table.numbers(found["randomised"]).fill_null(0).alias(found["randomised"])
    remedy = "Give 1 for a list in random order, and else 0."
    table.refuse(~flags.is_in([0.0, 1.0]), flags.name, "is no flag", remedy)
    refuse_divided(table, found["query"], flags, "is only partly in random order")
    return flags.cast(pl.Boolean)


def _grades(table: Table, found: Mapping[str, str]) -> pl.Series:
    grades = table.numbers(found["grades"])
    if not grades.count():
        raise FileError(table.path, f"'{found['grades']}' is empty. Leave data.grades out.")
    remedy = "Give 0 or more, or leave it empty."
    table.refuse((grades < 0).fill_null(False), found["grades"], "is not a grade", remedy)
    return grades


def _one_row_per_document(
    data: RankingSet, table: Table, found: Mapping[str, str], rows: pl.DataFrame
) -> RankingSet:
    """Join the rows that an aggregated log has for one query and document. `rows` are `data`'s."""
    data = replace(data, documents=rows["shown_document"].alias("document"))
    pairs = data.ids().with_columns(key=shuffle_keys(*data.ids()))
    kept, joined = distinct(pairs.select(pl.struct("query", "key").rank("dense")).to_numpy()[:, 0])
    hashes = row_hashes(data.matrix)
    differs = pl.Series(data.in_input_order(hashes != hashes[kept][joined]) > 0)
    remedy = "Give data.query a column that tells such lists apart."
    table.refuse(differs, found["document"], "has other features at another position", remedy)

    counts, entries = rows["impressions"].to_numpy(), Impressions.of(data)
    own = counts[entries.rows]
    entries = entries._replace(counts=own, clicks=entries.clicks * own).summed(joined)
    offsets = np.append(np.searchsorted(data.query_index[kept], np.arange(len(data))), len(kept))
    sums = data.rearranged(np.arange(len(data)), kept, offsets)
    columns = entries.as_role_columns(len(kept))
    if "propensity" in data.role_columns:
        columns["propensity"] = mean_per_key(data.role_columns["propensity"], joined, counts)
    return replace(sums.with_role_columns(**columns), labels=entries.rates(len(kept)))
