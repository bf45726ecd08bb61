"""The one restricted least-squares routine, behind polishing, projections, witnesses and refits."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.data.factorisations import cholesky, pivoted_cholesky, svd

_WELL_CONDITIONED = 1e-9  # of the Gram matrix: one refinement step then restores full accuracy
_FACTORABLE = 1e-12  # and down to here, three steps do
_DEPENDENT = 8 * EPS
_SLOW_SVD = 200  # columns


class _Core(NamedTuple):
    """Independent columns that span the rest, their positions, and an orthonormal basis of the null space."""

    space: "ColumnSpace"
    kept: Indices
    null: Floats


class ColumnSpace:
    """Least squares on the columns of a dense matrix B, which should have similar norms.

    Columns that are dependent to within rounding get the answer of least norm.

    Attributes:
        rank: The numerical rank.
        amplification: About the norm of B⁺, by which an error in a target grows in the coefficients.
    """

    def __init__(self, columns: Floats) -> None:
        self.columns = columns
        rows, count = columns.shape
        self._cholesky: Floats | None = None
        self._core: _Core | None = None
        self.rank, self.amplification, self._refinements = count, 0.0, 1
        if 0 < count <= rows:
            gram = columns.T @ columns
            factor, size = cholesky(gram), gram.diagonal().max()
            reciprocal = 0.0 if factor is None else lapack.dpocon(factor, size)[0]
            if reciprocal > _FACTORABLE:
                self._refinements = 1 if reciprocal > _WELL_CONDITIONED else 3
                self._cholesky, self.amplification = factor, (reciprocal * size) ** -0.5
                return
            if count >= _SLOW_SVD and (core := _independent_core(columns, gram)) is not None:
                self._core, self.rank, self.amplification = core, core.space.rank, core.space.amplification
                return
        self._svd = _truncated_svd(columns)
        values = self._svd[1]
        self.rank, self.amplification = values.size, 1 / values[-1] if values.size else 0.0

    @cached_property
    def _svd(self) -> tuple[Floats, Floats, Floats]:
        return _truncated_svd(self.columns)

    def _by_cholesky(self, values: Floats) -> Floats:
        return lapack.dpotrs(self._cholesky, values)[0]

    def solve(self, target: Floats) -> Floats:
        """B⁺·target: the coefficients that fit a target, or each column of a matrix of targets."""
        if (core := self._core) is not None:
            coef = np.zeros((self.columns.shape[1], *target.shape[1:]))
            coef[core.kept] = core.space.solve(target)
            return coef - core.null @ (core.null.T @ coef)
        if self._cholesky is None:
            left, values, right = self._svd
            return (right.T / values) @ (left.T @ target)
        coef = self._by_cholesky(self.columns.T @ target)
        for _ in range(self._refinements):
            coef += self._by_cholesky(self.columns.T @ (target - self.columns @ coef))
        return coef

    def lift(self, correlations: Floats) -> Floats:
        """The shortest u with B'u = correlations, or as near to them as any u comes."""
        if (core := self._core) is not None:
            return core.space.lift((correlations - core.null @ (core.null.T @ correlations))[core.kept])
        if self._cholesky is None:
            left, values, right = self._svd
            return (left / values) @ (right @ correlations)
        vector = self.columns @ self._by_cholesky(correlations)
        for _ in range(self._refinements):
            vector += self.columns @ self._by_cholesky(correlations - self.columns.T @ vector)
        return vector

    def project_out(self, vector: Floats) -> Floats:
        """The part of a vector orthogonal to the columns, to rounding in its own size."""
        if self._core is not None:
            return self._core.space.project_out(vector)
        if self.rank == self.columns.shape[0]:
            return np.zeros_like(vector)
        for _ in range(1 + self._refinements):
            if self._cholesky is None:
                vector = vector - self._svd[0] @ (self._svd[0].T @ vector)
            else:
                vector = vector - self.columns @ self._by_cholesky(self.columns.T @ vector)
        return vector

    @property
    def basis(self) -> Floats:
        """Orthonormal columns with the same span."""
        return self._svd[0]


def _truncated_svd(columns: Floats) -> tuple[Floats, Floats, Floats]:
    rows, count = columns.shape
    if count == 0:
        return np.empty((rows, 0)), np.empty(0), np.empty((0, 0))
    left, values, right = svd(columns)
    rank = np.count_nonzero(values > _DEPENDENT * values[0])
    return left[:, :rank], values[:rank], right[:rank]


def _independent_core(columns: Floats, gram: Floats) -> _Core | None:
    """None unless each column is either clearly independent of the others or dependent to rounding."""
    size = gram.diagonal().max()
    factor, order = pivoted_cholesky(gram, _WELL_CONDITIONED * size)
    if not 0 < len(factor) < len(gram):
        return None
    kept, rest = np.split(order, [len(factor)])
    space = ColumnSpace(columns[:, kept])
    combinations = space.solve(columns[:, rest])
    misfits = np.linalg.norm(columns[:, rest] - space.columns @ combinations, axis=0)
    if (misfits > _DEPENDENT * size**0.5 * (1 + np.linalg.norm(combinations, axis=0))).any():
        return None
    null = np.zeros((len(gram), rest.size))
    null[kept], null[rest] = combinations, -np.eye(rest.size)
    return _Core(space, kept, np.linalg.qr(null)[0])
