"""The tables of a report, and those that follow a leaderboard."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from neurank.errors import NeurankError, unknown
from neurank.evaluation.metrics import Metric
from neurank.report.boards import Board
from neurank.report.findings import Comparison, Findings
from neurank.report.learning_curves import Curve, learning_curves, training_queries
from neurank.report.render import sentences
from neurank.report.render.cells import Cell, ReportTable
from neurank.report.render.formats import STUDIES
from neurank.report.render.standings import (
    DIGITS,
    Layout,
    figure,
    leaderboard,
    mark,
    overview,
    sections,
)
from neurank.report.rows import Contrast, Row, SelectedRow
from neurank.results.selection import grouped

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
    options = [{row.summary[key] for row in board.competitors} for key in ("features", "ranker")]
    if min(map(len, options)) > 1:
        found.append(grid(board))
    found += studies(findings, board).values()
    if board in findings.comparisons:
        found += compared(board, findings.comparisons[board], findings.test)
    return found


def studies(findings: Findings, board: Board, digits: int = DIGITS) -> dict[str, ReportTable]:
    """The tables of ablations, of learning curves and of transfers, where there are such jobs."""
    found = {}
    if board in findings.ablations:
        found["ablation"] = ablation(board, findings.ablations[board], findings.test, digits)
    if curves := learning_curves(board):
        found["curve"] = by_training_size(findings, board, curves, digits)
    if board in findings.transfers:
        found["transfer"] = transfer(board, findings.transfers[board], findings.test, digits)
    return found


def chosen_studies(
    findings: Findings, boards: Sequence[Board], layout: Layout
) -> list[ReportTable]:
    """Each board's table of the kind that the user chose, with their names, caption and label."""
    kind = layout.table or ""
    if kind not in STUDIES:
        raise unknown("table", kind, STUDIES)
    if layout.columns or layout.rows:
        raise NeurankError(f"The {kind} table has its own rows and columns. Choose none.")
    every = (studies(findings, board, layout.digits) for board in boards)
    if not (found := [own[kind] for own in every if kind in own]):
        raise NeurankError(f"There is no {kind} table. It needs {STUDIES[kind]}.")
    known = dict.fromkeys(row[0].text for table in found for row in table.rows)
    for name in layout.names:
        if name not in known:
            raise unknown("row", name, known)

    def renamed(row: Sequence[Cell]) -> list[Cell]:
        return [replace(row[0], text=layout.names.get(row[0].text, row[0].text)), *row[1:]]

    return [
        replace(
            table,
            caption=layout.caption or table.caption,
            label=layout.label or table.label,
            sections=[list(map(renamed, section)) for section in table.sections],
            notes=[f"{table.caption}.", *table.notes] if layout.caption else table.notes,
        )
        for table in found
    ]


def evidence(findings: Findings, board: Board) -> ReportTable:
    """Each row's interval, and its paired test against the baseline."""

    def cells(row: Row) -> list[Cell]:
        contrast, bounds = findings.against_baseline.get(row), board.interval(row)
        interval = Cell(f"{bounds[0]:.3f} to {bounds[1]:.3f}" if bounds else "")
        tested = contrast_cells(contrast) if contrast else [Cell()] * len(TESTED)
        return [
            Cell(row.name),
            Cell(figure(row.test[board.metric])),
            interval,
            *tested,
        ]

    note = f"Intervals cover {board.unit}, folds and seeds. Only p is corrected."
    if len(set(Counter(board.groups.tolist()).values())) > 1:
        each = "person" if board.unit == "people" else "group"
        note += f" A row's mean counts each query once, and a difference each {each}."
    return ReportTable(
        f"{board.title}: against {findings.baselines[board].name}, convention {board.convention}",
        ["", *_titles([board.metric]), "95% interval", *TESTED],
        [list(map(cells, rows)) for rows in sections(findings, board)],
        [note, *sentences.in_domain(board)],
        label=f"tab:{board.name}-tests",
    )


