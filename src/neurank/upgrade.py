"""The format of stored jobs and models, and how those of earlier releases are read.

An old job opens, reports and scores as it did. Its rerun uses today's code, and today's defaults
for the settings that it does not name.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

FORMAT = 3

MOVED_CLASSES = {
    "neurank.data.table_folder.Columns": "neurank.data.tables.folder.ColumnNames",
    "neurank.data.table_folder.Files": "neurank.data.tables.folder.FileNames",
    "neurank.data.trec2014.read_trec2014": "neurank.data.trec.profiles2014.read_trec2014",
    "neurank.features.embeddings.lsa.Lsa": "neurank.features.embeddings.encoders.lsa.Lsa",
    "neurank.features.embeddings.sentence_transformer.SentenceTransformerEncoder": (
        "neurank.features.embeddings.encoders.sentence_transformer.SentenceTransformerEncoder"
    ),
    "neurank.features.embeddings.vectors.VenueVectors": (
        "neurank.features.embeddings.encoders.vectors.VenueVectors"
    ),
    "neurank.features.embeddings.word_vectors.WordVectors": (
        "neurank.features.embeddings.encoders.word_vectors.WordVectors"
    ),
    "neurank.rankers.adarank.AdaRank": "neurank.rankers.linear.adarank.AdaRank",
    "neurank.rankers.coordinate_ascent.CoordinateAscent": (
        "neurank.rankers.linear.coordinate_ascent.CoordinateAscent"
    ),
    "neurank.rankers.interpolation.Interpolation": (
        "neurank.rankers.linear.interpolation.Interpolation"
    ),
    "neurank.rankers.svr.Svr": "neurank.rankers.linear.svr.Svr",
    "neurank.study.tracking.to_mlflow": "neurank.study.loggers.MLflow",
    "neurank.study.tracking.to_tensorboard": "neurank.study.loggers.TensorBoard",
}
"""Each `_target_` that a stored `config.yaml` may hold, with the one that `conf/` names today."""

DROPPED_SETTINGS: dict[str, tuple[str, ...]] = {
    "Holdout": ("training_negatives",),
    "MLflow": ("_partial_",),
    "NeuralRanker": ("reuse_noise",),
    "TensorBoard": ("_partial_",),
}
"""For a class, by its name today, the stored settings that it no longer takes."""

FORMER_FEATURES = {
    "item_neighbours": "neurank.features.collaborative.neighbours.ItemNeighbours",
    "user_neighbours": "neurank.features.collaborative.neighbours.UserNeighbours",
    "implicit_als": "neurank.features.collaborative.factors.ImplicitAls",
    "biased_factors": "neurank.features.collaborative.factors.BiasedFactors",
    "recent_popularity": "neurank.features.collaborative.recency.RecentPopularity",
    "latest_items": "neurank.features.collaborative.recency.LatestItems",
    "latest_short": "neurank.features.collaborative.recency.LatestItemsShort",
    "latest_long": "neurank.features.collaborative.recency.LatestItemsLong",
}
"""What `features=collaborative` had in format 2. A stored job has them whatever its option."""


def upgraded_config(node: Any) -> Any:
    """A stored `config.yaml`, or any part of it, with today's classes and their settings."""
    if isinstance(node, list):
        return [upgraded_config(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {name: upgraded_config(value) for name, value in node.items()}
    if not str(node.get("_target_")).startswith("neurank."):
        return node
    if "reuse_noise" in node:  # A network of format 2, whose defaults these were for any scorer.
        node = {k: v for k, v in node.items() if (k, v) not in (("heads", 2), ("dropout", 0))}
    target = MOVED_CLASSES.get(node["_target_"], node["_target_"])
    return upgraded_settings(node, [target.rpartition(".")[2]]) | {"_target_": target}


def upgraded_settings(settings: Mapping[str, Any], class_names: Iterable[str]) -> dict[str, Any]:
    """Stored settings without those that one of the named classes has dropped."""
    dropped = {setting for name in class_names for setting in DROPPED_SETTINGS.get(name, ())}
    return {name: value for name, value in settings.items() if name not in dropped}


def upgraded_summary(values: dict[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """A `metrics.json` of format 1 with the keys that it lacks. `config` is its `config.yaml`."""
    settings = values["settings"] | {"seed": values["seed"]}
    path = config["data"].get("path")
    is_named_by_path = path and Path(path).name == values["data"]
    return values | {
        "seeds": {key: value for key, value in settings.items() if key.endswith("seed")},
        "data_path": path if is_named_by_path else None,
        "fair_validation": values["trials"] < 2 and not _stopped_on_validation(values),
    }


def _stopped_on_validation(values: Mapping[str, Any]) -> bool:
    ranker, settings = values["ranker"], values["settings"]
    if ranker in ("linear", "svr", "interpolation", "column"):
        return False
    if ranker in ("mart", "lambdamart", "random_forest"):
        return bool(settings.get("ranker.early_stopping_round", ranker != "random_forest"))
    return bool(settings.get("ranker.stop_on") != "held_out")
