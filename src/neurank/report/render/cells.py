"""A table as plain cells, which any markup can print."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Cell:
    """Text, with a spread over repeats and a mark of significance: `+`, `-` or none."""

    text: str = ""
    spread: str = ""
    mark: str = ""
    strong: bool = False


@dataclass(frozen=True)
class ReportTable:
    """Rows in sections. The first column holds names, and the others figures."""

    caption: str
    header: Sequence[str]
    sections: Sequence[Sequence[Sequence[Cell]]]
    notes: Sequence[str] = ()
    groups: Sequence[tuple[str, int]] = ()
    """Headings above the figures' header, each with the number of columns that it spans."""
    asides: Sequence[str] = ()
    """Notes for the researcher that a paper should not print, such as a path."""
    label: str = ""
    """What LaTeX refers to it by."""
    prose: bool = False
    """Whether its cells hold words in place of figures, and so start on the left."""

    @property
    def rows(self) -> list[Sequence[Cell]]:
        return [row for section in self.sections for row in section]

    @property
    def spread(self) -> list[bool]:
        """For each column of figures, whether any of them has a spread to leave room for."""
        return [any(cell.spread for cell in column) for column in zip(*self.rows, strict=True)][1:]


def printable(text: str) -> str:
    """Without line breaks and control characters, which break a terminal's lines and an SVG."""
    return "".join(character if character.isprintable() else " " for character in text)
