"""Compare run files with each other, without any job."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from neurank.errors import FileError, NeurankError, unknown
from neurank.evaluation.metrics import Metric
from neurank.evaluation.run_files import MeasuredRuns, distinct_names, measure_files
from neurank.io.ids import refuse_near_misses
from neurank.report.lineup import NO_TITLES, Lineup, check_rows, with_lengths, with_relevant_counts
from neurank.report.render import query_views, sentences
from neurank.report.render.base import BaseReport
from neurank.report.render.cells import Cell, ReportTable
from neurank.report.render.query_views import Selection
from neurank.report.render.slice_tables import contrast_fields, slice_table
from neurank.report.render.spreadsheet import csv_text
from neurank.report.render.standings import HEADINGS, Layout, figure, mark
from neurank.report.render.tables import TESTED, contrast_cells
from neurank.report.rows import LEVEL, TESTS, Contrast, Pair, Row, RunRow, contrasts
from neurank.report.slices import Slicing, usual_slicings

EXTRAS = ("change", "p")
"""The columns that are no metric."""


def compare_runs(
    qrels: str | Path,
    runs: Sequence[str | Path],
    *,
    baseline: str | Path | None = None,
    test: str = "t",
    topics: str | Path | None = None,
    corpus: str | Path | None = None,
    **options: Any,
) -> "RunReport":
    """Compare run files with paired significance tests, as `neurank eval --baseline` does.

    Each judged query is one pair. Holm's correction spans the runs, for each metric.

    Args:
        qrels: A qrels file, or TREC 2014's judgements.
        runs: The run files. Their names name the rows.
        baseline: The run to test the others against: a name among `runs`, or another file.
        test: "t" or "randomisation".
        topics: A file of the queries' texts, to show them and to slice by their length.
        corpus: A file of the documents' texts, to show their titles.
        options: Those of `evaluate_files`, such as `metrics` and `convention`.

    Returns:
        A report with the methods of the one that `compare` gives.
    """
    if test not in TESTS:
        raise unknown("test", test, TESTS)
    paths, place = [Path(run) for run in runs], None
    if baseline is not None and (place := _place(paths, str(baseline))) is None:
        if not Path(baseline).is_file():
            raise unknown("run", baseline, distinct_names(paths))
        paths, place = [Path(baseline), *paths], 0
    names = distinct_names(paths)
    if len(names) == 1 and baseline is not None:
        raise NeurankError("The baseline is the only run. Give another to test against it.")
    measured = measure_files(qrels, paths, **options)
    rows = list(map(RunRow.of, names, paths, measured.figures))
    lineup = Lineup(
        name=Path(qrels).name,
        convention=measured.convention,
        metrics=list(rows[0].test),
        rows=rows,
        find=lambda name: None if (at := _place(paths, name)) is None else rows[at],
        baseline=None if place is None else rows[place],
        test=test,
        tested_by=f"{TESTS[test]} over queries",
        queries=_queries(measured, topics),
        judgements=measured.judgements,
        relevant_from=measured.relevant_from,
        titles=NO_TITLES.to_frame() if corpus is None else _titles(corpus, measured),
        lacking="Run files hold only ids. Give --topics, or slice by a table of your own.",
    )
    return RunReport(lineup, measured.basis)


def _queries(measured: MeasuredRuns, topics: str | Path | None) -> pl.DataFrame:
    ids = measured.figures[0]["query"]
    queries = ids.to_frame().with_columns(group=ids)
    if measured.judgements is not None:
        queries = with_relevant_counts(queries, measured.judgements, measured.relevant_from)
    if topics is None:
        return queries.with_columns(text=pl.lit(None, pl.String))
    from neurank.data.text.corpus import read_queries

    texts = read_queries([topics], None, "utf-8", known=ids)
    _check_ids(topics, "query", texts["query"], ids)
    return with_lengths(queries.join(texts, "query", "left", maintain_order="left"))


def _titles(corpus: str | Path, measured: MeasuredRuns) -> pl.DataFrame:
    from neurank.data.text.corpus import read_corpus
    from neurank.data.text.titles import titles

    documents = read_corpus(corpus, (), "utf-8", None)[0]
    if measured.judgements is not None:
        _check_ids(corpus, "document", documents["document"], measured.judgements["document"])
    return titles(documents)


def _check_ids(path: str | Path, kind: str, ids: pl.Series, judged: pl.Series) -> None:
    refuse_near_misses(path, kind, ids, judged)
    if not judged.is_in(ids.implode()).any():
        raise FileError(
            path, f"It has no judged {kind}, such as {judged[0]!r}. Give the file of these qrels."
        )


def _place(paths: Sequence[Path], name: str) -> int | None:
    """That of the run with this path or file name, or of the only one with this stem."""
    given = Path(name)
    found = [at for at, path in enumerate(paths) if given.resolve() == path.resolve()]
    found = found or [at for at, path in enumerate(paths) if name == path.name]
    found = found or [at for at, path in enumerate(paths) if name == path.stem]
    return found[0] if len(found) == 1 else None


class RunReport(BaseReport):
    """Run files on one set of judgements."""

    def __init__(self, lineup: Lineup, basis: str) -> None:
        self.lineup, self.basis = lineup, basis

    @property
    def lineups(self) -> list[Lineup]:
        return [self.lineup]

    @cached_property
    def tests(self) -> dict[tuple[Row, str], Contrast]:
        """Each other run against the baseline, by its row and the metric."""
        lineup = self.lineup
        found: dict[tuple[Row, str], Contrast] = {}
        if baseline := lineup.baseline:
            others, groups = [row for row in lineup.rows if row is not baseline], lineup.groups
            for metric in lineup.metrics:
                tested = contrasts([Pair(r, baseline, metric, groups) for r in others], lineup.test)
                found |= {(pair.row, metric): contrast for pair, contrast in tested.items()}
        return found

    def _tables(self, layout: Layout | None = None) -> list[ReportTable]:
        if layout and layout.table:
            raise NeurankError(f"Run files have no {layout.table} table. Compare jobs.")
        if layout or not self.tests:
            return [self._means(layout or Layout())]
        return [self._means(Layout()), self._evidence()]

    def _means(self, layout: Layout) -> ReportTable:
        lineup = self.lineup
        check_rows([lineup], [*layout.rows, *layout.names])
        rows = [row for name in layout.rows if (row := lineup.find(name))] or lineup.rows
        names = {lineup.find(name): new for name, new in layout.names.items()}
        keys = layout.columns or lineup.metrics
        headings, columns = zip(
            *(self._column(key, rows, layout.digits) for key in keys), strict=True
        )
        lines = [
            [Cell(names.get(row, row.name)), *cells]
            for row, *cells in zip(rows, *columns, strict=True)
        ]
        notes = [f"{self.basis}."] if layout.caption else []
        if self.tests and lineup.baseline:
            family = max(test.family for test in self.tests.values())
            holm = f", Holm-corrected per metric across {family:,} distinct runs" * (family > 1)
            notes.append(
                f"▲ better or ▼ worse than {names.get(lineup.baseline, lineup.baseline.name)} at "
                f"p<{LEVEL} in a {lineup.tested_by}{holm}."
            )
        caption, label = layout.caption or self.basis, layout.label or "tab:runs"
        return ReportTable(caption, ["", *headings], [lines], notes, label=label)

    def _column(self, key: str, rows: Sequence[Row], digits: int) -> tuple[str, list[Cell]]:
        lineup = self.lineup
        if key in EXTRAS:
            if not lineup.baseline:
                raise NeurankError(f"The column {key} needs a baseline.")
            tests = (self.tests.get((row, lineup.metric)) for row in rows)
            return HEADINGS[key], [Cell(_extra(key, test) if test else "") for test in tests]
        metric = key if key in lineup.metrics else str(Metric.parse(key))
        if metric not in lineup.metrics:
            raise NeurankError(f"{key} is not among the report's metrics. Give it to compare_runs.")
        texts = {row: figure(row.test[metric], digits) for row in rows}
        best = max(texts.values(), key=float)
        return sentences.metric_title(metric), [
            Cell(text, mark=mark(self.tests.get((row, metric))), strong=text == best)
            for row, text in texts.items()
        ]

    def _evidence(self) -> ReportTable:
        lineup = self.lineup
        sections = [
            [
                [Cell(f"{row.name}, {sentences.metric_title(metric)}"), *contrast_cells(test)]
                for row in lineup.rows
                if (test := self.tests.get((row, metric)))
            ]
            for metric in lineup.metrics
        ]
        assert lineup.baseline
        caption = f"Against {lineup.baseline.name}, convention {lineup.convention}"
        notes = ["Only p is corrected."] if len(lineup.rows) > 2 else []
        return ReportTable(caption, ["", *TESTED], sections, notes, label="tab:runs-tests")

    def _whole(self, format: str, slices: Sequence[Slicing], lists: Sequence[Selection]) -> str:
        if format == "html":
            return self._page(slices or usual_slicings(self.lineups), lists)
        rows, metrics = self.lineup.rows, self.lineup.metrics
        if format == "json":
            return json.dumps({row.name: self._record(row) for row in rows}, indent=2) + "\n"
        return csv_text(
            [
                {"name": row.name, "metric": metric, "convention": self.lineup.convention}
                | {"mean": row.test[metric], **contrast_fields(self.tests.get((row, metric)))}
                for row in rows
                for metric in metrics
            ]
        )

    def _page(self, slices: Sequence[Slicing], lists: Sequence[Selection]) -> str:
        from neurank.report.render.markup import template

        lineup = self.lineup
        others = (row for row in lineup.rows if row is not lineup.baseline)
        best = max(others, key=lambda row: row.test[lineup.metric])
        return template("runs_page.html").render(
            name=lineup.name,
            tables=[*self._tables(), *map(slice_table, slices)],
            selections=lists or query_views.usual_selections(lineup, best),
            views=query_views,
        )

    def _record(self, row: Row) -> dict[str, Any]:
        """Holm's correction changes nothing where only two runs are compared."""
        tests = {metric: test for (own, metric), test in self.tests.items() if own is row}
        record: dict[str, Any] = dict(row.test)
        if tests:
            record["p"] = {metric: test.p for metric, test in tests.items()}
        if tests and len(self.lineup.rows) > 2:
            record["p_holm"] = {metric: test.p_holm for metric, test in tests.items()}
        return record


def _extra(key: str, test: Contrast) -> str:
    if key == "p":
        return sentences.p_value(test.p_holm)
    change = test.change(test.pair.metric)
    return "" if change is None else f"{change:+.1%}"
