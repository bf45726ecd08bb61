"""Weights matter only in ratio, counts are repeated rows, and the default level ignores units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import hdcvx as hd
import hdcvx.sklearn as hs
from tests.fixtures import real, regression

X, y = regression(40, 8, k=2)
WEIGHTS, COUNTS = 1.0 + np.arange(40) % 4, np.arange(40) % 3


def criteria(X, y, **rows):
    path = hd.path(hd.BestSubset(), X, y, ks=[1, 2, 3], **rows)
    return [path.rss, path.aic, path.bic, path.ebic]


def intervals(X, y, **rows):
    return hd.debias(hd.solve(hd.Lasso(0.1), X, y, **rows), X, y, **rows).upper


def coefficients(model):
    return lambda X, y, **rows: hd.solve(model, X, y, **rows).coef


RESULTS = [coefficients(hd.SqrtLasso()), coefficients(hd.BasisPursuit(noise=8.0)), criteria, intervals]


def fold_errors(X, y, **rows):
    return hd.cross_validate(hd.Lasso(), X, y, cv=3, lams=[0.5, 0.1], **rows).errors


def frequencies(X, y, **rows):
    return hd.stability(hd.Lasso(), X, y, pairs=3, **rows).frequencies


@pytest.mark.parametrize("result", [*RESULTS, fold_errors, frequencies])
@pytest.mark.parametrize("scale", [1 / WEIGHTS.sum(), 100, 100.001])
def test_the_scale_of_weights_changes_nothing(result, scale):
    assert_allclose(result(X, y, sample_weight=scale * WEIGHTS), result(X, y, sample_weight=WEIGHTS), 1e-7)
    assert_allclose(result(X, y, sample_weight=scale), result(X, y), 1e-7)


@pytest.mark.parametrize("result", RESULTS)
def test_counts_are_repeated_rows_that_keep_their_weight(result):
    repeated = result(X.repeat(COUNTS, axis=0), y.repeat(COUNTS), sample_weight=WEIGHTS.repeat(COUNTS))
    assert_allclose(result(X, y, sample_weight=WEIGHTS, sample_counts=COUNTS), repeated, 1e-7)


def test_noise_limits_the_residual_under_weights_of_mean_one():
    fit = hd.solve(hd.BasisPursuit(noise=8.0), X, y, sample_weight=WEIGHTS)
    assert WEIGHTS @ (y - fit.predict(X)) ** 2 / WEIGHTS.mean() == pytest.approx(64)


def test_the_default_level_uses_the_effective_sample_size():
    size = WEIGHTS.sum() ** 2 / (WEIGHTS @ WEIGHTS)
    lam = hd.solve(hd.SqrtLasso(), X, y, sample_weight=WEIGHTS).model.lam
    assert lam == pytest.approx(1.1 * norm.isf(0.025 / 8) / size**0.5)


def test_adapters_read_weights_as_counts():
    def fitted(weights):
        return hs.SqrtLasso().fit(X, y, sample_weight=weights).coef_

    assert_allclose(fitted(COUNTS), hs.SqrtLasso().fit(X.repeat(COUNTS, axis=0), y.repeat(COUNTS)).coef_)
    assert_allclose(fitted(COUNTS * 1.000001), fitted(COUNTS), atol=1e-5)
    assert_allclose(fitted(np.full(40, 1 / 40)), fitted(None))


@pytest.mark.parametrize(
    ("counts", "message"),
    [(WEIGHTS / 3, "whole"), (-COUNTS, "non-negative"), (0, "all zero"), ([1, 2], "40")],
)
def test_bad_counts(counts, message):
    with pytest.raises(ValueError, match=f"sample_counts.*{message}"):
        hd.solve(hd.Lasso(0.1), X, y, sample_counts=counts)


def test_the_default_level_ignores_the_units_of_columns():
    units = 10.0 ** np.arange(-4, 4)
    assert_allclose(hd.solve(hd.SqrtLasso(), X * units, y).coef * units, hd.solve(hd.SqrtLasso(), X, y).coef)
    assert not hd.solve(hd.SqrtLasso(0.3), X, y).model.standardize


def test_the_default_level_on_prostate():
    data = real("prostate")
    assert list(hd.solve(hd.SqrtLasso(), data["X"], data["y"]).support) == [0, 1, 4]
