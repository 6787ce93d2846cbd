"""The libraries' settings that refer to columns, from names to the positions that they need.

A library sees an unnamed matrix. Its columns have the file's order, less those that were left out
and with categories last, so a position that a user counts would often meet another column.
Positions are therefore taken only for arrays, whose columns have no names.
"""

import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, listing
from neurank.rankers.adapters import is_from_array
from neurank.rankers.ranks import rank_columns, rank_name

VALUE_PER_COLUMN = {
    "monotone_constraints": 0,
    "monotonic_cst": 0,
    "feature_contri": 1,
    "feature_weights": 1,
    "cegb_penalty_feature_lazy": 0,
    "cegb_penalty_feature_coupled": 0,
    "first_feature_use_penalties": 0,
    "per_object_feature_penalties": 0,
    "max_bin_by_feature": 255,
}
"""Lists with a value for each column, and the value of a column that is not named."""
TEXT_PER_COLUMN = ("per_float_feature_quantization", "per_feature_ctr")
"""Lists of "POSITION:TEXT"."""
LISTS_OF_COLUMNS = ("categorical_feature", "categorical_features", "ignored_features")
GROUPS_OF_COLUMNS = ("interaction_constraints", "interaction_cst")
WITHOUT_NAMES = (
    "forcedsplits_filename",
    "forcedbins_filename",
    "input_borders",
    "fixed_binary_splits",
)
"""Settings whose positions lie in a file, or count something other than columns."""
KEYWORDS = ("auto", "from_dtype", "pairwise", "no_interactions")
"""Values that refer to no particular column."""


def with_positions(
    settings: Mapping[str, Any], train: RankingSet, group: str = "ranker"
) -> dict[str, Any]:
    """`settings` as a library takes them for `train`. Messages put `group` before a name."""
    resolved = dict(settings)
    for name, value in settings.items():
        if not refers_to_columns(name, value):
            continue
        if name == "max_bin_by_feature":
            others = settings.get("max_bin", VALUE_PER_COLUMN[name])
        else:
            others = VALUE_PER_COLUMN.get(name)
        resolved[name] = _resolved(f"{group}.{name}", value, others, train)
    return resolved


def refers_to_columns(name: str, value: Any) -> bool:
    """Whether a setting with this value means particular columns."""
    kinds = (VALUE_PER_COLUMN, TEXT_PER_COLUMN, LISTS_OF_COLUMNS, GROUPS_OF_COLUMNS, WITHOUT_NAMES)
    is_unset = value is None or (isinstance(value, str) and value in KEYWORDS)
    return not is_unset and any(name in kind for kind in kinds)


def positions_of(columns: Any, train: RankingSet, key: str) -> list[int]:
    """The positions of a name, a pattern as in `columns.keep`, or a list of them.

    What a setting says of a column holds for its ranks too, or they would undo a constraint.
    """
    if isinstance(columns, list | tuple | set):
        return sorted({place for one in columns for place in positions_of(one, train, key)})
    if isinstance(columns, Integral) and is_from_array(train):
        return [int(columns)]
    if not isinstance(columns, str) or (columns.isdecimal() and columns not in train.columns):
        raise NeurankError(
            f"{key} takes columns by name, and {columns!r} is none. Put a name that is "
            f"a number in quotes. The columns are: {listing(train.columns, 20)}."
        )
    ranks = rank_columns(train)
    names = [name for name in train.find(columns) if name not in ranks]
    if not names:
        raise NeurankError(f"{key} takes the data's own columns, whose ranks then follow them.")
    if "categorical_feature" not in key:  # A rank is no code.
        names += [rank_name(name) for name in names if rank_name(name) in ranks]
    return [train.columns.index(name) for name in names]


def _resolved(key: str, value: Any, others: Any, train: RankingSet) -> Any:
    name = key.rpartition(".")[2]
    if is_from_array(train) and not _has_names(value):
        return value
    if name in LISTS_OF_COLUMNS:
        return positions_of(value, train, key)
    if name in GROUPS_OF_COLUMNS and isinstance(value, list | tuple):
        return [positions_of(group, train, key) for group in value]
    has_keys = isinstance(value, Mapping) and (
        is_from_array(train) or all(isinstance(column, str) for column in value)
    )
    if name in VALUE_PER_COLUMN and has_keys:
        values = _by_position(value, train, key)
        return [values.get(place, others) for place in range(len(train.columns))]
    if name in TEXT_PER_COLUMN and has_keys:
        return [f"{place}:{text}" for place, text in _by_position(value, train, key).items()]
    raise NeurankError(_question(key, name, train))


def _has_names(value: Any) -> bool:
    """Whether a setting holds one of the names that an array's columns get, such as x0."""
    if isinstance(value, Mapping):
        return True
    if isinstance(value, list | tuple | set):
        return any(map(_has_names, value))
    return isinstance(value, str) and re.fullmatch(r"x\d+", value) is not None


def _by_position(values: Mapping[Any, Any], train: RankingSet, key: str) -> dict[int, Any]:
    found: dict[int, Any] = {}
    for columns, value in values.items():
        for place in positions_of(columns, train, key):
            if found.setdefault(place, value) != value:
                raise NeurankError(
                    f"{key} gives the column '{train.columns[place]}' two values. Name it once."
                )
    return found


def _question(key: str, name: str, train: RankingSet) -> str:
    if name in WITHOUT_NAMES:
        return (
            f"{key} refers to columns by position, and this data's have names. "
            "Leave it out, or fit on an array in Python."
        )
    form = "=[[A,B],[C]]" if name in GROUPS_OF_COLUMNS else ".COLUMN=VALUE, or a dict in Python"
    return (
        f"{key} takes columns by name, as a position could meet the wrong one. Write "
        f"{key}{form}. The columns are: {listing(train.columns, 20)}."
    )
