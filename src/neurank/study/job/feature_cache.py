"""Keep each fitted feature and its columns on disk, so that a sweep computes them once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from neurank.component import Component
from neurank.cost import Costs, charge, metered, piece
from neurank.errors import FileError
from neurank.features.assembly import Block, Data
from neurank.features.embeddings.base import EmbeddingFeature
from neurank.features.feature import Feature
from neurank.features.feature_set import ENCODER, FeatureSet, fit_transform
from neurank.study.config.build import uses_encoder
from neurank.study.config.digests import code_digest, digest, settings_digest, sources_digest
from neurank.study.config.nodes import with_defaults
from neurank.study.config.schema import DataConfig

CODE_OF_FEATURES = ("io", "data", "features")

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class _Entry(Component):
    """A fitted feature, its columns, and what they cost."""

    feature: Feature
    block: Block
    costs: Costs


@dataclass(frozen=True)
class FeatureCache:
    """The features of one configuration on one data set."""

    config: DataConfig
    data_digest: str
    costs: dict[str, Costs] = field(default_factory=dict)
    """What each feature cost when it was computed, whether now or earlier."""
    digests: dict[Data, str] = field(default_factory=dict)

    def fit_transform(self, name: str, feature: Feature, data: Data) -> Block:
        """Restore `feature` and its columns, or compute them if the entry is absent or damaged."""
        key = self._key(name, feature, data)
        file = Path(self.config.cache or "", "features", f"{key}.npz")
        entry = _Entry(feature=feature, block={}, costs={})
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            try:
                entry.restore(file)
            except FileError:
                log.info("Computing features.")
                with metered(piece(f"{name} {key[:6]}")) as entry.costs:
                    entry.block = fit_transform(name, feature, data)
                entry.save(file)
        self.costs[name] = self.costs.get(name, {}) | entry.costs  # A retriever has two steps.
        return entry.block

    def charge_for(self, features: FeatureSet, columns: Sequence[str]) -> None:
        """Charge the running job for the features that it needs to have these columns."""
        for name in features.names_for(columns):
            is_used = not set(features.columns_.get(name, ())).isdisjoint(columns)
            if is_used or name in features.retrievers_:
                charge(self.costs[name])
            feature = features.features[name]
            if isinstance(feature, EmbeddingFeature) and feature.borrows:
                charge(self.costs.get(ENCODER, {}))  # A table has no such step.

    def _key(self, name: str, feature: Feature, data: Data) -> str:
        node, nodes = self.config.features.get(name), {}
        if node:
            nodes["feature"] = with_defaults(node, f"features.{name}")
        if not node or uses_encoder(node, self.config):  # The encoder has an entry of its own.
            nodes["encoder"] = with_defaults(self.config.encoder, "encoder")
        own = settings_digest(nodes, self.config), sources_digest(nodes, self.config)
        code = code_digest(*CODE_OF_FEATURES)
        # They may have been retrieved, by the encoder or by other features.
        candidates = self._candidates_digest(data)
        step = type(feature).__name__, feature.fingerprint()
        return digest(self.data_digest, candidates, own, step, code)[:24]

    def _candidates_digest(self, data: Data) -> str:
        if data not in self.digests:
            self.digests[data] = digest([one.candidates for one in data.collections])
        return self.digests[data]
