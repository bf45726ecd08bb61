"""Awkward systems, and independent checks on a fit."""

import warnings

import numpy as np

import hdcvx as hd
from benchmarks.suites.operator import sampled_cosines as cosines_at

KINDS = (
    "gaussian",
    "integers",
    "duplicates",
    "dependent rows",
    "low rank",
    "tall",
    "correlated",
    "dynamic range",
    "column units",
    "row units",
    "both units",
    "sparse pattern",
)


def system(kind, seed, size=1):
    """X, and a y in its range."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(3, 25)) * size
    d = max(n // 2, 2) if kind == "tall" else int(rng.integers(n + 1, 4 * n))
    X, theta = rng.standard_normal((n, d)), np.zeros(d)
    k = int(rng.integers(1, min(n, d) + 1))
    theta[rng.choice(d, k, replace=False)] = rng.standard_normal(k)
    if kind == "integers":
        X, theta = rng.integers(-1, 2, (n, d)).astype(float), np.sign(theta)
    elif kind == "duplicates":
        X = X[:, rng.integers(0, max(d // 2, 2), d)] * rng.choice([-1, 1], d)
    elif kind == "dependent rows":
        X = np.vstack([X, X[:2], X[0] - X[1], np.zeros(d)])
    elif kind == "low rank":
        X = rng.standard_normal((n, n // 2 + 1)) @ X[: n // 2 + 1]
    elif kind == "correlated":
        X = X.cumsum(axis=1) + 10 * rng.standard_normal((n, 1))
    elif kind == "dynamic range":
        theta *= 10 ** rng.uniform(-12, 0, d)
    elif kind == "sparse pattern":
        X *= rng.random((n, d)) < 0.15
    if kind in ("column units", "both units"):
        units = 10 ** rng.uniform(-8, 8, d)
        X, theta = X * units, theta / units if seed % 2 else theta
    if kind in ("row units", "both units"):
        X = X * 10 ** rng.uniform(-8, 8, (n, 1))
    return X, X @ theta


def options(seed, X):
    """Model arguments and sample weights, in every combination as the seed runs to 16."""
    rng, (n, d) = np.random.default_rng(seed), X.shape
    weights = rng.uniform(0.5, 2, d) * (np.arange(d) >= min(2, d - 1)) if seed & 2 else None
    sample_counts = np.maximum(rng.integers(0, 4, n), np.arange(n) < 2) if seed & 4 else None
    return {"weights": weights, "fit_intercept": bool(seed & 8)}, sample_counts


def assert_proved(fit, X, y, sample_counts=None, tol=1e-7):
    """Check a basis pursuit fit's primal point, dual point and gap, each row and column in its own units."""
    model, dual = fit.model, fit.dual
    counts = np.ones(y.size) if sample_counts is None else sample_counts
    weights = np.ones(X.shape[1]) if model.weights is None else model.weights
    residual, used = y - X @ fit.coef - fit.intercept, counts > 0
    assert fit.status == "optimal"
    if model.noise:
        assert np.sqrt(counts @ residual**2) <= model.noise + 1e-9 * np.sqrt(counts @ y**2)
    else:
        terms = np.abs(X) @ np.abs(fit.coef) + np.abs(y) + abs(fit.intercept)
        cancelled = 1e-12 * np.abs(X).max(axis=1) * np.abs(fit.coef).max() * (y == 0) + 1e-12 * ~X.any(axis=1)
        assert (np.abs(residual) <= tol * terms + cancelled)[used].all()
    assert not dual[~used].any()
    assert (np.abs(dual @ X) <= weights + tol * np.abs(dual) @ np.abs(X) + 1e-12 * (weights == 0)).all()
    assert not model.fit_intercept or abs(dual.sum()) <= tol * np.abs(dual).sum()
    lower = dual @ y - model.noise * np.sqrt((dual[used] ** 2 / counts[used]).sum())
    objective = weights @ np.abs(fit.coef)
    assert abs(objective - lower) <= tol * objective + 1e-12 * (np.abs(dual) @ np.abs(y) + 1)


def by_cvxpy(model, X, y, sample_counts=None):
    """The optimum of the model's whole CVXPY program, with no polish."""
    problem = hd.to_cvxpy(model, X, y, sample_counts=sample_counts).problem
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Clarabel doubts its last digits on dependent rows
        return problem.solve(solver="HIGHS" if problem.is_lp() else "CLARABEL")


def sampled_cosines(shape, share, seed=0):
    """Some samples of an inverse cosine transform, and their positions."""
    size = int(np.prod(shape))
    kept = np.sort(np.random.default_rng(seed).choice(size, int(share * size), replace=False))
    return cosines_at(shape, kept), kept
