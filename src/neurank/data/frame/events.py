"""Logs with one row for a result's impression, and further rows for its clicks."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from neurank.data.formats.trec_files import refuse_repeats
from neurank.data.frame.renumbering import note_on_repeats
from neurank.data.frame.roles import FrameRoles
from neurank.data.frame.settings import FrameSettings
from neurank.data.roles import cells
from neurank.errors import FileError, NeurankError, listing
from neurank.io.faults import shorten
from neurank.io.table import Table

MOST_KINDS = 12
"""A column with more values names no kinds of event."""
MOST_UNSHOWN = 0.1
"""The share of clicked results that may lack an impression, as when a log starts between them."""

log = logging.getLogger(__name__)


def with_events_merged(table: Table, given: FrameSettings) -> tuple[Table, FrameSettings]:
    """Each result's first impression, with the highest label of all its events.

    Impressions are the kind of event that most results have. No other row gives a feature, as what
    is logged with a click is unknown before ranking.
    """
    if given.events is None:
        return table, given
    events = table.need(str(given.events), setting="data.events")
    found = _ids_and_label(table, given, events)
    # Some kinds of event, such as the search itself, are about no document.
    kinds = pl.DataFrame({"kind": table.ids(events), "id": table.optional_ids(found["document"])})
    table = table.take(kinds.select(pl.count("id").over("kind") > 0).to_series().arg_true())
    if not len(table):
        raise FileError(table.path, "It has no event with a document. Check the file.")
    rows = pl.DataFrame(
        {
            "query": table.ids(found["query"]),
            "document": table.ids(found["document"]),
            "kind": table.ids(events),
        }
    )
    labels = table.grades(found["label"], given.label_map) if "label" in found else pl.lit(0)
    rows = rows.with_columns(label=labels).with_columns(pl.col("label").fill_null(0))
    pair = pl.struct("query", "document")
    kinds = rows.group_by("kind").agg(results=pair.n_unique(), label=pl.mean("label"))
    shown = kinds.sort("results", "label", "kind", descending=[True, False, False])["kind"][0]
    is_shown = pl.col("kind") == shown
    rows = rows.with_columns(
        kept=is_shown & pl.struct("query", "document", "kind").is_first_distinct(),
        unshown=~is_shown.any().over("query", "document"),
        label=pl.max("label").over("query", "document"),
    )
    if rows["unshown"].sum() > MOST_UNSHOWN * (rows["kind"] != shown).sum():
        problem = f"has no row '{shorten(shown)}' in its query"
        remedy = "Give each result one, or give each result a single row and no data.events."
        table.refuse(rows["unshown"], found["document"], problem, remedy)
    log.info(
        "%s: the rows '%s' are the candidates. %d other events have no such row, and are left out.",
        *(table.path, shown, rows["unshown"].sum()),
    )
    merged = table.rows.drop(events)
    if "label" in found:
        merged = merged.with_columns(rows["label"].alias(found["label"]))
        given = replace(given, label=found["label"], label_map=None)
    return replace(table, rows=merged).take(rows["kept"].arg_true()), given


def refuse_repeated_rows(table: Table, found: Mapping[str, str], rows: pl.DataFrame) -> None:
    """Refuse a document that a query has twice, and name any column that may tell its events."""
    try:
        refuse_repeats(table.path, rows)
    except FileError as error:
        pairs = rows.select("query", "document")
        repeated = table.take(pairs.is_duplicated().arg_true())
        pairs = pairs.filter(pairs.is_duplicated())
        columns = [
            column
            for column in table.rows.columns
            if column not in (found["query"], found.get("document"))
            if not table.is_numeric(column)
            if (kinds := cells(repeated, column)).n_unique() <= MOST_KINDS
            if pairs.with_columns(kind=kinds).n_unique() > pairs.n_unique()
        ]
        settings = " or ".join(f"data.events={column}" for column in columns[:3] or ["COLUMN"])
        remedy = note_on_repeats(rows)
        remedy += f"If impressions and clicks have separate rows, give {settings}."
        raise FileError(error.path, f"{error.message} {remedy}", error.line) from None


def _ids_and_label(table: Table, given: FrameSettings, events: str) -> dict[str, str]:
    """The kinds of event are the labels if `label_map` grades them."""
    roles = given.roles | dict.fromkeys(("split", "person", "position"), False)
    found = FrameRoles(table, roles, [events], None, given.scoring).find()
    if "document" not in found:
        raise NeurankError("data.events needs document ids. Give data.document=COLUMN.")
    if given.scoring:
        return {role: found[role] for role in ("query", "document")}
    if "label" not in found and not given.label_map:
        kinds = listing(map(shorten, table.ids(events).unique(maintain_order=True)), MOST_KINDS)
        raise FileError(
            table.path,
            f"It has no label. Give data.label=COLUMN, or give each of {kinds} its grade, as in "
            "'data.label_map={impression:0,click:1}'.",
        )
    return {"label": events} | found
