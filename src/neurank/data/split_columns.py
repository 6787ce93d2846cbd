"""Columns that give a split: by the words in them, or as a flag such as `is_test`."""

import polars as pl

from neurank.data.formats.splits import PART_WORDS
from neurank.data.roles import cells, has_name
from neurank.io.table import Table

TEST_FLAGS = "is_test in_test is_holdout"
TRAINING_FLAGS = "is_train in_train"
VAGUE_TEST_FLAGS, VAGUE_TRAINING_FLAGS = "test holdout", "train"
"""These may also mark an A/B test or a means of transport."""
FALSE, TRUE = ("0", "false", "no"), ("1", "true", "yes")
PARTS = {word: part for part, words in PART_WORDS.items() for word in words}


def parts_of(table: Table, column: str) -> pl.Series:
    """Each row's `train`, `validation` or `test`, or null where the column says none of them."""
    meanings = PARTS
    if has_name(column, f"{TEST_FLAGS} {VAGUE_TEST_FLAGS}"):
        meanings = PARTS | dict.fromkeys(FALSE, "train") | dict.fromkeys(TRUE, "test")
    elif has_name(column, f"{TRAINING_FLAGS} {VAGUE_TRAINING_FLAGS}"):
        meanings = PARTS | dict.fromkeys(FALSE, "test") | dict.fromkeys(TRUE, "train")
    words = cells(table, column).str.to_lowercase()
    return words.replace_strict(meanings, default=None, return_dtype=pl.String)


def holds_parts(table: Table, column: str) -> bool:
    """Whether most of a column's values are parts of a split: training, and at least one other."""
    is_text = table.rows[column].dtype in (pl.String, pl.Categorical, pl.Enum)
    if not (is_flag_name(column) or (is_text and _starts_with_part(table, column))):
        return False
    parts = parts_of(table, column).drop_nulls()
    return 2 * len(parts) > len(table) and {"train"} < set(parts.unique())


def is_flag_name(column: str) -> bool:
    """Whether true and false in this column may stand for two parts of a split."""
    return is_vague_flag(column) or has_name(column, f"{TEST_FLAGS} {TRAINING_FLAGS}")


def is_vague_flag(column: str) -> bool:
    """Whether they may as well stand for something else."""
    return has_name(column, f"{VAGUE_TEST_FLAGS} {VAGUE_TRAINING_FLAGS}")


def _starts_with_part(table: Table, column: str) -> bool:
    first = table.rows[column].head(100).cast(pl.String).str.strip_chars().str.to_lowercase()
    return bool(first.is_in(list(PARTS)).any())
