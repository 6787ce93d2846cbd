"""What the fields of qrels and runs are: by their names, or else by their number."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from neurank.io.table import normal_name

Fields = tuple[str, ...]

QUERY = ("query_id", "qid", "topic_id", "question_id", "query", "topic", "question", "user_id")
DOCUMENT = (
    *("docno", "document_id", "doc_id", "corpus_id", "passage_id", "pid", "did"),
    *("item_id", "product_id", "document", "doc", "item"),
)
"""Both in order of preference: an id before a text, and PyTerrier's `docno` before its `docid`."""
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


def named(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """The `columns` that have one of `names`, however it is spelled, in the order of `names`."""
    spelled = {normal_name(column): column for column in columns}
    return [spelled[name] for name in map(normal_name, names) if name in spelled]


def header_fields(cells: Sequence[str], layout: Layout) -> Fields | None:
    """The field that each cell names, if they are a header."""
    if len(cells) < 2 or any(re.fullmatch(r"[-+\d.e]*\d|-?inf", cell) for cell in cells):
        return None
    ids = {"query": named(cells, QUERY), "document": named(cells, DOCUMENT)}
    if not all(ids.values()):
        return None
    roles = ids | {field: named(cells, names) for field, names in layout.names.items()}
    fields = {found[0]: field for field, found in roles.items() if found}
    return tuple(fields.get(cell, f"other{i}") for i, cell in enumerate(cells))
