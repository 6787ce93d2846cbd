import pytest
from job_folders import Sweep

from neurank.errors import NeurankError
from neurank.report import plots
from neurank.report.comparison import compare


def searched(fold, *figures):
    history = [
        {"number": n, "settings": {}, "validation": 1, "fair_validation": f, "cpu_seconds": 2}
        for n, f in enumerate(figures, 1)
    ]
    return {"fold": fold, "history": history}


@pytest.mark.parametrize(("by", "spent"), [("trials", [1, 2, 3]), ("seconds", [2, 4, 5])])
def test_the_budget_curve_averages_the_fair_validation_figure_over_folds(tmp_path, by, spent):
    sweep = Sweep(tmp_path, size=20)
    sweep.job("linear")
    with pytest.raises(NeurankError, match=r"tune\.trials"):
        plots.budget(compare(tmp_path).boards[0].rows)
    sweep.job("mart", folds=[searched(1, 0.2, 0.4, 0.8), searched(2, 0.4, 0.6)])
    (axes,) = plots.budget(compare(tmp_path).boards[0].rows, by).axes
    (line,) = axes.lines
    assert line.get_xdata().tolist() == spent
    assert line.get_ydata() == pytest.approx([0.3, 0.5, 0.7])
    assert axes.get_ylabel() == "Validation nDCG@5"


def test_the_cost_plot_also_names_a_ranker_that_is_beaten(tmp_path):
    sweep = Sweep(tmp_path, size=20)
    sweep.job("linear", 100, cpu_seconds=1)
    sweep.job("mart", -100, cpu_seconds=10)
    (axes,) = plots.cost(compare(tmp_path).boards[0]).axes
    assert [text.get_text() for text in axes.texts] == ["linear", "mart"]


def test_long_names_that_differ_in_the_middle_stay_distinct(tmp_path):
    sweep = Sweep(tmp_path, size=20)
    for group in ("one", "two", "six"):
        dropped = ["@a_rather_long_feature", f"@{group}", "@another_long_feature"]
        sweep.job("lambdamart", settings={"columns.drop": dropped})
    board = compare(tmp_path).boards[0]
    (axes,) = plots.intervals(board, board.configurations).axes
    assert len({label.get_text() for label in axes.get_yticklabels()}) == 3


def test_a_row_has_one_colour_in_every_figure(tmp_path):
    sweep = Sweep(tmp_path, size=20)
    for ranker in ("mart", "lambdamart", "ranknet"):
        sweep.job(ranker)
    board = compare(tmp_path).boards[0]
    rows = board.configurations
    points, curves = plots.intervals(board, rows), plots.learning_curves(rows)
    colours = [[line.get_color() for line in each.axes[0].lines] for each in (points, curves)]
    assert colours[0] == colours[1]
    assert len({(line.get_color(), line.get_marker()) for line in curves.axes[0].lines}) == 3
