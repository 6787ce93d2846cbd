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
    """The keys of `metrics.json` as attributes.

    It is also a read-only mapping, so `summary["test"]` is `summary.test`.
    """

    format: int = FORMAT
    data: str
    data_path: str | None = None
    """Where the data lay, unless the user named the data set or it has no file."""
    simulated: bool = False
    features: str
    """The option's name, or `given` for data that brings its own columns."""
    ranker: str
    family: str
    """`neural`, `trees`, `linear` or `other`."""
    seed: int
    metric: str
    """What validation selects by."""
    convention: str
    scale: dict[str, float]
    """`relevant_from` and `max_label`."""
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
    """Each baseline's test means."""
    rival_baselines: list[str] = field(default_factory=list)
    """Those that compete in `selected` and the blend. Their validation scores are fair."""
    clicks: dict[str, Any] = field(default_factory=dict)
    """For a click log, its `curve` and `source`, the `fold_curves` and `fold_sources`, the `clip`,
    and the `graded_metric` if true grades are the test."""
    folds: list[dict[str, Any]] = field(default_factory=list)
    """Each fold's figures, cost and choices. `tuned` is what its search chose."""
    columns: list[str] = field(default_factory=list)
    column_groups: list[str] = field(default_factory=list)
    """What `ablate=features` leaves out in turn."""
    personal_columns: int = 0
    """How many columns are tagged `personal`."""
    relevant_in_training: float | None = None
    """With learned features, the share of the relevant test documents that training had too."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Each feature or column that the data cannot support, and why."""
    importance: dict[str, float]
    """The fall in the validation metric when a column or vector is shuffled."""
    settings: dict[str, Any]
    """The configuration by dotted key, without paths, logger and threads."""
    overrides: dict[str, Any]
    """The settings that differ from the options' defaults, which name the job in reports."""
    seeds: dict[str, Any]
    """The settings that tell the repeats of a configuration apart."""
    configuration: str
    """A digest of the settings without the seeds. Jobs that share it are repeats."""
    judgements: str
    """A digest of the test queries with their labels."""
    split: str
    """A digest of the folds."""
    candidates: str = ""
    """Jobs that share it have the same rows in `scores.parquet`, and score the same ones."""
    sources: dict[str, str] = field(default_factory=dict)
    """Digests of the `data` and `test_data` as read, of neurank's `code` and the user's `own`."""
    inputs: dict[str, str] = field(default_factory=dict)
    """A digest of each file that a setting names, by its path."""
    hash: str = ""
    """A digest of the whole job."""
    trials: int
    """The most tuning trials of a fold."""
    cpu_seconds: float
    """The CPU time of fitting, tuning and scoring, without features or imports."""
    feature_seconds: dict[str, float] = field(default_factory=dict)
    """The CPU time of each piece of work behind the columns, also if it came from a cache."""
    versions: dict[str, str] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    """The `command`, the working `directory` and its git `commit`, `-dirty` after edits."""
    files: dict[str, int | None] = field(default_factory=dict)
    """The CRC-32 of each other file. That of the other keys is stored as `checksum`."""
    finished: str = ""
    """The time in UTC, which is renewed when a superseded job is run again."""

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
