"""A table of a folder, whose bad rows are refused or, under `data.strict=false`, left out."""

import logging
from dataclasses import dataclass, field, fields
from typing import Self

import polars as pl

from neurank.io.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Sheet(Table):
    """Read the columns first, and then pass the rows through `usable`."""

    strict: bool = True
    bad: list[pl.Series] = field(default_factory=list)
    """The rows of each fault that was passed over."""

    @classmethod
    def of(cls, table: Table, strict: bool) -> Self:
        return cls(**{f.name: getattr(table, f.name) for f in fields(Table)}, strict=strict)

    def refuse(self, faulty: pl.Series, column: str, problem: str, remedy: str = "") -> None:
        """A fault of most rows is the column's, or a setting's, and is always refused."""
        if 2 * faulty.sum() > len(self):
            raise self.fault(faulty, column, problem, remedy)
        self.leave_out(faulty, column, problem, remedy.rstrip(".") or "Correct it")

    def leave_out(self, faulty: pl.Series, column: str, problem: str, remedy: str = "") -> None:
        """Report the `faulty` rows. If there is a `remedy`, a strict sheet refuses them."""
        faulty = faulty.fill_null(False)
        for earlier in self.bad:
            faulty &= ~earlier
        if not faulty.any():
            return
        if self.strict and remedy:
            remedy = f"{remedy}, or drop such rows with data.strict=false."
            raise self.fault(faulty, column, problem, remedy)
        log.warning("%s", self.fault(faulty, column, problem, "Such rows are left out."))
        self.bad.append(faulty)

    def usable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Of `rows`, one for each of the table's, those without a fault."""
        return rows.filter(~pl.any_horizontal(self.bad)) if self.bad else rows
