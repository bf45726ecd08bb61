"""A wide X is read where it lies, and a Lasso needs little beside it."""

import tracemalloc

import numpy as np
import pytest

import hdcvx as hd

N, D = 500, 200_000


@pytest.fixture(scope="module")
def genotypes():
    rng = np.random.default_rng(5)
    X = rng.integers(0, 3, (N, D), dtype=np.int8)
    X[:, 100::1000] = 2  # markers that do not vary
    return X, X[:, :20] @ rng.choice([-1.0, 1.0], 20) + rng.standard_normal(N)


@pytest.mark.parametrize(("dtype", "order"), [("i1", "C"), ("i1", "F"), ("f4", "C")])
@pytest.mark.parametrize(("fit_intercept", "standardize"), [(True, False), (True, True), (False, True)])
def test_a_lasso_takes_under_15_percent_of_x(genotypes, dtype, order, fit_intercept, standardize):
    X, y = np.asarray(genotypes[0], dtype, order), genotypes[1]
    model = hd.Lasso(fit_intercept=fit_intercept, standardize=standardize)
    model = model.with_lam(0.3 * hd.lam_max(model, X, y))
    hd.solve(model, X, y)  # compiling takes memory of its own
    tracemalloc.start()
    fit = hd.solve(model, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 0.15 * X.nbytes
    assert fit.status == "optimal"
    assert fit.passes <= 5
    some = np.union1d(fit.support, np.arange(2000))
    widened = hd.solve(model, X[:, some].astype(float), y)
    np.testing.assert_allclose(fit.coef[some], widened.coef, rtol=1e-9, atol=1e-12)
    assert fit.intercept == pytest.approx(widened.intercept, rel=1e-9)
