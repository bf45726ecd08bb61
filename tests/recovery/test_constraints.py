"""The witness and uniqueness under constraints, against the full CVXPY program."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import hdcvx as hd
from tests.fixtures import regression

CONSTRAINTS = {
    "zero sum": lambda theta: [cp.sum(theta) == 0],
    "simplex": lambda theta: [theta >= 0, cp.sum(theta) == 1],
    "signs and budget": lambda theta: [theta >= 0, cp.sum(theta) <= 1.5],
    "l1 ball": lambda theta: [cp.norm1(theta) <= 3],
    "l2 ball": lambda theta: [cp.norm2(theta) <= 2],
    "slack ball": lambda theta: [cp.norm2(theta) <= 200],
    "variation": lambda theta: [cp.tv(theta) <= 6],
    "groups": lambda theta: [cp.norm2(theta[:4]) + cp.norm2(theta[4:]) <= 2],
    "exponential": lambda theta: [cp.log_sum_exp(theta[:3]) <= 1.5],
}
MODELS = {
    "lasso": hd.Lasso(0.2),
    "box": hd.Lasso(0.2, lower=-1, ridge=0.1, standardize=True),
    "root": hd.SqrtLasso(0.2),
    "slope": hd.Slope(0.1),
}


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("name", CONSTRAINTS)
def test_verdict_says_whether_the_solution_lies_inside(name, kind):
    model, (X, y) = replace(MODELS[kind], constraints=CONSTRAINTS[name]), regression(d=40)
    fit = hd.solve(model, X, y)
    own = hd.witness(model, X, y, fit)
    assert own.verdict == "holds", own
    assert own.coef == pytest.approx(fit.coef, abs=1e-4)
    assert len(own.multipliers) == len(fit.multipliers)
    assert "from the data" in " ".join(own.notes) or "assumes" in " ".join(own.notes)
    assert hd.unique(model, X, y, fit)
    largest = np.abs(fit.coef).argmax()
    assert hd.witness(model, X, y, set(fit.support) - {largest}).verdict == "fails"


@pytest.mark.parametrize("name", ["zero sum", "l1 ball", "l2 ball", "variation"])
def test_the_margin_is_how_far_the_outside_weights_can_fall(name):
    model, (X, y) = hd.Lasso(0.2, constraints=CONSTRAINTS[name]), regression(d=40)
    found = hd.witness(model, X, y, hd.solve(model, X, y))
    outside = found.coef == 0
    for extra, enters in [(-0.01, False), (0.01, True)]:
        weights = np.maximum(1 - outside * (found.margin + extra), 0.0)
        program = hd.to_cvxpy(replace(model, weights=weights), X, y)
        program.problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11)
        assert (np.abs(program.coef.value[outside]).max() > 1e-6) == (enters and found.margin < 0.99)


def test_z_accounts_for_the_multiplier():
    X, y = regression()
    model = hd.Lasso(0.2, constraints=CONSTRAINTS["zero sum"])
    found = hd.witness(model, X, y, hd.solve(model, X, y))
    assert found.z == pytest.approx((X.T @ found.dual - found.multipliers[0]) / 0.2)


def test_signs_let_basis_pursuit_recover_more():
    X = np.random.default_rng(0).standard_normal((20, 50))
    y, signs = X[:, :9].sum(axis=1), hd.BasisPursuit(constraints=lambda theta: [theta >= 0])
    assert hd.witness(hd.BasisPursuit(), X, y, range(9)).verdict == "fails"
    assert hd.witness(signs, X, y, range(9))
    assert hd.unique(signs, X, y, np.arange(50) < 9)


@pytest.mark.parametrize("name", ["zero sum", "simplex", "l1 ball", "slack ball"])
def test_twins_tie(name):
    model, (X, y) = hd.Lasso(0.2, constraints=CONSTRAINTS[name]), regression()
    support = hd.solve(model, X, y).support
    X = np.c_[X, X[:, support[0]]]
    assert hd.witness(model, X, y, support).verdict == "unknown"
    check = hd.unique(model, X, y, hd.solve(model, X, y))
    assert check.verdict == "fails"
    assert hd.certify(model, X, y, check.evidence)


def test_a_constraint_can_break_a_tie():
    X, y = regression()
    X[:, 49] = X[:, 0]
    model = hd.Lasso(0.2, constraints=lambda theta: [theta[0] == theta[49]])
    fit = hd.solve(model, X, y)
    assert hd.witness(model, X, y, fit)
    assert hd.unique(model, X, y, fit)


def test_empty_and_infeasible_supports():
    X, y = regression()
    model = hd.Lasso(constraints=CONSTRAINTS["zero sum"])
    top = np.ptp(X.T @ (y - y.mean())) / 60
    assert hd.witness(model.with_lam(2 * top), X, y, []).margin == pytest.approx(0.5)
    assert hd.witness(model.with_lam(top / 2), X, y, []).verdict == "fails"
    forced = hd.Lasso(0.2, constraints=lambda theta: [theta[7] + theta[8] >= 1])
    for support in ([], [0, 1]):
        assert hd.witness(forced, X, y, support).margin == -np.inf
    with pytest.raises(hd.InfeasibleError):
        hd.witness(hd.Lasso(0.2, constraints=lambda theta: [theta >= 1, cp.sum(theta) <= 0]), X, y, [0])
    with pytest.raises(ValueError, match="constraints"):
        hd.witness(forced, X, y, [7], rigorous=True)


def test_a_binding_ball_averages_twins_but_twin_groups_tie():
    X, y = regression(d=8)
    X[:, 4:] = X[:, :4]
    for name, verdicts in [("l2 ball", ["holds"]), ("groups", ["fails", "unknown"])]:
        model = hd.Lasso(0.2, constraints=CONSTRAINTS[name])
        fit = hd.solve(model, X, y)
        assert hd.unique(model, X, y, fit).verdict in verdicts
        assert bool(hd.witness(model, X, y, range(8))) == (name == "l2 ball")


def test_noise_that_does_not_bind():
    X, y = regression(d=6)
    for limit, verdict in [
        (lambda theta: [theta[0] + theta[1] >= 1], "fails"),
        (lambda theta: [theta >= 0], "holds"),
    ]:
        model = hd.BasisPursuit(noise=1e3, constraints=limit)
        fit = hd.solve(model, X, y)
        assert hd.unique(model, X, y, fit).verdict == verdict
        assert bool(hd.witness(model, X, y, range(6))) == (verdict == "holds")
