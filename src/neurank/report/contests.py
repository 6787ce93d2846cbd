"""Compare the values of one setting fairly: like with like, and with as many tries on each side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from neurank.errors import listing
from neurank.report import names
from neurank.report.boards import Board, best_first
from neurank.report.rows import Contrast, Pair, SelectedRow
from neurank.results.ablation import DROP
from neurank.results.selection import (
    ScoredJob,
    competing,
    grouped,
    mean_figures,
    select,
)
from neurank.results.summary import TRAIN_SHARE, Summary

NOT_SET = "(not set)"
RANKERS_OWN = ("ranker", "trainer", "callbacks")
OWN = {"ranker": RANKERS_OWN, "family": RANKERS_OWN, "features": ("features", "encoder")}
"""The settings that come with a value of these keys, and that another value may not have."""

Jobs = Sequence[ScoredJob]
Terms = frozenset[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """A row for each value of a setting, and a test of each pair that makes a fair contest."""

    key: str
    rows: list[SelectedRow]
    pairs: list[Pair] = field(repr=False)
    notes: list[str]
    """What was left out or not tested, and why."""
    contrasts: list[Contrast] = field(default_factory=list)


def value_of(summary: Summary, key: str) -> str:
    """A job's value of a setting, or its `family`."""
    if key == TRAIN_SHARE:
        return f"{summary.train_share:g}"
    return names.spelled(summary.family if key == "family" else summary.settings.get(key, NOT_SET))


def by_value(board: Board, key: str) -> dict[str, list[ScoredJob]]:
    """The jobs under each value of a setting.

    Ablations, and jobs with less training data, count only for the setting that makes them so.
    """
    jobs, cohort = board.selected.jobs, board.cohort
    every = [one for row in board.configurations for one in row.jobs]
    if key == DROP:
        jobs = [one for one in every if one.job.summary.train_share == cohort.train_share]
    elif key == TRAIN_SHARE:
        jobs = [one for one in every if one.configuration not in cohort.ablations]
    return grouped(jobs, lambda one: value_of(one.job.summary, key))


def contest(board: Board, key: str, values: Mapping[str, Jobs]) -> Comparison:
    """The rows of several values of `key`, and the pairs of them that can be tested."""
    sides, notes = _matched(key, values)
    rows = [_row(board, key, value, jobs) for value, jobs in (sides or values).items()]
    rows, pairs = best_first(rows, board.metric), []
    for row, other in combinations(rows if sides else [], 2):
        ours, theirs = row.jobs, other.jobs
        heading = f"{row.name} against {other.name}"
        if _tries(key, ours) != _tries(key, theirs):
            unequal = f"{row.configurations:,} and {other.configurations:,} configurations"
            ours, theirs = _alike(key, ours, theirs), _alike(key, theirs, ours)
            if not ours or _tries(key, ours) != _tries(key, theirs):
                notes.append(
                    f"No verdict on {heading}: they ran {unequal}, and the contest is unequal. "
                    "Run as many on each side, with the same seeds."
                )
                continue
            row, other = _row(board, key, row.name, ours), _row(board, key, other.name, theirs)
            notes.append(
                f"{heading}: {unequal} are an unequal contest, so each side keeps only the "
                f"{row.configurations:,} with settings that the other ran too."
            )
            if len(rows) == 2:
                rows = best_first([row, other], board.metric)
        pairs.append(board.pair(row, other))
    return Comparison(key, rows, pairs, notes)


def _is_own(setting: str, key: str) -> bool:
    return any(f"{setting}.".startswith(f"{own}.") for own in OWN.get(key, (key,)))


def _terms(key: str, one: ScoredJob) -> Terms:
    """What must be the same for two jobs to be paired: all other settings, the seed and folds."""
    summary = one.job.summary
    terms = {k: v for k, v in names.choices(summary).items() if not _is_own(k, key)}
    if key.startswith("features."):
        terms.pop("encoder", None)  # Removing a feature can remove the encoder with it.
    folds = "" if key.startswith("split.") else summary.split
    return frozenset((terms | {"seed": str(summary.seed), "folds": folds}).items())


def _matched(key: str, values: Mapping[str, Jobs]) -> tuple[dict[str, Jobs], list[str]]:
    """The most values that ran on the same terms, each with its jobs on the terms they share."""
    terms = {value: grouped(jobs, lambda one: _terms(key, one)) for value, jobs in values.items()}
    every = list(dict.fromkeys(each for own in terms.values() for each in own))
    company = Counter(tuple(v for v in values if each in terms[v]) for each in every)
    kept = max(company, key=lambda together: (len(together), company[together]))
    differing = {name for name, _ in frozenset.union(*every) - frozenset.intersection(*every)}
    why = listing(sorted(differing - {"folds"} if "seed" in differing else differing), 6)
    if len(kept) < 2:
        return {}, [
            f"No verdict on {' against '.join(values)}: the contest is unequal, as they also "
            f"differ in {why}. Run them with the same other settings and seeds."
        ]
    shared = [each for each in every if all(each in terms[value] for value in kept)]
    sides: dict[str, Jobs] = {v: [one for each in shared for one in terms[v][each]] for v in kept}
    unpaired = {v: len(jobs) - len(sides.get(v, ())) for v, jobs in values.items()}
    if not any(unpaired.values()):
        return sides, []
    counts = listing((f"{count:,} of {value}" for value, count in unpaired.items() if count), 6)
    return sides, [
        f"The comparison by {key} leaves out the jobs whose other settings or seed some value "
        f"lacks: {counts}."
    ]


def _tries(key: str, jobs: Jobs) -> dict[Terms, int]:
    """How many configurations a side chooses among, for each of its terms."""
    groups = grouped(jobs, lambda one: _terms(key, one))
    return {
        terms: len({one.configuration for one in competing(rivals)})
        for terms, rivals in groups.items()
    }


def _alike(key: str, jobs: Jobs, others: Jobs) -> Jobs:
    """The jobs whose own settings, such as a ranker's defaults, the other side ran too."""

    def settings(one: ScoredJob) -> Terms:
        changed = one.job.summary.overrides.items()
        return _terms(key, one) | {(k, names.spelled(v)) for k, v in changed if k != key}

    wanted = set(map(settings, others))
    return [one for one in jobs if settings(one) in wanted]


def _row(board: Board, key: str, value: str, jobs: Jobs) -> SelectedRow:
    """Selects among a value's own settings. The other settings are averaged, never chosen."""
    groups = grouped(jobs, lambda one: _terms(key, one)).values()
    chosen = [
        (repeat, select(rivals, board.selected_by))
        for group in groups
        for repeat, rivals in grouped(group, lambda one: one.repeat).items()
    ]
    repeats = [
        mean_figures([selection.repeats[0] for _, selection in alike])
        for _, alike in sorted(grouped(chosen, lambda each: each[0]).items())
    ]
    choices = sorted(choice for _, selection in chosen for choice in selection.choices)
    selection = replace(select(jobs, board.selected_by), repeats=repeats, choices=choices)
    return SelectedRow(value, "selected", repeats, jobs, selection=selection)
