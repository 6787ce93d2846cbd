"""Feature tables with one row per candidate, from a file or a pandas or polars frame."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.doubts import Answers, ask_about_columns
from neurank.data.feature_columns import (
    FeatureColumns,
    FeatureFinder,
    Use,
    categorical_columns,
    forced_columns,
)
from neurank.data.formats.splits import SPLIT_COLUMN, read_splits
from neurank.data.formats.trec_files import read_qrels
from neurank.data.frame import clicks
from neurank.data.frame.events import refuse_repeated_rows, with_events_merged
from neurank.data.frame.lists import with_row_per_candidate
from neurank.data.frame.queries import log_divided_groups, with_query_columns, with_repeated_queries
from neurank.data.frame.renumbering import refuse_other_texts
from neurank.data.frame.roles import FrameRoles, people_of
from neurank.data.frame.settings import FrameSettings
from neurank.data.labelling import ranking_set, refuse_long_lists
from neurank.data.leaks import Evidence
from neurank.data.missing_queries import with_missing_queries
from neurank.data.ranking_set import RankingSet
from neurank.data.roles import FRAME_NAMES, all_names, has_name
from neurank.data.text.frame import FrameTexts
from neurank.data.text.text_data import TextData
from neurank.errors import NeurankError, listing
from neurank.io.frames import as_table
from neurank.io.shards import name_of
from neurank.io.table import Table
from neurank.io.table_file import read_table
from neurank.settings import InputFiles, Name, checked, listed, takes

log = logging.getLogger(__name__)


@checked("data")
@takes(FrameSettings)
def read_frame(
    path: InputFiles,
    *,
    subset: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    **settings: Any,
) -> RankingSet | TextData:
    """Read a feature table from a CSV, TSV, JSON or Parquet file, or from a workbook.

    Args:
        path: The file, which may be gzipped; or a folder, a pattern or a list of its parts. Parts
            that are named `train`, `test` and perhaps `validation` make one fold.
        subset: A word in the names of the files to read, if the folder holds several sets.
        encoding: The encoding of a text file, and of `queries` and `corpus`.
        decimal: `point` or `comma`, where the numbers leave it open.
        date_format: A format for `strptime`, where the dates leave it open.

    The other arguments are those of `from_frame`.

    Returns:
        The table's rows, grouped into queries.

    Example:
        >>> data = read_frame("clicks.csv", query="search_id", label="clicked")  # doctest: +SKIP
    """
    given = FrameSettings(**settings)
    expect = [name for names in FRAME_NAMES.values() for name in all_names(names)]
    expect += [str(name) for name in given.roles.values() if name]
    read = partial(
        read_table, expect=expect, encoding=given.encoding, decimal=decimal, date_format=date_format
    )
    table = read_splits(path, read, subset)
    if SPLIT_COLUMN in table.rows.columns and given.split is None and not given.scoring:
        given = replace(given, split=SPLIT_COLUMN)
    else:
        table = replace(table, rows=table.rows.drop(SPLIT_COLUMN, strict=False))
    return _from_table(table, given)


@overload
def from_frame(
    frame: Any, *, query_text: Name | None, **settings: Any
) -> RankingSet | TextData: ...
@overload
def from_frame(frame: Any, **settings: Any) -> RankingSet: ...
@checked("data")
@takes(FrameSettings)
def from_frame(frame: Any, **settings: Any) -> RankingSet | TextData:
    """Make a `RankingSet` from a pandas or polars frame with one row per candidate.

    Columns with the usual names are found without an argument, and `False` says that the frame has
    no such column. Every other column of numbers or vectors is a feature, and one of repeated
    text a category, except ids, row numbers, time stamps and copies of the label. Where a
    column may be one of those, or may be known only after ranking, it raises an error that names
    the arguments to give.

    Args:
        frame: A pandas `DataFrame`, or a polars `DataFrame` or `LazyFrame`.
        query: The column of query ids.
        document: The column of document ids. Without one, rows are named by position.
        label: The column of relevance labels. Without one, the rows can only be scored. A blank
            label is unjudged.
        label_map: The grade of each label, where those are words, as in `{"bad": 0, "good": 1}`.
        explode: Columns of lists with an item for each candidate, where a row holds a whole query.
            By default they are found; `[]` says that there are none.
        events: The column that tells impressions from clicks, where each has a row of its own.
        split: A column of `train`, `validation` and `test`, or of fold numbers.
        person: The column of users. A user's queries stay together in folds and tests.
        group: The column whose values folds and tests keep together, such as the query behind a
            session. By default they keep both a user's lists and a repeated query's together.
            `False` keeps only a user's.
        position: The column that says where each result was shown, from 1. It is never an input.
            Naming it turns on the correction for position bias.
        propensity: The column with each row's chance to be examined. Unset: it is estimated.
        randomised: A column that is 1 for the lists that were shown in random order, from which
            the propensities are then estimated. If it is also `split`, those lists are the test.
        clip: The least propensity, which bounds a click's weight. Unset: it falls as the log grows.
        impressions: In an aggregated log, the column that says how often a document was shown for
            a query at a position. The label then counts its clicks there.
        signals: Columns of flags from the weakest to the strongest, such as click, cart and
            purchase. They make the label, which is the number of the strongest one that is set.
        grades: In a click log, a column of true grades. The lists that have any are the test.
        ignore: Columns to leave out.
        features: Columns that are features although they look like ids, labels or the like.
        relevant_from: The lowest label that P@k, MRR and MAP count as relevant. By default 1. It
            must be given if no label is below 1, or if all are.
        max_label: The top of the label scale. By default the highest label.
        qrels: A file or a frame of judgements, which win over the frame's labels.
        skip_missing: Leave out the queries of `qrels` that have no rows. By default they count 0.
        categorical: Columns of numbers or ids that are categories.
        weight: A column that says how much each query counts in training. It is a number from 0 up,
            and the same in all rows of a query.
        time: A column of dates or numbers that says when each query was asked, for folds in time.
        query_text: The column of the queries' text, in the frame or in `queries`.
        document_text: The columns of the documents' text, in the frame or in `corpus`.
        queries: A file or a frame with the text of each query id.
        corpus: A file or a frame with the text of each document id. Its other fields become
            columns.
        language: Whose stemmer and stop words the text features use, or "none".
        encoding: The encoding of `queries` and `corpus`.
        model_columns: The columns of a fitted model that is to score the frame. They are features
            whatever their names and values, and no label, split or person is asked for.

    Returns:
        The rows, grouped into queries. Its `in_input_order` puts scores in the frame's order.
        With texts it is `TextData`, which a `FeatureSet` turns into a `RankingSet`.

    Example:
        >>> import polars as pl
        >>> frame = pl.DataFrame(
        ...     {"qid": [1, 1, 2], "user_id": [7, 7, 8], "bm25": [2.5, 0.1, 1], "label": [1, 0, 1]}
        ... )
        >>> data = from_frame(frame)
        >>> data.columns, data.people.to_list()
        (('bm25',), ['7', '8'])
    """
    return _from_table(as_table(frame), FrameSettings(**settings))


def _from_table(table: Table, given: FrameSettings) -> RankingSet | TextData:
    table, given = with_row_per_candidate(table, given)
    clicks.check_click_settings(given)
    table, given = clicks.with_signals(table, given)
    table, given = with_events_merged(table, given)
    texts = FrameTexts(
        table,
        given.query_text,
        given.document_text,
        given.queries,
        given.corpus,
        given.language,
        given.encoding,
    )
    ignored = [*map(table.need, listed(given.ignore)), *texts.fields]
    forced = forced_columns(table, given.features, given.model_columns)
    categories = categorical_columns(table, given.categorical, given.model_columns)
    judgements = None if given.qrels is None else read_qrels(given.qrels, given.label_map)
    qrels = None if given.qrels is None else name_of(given.qrels)
    found = _find_roles(table, given, ignored, forced, categories, judgements)
    refuse_other_texts(table, found["query"], texts.query_columns, ignored)
    rows = _rows(table, found, given)
    evidence = _evidence(rows, found, judgements)
    if not evidence.labels and not given.scoring:
        log.warning("%s: no label column. If there is one, give data.label=NAME.", table.path)
    columns = FeatureFinder(
        table=table,
        found=found,
        forced=set(forced),
        categorical=categories,
        ignored=[*ignored, *texts.query_columns],
        may_be_empty=bool(texts),
        model_columns=given.model_columns,
        may_hold_split=given.split is None and "split" not in found,
        may_hold_position=given.position is not False,
        evidence=evidence,
    ).read()

    data = ranking_set(
        table.path,
        rows,
        columns.matrix,
        list(columns.info),
        given.relevant_from or (_least_rate(rows) if "impressions" in found else None),
        given.max_label,
        qrels,
        scoring=given.scoring,
        skip_missing=given.skip_missing,
        id_columns=_id_columns(found, columns, given),
        judgements=judgements,
        overwrite=True,
    )
    data = replace(data, info={c: info for c, info in columns.info.items() if info != ColumnInfo()})
    data = with_query_columns(data, table, found)
    if not given.scoring:
        answers = Answers(listed(given.ignore), listed(given.features))
        ask_about_columns(table.path, data, answers, columns.doubts)
        if given.group is None:
            data = with_repeated_queries(data, table, found["query"], columns.uses)
        if "split" in found:
            log_divided_groups(data, table, found["split"])
    data = clicks.as_click_log(data, table, found, rows, given)
    hint = None if given.scoring else "data.features"
    columns.without(texts.columns).log(table, found | texts.roles, hint)
    if not texts:
        return with_missing_queries(data, qrels)
    with_texts = texts.added_to(data, given.model_columns)
    assert with_texts.rows is not None
    return with_texts.with_rows(with_missing_queries(with_texts.rows, qrels))


def _find_roles(
    table: Table,
    given: FrameSettings,
    ignored: list[str],
    forced: list[str],
    categories: list[str],
    judgements: pl.DataFrame | None,
) -> dict[str, str]:
    """The column of each role."""
    declared = {
        role: table.need(str(name), setting=f"data.{role}")
        for role in ("weight", "time", "group", *clicks.ROLES)
        if (name := getattr(given, role)) is not None and name is not False
    }
    # The group may also be the query or the person.
    reserved = [*ignored, *(column for role, column in declared.items() if role != "group")]
    if given.scoring:  # An id that is also a category keeps its role.
        reserved += set(forced) - set(categories)
    else:  # What the user calls a feature is no display position.
        reserved += [c for c in (*forced, *categories) if has_name(c, FRAME_NAMES["position"])]
    found = FrameRoles(table, given.roles, reserved, judgements, given.scoring).find() | declared
    no_inputs = {*ignored, *(found.get(role) for role in ("label", "position", *clicks.ROLES))}
    for setting, names in (("features", forced), ("categorical", categories)):
        both = [name for name in names if name in no_inputs]
        if both and not given.scoring:
            raise NeurankError(
                f"data.{setting} names '{both[0]}', which is the label, the position or ignored."
            )
    return found


def _evidence(
    rows: pl.DataFrame, found: Mapping[str, str], judgements: pl.DataFrame | None
) -> Evidence:
    labels = [rows["label"]] if "label" in found else []
    if judgements is not None:
        pair = ["query", "document"]
        judged = rows.select(pair).join(judgements, on=pair, how="left", maintain_order="left")
        labels.append(judged["label"].fill_null(0))
    return Evidence(
        labels=[column.to_numpy() for column in labels],
        queries=rows["query"],
        ids=[rows[role] for role in ("query", "document", "person") if role in found],
        positions=rows["position"].cast(pl.Float32).to_numpy() if "position" in found else None,
    )


def _id_columns(
    found: Mapping[str, str], columns: FeatureColumns, given: FrameSettings
) -> dict[str, str | None]:
    """See `RankingSet.id_columns`."""
    names: dict[str, str | None] = {"document": None}
    names |= {role: found[role] for role in ("query", "document", "person") if role in found}
    if given.group is not None:
        names["group"] = found.get("group")
    return names | {f"unused {name}": name for name, use in columns.uses.items() if use is Use.ID}


def frame_features(
    frame: Any, model_columns: ModelColumns | None = None
) -> tuple[list[str], NDArray[np.float32], dict[str, ColumnInfo]]:
    """The names, matrix and info of a frame that holds only features, in its row order.

    Every column of numbers, vectors or categories counts, whatever its name, or else those of
    `model_columns` that the frame has. A pandas index does not.
    """
    table = as_table(frame, index=False)
    columns = table.rows.columns
    if model_columns is None:
        forced = [column for column in columns if table.is_numeric(column)]
        categories = [column for column in columns if column not in forced]
    else:
        forced = forced_columns(table, (), model_columns)
        categories = categorical_columns(table, (), model_columns)
    found = FeatureFinder(
        table=table,
        found={},
        forced=set(forced),
        categorical=categories,
        ignored=set(columns),
        model_columns=model_columns,
    ).read()
    if others := [column for column in columns if found.uses[column] is Use.TEXT]:
        log.warning("%s: left out as %s: %s.", table.path, Use.TEXT, listing(others))
    return list(found.info), found.matrix, found.info


def _rows(table: Table, found: Mapping[str, str], given: FrameSettings) -> pl.DataFrame:
    """Each row's `line`, `query`, `document` and `label`, and perhaps `person` and `position`."""
    rows = pl.DataFrame(
        {key: table.ids(found[key]) for key in ("query", "document") if key in found}
    )
    refuse_long_lists(table.path, rows)
    rows = rows.with_columns(line=pl.lit(table.lines), label=pl.lit(None, pl.Float64))
    # Rows to score need no labels, so words among them need no grades.
    if "label" in found and (not given.scoring or table.is_numeric(found["label"])):
        rows = rows.with_columns(label=table.grades(found["label"], given.label_map))
    if table.files is not None:
        rows = rows.with_columns(file=table.files)
    if "document" not in found:
        log.info("%s: no data.document column, so rows are named by position.", table.path)
        rows = rows.with_columns(document=pl.int_range(pl.len()).over("query").cast(pl.String))
    if "person" in found:
        rows = rows.with_columns(person=people_of(table, found["person"], found["query"]))
    if "position" in found:
        rows = clicks.with_click_rows(table, found, rows, given)
    if "label" in found and given.names_position and not (given.scoring or given.qrels):
        remedy = "In a click log, write 0 where there was no click."
        table.refuse(rows["label"].is_null(), found["label"], "is missing", remedy)
    refuse_repeated_rows(table, found, rows)
    return rows


def _least_rate(rows: pl.DataFrame) -> float:
    """In an aggregated log, a document is relevant if it has any click."""
    return float(rows["label"].filter(rows["label"] > 0).to_numpy().min(initial=1))
