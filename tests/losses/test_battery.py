"""The identities that every loss obeys, as it is written and as the solvers see it."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hdcvx as hd
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task
from hdcvx.losses import BY_NAME
from hdcvx.losses.pointwise import PointwiseLoss
from tests.parts import LOSSES, sample

RNG = np.random.default_rng(0)
ETA, WAY, WEIGHTS = 3 * RNG.standard_normal(40), RNG.standard_normal(40), np.arange(40) % 4
STEP = 1e-6
every_loss = pytest.mark.parametrize("name", LOSSES)


def test_every_built_in_loss_is_in_the_battery():
    assert all(LOSSES[name] == loss for name, loss in BY_NAME.items())


@every_loss
def test_fenchel_young_holds_and_is_tight_at_the_residual(name):
    loss, y = LOSSES[name], sample(name)[1]
    v, other = loss.residual(ETA, y), WAY.clip(*loss.dual_range(y))
    assert_allclose(loss.dual(v, y), loss.value(ETA, y) + v * ETA, atol=1e-12)
    assert (loss.dual(other, y) <= loss.value(ETA, y) + other * ETA + 1e-12).all()
    assert (v == v.clip(*loss.dual_range(y))).all()


@every_loss
def test_derivatives_match_differences(name):
    loss, y = LOSSES[name], sample(name)[1]

    def falls(function):
        return (function(ETA - STEP, y) - function(ETA + STEP, y)) / (2 * STEP)

    assert_allclose(loss.residual(ETA, y), falls(loss.value), atol=1e-7)
    if (curvature := loss.curvature(ETA, y)) is not None:
        assert_allclose(curvature, falls(loss.residual), atol=1e-7)


@every_loss
def test_the_cvxpy_form_has_the_same_value(name):
    loss, y = LOSSES[name], sample(name)[1]
    assert_allclose(loss.cvxpy(cp.Constant(ETA), y).value, loss.value(ETA, y), atol=1e-12)
    assert loss.cvxpy(cp.Variable(40), y).is_convex()


@pytest.mark.parametrize("fit_intercept", [True, False])
@every_loss
def test_the_scaled_loss_finds_the_best_intercept_and_the_gradient(name, fit_intercept):
    (X, y), coef = sample(name), np.linspace(-0.3, 0.3, 12)
    task = Task.of(hd.Lasso(1.0, loss=LOSSES[name], fit_intercept=fit_intercept), X, y, PerRow(WEIGHTS))
    loss, design = task.program.loss, task.program.design
    fitted, b = design.product(task.data.units.from_user(coef)), cp.Variable()
    mean = WEIGHTS @ LOSSES[name].cvxpy(X @ coef + b * fit_intercept, y) / WEIGHTS.sum()
    best = cp.Problem(cp.Minimize(mean)).solve("CLARABEL")
    assert loss.unit * loss.evaluate(fitted).value == pytest.approx(best, rel=1e-6)
    if loss.is_smooth:
        way = design.product(WAY[:12])
        ahead, behind = fitted + STEP * way, fitted - STEP * way
        change = loss.evaluate(ahead).value - loss.evaluate(behind).value
        assert -loss.residual(fitted) @ way == pytest.approx(change / (2 * STEP), rel=1e-6)
        model, rows = loss.quadratic_model(fitted)
        assert_allclose(rows.to_dual(model.residual(rows.apply(fitted))), loss.residual(fitted), atol=1e-12)
        turn = (loss.residual(behind) - loss.residual(ahead)) / (2 * STEP)
        assert_allclose(rows.to_dual(rows.apply(way)), turn, atol=1e-6)


def test_the_short_cuts_of_least_squares_change_nothing():
    class Plain(hd.losses.Squared):
        def on(self, data):
            return PointwiseLoss.on(self, data)

    X, y = sample("squared")
    quick, plain = (
        hd.solve(hd.Slope(0.1, loss=one), X, y, sample_weight=WEIGHTS) for one in ("squared", Plain())
    )
    assert_allclose(plain.coef, quick.coef, atol=1e-10)
    assert_allclose(plain.dual, quick.dual, atol=1e-10)
    assert (plain.intercept, plain.sigma) == pytest.approx((quick.intercept, quick.sigma))
