"""What the fields of qrels and runs are: by their names, or else by their number."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurank.data.roles import PAIR_NAMES, all_names
from neurank.io.table import named, only_column
from neurank.settings import LabelMap

Fields = tuple[str, ...]

QUERY, DOCUMENT = all_names(PAIR_NAMES["query"]), all_names(PAIR_NAMES["document"])
IDS = {"query": QUERY, "document": DOCUMENT}
LABEL = ("label", "relevance", "rel", "grade", "rating", "judgment", "judgement", "relevant")
SCORE = ("score", "prediction", "similarity", "sim")
RANK = ("rank", "position")
NAMES = (*QUERY, *DOCUMENT, *LABEL, *SCORE, *RANK)

RANK_OR_SCORE = "rank or score"
"""The last of a run's three fields, which only its values can tell."""


@dataclass(frozen=True)
class Layout:
    """How qrels, or runs, are laid out."""

    value: str
    """What the number of a pair is."""
    names: dict[str, Fields]
    """The fields that can give that number, best first, with the names of their columns."""
    by_count: dict[int, Fields]
    """The fields of a line in a file with no header."""
    label_map: LabelMap | None = None
    """The grade of each label, where those are words."""

    @property
    def trec(self) -> Fields:
        return self.by_count[max(self.by_count)]

    @property
    def advice(self) -> str:
        return (
            f"Its lines should read '{' '.join(self.trec)}', or stand below a header such as "
            f"'query document {self.value}'."
        )

    def fields_of(self, line: str) -> Fields | None:
        """The fields of a line that has blanks between them."""
        words, cells = line.split(), line.split("\t")
        if words[1:2] in (["0"], ["Q0"]) and len(words) >= len(self.trec):
            return self.trec
        count = len(cells) if len(cells) in self.by_count and all(cells) else len(words)
        return self.by_count.get(min(count, len(self.trec)))


QRELS = Layout(
    "label",
    {"label": LABEL, "score": ("score",)},
    {3: ("query", "document", "label"), 4: ("query", "iteration", "document", "label")},
)
RUN = Layout(
    "score",
    {"score": SCORE, "rank": RANK, RANK_OR_SCORE: (RANK_OR_SCORE,)},
    {
        3: ("query", "document", RANK_OR_SCORE),
        4: ("query", "document", "rank", "score"),
        5: ("query", "Q0", "document", "rank", "score"),
        6: ("query", "Q0", "document", "rank", "score", "tag"),
    },
)


def value_field(columns: Collection[str], layout: Layout) -> str | None:
    """The best of the fields that can give a pair's number, among these columns."""
    field = next((field for field, names in layout.names.items() if named(columns, names)), None)
    # BEIR calls its labels scores, but scores beside ranks are those of a run.
    return None if field == "score" != layout.value and named(columns, RANK) else field


def column_of(path: str | Path, columns: Collection[str], field: str, layout: Layout) -> str:
    """The column of a field that is there.

    Ids go by the order of their names, so only two spellings of one name are refused.
    """
    if field in layout.names:
        return only_column(path, named(columns, layout.names[field]), field)
    return only_column(path, named(columns, named(columns, IDS[field])[:1]), field)


def is_header(cells: Sequence[str]) -> bool:
    """Whether the cells name a query and a document, and none is a number.

    pandas heads the values of a Series without a name with 0.
    """
    if len(cells) == 3 and cells[2] == "0":
        cells = cells[:2]
    if len(cells) < 2 or any(re.fullmatch(r"[-+\d.e]*\d|-?inf", cell) for cell in cells):
        return False
    return all(named(cells, names) for names in IDS.values())


def header_fields(path: str | Path, cells: Sequence[str], layout: Layout) -> Fields:
    """The field that each cell of a header names."""
    wanted = filter(None, [*IDS, value_field(cells, layout)])
    fields = {column_of(path, cells, field, layout): field for field in wanted}
    return tuple(fields.get(cell, f"other{i}") for i, cell in enumerate(cells))
