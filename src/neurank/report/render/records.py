"""A report for programs: JSON and CSV, at full precision."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from neurank.report.boards import Board
from neurank.report.findings import Findings
from neurank.report.rankings import coverage_by_repeat
from neurank.report.render import sentences
from neurank.report.render.spreadsheet import csv_text
from neurank.report.rows import BlendRow, Contrast, Row, SelectedRow, spread_of
from neurank.results.rival_baselines import BaselineJob

JsonObject = dict[str, Any]


def document(findings: Findings) -> JsonObject:
    """All that a report knows, as plain values. `blend` and `selected` are the first data set's."""
    data_sets = [_data_set(findings, board) for board in findings.boards]
    return {
        "rows": [_row(findings, board, row) for board in findings.boards for row in board.rows],
        "blend": data_sets[0]["blend"],
        "selected": data_sets[0]["selected"],
        "data_sets": data_sets,
        "significance_test": findings.test,
        "skip_empty": findings.skip_empty,
        "superseded": {str(old): str(new) for old, new in findings.superseded.items()},
        "damaged": {str(path): why for path, why in findings.damaged.items()},
    }


def spreadsheet(findings: Findings) -> str:
    """One line per row, ablation, value of a compared setting and pair of values."""
    return csv_text([line for board in findings.boards for line in _lines(findings, board)])


def _data_set(findings: Findings, board: Board) -> JsonObject:
    baseline, verdict = findings.baselines.get(board), findings.verdicts.get(board)
    comparison = findings.comparisons.get(board)
    return {
        "name": board.name,
        "simulated": board.summary.simulated,
        "convention": board.convention,
        "metric": board.metric,
        "selected_by": board.selected_by,
        "queries": len(board.queries),
        "people": board.queries["person"].n_unique(),
        "groups": int(board.groups.max()),
        "baseline": baseline and baseline.name,
        "blend": _row(findings, board, board.blend),
        "selected": _row(findings, board, board.selected),
        "neural_against_trees": verdict
        and {"verdict": sentences.verdict(verdict, board), **_contrast(verdict)},
        "comparison": comparison
        and {
            "key": comparison.key,
            "rows": [_row(findings, board, row) for row in comparison.rows],
            "pairs": [_contrast(contrast) for contrast in comparison.contrasts],
            "notes": comparison.notes,
        },
        "ablation": [
            {"test": each.pair.row.test, **_contrast(each)}
            for each in findings.ablations.get(board, ())
        ],
        "transfer": [_contrast(each) for each in findings.transfers.get(board, ())],
        "notes": [*sentences.in_domain(board), *board.notes],
    }


def _row(findings: Findings, board: Board, row: Row) -> JsonObject:
    contrast = findings.against_baseline.get(row)
    tested = {metric: findings.marks.get((row, metric)) for metric in board.metrics}
    # The row of a compared value may average several runs, and so has no one list per query.
    is_compared = isinstance(row, SelectedRow) and row is not board.selected
    coverages = {} if is_compared else coverage_by_repeat(board, row)
    record = {
        "name": row.name,
        "kind": row.kind,
        "data": board.name,
        "simulated": board.summary.simulated,
        "convention": board.convention,
        "test": row.test | {name: fmean(each) for name, each in coverages.items()},
        "validation": row.validation,
        "spread": {metric: row.spread(metric) for metric in row.test}
        | {name: spread_of(each) for name, each in coverages.items()},
        "interval": board.interval(row),
        "repeats": len(row.repeats),
        "trials": max(row.trials, default=None),
        "cpu_seconds": row.cpu_seconds,
        "against_baseline": contrast and _contrast(contrast),
        "p_holm": {metric: each.p_holm for metric, each in tested.items() if each},
    }
    if isinstance(row, BlendRow):
        return record | {
            "deploy": board.deploy and str(board.deploy),
            "weights": [
                {"seed": seed, "fold": fold, "name": board.names[digest], "weight": weight}
                for seed, fold, digest, weight in row.blend.weights
            ],
        }
    if isinstance(row, SelectedRow):
        baseline = row.selection.baseline
        return record | {
            "configurations": row.configurations,
            "deploy": str(row.selection.deploy.path),
            "deploy_baseline": {"model": str(baseline.path), "baseline": baseline.method}
            if isinstance(baseline, BaselineJob)
            else None,
            "choices": [
                {"seed": seed, "fold": fold, "name": board.names[digest]}
                for seed, fold, digest in row.selection.choices
            ],
        }
    keys = ("features", "ranker", "family", "overrides", "fair_validation")
    described = {key: row.summary[key] if row.jobs else None for key in keys}
    return record | described | {"jobs": [str(one.job.path) for one in row.jobs]}


def _contrast(contrast: Contrast) -> JsonObject:
    pair = contrast.pair
    return {
        "name": pair.row.name,
        "against": pair.other.name,
        "metric": pair.metric,
        "difference": contrast.difference,
        "interval": contrast.interval,
        "change": {metric: contrast.change(metric) for metric in pair.row.test},
        "p": contrast.p,
        "p_holm": contrast.p_holm,
        "p_plain": contrast.p_plain,
        "significant": contrast.significant,
        **dict(zip(("wins", "ties", "losses"), contrast.record, strict=True)),
    }


def _lines(findings: Findings, board: Board) -> Iterator[JsonObject]:
    def line(row: Row, name: str, kind: str, contrast: Contrast | None) -> JsonObject:
        record = _row(findings, board, row)
        about = {key: record[key] for key in ("data", "simulated", "convention")}
        low, high = record["interval"] or (None, None)
        return {
            "name": name,
            "kind": kind,
            **about,
            "shared_settings": " ".join(board.shared),
            **record["test"],
            **{f"spread {metric}": value for metric, value in record["spread"].items()},
            **{f"validation {metric}": value for metric, value in row.validation.items()},
            "metric": board.metric,
            "low": low,
            "high": high,
            **{key: record[key] for key in ("repeats", "trials", "cpu_seconds")},
            **(_tested(contrast) if contrast else {}),
        }

    for row in (*board.leading, *board.rows):
        yield line(row, row.name, row.kind, findings.against_baseline.get(row))
    for each in findings.ablations.get(board, ()):
        yield line(each.pair.row, each.pair.row.name, "ablation", each)
    if comparison := findings.comparisons.get(board):
        for row in comparison.rows:
            yield line(row, row.name, f"selected within {comparison.key}", None)
        for each in comparison.contrasts:
            yield line(each.pair.row, each.pair.row.name, f"pair within {comparison.key}", each)


def _tested(contrast: Contrast) -> JsonObject:
    record = _contrast(contrast)
    low, high = record["interval"] or (None, None)
    return {
        "against": record["against"],
        "change": record["change"][record["metric"]],
        "difference": record["difference"],
        "difference_low": low,
        "difference_high": high,
        **{key: record[key] for key in ("p", "p_holm", "wins", "ties", "losses")},
    }
