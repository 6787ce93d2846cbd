"""The report on a set of jobs."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from neurank.report.boards import Board
from neurank.report.findings import Findings, row_named
from neurank.report.lineup import (
    Lineup,
    described_queries,
    document_titles,
    lineups_named,
    with_relevant_counts,
)
from neurank.report.render import records, sentences
from neurank.report.render.base import BaseReport
from neurank.report.render.cells import ReportTable
from neurank.report.render.query_views import Selection
from neurank.report.render.standings import Layout, choosing, chosen
from neurank.report.render.tables import chosen_studies, compared, tables
from neurank.report.slices import Slicing

NOT_STORED = (
    "A job of an earlier release stored neither this nor titles. Run it again, or slice by a table "
    "of your own."
)
NOT_IN_DATA = "A job stores what its data has. For anything else, slice by a table of your own."


class Report(Findings, BaseReport):
    """Findings that print themselves."""

    @cached_property
    def lineups(self) -> list[Lineup]:
        return [self._lineup(board) for board in self.boards]

    def _lineup(self, board: Board) -> Lineup:
        job = board.cohort.competitors[0]
        judgements, relevant_from = job.judgements(), job.summary.label_scale.relevant_from
        return Lineup(
            name=board.title,
            convention=board.convention,
            metrics=board.metrics,
            rows=[*choosing(board), *board.rows],
            on_request=set(board.rows).difference(self.listed(board)),
            find=partial(row_named, board),
            baseline=self.baselines.get(board),
            test=self.test,
            tested_by=sentences.test(self.test, [board]),
            queries=with_relevant_counts(described_queries(board), judgements, relevant_from),
            judgements=judgements,
            relevant_from=relevant_from,
            titles=document_titles(board),
            lacking=NOT_STORED if job.slices is None else NOT_IN_DATA,
            notes=sentences.in_domain(board),
        )

    def _left_out(self) -> list[str]:
        return sentences.left_out(self)

    def _tables(self, layout: Layout | None = None) -> list[ReportTable]:
        if not layout:
            return tables(self)
        boards = self.boards
        if layout.data:
            places = map(self.lineups.index, lineups_named(self.lineups, layout.data))
            boards = [self.boards[place] for place in places]
        if layout.table:
            return chosen_studies(self, boards, layout)
        shown = [chosen(self, boards, layout)]
        for board in (board for board in boards if board in self.comparisons):
            for table in compared(board, self.comparisons[board], self.test):
                own = table.label.replace("tab:", f"{shown[0].label}-", 1)
                shown.append(replace(table, label=own))
        return shown

    def _whole(self, format: str, slices: Sequence[Slicing], lists: Sequence[Selection]) -> str:
        if format == "json":
            return json.dumps(records.document(self), indent=2, allow_nan=False) + "\n"
        if format == "csv":
            return records.spreadsheet(self)
        from neurank.report.render.page import page  # It loads Matplotlib.

        return page(self, self.lineups, slices, lists) + "\n"
