"""Tall dense problems whose support is large enough for sweeps to beat a Gram matrix."""

import numpy as np
import pytest

import hdcvx as hd
from benchmarks.problems import correlated
from hdcvx.solvers.quadratic.separable import descent


@pytest.fixture
def outcomes(monkeypatch):
    """Whether each run of sweeps reached its minimum."""
    seen, descend = [], descent._descend

    def recorded(*arguments):
        seen.append(descend(*arguments))
        return seen[-1]

    monkeypatch.setattr(descent, "_descend", recorded)
    return seen


@pytest.mark.parametrize("options", [{}, {"standardize": True, "ridge": 0.01, "upper": 1.0}])
@pytest.mark.parametrize(("repeats", "sweeps_win"), [(0, True), (300, False)])
def test_sweeps_or_their_fallback_match_the_gram_matrix(options, repeats, sweeps_win, outcomes):
    X, y = correlated(6000, 900, rho=0.0)
    weakest = np.argsort(np.abs(X.T @ y))[:repeats]
    X[:, weakest] = 0.2 * X[:, weakest] + 0.5 * X[:, weakest[:1]]
    model = hd.Lasso(1e-3, **options)
    fit = hd.solve(model, X, y)
    assert outcomes and all(outcomes) == sweeps_win
    truth = hd.path(model, X, y, lams=[0.1, 1e-3])[1]
    assert fit.status == "optimal"
    np.testing.assert_array_equal(fit.support, truth.support)
    np.testing.assert_allclose(fit.coef, truth.coef, atol=1e-9)
