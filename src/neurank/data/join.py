"""A user's own columns and vectors, keyed by query, person or document."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data import leaks
from neurank.data.columns import ModelColumns
from neurank.data.doubts import Answers, ask_about_columns
from neurank.data.feature_columns import FeatureFinder, categorical_columns, forced_columns
from neurank.data.matching import check_match
from neurank.data.ranking_set import RankingSet
from neurank.data.roles import (
    KEY_NAMES,
    all_names,
    candidates,
    cells,
    choose,
    is_index_name,
    may_hold_ids,
    same_ids,
)
from neurank.errors import FileError, listing
from neurank.io.faults import shorten
from neurank.io.npz_file import read_npz
from neurank.io.table import Table, named
from neurank.io.table_file import read_table
from neurank.settings import InputFile, Name, Names, check_settings, listed

BARE_KEYS = ("id", "ids", "key", "keys")
"""Names of the document id in a file that has no other ids."""

_PEOPLE = all_names(KEY_NAMES["person"])

JoinKeys = Mapping[Literal["query", "person", "document"], Name]

log = logging.getLogger(__name__)


def join(
    data: RankingSet,
    path: InputFile | Sequence[InputFile],
    keys: JoinKeys | None = None,
    features: Names = None,
    model_columns: ModelColumns | None = None,
    ignore: Names = None,
) -> RankingSet:
    """Add the numbers, vectors and categories of a file to the data, as columns after its own.

    Args:
        data: The data to add to.
        path: A table or an `.npz` file, with ids of queries, people or documents; or several.
        keys: The file's id columns, as in `{"document": "movieId"}`. By default they are those
            that are named like the data's own, or have the usual names. Of several files, each
            takes those that it has.
        features: Columns that are features although they look like ids or the like.
        model_columns: The columns of a fitted model that is to score the data. They are features
            whatever their names and values.
        ignore: Columns to leave out.

    Returns:
        The data with the new columns, which are NaN in the rows that the file lacks.
    """
    settings = {"join": path, "join_keys": keys, "join_features": features, "join_ignore": ignore}
    check_settings(_settings, settings, "data")
    answers = Answers(listed(ignore), listed(features), "data.join_")
    own = [name for name in data.id_columns.values() if name]
    named_keys = {role: str(name) for role, name in (keys or {}).items()}
    tables = [_open(file, [*named_keys.values(), *own]) for file in listed(path)]
    # Each file is asked for the names that it has, and the first for those that none has.
    names = [*named_keys.values(), *answers.features, *answers.ignore]
    lost = [name for name in names if not any(table.find(name) for table in tables)]
    for table in tables:
        asked = {name for name in names if name in lost or table.find(name)}
        own_keys = {role: name for role, name in named_keys.items() if name in asked}
        forced = [name for name in answers.features if name in asked]
        ignored = [table.need(name) for name in answers.ignore if name in asked]
        before = len(data.columns)
        data, doubts = _join(data, table, own_keys, forced, ignored, model_columns)
        if model_columns is None:
            ask_about_columns(table.path, data, answers, doubts, first=before)
    return data


def _join(
    data: RankingSet,
    table: Table,
    keys: Mapping[Any, str],
    features: Names,
    ignored: Sequence[str],
    model_columns: ModelColumns | None,
) -> tuple[RankingSet, dict[str, str]]:
    """The data with the table's columns, and the doubts about those."""
    path = table.path
    forced = forced_columns(table, features, model_columns)
    found = {
        str(role): table.need(str(name), setting=f"data.join_keys.{role}")
        for role, name in keys.items()
    } or _find_keys(table, data, forced)
    theirs = _ids(table, found, " If a key is missing, name all with data.join_keys.ROLE=NAME.")
    ours = data.ids().with_columns(person=data.people.gather(data.query_index)).select(*found)
    _check_positions(table, data, theirs)
    index = ours.join(theirs.with_row_index(), on=[*found], how="left", maintain_order="left")
    matched, rows = index["index"].is_not_null().to_numpy(), index["index"].fill_null(0).to_numpy()

    evidence = leaks.Evidence(
        labels=[data.labels[matched]] if data.judged else [],
        rows=rows[matched],
        queries=theirs["query"] if {"query", "document"} <= set(found) else None,
    )
    columns = FeatureFinder(
        table=table,
        found=found,
        forced=set(forced),
        categorical=categorical_columns(table, (), model_columns),
        ignored=ignored,
        may_be_empty=bool(ignored),
        model_columns=model_columns,
        evidence=evidence,
    ).read()
    remedy = "If another column holds the key, give data.join_keys.ROLE=NAME."
    covered = check_match(path, theirs, ours, "the data", remedy)
    if taken := [name for name in columns.info if name in data.columns]:
        raise FileError(path, f"The data already has a column '{taken[0]}'. Rename the file's.")
    columns.log(table, found, "data.join_features" if model_columns is None else None)
    (log.info if matched.all() else log.warning)(
        "%s: %d columns joined by %s, covering %s of %s rows (%.1f%%).",
        *(path, len(columns.info), " and ".join(found)),
        *(f"{covered:,}", f"{len(ours):,}", 100 * matched.mean()),
    )
    matrix = columns.matrix[rows]
    matrix[~matched] = np.nan
    tags = [Path(path).name.partition(".")[0]]
    info = {name: replace(own, feature="join", tags=tags) for name, own in columns.info.items()}
    return data.with_columns(matrix, info), columns.doubts


