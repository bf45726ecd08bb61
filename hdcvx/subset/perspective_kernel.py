"""The perspective relaxation of one node, by coordinate descent on a working set.

Each candidate gets a share z in [0, 1], pays ridge·x²/z, and keeps x within z times its box. The shares
sum to at most the number wanted. At a `price` per share the penalty separates: it is linear in x up to
a knot, where z reaches 1, and the plain ridge beyond. The price moves until the shares add up.

Whatever x this reaches, with v = A'(b - Ax), every subset has
    RSS >= ‖b‖² - ‖Ax‖² - (the sum of its scores),  score_j = max over t in the box of 2·v_j·t - ridge_j·t².
"""

import math
from typing import NamedTuple

import numpy as np

from hdcvx.base.compiled import kernel

_MOST_SWEEPS = 400
# Solving stops once the bound could rise by no more than this part of its distance from the target.
_PRECISION = 0.03


class Terms(NamedTuple):
    """The problem's numbers for each feature."""

    correlation: np.ndarray
    ridge: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@kernel
def _score(v: float, ridge: float, lower: float, upper: float) -> float:
    t = min(max(v / ridge, lower), upper) if v != 0 else min(max(0.0, lower), upper)
    return t * (2 * v - ridge * t)


@kernel
def _top_sum(scores: np.ndarray, top: np.ndarray) -> float:
    """Fill `top` with the largest scores, downwards, and sum all but the last of them."""
    top.fill(0.0)
    for score in scores:
        i = len(top) - 1
        if score > top[i]:
            while i > 0 and top[i - 1] < score:
                top[i] = top[i - 1]
                i -= 1
            top[i] = score
    return top[:-1].sum()


@kernel
def relax(
    gram: np.ndarray,
    working: np.ndarray,
    terms: Terms,
    fixed: int,
    wanted: int,
    x: np.ndarray,
    shares: np.ndarray,
    price: float,
    needed: float,
) -> float:
    """Improve `x` and `shares` on the working set, whose first `fixed` are chosen. Returns the price.

    `gram` is the working set's block with the ridge, and is overwritten.
    It stops early once it is clear whether the RSS can fall from ‖b‖² by more than `needed`.
    """
    size = len(working)
    v, scores, top = np.empty(size), np.empty(size), np.empty(wanted + 1)
    correlation, ridge, lower, upper = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for i, j in enumerate(working):
        correlation[i], ridge[i] = terms.correlation[j], terms.ridge[j]
        lower[i], upper[i] = terms.lower[j], terms.upper[j]
        gram[i, i] = max(gram[i, i] - ridge[i], 1e-300)
        v[i] = correlation[i]
        for t in range(size):
            v[i] -= gram[i, t] * x[t]
    damping, last_excess = 1.0, 0.0
    for _ in range(min(_MOST_SWEEPS, 2 + 100_000_000 // (size**2 + 1))):
        total, response, paid = 0.0, 0.0, 0.0
        for i in range(size):
            force = v[i] + gram[i, i] * x[i]
            new = min(max(force / (gram[i, i] + ridge[i]), lower[i]), upper[i])
            penalty = ridge[i] * new * new
            if i >= fixed:
                knot = min(math.sqrt(price / ridge[i]), upper[i] if force > 0 else -lower[i])
                shares[i] = abs(new) / knot if knot > 0 else 0.0
                if knot > 0:
                    slope = (ridge[i] * knot + price / knot) / 2
                    shrunk = max(abs(force) - slope, 0.0) / gram[i, i]
                    if shrunk < knot:
                        new, shares[i] = math.copysign(shrunk, force), shrunk / knot
                        penalty = 2 * slope * shrunk
                        response += (shares[i] + slope / (knot * gram[i, i])) / 2 if shrunk > 0 else 0.0
                    else:
                        penalty += price
                total += min(shares[i], 1.0)
            paid += penalty
            if new != x[i]:
                step, x[i] = new - x[i], new
                for j in range(size):
                    v[j] -= step * gram[i, j]
        proved, reached = 0.0, price * wanted - paid  # how far the RSS can fall at most, and about how far
        for i in range(size):
            scores[i] = _score(v[i], ridge[i], lower[i], upper[i])
            proved += x[i] * (correlation[i] - v[i]) + (scores[i] if i < fixed else 0.0)
            reached += x[i] * (correlation[i] + v[i])
        proved += _top_sum(scores[fixed:], top)
        excess = total - wanted
        if proved <= needed or abs(proved - reached) + price * abs(excess) <= _PRECISION * (proved - needed):
            break
        damping = max(damping / 2, 0.02) if excess * last_excess < 0 else min(damping * 1.25, 1.0)
        last_excess = excess
        price *= math.exp(min(max(damping * excess / max(response, 0.25), -1.0), 1.0))
        price = max(price, 1e-100)
    return price


@kernel
def score_all(
    scores: np.ndarray,
    working: np.ndarray,
    terms: Terms,
    fixed: int,
    x: np.ndarray,
    free: np.ndarray,
    error: float,
    top: np.ndarray,
) -> float:
    """Score the `free` candidates, and return the most by which the RSS can fall from ‖b‖².

    `scores` arrives as the Gram matrix times x, with the ridge, and is right to within `error`.
    """
    fall = 0.0
    for i, j in enumerate(working):
        scores[j] -= terms.ridge[j] * x[i]
        fall += x[i] * scores[j] + error * abs(x[i])
        if i < fixed:
            v = terms.correlation[j] - scores[j]
            low = _score(v - error, terms.ridge[j], terms.lower[j], terms.upper[j])
            fall += max(low, _score(v + error, terms.ridge[j], terms.lower[j], terms.upper[j]))
    for j in range(len(scores)):
        v = terms.correlation[j] - scores[j]
        score = _score(v + math.copysign(error, v), terms.ridge[j], terms.lower[j], terms.upper[j])
        scores[j] = score if free[j] else 0.0
    return fall + _top_sum(scores, top)
