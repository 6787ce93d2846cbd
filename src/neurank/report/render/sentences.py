"""What a report says in words."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from neurank.errors import listing
from neurank.evaluation.metrics import Metric
from neurank.report.boards import Board
from neurank.report.findings import Findings
from neurank.report.rows import LEVEL, TESTS, BaselineRow, BlendRow, Contrast, Row, SelectedRow
from neurank.results.selection import ScoredJob
from neurank.upgrade import FORMAT


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as `1 job` or `1,200 jobs`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def metric_title(name: str) -> str:
    """As papers print it. Time-biased gain is a metric of TREC 2014's run files alone."""
    return "TBG" if name == "tbg" else Metric.parse(name).title


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_is(contrast: Contrast) -> str:
    """Such as `p=0.024` or `p<0.001`."""
    return f"p={p_value(contrast.p_holm)}".replace("=<", "<")


def scope(findings: Findings, board: Board, with_settings: bool = True) -> str:
    """What a board's figures were measured on."""
    queries, groups = len(board.queries), int(board.groups.max())
    whose = {
        "queries": "",
        "people": f" of {counted(groups, 'person', 'people')}",
        "groups": f" in {counted(groups, 'group', 'groups')}",
    }[board.unit]
    facts = [counted(queries, "test query", "test queries") + whose]
    facts += settings(board) if with_settings else []
    facts += ["skipping queries with nothing relevant"] * findings.skip_empty
    return f"{board.title}: {', '.join(facts)}, convention {board.convention}"


def settings(board: Board) -> list[str]:
    """The choices that all of a board's jobs share, except the convention."""
    return [fact for fact in board.shared if fact != f"convention={board.convention}"]


def in_domain(board: Board, names: Mapping[Row, str] | None = None) -> list[str]:
    """The sentence that labels the figures with learned features, if there are any.

    `names` has the rows of a user's own table, as it calls them.
    """
    learned = [one.job.summary for row in board.configurations for one in _learned_jobs(row)]
    if not learned:
        return []
    options = listing(sorted({f"features={summary.features}" for summary in learned}))
    which = f"with learned features ({options}) are in-domain, as are any that select or blend them"
    if names is not None:
        if not (shown := [name for row, name in names.items() if is_in_domain(row)]):
            return []
        which = f"of {listing(shown)} are in-domain"
    share = fmean(summary.relevant_in_training or 0 for summary in learned)
    return [
        f"On {board.name}, the figures {which}. Learned features use the training judgements, and "
        f"{share:.1%} of the relevant test documents were relevant in training too."
    ]


def best_columns(board: Board, names: Mapping[Row, str]) -> list[str]:
    """For each `best_column` among the rows in `names`, the columns that it took."""
    found = []
    for row, name in names.items():
        if isinstance(row, BaselineRow) and row.method == "best_column":
            repeats = {job.summary.split: job.summary.folds for job in row.holders}
            taken = Counter(fold.get("best_column") for folds in repeats.values() for fold in folds)
            columns = [
                f"{column} ({counted(folds, 'fold')})" if len(taken) > 1 else column
                for column, folds in taken.most_common()
                if column
            ]
            if columns:
                found.append(f"On {board.name}, {name} is the column {listing(columns, 4)}.")
    return found


def is_in_domain(row: Row) -> bool:
    """Whether a row has learned features, or chooses among jobs that have."""
    return bool(_learned_jobs(row))


def _learned_jobs(row: Row) -> list[ScoredJob]:
    return [one for one in row.jobs if one.job.summary.relevant_in_training is not None]


def test(name: str, boards: Sequence[Board]) -> str:
    """Such as `paired t-test over people, folds and seeds`."""
    units = " or ".join(sorted({board.unit for board in boards}))
    return f"{TESTS[name]} over {units}, folds and seeds"


def corrected_across(tests: Sequence[Contrast], noun: str) -> str:
    """Such as `6 rows`, or `6 to 9 rows` with a row that is shown only on request."""
    least, most = min(test.family for test in tests), max(test.family for test in tests)
    return counted(most, noun) if least == most else f"{least:,} to {counted(most, noun)}"


