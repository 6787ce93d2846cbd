"""Compare the jobs in a result folder, and print the result in any format."""

from collections.abc import Sequence
from pathlib import Path

from neurank.report.render.report import Report
from neurank.report.results import Results, as_jobs


def compare(
    folder: Results,
    *,
    baseline: str | None = None,
    by: str | None = None,
    metrics: Sequence[str] = (),
    convention: str | None = None,
    test: str = "t",
    runs: Sequence[str | Path] = (),
    skip_empty: bool = False,
) -> Report:
    """Compare results with paired significance tests, as `neurank report` does.

    Each row is averaged over its seeds and tested against a baseline on the differences per group,
    `d = mean(row[q] - baseline[q] for q in the group's queries)`, with Holm's correction across
    the rows. The test also counts how the differences vary between folds and seeds. In each fold,
    by its validation queries, `selected` picks a configuration and `blend` joins the good ones.

    Args:
        folder: A result folder; what `cross_validate` or `run` returned; a list of any of these;
            or a dict from row names to a result, or to a list of its repeats with other seeds.
        baseline: The row that the others are tested against. By default it is the strongest
            baseline.
        by: A setting, or "family". Its values are tested against each other, like with like.
        metrics: Metrics to measure from the scores. The first is tested and orders the rows.
        convention: Another metric convention to measure the scores under.
        test: "t" or "randomisation".
        runs: Other systems' TREC runs, to add as rows.
        skip_empty: Whether to leave out the queries that have nothing relevant.

    Returns:
        A report, which prints as tables and can `render` itself in other formats.

    >>> from neurank.data.ranking_set import RankingSet
    >>> from neurank.rankers.linear import Linear
    >>> from neurank.study.cross_validation import cross_validate
    >>> queries, x = sorted("abcde" * 2), [[0.0], [1.0]] * 5
    >>> data = RankingSet.from_rows(x, ["x"], queries, ["low", "high"] * 5, [0, 1] * 5)
    >>> report = compare({"mine": cross_validate(Linear(), data)}, metrics=["mrr"])
    >>> {row.name: row.test["mrr"] for row in report.boards[0].rows}
    {'mine': 1.0, 'best_column': 1.0, 'random': 0.75}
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
        skip_empty=skip_empty,
        damaged=damaged,
    )
