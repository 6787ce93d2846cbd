"""Slices as tables, and as a frame."""

from collections.abc import Sequence

import polars as pl

from neurank.errors import NeurankError
from neurank.report.render.cells import Cell, ReportTable
from neurank.report.render.sentences import corrected_across, metric_title
from neurank.report.render.standings import SPREAD, Layout, figure, mark
from neurank.report.rows import LEVEL, Contrast, Row
from neurank.report.slices import LEAST_GROUPS, Slice, Slicing


def slice_table(slicing: Slicing, layout: Layout | None = None) -> ReportTable:
    """A row per system and a column per slice. The tests are the same whichever rows it shows."""
    lineup, slices, layout = slicing.lineup, slicing.slices, layout or Layout()
    rows = [row for name in layout.rows if (row := lineup.find(name))]
    rows = rows or [row for row in lineup.rows if row not in lineup.on_request]
    if hidden := [row.name for row in rows if row not in lineup.rows]:
        raise NeurankError(f"With one configuration, {hidden[0]} is not sliced. Name its row.")
    names = {lineup.find(name): new for name, new in layout.names.items()}
    columns = [_cells(each, rows, lineup.metric, layout) for each in slices]
    lines = [
        [Cell(names.get(row, row.name)), *cells] for row, *cells in zip(rows, *columns, strict=True)
    ]
    sizes = [Cell("queries"), *(Cell(f"{each.size:,}") for each in slices)]
    scope = (
        f"{lineup.name}: {metric_title(lineup.metric)} by {slicing.meaning}, "
        f"convention {lineup.convention}"
    )
    notes = [f"{scope}."] if layout.caption else []
    tests = [each.tests[row] for each in slices for row in rows if row in each.tests]
    if tests and lineup.baseline:
        notes.append(
            f"▲ better or ▼ worse than {names.get(lineup.baseline, lineup.baseline.name)} at "
            f"p<{LEVEL} in a {lineup.tested_by}, Holm-corrected across "
            f"{corrected_across(tests, 'distinct cell')} of all the slices shown. A mark in one "
            "slice and none in another does not show that the slices differ."
        )
    if lineup.baseline and len(lineup.rows) > 1 and not all(each.tests for each in slices):
        notes.append(f"A slice with fewer than {LEAST_GROUPS} independent queries is not tested.")
    return ReportTable(
        layout.caption or scope,
        [slicing.by, *(each.name for each in slices)],
        [[sizes], lines],
        [*notes, *lineup.notes],
        label=layout.label or f"tab:{lineup.name}-{slicing.by}",
    )


def _cells(part: Slice, rows: Sequence[Row], metric: str, layout: Layout) -> list[Cell]:
    texts = {row: figure(part.rows[row].test[metric], layout.digits) for row in rows}
    best, spread = max(texts.values(), key=float), SPREAD in layout.columns
    return [
        Cell(
            texts[row],
            figure(part.rows[row].spread(metric), layout.digits) if spread else "",
            mark(part.tests.get(row)),
            strong=texts[row] == best and len(set(texts.values())) > 1,
        )
        for row in rows
    ]


def slice_frame(slicings: Sequence[Slicing]) -> pl.DataFrame:
    """A line for each row in each slice."""
    lines = [
        {
            "data": slicing.lineup.name,
            "by": slicing.by,
            "slice": part.name,
            "queries": part.size,
            "row": row.name,
            "metric": (metric := slicing.lineup.metric),
            "mean": own.test[metric],
            "spread": own.spread(metric),
            **contrast_fields(part.tests.get(row)),
        }
        for slicing in slicings
        for part in slicing.slices
        for row, own in part.rows.items()
    ]
    return pl.DataFrame(lines, infer_schema_length=None)


def contrast_fields(contrast: Contrast | None) -> dict[str, object]:
    """The outcome of a test as the columns of a frame. The baseline itself has none."""
    if not contrast:
        return {}
    low, high = contrast.interval or (None, None)
    return {
        "against": contrast.pair.other.name,
        "difference": contrast.difference,
        "difference_low": low,
        "difference_high": high,
        "p": contrast.p,
        "p_holm": contrast.p_holm,
        **dict(zip(("wins", "ties", "losses"), contrast.record, strict=True)),
    }
