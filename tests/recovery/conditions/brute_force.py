"""The constants by their definitions, with none of the library's code."""

import itertools

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import minimize


def small_design(seed):
    """Small integers, so that ties, repeated columns, zero columns and dependent rows all occur."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, 7), rng.integers(3, 8)
    X = rng.integers(-2, 3, (n, d)).astype(float)
    if seed % 5 == 0:
        X[-1] = X[0]
    if seed % 7 == 0:
        X[:, -1] = X[:, 0] * (seed % 3 - 1)
    return X, np.sort(rng.choice(d, rng.integers(1, 3), replace=False))


def circuits(X):
    """The null vectors of minimal support, which are the vertices of the null space's ℓ1 ball."""
    for size in range(1, X.shape[1] + 1):
        for columns in map(list, itertools.combinations(range(X.shape[1]), size)):
            null = null_space(X[:, columns], rcond=1e-10)
            if null.shape[1] == 1 and np.abs(null).min() > 1e-9:
                vector = np.zeros(X.shape[1])
                vector[columns] = null[:, 0]
                yield vector


def rho(X, support=None, k=None, scales=1.0):
    """ρ of X·diag(scales), from the circuits of X."""
    sizes = [np.abs(vector / scales) for vector in circuits(X)]
    shares = [(v[support] if k is None else np.sort(v)[-k:]).sum() / v.sum() for v in sizes]
    return max(shares, default=0.0)


def isometry(X, k):
    deviation = X.T @ X / len(X) - np.eye(X.shape[1])
    blocks = itertools.combinations(range(X.shape[1]), k)
    return max(np.linalg.norm(deviation[np.ix_(block, block)], 2) for block in blocks)


def cone_constant(X, support, euclidean, c=3.0):
    """The best of local minima from every sign orthant, in each of which the cone is linear."""
    n, d = X.shape
    inside = np.isin(np.arange(d), support)
    constraints = [
        {"type": "eq", "fun": lambda v: v[inside].sum() - 1},
        {"type": "ineq", "fun": lambda v: c - v[~inside].sum()},
    ]
    values = []
    for signs in itertools.product((1, -1), repeat=d - 1):
        A = X * (1, *signs)

        def ratio(v, A=A):
            return np.sum((A @ v) ** 2) / n * (1 / (v @ v) if euclidean else inside.sum())

        for start in (inside / inside.sum(), np.where(inside, 1 / inside.sum(), c / max((~inside).sum(), 1))):
            found = minimize(ratio, start, bounds=[(0, None)] * d, constraints=constraints, tol=1e-14)
            if found.x[~inside].sum() <= c * found.x[inside].sum() + 1e-9:
                values.append(ratio(found.x / found.x[inside].sum()))
    return min(values)