def legend(
    findings: Findings,
    shown: Mapping[Board, Sequence[Row]],
    against: Mapping[Board, str],
    spread: bool,
) -> str:
    """How to read a table of test means, given each board's rows, and its baseline by name."""
    boards, tested = list(shown), findings.against_baseline
    tests = [tested[row] for rows in shown.values() for row in rows if row in tested]
    text = f"Test means{'; ± is the standard deviation over seeds' * spread}."
    if not tests:
        return text
    is_shared = len(against) == len(boards) and len(set(against.values())) == 1
    placed = (name if is_shared else f"{name} on {board.name}" for board, name in against.items())
    baselines = ", ".join(dict.fromkeys(placed))
    return (
        f"{text} ▲ better or ▼ worse than {baselines} at p<{LEVEL} in a "
        f"{test(findings.test, boards)}, Holm-corrected per metric across "
        f"{corrected_across(tests, 'distinct row')}."
    )


def brief_legend(baseline: Row | None) -> str:
    """The legend of a single job, in a line."""
    if not baseline:
        return "Test means."
    return f"Test means. ▲ better or ▼ worse than {baseline.name} (paired t-test, Holm, p<{LEVEL})."


def weights(row: BlendRow, board: Board) -> dict[str, float]:
    """Each configuration's mean weight in a blend, from the highest down."""
    totals: dict[str, float] = defaultdict(float)
    for *_, digest, weight in row.blend.weights:
        totals[board.names[digest]] += weight
    whole = sum(totals.values())
    return {name: totals[name] / whole for name in sorted(totals, key=lambda name: -totals[name])}


def deployment(findings: Findings, board: Board) -> dict[str, str]:
    """By purpose, the commands that use the blend, or the only configuration."""
    if not board.deploy:
        return {}
    folder, which, out = board.selected.selection.deploy.path, [], "final"
    first = board.cohort.jobs[0].path
    if board.cohort.has_choice:
        # Boards of one data set go by one of their jobs.
        table = board.name if board.name == board.cohort.data else first.name
        folder = board.deploy
        which = [f"trained_on={table}"] * (len(findings.boards) > 1 and folder != first)
    if len(findings.boards) > 1:
        out += str(findings.boards.index(board) + 1)
    score = shlex.join(["neurank", "score", f"model={folder}", *which])
    if board.cohort.format < FORMAT:  # Its choices do not hold for today's rankers.
        return {"To deploy": score}
    refit = shlex.join(["neurank", "refit", str(folder), *which, f"out={out}"])
    return {"To deploy, train on all the data": refit, "To score with the folds' models": score}


def origin(row: Row, board: Board) -> str:
    """What the blend or the selected row is."""
    metric = Metric.parse(board.selected_by).title
    if isinstance(row, BlendRow):
        shares = listing((f"{name} ({w:.0%})" for name, w in weights(row, board).items()), 4)
        return f"blend weights each fold's good rows by validation {metric}: {shares}."
    won = Counter(board.names[digest] for _, _, digest in board.selected.selection.choices)
    winners = (f"{name} ({counted(folds, 'fold')})" for name, folds in won.most_common())
    return f"selected takes each fold's best row by validation {metric}: {listing(winners, 4)}."


def outcome(contrast: Contrast) -> str:
    """The verdict on neural rankers against trees, in a few words."""
    if not contrast.significant:
        return "within noise"
    return "neural is better" if contrast.difference > 0 else "trees are better"


def verdict(contrast: Contrast, board: Board) -> str:
    """Whether the neural rankers beat the trees."""
    neural, trees, metric = contrast.pair.row, contrast.pair.other, contrast.pair.metric
    bounds = contrast.interval
    interval = f"95% interval {bounds[0]:+.4f} to {bounds[1]:+.4f}, " if bounds else ""
    choices = neural.selection.choices if isinstance(neural, SelectedRow) else []
    several = len(choices) > len({(seed, fold) for seed, fold, _ in choices})
    averaged = " and averaged over the other settings" if several else ""
    figures = (
        f"Selected within each family{averaged}, {Metric.parse(metric).title} is "
        f"{neural.test[metric]:.4f} against {trees.test[metric]:.4f} "
        f"(over {board.unit} {contrast.difference:+.4f}, "
        f"{interval}{p_is(contrast)}), from {counted(neural.configurations, 'configuration')} "
        f"against {trees.configurations:,}."
    )
    return f"Neural against trees: {outcome(contrast)}. {figures}"


def left_out(findings: Findings) -> list[str]:
    """The job folders that are not in the report, and why."""
    remedy = "A superseded job ran before its input or code changed. To have its row, run it again."
    return [
        *(f"Damaged, left out: {path.name} ({why})" for path, why in findings.damaged.items()),
        *(f"Superseded: {old.name}, by {new.name}" for old, new in findings.superseded.items()),
        *([remedy] if findings.superseded else []),
    ]
