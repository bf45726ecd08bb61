"""The square-root Lasso's default level, and the default size of a best subset, on awkward data."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csc_array, random_array
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd
import hdcvx.sklearn as hs
from hdcvx.data.evidence import Evidence

N, D = 200, 30


def rare_outcome(rng):
    return (rng.random((N, D)) < 0.02) * 1.0, (rng.random(N) < 0.04) * 1.0


def heavy_tails(rng):
    return np.exp(1.5 * rng.standard_normal((N, D))), rng.standard_t(3, N)


def unequal_rows(rng):
    scales = np.exp(0.7 * rng.standard_normal(N))
    return rng.standard_normal((N, D)) * scales[:, None], rng.standard_normal(N) * scales


def square_root(X, y):
    return hd.solve(hd.SqrtLasso(), X, y)


def subset(X, y):
    return hd.path(hd.BestSubset(), X, y, ks=range(4)).best()


def signal_and_outlier():
    """Features 0 and 1 matter. Feature 2 is in one row, which has an outlier."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N, D))
    X[:, 2] = np.arange(N) == 0
    return X, X[:, 0] - X[:, 1] + rng.standard_normal(N) + 10 * X[:, 2]


@pytest.mark.parametrize("rule", [square_root, subset])
@pytest.mark.parametrize("draw", [rare_outcome, heavy_tails, unequal_rows])
def test_noise_is_seldom_selected(rule, draw):
    assert sum(rule(*draw(np.random.default_rng(seed))).support.size > 0 for seed in range(100)) <= 9


@pytest.mark.parametrize("rule", [square_root, subset])
@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_heavy_tailed_and_uncommon_signals_are_found(rule, noise):
    X, errors = heavy_tails(np.random.default_rng(1))
    X[:, 1] = np.arange(N) < 15
    assert rule(X, X[:, 0] + 10 * X[:, 1] + noise * errors).support.tolist() == [0, 1]


def test_gaussian_power_is_kept():
    found = np.zeros(2)
    for rng in map(np.random.default_rng, range(60)):
        X = rng.standard_normal((100, 200))
        y = 0.6 * X[:, :3].sum(axis=1) + rng.standard_normal(100)
        fit = square_root(X, y)
        plain = hd.solve(hd.SqrtLasso(fit.model.lam, standardize=True), X, y)
        found += np.count_nonzero([fit.coef[:3], plain.coef[:3]], axis=1)
    assert found[0] >= 0.95 * found[1] > 90


def test_every_call_sees_the_problem_that_the_fit_states():
    X, y = signal_and_outlier()
    fit = square_root(X, y)
    assert fit.support.tolist() == [0, 1] and fit.model.weights[2] > 1
    assert hd.solve(hd.SqrtLasso(fit.model.lam, standardize=True), X, y).support.tolist() == [0, 1, 2]
    for model in (hd.SqrtLasso(), fit.model):
        assert hd.certify(model, X, y, fit.coef) and hd.witness(model, X, y, fit)
        assert hd.to_cvxpy(model, X, y).problem.solve(solver="CLARABEL") == pytest.approx(fit.objective)
    assert_allclose(hd.path(fit.model, X, y, lams=[fit.model.lam]).coefs[0], fit.coef)
    assert_allclose(hs.SqrtLasso().fit(X, y).coef_, fit.coef)
    for store in (csc_array, aslinearoperator):
        assert_allclose(square_root(store(X), y).model.weights, fit.model.weights)


def test_the_default_multiplies_weights_and_reads_counts_as_rows():
    X, y = signal_and_outlier()
    model, counts = hd.SqrtLasso(weights=np.r_[0, 0.5, np.ones(D - 2)]), 1 + np.arange(N) % 3
    weights = hd.solve(model, X, y, sample_counts=counts).model.weights
    assert weights[:2].tolist() == [0, 0.5] and weights[2] > 1
    assert_allclose(hd.solve(model, X.repeat(counts, axis=0), y.repeat(counts)).model.weights, weights)


def test_a_large_sparse_design_keeps_its_signal_and_stays_sparse(monkeypatch):
    rng = np.random.default_rng(0)
    X = random_array((10_000, 20_000), density=3e-4, rng=rng, format="lil")
    X[:30, 0] = 1.0
    y = (rng.random(10_000) < np.where(np.arange(10_000) < 30, 0.9, 0.01)) * 1.0
    tested, strengths = [], Evidence.strengths
    monkeypatch.setattr(Evidence, "strengths", lambda *a: tested.extend(a[1]) or strengths(*a))
    assert square_root(X.tocsc(), y).support.tolist() == [0]
    assert len(tested) < 100


def test_a_named_criterion_is_used_as_written():
    X, y = signal_and_outlier()
    path = hd.path(hd.BestSubset(), X, y, ks=range(4))
    assert path.credible.tolist() == [True, True, True, False]
    assert "k = 2 by default" in repr(path) and "k = 3 by EBIC" in repr(path)
    assert hd.path(hd.BestSubset(), X, y, ks=[4, 3]).best().model.k == 3
    assert hd.path(hd.BestSubset(include=[2]), X, y, ks=range(4)).best().support.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("total", "least"), [(0, 0), (1, 1)])
def test_the_default_sizes_start_at_one_but_best_may_be_empty_if_that_is_feasible(total, least):
    X, y = signal_and_outlier()
    model = hd.BestSubset(constraints=lambda theta: [cp.sum(theta) == total])
    path = hd.path(model, X[:, 3:6], y)
    assert path.ks.tolist() == [1, 2, 3] and path[0].model.k == 1 and path.best("ebic").model.k > 0
    assert path.best().model.k == least and f"k = {least} by default" in repr(path)


def test_best_is_empty_when_no_default_size_is_credible():
    X, y = signal_and_outlier()
    path = hd.path(hd.BestSubset(), X[:, 2:6], y)
    assert not path.credible.any() and not path.best().support.size
