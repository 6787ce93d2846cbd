"""The figures of a report. Each function returns a Matplotlib `Figure`, which `savefig` saves."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox

from neurank.errors import NeurankError
from neurank.evaluation.metrics import Metric
from neurank.report import learning_curves as curves
from neurank.report import sweeps
from neurank.report.boards import Board
from neurank.report.render.cells import printable
from neurank.report.rows import Pair, Row
from neurank.results.selection import grouped

INK, GREY = "#1c2430", "#8a93a0"
COLOURS = {
    "neural": "#2166ac",
    "trees": "#1b9e77",
    "linear": "#e08214",
    "other": "#8e63b5",
    "run": "#c2453d",
    "blend": INK,
    "selected": "#566173",
    "baseline": GREY,
}
"""A colour means one kind of row in every figure. Rows of a kind differ in dashes and markers."""
DASHES = ((), (4, 2), (1, 1.5), (6, 2, 1, 2), (8, 3), (2, 4), (4, 1, 1, 1, 1, 1), (1, 4))
MARKERS = "oDs^v<>p"
POSITIONS = "#8c6d31"
WIDTH, HEIGHT, LONGEST_LABEL, MOST_NAMED = 5.6, 3.4, 36, 10
LETTER_WIDTH, LINE_HEIGHT = 0.015, 0.06
"""As shares of the axes."""

styled = rc_context(
    {
        "font.size": 9,
        "text.parse_math": False,  # A name may hold a dollar sign.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e9ecf0",
        "xtick.color": GREY,
        "ytick.color": GREY,
        "xtick.labelcolor": INK,
        "ytick.labelcolor": INK,
        "legend.frameon": False,
        "legend.handlelength": 3.5,
    }
)


@styled
def intervals(board: Board, rows: Sequence[Row], baseline: Row | None = None) -> Figure:
    """Each row's test mean with its 95% interval."""
    figure, axes = _listing([row.name for row in rows])
    for place, row in enumerate(rows):
        if bounds := board.interval(row):
            axes.hlines(place, *bounds, color=_colour(row), linewidth=2, alpha=0.55)
        axes.plot(row.test[board.metric], place, "o", color=_colour(row))
    if baseline:
        axes.axvline(baseline.test[board.metric], color=GREY, linestyle="--", linewidth=1)
    axes.set_xlabel(_measured(board))
    return figure


@styled
def cost(board: Board, rows: Sequence[Row] | None = None) -> Figure:
    """Test means against CPU time, coloured by family. By default, of every configuration.

    A bar is the standard deviation over seeds. Points are named as far as there is room, first
    those that beat every cheaper one.
    """
    figure, axes = _canvas()
    points = {
        row: (max(row.cpu_seconds or 0, 1e-3), row.test[board.metric])
        for row in sorted(rows or board.configurations, key=lambda row: -row.test[board.metric])
    }
    handles = {}
    for family, own in grouped(points, _family).items():
        x, y = np.transpose([points[row] for row in own])
        spreads = np.array([row.spread(board.metric) or 0 for row in own])
        axes.vlines(x, y - spreads, y + spreads, color=_colour(own[0]), lw=1, alpha=0.4)
        handles[family] = axes.scatter(x, y, color=_colour(own[0]), alpha=0.85)
    _logarithmic(axes)
    axes.margins(0.12)
    _name_points(axes, points)
    axes.set(xlabel="CPU seconds per seed", ylabel=_measured(board))
    _legend(figure, handles)
    return figure


def _name_points(axes: Axes, points: dict[Row, tuple[float, float]]) -> None:
    """`points` go from the best down, and the x axis is logarithmic."""
    (left, right), (low, high) = np.log(axes.get_xlim()), axes.get_ylim()
    seconds, means = np.transpose(list(points.values()))
    x, y = (np.log(seconds) - left) / (right - left), (means - low) / (high - low)
    beaten, rows = seconds > np.minimum.accumulate(seconds), list(points)
    names = _shortened([row.name for row in rows])
    taken: list[Bbox] = []
    for at in np.argsort(beaten, kind="stable"):
        name, side = names[at], 1 if x[at] < 0.5 else -1
        box = Bbox.from_bounds(x[at], y[at], side * LETTER_WIDTH * (len(name) + 1), LINE_HEIGHT)
        in_the_way = at > 0 and box.count_contains(np.column_stack([x, y]))
        if len(taken) < MOST_NAMED and not box.count_overlaps(taken) and not in_the_way:
            taken.append(box)
            label = axes.annotate(name, points[rows[at]], (4 * side, 5), textcoords="offset points")
            label.set_horizontalalignment("left" if side > 0 else "right")


