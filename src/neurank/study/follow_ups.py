"""The jobs that follow a finished one: its ablations, and its baseline without personal columns."""

from collections.abc import Sequence
from statistics import fmean

from neurank.features.feature import PERSONAL
from neurank.study.cohorts import cohorts
from neurank.study.overrides import quote
from neurank.study.schema import JobConfig, listed
from neurank.study.selection import grouped
from neurank.study.store import StoredJob, baseline_folder


def ablation_overrides(config: JobConfig, job: StoredJob) -> list[str]:
    """For each group that `ablate` names, the override that leaves it out."""
    ablate = config.ablate
    groups = job.summary.column_groups if ablate == "features" else listed(ablate)
    return [_dropping(config, group) for group in dict.fromkeys(groups)]


def baseline_overrides(config: JobConfig, job: StoredJob) -> list[str]:
    """What turns a job into its baseline, if it learns from personal columns and from others."""
    summary = job.summary
    mixed = 0 < summary.personal_columns < len(summary.columns)
    if not (config.without_personal and mixed) or summary.ranker == "column":
        return []
    out = quote(str(baseline_folder(job.path)))
    return [_dropping(config, f"@{PERSONAL}"), f"out={out}", f"cache={quote(config.cache)}"]


def needing_baseline(jobs: Sequence[StoredJob]) -> list[StoredJob]:
    """The jobs of each data set's best-validating configuration that have no baseline yet."""
    found = []
    for cohort in cohorts(jobs):
        found += max(
            grouped(cohort.competitors, lambda job: job.summary.configuration).values(),
            key=lambda repeats: fmean(job.summary.validation[cohort.metric] for job in repeats),
        )
    return [job for job in found if not job.without_personal]


def _dropping(config: JobConfig, group: str | int) -> str:
    groups = (*listed(config.columns.drop), group)
    spelled = (str(one) if isinstance(one, int) else quote(one) for one in groups)
    return f"++columns.drop=[{','.join(spelled)}]"
