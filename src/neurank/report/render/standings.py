"""The table of rows by metrics: a leaderboard, all data sets side by side, or the user's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from neurank.errors import NeurankError, unknown
from neurank.evaluation.metrics import Metric
from neurank.report.boards import Board
from neurank.report.findings import Findings, row_named
from neurank.report.rankings import coverage_by_repeat
from neurank.report.render import sentences
from neurank.report.render.cells import Cell, ReportTable
from neurank.report.rows import Contrast, Row, spread_of
from neurank.results.query_metrics import cut_at

DIGITS = 4
HEADINGS = {
    "valid": "Valid.",
    "change": "Change",
    "p": "p Holm",
    "seeds": "Seeds",
    "trials": "Trials",
    "cpu": "CPU s",
}
"""The columns that are no metric."""
SPREAD = "spread"

Key = tuple[str, str]
"""A row's kind and name, which identify it across data sets."""


@dataclass(frozen=True)
class Layout:
    """The user's choices for one table. `Report.render` explains them."""

    columns: Sequence[str] = ()
    rows: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    caption: str | None = None
    label: str | None = None
    digits: int = DIGITS
    data: Sequence[str] = ()
    table: str | None = None


def leaderboard(findings: Findings, board: Board) -> ReportTable:
    """Each row's figures, its change against the baseline, and its cost."""
    extras = [key for key in HEADINGS if key != "trials" or any(board.selected.trials)]
    table = _table(findings, [board], Layout(), lambda one: [*_metrics(one), *extras])
    verdict = findings.verdicts.get(board)
    return replace(
        table,
        notes=[
            *table.notes,
            *([sentences.verdict(verdict, board)] if verdict else []),
            *board.notes,
        ],
        asides=[
            *(sentences.origin(row, board) for row in choosing(board)),
            *map(": ".join, sentences.deployment(findings, board).items()),
        ],
    )


def overview(findings: Findings) -> ReportTable:
    """All boards side by side, each with its first metric."""
    boards = findings.boards
    return _table(findings, boards, Layout(), lambda board: [board.metric], with_settings=False)


def chosen(findings: Findings, boards: Sequence[Board], layout: Layout) -> ReportTable:
    """The user's table. The tests are those of the whole report, whichever rows it shows."""
    for name in metrics_among(layout.columns):
        if any(cut_at(name, board.summary.depth) not in _metrics(board) for board in boards):
            raise NeurankError(f"{name} is not among the report's metrics. Give it to compare.")
    columns = [key for key in layout.columns if key != SPREAD]
    # Under the user's own caption, the settings are no part of what a paper prints.
    printed = not layout.caption
    table = _table(findings, boards, layout, lambda board: columns or _metrics(board), printed)
    unprinted = {} if printed else {board: sentences.settings(board) for board in boards}
    settings = [f"{board.title}: {', '.join(own)}." for board, own in unprinted.items() if own]
    scope = [f"{table.caption}."] if layout.caption and not table.groups else []
    return replace(
        table,
        caption=layout.caption or table.caption,
        label=layout.label or table.label,
        notes=[*scope, *table.notes],
        asides=[*settings, *(note for board in boards for note in board.notes)],
    )


def metrics_among(columns: Sequence[str]) -> list[str]:
    """The columns that name a metric. Raises if one names nothing."""
    metrics = [column for column in columns if column not in (*HEADINGS, SPREAD)]
    try:
        return [str(Metric.parse(metric)) for metric in metrics]
    except NeurankError as error:
        others = ", ".join([SPREAD, *HEADINGS])
        raise NeurankError(f"{error} A column may also be: {others}.") from error


def choosing(board: Board) -> list[Row]:
    """`blend` and `selected`, if they have configurations to choose among."""
    return board.leading if board.cohort.has_choice else []


def top_row(board: Board) -> Row:
    """The blend, or else the only configuration that competes."""
    return (choosing(board) or board.competitors)[0]


def sections(findings: Findings, board: Board) -> list[list[Row]]:
    """The rows that choose among the others, the systems, and the baselines."""
    rows = [row for row in findings.listed(board) if row not in board.leading]
    return [
        choosing(board),
        [row for row in rows if row.kind != "baseline"],
        [row for row in rows if row.kind == "baseline"],
    ]


def figure(value: float | None, digits: int = DIGITS) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def mark(contrast: Contrast | None) -> str:
    if not contrast or not contrast.significant:
        return ""
    return "+" if contrast.difference > 0 else "-"


def _metrics(board: Board) -> list[str]:
    return [*board.metrics, *board.coverages]


