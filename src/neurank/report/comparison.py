"""Compare the jobs in a result folder, and print the result in any format."""

import json
from collections.abc import Sequence
from pathlib import Path

from neurank.errors import unknown
from neurank.report.findings import Findings
from neurank.report.render import latex, records, sentences, text
from neurank.report.render.formats import FORMATS
from neurank.report.render.tables import tables
from neurank.report.results import Results, as_jobs


class Report(Findings):
    """Findings that print themselves."""

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        from neurank.report.render.markup import template

        notes = sentences.left_out(self)
        return template("notebook.html").render(tables=tables(self), notes=notes)

    def render(self, format: str = "text") -> str:
        """The report as `text`, `json`, `md`, `latex`, `csv` or `html`."""
        left_out = sentences.left_out(self)
        match format:
            case "text":
                parts = [*map(text.aligned, tables(self)), "\n".join(map(text.wrapped, left_out))]
            case "md":
                parts = [*map(text.markdown, tables(self)), *map(text.escaped, left_out)]
            case "latex":
                comments = [latex.PREAMBLE, *map(latex.escaped, left_out)]
                parts = ["\n".join(f"% {line}" for line in comments)]
                parts += map(latex.latex, tables(self))
            case "json":
                parts = [json.dumps(records.document(self), indent=2, allow_nan=False)]
            case "csv":
                return records.spreadsheet(self)
            case "html":
                from neurank.report.render.page import page  # It loads Matplotlib.

                parts = [page(self)]
            case _:
                raise unknown("format", format, FORMATS)
        return "\n\n".join(filter(None, parts)) + "\n"


def compare(
    folder: Results,
    *,
    baseline: str | None = None,
    by: str | None = None,
    metrics: Sequence[str] = (),
    convention: str | None = None,
    test: str = "t",
    runs: Sequence[str | Path] = (),
) -> Report:
    """Compare results with paired significance tests, as `neurank report` does.

    Each row is averaged over its seeds and tested against a baseline on the differences per person,
    `d = mean(row[q] - baseline[q] for q in the person's queries)`, with Holm's correction across
    the rows. The row `selected` chooses a configuration in each fold by its validation queries.

    Args:
        folder: A result folder; what `cross_validate` or `run` returned; a list of any of these;
            or a dict from row names to a result, or to a list of its repeats with other seeds.
        baseline: The row that the others are tested against. By default it is the strongest
            ranking without personalisation.
        by: A setting, or "family". Selects within each of its values, and tests between them.
        metrics: Metrics to measure from the scores. The first is tested and orders the rows.
        convention: Another metric convention to measure the scores under.
        test: "t" or "randomisation".
        runs: Other systems' TREC runs, to add as rows.

    Returns:
        A report, which prints as tables and can `render` itself in other formats.

    >>> from neurank.data.ranking_set import RankingSet
    >>> from neurank.rankers.linear import Linear
    >>> from neurank.study.cross_validation import cross_validate
    >>> queries, x = sorted("abcde" * 2), [[0.0], [1.0]] * 5
    >>> data = RankingSet.from_rows(x, ["x"], queries, ["low", "high"] * 5, [0, 1] * 5)
    >>> report = compare({"mine": cross_validate(Linear(), data)}, metrics=["mrr"])
    >>> {row.name: row.test["mrr"] for row in report.boards[0].rows}
    {'mine': 1.0, 'random': 0.75}
    """
    jobs, damaged = as_jobs(folder)
    return Report.of(
        jobs,
        baseline=baseline,
        by=by,
        metrics=metrics,
        convention=convention,
        test=test,
        runs=runs,
        damaged=damaged,
    )
