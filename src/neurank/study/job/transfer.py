"""The `test_data` of a job, made ready for rankers that were trained on its `data`.

Features see no label, so each data set gets its own, as in a job on it alone. Only the rankers
carry over.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from neurank.data.clicks.impressions import is_click_log
from neurank.data.collection import VenueData
from neurank.data.groups import same_text
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import NeurankError, UnsupportedError, listing
from neurank.features.embeddings.encoders.lsa import Lsa
from neurank.features.feature_set import FeatureSet
from neurank.rankers.teacher import teacher_set_apart
from neurank.study.config.schema import ColumnsConfig, DataConfig, JobConfig, listed
from neurank.study.cross_validation import CrossValidation
from neurank.study.cross_validation.baseline_tops import top_names
from neurank.study.cross_validation.descriptions import check_metrics
from neurank.study.cross_validation.folds import Roles, only_testing
from neurank.study.cross_validation.transfer import Tested, Transfer
from neurank.study.job.data_cache import read_cached
from neurank.study.job.inputs import Inputs, without_empty
from neurank.study.model.training_rows import TrainingRows

log = logging.getLogger(__name__)


def read_test_data(config: JobConfig) -> Inputs | None:
    """What `test_data=` names, if anything."""
    with _about_test_data():
        return Inputs(*read_cached(config.test_data, config.cache)) if config.test_data else None


@dataclass(frozen=True, eq=False)
class Target:
    """The test data, and the source with the same columns and baselines."""

    source: RankingSet
    data: RankingSet
    roles: Roles
    """The fold whose ranker scores each query of `data`."""
    ratings: VenueData | None

    @classmethod
    def of(
        cls,
        config: JobConfig,
        inputs: Inputs,
        source: RankingSet,
        source_roles: Roles,
        features: FeatureSet | None,
    ) -> Self:
        """All that can be refused is refused here, before anything is trained."""
        _refuse_unsupported(source, features)
        ratings = inputs.data if isinstance(inputs.data, VenueData) else None
        with _about_test_data():
            data = _with_features(config, inputs)
            check_metrics(listed(config.metrics), data, ratings)
            roles = only_testing(data, source_roles.shape[1], config.split.seed)
        if source.depth != data.depth:
            raise UnsupportedError(
                "Only one of the data sets ranks its whole catalogue, or to another depth. Give "
                "data.holdout and test_data.holdout the same negatives=all and depth."
            )
        source = teacher_set_apart(source, config.ranker.get("teacher"))
        columns = _shared_columns(source, data, features)
        baselines = [name for name in _baselines(source) if name in _baselines(data)]
        if own := [name for name in _baselines(data) if name not in baselines]:
            log.info("Left out, as it cannot be validated: the baseline %s.", listing(own))
        source, data = (_with_only(one, columns, baselines) for one in (source, data))
        _refuse_seen(source, source_roles, data.take((roles == Role.TEST).any(axis=1)))
        return cls(source, data, roles, ratings)

    def tested(self, source: CrossValidation) -> Transfer:
        """The job's result, given the cross-validation on `self.source`."""
        return Transfer.of(source, Tested.of(source, self.data, self.roles, self.ratings))


def _with_features(config: JobConfig, inputs: Inputs) -> RankingSet:
    alone = DataConfig(
        options=config.options,
        data=config.test_data,
        features=config.features,
        encoder=config.encoder,
        columns=ColumnsConfig(first_stage=config.columns.first_stage),
        out=config.out,
        cache=config.cache,
    )
    features = inputs.features(alone)
    data, _ = inputs.for_folds(alone, features, cached=True)
    _refuse_unsupported(data, features)
    if not data.judged:
        raise NeurankError("It has no labels. Rank it with `neurank score`.")
    return without_empty(data, config)


def _refuse_unsupported(data: RankingSet, features: FeatureSet | None) -> None:
    if features and features.learned:
        raise UnsupportedError(
            "Learned features remember one data set's judgements, and do not carry over to "
            "test_data. Choose features without them."
        )
    if is_click_log(data):
        raise UnsupportedError(
            "test_data takes no click logs. For true grades beside clicks, see data.grades."
        )


def _shared_columns(source: RankingSet, data: RankingSet, features: FeatureSet | None) -> list[str]:
    """The columns of `source` that mean the same in the test data."""
    lacking = [name for name in source.columns if name not in data.columns]
    needed = (name for name in lacking if not (source.collection and name == "first_stage"))
    if given := [name for name in needed if not source.about(name).feature]:
        raise UnsupportedError(
            f"The test data lacks the columns {listing(given, 10)}. Add them, or leave them out "
            "with columns.drop."
        )
    if features and isinstance(features.encoder, Lsa):  # Each data set has its own dimensions.
        made = (name for name in source.columns if source.about(name).feature)
        lacking += [name for name in made if source.about(name).block]
    shared = [name for name in source.columns if name not in lacking]
    if source.columns and not shared:
        raise UnsupportedError("The two data sets have no column in common.")
    if lacking:
        log.info("Left out, as the test data has no such column: %s.", listing(lacking, 10))
    return shared


def _baselines(data: RankingSet) -> list[str]:
    return [*data.baselines, *top_names(data)]


def _with_only(data: RankingSet, columns: list[str], baselines: list[str]) -> RankingSet:
    tops = data.baseline_tops
    if tops is not None:
        tops = tops.select("query", *(name for name in baselines if name in tops))
    scores = {name: data.baselines[name] for name in baselines if name in data.baselines}
    return replace(data.select(columns), baselines=scores, baseline_tops=tops)


def _refuse_seen(source: RankingSet, roles: Roles, tested: RankingSet) -> None:
    """The same text alone may be chance, so it only gets a warning."""
    if seen := len(TrainingRows.of(source, roles).queries_in(tested)):
        raise NeurankError(
            f"{seen:,} queries of the test data also train or validate, so their figures would "
            "be too high. Remove them from one of the two data sets."
        )
    trained = _texts(source.take(((roles == Role.TRAIN) | (roles == Role.VALIDATION)).any(axis=1)))
    if repeated := _texts(tested).is_in(trained.implode()).sum():
        log.warning(
            "%s queries of the test data have the text of one that trains or validates. If they "
            "are copies, their figures are too high.",
            f"{repeated:,}",
        )


def _texts(data: RankingSet) -> pl.Series:
    if not data.collection:
        return pl.Series(dtype=pl.String)
    return same_text(data.collection.query_texts().gather(data.offsets[:-1])).drop_nulls()


@contextmanager
def _about_test_data() -> Iterator[None]:
    """Readers name their settings as those of `data`."""
    try:
        yield
    except NeurankError as error:
        kind = UnsupportedError if isinstance(error, UnsupportedError) else NeurankError
        raise kind(f"In the test data, whose settings start with test_data: {error}") from error
