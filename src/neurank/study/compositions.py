"""Compose once for all jobs that differ only in numbers, such as their seeds.

Hydra reads and merges every file for each job, which takes longer than a fast ranker's fit.
"""

import re
from collections.abc import Sequence
from copy import deepcopy

import hydra
from omegaconf import DictConfig, OmegaConf

from neurank.study.overrides import key_of, parse


class Compositions:
    """What Hydra has composed from one set of folders."""

    def __init__(self) -> None:
        self._models: dict[tuple[str, ...], DictConfig] = {}

    def compose(self, name: str, overrides: Sequence[str]) -> DictConfig:
        """As `hydra.compose`, with the `hydra` node. Hydra must be running."""
        numbers = {
            text: number
            for place, text in enumerate(overrides)
            if (number := _number(text)) is not None and _is_last(text, overrides[place + 1 :])
        }
        shape = (name, *(text.partition("=")[0] if text in numbers else text for text in overrides))
        if shape in self._models:
            config = deepcopy(self._models[shape])
            for text, number in numbers.items():
                OmegaConf.update(config, key_of(text), number)
            config.hydra.overrides.task = [t for t in overrides if not re.match(r"\W*hydra\b", t)]
            return config
        config = hydra.compose(name, list(overrides), return_hydra_config=True)
        own = {key: value for key, value in config.items_ex(resolve=False) if key != "hydra"}
        quotes_overrides = re.search(r"hydra[:.](job|overrides)", repr(own))
        if numbers and not quotes_overrides:
            self._models[shape] = deepcopy(config)
        return config


def _number(override: str) -> float | None:
    """The number that an override sets, outside the `hydra` node."""
    match = re.fullmatch(r"(?:\+\+)?(?!hydra\b)[\w.]+=([-+.\deE_]+)", override)
    value = parsed.value() if match and (parsed := parse(match[1])) else None
    return value if isinstance(value, int | float) else None


def _is_last(override: str, later: Sequence[str]) -> bool:
    """Whether no `later` override may replace its value."""
    key = f"{key_of(override)}."
    others = (f"{key_of(text)}." for text in later)
    return not any(key.startswith(other) or other.startswith(key) for other in others)
