"""The rows that a model has to beat to be worth having.

Every job stores its own baselines, and those of one name need not agree: `hybrid` depends on the
encoder, `bm25` on the depth, and `best_column` on the columns. Each distinct one gets a row.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

from neurank.io.checksums import digest
from neurank.report import names
from neurank.report.measured import Measurer
from neurank.report.rows import BaselineRow, Row
from neurank.results.rival_baselines import alike_holders
from neurank.results.selection import QueryMetrics, grouped
from neurank.results.store import StoredJob

BEST_COLUMN, WITHOUT_PERSONAL = "best_column", "without_personal"
BEARING = (
    "data",
    "columns.first_stage",
    "encoder",
    "features",
    "columns",
    "metric",
    "ranker.teacher",
)
"""The settings that can change a stored baseline. Earlier ones are preferred in its name."""


@dataclass(frozen=True, eq=False)
class Variant:
    """One version of a baseline, and the jobs that hold it."""

    repeats: dict[Hashable, QueryMetrics]
    """Its distinct figures, by `_identity`."""
    holders: list[StoredJob]
    validated: dict[Hashable, QueryMetrics]
    """Its figures in each seed and split. Equal test figures may have other validation queries."""


def baselines(measurer: Measurer, configurations: Sequence[Row]) -> list[BaselineRow]:
    """The baselines of a cohort's competitors. `configurations` are the rows of its jobs."""
    cohort = measurer.cohort
    jobs = [job for job in cohort.stored if cohort.competes(job)]
    jobs.sort(key=lambda job: (job.summary.seed, job.summary.split))
    rows = []
    for method in sorted({method for job in jobs for method in job.summary.baselines}):
        holders = [job for job in jobs if method in job.summary.baselines]
        variants = _variants(method, holders, measurer)
        for variant, label in zip(variants, _labels(variants), strict=True):
            repeats, validated = list(variant.repeats.values()), list(variant.validated.values())
            rows.append(_row(method, label, repeats, validated, variant.holders))
    return rows + _without_personal(jobs, configurations, measurer)


def strongest(rows: Sequence[BaselineRow], metric: str) -> BaselineRow:
    """The baseline that validates best. `random` comes last, and a fixed one wins a tie."""

    def weakness(row: BaselineRow) -> tuple[bool, float, bool, str]:
        return row.method == "random", -round(row.strength[metric], 10), row.trained, row.name

    return min(rows, key=weakness)


def _row(
    method: str,
    label: str,
    repeats: list[QueryMetrics],
    validated: Sequence[QueryMetrics],
    holders: Sequence[StoredJob],
) -> BaselineRow:
    strength = {
        metric: fmean(each.validation[metric].mean() for each in validated)
        for metric in repeats[0].validation
    }
    return BaselineRow(
        f"{method} {label}".strip(),
        "baseline",
        repeats,
        trained=method in (BEST_COLUMN, WITHOUT_PERSONAL),
        # In earlier releases the validation queries chose the column that ranks them.
        flattered=method == BEST_COLUMN and method not in holders[0].summary.rival_baselines,
        method=method,
        strength=strength,
        holders=holders,
        column="score" if method == WITHOUT_PERSONAL else f"baseline/{method}",
    )


def _variants(method: str, jobs: Sequence[StoredJob], measurer: Measurer) -> list[Variant]:
    """Jobs with the same settings hold repeats of one variant. Equal variants are merged."""
    found = []
    for holders in grouped(jobs, _recipe).values():
        variant = Variant({}, holders, {})
        # Most holders have the same means, and reading one of those is enough.
        alike = alike_holders(method, holders)
        for job, *_ in alike:
            figures = measurer.figures(job, f"baseline/{method}/")
            identity = _identity(method, job, figures)
            variant.repeats.setdefault(identity, figures)
            variant.validated.setdefault((identity, job.summary.seed, job.summary.split), figures)
        found.append(variant)
    distinct: list[Variant] = []
    for variant in sorted(found, key=lambda variant: -len(variant.repeats)):
        same = next((d for d in distinct if variant.repeats.keys() <= d.repeats.keys()), None)
        if same:
            same.holders.extend(variant.holders)
            same.validated.update(variant.validated | same.validated)
        else:
            distinct.append(variant)
    return distinct


def _recipe(job: StoredJob) -> str:
    return str((_settings(job), job.summary.columns, job.summary.sources.get("code")))


def _settings(job: StoredJob) -> dict[str, str]:
    """A job's settings that can change a baseline, in the order of `BEARING`."""
    summary = job.summary
    keys = sorted(summary.settings.keys() - {"data.name", *summary.seeds})
    return {
        key: names.spelled(summary.settings[key])
        for group in BEARING
        for key in keys
        if key == group or key.startswith(f"{group}.")
    }


def _identity(method: str, job: StoredJob, figures: QueryMetrics) -> Hashable:
    """What equal repeats share. A fixed baseline is the same in every seed and split."""
    values = digest([column.round(10) + 0.0 for column in figures.test.values()])
    return (values, job.summary.seed, job.summary.split) if method == BEST_COLUMN else values


def _labels(variants: Sequence[Variant]) -> list[str]:
    """What tells the variants of one baseline apart, by preference in settings that all have."""
    if len(variants) == 1:
        return [""]
    shared = [_shared_settings(variant.holders) for variant in variants]
    holders = [job.summary for variant in variants for job in variant.holders]
    # A default that only some readers or releases have tells the user nothing.
    known = set.intersection(*(set(summary.settings) for summary in holders))
    known.update(["columns.first_stage"], *map(names.choices, holders))
    every = dict.fromkeys(key for own in shared for key in own if key in known)
    in_order = [key for group in BEARING for key in every if f"{key}.".startswith(f"{group}.")]
    in_order.sort(key=lambda key: any(key not in own for own in shared))

    def told_apart(keys: Sequence[str]) -> int:
        return len({tuple(own.get(key) for key in keys) for own in shared})

    telling: list[str] = []
    for key in in_order:
        if told_apart([*telling, key]) > told_apart(telling):
            telling.append(key)
    short = names.shortened(telling)
    labels = [" ".join(f"{short[k]}={own[k]}" for k in telling if k in own) for own in shared]
    return [
        label if labels.count(label) == 1 else f"{label} #{digest([*one.repeats])[:6]}".strip()
        for label, one in zip(labels, variants, strict=True)
    ]


def _shared_settings(jobs: Sequence[StoredJob]) -> dict[str, str]:
    first, *others = map(_settings, jobs)
    return {k: value for k, value in first.items() if all(o.get(k) == value for o in others)}


def _without_personal(
    jobs: Sequence[StoredJob], configurations: Sequence[Row], measurer: Measurer
) -> list[BaselineRow]:
    """That of the best configuration by validation, among those that ran without such columns."""
    by_slot = {job.summary.slot: job.without_personal for job in jobs if job.without_personal}
    for row in sorted(configurations, key=lambda row: -row.validation[measurer.cohort.metric]):
        slots = (one.job.summary.slot for one in row.jobs)
        if found := [by_slot[slot] for slot in slots if slot in by_slot]:
            repeats = list(map(measurer.figures, found))
            return [_row(WITHOUT_PERSONAL, "", repeats, repeats, found)]
    return []
