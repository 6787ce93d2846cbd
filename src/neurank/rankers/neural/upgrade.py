"""Read a neural model that was saved in an earlier layout."""

from typing import Any

import numpy as np

from neurank.rankers.neural.own_code import SCORER_SETTINGS


def upgraded(contents: dict[str, Any]) -> dict[str, Any]:
    """The contents of a saved `NeuralRanker`, with settings and state as they are saved today."""
    if "statistics_" not in contents["state"]:
        contents = _with_separate_members(contents)
    if "bins_" not in contents["state"]:
        contents = _with_bins_per_member(contents)
    return contents


def _with_bins_per_member(contents: dict[str, Any]) -> dict[str, Any]:
    """The members shared their bins, and counted equally."""
    state = dict(contents["state"])
    statistics, members = dict(state["statistics_"]), len(state["weights_"])
    bins = {"table": statistics.pop("bins")} if "bins" in statistics else {}
    state |= {"statistics_": statistics, "bins_": [bins] * members, "factors_": np.ones(members)}
    return contents | {"state": state}


def _with_separate_members(contents: dict[str, Any]) -> dict[str, Any]:
    """From format 1 or 2."""
    settings, state = dict(contents["settings"]), dict(contents["state"])
    if "preset" not in settings:  # Format 1.
        settings |= {"preset": "plain", "ranks": False}
        state |= {"encoding_": {}, "recipe_": {key: settings[key] for key in ("width", "layers")}}

    statistics = state.pop("transform_") | state.pop("encoding_")
    statistics["transform"] = statistics.pop("kind")
    recipe = {key: value for key, value in state["recipe_"].items() if key != "reuse_noise"}
    recipe |= {key: settings[key] for key in ("heads", "dropout")}
    own_scorer = "scorer" not in settings  # Code is not saved.
    if own_scorer:  # These did not reach it.
        settings |= dict.fromkeys(SCORER_SETTINGS)
        recipe |= dict.fromkeys(SCORER_SETTINGS)

    # The members' weights were stacked, and a scorer had a prefix only beside other parts.
    embedded = statistics.get("categories") and settings["embedding"]
    has_vectors = statistics.get("query_blocks") and statistics["document_blocks"]
    prefix = "" if embedded or (has_vectors and settings["interaction"]) else "scorer."
    weights: list[dict[str, Any]] = [{} for _ in state["best_epochs_"]]
    for name, stacked in state["weights_"].items():
        renamed = name if own_scorer else name.replace("encoder.", "hidden.")
        for index, member in enumerate(weights):
            member[prefix + renamed] = stacked[index, ...]
    state |= {"statistics_": statistics, "recipe_": recipe, "weights_": weights}
    return contents | {"settings": settings, "state": state}
