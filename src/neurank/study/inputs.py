"""From a configuration to the RankingSet that a ranker sees."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from neurank.component import Component
from neurank.data.collection import VenueData
from neurank.data.join import join
from neurank.data.ranking_set import RankingSet
from neurank.errors import FileError, NeurankError, UnsupportedError
from neurank.features.feature import Feature
from neurank.features.feature_set import Block, FeatureSet, fit_transform
from neurank.io.atomic import whole_file
from neurank.study.config import Config
from neurank.study.digests import code_digest, digest, leaves, names_file, node_digest
from neurank.study.parts import build, build_features

log = logging.getLogger(__name__)


def load_data(config: Config) -> VenueData | RankingSet:
    """Read what `data=` names."""
    data: VenueData | RankingSet = build(config["data"], "data")
    return data


def output_file(config: Config) -> Path:
    """The file that a command writes, which must not be one that it reads."""
    if not config["out"]:
        raise NeurankError("out is not set. Add out=FILE.")
    out = Path(config["out"])
    for key, value in leaves(config) if out.is_file() else ():
        if names_file(key, value) and Path(value).resolve() in (
            out.resolve(),
            out.resolve().parent,
        ):
            raise FileError(out, f"Writing this could destroy the input {key}. Give another out.")
    return out


def joined(data: RankingSet, config: Config) -> RankingSet:
    """`data` with the columns of `data.join`, if that is set."""
    return join(data, config["data"]["join"]) if config["data"].get("join") else data


@dataclass(frozen=True, eq=False)
class Inputs:
    """Data that has been read, which all jobs of a sweep can share."""

    data: VenueData | RankingSet

    @cached_property
    def digest(self) -> str:
        return digest(self.data)

    def features(self, config: Config) -> FeatureSet | None:
        """The configured features, or None for data that brings its own columns."""
        if isinstance(self.data, VenueData):
            return build_features(config)
        if (name := config["options"]["features"]) != "full":
            raise UnsupportedError(
                f"features={name} needs venue data, and this data brings its own columns. "
                "Choose among them with columns.keep and columns.drop."
            )
        return None

    def matrix(
        self, config: Config, features: FeatureSet | None, cached: bool = False
    ) -> RankingSet:
        """Fit `features`, join the user's columns, and ablate."""

        def compute(name: str, feature: Feature, data: VenueData) -> Block:
            if not cached:
                return fit_transform(name, feature, data)
            node = node_digest(config["features"][name])
            key = digest(self.digest, node, code_digest("data", "features"))[:24]
            return _through_cache(Path(config["cache"], "features", key), name, feature, data)

        data = self.data
        if isinstance(data, VenueData):
            assert features is not None
            data = features.fit_transform(data, compute)
        keep, drop = (listed(config["columns"][key]) for key in ("keep", "drop"))
        return joined(data, config).ablate(keep, drop)


def listed(value: str | int | list[str] | None) -> list[str]:
    """A setting that takes one value or several, as a list."""
    return [] if value is None else value if isinstance(value, list) else [str(value)]


@dataclass(kw_only=True, eq=False)
class _Entry(Component):
    """A fitted feature and its columns."""

    feature: Feature
    block: Block


def _through_cache(stem: Path, name: str, feature: Feature, data: VenueData) -> Block:
    stem.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(stem.with_suffix(".lock")):
        try:
            return _Entry(feature=feature, block={}).restore(stem.with_suffix(".npz")).block
        except FileError:  # Absent or damaged.
            log.info("Computing %s", name)
        block = fit_transform(name, feature, data)
        with whole_file(stem.with_suffix(".npz")) as draft:
            _Entry(feature=feature, block=block).save(draft)
        return block
