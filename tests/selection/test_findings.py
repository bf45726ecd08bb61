from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd
from tests.fixtures import regression

X, y = regression(60, 15, k=2)
X[:, 9] = -0.9 * X[:, 0] + 0.4 * X[:, 9]
ALL = range(15)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, aslinearoperator])
def test_each_column_by_hand(storage):
    fit = hd.solve(hd.Lasso(0.3), X, y)
    table = hd.findings(fit, storage(X), y, features=ALL).to_frame().sort_index()
    refit = np.linalg.lstsq(np.column_stack([X[:, fit.support], np.ones(60)]), y)[0][:-1]
    np.testing.assert_allclose(table.refit[fit.support], refit)
    np.testing.assert_allclose(table.slack, 1 - np.abs(X.T @ (y - fit.predict(X))) / 18, atol=1e-9)
    correlations = (np.corrcoef(X.T) - np.eye(15)) * (fit.coef == 0)
    assert table.rival.tolist() == np.abs(correlations).argmax(axis=1).tolist() and table.rival[0] == 9
    np.testing.assert_allclose(table.rival_correlation, correlations[ALL, table.rival])
    np.testing.assert_array_equal(table.rival_slack, table.slack[table.rival])


def test_evidence_joins_by_name():
    frame = pd.DataFrame(X).add_prefix("x")
    fit = hd.solve(hd.Lasso(2.3), frame, y)
    stable, inference = hd.stability(hd.Lasso(0.3), frame, y, pairs=4), hd.debias(fit, frame, y, features=[1])
    found = hd.findings(fit, frame, y, stability=stable, inference=inference)
    table = found.to_frame()
    assert table.index[0] == "x1" and table.coef["x0"] == 0 and table.frequency["x0"] == 1
    assert table.lower["x1"] == inference.lower[0] and np.isnan(table.lower["x0"]) and "x9" in repr(found)
    assert "frequency" not in hd.findings(fit, frame, y).to_frame()
    with pytest.raises(ValueError, match="same order"):
        hd.findings(fit, frame.iloc[:, ::-1], y)
    with pytest.raises(TypeError, match="stability"):
        hd.findings(fit, frame, y, stability=inference)


def test_slopes_slack_ends_at_the_dual_norm():
    model = hd.Slope(0.1)
    fit, limits = hd.solve(model, X, y), model.rank_weights(15)
    slack = hd.findings(fit, X, y, features=ALL).to_frame().slack

    def feasible(j, share):
        sizes = np.abs(fit.subgradient)
        sizes[j] += share * slack[j] * limits[fit.support.size]
        return (np.cumsum(np.sort(sizes)[::-1] - limits) < 1e-9).all()

    assert all(feasible(j, 0.999) and not feasible(j, 1.001) for j in np.flatnonzero(fit.coef == 0))


def test_a_bound_at_zero_leaves_one_way_in():
    fit = hd.solve(hd.Lasso(0.3, lower=0), X, y)
    assert fit.coef[1] == 0 and hd.findings(fit, X, y, features=[1]).slack[0] >= 2 - 1e-9


@pytest.mark.parametrize(
    "model",
    [
        hd.SqrtLasso(),
        hd.BestSubset(2),
        hd.BasisPursuit(noise=6.0),
        hd.Lasso(0.3, constraints=lambda theta: [cp.sum(theta) == -1]),
    ],
    ids=repr,
)
def test_every_model_leads_with_its_support(model):
    fit = hd.solve(model, X, y)
    found = hd.findings(fit, X, y)
    assert found.features[0] == 1 and set(found.features[: fit.support.size]) == set(fit.support)
    assert found.refit[0] == pytest.approx(-3, abs=0.2)


def test_no_rival_and_no_unique_refit():
    fit = hd.solve(hd.Lasso(0.0, ridge=1.0), X[:8], y[:8])
    found = hd.findings(fit, X[:8], y[:8])
    assert np.isnan(found.refit).all() and found.to_frame().rival.isna().all()


def test_correlations_are_centred_without_an_intercept_too():
    found = hd.findings(hd.solve(hd.Lasso(50.0, fit_intercept=False), X + 5, y), X + 5, y, features=[0])
    assert found.rival_correlations[0] == pytest.approx(np.corrcoef(X.T)[0, 9])


@pytest.mark.parametrize("total", [0.0, 2.0])
def test_the_refit_keeps_the_equalities(total):
    fit = hd.solve(hd.Lasso(0.1, constraints=lambda theta: [cp.sum(theta) == total]), X, y)
    first, *rest = fit.support
    ratios = np.c_[X[:, rest] - X[:, [first]], np.ones(60)]
    expected = np.linalg.lstsq(ratios, y - total * X[:, first])[0][:-1]
    refit = hd.findings(fit, X, y).to_frame().refit
    np.testing.assert_allclose(refit[fit.support], np.r_[total - expected.sum(), expected])


@pytest.mark.parametrize(
    "model", [hd.Lasso(), hd.Slope(), hd.Lasso(constraints=lambda theta: [cp.sum(theta) == 0])], ids=repr
)
def test_a_fit_without_its_subgradient_gives_the_same_rows(model):
    fit = hd.path(model, X, y, lams=[1.0, 0.3])[1]
    expected = hd.findings(fit, X, y)
    found = hd.findings(replace(fit, subgradient=np.full(15, np.nan)), X, y)
    assert (
        found.features.tolist() == expected.features.tolist() and found.features.size == fit.support.size + 3
    )
    np.testing.assert_allclose(found.slack, expected.slack, atol=1e-6)
