"""A job's summary: its figures and what produced them. It is stored as `metrics.json`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from neurank.data.ranking_set import LabelScale
from neurank.results.job_files import MODULES
from neurank.upgrade import FORMAT

NOT_A_DIFFERENCE = ("data.name", "metrics", "importance", "columns.first_stage")
"""Settings that, like seeds, do not make a job another configuration."""
TRAIN_SHARE = "split.train_share"

MetricMeans = dict[str, float]
"""Each metric's mean over queries."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Summary(Mapping[str, Any]):
    """The keys of `metrics.json` as attributes; docs/results.md describes each.

    It is also a read-only mapping, so `summary["test"]` is `summary.test`.
    """

    format: int = FORMAT
    data: str
    data_path: str | None = None
    """Where the data lay, unless the user named the data set or it has no file."""
    simulated: bool = False
    features: str
    ranker: str
    family: str
    seed: int
    metric: str
    convention: str
    scale: dict[str, float]
    validation_scale: dict[str, float] | None = None
    """That of the validation queries, if they come from another data set than the test queries."""
    test: MetricMeans
    validation: MetricMeans
    fair_validation: bool = True
    """Whether the validation scores are ones that neither stopping nor tuning has seen."""
    depth: int | None = None
    """Where the stored rankings are cut, if they are those of the whole catalogue."""
    catalogue_size: int | None = None
    """How many documents there are to rank, if they have ids."""
    baselines: dict[str, MetricMeans]
    rival_baselines: list[str] = field(default_factory=list)
    """Those that compete in `selected` and the blend. Their validation scores are fair."""
    clicks: dict[str, Any] = field(default_factory=dict)
    """For a click log, its examination curves and where they come from."""
    folds: list[dict[str, Any]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    column_groups: list[str] = field(default_factory=list)
    personal_columns: int = 0
    relevant_in_training: float | None = None
    """With learned features, the share of the relevant test documents that training had too."""
    left_out: dict[str, str] = field(default_factory=dict)
    importance: dict[str, float]
    settings: dict[str, Any]
    overrides: dict[str, Any]
    seeds: dict[str, Any]
    """The settings that tell the repeats of a configuration apart."""
    configuration: str
    judgements: str
    split: str
    candidates: str = ""
    """Jobs that share it have the same rows in `scores.parquet`, and score the same ones."""
    sources: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    """A digest of each file that a setting names, by its path."""
    hash: str = ""
    trials: int
    cpu_seconds: float
    feature_seconds: dict[str, float] = field(default_factory=dict)
    """The CPU time of each piece of work behind the columns, also if it came from a cache."""
    versions: dict[str, str] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    """The `command`, the working `directory` and its git `commit`."""
    files: dict[str, int | None] = field(default_factory=dict)
    finished: str = ""

    @property
    def label_scale(self) -> LabelScale:
        return LabelScale(**self.scale)

    @property
    def scales(self) -> dict[str, LabelScale]:
        """The label scale of each part."""
        validation = LabelScale(**(self.validation_scale or self.scale))
        return {"test": self.label_scale, "validation": validation}

    @property
    def test_data(self) -> str | None:
        """The name of the data set that it was tested on, if that is not `data`."""
        return self.settings.get("test_data.name")

    @property
    def data_title(self) -> str:
        return f"{self.data} to {self.test_data}" if self.test_data else self.data

    @property
    def modules(self) -> dict[str, int | None]:
        """The checksum of each of the user's modules that the job has a copy of, by its file."""
        copies = (name for name in self.files if name.startswith(f"{MODULES}/"))
        return {name.partition("/")[2]: self.files[name] for name in copies}

    @property
    def train_share(self) -> float:
        return float(self.settings.get(TRAIN_SHARE, 1))

    @property
    def slot(self) -> tuple[str, str, tuple[tuple[str, str], ...]]:
        """The data set, configuration and seeds. Of the jobs that share them, one is reported."""
        seeds = tuple((key, str(value)) for key, value in sorted(self.seeds.items()))
        return self.data, self.configuration, seeds

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))
