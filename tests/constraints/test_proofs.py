"""Certificates under constraints, and proofs of infeasibility."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import hdcvx as hd
from hdcvx.certificates.gap import assess
from hdcvx.constraints.form import Multipliers
from hdcvx.fitting.task import Task
from hdcvx.solvers.solution import Settings
from tests.constraints.families import families
from tests.fixtures import regression

X, y = regression(30, 50)
FAMILIES = families(50)


@pytest.mark.parametrize("name", FAMILIES)
def test_certify_tells_optimal_from_feasible_from_infeasible(name):
    model = hd.Lasso(0.1, constraints=FAMILIES[name])
    fit = hd.solve(model, X, y)
    assert hd.certify(model, X, y, fit.coef).verdict == "holds"

    other = hd.certify(model, X, y, hd.solve(model, X, -y).coef)
    assert other.verdict == "fails" and other.infeasibility < 1e-9
    assert other.lower_bound <= fit.objective * (1 + 1e-9)
    np.testing.assert_allclose(other.evidence, fit.coef, atol=1e-6)

    free = hd.certify(model, X, y, hd.solve(hd.Lasso(0.1), X, y).coef)
    assert free.verdict == "fails" and free.infeasibility > 1e-3 and free.evidence is None


def test_infeasibility_is_in_the_users_units():
    coef = np.zeros(50)
    coef[:2] = 3e4, 4e4
    for constraints, miss in [(lambda t: cp.sum(t) == 1e4, 6e4), (lambda t: cp.norm2(t) <= 1e4, 4e4)]:
        certificate = hd.certify(hd.Lasso(1e3, constraints=constraints), X, 1e4 * y, coef)
        assert certificate.infeasibility == pytest.approx(miss)


def test_a_point_outside_a_functions_domain_is_infeasible():
    model = hd.Lasso(0.1, constraints=lambda t: [cp.inv_pos(t[3]) <= 10])
    certificate = hd.certify(model, X, y, hd.solve(hd.Lasso(0.1), X, y).coef)
    assert certificate.infeasibility > 1


@pytest.mark.parametrize("name", FAMILIES)
def test_no_multipliers_prove_more_than_the_optimum(name):
    task = Task.of(hd.Lasso(0.1, constraints=FAMILIES[name]), X, y)
    best, rng = task.solve(Settings()).pair, np.random.default_rng(0)
    z, t = best.multipliers.z, best.multipliers.auxiliary
    for size in np.geomspace(1e-9, 1, 10):
        for wrong in (z + size * rng.standard_normal(z.size), z * (1 - size), z * (1 + size), -size * z):
            bound = assess(task.program, best.x, best.dual, Multipliers(wrong, t))
            assert bound.lower <= best.objective * (1 + 1e-12)
    assert not assess(task.program, best.x, best.dual).closed(1e-3)  # the plain Lasso gap


INFEASIBLE = {
    "two sums": lambda t: [cp.sum(t) == 1, cp.sum(t) == 2],
    "signs": lambda t: [t >= 0, cp.sum(t) == -1],
    "tiny": lambda t: [t >= 0, cp.sum(t) == -1e-6],
    "crossed": lambda t: [t[7] >= 1, t[7] <= 0.5],
    "caps": lambda t: [t <= 0.01, cp.sum(t) == 1],
    "ball": lambda t: [cp.norm2(t) <= 0.1, cp.sum(t) == 1],
    "squares": lambda t: [cp.sum_squares(t) <= 0.01, cp.sum(t) == 1],
    "negative radius": lambda t: [cp.norm2(t) <= -1],
    "l1 ball": lambda t: [cp.norm1(t) <= 0.5, cp.sum(t) == 1],
    "cycle": lambda t: [cp.diff(t) >= 0, t[-1] <= t[0] - 1],
    "constant": lambda t: [0 * t[0] >= 1],
    "own variable": lambda t: [t == cp.Variable(nonneg=True), t[3] + t[4] == -1],
    "semidefinite": lambda t: [cp.bmat([[t[0], t[1]], [t[1], t[2]]]) >> 0, t[0] + t[2] == 1, t[1] == 1],
    "entropy": lambda t: [cp.sum(cp.entr(t)) >= 5, cp.sum(t) == 1],
}


@pytest.mark.parametrize("name", INFEASIBLE)
@pytest.mark.parametrize(
    "model", [hd.Lasso(0.1), hd.SqrtLasso(0.2), hd.Slope(0.1), hd.BasisPursuit(noise=30)]
)
def test_an_infeasible_problem_raises(model, name):
    with pytest.raises(hd.InfeasibleError, match=r"constraints\[0\]") as caught:
        hd.solve(replace(model, constraints=INFEASIBLE[name]), X, y)
    proof = caught.value.proof
    assert len(proof.multipliers) == len(INFEASIBLE[name](cp.Variable(50)))
    np.testing.assert_allclose(proof.pull, X.T @ proof.dual, atol=1e-9)
    assert proof.toll < y @ proof.dual - 30 * np.linalg.norm(proof.dual)


@pytest.mark.parametrize("solver", ["native", "CLARABEL", "HIGHS"])
def test_the_proof_is_farkas_lemma_in_the_users_units(solver):
    rows = np.random.default_rng(1).standard_normal((3, 50))
    rows[2], sides = -rows[0] - 2 * rows[1], np.array([1.0, 1.0, -4.0])
    model = hd.Lasso(0.1, constraints=lambda t: [t[0] <= 9, rows @ t <= sides])
    with pytest.raises(hd.InfeasibleError, match=r"satisfy constraints\[1\]\.") as caught:
        hd.solve(model, X * np.geomspace(0.01, 100, 50), 7 * y, solver=solver)
    idle, weights = caught.value.proof.multipliers
    assert idle == 0 and weights.min() > 0
    np.testing.assert_allclose(weights / weights[2], [1, 2, 1], rtol=1e-10)
    assert caught.value.proof.toll == pytest.approx(weights @ sides)


def test_bounds_can_be_part_of_the_conflict():
    for constraints in (lambda t: [cp.sum(t) == 1], lambda t: [t[40] >= 1]):
        with pytest.raises(hd.InfeasibleError, match="lower and upper") as caught:
            hd.solve(hd.Lasso(0.1, lower=-1, upper=0.01, constraints=constraints), X, y)
        pull = caught.value.proof.pull
        assert np.minimum(-pull, 0.01 * pull).sum() > caught.value.proof.toll


@pytest.mark.parametrize("solver", ["native", "CLARABEL"])
def test_the_fit_can_be_part_of_the_conflict(solver):
    with pytest.raises(hd.InfeasibleError, match="the fit to y") as caught:
        hd.solve(hd.BasisPursuit(constraints=lambda t: [t >= 0]), np.abs(X), y, solver=solver)
    v = caught.value.proof.dual
    assert (np.abs(X).T @ v).max() < 1e-10 * np.abs(v).max() and y @ v > 0


@pytest.mark.parametrize("constraints", [lambda t: [cp.sum(t) == 0], lambda t: [cp.norm2(t) <= 1e-7]])
def test_a_tiny_column_does_not_hide_a_violation_on_the_others(constraints):
    wild = X * np.geomspace(1e6, 1e-6, 50)
    free = hd.solve(hd.Lasso(1e6), wild, y).coef
    assert hd.certify(hd.Lasso(1e6, constraints=constraints), wild, y, free).evidence is None
    task = Task.of(hd.Lasso(1e6, constraints=constraints), wild, y)
    assert task.program.constraints.violation(task.scaled_coef(free, "coef"))[0] > 0.1
