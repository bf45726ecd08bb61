"""The problem that every search shares, and the least-squares fits that price its subsets.

Searches speak of RSS: ‖b - Ax‖² + Σ ridge_j·x_j², twice the objective.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from hdcvx.base.arrays import EPS
from hdcvx.base.compiled import kernel
from hdcvx.data.design import Design
from hdcvx.subset.gram import Gram

# The least and the greatest distance from the span of others at which a column is taken to lie in it.
_LEAST_DEPENDENT, _MOST_DEPENDENT = 1e-12, 1e-11
# How many numbers (of 8 bytes) one search may keep in matrices.
MOST_NUMBERS = 2**27
# Above this size, LAPACK's blocked QR beats Gram-Schmidt.
_LARGE_SUBSET = 48


class Fitted(NamedTuple):
    """A subset's features, their coefficients, and its RSS."""

    subset: np.ndarray
    coef: np.ndarray
    rss: float


class Projection(NamedTuple):
    """An orthonormal basis, one row each, of some columns with their ridge rows, and what is left of b."""

    basis: np.ndarray
    residual: np.ndarray
    coef: np.ndarray


@kernel
def _orthogonalise(vector: np.ndarray, basis: np.ndarray, weights: np.ndarray) -> None:
    for _ in range(2):  # the second pass restores what cancellation lost in the first
        for i in range(len(basis)):
            weight = 0.0
            for t in range(len(vector)):
                weight += basis[i, t] * vector[t]
            for t in range(len(vector)):
                vector[t] -= weight * basis[i, t]
            weights[i] += weight


@kernel
def _project(columns: np.ndarray, ridge: np.ndarray, target: np.ndarray, dependent: float) -> tuple:
    """Gram-Schmidt on the rows of `columns`. A dependent one gets a zero basis row and coefficient."""
    size, n = columns.shape
    basis, triangle = np.zeros((size, n + size)), np.zeros((size, size))
    for j in range(size):
        for t in range(n):
            basis[j, t] = columns[j, t]
        basis[j, n + j] = math.sqrt(ridge[j])
        _orthogonalise(basis[j], basis[:j], triangle[j])
        norm = 0.0
        for t in range(n + size):
            norm += basis[j, t] ** 2
        triangle[j, j] = 1 / math.sqrt(norm) if norm > dependent**2 else 0.0
        for t in range(n + size):
            basis[j, t] *= triangle[j, j]
    residual, coef = np.zeros(n + size), np.zeros(size)
    for t in range(n):
        residual[t] = target[t]
    _orthogonalise(residual, basis, coef)
    for j in range(size - 1, -1, -1):
        coef[j] *= triangle[j, j]
        for i in range(j):
            coef[i] -= triangle[j, i] * coef[j]
    return basis, residual, coef


class Problem:
    """Minimise the RSS over the `forced` features and a given number of `candidates`, within a box.

    The columns and b have norms near 1. One problem serves every size, so a path shares its Gram rows.
    """

    def __init__(
        self,
        design: Design,
        target: np.ndarray,
        ridge: np.ndarray,
        lower: np.ndarray,
        upper: np.ndarray,
        forced: np.ndarray,
        candidates: np.ndarray,
    ) -> None:
        self.design, self.target, self.ridge = design, target, ridge
        self.lower, self.upper = lower, upper
        self.forced, self.candidates = forced, candidates
        self.n, self.d = design.shape
        self.boxed = bool(np.isfinite(lower).any() or np.isfinite(upper).any())
        self.correlation = design.correlate(target)
        self.null_rss = float(target @ target)
        self.diagonal = design.norms**2 + ridge
        self.gram = Gram(design, ridge)
        # Centring leaves a column's entries with the rounding of its mean, which is no new direction.
        self.dependent = min(max(4 * EPS * design.largest_mean(), _LEAST_DEPENDENT), _MOST_DEPENDENT)

    def shift(self, size: int) -> float:
        """More than rounding adds to the eigenvalues of a subset's Gram matrix, relative to its diagonal."""
        return (size + 2) * (self.design.rounding + EPS * math.log2(self.n))

    def project(self, subset: np.ndarray) -> Projection:
        """Least squares on a subset, ignoring the box."""
        columns = np.ascontiguousarray(self.design.columns(subset).T)
        return Projection(*_project(columns, self.ridge[subset], self.target, self.dependent))

    def fit(self, subset: np.ndarray) -> Fitted:
        """Least squares on a subset, from the data, within the box."""
        size = len(subset)
        triangle = self._triangle(subset) if size > _LARGE_SUBSET else None
        if triangle is not None and np.abs(triangle.diagonal()[:size]).min() > self.dependent:
            coef = solve_triangular(triangle[:size, :size], triangle[:size, size])
            residual = triangle[size:, size]
        else:
            _, residual, coef = self.project(subset)
        if self.boxed and ((coef < self.lower[subset]) | (coef > self.upper[subset])).any():
            return self._fit_in_box(subset, self._triangle(subset) if triangle is None else triangle)
        return Fitted(subset, coef, float(residual @ residual))

    def _triangle(self, subset: np.ndarray) -> np.ndarray:
        """R in the QR factorisation of the subset's columns and b, with the ridge as further rows."""
        size = len(subset)
        stacked = np.zeros((self.n + size if self.ridge.any() else max(self.n, size), size + 1), order="F")
        stacked[: self.n, :size], stacked[: self.n, size] = self.design.columns(subset), self.target
        np.fill_diagonal(stacked[self.n :, :size], np.sqrt(self.ridge[subset]))
        return qr(stacked, overwrite_a=True, mode="raw", check_finite=False)[1]

    def _fit_in_box(self, subset: np.ndarray, triangle: np.ndarray) -> Fitted:
        from scipy.optimize import lsq_linear

        lower, upper = self.lower[subset], self.upper[subset]
        matrix, target = triangle[:, :-1], triangle[:, -1]
        coef, free = lower.copy(), lower < upper
        if free.any():
            rest = target - matrix[:, ~free] @ coef[~free]
            box = lower[free], upper[free]
            result = lsq_linear(matrix[:, free], rest, box, "bvls", 1e-14, max_iter=20 * len(subset))
            coef[free] = np.select([result.active_mask < 0, result.active_mask > 0], box, result.x).clip(*box)
        residual = target - matrix @ coef
        return Fitted(subset, coef, float(residual @ residual))
