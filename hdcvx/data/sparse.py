"""A design held as a SciPy sparse matrix."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.base.limits import require_dense
from hdcvx.data import sparse_kernels as kernels
from hdcvx.data.dense import moments_from_sums
from hdcvx.data.design import Rows, ScaledDesign
from hdcvx.data.frames import Table
from hdcvx.data.sparse_block import SparseBlock, SparseColumns

_MOSTLY_MEAN = 0.95  # the squared mean's share of the mean square, past which a column is shifted


class SparseDesign(ScaledDesign):
    """Keeps X in compressed columns, and subtracts their means after each product.

    That would cancel where a mean dwarfs its spread. But such a column has hardly any zeros (by weight,
    under 5%), so it is shifted beforehand, at little cost in memory.
    """

    storage = "sparse"

    def __init__(self, table: Table, rows: Rows, target: Floats) -> None:
        X = table.values
        matrix, response = X.tocsc(), rows.roots * target
        sums, shifts = np.empty((4, X.shape[1])), np.zeros(X.shape[1])
        self._entries = _entries(matrix)
        if not kernels.column_sums(*self._entries, rows.shares, response, sums):
            matrix = csc_array((matrix.data, matrix.indices, matrix.indptr), shape=X.shape, copy=True)
            matrix.sum_duplicates()
            self._entries = _entries(matrix)
            kernels.column_sums(*self._entries, rows.shares, response, sums)
        with np.errstate(over="ignore"):
            lopsided = sums[0] * sums[0] > _MOSTLY_MEAN * sums[1]
        if rows.centred and lopsided.any():
            self._entries, shifts = _shifted(self._entries, lopsided.nonzero()[0], rows)
            kernels.column_sums(*self._entries, rows.shares, response, sums)
        moments = moments_from_sums(sums, shifts, rows, lambda some: matrix[:, some].toarray(), table)
        super().__init__(rows, moments)
        self.fill = int(self._entries[0][-1]) / X.shape[1]
        self._means = self.offsets * self.live_factors
        self.rounding += 4 * EPS * float(max(self._means.max(), -self._means.min()))

    def sparse_columns(self, features: Indices) -> SparseColumns:
        roots = self.rows.roots
        entries = kernels.gather(*self._entries, features, self.live_factors, roots)
        return SparseColumns(*entries, roots, self._means[features], self.norms[features])

    def columns(self, features: Indices) -> Floats:
        return self.sparse_columns(features).dense()

    def product(self, x: Floats) -> Floats:
        features = (x != 0).nonzero()[0]
        return self.sparse_columns(features).product(x[features])

    def block(self) -> SparseBlock:
        return SparseBlock(self.sparse_columns, self.shape[0])

    def _correlate(self, residuals: Floats) -> Floats:
        weighted = np.atleast_2d(residuals) * self.rows.roots
        if self.rows.centred:  # a vector that sums to zero takes no notice of the columns' means
            weighted -= weighted.sum(axis=1, keepdims=True) * self.rows.shares
        result = np.empty((len(weighted), self.shape[1]))
        for vector, out in zip(np.ascontiguousarray(weighted), result, strict=True):
            kernels.correlate(*self._entries, vector, out)
        result *= self.live_factors
        return result.reshape((*residuals.shape[:-1], -1))


Entries = tuple[Indices, np.ndarray, Floats]


def _entries(matrix: Any) -> Entries:
    """The three arrays of a CSC matrix, copied only where the kernels cannot take them as they are."""
    return (
        np.require(matrix.indptr, np.intp, ["C", "A", "W"]),
        np.require(matrix.indices, None, ["C", "A", "W"]),
        np.require(matrix.data, np.float64, ["C", "A", "W"]),
    )


def _shifted(entries: Entries, features: Indices, rows: Rows) -> tuple[Entries, Floats]:
    """New entries, with the anchor row subtracted from these columns, and what was subtracted."""
    starts, positions, values = entries
    counted, d = rows.shares.nonzero()[0], starts.size - 1
    matrix = csc_array((values, positions, starts), shape=(rows.shares.size, d))
    if counted.size * features.size > 2 * values.size:  # only very uneven weights can cause this
        remedy = "Make sample_weight less uneven, or use fit_intercept=False."
        require_dense((counted.size, features.size), "centring the columns of X", remedy)
    shifts = np.zeros(d)
    shifts[features] = matrix[[rows.anchor]].toarray()[0, features]
    ones = csc_array((np.ones(counted.size), counted, [0, counted.size]), shape=(rows.shares.size, 1))
    shifted = matrix - ones @ csc_array(shifts[None, :])
    shifted.sort_indices()
    return _entries(shifted), shifts
