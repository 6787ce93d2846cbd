"""The settings under `hydra`: which of them act, and the callbacks that they name."""

import logging
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import hydra
from omegaconf import DictConfig, OmegaConf

from neurank.errors import NeurankError
from neurank.study.config.composer import QUIET, Composer
from neurank.study.config.nodes import build, leaves
from neurank.study.config.overrides import key_of
from neurank.study.config.schema import JobConfig

ACTING = (
    *(
        "launcher.",
        "callbacks.",
        "sweeper.params.",
        "mode.",
        "searchpath.",
        "runtime.",
        "overrides.",
    ),
    *("job.name.", "job.config", "job.override_dirname.", "job.env_set.", "job.env_copy."),
)
REMEDIES = {
    "sweeper": "To search for settings, use tune.trials=N, which tunes inside each fold. "
    "A sweeper would tune on queries that later test.",
    "run": "Name the result folder with out=DIR.",
    "sweep": "Name the result folder with out=DIR.",
    "searchpath": "Add a folder of options with --config-dir DIR.",
}

log = logging.getLogger(__name__)


def check_overrides(overrides: Sequence[str]) -> None:
    """Refuse what must not reach Hydra, such as a sweeper whose plugin may not be installed."""
    for text in overrides:
        if key_of(text) == "hydra.searchpath":
            raise _no_effect("searchpath")
        if key_of(text) == "hydra/sweeper" and not text.endswith("=basic"):
            raise _no_effect("sweeper")


def check_node(config: DictConfig) -> None:
    """Refuse a setting under `hydra` that has no effect on neurank. Hydra must be running."""
    defaults = _defaults()
    for key, value in _settings(config).items():
        is_default = defaults.get(key) == value or (key, value) == ("job.chdir", False)
        if not is_default and not f"{key}.".startswith(ACTING):
            raise _no_effect(key)


@dataclass(frozen=True)
class Callbacks:
    """Sends Hydra's events to the objects under `hydra.callbacks`. Launchers call it too."""

    composer: Composer[JobConfig]
    callbacks: list[Any]

    @classmethod
    def of(cls, config: DictConfig, composer: Composer[JobConfig]) -> "Callbacks":
        nodes: Any = OmegaConf.to_container(config.hydra.callbacks, resolve=True)
        built = (build(node, f"hydra.callbacks.{name}") for name, node in nodes.items())
        return cls(composer, [callback for callback in built if callback is not None])

    def __getattr__(self, event: str) -> Any:
        if not event.startswith("on_"):
            raise AttributeError(event)
        return partial(self._notify, event)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker can unpickle a user's callback only once it knows their folders.
        return _unpickled, (self.composer, pickle.dumps(self.callbacks))

    def _notify(self, event: str, **arguments: Any) -> None:
        for callback in self.callbacks[:: -1 if event.endswith("_end") else 1]:
            try:
                if hasattr(callback, event):
                    getattr(callback, event)(**arguments)
            except Exception as error:  # As in Hydra, a callback cannot fail a job.
                log.warning("%s.%s raised %r", type(callback).__name__, event, error)


def _unpickled(composer: Composer[JobConfig], callbacks: bytes) -> Callbacks:
    composer.make_importable()
    return Callbacks(composer, pickle.loads(callbacks))


@cache
def _defaults() -> dict[str, Any]:
    config = hydra.compose(None, list(QUIET), return_hydra_config=True)
    return _settings(config)


def _settings(config: DictConfig) -> dict[str, Any]:
    """The settings under `hydra` by dotted key, but for the groups that act as a whole."""
    node: Any = OmegaConf.to_container(config.hydra)
    doubtful = {name: value for name, value in node.items() if f"{name}." not in ACTING}
    return {leaf.key: leaf.value for leaf in leaves(doubtful)}


def _no_effect(key: str) -> NeurankError:
    remedy = REMEDIES.get(key.partition(".")[0], "Leave it out.")
    return NeurankError(f"neurank does not use hydra.{key}. {remedy}")
