"""Compare the jobs in a result folder, and print the result in any format."""

import json
from collections.abc import Sequence
from pathlib import Path

from neurank.errors import FileError, unknown
from neurank.report.findings import Findings
from neurank.report.render import latex, records, sentences, text
from neurank.report.render.formats import FORMATS
from neurank.report.render.tables import tables
from neurank.study.store import read_jobs


class Report(Findings):
    """Findings that print themselves."""

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_markdown_(self) -> str:
        return self.render("md")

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
    folder: str | Path,
    *,
    baseline: str | None = None,
    by: str | None = None,
    metrics: Sequence[str] = (),
    convention: str | None = None,
    test: str = "t",
    runs: Sequence[str | Path] = (),
) -> Report:
    """`neurank report` from Python: `print(compare("results", by="family"))`.

    `baseline` names the row that the others are tested against. `by` is a setting, or `family`,
    whose values are selected within and tested against each other. `metrics` and `convention`
    measure the stored scores anew, and the first metric is the one that `test` (`t` or
    `randomisation`) tests. `runs` are other systems' TREC runs, to stand as rows.
    """
    jobs, damaged = read_jobs(folder)
    if not jobs and not damaged:
        raise FileError(folder, "holds no job. Give the `out` of a `neurank run`.")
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
