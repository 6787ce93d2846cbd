"""Build the data, the features and the ranker of a configuration."""

from dataclasses import replace
from typing import TypeVar

import yaml

from neurank.data.columns import ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, UnsupportedError, listing, unknown
from neurank.features.assembly import Data
from neurank.features.embeddings.base import EmbeddingFeature
from neurank.features.feature_set import FeatureSet
from neurank.rankers.ranker import Ranker
from neurank.study.config.composer import CONF
from neurank.study.config.nodes import build, settings_of, target_of
from neurank.study.config.schema import DataConfig, JobConfig, Node

C = TypeVar("C", bound=DataConfig)


def load_data(config: DataConfig, model_columns: ModelColumns | None = None) -> Data | RankingSet:
    """Read what `data=` names. To score, give the columns that the model was trained on."""
    return read_data(config.data, model_columns)


def read_data(node: Node, model_columns: ModelColumns | None = None) -> Data | RankingSet:
    """Call the reader of a `data` node."""
    if model_columns is not None and "model_columns" in settings_of(node, "data"):
        return build(node, "data", model_columns=model_columns)
    return build(node, "data")


def feature_nodes(config: DataConfig) -> dict[str, Node]:
    """The node of each feature, by name. A feature that is set to null is left out."""
    nodes = {k: v for k, v in config.features.items() if v is not None and k != "optional"}
    real = [name for name, node in nodes.items() if isinstance(node, dict) and "_target_" in node]
    for name in sorted(nodes.keys() - real):
        if not isinstance(nodes[name], dict):
            raise NeurankError(f"Write features.FEATURE.SETTING=VALUE, not features.{name}=.")
        raise unknown(f"feature in features={config.options.get('features')} called", name, real)
    return nodes


def of_kind(config: C, kind: type | None) -> C:
    """The configuration without the features that read another kind of collection.

    Of a table of features, the kind is `RankingSet`.
    """
    nodes = feature_nodes(config)
    others = {name for name, node in nodes.items() if not reads(node, kind)}
    if len(others) == len(nodes):
        return config
    option = config.options.get("features")
    if option != "full" and (own := _own_features(config)) and own <= others:
        raise UnsupportedError(
            f"features={option} has no effect, as what it adds is for another kind of data: "
            f"{listing(sorted(own), 3)}. Text data takes features=text, embeddings or "
            "cross_encoder, and a feature of your own for it derives from QueryFeature."
        )
    return replace(config, features={k: v for k, v in config.features.items() if k not in others})


def reads(node: Node, kind: type | None) -> bool:
    """Whether a feature is for this kind of data."""
    return kind is not None and issubclass(kind, getattr(target_of(node), "reads", kind))


def learns_from_tables(config: DataConfig) -> bool:
    """Whether a feature of the configuration works on a table that has no texts."""
    targets = map(target_of, feature_nodes(config).values())
    return any(getattr(target, "reads", None) is object for target in targets)


def _own_features(config: DataConfig) -> set[str]:
    """The features that the chosen option adds to those of the options that it builds on."""
    file = CONF / "features" / f"{config.options.get('features')}.yaml"
    if file.is_file():
        return set(yaml.safe_load(file.read_bytes())) - {"defaults", "optional"}
    nodes = feature_nodes(config)
    return {name for name, node in nodes.items() if not node["_target_"].startswith("neurank.")}


def uses_encoder(node: Node, config: DataConfig) -> bool:
    """Whether a feature works with the configuration's encoder."""
    return config.encoder in node.values() or _shares_encoder(node, config)


def build_features(config: DataConfig) -> FeatureSet:
    """The configuration's features, unfitted."""
    nodes = feature_nodes(config)
    shared = {name: node for name, node in nodes.items() if _shares_encoder(node, config)}
    nodes |= {name: node | {"encoder": None} for name, node in shared.items()}
    features = {name: build(node, f"features.{name}") for name, node in nodes.items()}
    encoder = {"encoder": build(config.encoder, "encoder")} if shared else {}
    return FeatureSet(features, config.features.get("optional", False), **encoder)


def _shares_encoder(node: Node, config: DataConfig) -> bool:
    target = target_of(node)
    is_embedding = isinstance(target, type) and issubclass(target, EmbeddingFeature)
    return is_embedding and node.get("encoder") in (None, config.encoder)


def lightning_nodes(config: JobConfig) -> dict[str, Node]:
    """The `trainer` and `callbacks` that are set, as far as the ranker takes them."""
    taken = settings_of(config.ranker, "ranker")
    callbacks = {name: node for name, node in config.callbacks.items() if node is not None}
    for name, node in callbacks.items():
        if not (isinstance(node, dict) and "_target_" in node):
            raise NeurankError(
                f"There is no callback called {name}. Choose it with callbacks={name}, "
                f"or give callbacks.{name}._target_."
            )
    nodes = {"trainer": config.trainer, "callbacks": callbacks}
    return {group: node for group, node in nodes.items() if node and group in taken}


def build_ranker(config: JobConfig) -> Ranker:
    """The configuration's ranker, unfitted, with what it takes from the top level."""
    shared = {"metric": config.metric, "seed": config.seed, "threads": config.threads}
    node: Node = {k: v for k, v in shared.items() if v is not None} | config.ranker
    for group, settings in lightning_nodes(config).items():
        node[group] = (node.get(group) or {}) | settings
    ranker: Ranker = build(node, "ranker")
    return ranker
