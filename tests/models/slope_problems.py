"""Awkward random problems, and checks that owe nothing to the solvers."""

import numpy as np
from scipy import sparse

import hdcvx as hd

SEQUENCES = ("log", "bh", "constant", "repeats", "trailing zeros", "largest only")


def sequence(kind, d):
    falling = np.linspace(2, 0.5, d)
    return {
        "constant": np.ones(d),
        "repeats": np.ceil(2 * falling),
        "trailing zeros": falling * (np.arange(d) <= d // 2),
        "largest only": np.arange(d) == 0,
    }.get(kind, kind)


def awkward(seed, decades=0, most=25):
    """A model without lam, X, y and sample weights. Column scales span ±`decades` powers of ten."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(4, most, size=2)
    if rng.random() < 0.4:  # small integers tie
        X, y = rng.integers(-1, 2, (n, d)).astype(float), rng.integers(-3, 4, n).astype(float)
    else:
        X = rng.standard_normal((n, d)) + rng.choice([0, 3]) * rng.standard_normal((n, 1))
        y = X[:, :3] @ [2, -2, 1] + rng.standard_normal(n)
    if rng.random() < 0.4:
        X[:, 1], X[:, 2] = X[:, 0], -X[:, 0]
    if rng.random() < 0.3:
        X[:, 3] = rng.choice([0, 5])
    X *= 10.0 ** rng.uniform(-decades, decades, d)
    weights = rng.choice([0, 0.5, 1, 1, 3], d) if rng.random() < 0.5 else np.ones(d)
    weights[0] = 1
    sample_weight = rng.choice([0, 0.5, 1, 4], n) + (np.arange(n) < 2) if rng.random() < 0.4 else None
    model = hd.Slope(
        sequence=sequence(SEQUENCES[seed % len(SEQUENCES)], np.count_nonzero(weights)),
        weights=weights,
        fit_intercept=bool(rng.random() < 0.7),
        standardize=bool(rng.random() < 0.3),
    )
    return model, sparse.csc_array(X) if rng.random() < 0.3 else X, y, sample_weight


def objective(model, X, y, sample_weight, coef):
    """The definition, with the best intercept."""
    X = X.toarray() if sparse.issparse(X) else X
    if model.fit_intercept:
        X, y = X - X[0], y - y[0]
        X, y = (part - np.average(part, axis=0, weights=sample_weight) for part in (X, y))
    weights = np.ones(coef.size) if model.weights is None else model.weights
    ranks = model.rank_weights(np.count_nonzero(weights))
    if model.standardize:
        weights = weights * np.sqrt(np.average(X**2, axis=0, weights=sample_weight))
    penalty = ranks @ np.sort(weights * np.abs(coef))[::-1][: ranks.size]
    return np.average((y - X @ coef) ** 2, weights=sample_weight) / 2 + model.lam * penalty


def optimality_error(model, X, y, fit):
    """How far an unweighted fit is from dual feasibility and from complementary slackness."""
    residual = y - X @ fit.coef - fit.intercept
    correlation, ranks = X.T @ residual / len(y), model.lam * model.rank_weights(X.shape[1])
    excess = (np.cumsum(np.sort(np.abs(correlation))[::-1]) / np.cumsum(ranks)).max() - 1
    return max(excess, abs(correlation @ fit.coef / (ranks @ np.sort(np.abs(fit.coef))[::-1]) - 1))
