"""Exact fits on many rows of repeated values, whose means carry the most rounding."""

import numpy as np
import pytest

import hdcvx as hd

X = np.random.default_rng(0).integers(0, 5, (10_000, 3)).astype(float)
COEF = np.array([3.0, 1.0, 2.0])
y = X @ COEF + 2


@pytest.mark.parametrize(
    "model", [hd.Lasso(0.0), hd.SqrtLasso(0.0), hd.Slope(0.0), hd.BestSubset(3)], ids=repr
)
def test_the_exact_fit_is_optimal(model):
    assert hd.solve(model, X, y).status == "optimal"
    assert hd.certify(model, X, y, COEF)


@pytest.mark.parametrize("model", [hd.Lasso(0.0), hd.SqrtLasso(0.0)], ids=repr)
@pytest.mark.parametrize("error", [1e-12, 1e-10, 1e-6])
def test_a_near_miss_is_not(model, error):
    assert not hd.certify(model, X, y, COEF + error)
    assert not hd.certify(model, X, y, COEF, intercept=2 + error)
