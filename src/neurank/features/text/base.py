"""What a feature of text data starts from."""

from abc import abstractmethod
from typing import Self

import numpy as np

from neurank.data.text.collection import TextCollection
from neurank.errors import UnsupportedError, listing
from neurank.features.feature import Feature, NamedArrays


class DocumentFeature(Feature):
    """A feature of a `TextCollection`. New data must have the fields and language of `fit`."""

    reads = TextCollection

    def fit(self, collection: TextCollection) -> Self:
        self.fields_, self.language_ = collection.texts.fields, collection.texts.language
        return super().fit(collection)

    def check_new(self, collection: TextCollection) -> None:
        texts, fitted = collection.texts, vars(self)
        if (fields := fitted.get("fields_", texts.fields)) != texts.fields:
            raise UnsupportedError(
                f"The model was trained on the fields {listing(fields)}, and this data has "
                f"{listing(texts.fields)}. Give 'data.document_text=[{','.join(fields)}]'."
            )
        if (language := fitted.get("language_", texts.language)) != texts.language:
            raise UnsupportedError(
                f"The model was trained with data.language={language}. Give that."
            )


class QueryFeature(DocumentFeature):
    """Compares a query's text with its candidates' texts. A subclass writes `score`.

    Example:
        >>> class Phrase(QueryFeature):
        ...     def score(self, query, documents):
        ...         return {"phrase": [query.lower() in text.lower() for text in documents]}
        >>> Phrase().score("green tea", ["Green tea is healthy.", "Tea is green."])
        {'phrase': [True, False]}
    """

    @abstractmethod
    def score(self, query: str, documents: list[str]) -> NamedArrays:
        """Score the candidates of one query. Those without a text are left out, and get NaN.

        Args:
            query: The query's text.
            documents: Each candidate's fields, joined by spaces.

        Returns:
            For each column's name, one value per document.
        """

    def transform(self, collection: TextCollection) -> NamedArrays:
        queries, documents = collection.query_texts(), collection.document_texts()
        known = (queries.is_not_null() & documents.is_not_null()).to_numpy()
        # A made-up query names the columns, as there may be no real one that can be scored.
        columns = {name: np.full(len(known), np.nan) for name in self.score("word", ["word"])}
        for own in collection.lists():
            if len(rows := own.start + np.flatnonzero(known[own])):
                scores = self.score(queries[own.start], documents.gather(rows).to_list())
                for name, values in scores.items():
                    columns[name][rows] = values
        return columns
