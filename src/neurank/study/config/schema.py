"""The types of the commands' configurations. Their defaults are in `conf/`."""

import inspect
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, is_dataclass
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from omegaconf import MISSING
from pydantic import Field

from neurank.errors import NeurankError, unknown
from neurank.settings import (
    Count,
    InputFile,
    Means,
    Name,
    Names,
    Positive,
    PositiveShare,
    Seed,
    Unhashed,
    Whole,
    declared,
)

T = TypeVar("T")

VERBATIM = object()
"""Marks a type whose overrides are taken as typed, with no need for Hydra's quotes."""

Text = Annotated[str, VERBATIM]
OutputPath = Unhashed[Annotated[Text, Means("a path")]]
"""Where a command writes."""
Node = dict[str, Any]
"""The settings of a part, with the `_target_` that takes them."""
SmallSeed = Annotated[Seed, Field(lt=2**31), Means("a whole number from 0 to 2147483647")]

GROUPS = ("data", "features", "encoder", "ranker")
"""The config groups whose options name a job and its model."""
LIGHTNING_GROUPS = ("trainer", "callbacks")
OPTIONAL_GROUPS = (*LIGHTNING_GROUPS, "logger", "experiment", "test_data")
TEST_DATA_GROUP = "data@test_data"
"""What Hydra calls `test_data`, whose options are those of `data`."""


@dataclass(frozen=True, kw_only=True)
class Config:
    """A command's resolved and checked configuration."""

    config_name: ClassVar[str]
    """The name of the command's YAML file."""
    checked_by_model: ClassVar[tuple[str, ...]] = ()
    """Keys whose overrides the command compares with what a model was trained with."""

    options: Unhashed[dict[str, str]] = field(default_factory=dict)
    """The chosen option of each config group."""

    def as_dict(self) -> dict[str, Any]:
        """A copy made of plain values."""
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class ColumnsConfig:
    """The columns to keep and to drop, and the one to show as a baseline."""

    keep: Names = None
    drop: Names = None
    first_stage: Name | None = None


@dataclass(frozen=True, kw_only=True)
class DataConfig(Config):
    """What decides the feature matrix: the configuration of `neurank features`."""

    config_name = "matrix"

    data: Node
    features: Node
    encoder: Node
    columns: ColumnsConfig
    out: OutputPath | None = None
    cache: OutputPath | None


@dataclass(frozen=True, kw_only=True)
class ScoreConfig(DataConfig):
    """The configuration of `neurank score`."""

    config_name = "score"
    checked_by_model = ("ranker", "split", "tune", "metric", "metrics", "importance")

    model: InputFile
    fold: int | None = None
    trained_on: Text | None = None
    baseline: Text | None = None
    convention: str


@dataclass(frozen=True, kw_only=True)
class SplitConfig:
    """How the queries are divided into folds."""

    kind: Literal["people", "time"] | None = None
    folds: int | str | None = None
    seed: SmallSeed
    train_share: PositiveShare | None = None


@dataclass(frozen=True, kw_only=True)
class TuneConfig:
    """The tuning budget per fold, which makes it true, and the settings to try after it."""

    trials: Whole
    seconds: Positive | None = None
    then: Node = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.trials or self.seconds)


@dataclass(frozen=True, kw_only=True)
class JobConfig(DataConfig):
    """The configuration of one job of `neurank run`."""

    config_name = "config"

    out: OutputPath = field()
    cache: OutputPath
    test_data: Node = field(default_factory=dict)
    ranker: Node
    trainer: Node = field(default_factory=dict)
    callbacks: Node = field(default_factory=dict)
    logger: Unhashed[Node] = field(default_factory=dict)
    metric: str
    metrics: Names = None
    convention: str
    seed: SmallSeed
    split: SplitConfig
    tune: TuneConfig
    importance: bool
    skip_empty: bool = False
    ablate: Unhashed[Names] = None
    without_personal: Unhashed[bool] = True
    threads: Unhashed[Count | None] = None


def from_values(schema: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Fill the dataclass `schema`. A key that is unknown, absent or of a wrong type is refused."""
    owner: type = schema
    settings, fields = declared(owner), dict(values)
    for name in sorted(values.keys() - settings.keys()):
        known = (prefix + name for name in settings if name != "options")
        raise unknown("setting", prefix + name, known)
    for name, setting in settings.items():
        key, value = prefix + name, values.get(name)
        if name not in values:
            if setting.default is inspect.Parameter.empty:
                raise NeurankError(f"{key} is needed, and cannot be removed.")
        elif isinstance(setting.hint, type) and is_dataclass(setting.hint):
            if not isinstance(value, Mapping | None):
                raise NeurankError(f"{key} is a group of settings. Write {key}.NAME=VALUE.")
            fields[name] = from_values(setting.hint, value or {}, f"{key}.")
        elif value != MISSING:
            setting.check(key, value)
    return schema(**fields)


def listed(value: Any) -> list[Any]:
    """A setting that takes one value or several, as a list."""
    return [] if value is None else value if isinstance(value, list) else [str(value)]
