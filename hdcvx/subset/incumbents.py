"""Good subsets at any size: forward selection and swaps, from the Gram rows of the chosen features."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from hdcvx.base.arrays import NO_INDICES
from hdcvx.base.compiled import kernel
from hdcvx.subset.problem import MOST_NUMBERS, Problem
from hdcvx.subset.ranking import Ranking

# A feature with a smaller pivot is passed over here. The exact searches find its worth.
_LEAST_PIVOT = 1e-11
_RESTARTS = 100


@kernel
def _gain(correlation: float, pivot: float, lower: float, upper: float) -> float:
    """How far the RSS falls when a feature enters, with its own coefficient kept within bounds."""
    coef = min(max(correlation / pivot, lower), upper)
    return coef * (2 * correlation - coef * pivot) if pivot > _LEAST_PIVOT else 0.0


@kernel
def _best_entry(
    correlation: np.ndarray, pivots: np.ndarray, lower: np.ndarray, upper: np.ndarray, free: np.ndarray
) -> int:
    best, most = -1, -1.0
    for j in range(len(free)):
        gain = _gain(correlation[j], pivots[j], lower[j], upper[j])
        if free[j] and gain > most:
            best, most = j, gain
    return best


@kernel
def _best_swap(
    table: np.ndarray,
    variances: np.ndarray,
    coef: np.ndarray,
    correlation: np.ndarray,
    pivots: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    free: np.ndarray,
) -> tuple[int, int]:
    """The position to leave and the feature to enter. `table` regresses every feature on the subset."""
    leaving, entering, most = -1, -1, -np.inf
    for i in range(len(coef)):
        precision = 1 / variances[i]
        cost = coef[i] ** 2 * precision
        for j in range(len(free)):
            weight = table[i, j] * precision
            pivot = pivots[j] + weight * table[i, j]
            gain = _gain(correlation[j] + weight * coef[i], pivot, lower[j], upper[j]) - cost
            if gain > most and free[j]:
                leaving, entering, most = i, j, gain
    return leaving, entering


def _free(problem: Problem, taken: np.ndarray) -> np.ndarray:
    free = np.zeros(problem.d, dtype=bool)
    free[problem.candidates] = True
    free[taken] = False
    return free


def _forward(ranking: Ranking, start: np.ndarray) -> np.ndarray:
    """The forced features, `start`, and then the best candidate at each step."""
    problem, subset = ranking.problem, [*ranking.problem.forced, *start]
    size = len(problem.forced) + ranking.size
    correlation, pivots = problem.correlation.copy(), problem.diagonal.copy()
    free = _free(problem, start)
    factor = np.zeros((min(size, MOST_NUMBERS // (2 * problem.d)), problem.d))
    for i in range(size):
        if i == len(subset):
            subset.append(_best_entry(correlation, pivots, problem.lower, problem.upper, free))
            free[subset[i]] = False
        j = subset[i]
        if pivots[j] > _LEAST_PIVOT and i < min(size - 1, len(factor)):
            if ranking.deadline.expired:
                break  # fewer features are still an answer
            root = math.sqrt(pivots[j])
            factor[i] = (problem.gram.rows(np.array([j]))[0] - factor[:i, j] @ factor[:i]) / root
            correlation -= factor[i] * (correlation[j] / root)
            pivots -= factor[i] ** 2
    return np.array(subset, dtype=np.intp)


def descend(ranking: Ranking, subset: np.ndarray) -> None:
    """Offer a subset that starts with the forced features, then each best swap until one fails to help."""
    problem, forced = ranking.problem, len(ranking.problem.forced)
    rss = ranking.offer(subset)
    while (
        forced < len(subset) < forced + len(problem.candidates) and len(subset) * problem.d < MOST_NUMBERS / 8
    ):
        if ranking.deadline.expired:
            return
        rows = problem.gram.rows(subset)
        inverse, failed = lapack.dposv(rows[:, subset], np.eye(len(subset)))[1:]
        if failed:
            return
        table, coef = inverse @ rows, inverse @ problem.correlation[subset]
        leaving, entering = _best_swap(
            table[forced:],
            inverse.diagonal()[forced:].copy(),
            coef[forced:],
            problem.correlation - coef @ rows,
            problem.diagonal - np.einsum("ij,ij->j", table, rows),
            problem.lower,
            problem.upper,
            _free(problem, subset),
        )
        if entering < 0:
            return
        subset = subset.copy()
        subset[forced + leaving] = entering
        rss, before = ranking.offer(subset), rss
        if rss >= before * (1 - 1e-9):
            return


def improve_from(ranking: Ranking, start: np.ndarray = NO_INDICES) -> None:
    """Complete some candidates to a subset by forward selection, and improve it by swaps."""
    descend(ranking, _forward(ranking, start[: ranking.size]))


def restarts(ranking: Ranking) -> Iterator[float]:
    """Escape local optima: keep a random part of the best subset, add another feature, and improve."""
    problem, rng = ranking.problem, np.random.default_rng(0)
    for _ in range(_RESTARTS):
        kept = rng.permutation(np.setdiff1d(ranking.best.subset, problem.forced))[
            : rng.integers(ranking.size)
        ]
        others = np.setdiff1d(problem.candidates, ranking.best.subset)
        others = others[np.argsort(-np.abs(problem.correlation[others]))]
        improve_from(ranking, np.append(kept, others[int(len(others) * rng.random() ** 4)]))
        yield 0.0
