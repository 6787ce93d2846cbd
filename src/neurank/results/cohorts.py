"""Which jobs are compared with each other, which of them compete, and by what metric.

A report's table, its `blend` and `selected` rows, and the blend that scores new data all start from
a `Cohort`. Nothing in one depends on the order in which the jobs ran or were given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from neurank.evaluation.metrics import DEFAULT_METRIC, Metric
from neurank.results.ablation import ablations
from neurank.results.selection import grouped
from neurank.results.store import StoredJob


@dataclass(frozen=True, eq=False)
class Cohort:
    """Jobs that are measured on the same queries and labels in the same way."""

    stored: list[StoredJob]
    """All of them, by configuration and seeds."""
    convention: str

    @property
    def data(self) -> str:
        return self.stored[0].summary.data_title

    @cached_property
    def jobs(self) -> list[StoredJob]:
        """One job for each configuration and seeds.

        Jobs that share these have the same scores, and differ only in what else they measured.
        """
        twins = grouped(self.stored, lambda job: job.summary.slot).values()
        return [max(alike, key=_extras) for alike in twins]

    @cached_property
    def ablations(self) -> dict[str, tuple[str, str]]:
        """For each ablated configuration, the full one and the group of columns that it lacks."""
        found: dict[str, tuple[str, str]] = {}
        for alike in grouped(self.jobs, lambda job: job.summary.format).values():
            found |= ablations(job.summary for job in alike)
        return found

    @cached_property
    def format(self) -> int:
        """The latest format among the jobs."""
        return max(job.summary.format for job in self.jobs)

    def competes(self, job: StoredJob) -> bool:
        """Whether a job may be chosen, and its baselines count.

        An ablation is only there to explain its full model. A job in an earlier format comes from
        a release with other rules for features and folds, which may have let a leak through. A job
        with less training data than others is a point on a learning curve.
        """
        return self._is_whole(job) and job.summary.train_share == self.train_share

    @cached_property
    def train_share(self) -> float:
        """The share of the training data that the competitors have."""
        return max(job.summary.train_share for job in self.jobs if self._is_whole(job))

    def _is_whole(self, job: StoredJob) -> bool:
        return job.summary.format == self.format and job.summary.configuration not in self.ablations

    @cached_property
    def competitors(self) -> list[StoredJob]:
        return [job for job in self.jobs if self.competes(job)]

    @property
    def has_choice(self) -> bool:
        """Whether several configurations compete."""
        return len({job.summary.configuration for job in self.competitors}) > 1

    @cached_property
    def metric(self) -> str:
        """What to choose by: the competitors' own metric, or the default if they differ in it."""
        metrics = {job.summary.metric for job in self.competitors}
        if len(metrics) == 1:
            return metrics.pop()
        default = Metric.parse(DEFAULT_METRIC)
        are_weighted = all(name.startswith(default.for_clicks.name) for name in metrics)
        return str(default.for_clicks if are_weighted else default)


def cohorts(jobs: Sequence[StoredJob], convention: str | None = None) -> list[Cohort]:
    """A cohort for each data set, labelling, grouping and convention, in order of name.

    Args:
        jobs: Jobs that are up to date.
        convention: Replaces the jobs' own conventions.
    """

    def basis(job: StoredJob) -> tuple[str, ...]:
        summary = job.summary
        scale = str(summary.label_scale)
        return (
            summary.data_title,
            _test_conditions(job),
            summary.judgements,
            job.grouping,
            scale,
            convention or summary.convention,
        )

    in_order = sorted(jobs, key=lambda job: (job.summary.slot, job.path))
    groups = grouped(in_order, basis)
    return [Cohort(groups[key], convention=key[-1]) for key in sorted(groups)]


def _test_conditions(job: StoredJob) -> str:
    """How the test data was read. No validation query could choose between two ways."""
    summary = job.summary
    keys = sorted(summary.settings.keys() - summary.seeds.keys())
    return str([(key, summary.settings[key]) for key in keys if key.startswith("test_data")])


def _extras(job: StoredJob) -> tuple[bool, int]:
    return bool(job.summary.importance), len(job.summary.test)
