"""The HTML report: one file, with no script and nothing to fetch."""

import io
import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl
from matplotlib import rc_context
from matplotlib.figure import Figure

from neurank.evaluation.metrics import Metric
from neurank.report import plots, sweeps
from neurank.report.boards import Board
from neurank.report.findings import Findings
from neurank.report.learning_curves import learning_curves
from neurank.report.lineup import QUERY_TEXT, Lineup
from neurank.report.render import query_views, sentences, tables
from neurank.report.render.markup import template
from neurank.report.render.query_views import Selection, usual_selections
from neurank.report.render.slice_tables import slice_table
from neurank.report.render.standings import sections, top_row
from neurank.report.rows import Row
from neurank.report.slices import Slicing, usual_slicings

MOST_ROWS, MOST_CURVES, MOST_SETTINGS = 16, 4, 4


class Picture(NamedTuple):
    title: str
    caption: str
    figure: Figure


def page(
    findings: Findings,
    lineups: Sequence[Lineup],
    slicings: Sequence[Slicing],
    selections: Sequence[Selection],
) -> str:
    """Every table and figure of a report. Without slices or queries, it shows the usual ones."""
    slicings = slicings or usual_slicings(lineups)
    slices, lists = {}, {}
    for board, lineup in zip(findings.boards, lineups, strict=True):
        slices[board] = [slice_table(each) for each in slicings if each.lineup is lineup]
        asked = [each for each in selections if each.lineup is lineup]
        lists[board] = asked if selections else usual_selections(lineup, top_row(board))
    filters = {"source": _source, "metric": lambda name: Metric.parse(name).title}
    return template("page.html", filters).render(
        findings=findings,
        tables=tables,
        sentences=sentences,
        pictures=_pictures,
        slices=slices,
        selections=lists,
        views=query_views,
        top_row=top_row,
    )


def figure_files(findings: Findings) -> dict[str, bytes]:
    """The page's figures as PDFs, by a file name that is made of the data set and the title."""
    files: dict[str, bytes] = {}
    for board in findings.boards:
        for picture in _pictures(findings, board):
            stem = "-".join(re.findall(r"\w+", f"{board.name} {picture.title}".lower()))[:100]
            name = f"{stem}-{len(files)}.pdf" if f"{stem}.pdf" in files else f"{stem}.pdf"
            pdf = io.BytesIO()
            with rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3.
                picture.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            files[name] = pdf.getvalue()
    return files


def _source(figure: Figure) -> str:
    """A figure as the address of an image. Text stays text, for the browser to set."""
    svg = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "neurank"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


def _pictures(findings: Findings, board: Board) -> Iterator[Picture]:
    top, baseline = top_row(board), findings.baselines.get(board)
    leading, systems, baselines = sections(findings, board)
    shown = [row for place, row in enumerate(systems) if place < MOST_ROWS or row is baseline]
    yield Picture(
        "Intervals",
        "95% intervals; the dashed line is the baseline. Rows whose intervals "
        "overlap may still differ in a paired test.",
        plots.intervals(board, [*leading, *shown, *baselines], baseline),
    )
    if len(timed := [row for row in systems if row.kind == "configuration"]) > 1:
        yield Picture(
            "Quality against CPU time",
            "Features, fitting, tuning and scoring. A bar is the deviation over seeds.",
            plots.cost(board, timed),
        )
    if board.summary.clicks:
        yield Picture(
            f"Position bias{' (simulated)' * board.summary.simulated}",
            "An estimated curve is relative to the first position. A fold's curve weights its "
            "training and validation clicks, and the whole log's only the test clicks.",
            plots.examination(board),
        )
    if learning_curves(board):
        yield Picture(
            "Learning curves",
            "By split.train_share. A band is the standard deviation over seeds.",
            plots.by_training_size(board, baseline),
        )
    for setting in sweeps.numeric_settings(board)[:MOST_SETTINGS]:
        yield Picture(
            f"By {setting}",
            "A band is the standard deviation over seeds. A point with several configurations "
            "selects among them in each seed and fold.",
            plots.setting_curve(board, setting),
        )
    by_validation = sorted(board.competitors, key=lambda row: -row.validation[board.selected_by])
    if tuned := list(islice(filter(_has_trials, by_validation), len(plots.DASHES))):
        yield Picture(
            "Quality against tuning budget",
            "On validation queries, not test queries: one half chooses the trial, and the other "
            "measures it. The first trial has the given settings.",
            plots.budget(tuned),
        )
    if trained := list(islice(filter(_has_curves, by_validation), MOST_CURVES)):
        yield Picture(
            "Validation during training",
            "One line per fold, for the first seed of the best configurations by validation.",
            plots.learning_curves(trained),
        )
    contrasts = (findings.against_baseline.get(top), findings.verdicts.get(board))
    for pair in (contrast.pair for contrast in contrasts if contrast):
        yield Picture(
            f"Per-query differences: {pair.row.name} minus {pair.other.name}",
            "Each test query, averaged over seeds, from the largest gain to the largest loss, in "
            "the colour of the row that is ahead.",
            plots.differences(pair),
        )
    if measured := next(filter(_has_importance, by_validation), None):
        yield Picture(
            f"Permutation importance: {measured.name}",
            "What shuffling one column within each query costs. Columns that repeat each other "
            "can each look unimportant.",
            plots.importance(measured),
        )
    rows = [top, baseline] if baseline and baseline is not top else [top]
    for column in board.queries.select(
        pl.selectors.starts_with("context/") & pl.selectors.string()
    ):
        if column.name != QUERY_TEXT and column.drop_nulls().n_unique() > 1:
            context = column.name.removeprefix("context/")
            yield Picture(
                f"By context: {context.replace('_', ' ')}",
                "The commonest values, with their number of queries. Small groups are noisy.",
                plots.by_context(board, context, rows),
            )


def _has_curves(row: Row) -> bool:
    """A job without the correction stops on plain clicks, which is not the table's metric."""
    if row.summary.clicks and row.summary.settings.get("ranker.correction") == "none":
        return False
    return "validation" in row.jobs[0].job.curves["curve"]


def _has_trials(row: Row) -> bool:
    return len(row.jobs[0].job.trials) > 0


def _has_importance(row: Row) -> bool:
    return any(one.job.summary.importance for one in row.jobs)
