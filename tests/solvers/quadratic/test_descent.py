"""Sparse problems large enough for sweeps and conjugate gradients."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import hdcvx as hd
from benchmarks.suites.sparse_lasso import scattered
from hdcvx.solvers.quadratic.separable import descent
from tests.fixtures import answers, real


def counts(n=600, d=1500, seed=0):
    """Positive entries, so that centring matters, with some columns much fuller than others."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (n, d)) * (rng.random((n, d)) < 0.01 + 0.9 / np.arange(1, d + 1))
    return X.astype(float), X[:, :30] @ rng.standard_normal(30) + rng.standard_normal(n)


@pytest.fixture
def without_factoring(monkeypatch):
    monkeypatch.setattr(descent, "_LARGEST_FACTORED", 0)
    monkeypatch.setattr("hdcvx.solvers.working_set.polish", None)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fit_intercept": False},
        {"standardize": True},
        {"ridge": 0.05},
        {"lower": 0.0, "upper": 0.3},
        {"lower": np.where(np.arange(1500) < 5, 0.1, -0.2)},
        {"weights": np.arange(1500) % 50 > 0},
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_iterations_alone_reach_the_dense_answer(options, weighted, without_factoring):
    X, y = counts()
    model, weights = hd.Lasso(0.008, **options), 1 + np.arange(600) % 3 if weighted else None
    fit, truth = (hd.solve(model, form, y, sample_weight=weights) for form in (sp.csr_array(X), X))
    assert fit.status == "optimal" and fit.support.size > 100
    np.testing.assert_array_equal(fit.support, truth.support)
    np.testing.assert_allclose(fit.coef, truth.coef, atol=1e-7)


def test_a_tight_tolerance_is_met(without_factoring):
    X, y = counts()
    assert hd.solve(hd.Lasso(0.008), sp.csc_array(X), y, tol=1e-12).certificate.relative_gap <= 1e-12


def test_duplicate_columns_pick_up_no_dust(without_factoring):
    X, y = counts()
    fit, truth = (
        hd.solve(hd.Lasso(0.008), sp.csc_array(np.hstack([X, X])), y),
        hd.solve(hd.Lasso(0.008), X, y),
    )
    np.testing.assert_allclose(fit.coef[:1500] + fit.coef[1500:], truth.coef, atol=1e-7)
    assert fit.support.size == truth.support.size


@pytest.mark.parametrize("lam", [1e-3, 1e-5])
def test_a_support_as_large_as_the_sample(lam):
    X, y = counts(n=150)
    fit, truth = (hd.solve(hd.Lasso(lam), form, y) for form in (sp.csc_array(X), X))
    assert fit.status == "optimal" and fit.objective == pytest.approx(truth.objective, rel=1e-8)


def test_a_path_matches_the_dense_one():
    X, y = counts()
    sparse, dense = (
        hd.path(hd.Lasso(), form, y, n_lams=20, min_ratio=0.005) for form in (sp.csc_array(X), X)
    )
    assert set(sparse.statuses) == {"optimal"}
    np.testing.assert_allclose(sparse.coefs, dense.coefs, atol=1e-6)


def test_a_large_support_takes_memory_like_the_matrix():
    X, y = scattered(10_000, 40_000, 0.001)
    lam = 0.01 * hd.lam_max(hd.Lasso(), X, y)
    hd.solve(hd.Lasso(lam), X, y)  # compiling takes memory too
    tracemalloc.start()
    fit = hd.solve(hd.Lasso(lam), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.support.size > 5000 and peak < 5 * X.data.nbytes
    gradient = X.T @ (y - fit.predict(X)) / y.size
    assert np.abs(gradient).max() <= lam * (1 + 1e-8)
    np.testing.assert_allclose(gradient[fit.support], lam * np.sign(fit.coef[fit.support]), rtol=1e-8)


def test_out_of_time_keeps_a_true_gap():
    X, y = counts()
    with pytest.warns(hd.ConvergenceWarning):
        fit = hd.solve(hd.Lasso(0.008), sp.csc_array(X), y, time_limit=0)
    assert fit.status == "time_limit"
    assert fit.certificate.lower_bound <= hd.solve(hd.Lasso(0.008), X, y).objective < fit.objective


def test_we8there():
    arrays, known = real("we8there"), answers()["we8there"]["lasso"]
    X = sp.csr_array((arrays["X_data"], arrays["X_indices"], arrays["X_indptr"]), tuple(arrays["X_shape"]))
    assert hd.lam_max(hd.Lasso(), X, arrays["y"]) == pytest.approx(known["lam_max"], rel=1e-12)
    for answer in known["fits"]:
        fit = hd.solve(hd.Lasso(answer["lam"]), X, arrays["y"])
        assert fit.objective == pytest.approx(answer["objective"], rel=1e-11)
        assert fit.intercept == pytest.approx(answer["intercept"], rel=1e-8)
        if answer["active_columns_full_rank"]:
            assert fit.support.tolist() == answer["support"]
            np.testing.assert_allclose(fit.coef[fit.support], answer["coef_on_support"], atol=1e-7)


@pytest.mark.parametrize("n", [60, 300])
def test_columns_that_a_bound_holds_at_zero_do_not_keep_the_solve_rough(n):
    X, y = counts(n=n, d=700)
    X[:, 1::2] *= -1
    model = hd.Lasso(0.005, lower=0.0, standardize=True)
    assert hd.solve(model, sp.csc_array(X), y).objective == pytest.approx(hd.solve(model, X, y).objective)
