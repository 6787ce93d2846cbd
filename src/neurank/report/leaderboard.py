"""The short report that ends a run."""

from collections.abc import Sequence
from dataclasses import replace

from neurank.evaluation.metrics import Metric
from neurank.evaluation.own_metrics import own_metric
from neurank.report.findings import Findings
from neurank.report.render import sentences, tables, text
from neurank.results.job_files import jobs_in
from neurank.results.store import StoredJob
from neurank.results.superseded import with_distinct_names

MOST_ROWS = 30


def leaderboard(jobs: Sequence[StoredJob]) -> str:
    """The jobs beside the baselines, and any ablations and learning curves, as plain text."""
    for metric in map(Metric.parse, {name for job in jobs for name in job.summary.test}):
        if metric.is_own:  # The user has just named it, but perhaps only the workers imported it.
            own_metric(metric.name)
    findings = Findings.of(with_distinct_names(jobs))
    parts = []
    for board in findings.boards:
        blends = board.deploy if board.cohort.has_choice else None
        if blends and len(jobs_in(blends)) > len(jobs):
            board.notes.append(
                "The folder also holds other jobs. `neurank score` blends all of a data set's, as "
                "`neurank report` shows."
            )
        table = tables.leaderboard(findings, board)
        selected, systems, baselines = table.sections
        if (hidden := len(systems) - MOST_ROWS) > 0:
            more = f"neurank report also shows {sentences.counted(hidden, 'lower row')}."
            sections = [selected, systems[:MOST_ROWS], baselines]
            table = replace(table, sections=sections, notes=[more, *table.notes])
        if len(systems) == 1 and len(board.competitors[0].repeats) == 1:
            legend = sentences.brief_legend(findings.baselines.get(board))
            table = replace(table, notes=[legend, *table.notes[1:]], asides=table.asides[:1])
        parts.append(text.aligned(table))
        parts += map(text.aligned, tables.studies(findings, board).values())
    if left_out := sentences.left_out(findings):
        parts.append("\n".join(map(text.wrapped, left_out)))
    return "\n\n".join(parts)
