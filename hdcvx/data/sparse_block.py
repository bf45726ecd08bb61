"""Centred columns that stay sparse, and a working set of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices
from hdcvx.base.limits import MOST_DENSE_ENTRIES, require_dense
from hdcvx.data import sparse_kernels as kernels
from hdcvx.data.block import Block

_DENSE_ENOUGH = 0.1  # the density from which BLAS forms a Gram matrix faster than skipping the zeros does


class SparseColumns(NamedTuple):
    """The matrix S − roots·means', for S in compressed columns and `roots` of norm 1.

    Attributes:
        means: S'roots, or zeros without an intercept.
        norms: The norm of each column of the whole matrix.
    """

    starts: Indices
    rows: np.ndarray
    values: Floats
    roots: Floats
    means: Floats
    norms: Floats

    @classmethod
    def full(cls, dense: Floats, norms: Floats) -> "SparseColumns":
        """A view of centred columns in Fortran order, for sweeps only. They need no `rows`."""
        n, count = dense.shape
        starts, values = np.arange(count + 1) * n, dense.ravel(order="F")
        return cls(starts, np.empty(0, np.int32), values, np.zeros(n), np.zeros(count), norms)

    @property
    def is_full(self) -> bool:
        return self.rows.size < self.values.size

    def product(self, x: Floats) -> Floats:
        result = self.roots * -self.means.dot(x)
        kernels.accumulate(self.starts, self.rows, self.values, x, result)
        return result

    def correlate(self, vector: Floats) -> Floats:
        result = np.empty(self.means.size)
        kernels.correlate(self.starts, self.rows, self.values, vector, result)
        result -= self.roots.dot(vector) * self.means
        return result

    def dense(self) -> Floats:
        """A new array in Fortran order."""
        count = self.means.size
        require_dense((self.roots.size, count), "making these columns of X dense", "Use a larger lam.")
        result = np.multiply.outer(-self.means, self.roots)
        kernels.scatter(self.starts, self.rows, self.values, result)
        return result.T


class SparseBlock(Block):
    """Gathers all its columns anew whenever some change, which costs no more than one product."""

    def __init__(self, gather: Callable[[Indices], SparseColumns], samples: int) -> None:
        super().__init__(lambda features: gather(features).dense(), samples)
        self._gather = gather
        self.sparse = gather(NO_INDICES)

    def _store(self, slots: Indices, features: Indices) -> None:
        self.sparse = self._gather(features)

    def dense(self) -> Floats:
        return self.sparse.dense()

    def product(self, values: Floats) -> Floats:
        if values.ndim == 1:
            return self.sparse.product(values)
        return np.array([self.sparse.product(row) for row in values])

    def correlate(self, residual: Floats) -> Floats:
        return self.sparse.correlate(residual)

    def _inner_products(self, slots: Indices | slice) -> Floats:
        starts, rows, values, roots, means, _ = self.sparse
        if (
            values.size >= _DENSE_ENOUGH * roots.size * self.size
            and roots.size * self.size <= MOST_DENSE_ENTRIES
        ):
            columns = self.dense()
            return columns[:, slots].T @ columns
        return kernels.inner_products(starts, rows, values, means, roots.size, np.arange(self.size)[slots])
