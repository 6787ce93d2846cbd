"""The texts of a feature table: in columns of its own, or in files of queries and documents."""

from dataclasses import dataclass

import polars as pl

from neurank.data.columns import ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.data.roles import determines
from neurank.data.text.collection import Language, TextCollection, Texts, including
from neurank.data.text.corpus import (
    check_known,
    field_texts,
    read_corpus,
    read_queries,
    text_of,
)
from neurank.data.text.text_data import TextData
from neurank.errors import FileError, NeurankError, listing
from neurank.io.shards import Input
from neurank.io.table import Table
from neurank.settings import Name, Names, listed

_NAN = "Their text features are NaN."


@dataclass(frozen=True)
class FrameTexts:
    """The settings of `from_frame` that say where the texts are."""

    table: Table
    query_text: Name | None
    document_text: Names
    queries: Input | None
    corpus: Input | None
    language: Language
    encoding: str

    def __post_init__(self) -> None:
        if bool(self.query_text or self.queries) != bool(self.document_text or self.corpus):
            raise NeurankError(
                "Text features need both sides: data.query_text=COLUMN or data.queries=FILE, and "
                "data.document_text=COLUMN or data.corpus=FILE."
            )

    def __bool__(self) -> bool:
        return bool(self.query_text or self.queries)

    @property
    def query_columns(self) -> list[str]:
        """The table's column of query texts, if it has one."""
        names = [] if self.queries else listed(self.query_text)
        return [self.table.need(name, setting="data.query_text") for name in names]

    @property
    def fields(self) -> list[str]:
        """The table's columns of document texts."""
        names = [] if self.corpus else listed(self.document_text)
        return [self.table.need(name, setting="data.document_text") for name in names]

    @property
    def columns(self) -> list[str]:
        """All the table's columns of text."""
        return [*self.query_columns, *self.fields]

    @property
    def roles(self) -> dict[str, str]:
        """The table's columns of text by their settings, for the log."""
        columns = {"query_text": self.query_columns, "document_text": self.fields}
        return {role: f"[{listing(names)}]" for role, names in columns.items() if names}

    def added_to(self, rows: RankingSet, model_columns: ModelColumns | None) -> TextData:
        """The table's `rows` with their texts."""
        candidates = rows.ids()
        if self.corpus:
            if not (key := rows.id_columns["document"]):
                raise NeurankError("data.corpus needs document ids. Give data.document=COLUMN.")
            documents, attributes = read_corpus(
                self.corpus, self.document_text, self.encoding, model_columns, key
            )
            check_known(self.table.path, "documents", rows.documents, documents["document"], _NAN)
            documents, rows = including(documents, rows.documents), attributes.added_to(rows)
        else:
            documents = field_texts(self.table, self.fields)[rows.positions]
            content = documents.to_struct().rank("dense").cast(pl.String)
            # Ids that are positions in a list, or that come with several texts, name no text.
            ids = rows.documents if determines(rows.documents, content) else content
            candidates = candidates.with_columns(document=ids)
            documents = documents.with_columns(document=ids).unique("document")
        texts = Texts(
            documents=documents,
            queries=self._query_texts(rows),
            language=self.language,
            whole_corpus=bool(self.corpus),
        )
        return TextData(common=TextCollection(texts, candidates), rows=rows)

    def _query_texts(self, rows: RankingSet) -> pl.DataFrame:
        key = str(rows.id_columns["query"])
        if self.queries:
            queries = read_queries(self.queries, self.query_text, self.encoding, key, rows.queries)
            if not rows.queries.str.starts_with("qid:").any():  # As LETOR files spell an id.
                queries = queries.with_columns(pl.col("query").str.strip_prefix("qid:"))
            check_known(self.table.path, "queries", rows.queries, queries["query"], _NAN)
        else:
            words = text_of(self.table, *self.query_columns).replace("", None)
            if not words.count():
                raise FileError(self.table.path, "Every query is empty. Check data.query_text.")
            queries = pl.DataFrame({"query": self.table.ids(key), "text": words})
            first = queries.select(pl.col("text").drop_nulls().first().over("query")).to_series()
            remedy = f"Give all its rows the same {words.name}."
            self.table.refuse((words != first).fill_null(False), key, "has two texts", remedy)
            queries = queries.with_columns(first).unique("query")
        return rows.queries.to_frame().join(queries, on="query", how="left")
