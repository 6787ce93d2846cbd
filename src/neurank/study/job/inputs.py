"""From the data as it was read to the RankingSet that a ranker sees."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from neurank.data.clicks.impressions import is_click_log
from neurank.data.clicks.propensities import described
from neurank.data.columns import ModelColumns
from neurank.data.join import join
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, UnsupportedError
from neurank.evaluation.runs import with_relevant
from neurank.features.assembly import Data
from neurank.features.feature_set import FeatureSet
from neurank.io.checksums import digest
from neurank.rankers.teacher import with_teacher_role
from neurank.study.config.build import build_features, learns_from_tables, of_kind
from neurank.study.config.schema import DataConfig, JobConfig, listed
from neurank.study.cross_validation.best_column import first_stage
from neurank.study.cross_validation.fold_features import FoldFeatures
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

    def kind(self, config: DataConfig) -> type | None:
        """The class of what the features read, or None for a table that gets no features."""
        if not isinstance(self.data, RankingSet):
            return type(self.data.common)
        return RankingSet if learns_from_tables(config) else None

    def features(self, config: DataConfig) -> FeatureSet | None:
        """The configured features, or None for data that has only its own columns."""
        if kind := self.kind(config):
            return build_features(of_kind(config, kind))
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
        data, per_fold = self.for_folds(config, features, cached)
        if per_fold:
            raise UnsupportedError(
                f"features={config.options['features']} learns from each fold's judgements, so it "
                "has no single matrix. Use it with neurank run, or give features=embeddings."
            )
        return data

    def for_folds(
        self, config: DataConfig, features: FeatureSet | None, cached: bool = False
    ) -> tuple[RankingSet, FoldFeatures | None]:
        """As `matrix`, with what each fold adds to it if there are learned features.

        The columns are then kept or dropped in each fold, once all of them are there.
        """
        data, complete = self.data, partial(_completed, config=config)
        keep, drop = listed(config.columns.keep), listed(config.columns.drop)
        cache = FeatureCache(config, self.digest) if cached else None
        if features is not None:
            data = features.fit_without_labels(data, cache.fit_transform if cache else None)
        assert isinstance(data, RankingSet)
        if is_click_log(data):  # Here, so that no choice of columns changes the propensities.
            data = described(data)
        if features is not None and features.learned:
            data, per_fold = complete(data), FoldFeatures(features, self.data, complete, keep, drop)
        else:
            data, per_fold = complete(data).ablate(keep, drop), None
        if features and cache:
            cache.charge_for(features, data.columns)
        return data, per_fold


def _completed(data: RankingSet, config: DataConfig) -> RankingSet:
    """`data` with the joined columns, a teacher's scores, and the first stage as a baseline."""
    data = joined(data, config)
    if isinstance(config, JobConfig):  # Now, as `columns.keep` may leave the teacher's column out.
        data = with_teacher_role(data, config.ranker.get("teacher"))
    if config.columns.first_stage is None:
        return data
    scores = first_stage(data, str(config.columns.first_stage))
    return replace(data, baselines={**data.baselines, "first_stage": scores})


def without_empty(data: RankingSet, config: JobConfig) -> RankingSet:
    """Under `skip_empty`, only the queries that have something relevant."""
    if not config.skip_empty:
        return data
    kept = with_relevant(data.judgements(), data.scale, config.convention)
    return data.take(data.queries.is_in(kept.implode()).to_numpy())
