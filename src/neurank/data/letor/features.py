"""What a data set's files share: the features' names, as in `title:0.5`, and their scales."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.columns import ModelColumns, rescaling_of
from neurank.data.precision import Doubles, Rescaling
from neurank.errors import FileError
from neurank.io.faults import shorten

_PAIR = r"[^\s:#]+:"
_FIRST_FEATURE = re.compile(rb"(?im)^[^#\n]*?[ \t](?!qid:)([^\s:#]+):")


@dataclass
class SharedFeatures:
    """Numbers the names from 1 as they appear, alike in all the files of a data set."""

    model_columns: ModelColumns | None = None
    numbers: dict[str, int] = field(default_factory=dict)
    used: bool | None = None
    """Whether features have names, which the very first one decides."""
    rescalings: dict[int, Rescaling | None] = field(default_factory=dict)
    """By feature number. The first block of lines that mentions a feature decides."""

    def numbered(self, path: Path, first: int, block: bytes) -> bytes:
        """The lines with a number in place of each name."""
        if self.used is None and (feature := _FIRST_FEATURE.search(block)):
            self.used = bool(re.search(r"[^\W\d]", feature[1].decode()))
        if not self.used:
            return block
        pairs, comments = pl.read_lines(block).to_series().str.splitn("#", 2).struct.unnest()
        pairs = pairs.str.replace_all("\t", " ", literal=True)
        found = (
            pairs.str.extract_all(f" {_PAIR}").explode().drop_nulls().unique(maintain_order=True)
        )
        if mixed := [text for text in found if text[1:-1].isdecimal()]:
            line = first + pairs.str.contains(mixed[0], literal=True).arg_true()[0]
            message = f"Feature {shorten(mixed[0][1:-1])} has no name, but others have. Name it."
            raise FileError(path, message, line)
        numbers = {text: self._number(text[1:-1]) for text in found if text.lower() != " qid:"}
        lines = pairs.str.replace_many(numbers) + ("#" + comments).fill_null("") + "\n"
        return lines.str.join().item().encode()

    def rescale(self, numbers: NDArray[np.int32], values: Doubles) -> None:
        """Put the values that 32-bit floats would erase on their features' scales, in place."""
        new = np.setdiff1d(np.flatnonzero(np.bincount(numbers)), list(self.rescalings))
        if len(new):
            names = {number: name for name, number in self.numbers.items()}
            pairs = pl.DataFrame({"number": numbers, "value": values})
            by_feature = pairs.filter(np.isin(numbers, new)).group_by("number").agg("value")
            for number, own in zip(*by_feature, strict=True):
                name = names.get(number, str(number))
                self.rescalings[number] = rescaling_of(name, own.to_numpy(), self.model_columns)
        for number, rescaling in self.rescalings.items():
            if rescaling is not None:
                values[numbers == number] = rescaling.apply(values[numbers == number])

    def name(self, number: str) -> str:
        """A feature as the file spells it."""
        return next((name for name, n in self.numbers.items() if str(n) == number), number)

    def _number(self, name: str) -> str:
        return f" {self.numbers.setdefault(name, len(self.numbers) + 1)}:"
