"""The interface of a feature."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from neurank.component import Component
from neurank.data.collection import Collection, VenueData
from neurank.data.columns import ColumnInfo
from neurank.data.text.text_data import TextData
from neurank.errors import NeurankError, UnsupportedError

NamedArrays = Mapping[str, ArrayLike]
"""A feature's columns by name."""

PERSONAL = "personal"
"""The tag of a column that depends on the person, their history or their request."""
CONTEXT = "context"
"""The tag of a column that depends on the request's place, season, group or kind of trip."""


class Feature(Component, ABC):
    """Turns a collection into named columns. It never sees a candidate's label.

    A subclass is a dataclass whose fields are its settings. It writes `transform`, and `fit` if
    it learns anything. `neurank.testing.FeatureContract` tests what it must guarantee.

    Example:
        >>> from neurank.data.demo import simulate
        >>> class HistoryLength(Feature):
        ...     needs = ("histories",)
        ...
        ...     def transform(self, collection):
        ...         lengths = collection.history.group_by("query").len()
        ...         rows = collection.candidates
        ...         rows = rows.join(lengths, on="query", how="left", maintain_order="left")
        ...         return {"history_length": rows["len"]}
        >>> collection = simulate(people=4, venues=80, history=12, candidates=5).collections[0]
        >>> HistoryLength().fit(collection).transform(collection)["history_length"][0]
        12
        >>> HistoryLength().column_info("history_length").tags
        ('personal',)
    """

    reads: ClassVar[type] = Collection
    """The kind of collection that its methods take: `Collection` or `TextCollection`."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Keys of `neurank.data.collection.NEEDS`."""
    column_tags: ClassVar[tuple[str, ...]] = ()
    """Tags of all its columns, such as `personal`, which `columns.drop=[@TAG]` finds."""

    def check(self, collection: Any) -> None:
        """Raise `UnsupportedError` with the rest of a sentence that starts with the name."""
        if lacking := [need for need in self.needs if not collection.has(need)]:
            raise UnsupportedError(f"needs {' and '.join(lacking)}, and this collection has none")

    def check_new(self, collection: Any) -> None:
        """Raise a `NeurankError` if new data differs from the fitted in a way that matters."""

    def fit(self, collection: Any) -> Self:
        """Learn the state that fixes what the columns mean. It is saved with the model."""
        return self

    def fit_in_turn(self, collections: Sequence[Collection]) -> Self:
        """Fit for collections that follow each other, such as periods. By default, on the first.

        A later one may see the answers of an earlier one.
        """
        return self.fit(collections[0])

    @abstractmethod
    def transform(self, collection: Any) -> NamedArrays:
        """Compute the columns.

        Args:
            collection: The fitted collection, or new data.

        Returns:
            For each column, one value per row of `collection.candidates`; NaN where none can be
            computed.
        """

    def column_info(self, column: str) -> ColumnInfo:
        """A column's tags and block. A feature that needs histories, friends or tags is personal.

        Override this if the columns differ from one another.
        """
        personal = not {"histories", "friends", "tags"}.isdisjoint(self.needs)
        return ColumnInfo(tags=(*self.column_tags, *[PERSONAL] * personal))

    def omissions(self) -> dict[str, str]:
        """The columns that `fit` had to leave out, each with the reason."""
        return {}

    def fingerprint(self) -> str:
        """Identifies what decides the columns besides settings, code and data, such as a model.

        It enters the job's hash and the key of the feature cache.
        """
        return ""

    def _check_input(self, data: object) -> None:
        if isinstance(data, VenueData | TextData):
            raise NeurankError(
                "A single feature takes a Collection, such as data.common. "
                "For a matrix of all candidates, put it in a FeatureSet."
            )
