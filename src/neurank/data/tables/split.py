"""A given split of the ratings, from a column or from the files that they are in."""

from pathlib import Path

import polars as pl

from neurank.data import roles
from neurank.data.tables.files import PART_WORDS
from neurank.data.tables.folder import Folder
from neurank.errors import FileError
from neurank.io.table import Table, named

NAMES = ("split", "fold", "data_split", "split_id", "fold_id", "kfold", "x_label")
"""A column with one of these names is a split, whatever it holds. `x_label` is MMRec's."""
FLAGS = {"is_test": ("train", "test"), "is_train": ("test", "train")}
"""Columns of false and true, with the parts that these stand for."""
FALSE, TRUE = ("0", "false", "no"), ("1", "true", "yes")
PARTS = {word: part for part, words in PART_WORDS.items() for word in words}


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
    parts = _parts(table, column)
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
    by_value = [column for column in unread if _names_parts(table, column)]
    return roles.choose(table, by_value or named(unread, [*NAMES, *FLAGS]), "data.split")


def _names_parts(table: Table, column: str) -> bool:
    """Whether most of a column's values are parts of a split: training, and at least one other."""
    if table.rows[column].dtype.is_numeric():
        return False
    parts = _parts(table, column).drop_nulls()
    return 2 * len(parts) > len(table) and {"train"} < set(parts.unique())


def _parts(table: Table, column: str) -> pl.Series:
    meanings = PARTS
    for name, (if_false, if_true) in FLAGS.items():
        if named([column], [name]):
            meanings = dict.fromkeys(FALSE, if_false) | dict.fromkeys(TRUE, if_true)
    words = roles.cells(table, column).str.to_lowercase()
    return words.replace_strict(meanings, default=None, return_dtype=pl.String)
