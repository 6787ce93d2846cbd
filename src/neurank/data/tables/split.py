"""A given split of the ratings, from a column or from the files that they are in."""

from pathlib import Path

import polars as pl

from neurank.data import roles
from neurank.data.split_columns import holds_parts, is_vague_flag, parts_of
from neurank.data.tables.folder import Folder
from neurank.errors import FileError
from neurank.io.table import Table, named

NAMES = (*roles.all_names(roles.FRAME_NAMES["split"]), "x_label")
"""A column with one of these names is a split, whatever it holds. `x_label` is MMRec's."""


def read_split(folder: Folder, table: Table) -> pl.Series | None:
    """Each row's `train`, `validation` or `test`, if the ratings come with a split."""
    if folder.split is False:
        return None
    files = folder.parts()
    own, by_file = files[Path(table.path)], set(files.values()) != {"train"}
    column = _split_column(folder, table)
    if column is None:
        return pl.repeat(own, len(table), eager=True) if by_file else None
    folder.found[table]["split"] = column
    parts = parts_of(table, column)
    if parts.has_nulls():
        remedy = "Write one of these in each row, or ignore the split with data.split=false."
        raise table.fault(parts.is_null(), column, "is not train, validation or test", remedy)
    allowed = ["train", "validation"] if own == "train" else [own]
    if by_file and (misplaced := ~parts.is_in(allowed)).any():
        remedy = "Move such rows, or stack the files with 'data.files.ratings=[NAME,NAME]'."
        raise table.fault(misplaced, column, f"is in the {own} file", remedy)
    return parts


def check_all_split(folder: Folder, ratings: pl.DataFrame) -> None:
    """Refuse stacked files of which only some have a column of the split."""
    if 0 < ratings["split"].null_count() < len(ratings):
        lacking = next(t for t in folder.tables("ratings") if "split" not in folder.found[t])
        raise FileError(
            lacking.path,
            "It lacks the column of the split that the other ratings have. Add it, or ignore the "
            "split with data.split=false.",
        )


def _split_column(folder: Folder, table: Table) -> str | None:
    if folder.split is not None:
        return table.need(str(folder.split), setting="data.split")
    unread = folder.unread(table)
    by_value = [column for column in unread if holds_parts(table, column)]
    column = roles.choose(table, by_value or named(unread, NAMES), "data.split")
    if column and is_vague_flag(column):
        message = f"If '{column}' is a split, give data.split={column}. If not, data.split=false."
        raise FileError(table.path, message)
    return column
