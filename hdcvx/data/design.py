"""The design as solvers see it: centred, weighted and scaled, without a copy of X."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices, zero_at
from hdcvx.data.block import Block

CHUNK_ENTRIES = 1 << 17  # columns are made dense this many entries at a time, to stay in the cache


class Design(ABC):
    """A matrix A whose columns have norm near 1, or are zero.

    Attributes:
        shape: Samples and features.
        norms: The norm of each column.
        rounding: A bound on the error in an entry of `correlate(r)`, for r of norm 1.
        storage: `"dense"`, `"sparse"` or `"operator"`, by which the native route picks its solver.
        passes: How many times all of the data has been read.
        entry_bytes: The size of an entry as it is stored.
        fill: The mean number of entries in a column, if the storage is sparse.
        frame_constant: The c with AA' = c·I on the space of residuals, if an operator has one.
    """

    shape: tuple[int, int]
    norms: Floats
    rounding = 16 * EPS
    storage = "dense"
    passes = 0
    entry_bytes = 8
    fill = math.inf
    frame_constant: float | None = None

    @abstractmethod
    def columns(self, features: Indices) -> Floats:
        """Some columns of A, as a new array in Fortran order."""

    def correlate(self, residuals: Floats) -> Floats:
        """A'r, for a vector or for each row of a matrix: one pass over the data."""
        self.passes += 1
        return self._correlate(residuals)

    def _correlate(self, residuals: Floats) -> Floats:
        chunks = self.chunks(np.arange(self.shape[1]))
        return np.concatenate([residuals @ self.columns(chunk) for chunk in chunks], axis=-1)

    def product(self, x: Floats) -> Floats:
        """A·x, reading only the columns where x is not zero."""
        result = np.zeros(self.shape[0])
        for chunk in self.chunks(np.flatnonzero(x)):
            result += self.columns(chunk) @ x[chunk]
        return result

    def largest_mean(self) -> float:
        """The largest of the means that centring took from the columns, in the units of A."""
        return 0.0

    def batch(self, levels: int) -> int:
        """How many columns it is worth adding to a working set at once, to spare a pass."""
        return math.isqrt(self.shape[1] * self.entry_bytes // 8)

    def factoring_seconds(self, count: int) -> float:
        """Roughly how long least squares on this many columns takes."""
        return self.shape[0] * count * min(self.shape[0], count) / 5e9

    def block(self) -> Block:
        """An empty working set of columns."""
        return Block(self.columns, self.shape[0])

    def chunks(self, features: Indices) -> list[Indices]:
        """The features, in parts whose columns stay in the cache."""
        width = max(CHUNK_ENTRIES // self.shape[0], 8)
        return [features[start : start + width] for start in range(0, features.size, width)]


class ExplicitDesign(Design):
    """A matrix that is already centred and scaled, such as a few columns of another design."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self.shape = matrix.shape[0], matrix.shape[1]
        self.norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))

    def columns(self, features: Indices) -> Floats:
        return self.matrix.T[features].T

    def _correlate(self, residuals: Floats) -> Floats:
        return residuals @ self.matrix

    def product(self, x: Floats) -> Floats:
        return self.matrix @ x


@dataclass(frozen=True)
class Rows:
    """How samples count.

    Attributes:
        shares: Sample weights that sum to 1.
        roots: Their square roots, which multiply the rows.
        centred: Whether there is an intercept.
        anchor: A row of the greatest weight.
        counts: How many observations each row stands for, and 0 where it has no weight.
    """

    shares: Floats
    roots: Floats
    centred: bool
    anchor: int
    counts: Floats

    @cached_property
    def copies(self) -> Floats:
        """The counts, but at least 1, so that they can divide."""
        return np.maximum(self.counts, 1.0)

    @property
    def effective_size(self) -> float:
        """Kish's sample size: the number of equally weighted observations whose mean is as precise."""
        return 1 / float(self.shares @ (self.shares / self.copies))


@dataclass(frozen=True)
class Moments:
    """Weighted statistics of each column of X.

    A mean is kept in two parts, an entry of the column and the rest, so that subtracting it loses no
    digits however large it is, and a constant column becomes exactly zero.

    Attributes:
        shifts: The anchor row, in any real dtype, or zeros without an intercept.
        offsets: The mean of X − shifts, or zeros without an intercept.
        spreads: The root mean square of X − shifts − offsets.
        covariances: The mean product of X − shifts − offsets with the centred, scaled response.
    """

    shifts: np.ndarray
    offsets: Floats
    spreads: Floats
    covariances: Floats


class ScaledDesign(Design):
    """A = diag(roots)·(X − shifts − offsets)·diag(factors), for one way of storing X.

    It takes over the arrays of its `Moments` and lends them to the penalty, because beside a few hundred
    rows of int8, each vector of length d is a good part of X's own size.

    Attributes:
        factors: Powers of two, so that scaling and its undoing are exact.
        constant: The columns of A that are zero.
        lengths: Each column's norm, but 1 for those.
        correlation: A'b, for the target b that the design was read with.
    """

    def __init__(self, rows: Rows, moments: Moments) -> None:
        self.rows, self.shifts, self.offsets = rows, moments.shifts, moments.offsets
        self.shape, self.passes = (rows.shares.size, moments.spreads.size), 1
        self.lengths, self.correlation = moments.spreads, moments.covariances
        self.constant: Indices = (self.lengths == 0).nonzero()[0]
        self.lengths[self.constant], self.correlation[self.constant] = 1.0, 0.0
        self.factors = 1 / nearest_power_of_two(self.lengths)
        self.lengths *= self.factors
        self.correlation *= self.factors

    @cached_property
    def norms(self) -> Floats:  # type: ignore[override]
        return zero_at(self.constant, self.lengths)

    @cached_property
    def live_factors(self) -> Floats:
        """The factors, but 0 for a constant column, of which a product may leave some rounding."""
        return zero_at(self.constant, self.factors)

    def largest_mean(self) -> float:
        return float(np.abs((self.shifts + self.offsets) * self.live_factors).max())

    def exact_lengths(self) -> tuple[Floats, Indices]:
        """`lengths` and `constant`, which an operator can only measure at a price."""
        return self.lengths, self.constant


def nearest_power_of_two(values: Floats) -> Floats:
    """The nearest in ratio to each non-negative value, and 1 for zero."""
    bits = (values * 2**0.5 + (values == 0)).view(np.int64)
    return (bits & ~((1 << 52) - 1)).view(np.float64)