def read_vectors(path: InputFile) -> tuple[list[str], NDArray[np.float32]]:
    """Read one vector per venue from a table or an `.npz` file.

    Returns:
        The venues' ids, and a matrix with a row for each.
    """
    table = _open(path, [])
    columns = candidates(table.rows.columns, KEY_NAMES["document"])
    if len(columns) > 1 and not all(same_ids(table, columns[0], other) for other in columns):
        raise FileError(path, f"'{columns[0]}' and '{columns[1]}' could each be the id. Keep one.")
    key = columns[0] if columns else _bare_key(table, "Name the column of ids 'venue'.")
    found = {"document": key}
    ids = _ids(table, found)["document"].to_list()
    texts = [column for column in table.rows.columns if not table.is_numeric(column)]
    return ids, FeatureFinder(table=table, found=found, ignored=texts).read().matrix


def _settings(
    join: InputFile | Sequence[InputFile],
    join_keys: JoinKeys | None,
    join_features: Names,
    join_ignore: Names,
) -> None:
    """The arguments of `join`, under the names that they have in a configuration."""


def _open(path: InputFile, keys: Sequence[str]) -> Table:
    names = [*keys, *BARE_KEYS, *(name for role in KEY_NAMES.values() for name in all_names(role))]
    if Path(path).suffix.lower() == ".npz":
        return read_npz(path, names)
    return read_table(path, expect=names)


def _ids(table: Table, found: Mapping[str, str], remedy: str = "") -> pl.DataFrame:
    ids = pl.DataFrame({role: table.ids(column) for role, column in found.items()})
    repeated = ~ids.to_struct().is_first_distinct()
    last = [*found.values()][-1]
    table.refuse(repeated, last, "appears twice", f"Keep one row for each id.{remedy}")
    return ids


def _find_keys(table: Table, data: RankingSet, forced: Sequence[str]) -> dict[str, str]:
    """The file's id columns by role: those named like the data's own, else by the usual names."""
    own = {role: data.id_columns.get(role) for role in KEY_NAMES}
    free = [column for column in table.rows.columns if column not in forced]
    found = {role: same[0] for role, name in own.items() if name and (same := named(free, [name]))}
    # A column that the data has too, but not as a key, holds other ids than the data's keys.
    foreign = named(free, [name for role, name in data.id_columns.items() if name])
    for role, names in KEY_NAMES.items():
        usual = candidates([c for c in free if c not in (*found.values(), *foreign)], names)
        if role not in found and usual and not (role == "person" and "query" in found):
            found[role] = choose(table, usual, f"data.join_keys.{role}", same_ids) or usual[0]
    if "query" in found:
        found.pop("person", None)
    # Without people, a file of users joins by query id, unless numbers could match by chance.
    from_file = data.sparse or data.id_columns
    personal = not from_file or own["person"] or named([own["query"] or ""], _PEOPLE)
    if (
        "person" in found
        and not personal
        and cells(table, found["person"]).str.contains(r"^\d+$").any()
    ):
        raise _no_people(table, found["person"])
    unused = [column for column in foreign if column not in found.values()]
    if not {"query", "person"} & set(found) and (users := named(unused, _PEOPLE)):
        raise _no_people(table, users[0])
    remedy = "Name its key with data.join_keys.document=NAME, data.join_keys.query or .person."
    if unused and not found:
        raise FileError(
            table.path,
            f"'{unused[0]}' is not the data's query, document or person. "
            f"If it names the documents, give data.document={unused[0]}. {remedy}",
        )
    found = found or {"document": _bare_key(table, remedy)}
    return {role: found[role] for role in KEY_NAMES if role in found}


def _no_people(table: Table, person: str) -> FileError:
    return FileError(
        table.path,
        f"'{person}' names people, but the data has none. Give it data.person=NAME, or "
        f"data.join_keys.query={person} if its query ids are these people's.",
    )


def _bare_key(table: Table, remedy: str) -> str:
    """The one column that can hold the document ids, in a file where none is named so."""
    columns = table.rows.columns
    bare = named(columns, BARE_KEYS) or [c for c in columns if is_index_name(c)]
    if not bare:
        found = listing(map(shorten, columns))
        raise FileError(table.path, f"There is no column 'document'. Found: {found}. {remedy}")
    rivals = [c for c in columns if c not in bare and may_hold_ids(c)]
    if rivals := [c for c in [*rivals, *bare[1:]] if not same_ids(table, bare[0], c)]:
        raise FileError(table.path, f"'{bare[0]}' and '{rivals[0]}' could each be the id. {remedy}")
    numbers = cells(table, bare[0]).cast(pl.Int64, strict=False).sort().to_numpy()
    counts_rows = np.array_equal(numbers - numbers[:1].clip(0, 1), range(len(table)))
    if is_index_name(bare[0]) and counts_rows:
        raise FileError(table.path, f"'{bare[0]}' numbers the rows, and may be no id. {remedy}")
    return bare[0]


def _check_positions(table: Table, data: RankingSet, theirs: pl.DataFrame) -> None:
    """Real ids must not be matched with the positions that name the rows of data without ids."""
    if "document" not in theirs.columns or data.id_columns.get("document", "") is not None:
        return
    if "query" in theirs.columns:
        asked = theirs.join(data.ids(), on="query", how="semi")
        if asked.join(data.ids(), on=["query", "document"], how="anti").is_empty():
            return
    raise FileError(
        table.path,
        "It is keyed by document, but the data's rows have no ids and are named by position. "
        "Give data.document=NAME, or `# docid = ID` in a LETOR file.",
    )
