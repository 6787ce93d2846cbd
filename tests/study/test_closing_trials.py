"""`tune.then`: settings that are tried once on the best trial of a search."""

from dataclasses import dataclass

import numpy as np
import pytest

from neurank import Ranker, run
from neurank.data.letor import write_letor
from neurank.study.tuning import Trial, Tuning
from neurank.testing.samples import lists, planted

LABELS = np.tile([0, 1, 2], 20)
ROWS = lists(LABELS[:, None], LABELS, [3] * 20)
FITS = []


@dataclass(kw_only=True, eq=False)
class Dials(Ranker):
    """It ranks as many queries right as its settings add up to."""

    uses_validation = False
    searched: int = 0
    good: int = 0
    bad: int = 0

    def fit(self, train, valid=None):
        FITS.append((self.searched, self.good, self.bad))
        return self

    def predict(self, data):
        is_right = data.query_index < self.searched + self.good - self.bad
        return np.where(is_right, 1.0, -1.0) * data.matrix[:, 0]


def test_each_setting_is_tried_once_on_the_best_trial_and_stays_if_it_helps(tmp_path):
    FITS.clear()
    tuning = Tuning(2, {"searched": [8]}, then={"bad": 4, "good": 6, "searched": 8})
    fitted, tuned, trials = tuning.search(Dials(), ROWS, ROWS, tmp_path / "journal")
    assert FITS == [(0, 0, 0), (8, 0, 0), (8, 0, 4), (8, 6, 0)]
    assert tuned == {"searched": 8, "good": 6}
    assert (fitted.searched, fitted.good, fitted.bad) == (8, 6, 0)
    assert tuning.history(trials)[2]["settings"] == {"searched": 8, "bad": 4}

    FITS.clear()
    assert tuning.search(Dials(), ROWS, ROWS, tmp_path / "journal")[1:] == (tuned, trials)
    assert FITS == [(8, 6, 0)]


def test_the_settings_are_tried_without_a_budget_and_build_on_each_other():
    FITS.clear()
    Tuning(space={"bad": [1]}, then={"good": 6, "searched": 4}).search(Dials(), ROWS, ROWS)
    assert FITS == [(0, 0, 0), (0, 6, 0), (4, 6, 0)]


def test_a_half_gains_nothing_from_a_trial_that_the_other_halfs_labels_led_to():
    trials = [
        Trial({}, 0.5, 0, own=[0.4, 0.1], other=[0.1, 0.4]),  # The first half's choice.
        Trial({"x": 1}, 0.6, 0, own=[0.3, 0.3], other=[0.3, 0.3]),
        Trial({"x": 1}, 0.9, 0, own=[0.45, 0.45], other=[0.45, 0.45], then={"y": 1}),
    ]
    history = Tuning(2, {"x": {"low": 0, "high": 1}}).history(trials)
    assert history[-1]["fair_validation"] == pytest.approx(0.1 + 0.45)


def test_a_job_passes_over_a_setting_that_is_held_fixed(tmp_path):
    write_letor(planted(15), tmp_path / "rows.txt")
    data = ["data=letor", f"data.path={tmp_path}/rows.txt", "split.folds=3", f"out={tmp_path}/out"]
    given = ["ranker=linear", "tune.then.ranks=true", "tune.then.ensemble=2"]
    both, one = (run(*data, *given, *more).trials for more in ([], ["ranker.ranks=false"]))
    assert both.filter(number=2)["settings"].to_list() == ['{"ranks": true}'] * 3
    assert len(both) == 9
    assert one["settings"].to_list() == ["{}", '{"ensemble": 2}'] * 3