@styled
def budget(rows: Sequence[Row], by: Literal["trials", "seconds"] = "trials") -> Figure:
    """The validation figure of tuned configurations against the trials or CPU time spent per fold.

    A point is the fair figure of the search up to there, averaged over folds and seeds, so it can
    fall. A fold whose time ran out keeps its last figure. Untuned rows are left out.
    """
    if not (tuned := [row for row in rows if row.jobs and len(row.jobs[0].job.trials)]):
        raise NeurankError("None of these rows has stored trials. Run them with tune.trials=N.")
    figure, axes = _canvas()
    handles = {}
    for row, style in zip(tuned, _styles(tuned), strict=True):
        folds = [fold for one in row.jobs for fold in one.job.trials.partition_by("fold")]
        longest = max(map(len, folds))
        ends = [np.arange(longest).clip(max=len(fold) - 1) for fold in folds]
        points = [
            fold.select(pl.col("cpu_seconds").cum_sum(), "fair_validation").to_numpy()[end]
            for fold, end in zip(folds, ends, strict=True)
        ]
        seconds, means = np.mean(points, axis=0).T
        spent = seconds if by == "seconds" else np.arange(1, longest + 1)
        (handles[row.name],) = axes.plot(spent, means, drawstyle="steps-post", **style)
    if by == "seconds":
        _logarithmic(axes)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    unit = "CPU seconds" if by == "seconds" else "Trials"
    axes.set(xlabel=f"{unit} per fold", ylabel=_validated(tuned))
    _legend(figure, handles)
    return figure


@styled
def learning_curves(rows: Sequence[Row]) -> Figure:
    """The validation metric during training, a line for each fold of each row's first job."""
    figure, axes = _canvas()
    handles = {}
    for row, style in zip(rows, _styles(rows), strict=True):
        points = row.jobs[0].job.curves.filter(pl.col("fold") <= 10, curve="validation")
        for fold in points.partition_by("fold"):
            (handles[row.name],) = axes.plot(
                fold["step"], fold["value"], markevery=[-1], lw=1, alpha=0.7, **style
            )
    axes.set(xlabel="Epoch or round", ylabel=_validated(rows))
    _logarithmic(axes)
    _legend(figure, handles)
    return figure


@styled
def examination(board: Board) -> Figure:
    """A click log's chance of examination by position: the whole log's, and each fold's."""
    figure, axes = _canvas()
    clicks, handles = board.summary.clicks, {}
    for curve in clicks["fold_curves"]:
        (handles["A training fold"],) = axes.plot(*_by_position(curve), c=POSITIONS, alpha=0.3)
    (handles["The whole log"],) = axes.plot(*_by_position(clicks["curve"]), ".-", c=POSITIONS)
    handles["Clipped below"] = axes.axhline(clicks["clip"], c=INK, linestyle=":", linewidth=1)
    axes.set(xlabel="Position", ylabel="Chance of examination", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, handles)
    return figure


