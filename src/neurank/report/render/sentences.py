"""What a report says in words."""

from collections import Counter

from neurank.errors import listing
from neurank.evaluation.metrics import Metric
from neurank.report import names
from neurank.report.boards import Board
from neurank.report.findings import Findings
from neurank.report.rows import Contrast, Row


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as `1 job` or `1,200 jobs`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_is(contrast: Contrast) -> str:
    """Such as `p=0.024` or `p<0.001`."""
    return f"p={p_value(contrast.p_holm)}".replace("=<", "<")


def scope(board: Board) -> str:
    """What a board's figures were measured on."""
    queries, people = len(board.queries), int(board.people.max())
    whose = f" of {counted(people, 'person', 'people')}" if people != queries else ""
    facts = [counted(queries, "test query", "test queries") + whose, *board.shared]
    return f"{board.title}: {', '.join(facts)}, convention {board.convention}"


def selection(board: Board) -> str:
    """What the selected row is."""
    won = Counter(board.names[digest] for _, _, digest in board.selected.selection.choices)
    listed = listing((f"{name} ({folds})" for name, folds in won.most_common()), 4)
    return (
        f"selected: in each seed and fold, the best of "
        f"{counted(board.selected.configurations, 'configuration')} by validation "
        f"{Metric.parse(board.selected_by).title}. Folds won: {listed}."
    )


def outcome(contrast: Contrast) -> str:
    """The verdict on neural rankers against trees, in a few words."""
    if not contrast.significant:
        return "within noise"
    return "neural is better" if contrast.difference > 0 else "trees are better"


def verdict(contrast: Contrast, board: Board) -> str:
    """Whether the neural rankers beat the trees, and what makes the contest unequal."""
    neural, trees, metric = contrast.pair.row, contrast.pair.other, contrast.pair.metric
    bounds = contrast.interval
    interval = f"95% interval {bounds[0]:+.4f} to {bounds[1]:+.4f}, " if bounds else ""
    figures = (
        f"Selected within each family, {Metric.parse(metric).title} is {neural.test[metric]:.4f} "
        f"against {trees.test[metric]:.4f} (over {board.unit} {contrast.difference:+.4f}, "
        f"{interval}{p_is(contrast)}), from {counted(neural.configurations, 'configuration')} "
        f"against {trees.configurations:,}."
    )
    unequal = [what for what, side in _terms(neural).items() if side != _terms(trees)[what]]
    caveat = f" The contest is unequal: the sides differ in {' and '.join(unequal)}."
    return f"Neural against trees: {outcome(contrast)}. {figures}{caveat if unequal else ''}"


def _terms(row: Row) -> dict[str, object]:
    """What both sides of a fair contest share."""
    chosen = (names.choices(one.job.summary).items() for one in row.candidates)
    inputs = ("features", "columns", "data")
    return {
        "tuning trials": row.trials,
        "features": {frozenset(c for c in each if c[0].startswith(inputs)) for each in chosen},
        "seeds": {one.repeat for one in row.candidates},
    }


def left_out(findings: Findings) -> list[str]:
    """The job folders that are not in the report, and why."""
    return [
        *(f"Damaged, left out: {path.name} ({why})" for path, why in findings.damaged.items()),
        *(f"Superseded: {old.name}, by {new.name}" for old, new in findings.superseded.items()),
    ]
