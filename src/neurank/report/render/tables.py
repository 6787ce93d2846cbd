"""What the tables of a report hold."""

from collections.abc import Sequence

from neurank.evaluation.metrics import Metric
from neurank.report.boards import Board
from neurank.report.findings import Comparison, Findings
from neurank.report.render import sentences
from neurank.report.render.cells import Cell, ReportTable
from neurank.report.rows import LEVEL, TESTS, Contrast, Row, SelectedRow
from neurank.study.selection import grouped

TESTED = ("Difference", "95% interval", "p Holm", "Win/tie/loss")


def tables(findings: Findings) -> list[ReportTable]:
    """Every table of a report, in order."""
    several = [overview(findings)] if len(findings.boards) > 1 else []
    return several + [
        table
        for board in findings.boards
        for table in (leaderboard(findings, board), *details(findings, board))
    ]


def details(findings: Findings, board: Board) -> list[ReportTable]:
    """The tables that follow a board's leaderboard, as far as its jobs allow them."""
    found = [evidence(findings, board)] if board in findings.baselines else []
    options = [{row.summary[key] for row in board.configurations} for key in ("features", "ranker")]
    if min(map(len, options)) > 1:
        found.append(grid(board))
    if board in findings.comparisons:
        found += compared(board, findings.comparisons[board], findings.test)
    return found


def leaderboard(findings: Findings, board: Board) -> ReportTable:
    """Each row's figures, its change against the baseline, and its cost."""
    tuned = any(board.selected.trials)

    def cells(row: Row) -> list[Cell]:
        contrast, seconds = findings.against_baseline.get(row), row.cpu_seconds
        change = contrast.change(board.metric) if contrast else None
        trials = "/".join(map(str, row.trials))
        others = [
            _figure(row.validation.get(board.selected_by)),
            "" if change is None else f"{change:+.1%}",
            sentences.p_value(contrast.p_holm) if contrast else "",
            str(len(row.repeats)) if row.candidates else "",
            *([trials] if tuned else []),
            "" if seconds is None else f"{seconds:,.{1 if seconds < 100 else 0}f}",
        ]
        return [_name(row), *_means(row, board, contrast), *map(Cell, others)]

    deploy = board.selected.selection.deploy.path
    verdict = findings.verdicts.get(board)
    costs = ["Seeds", *(["Trials"] if tuned else []), "CPU s"]
    return ReportTable(
        sentences.scope(board),
        ["", *_titles(board.metrics), "Valid.", "Change", "p Holm", *costs],
        [list(map(cells, rows)) for rows in _sections(board)],
        [
            _legend(findings, [board]),
            sentences.selection(board),
            *([sentences.verdict(verdict, board)] if verdict else []),
            *board.notes,
        ],
        asides=[f"To deploy: {deploy}"],
    )


def overview(findings: Findings) -> ReportTable:
    """All boards side by side, a column group each."""
    named = [{row.name: row for row in (b.selected, *b.rows)} for b in findings.boards]

    def cells(rows: Sequence[Row]) -> list[Cell]:
        line = [_name(rows[0])]
        for board, own in zip(findings.boards, named, strict=True):
            row = own.get(rows[0].name)
            contrast = findings.against_baseline.get(row) if row else None
            line += _means(row, board, contrast) if row else [Cell()] * len(board.metrics)
        return line

    sections = [
        grouped((row for rows in parts for row in rows), lambda row: row.name).values()
        for parts in zip(*map(_sections, findings.boards), strict=True)
    ]
    return ReportTable(
        "All data sets",
        ["", *(title for board in findings.boards for title in _titles(board.metrics))],
        [list(map(cells, section)) for section in sections],
        [*(f"{sentences.scope(b)}." for b in findings.boards), _legend(findings, findings.boards)],
        [(board.title, len(board.metrics)) for board in findings.boards],
    )


def evidence(findings: Findings, board: Board) -> ReportTable:
    """Each row's interval, and its paired test against the baseline."""

    def cells(row: Row) -> list[Cell]:
        contrast, bounds = findings.against_baseline.get(row), board.interval(row)
        interval = Cell(f"{bounds[0]:.3f} to {bounds[1]:.3f}" if bounds else "")
        tested = _tested(contrast) if contrast else [Cell()] * len(TESTED)
        return [_name(row), Cell(_figure(row.test[board.metric])), interval, *tested]

    return ReportTable(
        f"{board.title}: against {findings.baselines[board].name}, convention {board.convention}",
        ["", *_titles([board.metric]), "95% interval", *TESTED],
        [list(map(cells, rows)) for rows in _sections(board)],
        [f"Intervals, differences, wins, ties and losses count {board.unit}; only p is corrected."],
    )


