"""The jobs that follow a finished one: its ablations, and its baseline without personal columns."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

from neurank.results.cohorts import cohorts
from neurank.results.selection import grouped
from neurank.results.store import StoredJob, baseline_folder
from neurank.study.config.overrides import quote
from neurank.study.config.schema import JobConfig, listed
from neurank.study.job.outcome import Job, Outcome


def run_with_follow_ups(
    jobs: list[Job],
    run_jobs: Callable[[list[Job]], list[Outcome]],
    run_baselines: Callable[[list[Job]], None],
) -> list[Outcome]:
    """Run some jobs, then their ablations, then the baselines, whose outcomes are left out."""
    outcomes = run_jobs(jobs)
    ablations = [[*outcome.overrides, text] for outcome in outcomes for text in outcome.ablations]
    ablated = run_jobs(ablations) if ablations else []

    parents = {Path(outcome.detail): outcome for outcome in outcomes if outcome.baseline}
    chosen = _needing_baseline([StoredJob.open(folder, only=()) for folder in parents])
    if chosen:
        run_baselines(
            [[*parents[job.path].overrides, *parents[job.path].baseline] for job in chosen]
        )
    return outcomes + ablated


def outcome_of(overrides: Job, config: JobConfig, job: StoredJob, fresh: bool) -> Outcome:
    """The outcome of a job that has its folder. It is `fresh` unless it was finished already."""
    return Outcome(
        overrides,
        "done" if fresh else "skipped",
        str(job.path),
        ablations=_ablation_overrides(config, job),
        baseline=_baseline_overrides(config, job),
    )


def _ablation_overrides(config: JobConfig, job: StoredJob) -> list[str]:
    """For each group that `ablate` names, the override that leaves it out."""
    ablate = config.ablate
    groups = job.summary.column_groups if ablate == "features" else listed(ablate)
    return [_dropping(config, group) for group in dict.fromkeys(groups)]


def _baseline_overrides(config: JobConfig, job: StoredJob) -> list[str]:
    """What turns a job into its baseline, if it learns from personal columns and from others."""
    summary = job.summary
    mixed = 0 < summary.personal_columns < len(summary.columns)
    # Candidates that were retrieved for each person are personal whatever the columns.
    if not (config.without_personal and mixed) or summary.depth or summary.ranker == "column":
        return []
    out = quote(str(baseline_folder(job.path)))
    return [_dropping(config, "@personal"), f"out={out}", f"cache={quote(config.cache)}"]


def _needing_baseline(jobs: Sequence[StoredJob]) -> list[StoredJob]:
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