def _table(
    findings: Findings,
    boards: Sequence[Board],
    layout: Layout,
    columns_of: Callable[[Board], Sequence[str]],
    with_settings: bool = True,
) -> ReportTable:
    parts = [
        list(dict.fromkeys(_key(row) for rows in alike for row in rows))
        for alike in zip(*(sections(findings, board) for board in boards), strict=True)
    ]
    if layout.rows:
        parts = [list(dict.fromkeys(_find(boards, name) for name in layout.rows))]
    names = {_find(findings.boards, name): title for name, title in layout.names.items()}
    named = parts[0] if layout.rows else []
    shown = {
        board: [row for row in (*board.leading, *board.rows) if _key(row) in named]
        if named
        else findings.listed(board)
        for board in boards
    }
    groups = [_columns(findings, one, shown[one], columns_of(one), layout) for one in boards]
    columns = [column for group in groups for column in group]

    def line(key: Key) -> list[Cell]:
        first = Cell(names.get(key, key[1]))
        return [first, *(cells.get(key, Cell()) for _, cells in columns)]

    lines = [list(map(line, part)) for part in parts]
    spread = any(cell.spread for _, cells in columns for cell in cells.values())
    against = {
        board: names.get(_key(row), row.name)
        for board in boards
        if (row := findings.baselines.get(board))
    }
    notes = [sentences.legend(findings, shown, against, spread)]
    if any(cell.text.startswith("*") for _, cells in columns for cell in cells.values()):
        notes.append("* Too high: training stopped or tuned on these validation queries.")
    if any(heading.startswith("Coverage") for heading, _ in columns):
        notes.append("Coverage is one figure for all the lists, so it has no test.")
    header = ["", *(heading for heading, _ in columns)]
    scopes = [sentences.scope(findings, board, with_settings) for board in boards]
    for board in boards:
        called = {row: names.get(_key(row), row.name) for row in shown[board]}
        notes += sentences.best_columns(board, called)
        notes += sentences.in_domain(board, called if layout.rows or names else None)
    if len(boards) == 1:
        return ReportTable(scopes[0], header, lines, notes, label=f"tab:{boards[0].name}")
    spans = [(board.title, len(group)) for board, group in zip(boards, groups, strict=True)]
    notes = [*(f"{scope}." for scope in scopes), *notes]
    return ReportTable("All data sets", header, lines, notes, spans, label="tab:all")


def _columns(
    findings: Findings, board: Board, rows: Sequence[Row], keys: Sequence[str], layout: Layout
) -> list[tuple[str, dict[Key, Cell]]]:
    """Each column's heading, and its cells by row."""
    coverages = {row: coverage_by_repeat(board, row) for row in rows}
    columns = []
    for key in keys:
        if key in HEADINGS:
            cells = {
                _key(row): Cell(_fact(findings, board, row, key, layout.digits)) for row in rows
            }
            columns.append((HEADINGS[key], cells))
            continue
        name = str(metric := Metric.parse(cut_at(key, board.summary.depth)))
        spread = SPREAD in layout.columns if layout.columns else name == board.metric
        repeats = {row: coverages[row].get(name) or row.means(name) for row in rows}
        means = {row: row.test[name] if metric.per_query else fmean(repeats[row]) for row in rows}
        texts = {row: figure(means[row], layout.digits) for row in rows}
        best = max(texts.values(), key=float, default="")
        cells = {
            _key(row): Cell(
                text,
                figure(spread_of(repeats[row]), layout.digits) if spread else "",
                mark(findings.marks.get((row, name))),
                strong=text == best,
            )
            for row, text in texts.items()
        }
        columns.append((metric.title, cells))
    return columns


def _fact(findings: Findings, board: Board, row: Row, key: str, digits: int) -> str:
    contrast = findings.against_baseline.get(row)
    match key:
        case "valid":
            text = figure(row.validation.get(board.selected_by), digits)
            return f"*{text}" if text and not row.fair else text
        case "change" if contrast and (change := contrast.change(board.metric)) is not None:
            return f"{change:+.1%}"
        case "p" if contrast:
            return sentences.p_value(contrast.p_holm)
        case "seeds" if row.jobs:
            return str(len(row.repeats))
        case "trials" if trials := row.trials:
            return " to ".join(map(str, sorted({trials[0], trials[-1]})))
        case "cpu" if (seconds := row.cpu_seconds) is not None:
            return f"{seconds:,.{(seconds < 1) + (seconds < 100)}f}"
    return ""


def _key(row: Row) -> Key:
    return row.kind, row.name


def _find(boards: Sequence[Board], name: str) -> Key:
    for board in boards:
        if row := row_named(board, name):
            return _key(row)
    rows = (row for board in boards for row in (*board.leading, *board.rows))
    raise unknown("row", name, dict.fromkeys(row.name for row in rows))
