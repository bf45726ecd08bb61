import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.sparse.linalg import aslinearoperator
from sklearn.datasets import load_diabetes

import hdcvx as hd
from hdcvx.selection.multiplicity import adjusted
from tests.fixtures import regression

X, y = regression(80, 120, k=2)


def debiased(X, y, model=None, **options):
    fit = hd.solve(model or hd.Lasso(0.1, standardize=True), X, y, sample_counts=options.get("sample_counts"))
    return hd.debias(fit, X, y, **options)


@pytest.mark.parametrize(("n", "d", "rho"), [(200, 50, 0.0), (80, 100, 0.8)])
def test_coverage_on_active_and_null_coefficients(n, d, rho):
    rng, truth = np.random.default_rng(0), np.r_[1.0, 1.0, 1.0, np.zeros(d - 3)]
    root = np.linalg.cholesky(rho ** np.abs(np.subtract.outer(np.arange(d), np.arange(d))))
    covered, false_alarms = [], []
    for _ in range(200):
        X = rng.standard_normal((n, d)) @ root.T
        result = debiased(X, X @ truth + rng.standard_normal(n))
        covered.append((result.lower <= truth) & (truth <= result.upper))
        false_alarms.append((result.significant >= 3).any())
    coverage = np.mean(covered, axis=0)
    assert 0.93 <= coverage[:3].mean() <= 0.985 and 0.93 <= coverage[3:].mean() <= 0.985
    assert np.mean(false_alarms) <= 0.07


@pytest.mark.parametrize("sigma", [None, 0.7])
def test_unpenalised_features_get_the_textbook_intervals(sigma):
    A = np.column_stack([X[:, :4], np.ones(80)])
    coef, (rss,) = np.linalg.lstsq(A, y)[:2]
    errors = (sigma or (rss / 75) ** 0.5) * np.sqrt(np.linalg.inv(A.T @ A).diagonal()[:4])
    law = stats.norm if sigma else stats.t(75)
    result = debiased(X[:, :4], y, hd.Lasso(0.1, weights=0), level=0.9, sigma=sigma)
    np.testing.assert_allclose(result.upper, coef[:4] + law.ppf(0.95) * errors, rtol=1e-8)
    np.testing.assert_allclose(result.p_values, 2 * law.sf(np.abs(coef[:4]) / errors), rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [hd.Lasso(1e-3), hd.Slope(0.1), hd.BestSubset(1), hd.Lasso(0.1, constraints=lambda t: [cp.sum(t) == 0])],
    ids=repr,
)
def test_the_tuning_of_the_fit_changes_nothing(model):
    result = debiased(X, y, model)
    np.testing.assert_allclose(result.lower, debiased(X, y).lower)
    assert result.significant.tolist() == [0, 1]


def test_storage_units_and_subsets_change_nothing():
    expected, scales = debiased(X, y), np.logspace(-6, 6, 120)
    np.testing.assert_allclose(debiased(X * scales, y * 1e3).upper * scales / 1e3, expected.upper, atol=1e-8)
    for storage in (sparse.csr_array, aslinearoperator):
        np.testing.assert_allclose(debiased(storage(X), y).upper, expected.upper, atol=1e-8)
    two = debiased(pd.DataFrame(X).add_prefix("x"), y, features=["x7", "x1"])
    np.testing.assert_allclose(two.upper, expected.upper[[1, 7]], atol=1e-8)
    assert two.significant_names == ["x1"] and two.to_frame().index.tolist() == ["x1", "x7"]


def test_counts_are_repeated_rows():
    counts = np.arange(80) % 3
    repeated = debiased(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(debiased(X, y, sample_counts=counts).upper, repeated.upper, atol=1e-8)
    with pytest.raises(ValueError, match="whole numbers"):
        debiased(X, y, sample_counts=counts / 7)


def test_twins_and_constants_get_no_false_confidence():
    result = debiased(np.column_stack([X, 2 * X[:, 0], np.ones(80)]), y)
    assert np.flatnonzero(np.isinf(result.upper)).tolist() == [0, 120, 121]
    assert result.significant.tolist() == [1] and "not identifiable" in repr(result)
    near = debiased(np.column_stack([X, X[:, 0] + 0.01 * np.random.default_rng(9).standard_normal(80)]), y)
    assert near.lower[0] < 2 < near.upper[0] and near.significant.tolist() == [1]


def test_corrections():
    p = np.array([0.04, 0.01, 0.03, 0.005, 0.6])
    np.testing.assert_allclose(adjusted(p, "holm"), [0.09, 0.04, 0.09, 0.025, 0.6])
    np.testing.assert_allclose(adjusted(p, "bonferroni"), [0.2, 0.05, 0.15, 0.025, 1])
    np.testing.assert_array_equal(adjusted(p, "none"), p)
    for method in ("bh", "by"):
        np.testing.assert_allclose(adjusted(p, method), stats.false_discovery_control(p, method=method))


def test_out_of_time_claims_nothing():
    with pytest.warns(hd.ConvergenceWarning, match="time_limit"):
        late = debiased(X, y, time_limit=0)
    assert np.isinf(late.upper).all() and "out of time" in repr(late)


def test_bad_input_is_named():
    fit = hd.solve(hd.Lasso(0.1), X, y)
    for options in ({"level": 95}, {"correction": "sidak"}, {"features": []}, {"sigma": 0}):
        with pytest.raises(ValueError, match=next(iter(options))):
            hd.debias(fit, X, y, **options)
    with pytest.raises(ValueError, match="residual differs"):
        hd.debias(fit, X, y[::-1])
    with pytest.raises(ValueError, match="fitted exactly"):
        debiased(X, X[:, 0])
    with pytest.raises(TypeError, match="Fit"):
        hd.debias(fit.model, X, y)


def test_coverage_on_collinear_real_columns_of_opposite_effect():
    A, response = load_diabetes(return_X_y=True)
    truth, rng = np.linalg.lstsq(A, response - response.mean())[0], np.random.default_rng(0)
    results = [debiased(A, A @ truth + 54 * rng.standard_normal(442)) for _ in range(200)]
    coverage = np.mean([(found.lower <= truth) & (truth <= found.upper) for found in results], axis=0)
    assert results[0].least_squares and coverage.min() > 0.9 and coverage.mean() >= 0.93


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, aslinearoperator])
def test_a_full_set_of_dummies_is_not_identifiable(storage):
    group, rng = np.arange(200) % 40, np.random.default_rng(0)
    A = np.column_stack([np.eye(40)[group], rng.standard_normal(200)])
    response = 3.0 * (group == 0) + A[:, 40] + rng.standard_normal(200)
    result = debiased(storage(A), response)
    assert np.isinf(result.upper[:40]).all() and result.significant.tolist() == [40]
    assert result.upper[40] == pytest.approx(debiased(A[:, 1:], response).upper[39])
