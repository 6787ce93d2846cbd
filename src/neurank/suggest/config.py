"""The settings of `suggest`, `collect` and `train-descriptions`. conf/ has their defaults."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import Field

from neurank.errors import NeurankError, listing, unknown
from neurank.settings import Count, InputFile, Means, Names, listed
from neurank.study.config.overrides import key_of
from neurank.study.config.schema import Config, Node, OutputPath, ScoreConfig, Text
from neurank.suggest.formats import MAX_SUGGESTIONS
from neurank.suggest.places.area import Latitude, Longitude, Radius

SOURCES = ("overpass", "wikivoyage", "google")
CONNECTION = ("web.*", "*.endpoint", "*.delay", "wikipedia", "allow_private")
"""Settings that say how to reach a server. Where none is asked, they mislead nobody."""

Unused = Iterator[tuple[str, str]]
"""Patterns of settings that the other settings leave without effect, and the reason."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SuggestConfig(ScoreConfig):
    """conf/suggest.yaml"""

    config_name = "suggest"

    format: Literal["table", "trec2014", "trec2015"]
    top: Count
    requests: Names
    groupid: Text
    runid: Text
    profile: InputFile | None
    profile_encoding: Text
    city: Text | None
    context: Text | None
    trees: InputFile | None
    fetch: bool
    wikipedia: Text | None
    allow_private: bool
    web: Node

    def __post_init__(self) -> None:
        if self.format == "trec2014" and self.top > MAX_SUGGESTIONS:
            raise NeurankError(f"TREC 2014 takes at most {MAX_SUGGESTIONS} places. Lower top.")
        if not (self.groupid.strip() and self.runid.strip()):
            raise NeurankError("groupid and runid cannot be empty. Give each a name.")

    @property
    def fetches(self) -> bool:
        """Whether the web is read. The simulated places exist nowhere."""
        return self.fetch and self.format != "trec2015" and self.options["data"] != "demo"

    def unused(self) -> Unused:
        yield "convention", "in suggest, where equal scores follow a hash of the ids"
        yield "data.judged", "in suggest, which answers every request"
        if self.format == "trec2015":
            yield "top trees", "with format=trec2015, which lists every candidate by its id"
        if self.format == "table":
            yield "groupid runid", "without format=trec2014 or format=trec2015"
        if self.profile is None:
            yield "city context profile_encoding", "without profile=FILE"
        elif self.options["data"] == "tables":
            keys = "data.holdout* data.sample data.counts data.year data.outside_reviews"
            keys += " data.relevant_from"
            yield keys, "with a profile, for which the folder gives only items and their reviews"
        if not self.fetches:
            yield "web.* wikipedia allow_private", "as nothing is fetched"


@dataclass(frozen=True, kw_only=True)
class CollectConfig(Config):
    """conf/collect.yaml"""

    config_name = "collect"

    city: Text | None
    state: Text | None
    country: Text | None
    latitude: Latitude | None
    longitude: Longitude | None
    radius: Radius
    sources: str | Annotated[list[str], Field(min_length=1), Means("a list of sources")]
    language: Text
    overpass: Node
    wikivoyage: Node
    google: Node
    web: Node
    out: OutputPath
    cache: OutputPath | None

    def __post_init__(self) -> None:
        if odd := [name for name in listed(self.sources) if name not in SOURCES]:
            raise unknown("source", odd[0], SOURCES)
        if (self.latitude is None) != (self.longitude is None):
            raise NeurankError("Give both latitude= and longitude=, or neither.")
        if self.latitude is None and not self.city:
            raise NeurankError("Say where: give city=NAME, or latitude= and longitude=.")

    def unused(self) -> Unused:
        yield "web.concurrency", "in collect, which makes one request at a time"
        if self.latitude is not None:
            yield "country", "with latitude and longitude, as no city is looked up"
        for name in SOURCES:
            if name not in listed(self.sources):
                yield f"{name}.*", f"without {name} in sources"


@dataclass(frozen=True, kw_only=True)
class TreeShape:
    """The `tree.*` settings."""

    max_depth: Count
    min_leaf: Count


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Config):
    """conf/train_descriptions.yaml"""

    config_name = "train_descriptions"

    path: InputFile
    encoding: Text
    grammar: bool
    tree: TreeShape
    out: OutputPath


def refuse_unused(config: SuggestConfig | CollectConfig, overrides: Sequence[str]) -> None:
    """Refuse an override that would have no effect, or name it if it is about the `CONNECTION`."""
    given = [key_of(override) for override in overrides if not override.endswith("=null")]
    for patterns, reason in config.unused():
        unused = [key for key in given if _matches(key, patterns.split())]
        if refused := [key for key in unused if not _matches(key, CONNECTION)]:
            raise NeurankError(f"{refused[0]} has no effect {reason}. Leave it out.")
        if unused:
            log.warning("No effect %s: %s.", reason, listing(unused))


def _matches(key: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)
