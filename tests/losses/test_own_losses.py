"""Losses that users write, at the edges of what the interface promises."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import xlogy

import hdcvx as hd
from tests.parts import Pinball

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 8))
Y = X[:, 0] + RNG.standard_normal(60)


class Poisson(hd.losses.Loss):
    def value(self, eta, y):
        return np.exp(eta) - y * eta - y + xlogy(y, y)

    def residual(self, eta, y):
        return y - np.exp(eta)

    def dual(self, v, y):
        return xlogy(y, y) - v - xlogy(y - v, y - v)

    def dual_range(self, y):
        return -np.inf, y

    def escape(self, y):
        return -1.0 * (y == 0)

    def cvxpy(self, eta, y):
        return cp.exp(eta) - cp.multiply(y, eta) - y + xlogy(y, y)


@dataclass
class Huber(hd.losses.Loss):
    knot: float = 1.0

    def value(self, eta, y):
        return (inner := self.residual(eta, y)) * (y - eta) - inner**2 / 2

    def residual(self, eta, y):
        return (y - eta).clip(-self.knot, self.knot)

    def dual(self, v, y):
        return v * y - v**2 / 2

    def dual_range(self, y):
        return -self.knot, self.knot

    def curvature(self, eta, y):
        return 1.0 * (np.abs(y - eta) < self.knot)

    def cvxpy(self, eta, y):
        return cp.huber(y - eta, self.knot) / 2


def test_a_row_that_the_null_fit_matches_still_stops_an_escape():
    fit = hd.solve(hd.Lasso(0.0, loss=Poisson(), fit_intercept=False), [[1.0], [-0.01], [50.0]], [0, 1, 0])
    assert fit.coef[0] == pytest.approx(-7.2, abs=0.01)


def test_a_loss_that_can_be_negative_is_refused():
    class Likelihood(Poisson):
        def dual(self, v, y):
            return y - v - xlogy(y - v, y - v)

    with pytest.raises(ValueError, match="must not be negative"):
        hd.solve(hd.Lasso(0.1, loss=Likelihood()), X, np.rint(np.exp(2 + Y / 2)))


def test_a_subclass_of_the_squared_loss_is_solved_as_written():
    class Doubled(hd.losses.Squared):
        def value(self, eta, y):
            return (y - eta) ** 2

        def residual(self, eta, y):
            return 2 * (y - eta)

        def dual(self, v, y):
            return v * y - v**2 / 4

        def curvature(self, eta, y):
            return np.full(eta.shape, 2.0)

    doubled = hd.solve(hd.Lasso(0.2, loss=Doubled()), X, Y)
    assert_allclose(doubled.coef, hd.solve(hd.Lasso(0.1), X, Y).coef, atol=1e-9)


def test_a_ridge_term_does_not_fix_the_intercept():
    model, y = hd.Lasso(5.0, ridge=1.0, loss=Huber()), np.array([0.0, 0, 10, 10])
    assert all(hd.certify(model, X[:4], y, np.zeros(8), intercept=b) for b in (2, 8))
    assert hd.unique(model, X[:4], y, np.zeros(8)).verdict == "unknown"
    assert hd.witness(model, X[:4], y, []).verdict == "unknown"


@pytest.mark.parametrize("seed", range(6))
def test_newton_steps_from_an_infeasible_start_on_a_loss_with_straight_parts(seed):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((20, 12))
    model = hd.GroupLasso(0.003, np.arange(12) // 2, loss=Huber(), constraints=lambda t: [cp.sum(t) == 1])
    assert hd.solve(model, A, A[:, 0] + 2 * rng.standard_normal(20), solver="native").status == "optimal"


def test_a_slack_ball_leaves_the_fit_and_its_proof_as_they_were():
    free = hd.solve(hd.Lasso(0.05, loss=Pinball()), X, Y)
    held = hd.solve(hd.Lasso(0.05, loss=Pinball(), constraints=lambda t: [cp.norm1(t) <= 100]), X, Y)
    assert held.status == "optimal" and held.objective == pytest.approx(free.objective, rel=1e-7)


def test_a_large_mean_or_a_constant_y():
    model = hd.Lasso(0.05, loss=Pinball())
    assert_allclose(hd.solve(model, X, Y + 1e6).coef, hd.solve(model, X, Y).coef, atol=1e-6)
    assert not hd.solve(model, X, np.full(60, 3.0)).coef.any()


def test_a_bound_holds_exactly_inside_a_group_that_is_in_use():
    model = hd.GroupLasso(0.05, np.arange(8) // 4, loss=Poisson(), lower=0)
    coef = hd.solve(model, X, np.rint(np.exp(1 + (X[:, 0] - X[:, 1]) / 2))).coef
    assert coef[0] > 0.1 and coef[1] == 0 and coef[coef != 0].min() > 1e-6


def test_the_top_of_a_path_where_a_bound_keeps_a_feature_from_zero():
    model, y = hd.Slope(lower=np.r_[0.5, np.full(7, -np.inf)]), Y + 2 * X[:, 1]
    top = hd.lam_max(model, X, y)
    assert [hd.solve(model.with_lam(top * share), X, y).support.size for share in (1.001, 0.999)] == [1, 2]