def grid(board: Board) -> ReportTable:
    """Rankers by feature sets. A cell with several configurations selects among them."""
    pairs = grouped(
        board.selected.jobs,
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
    notes = sentences.in_domain(board)
    if any(row.configurations > 1 for row in rows.values()):
        notes.insert(0, "A cell selects among its configurations in each seed and fold.")
    return ReportTable(
        f"{board.title}: {_titles([board.metric])[0]} by ranker and feature set, "
        f"convention {board.convention}",
        ["", *features],
        [lines],
        notes,
        label=f"tab:{board.name}-grid",
    )


def compared(board: Board, comparison: Comparison, test: str) -> list[ReportTable]:
    """The row of each value of a setting, and the tests between them."""
    rows = [
        [
            Cell(row.name),
            _mean(row, board.metric),
            *(Cell(figure(row.test[metric])) for metric in board.metrics[1:]),
            Cell(figure(row.validation.get(board.selected_by))),
            Cell(f"{row.configurations:,}"),
            Cell(str(len(row.repeats))),
            Cell("/".join(map(str, row.trials))),
            Cell(f"{row.cpu_seconds:,.1f}"),
        ]
        for row in comparison.rows
    ]
    pairs = [
        [Cell(f"{each.pair.row.name} against {each.pair.other.name}"), *contrast_cells(each)]
        for each in comparison.contrasts
    ]
    where, key = f"convention {board.convention}", comparison.key
    within = ReportTable(
        f"{board.title}: by {key}, {where}",
        [key, *_titles(board.metrics), "Valid.", "Configurations", "Seeds", "Trials", "CPU s"],
        [rows],
        [*comparison.notes, *sentences.in_domain(board)],
        label=f"tab:{board.name}-{key}",
    )
    between = ReportTable(
        f"{board.title}: {_titles([board.metric])[0]} between the values of {key}, {where}",
        [key, *TESTED],
        [pairs],
        [
            f"A {sentences.test(test, [board])}, Holm-corrected across all data sets' pairs.",
            *sentences.in_domain(board),
        ],
        label=f"tab:{board.name}-{key}-tests",
    )
    return [within, between] if pairs else [within]


def ablation(board: Board, contrasts: Sequence[Contrast], test: str, digits: int) -> ReportTable:
    """Each full model, and under it the same model without each group of columns."""
    parts = [
        [
            [
                Cell(name, strong=True),
                _mean(own[0].pair.other, board.metric, digits),
                *[Cell()] * len(TESTED),
            ],
            *(
                [
                    Cell(c.pair.row.name),
                    _mean(c.pair.row, board.metric, digits),
                    *contrast_cells(c, digits),
                ]
                for c in own
            ),
        ]
        for name, own in grouped(contrasts, lambda contrast: contrast.pair.other.name).items()
    ]
    return ReportTable(
        f"{board.title}: ablation, convention {board.convention}",
        ["", *_titles([board.metric]), *TESTED],
        parts,
        [
            f"Against the full model in a {sentences.test(test, [board])}, Holm-corrected.",
            *sentences.in_domain(board),
        ],
        label=f"tab:{board.name}-ablation",
    )


def by_training_size(
    findings: Findings, board: Board, curves: Mapping[str, Curve], digits: int
) -> ReportTable:
    """Each learning curve as a line, with a column for each share."""
    shares = dict(sorted({s: row for own in curves.values() for s, row in own.items()}.items()))

    def cell(row: Row | None) -> Cell:
        if row is None:
            return Cell()
        contrast = findings.against_baseline.get(row)
        return replace(_mean(row, board.metric, digits), mark=mark(contrast))

    lines = [[Cell(name), *map(cell, map(own.get, shares))] for name, own in curves.items()]
    notes = ["In brackets: the training queries per fold. Validation and test queries stay whole."]
    if baseline := findings.baselines.get(board):
        level = figure(baseline.test[board.metric], digits)
        notes.append(
            f"▲ better or ▼ worse than {baseline.name} ({level}) "
            f"in a {sentences.test(findings.test, [board])}, Holm-corrected."
        )
    return ReportTable(
        f"{board.title}: {_titles([board.metric])[0]} by share of the training data, "
        f"convention {board.convention}",
        ["", *(f"{100 * s:g}% ({training_queries(row):,.0f})" for s, row in shares.items())],
        [lines],
        [*notes, *sentences.in_domain(board)],
        label=f"tab:{board.name}-learning-curve",
    )


def transfer(board: Board, contrasts: Sequence[Contrast], test: str, digits: int) -> ReportTable:
    """Each row as trained on the other data set and on the test data, and their difference."""
    source, target = board.summary.data, board.summary.test_data
    lines = [
        [
            Cell(c.pair.row.name),
            *(_mean(r, board.metric, digits) for r in (c.pair.row, c.pair.other)),
            *contrast_cells(c, digits),
        ]
        for c in contrasts
    ]
    return ReportTable(
        f"{board.title}: {_titles([board.metric])[0]} against training on {target}, "
        f"convention {board.convention}",
        ["", f"From {source}", f"From {target}", *TESTED],
        [lines],
        [f"On the same test queries, in a {sentences.test(test, [board])}, Holm-corrected."],
        label=f"tab:{board.name}-transfer",
    )


def _titles(metrics: Sequence[str]) -> list[str]:
    return [Metric.parse(metric).title for metric in metrics]


def _mean(row: Row, metric: str, digits: int = DIGITS) -> Cell:
    return Cell(figure(row.test[metric], digits), figure(row.spread(metric), digits))


def contrast_cells(contrast: Contrast, digits: int = DIGITS) -> list[Cell]:
    """The cells under the headings `TESTED`."""
    bounds = contrast.interval
    return [
        Cell(f"{contrast.difference:+.{digits}f}", mark=mark(contrast)),
        Cell(f"{bounds[0]:+.3f} to {bounds[1]:+.3f}" if bounds else ""),
        Cell(sentences.p_value(contrast.p_holm)),
        Cell("/".join(map(str, contrast.record))),
    ]
