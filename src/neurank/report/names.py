"""Short, unique names for configurations, made of what tells them apart."""

import json
from collections.abc import Iterable, Sequence

from neurank.results.selection import grouped
from neurank.results.store import StoredJob
from neurank.results.summary import Summary

OPTIONS = ("features", "ranker", "encoder")
OWN_COLUMNS = "given"


def spelled(value: object) -> str:
    """A setting's value as it is typed on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(spelled, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def choices(summary: Summary) -> dict[str, str]:
    """What the user chose for a job, less its seeds and the data set's name."""
    options = {key: value for key, value in summary.settings.items() if key in OPTIONS}
    chosen = options | summary.overrides
    return {
        key: spelled(value)
        for key, value in chosen.items()
        if key not in summary.seeds and key != "data.name"
    }


def varying(summaries: Iterable[Summary]) -> list[str]:
    """The keys on which the jobs' choices differ."""
    chosen = [choices(summary) for summary in summaries]
    keys = dict.fromkeys(key for each in chosen for key in each)
    return [key for key in keys if len({each.get(key) for each in chosen}) > 1]


def shared(summaries: Sequence[Summary], named: Iterable[str]) -> list[str]:
    """The choices that all the jobs share and that their names, made of `named`, leave out."""
    skipped = {"ranker", *named}
    return [
        f"{key}={value}"
        for key, value in choices(summaries[0]).items()
        if key not in skipped and (key, value) != ("features", OWN_COLUMNS)
    ]


def shortened(keys: Iterable[str]) -> dict[str, str]:
    """Each dotted key's last part, or the whole key where two keys end alike."""
    endings = grouped(keys, lambda key: key.rpartition(".")[2])
    return {
        key: ending if len(alike) == 1 else key
        for ending, alike in endings.items()
        for key in alike
    }


def names(jobs: Sequence[StoredJob], keys: Sequence[str]) -> dict[str, str]:
    """A name such as `full/listnet dropout=0.2` for each configuration digest, made of `keys`."""
    short = shortened(keys)
    wanted = {}
    for job in jobs:
        chosen = choices(job.summary)
        features, ranker = chosen.pop("features"), chosen.pop("ranker")
        head = f"{features}/{ranker}" if "features" in keys and features != OWN_COLUMNS else ranker
        tail = [f"{short[key]}={chosen[key]}" for key in keys if key in chosen]
        name = " ".join([head, *tail])
        name = name.replace(f"{ranker} {ranker}=", f"{ranker}=")
        wanted[job.summary.configuration] = job.name or name
    # Two configurations share their choices when a default changed between their runs.
    return {
        digest: name if len(digests) == 1 else f"{name} #{digest[:6]}"
        for name, digests in grouped(wanted, wanted.__getitem__).items()
        for digest in digests
    }


def answers_to(summary: Summary, words: str) -> bool:
    """Whether every word is one of the job's option names or `key=value` settings."""
    features, ranker = summary.features, summary.ranker
    known = {features, ranker, f"{features}/{ranker}"}
    for key, value in summary.settings.items():
        known |= {f"{name}={spelled(value)}" for name in (key, key.rpartition(".")[2])}
    return bool(words.split()) and known.issuperset(words.split())
