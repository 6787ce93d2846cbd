"""From the data as it was read to the RankingSet that a ranker sees."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from neurank.data.collection import VenueData
from neurank.data.columns import ModelColumns
from neurank.data.join import join
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, UnsupportedError
from neurank.features.assembly import Data
from neurank.features.feature_set import FeatureSet, fit_transform
from neurank.io.checksums import digest
from neurank.study.config.build import build_features, of_kind
from neurank.study.config.schema import DataConfig, listed
from neurank.study.cross_validation.best_column import first_stage
from neurank.study.cross_validation.catalogue import Matrix
from neurank.study.job.feature_cache import FeatureCache


def joined(
    data: RankingSet, config: DataConfig, model_columns: ModelColumns | None = None
) -> RankingSet:
    """`data` with the columns of `data.join`, which may name several files."""
    settings = {name: config.data.get(f"join_{name}") for name in ("keys", "features", "ignore")}
    if paths := config.data.get("join"):
        return join(data, paths, model_columns=model_columns, **settings)
    if given := [f"data.join_{name}" for name, value in settings.items() if value]:
        raise NeurankError(f"{given[0]} has no effect without a file. Add data.join=FILE.")
    return data


@dataclass(frozen=True, eq=False)
class Inputs:
    """Data that has been read, which all jobs of a sweep can share."""

    data: Data | RankingSet
    known_digest: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    """A digest of each file that the data came from, by its path."""

    @cached_property
    def digest(self) -> str:
        return self.known_digest or digest(self.data)

    @property
    def kind(self) -> type | None:
        """The class of the collection that features read, or None for a table of features."""
        return None if isinstance(self.data, RankingSet) else type(self.data.common)

    def features(self, config: DataConfig) -> FeatureSet | None:
        """The configured features, or None for data that brings its own columns."""
        if not isinstance(self.data, RankingSet):
            return build_features(of_kind(config, self.kind))
        if (name := config.options["features"]) != "full":
            raise UnsupportedError(
                f"features={name} needs venue data or texts, and this data brings its own columns. "
                "Choose among them with columns.keep and columns.drop, or name a table's texts "
                "with data.query_text and data.document_text."
            )
        return None

    def matrix(
        self, config: DataConfig, features: FeatureSet | None, cached: bool = False
    ) -> RankingSet:
        """Fit `features`, join the user's columns, and keep or drop columns."""
        data = self.data
        if not isinstance(data, RankingSet):
            assert features is not None
            compute = FeatureCache(config, self.digest).fit_transform if cached else fit_transform
            data = features.fit_transform(data, compute)
        data, columns = joined(data, config), config.columns
        if columns.first_stage is not None:
            scores = first_stage(data, str(columns.first_stage))
            data = replace(data, baselines={**data.baselines, "first_stage": scores})
        return data.ablate(listed(columns.keep), listed(columns.drop))


def piece_matrix(config: DataConfig, features: FeatureSet | None, columns: Sequence[str]) -> Matrix:
    """Computes `columns` as they were for the sample, by only the features that give them."""

    def matrix(piece: VenueData) -> RankingSet:
        assert features is not None
        needed = copy.copy(features)
        if config.columns.first_stage is None:
            needed.names_ = features.names_for(columns)
        whole = replace(config, columns=replace(config.columns, keep=[], drop=[]))
        return Inputs(needed.transform(piece)).matrix(whole, None).select(columns)

    return matrix
