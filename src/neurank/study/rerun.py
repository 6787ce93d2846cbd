"""Run a stored job again, wherever the classes that it used live today."""

from collections.abc import Callable
from typing import Any

from neurank.study.nodes import settings_of
from neurank.study.schema import GROUPS, Node

LOGGERS = ("tensorboard", "mlflow", "wandb")


def updated_config(stored: Node, today: Callable[..., Node]) -> Node:
    """A job's `config.yaml` as a primary config of this release.

    A stored `_target_` is an import path of the release that wrote it. The name of an option is
    stable, so the option says which class to use and the job supplies only the settings.

    Args:
        stored: The content of `config.yaml`.
        today: Gives the unresolved configuration for some overrides.
    """
    chosen = [f"{group}={option}" for group, option in stored["options"].items()]
    defaults = today(*chosen)
    if "callbacks" not in stored:  # Release 0.1.0 also stored added keys, which had no effect.
        stored = {key: stored[key] for key in (*defaults, "options") if key in stored}
        stored.pop("trainer", None)
    config = {key: _filled(stored.get(key, value), value) for key, value in defaults.items()}
    config = stored | {key: value for key, value in config.items() if key not in GROUPS}
    for group in GROUPS:
        config[group] = _with_current_targets(stored.get(group, {}), defaults[group])
    ranker = config["ranker"]
    if str(ranker.get("_target_")).startswith("neurank.") and "preset" in settings_of(ranker, ""):
        # What networks and trees had before there were presets.
        if "preset" not in ranker and "scorer" in settings_of(ranker, ""):
            ranker |= {"preset": "plain", "reuse_noise": False}
        if "preset" not in ranker and stored["options"]["ranker"] == "random_forest":
            ranker.setdefault("boosting", "rf")  # LightGBM then grows it.
        ranker.setdefault("preset", "ranklib")
    holdout = config["data"].get("holdout")
    if isinstance(holdout, dict) and holdout.get("negatives"):
        holdout.setdefault("cold_items", True)  # As it was before it could be chosen.
    for name, node in stored.get("features", {}).items():
        if isinstance(node, dict) and "encoder" in node:
            option = defaults["features"].get(name) or {}
            config["features"][name] = _with_encoder(
                config["features"][name], option, stored, config
            )
    config["logger"] = _current_logger(stored.get("logger") or {}, today)
    return {
        "defaults": ["_self_", *({g: None} for g in ("trainer", "callbacks", "logger"))]
    } | config


def _filled(stored: Any, default: Any) -> Any:
    """A group such as `split`, with the settings that were added since the job was stored."""
    return default | stored if isinstance(stored, dict) and isinstance(default, dict) else stored


def _with_current_targets(stored: Any, option: Any) -> Any:
    if not (isinstance(stored, dict) and isinstance(option, dict)):
        return stored
    node = {name: _with_current_targets(value, option.get(name)) for name, value in stored.items()}
    is_ours = str(stored.get("_target_")).startswith("neurank.")
    return node | {"_target_": option["_target_"]} if is_ours and "_target_" in option else node


def _with_encoder(feature: Node, option: Node, stored: Node, config: Node) -> Node:
    """A feature whose stored copy of the job's encoder gives way to that encoder."""
    others = {name: value for name, value in feature.items() if name != "encoder"}
    if feature["encoder"] == stored["encoder"]:
        return others | ({"encoder": "${encoder}"} if "encoder" in option else {})
    if (feature["encoder"] or {}).get("_target_") == stored["encoder"]["_target_"]:
        return others | {"encoder": _with_current_targets(feature["encoder"], config["encoder"])}
    return feature


def _current_logger(stored: Node, today: Callable[..., Node]) -> Node:
    """Today's option for the same tracker, with the stored server if there is one."""
    target = stored.get("_target_", "")
    for name in LOGGERS if target.startswith("neurank.") else ():
        if name in target.lower():
            option: Node = today(f"logger={name}")["logger"]
            places = ("_target_", "_partial_", "folder")
            return option | {key: value for key, value in stored.items() if key not in places}
    return stored
