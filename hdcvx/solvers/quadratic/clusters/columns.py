"""A working set's columns, in the form in which clusters of them are cheapest to move."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.data import sparse_kernels
from hdcvx.data.block import Block
from hdcvx.data.factorisations import pivoted_cholesky
from hdcvx.data.sparse_block import SparseBlock, SparseColumns
from hdcvx.solvers.quadratic.clusters import sweeps

_SPARSE_COST = 6  # dense entries that take as long as one sparse entry
_LEAST_SHORTENED = 30_000  # entries
_MOST_SHORTENED = 2000  # columns
_BLAS_SPEED = 12  # multiplications of a matrix product that take as long as one dense entry


@dataclass(slots=True)
class Dense:
    """Columns, stored as rows. Costs are in units of the time to read one entry."""

    matrix: Floats

    @property
    def length(self) -> int:
        return self.matrix.shape[1]

    @property
    def pass_cost(self) -> float:
        return self.matrix.size

    def gram_cost(self, clusters: int) -> float:
        return clusters**2 * (self.length + clusters / 2) / (2 * _BLAS_SPEED)

    def product(self, values: Floats) -> Floats:
        return values @ self.matrix

    def correlate(self, vector: Floats) -> Floats:
        return self.matrix @ vector

    def squares(self) -> Floats:
        return np.einsum("ij,ij->i", self.matrix, self.matrix)

    def gram(self) -> Floats:
        return self.matrix @ self.matrix.T

    def merge(self, starts: Indices, order: Indices, loadings: Floats) -> "Dense":
        return Dense(sweeps.merge_dense(self.matrix, starts, order, loadings))

    def sweep(self, offset: Floats, state: Floats, *pieces: Any) -> float:
        return sweeps.sweep_dense(self.matrix, offset, state, *pieces)


@dataclass(slots=True)
class Sparse:
    """The same operations on columns that stay sparse."""

    columns: SparseColumns

    @property
    def length(self) -> int:
        return self.columns.roots.size

    @property
    def pass_cost(self) -> float:
        return _SPARSE_COST * self.columns.values.size + self.length

    def gram_cost(self, clusters: int) -> float:
        meetings = _SPARSE_COST * self.columns.values.size**2 / self.length
        return meetings + clusters**2 * (8 + clusters / (4 * _BLAS_SPEED))

    def product(self, values: Floats) -> Floats:
        return self.columns.product(values)

    def correlate(self, vector: Floats) -> Floats:
        return self.columns.correlate(vector)

    def squares(self) -> Floats:
        return self.columns.norms**2

    def gram(self) -> Floats:
        starts, rows, values, roots, means, _ = self.columns
        return sparse_kernels.inner_products(starts, rows, values, means, roots.size, np.arange(means.size))

    def merge(self, starts: Indices, order: Indices, loadings: Floats) -> "Sparse":
        return Sparse(SparseColumns(*sweeps.merge_sparse(tuple(self.columns), starts, order, loadings)))

    def sweep(self, offset: Floats, state: Floats, *pieces: Any) -> float:
        starts, _, _, order, loadings, _ = pieces
        merged = sweeps.merge_sparse(tuple(self.columns), starts, order, loadings)
        return sweeps.sweep_sparse(merged, offset, state, *pieces)


Columns = Dense | Sparse


def columns_of(block: Block) -> Columns:
    """The block's columns, or shorter ones with the same Gram matrix where that saves time."""
    columns: Columns
    if isinstance(block, SparseBlock):
        columns = Sparse(block.sparse)
    else:
        columns = Dense(np.ascontiguousarray(block.dense().T))
    if columns.pass_cost < max(2 * block.size**2, _LEAST_SHORTENED) or block.size > _MOST_SHORTENED:
        return columns
    # Any square root of the Gram matrix will do, and pivoting finds one whatever the rank.
    factor, order = pivoted_cholesky(block.gram()[: block.size, : block.size], 16 * EPS)
    short = np.empty(factor.shape[::-1])
    short[order] = factor.T
    return Dense(short)
