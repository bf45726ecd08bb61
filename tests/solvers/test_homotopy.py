"""The square-root Lasso and tiny levels, which share basis pursuit's route."""

import numpy as np
import pytest
from scipy import sparse

import hdcvx as hd
from tests.fixtures import regression
from tests.models.pursuit_problems import KINDS, by_cvxpy, options, system


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "units" not in kind])
def test_sqrt_lasso_agrees_with_the_cvxpy_program(kind):
    for seed in range(0, 16, 3):
        X, y = system(kind, seed)
        y = y + seed % 2 * np.cos(np.arange(y.size))
        arguments, counts = options(seed, X)
        top = hd.lam_max(hd.SqrtLasso(**arguments), X, y, sample_counts=counts)
        for share in (0.6, 0.05):
            model = hd.SqrtLasso(share * top, **arguments)
            fit = hd.solve(model, X, y, sample_counts=counts)
            assert fit.objective == pytest.approx(by_cvxpy(model, X, y, counts), rel=1e-5, abs=1e-7)


def test_sqrt_lasso_is_the_lasso_at_lam_times_sigma():
    X, y = regression(60, 200)
    fit = hd.solve(hd.SqrtLasso(0.25), X, y)
    assert fit.sigma == pytest.approx(np.std(y - fit.predict(X)))
    assert fit.coef == pytest.approx(hd.solve(hd.Lasso(0.25 * fit.sigma), X, y).coef, abs=1e-8)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_a_sqrt_lasso_path_ends_at_basis_pursuit(store):
    X, y = regression(30, 90)
    path = hd.path(hd.SqrtLasso(), store(X), y, n_lams=25)
    assert not path.coefs[0].any()
    for lam, coef in zip(path.lams, path.coefs, strict=True):
        assert coef == pytest.approx(hd.solve(hd.SqrtLasso(lam), X, y).coef, abs=1e-7)
    assert path[-1].sigma < 1e-12
    assert path.coefs[-1] == pytest.approx(
        hd.solve(hd.BasisPursuit(fit_intercept=True), X, y).coef, abs=1e-10
    )


@pytest.mark.parametrize("solver", ["native", "CLARABEL", "ECOS", "SCS"])
@pytest.mark.parametrize("lam", [1e-12, 1e-30])
def test_a_tiny_level_gives_basis_pursuit(solver, lam):
    X, y = regression(20, 50)
    fit, limit = hd.solve(hd.Lasso(lam), X, y, solver=solver), hd.BasisPursuit(fit_intercept=True)
    assert fit.solver == solver
    assert fit.coef == pytest.approx(hd.solve(limit, X, y).coef, abs=1e-8)


def test_tiny_and_zero_levels_give_least_squares_when_it_is_unique():
    X, y = regression(40, 10)
    path = hd.path(hd.Lasso(fit_intercept=False), X, y, lams=[0.1, 1e-10, 0.0])
    assert path.coefs[1:] == pytest.approx(np.tile(np.linalg.lstsq(X, y)[0], (2, 1)), abs=1e-8)
