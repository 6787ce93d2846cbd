"""The values that training chose for a ranker's settings, as a job's `config.yaml` shows them.

They stand under `chosen`: one value where a preset gave every fold the same, and otherwise a list
with a value per fold. The single values also stand under `ranker`, in place of null. Those
of a ranker that another one holds have dotted keys, such as `base.noise`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from neurank.study.config.schema import Node

Settings = Mapping[str, Any]


def with_chosen(config: Node, recipes: Sequence[Settings], tuned: Sequence[Settings]) -> Node:
    """A job's configuration, with what each fold's preset and each fold's search chose."""
    ranker, chosen = dict(config["ranker"]), {}
    searched = {name for values in tuned for name in values}
    held = {name for recipe in recipes for name in recipe if "." in name}
    for name in (*ranker, *sorted(searched - ranker.keys()), *sorted(held)):
        used = [
            found.get(name, recipe.get(name, ranker.get(name)))
            for recipe, found in zip(recipes, tuned, strict=True)
        ]
        if name not in searched and all(value == ranker.get(name) for value in used):
            continue
        is_constant = name not in searched and used.count(used[0]) == len(used)
        if is_constant and name in held:
            chosen[name] = used[0]
        elif is_constant and ranker[name] is None:
            ranker[name] = chosen[name] = used[0]
        else:
            chosen[name] = used
    return config | {"ranker": ranker, "chosen": chosen} if chosen else config


def without_chosen(stored: Node) -> Node:
    """The configuration as it was given, so that a rerun chooses again. An edited value stays."""
    config = dict(stored)
    chosen = config.pop("chosen", {})
    unset = [name for name, value in stored["ranker"].items() if chosen.get(name) == value]
    return config | {"ranker": stored["ranker"] | dict.fromkeys(unset)}
