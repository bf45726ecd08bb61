import copy
import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdcvx as hd
from hdcvx.base import limits
from tests.fixtures import regression

WEIGHTS = np.r_[0, 0, np.linspace(0.5, 2, 598)]
MODELS = [
    hd.Lasso(),
    hd.Lasso(weights=WEIGHTS, standardize=True),
    hd.Lasso(ridge=0.1, fit_intercept=False),
    hd.Lasso(lower=0, weights=WEIGHTS),
    hd.Lasso(lower={5: 0.5}, upper=1.0, ridge=0.2),
    hd.Slope(weights=WEIGHTS),
    hd.SqrtLasso(),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_each_level_is_the_single_fit(model):
    X, y = regression(40, 600)
    path = hd.path(model, X, y, n_lams=40)
    assert path.statuses == ["optimal"] * 40
    for level in (0, 1, 7, 8, 22, -1):
        fit, single = path[level], hd.solve(model.with_lam(path.lams[level]), X, y)
        assert fit.model == single.model
        assert_allclose(fit.coef, single.coef, rtol=1e-6, atol=0)
        assert_allclose(fit.subgradient, single.subgradient, atol=1e-7)
        assert_allclose(fit.dual, single.dual, atol=1e-9)
        assert_allclose([fit.objective, fit.intercept], [single.objective, single.intercept], rtol=1e-8)
        assert_array_equal(path.coefs[level], fit.coef)
        assert_array_equal(path.supports[level], fit.support)
        assert_allclose(path.predict(X)[:, level], fit.predict(X), atol=1e-12)
        assert path.gaps[level] == pytest.approx(fit.certificate.gap, abs=1e-14)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_lam_max_is_exactly_where_the_solution_starts_to_move(model):
    X, y = regression(40, 600)
    top = hd.lam_max(model, X, y)
    far, at, below = hd.path(model, X, y, lams=[10 * top, top, top * (1 - 1e-5)]).coefs
    assert_allclose(at, far, rtol=1e-9, atol=0)
    assert np.abs(below - at).max() > 1e-8


def test_every_gap_is_the_one_that_the_data_give():
    X, y = regression(30, 80)
    for fit in hd.path(hd.Lasso(), X, y):
        lam, residual = fit.model.lam, y - fit.predict(X)
        assert np.abs(X.T @ fit.dual).max() <= lam * (1 + 1e-11)
        assert_allclose(fit.objective, residual @ residual / 60 + lam * np.abs(fit.coef).sum(), rtol=1e-12)
        assert_allclose(fit.certificate.lower_bound, fit.dual @ y - 15 * fit.dual @ fit.dual, rtol=1e-11)


@pytest.mark.parametrize("solver", ["native", "CLARABEL"])
def test_levels_keep_the_order_given(solver):
    X, y = regression(40, 10)
    lams = [0.1, 0.0, 1.0, 0.1, 1e-9, 30.0]
    path = hd.path(hd.Lasso(), X, y, lams=lams, solver=solver)
    assert_array_equal(path.lams, lams)
    assert_allclose(path.coefs, [hd.solve(hd.Lasso(lam), X, y).coef for lam in lams], rtol=1e-7, atol=0)


def test_storage_grows_with_the_non_zeros():
    X, y = regression(20, 20_000)
    path = hd.path(hd.Lasso(), X, y)
    stored = pickle.dumps(path)
    assert len(stored) < 100 * 20_000 * 8 / 100
    assert_array_equal(pickle.loads(stored).coefs, path.coefs)


def test_dense_coefficients_keep_to_the_limit(monkeypatch):
    path = hd.path(hd.Lasso(), *regression())
    monkeypatch.setattr(limits, "MOST_DENSE_ENTRIES", 4999)
    with pytest.raises(hd.TooLargeError, match="sparse_coefs"):
        _ = path.coefs
    assert path.sparse_coefs.shape == (100, 50) and "Path" in repr(path)


@pytest.mark.parametrize(
    "model", [hd.Lasso(), hd.Slope(constraints=lambda theta: [cp.sum(theta) == 0])], ids=repr
)
def test_copies_keep_the_subgradient_and_findings_restores_a_pickles(model):
    X, y = regression(80, 12)
    path = hd.path(model, X, y, n_lams=5)
    for duplicate in (copy.copy, copy.deepcopy):
        assert_array_equal(duplicate(path)[1].subgradient, path[1].subgradient)
    loaded = pickle.loads(pickle.dumps(path))[1]
    assert "subgradient is NaN" in repr(loaded)
    found, expected = hd.findings(loaded, X, y), hd.findings(path[1], X, y)
    assert_array_equal(found.features, expected.features)
    assert_allclose(found.slack, expected.slack, atol=1e-6)


def test_a_changed_x_cannot_give_a_wrong_subgradient():
    X, y = regression()
    path = hd.path(hd.Lasso(), X, y)
    X[:, 20] = y
    assert np.isnan(path[50].subgradient).all()


def test_a_path_cut_short_warns_once_and_keeps_true_gaps():
    X, y = regression(40, 600)
    with pytest.warns(hd.ConvergenceWarning) as warned:
        short = hd.path(hd.Lasso(), X, y, time_limit=0)
    assert (len(warned), short.statuses[-1]) == (1, "time_limit")
    assert np.all(short.objectives - short.gaps <= hd.path(hd.Lasso(), X, y).objectives * (1 + 1e-12))


def test_a_constant_response_has_a_path_of_zeros():
    path = hd.path(hd.Lasso(), regression()[0], np.full(30, 0.1))
    assert not path.coefs.any()
    assert_array_equal(path.intercepts, 0.1)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (hd.Lasso(), {"lams": [1, -1]}, "lams must be non-negative"),
        (hd.Lasso(), {"lams": []}, "lams is empty"),
        (hd.Lasso(), {"ks": [1]}, "ks is for BestSubset"),
        (hd.Lasso(), {"min_ratio": 2}, "min_ratio"),
        (hd.BasisPursuit(), {}, "no lam"),
    ],
)
def test_bad_levels(model, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hd.path(model, *regression(), **options)
