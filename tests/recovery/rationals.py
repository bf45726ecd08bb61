"""Independent truth for tiny problems, by enumeration in Python's own fractions."""

from fractions import Fraction
from itertools import combinations, product

import numpy as np


def exact(values):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, dtype=float))


def solve(matrix, target):
    """None unless there is exactly one solution."""
    rows, count = np.column_stack([matrix, target]), matrix.shape[1]
    for column in range(count):
        if not (found := np.flatnonzero(rows[column:, column])).size:
            return None
        rows[[column, column + found[0]]] = rows[[column + found[0], column]]
        pivot = rows[column] / rows[column, column]
        rows = rows - np.outer(rows[:, column], pivot)
        rows[column] = pivot
    return None if rows[count:, count].any() else rows[:count, count]


def centred(model, X, y, sample_weight):
    X, y, shares = exact(X), exact(y), exact(np.ones(len(y)) if sample_weight is None else sample_weight)
    shares = shares / shares.sum()
    return (X - shares @ X, y - shares @ y, shares) if model.fit_intercept else (X, y, shares)


def lasso(model, X, y, support, sample_weight=None):
    """The oracle's margin and objective, by trying every pattern of signs and bounds."""
    (X, y, shares), d = centred(model, X, y, sample_weight), len(X[0])
    kinks = Fraction(model.lam) * exact(np.ones(d) if model.weights is None else model.weights)
    gram, ridge, top = X.T @ (X * shares[:, None]), Fraction(model.ridge), model.upper
    best = None
    for pattern in product([-1, 0, 1] + [2] * (top is not None), repeat=len(support)):
        coef, signs = exact(np.zeros(d)), np.zeros(d, dtype=int)
        signs[support] = pattern
        coef[signs == 2], moving = Fraction(top or 0), np.abs(signs) == 1
        pull = (shares * y) @ X - gram @ coef - kinks * signs.astype(object)
        values = solve((gram + ridge * exact(np.eye(d)))[moving][:, moving], pull[moving])
        if values is None or (top is not None and (values > Fraction(top)).any()):
            continue
        coef[moving] = values
        objective = lasso_objective(model, X, y, shares, kinks, coef)
        if best is None or objective < best[0]:
            best = objective, (shares * (y - X @ coef)) @ X
    return 1 - max((abs(best[1][j]) / kinks[j] for j in range(d) if j not in support), default=0), best[0]


def lasso_objective(model, X, y, shares, kinks, coef):
    return shares @ (y - X @ coef) ** 2 / 2 + kinks @ abs(coef) + Fraction(model.ridge) * (coef @ coef) / 2


def pursuit_margin(X, signs, weights):
    """1 less the best ratio of gain on the face to cost off it, over the null vectors of least support."""
    X, weights, signs, best = exact(X), exact(weights), exact(signs), 0
    face, off = np.flatnonzero(signs).tolist(), np.flatnonzero(signs == 0).tolist()
    for size in range(1, len(X) + 2 - len(face)):
        for first, *rest in combinations(off, size):
            if (h := solve(X[:, face + rest], X[:, first])) is not None:
                cost = weights[first] + weights[rest] @ abs(h[len(face) :])
                best = max(best, abs((signs * weights)[face] @ h[: len(face)]) / cost)
    return 1 - best