def grid(board: Board) -> ReportTable:
    """Rankers by feature sets. A cell with several configurations selects among them."""
    pairs = grouped(
        board.selected.candidates,
        lambda one: (one.job.summary.ranker, one.job.summary.features),
    )
    rows = {pair: SelectedRow.among("", jobs, board.selected_by) for pair, jobs in pairs.items()}
    rankers, features = (sorted(set(options)) for options in zip(*rows, strict=True))
    lines = [
        [Cell(ranker)]
        + [
            _mean(rows[ranker, f], board.metric) if (ranker, f) in rows else Cell()
            for f in features
        ]
        for ranker in rankers
    ]
    several = any(row.configurations > 1 for row in rows.values())
    return ReportTable(
        f"{board.title}: {_titles([board.metric])[0]} by ranker and feature set, "
        f"convention {board.convention}",
        ["", *features],
        [lines],
        ["A cell selects among its configurations in each seed and fold."] if several else [],
    )


def compared(board: Board, comparison: Comparison, test: str) -> list[ReportTable]:
    """The selected row of each value of a setting, and the tests between them."""
    rows = [
        [
            Cell(row.name),
            *_means(row, board),
            Cell(_figure(row.validation[board.selected_by])),
            Cell(f"{row.configurations:,}"),
            Cell(str(len(row.repeats))),
            Cell("/".join(map(str, row.trials))),
            Cell(f"{row.cpu_seconds:,.1f}"),
        ]
        for row in comparison.rows
    ]
    pairs = [
        [Cell(f"{each.pair.row.name} against {each.pair.other.name}"), *_tested(each)]
        for each in comparison.contrasts
    ]
    where, key = f"convention {board.convention}", comparison.key
    return [
        ReportTable(
            f"{board.title}: selected within each value of {key}, {where}",
            [key, *_titles(board.metrics), "Valid.", "Configurations", "Seeds", "Trials", "CPU s"],
            [rows],
        ),
        ReportTable(
            f"{board.title}: {_titles([board.metric])[0]} between the values of {key}, {where}",
            [key, *TESTED],
            [pairs],
            [f"A {TESTS[test]} over {board.unit}, Holm-corrected across all data sets' pairs."],
        ),
    ]


def _sections(board: Board) -> list[list[Row]]:
    return [
        [board.selected],
        [row for row in board.rows if row.kind != "baseline"],
        [row for row in board.rows if row.kind == "baseline"],
    ]


def _legend(findings: Findings, boards: Sequence[Board]) -> str:
    text = "Test means; ± is the standard deviation over seeds."
    against = {b: findings.baselines[b].name for b in boards if b in findings.baselines}
    if not against:
        return text
    units = " or ".join(sorted({board.unit for board in boards}))
    baselines = ", ".join(n if len(boards) == 1 else f"{n} on {b.name}" for b, n in against.items())
    return (
        f"{text} ▲ better or ▼ worse than {baselines} at p<{LEVEL}: a {TESTS[findings.test]} of "
        f"the first metric over {units}, Holm-corrected across "
        f"{sentences.counted(len(findings.against_baseline), 'row')}."
    )


def _titles(metrics: Sequence[str]) -> list[str]:
    return [Metric.parse(metric).title for metric in metrics]


def _name(row: Row) -> Cell:
    return Cell(row.name, strong=row.kind == "selected")


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def _mark(contrast: Contrast | None) -> str:
    if not contrast or not contrast.significant:
        return ""
    return "+" if contrast.difference > 0 else "-"


def _mean(row: Row, metric: str, mark: str = "") -> Cell:
    return Cell(_figure(row.test[metric]), _figure(row.spread(metric)), mark)


def _means(row: Row, board: Board, contrast: Contrast | None = None) -> list[Cell]:
    others = (Cell(_figure(row.test[metric])) for metric in board.metrics[1:])
    return [_mean(row, board.metric, _mark(contrast)), *others]


def _tested(contrast: Contrast) -> list[Cell]:
    bounds = contrast.interval
    return [
        Cell(f"{contrast.difference:+.4f}", mark=_mark(contrast)),
        Cell(f"{bounds[0]:+.3f} to {bounds[1]:+.3f}" if bounds else ""),
        Cell(sentences.p_value(contrast.p_holm)),
        Cell("/".join(map(str, contrast.record))),
    ]
