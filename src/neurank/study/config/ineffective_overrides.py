"""Refuse overrides that no job would act on."""

import inspect
from collections.abc import Iterable, Sequence
from typing import get_args

from neurank.data.collection import Collection, VenueData
from neurank.data.ranking_set import RankingSet
from neurank.data.text.collection import TextCollection
from neurank.data.text.text_data import TextData
from neurank.errors import NeurankError, UnsupportedError
from neurank.study.config.nodes import settings_of, target_of
from neurank.study.config.overrides import key_of
from neurank.study.config.schema import LIGHTNING_GROUPS, DataConfig, JobConfig

PER_MEMBER = ("ranker.loss", "ranker.bins", "ranker.noise", "ranker.input_dropout")
CONDITIONAL = ("features", "encoder", *LIGHTNING_GROUPS, "tune", "ranker.space", *PER_MEMBER)
"""The keys whose effect depends on the rest of the configuration."""
OWN_COLUMNS = "this data brings its own columns. Choose among them with columns.keep."


def refuse_unused(jobs: Iterable[tuple[DataConfig, Sequence[str]]], given: Sequence[str]) -> None:
    """Raise a `NeurankError` if one of the overrides `given` has an effect on none of the jobs.

    Args:
        jobs: Each job's configuration and overrides. They are read only as far as is needed.
        given: The overrides that the user typed.
    """
    keys = (key for key in map(key_of, given) if key != "features")
    pending = {key: "" for key in keys if _group(key)}
    for config, overrides in jobs if pending else ():
        try:
            reasons = {key: _reason(key, config, overrides) for key in pending}
        except NeurankError:  # The job will fail with this error, which must not stop the others.
            continue
        pending = {key: pending[key] or reason for key, reason in reasons.items() if reason}
        if not pending:
            return
    for key, reason in pending.items():
        if reason:
            raise NeurankError(f"{key} has no effect: {reason}")


def refuse_unused_features(config: DataConfig, overrides: Sequence[str]) -> None:
    """For a table whose reader did not declare, by its return type, that it gives one."""
    for key in map(key_of, overrides) if not _reads_table(config) else ():
        if key != "features" and _group(key) in ("features", "encoder"):
            raise UnsupportedError(f"{key} has no effect: {OWN_COLUMNS}")


def _reads_table(config: DataConfig) -> bool:
    returned = inspect.signature(target_of(config.data)).return_annotation
    if RankingSet in get_args(returned):  # A frame, which may have texts.
        return not (config.data.get("query_text") or config.data.get("queries"))
    return returned in (RankingSet, "RankingSet")


def _kind(config: DataConfig) -> type | None:
    """The class of the collection that the reader gives, if its return type tells."""
    if _reads_table(config):
        return RankingSet
    returned = inspect.signature(target_of(config.data)).return_annotation
    if TextData in (returned, *get_args(returned)):
        return TextCollection
    return Collection if returned is VenueData else None


def _group(key: str) -> str | None:
    return next((group for group in CONDITIONAL if f"{key}.".startswith(f"{group}.")), None)


def _reason(key: str, config: DataConfig, overrides: Sequence[str]) -> str | None:
    """Why the override of `key` has no effect on this job, if it has none."""
    if _group(key) in PER_MEMBER:
        return _too_few_members(key, config) if isinstance(config, JobConfig) else None
    # These load scikit-learn, which a sweep's workers would have to wait for.
    from neurank.study.config.build import feature_nodes, learns_from_tables, of_kind, uses_encoder
    from neurank.study.config.identity import search_space

    group, ranker = _group(key), f"ranker={config.options.get('ranker')}"
    if group in ("features", "encoder"):
        if _reads_table(config) and (group == "encoder" or not learns_from_tables(config)):
            return OWN_COLUMNS
        nodes, used = feature_nodes(config), feature_nodes(of_kind(config, _kind(config)))
        if group == "features" and (name := key.split(".")[1]) in nodes.keys() - used.keys():
            return f"{name} is a feature of another kind of data. Leave it out."
        if group == "encoder" and not any(uses_encoder(node, config) for node in used.values()):
            return "no feature uses the encoder. Add features=embeddings."
    elif isinstance(config, JobConfig):
        if group in LIGHTNING_GROUPS:
            if getattr(config, group) and group not in settings_of(config.ranker, "ranker"):
                return f"{ranker} is not trained by Lightning. Leave it out."
        elif group == "ranker.space" and not config.tune:
            return "nothing is searched. Add tune.trials=N."
        elif group == "tune" and config.tune and not search_space(config, map(key_of, overrides)):
            return f"{ranker} has nothing to search. Add ranker.NAME='interval(LOW,HIGH)'."
    return None


def _too_few_members(key: str, config: JobConfig) -> str | None:
    """A network would pass over the values for which its ensemble has no member."""
    values = config.ranker.get(key.removeprefix("ranker."))
    searched = {**(config.ranker.get("space") or {}), **config.tune.then}
    if not isinstance(values, list) or searched.get("ensemble") is not None:
        return None
    from neurank.rankers.neural.ranker import NeuralRanker

    target = target_of(config.ranker)
    if not (inspect.isclass(target) and issubclass(target, NeuralRanker)):
        return None
    members = config.ranker.get("ensemble", target.ensemble)
    if members not in range(1, len(values)):
        return None
    return (
        f"its {len(values)} values are one for each member, and ranker.ensemble is {members}. "
        f"Add ranker.ensemble={len(values)}, or sweep with -m {key}=A,B."
    )
