"""The one question about columns that may or may not be features.

Readers act on a column where its name or its values leave no doubt. They collect the other
suspicious columns, and ask about all of them at once, as a wrong guess would change the figures.
"""

import logging
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurank.data.leaks import outcome_columns, perfect_columns
from neurank.data.ranking_set import RankingSet
from neurank.errors import FileError, listing
from neurank.io.table import named

MANY_QUERIES = 100
"""A real feature may rank fewer queries than this perfectly."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answers:
    """The user's two lists that settle a doubt, and the prefix of their settings."""

    ignore: Sequence[str] = ()
    features: Sequence[str] = ()
    prefix: str = "data."


def ask_about_columns(
    path: str | Path,
    data: RankingSet,
    answers: Answers,
    doubts: Mapping[str, str] | None = None,
    first: int = 0,
) -> None:
    """Raise one error that names every doubtful column, and the overrides that settle them.

    Args:
        path: The file that the columns came from.
        data: The rows, whose columns from index `first` on are compared with the labels.
        answers: What the user has said so far.
        doubts: Further columns, each with the reason to doubt it.
        first: The number of columns that came from elsewhere.
    """
    doubts = {**(doubts or {}), **_label_doubts(path, data, first, answers.features)}
    if not doubts:
        return
    by_reason: dict[str, list[str]] = {}
    for column, reason in doubts.items():
        by_reason.setdefault(reason, []).append(f"'{column}'")
    reasons = " ".join(f"{listing(names)}: {reason}." for reason, names in by_reason.items())
    ignore = _override(f"{answers.prefix}ignore", [*answers.ignore, *doubts])
    features = _override(f"{answers.prefix}features", [*answers.features, *doubts])
    raise FileError(
        path,
        f"Are these columns features, known before ranking? {reasons} Give {ignore} to leave "
        f"them out or {features} to use them, or divide them between the two.",
    )


def _label_doubts(
    path: str | Path, data: RankingSet, first: int, features: Collection[str]
) -> dict[str, str]:
    """The columns that seem to be made from the labels, by the names that the file gives them."""
    if not data.judged:
        return {}

    def name_in_file(column: str) -> str:
        return data.about(column).block or column

    doubts = {
        name_in_file(column): f"{evidence}, as if known only afterwards"
        for column, evidence in outcome_columns(data, first).items()
    }
    for name in map(name_in_file, perfect_columns(data, first)):
        if _queries_with_an_order(data) >= MANY_QUERIES:
            doubts.setdefault(name, "ranks every query perfectly, as if made from the labels")
        elif not named([name], [*doubts, *features]):
            log.warning("%s: column '%s' ranks perfectly on its own. Is it a feature?", path, name)
    return {name: reason for name, reason in doubts.items() if not named([name], features)}


def _queries_with_an_order(data: RankingSet) -> int:
    starts = data.offsets[:-1]
    highest = np.maximum.reduceat(data.labels, starts)
    return int((highest > np.minimum.reduceat(data.labels, starts)).sum())


def _override(setting: str, names: Sequence[str]) -> str:
    """An override with a list, as it is typed in a shell."""
    items = [name if _is_plain(name) else _quoted(name) for name in names]
    return shlex.quote(f"{setting}=[{','.join(items)}]")


def _is_plain(name: str) -> bool:
    """Whether Hydra reads a name without quotes as it is written."""
    is_keyword = name.lower() in ("null", "true", "false", "inf", "nan")
    return bool(re.fullmatch(r"[A-Za-z_][\w.-]*|[1-9]\d*", name, re.ASCII)) and not is_keyword


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '\\"') + '"'
