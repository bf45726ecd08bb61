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


def test_no_big_m_is_written_where_none_is_proved():
    constraints = hd.to_cvxpy(hd.BestSubset(6), *regression(20, 60)).constraints
    assert "exclusion" in constraints and "big_m_upper" not in constraints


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
