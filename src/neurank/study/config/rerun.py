"""Turn a stored job's `config.yaml` into the primary config of a new run.

The file holds resolved values. What followed `out`, `cache` or `encoder` is made to follow them
again, so that overriding one of them acts as it does in any other run.
"""

from collections.abc import Collection, Iterator

from omegaconf import OmegaConf

from neurank.settings import SettingRole
from neurank.study.config.chosen_settings import without_chosen
from neurank.study.config.nodes import Leaf, leaves
from neurank.study.config.schema import GROUPS, LIGHTNING_GROUPS, Node
from neurank.upgrade import upgraded_config

REPLACEABLE = (*LIGHTNING_GROUPS, "logger")
"""The groups of which a rerun may choose another option."""
PATH_NAMES = ("dir", "path", "folder", "cache")
"""How the names of settings end that may be `out` or `cache` itself."""


def rerun_config(stored: Node, defaults: Node, overridden: Collection[str]) -> Node:
    """The primary config that runs a job again.

    Args:
        stored: The content of the job's `config.yaml`.
        defaults: The content of `conf/config.yaml`, for the settings that the job does not name.
        overridden: The keys of the overrides. An option of `logger`, say, replaces the stored one.
    """
    config = OmegaConf.create(defaults | dict.fromkeys(REPLACEABLE, Node()))
    config.defaults = ["_self_", *({group: None} for group in REPLACEABLE)]
    stored = without_chosen(upgraded_config(stored))
    replaced = set(overridden).intersection(REPLACEABLE)
    stored = {key: value for key, value in stored.items() if key not in replaced}
    config.merge_with(stored)

    for leaf in _outputs(stored):
        for folder in ("cache", "out"):
            if leaf.key != folder and _lies_in(leaf, stored[folder]):
                rest = leaf.value.removeprefix(stored[folder])
                OmegaConf.update(config, leaf.key, f"${{{folder}}}{rest}")
                break
    for name, feature in stored["features"].items():
        if isinstance(feature, dict) and feature.get("encoder") == stored["encoder"]:
            config.features[name].encoder = "${encoder}"
    return dict(OmegaConf.to_container(config))  # type: ignore[arg-type]


def _outputs(stored: Node) -> Iterator[Leaf]:
    """The settings that may say where a job writes. An input stays where it is."""
    yield Leaf("cache", stored["cache"])
    yield from leaves(stored.get("logger", {}), "logger")
    for group in (*GROUPS, *LIGHTNING_GROUPS):
        for leaf in leaves(stored.get(group, {}), group):
            is_cached = str(leaf.value).startswith(f"{stored['out']}/.cache/")
            is_output = is_cached or group not in GROUPS
            if leaf.role is SettingRole.UNHASHED or (leaf.role is None and is_output):
                yield leaf


def _lies_in(leaf: Leaf, folder: str) -> bool:
    if leaf.value == folder:  # `out=gpu` makes no path of `trainer.accelerator`.
        return leaf.key.endswith(PATH_NAMES)
    return isinstance(leaf.value, str) and leaf.value.startswith(f"{folder}/")
