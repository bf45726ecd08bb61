"""Points that look optimal to a careless check."""

import cvxpy as cp
import numpy as np
import pytest

import hdcvx as hd
from tests.fixtures import regression


def with_a_tiny_column(scale):
    X, y = regression(40, 60, k=3)
    X[:, 5] *= scale
    return X, y


@pytest.mark.filterwarnings("ignore::hdcvx.base.errors.ConvergenceWarning")
@pytest.mark.parametrize("scale", [1e-8, 1e-12])
def test_a_tiny_column_does_not_excuse_a_broken_constraint(scale):
    X, y = with_a_tiny_column(scale)
    model = hd.Lasso(0.1, standardize=True, constraints=lambda theta: [cp.sum(theta) == 0])
    free = hd.solve(hd.Lasso(0.1, standardize=True), X, y).coef
    free[5] = 1e-6
    assert hd.certify(model, X, y, free).verdict == "fails"
    fit = hd.solve(model, X, y)
    assert abs(fit.coef.sum()) < 1e-7 if fit.certificate else scale < 1e-8


@pytest.mark.parametrize("check", [hd.certify, hd.unique])
def test_nor_a_broken_bound_or_a_broken_size(check):
    X, y = with_a_tiny_column(1e-9)
    model = hd.Lasso(0.1, lower=0, standardize=True)
    coef = hd.solve(model, X, y).coef
    assert check(model, X, y, coef)
    coef[5] = -1
    assert check(model, X, y, coef).verdict == "fails"
    assert check(hd.BestSubset(2), X, y, hd.solve(hd.BestSubset(2), X, y).coef + 1e-10).verdict == "fails"


def test_a_diverged_answer_is_refused():
    X, y = regression()
    for claim in ({"coef": np.full(50, 1e200)}, {"coef": np.zeros(50), "intercept": 1e200}):
        with pytest.raises(ValueError, match="diverged"):
            hd.certify(hd.Lasso(0.1), X, y, **claim)


@pytest.mark.filterwarnings("ignore::hdcvx.base.errors.ConvergenceWarning")
@pytest.mark.parametrize("degree", [15, 22, 25, 30])
@pytest.mark.parametrize("lam", [0, 1e-12])
def test_a_singular_gram_matrix_still_gives_a_good_point(degree, lam):
    t = np.linspace(0, 1, 100)
    y = np.sin(12 * t) + 0.1 * np.random.default_rng(0).standard_normal(100)
    X = t[:, None] ** np.arange(1, degree + 1)
    fit = hd.solve(hd.Lasso(lam), X, y)
    assert np.mean((y - fit.predict(X)) ** 2) < 0.1**2


def test_an_unfinished_infeasible_fit_says_so():
    with pytest.warns(hd.ConvergenceWarning, match="constraints are broken"):
        fit = hd.solve(hd.BasisPursuit(), *regression(), time_limit=0)
    assert "infeasibility" in repr(fit)