def _by_position(curve: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """A position that a log with given propensities never shows has 0."""
    known = np.flatnonzero(curve)
    return known + 1, np.array(curve)[known]


@styled
def differences(pair: Pair) -> Figure:
    """One row minus another on each query, from the largest gain to the largest loss."""
    figure, axes = _canvas()
    gaps = -np.sort(pair.other.queries[pair.metric] - pair.row.queries[pair.metric])
    shown = gaps[np.linspace(0, len(gaps) - 1, min(len(gaps), 500)).round().astype(int)]
    edges = np.linspace(0, len(gaps), len(shown) + 1)
    axes.stairs(shown.clip(min=0), edges, fill=True, color=_colour(pair.row), alpha=0.85)
    axes.stairs(shown.clip(max=0), edges, fill=True, color=_colour(pair.other), alpha=0.6)
    axes.axhline(0, color=GREY, linewidth=1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Queries", ylabel=f"Difference in {Metric.parse(pair.metric).title}")
    return figure


@styled
def importance(row: Row, most: int = 12) -> Figure:
    """The columns whose shuffling costs a configuration most, averaged over its jobs."""
    measured = [found for one in row.jobs if (found := one.job.summary.importance)]
    falls = pl.DataFrame(measured).mean().row(0, named=True)
    columns = sorted(falls, key=lambda column: -falls[column])[:most]
    figure, axes = _listing(columns)
    axes.barh(range(len(columns)), [falls[column] for column in columns], 0.6, color=_colour(row))
    axes.set_xlabel(f"Fall in validation {Metric.parse(row.summary.metric).title}")
    return figure


@styled
def by_context(board: Board, context: str, rows: Sequence[Row], most: int = 10) -> Figure:
    """The rows' test means for the commonest values of a context, such as `season`."""
    values = board.queries[f"context/{context}"].cast(pl.String).fill_null("not given")
    counts = values.alias("value").value_counts().sort("count", "value", descending=[True, False])
    common = dict(counts.head(most).iter_rows())
    figure, axes = _listing([f"{value} ({count:,})" for value, count in common.items()])
    handles = {}
    for row, marker in zip(rows, MARKERS, strict=False):
        means = [row.queries[board.metric][values == value].mean() for value in common]
        (handles[row.name],) = axes.plot(means, range(len(means)), marker, color=_colour(row))
    axes.set_xlabel(_measured(board))
    _legend(figure, handles)
    return figure


@styled
def setting_curve(board: Board, setting: str, lines: Sequence[str] | None = None) -> Figure:
    """The test mean against a numeric setting, as `neurank.report.sweeps.curve` gives it.

    A band is the standard deviation over seeds. Jobs that leave the setting unset, such as those
    without pruning, are a level line.
    """
    figure, axes = _canvas()
    points, handles = sweeps.curve(board, setting, lines), {}
    by_line = grouped(points, lambda point: point.line)
    styles = _styles([own[0].row for own in by_line.values()])
    for (line, own), style in zip(by_line.items(), styles, strict=True):
        for point in (point for point in own if point.x is None):
            level = axes.axhline(point.row.test[board.metric], lw=1, **style)
            level.set_marker("")
            handles[f"{line} (unset)".strip()] = level
        if placed := [point for point in own if point.x is not None]:
            handles[line] = _band(axes, placed, board.metric, style)
    numbers = [point.x for point in points if point.x is not None]
    if min(numbers) > 0 and max(numbers) >= 20 * min(numbers):
        _logarithmic(axes)
    axes.set(xlabel=printable(setting), ylabel=_measured(board))
    _legend(figure, {label: handle for label, handle in handles.items() if label})
    return figure


@styled
def by_training_size(board: Board, baseline: Row | None = None) -> Figure:
    """The learning curves: test means against the number of training queries per fold."""
    if not (lines := curves.learning_curves(board)):
        raise NeurankError("There is no learning curve. Run with -m split.train_share=0.1,0.3,1.")
    figure, axes = _canvas()
    handles = {}
    styles = _styles([line[max(line)] for line in lines.values()])
    for (name, line), style in zip(lines.items(), styles, strict=True):
        points = [sweeps.CurvePoint(name, curves.training_queries(r), r) for r in line.values()]
        handles[name] = _band(axes, points, board.metric, style)
    if baseline:
        level = baseline.test[board.metric]
        handles[baseline.name] = axes.axhline(level, color=GREY, linestyle="--", linewidth=1)
    _logarithmic(axes)
    rows = (row for line in lines.values() for row in line.values())
    sizes = sorted({round(curves.training_queries(row)) for row in rows})
    gaps = np.diff(np.log(sizes))
    if (gaps > gaps.sum() / 10).all():  # Each size has room for its own label.
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set(xlabel="Training queries per fold", ylabel=_measured(board))
    _legend(figure, handles)
    return figure


def _band(
    axes: Axes, points: Sequence[sweeps.CurvePoint], metric: str, style: dict[str, Any]
) -> Line2D:
    """A line through the rows' test means, in a band of their deviation over seeds."""
    x = np.array([point.x for point in points])
    mean = np.array([point.row.test[metric] for point in points])
    spread = np.array([point.row.spread(metric) or 0 for point in points])
    axes.fill_between(x, mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
    return axes.plot(x, mean, **style)[0]


def _canvas(height: float = HEIGHT) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def _listing(labels: Sequence[str]) -> tuple[Figure, Axes]:
    """Axes with one line per label, from the top down."""
    figure, axes = _canvas(max(0.8 + 0.22 * len(labels), 2.0))
    axes.set_yticks(range(len(labels)), _shortened(labels))
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params("y", length=0)
    return figure, axes


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())


def _legend(figure: Figure, handles: dict) -> None:
    if handles:
        labels = _shortened(list(handles))
        columns = max(60 // (max(map(len, labels)) + 8), 1)
        figure.legend(handles.values(), labels, loc="outside lower center", ncols=columns)


def _family(row: Row) -> str:
    """A row that selects within one family, as a side of a verdict does, belongs to it."""
    families = {one.job.summary.family for one in row.jobs}
    if len(families) == 1 and (row.kind == "configuration" or row.name != row.kind):
        return families.pop()
    return row.kind


def _colour(row: Row) -> str:
    return COLOURS.get(_family(row), COLOURS["other"])


def _styles(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Each row's colour, with dashes and a marker that tell it from the others of that colour."""
    colours = [_colour(row) for row in rows]
    places = [colours[:at].count(colour) % len(DASHES) for at, colour in enumerate(colours)]
    return [
        {"color": colour, "linestyle": (0, DASHES[place]), "marker": MARKERS[place], "ms": 4}
        for colour, place in zip(colours, places, strict=True)
    ]


def _validated(rows: Sequence[Row]) -> str:
    titles = dict.fromkeys(Metric.parse(row.summary.metric).title for row in rows)
    return f"Validation {' or '.join(titles)}"


def _measured(board: Board) -> str:
    return f"Test {Metric.parse(board.metric).title}, convention {board.convention}"


def _shortened(labels: Sequence[str]) -> list[str]:
    """Long labels lose their middle. Those that then look alike keep the words they differ in."""
    short = {}
    for cut, alike in grouped(labels, _cut).items():
        words = [printable(label).split(" ") for label in alike]
        common = set(words[0]).intersection(*words)
        for label, (first, *rest) in zip(alike, words, strict=True):
            telling = [first, "…", *(word for word in rest if word not in common)]
            short[label] = cut if len(alike) == 1 else " ".join(telling if rest else [first])
    return [short[label] for label in labels]


def _cut(label: str) -> str:
    label, half = printable(label), LONGEST_LABEL // 2
    return label if len(label) <= LONGEST_LABEL else f"{label[:half]}…{label[-half:]}"
