"""The mixed-integer program: its big-M, its CVXPY form, and the solvers that take it."""

import numpy as np
import pytest

import hdcvx as hd
from hdcvx.fitting.task import Task
from hdcvx.subset.big_m import valid_big_m
from tests.fixtures import WORKED, number, regression
from tests.subset.problems import KINDS_TO_FIT, awkward


@pytest.mark.parametrize("kind", KINDS_TO_FIT)
def test_the_big_m_holds_an_optimum(kind):
    for seed in range(8):
        X, y, k = awkward(kind, seed)
        model = hd.BestSubset(k, ridge=0.01 * (seed % 3 == 0))
        task, fit = Task.of(model, X, y), hd.solve(model, X, y)
        x = task.scaled_coef(fit, "coef")
        for feasible in (np.zeros_like(x), x):
            big_m = valid_big_m(task.program, feasible)
            assert (np.abs(x) <= big_m).all()
            assert np.isfinite(big_m).all() or kind == "near-duplicates"


@pytest.mark.parametrize(
    ("n", "terms", "link"),
    [
        (20, {}, "big_m_upper"),
        (6, {}, "big_m_upper"),
        (6, {"ridge": 0.1, "include": [5]}, "perspective"),
        (20, {"lower": 0.0, "upper": 1.0, "standardize": True}, "upper"),
    ],
)
def test_the_cvxpy_program_has_the_same_optimum(n, terms, link):
    X, y = regression(n, 7)
    model, weights = hd.BestSubset(2, **terms), 1.0 + np.arange(n) % 2
    program = hd.to_cvxpy(model, X * 3, y, sample_weight=weights)
    assert {"residual", "cardinality", link} <= set(program.constraints)
    fit = hd.solve(model, X * 3, y, sample_weight=weights)
    assert program.problem.solve(solver="SCIP") == pytest.approx(fit.objective, rel=1e-4)
    np.testing.assert_allclose(program.coef.value, fit.coef, atol=1e-2)


def test_the_cvxpy_program_does_not_cut_off_a_large_optimum():
    case = WORKED["big_m_slack_but_wrong"]
    program = hd.to_cvxpy(hd.BestSubset(2, fit_intercept=False), number(case["X"]), number(case["y"]))
    assert program.problem.solve(solver="SCIP") == pytest.approx(1 / 32, rel=1e-4)


def test_a_program_that_would_leak_is_refused_with_a_remedy():
    X, y = regression(20, 60)
    twins = np.column_stack([X[:, :6], X[:, 0] + 1e-6 * X[:, 6]])
    for terms, design in [({}, X), ({"ridge": 1e-10}, X), ({"lower": -1e9, "upper": 1e9}, X), ({}, twins)]:
        with pytest.raises(ValueError, match="Give lower and upper"):
            hd.to_cvxpy(hd.BestSubset(6, **terms), design, y)
    with pytest.raises(ValueError, match="Scale those columns down"):
        hd.to_cvxpy(hd.BestSubset(2), X[:, :6] * 1e6, y)
    assert "exclusion" not in hd.to_cvxpy(hd.BestSubset(6, lower=-9, upper=9), X, y).constraints
    assert "exclusion" not in hd.to_cvxpy(hd.BestSubset(4), X[:12, :30], y[:12]).constraints


@pytest.mark.parametrize("unit", [1e-6, 1e3])
def test_the_cvxpy_program_is_tight_in_other_units(unit):
    X, y = regression(8, 12)
    program, fit = hd.to_cvxpy(hd.BestSubset(2), X * unit, y), hd.solve(hd.BestSubset(2), X, y)
    assert program.problem.solve(solver="SCIP") == pytest.approx(fit.objective, rel=1e-3)


def test_another_mixed_integer_solver():
    pytest.importorskip("ecos")
    X, y = regression(30, 8)
    fit = hd.solve(hd.BestSubset(3), X, y, solver="ECOS_BB")
    assert (fit.status, fit.support.tolist()) == (
        "optimal",
        hd.solve(hd.BestSubset(3), X, y).support.tolist(),
    )


def test_a_solver_that_cannot_be_stopped_is_refused_a_long_search():
    pytest.importorskip("ecos")
    with pytest.raises(ValueError, match="cannot be stopped"):
        hd.solve(hd.BestSubset(8), *regression(60, 40), solver="ECOS_BB")


def test_scip_stopped_early_gives_its_incumbent_and_a_true_bound():
    X, y = regression(60, 25, k=15, noise=3)
    with pytest.warns(hd.ConvergenceWarning):
        fit = hd.solve(hd.BestSubset(5), X, y, solver="SCIP", solver_options={"limits/nodes": 3})
    best = hd.solve(hd.BestSubset(5), X, y).objective
    assert fit.support.size == 5
    assert 0 < fit.certificate.lower_bound < best <= fit.objective * (1 + 1e-12)
