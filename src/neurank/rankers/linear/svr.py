"""Linear ν-support vector regression, solved in the primal so that time is linear in the rows."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.optimize import minimize

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.progress import track
from neurank.rankers.linear.weighted import Matrix, WeightedSum
from neurank.settings import Means, Positive
from neurank.threads import in_threads

WIDTHS = (0.3, 0.03, 0.003, 0.0003)
"""How far the loss's corners are rounded, as a share of the labels' spread. Each solution is
the start of the next."""
ROWS_AT_ONCE = 4096


@dataclass(kw_only=True, eq=False)
class Svr(WeightedSum):
    """Predicts the label, as Xu and Callan do. Errors within the tube `epsilon_` cost nothing.

    It minimises libsvm's objective, |w|²/2 + cost Σ weight (ν ε + max(0, |error| − ε)).

    libsvm solves the dual, in time quadratic in the rows. This solves the primal by Newton's method
    in linear time, with the loss's corners rounded ever less, down to 0.0003 of the labels'
    standard deviation. The tests hold it to within 0.005 of libsvm on a scale of 0 to 4.

    The paper's protocol is `ranker=svr metric=p@20 split.folds=people`, and it gives no `cost`. The
    method is meant for ratings. Where most labels are 0 or lie at the scale's two ends, the exact
    solution can be a constant, and the ranking then comes from the small weights that the rounding
    leaves.

    Args:
        nu: The share of rows that may lie outside the tube.
        cost: libsvm's C. Lower means a flatter model.
        extreme_weight: How many rows a row with the scale's lowest or highest label counts as.
    """

    uses_validation: ClassVar[bool] = False

    nu: Annotated[Positive, Field(le=1), Means("a number above 0, up to 1")] = 0.5
    cost: Positive = 1.0
    extreme_weight: Positive = 2.0

    def solve(self, train: RankingSet, valid: RankingSet | None) -> tuple[Floats, float]:
        extreme = (train.labels == 0) | (train.labels >= train.scale.max_label)
        costs = self.cost * np.where(extreme, self.extreme_weight, 1.0)
        if train.row_weights is not None:
            costs *= train.row_weights
        columns, spread = self.standardised(train), train.labels.std() or 1.0
        point = np.r_[np.zeros(len(columns)), train.labels.mean(), spread / 2]
        for width in track(WIDTHS, "Refinements"):
            primal = _Primal(columns, train.labels, costs, self.nu, width * spread, self.threads)
            point = minimize(
                primal.value_and_gradient,
                point,
                method="trust-exact",
                jac=True,
                hess=primal.hessian,
                options={
                    "gtol": width / 100,
                    "initial_trust_radius": 10 * width * spread,
                    "max_trust_radius": 1000 * spread,
                },
            ).x
        self.epsilon_ = max(float(point[-1]), 0.0)
        return point[:-2], float(point[-2])


@dataclass
class _Primal:
    """The objective over Σ costs, at (weights, intercept, ε).

    Each max(0, u) is rounded to (u + √(u² + width²)) / 2, which Newton's method can follow.
    """

    columns: Matrix
    labels: Floats
    costs: Floats
    nu: float
    width: float
    threads: int
    last: tuple[Floats, float, Floats, Floats] | None = None

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        return self._at(point)[1:3]

    def hessian(self, point: Floats) -> Floats:
        return self._at(point)[3]

    def _at(self, point: Floats) -> tuple[Floats, float, Floats, Floats]:
        if self.last and np.array_equal(self.last[0], point):
            return self.last
        penalised = np.r_[np.ones(len(self.columns)), 0, 0]
        gradient, hessian = penalised * point, np.diag(penalised)
        value, total = gradient @ point / 2, self.costs.sum()
        starts = range(0, len(self.labels), ROWS_AT_ONCE)
        for loss, block_gradient, block_hessian in in_threads(
            partial(self._loss, point), starts, self.threads
        ):
            value, gradient, hessian = (
                value + loss,
                gradient + block_gradient,
                hessian + block_hessian,
            )
        self.last = (point.copy(), value / total, gradient / total, hessian / total)
        return self.last

    def _loss(self, point: Floats, start: int) -> tuple[float, Floats, Floats]:
        """The loss of one block of rows, with its gradient and Hessian."""
        rows = slice(start, start + ROWS_AT_ONCE)
        costs = self.costs[rows]
        design = np.vstack([self.columns[:, rows], np.ones(len(costs))])
        errors = point[:-1] @ design - self.labels[rows]
        outside = np.stack([errors, -errors]) - point[-1]
        roots = np.sqrt(outside**2 + self.width**2)
        over, under = costs * (1 + outside / roots) / 2
        curvature_over, curvature_under = costs * self.width**2 / (2 * roots * roots * roots)
        value = costs @ (self.nu * point[-1] + (outside + roots).sum(axis=0) / 2)
        gradient = np.append(design @ (over - under), (self.nu * costs - over - under).sum())
        hessian = np.empty((len(point), len(point)))
        hessian[-1, :-1] = hessian[:-1, -1] = design @ (curvature_under - curvature_over)
        hessian[-1, -1] = (curvature_over + curvature_under).sum()
        design *= np.sqrt(curvature_over + curvature_under)
        hessian[:-1, :-1] = design @ design.T  # For its own transpose, BLAS computes one half.
        return value, gradient, hessian
