"""The base of features whose columns depend on what the data has."""

from abc import abstractmethod
from typing import Self

import numpy as np

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats
from neurank.features.feature import Feature, NamedArrays

NO_VALUE = "the data has no value for it"
"""The reason for a column that is about another kind of data, as photos are for films."""


class KnownColumns(Feature):
    """Keeps the columns that have a value in the fitted data, and gives those ever after."""

    def fit(self, collection: Collection) -> Self:
        columns = self.all_columns(collection)
        self.columns_ = [name for name, values in columns.items() if not np.isnan(values).all()]
        self.empty_ = [name for name in columns if name not in self.columns_]
        return self

    def omissions(self) -> dict[str, str]:
        return dict.fromkeys(self.empty_, NO_VALUE)

    def transform(self, collection: Collection) -> NamedArrays:
        columns = self.all_columns(collection)
        return {name: columns[name] for name in self.columns_}

    @abstractmethod
    def all_columns(self, collection: Collection) -> dict[str, Floats]:
        """Every column that the settings ask for, NaN where the collection lacks the input."""
