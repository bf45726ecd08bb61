"""The columns of a working set."""

from collections.abc import Callable

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices
from hdcvx.base.limits import require_dense

_SAMPLES_IN_CACHE = 2048


class Block:
    """Dense columns in numbered slots, with their Gram matrix on demand.

    A column keeps its slot while it stays, so that a factorisation over slots outlives any change
    among the others.

    Attributes:
        is_coarse: Whether new entries of the Gram matrix are formed in float32, at twice the speed.
    """

    def __init__(self, read: Callable[[Indices], Floats], samples: int) -> None:
        self._read = read
        self.features = NO_INDICES
        self._columns = np.empty((0, samples))
        self._gram = np.empty((0, 0))
        self._stale = NO_INDICES
        self.is_coarse = False

    @classmethod
    def of(cls, features: Indices, columns: Floats) -> "Block":
        """A block that holds these columns for these features."""
        block = cls(lambda _: columns, len(columns))
        block.add(features)
        return block

    @property
    def size(self) -> int:
        return self.features.size

    def add(self, features: Indices, vacant: Indices = NO_INDICES) -> None:
        """Put features into the vacant slots, of which there must be no more, and the rest into new ones."""
        slots = np.concatenate([vacant, np.arange(self.size, self.size + features.size - vacant.size)])
        everything = np.concatenate([self.features, features[vacant.size :]])
        everything[vacant] = features[: vacant.size]
        self._store(slots, everything)
        self.features = everything
        self._stale = np.union1d(self._stale, slots) if self._stale.size else np.sort(slots)

    def _store(self, slots: Indices, features: Indices) -> None:
        """Fill these slots, given the feature of every slot."""
        new = self._read(features[slots]).T
        if not self._columns.size:
            self._columns = new
            return
        if features.size > len(held := self._columns):
            self._columns = np.empty((grown(len(held), features.size), new.shape[1]))
            self._columns[: len(held)] = held
        self._columns[slots] = new

    def dense(self) -> Floats:
        """The columns, samples by slots. Read them only."""
        return self._columns[: self.size].T

    def product(self, values: Floats) -> Floats:
        """The columns times a vector, or times each row of a matrix."""
        if values.ndim == 2 and len(values) > 1:
            used = np.flatnonzero(values.any(axis=0))
            if 2 * used.size < self.size:
                return values[:, used] @ self._columns[used]
        return values @ self._columns[: self.size]

    def correlate(self, residual: Floats) -> Floats:
        return self._columns[: self.size] @ residual

    def gram(self) -> Floats:
        """A C-contiguous square array whose leading block is the Gram matrix. Read it only."""
        size, stale = self.size, self._stale
        if size > len(self._gram):
            require_dense((size, size), "the Gram matrix of the working set", "Use a larger lam.")
        if not stale.size:
            return self._gram
        slots = slice(size) if stale.size == size else stale
        products = self._inner_products(slots)
        if stale.size == size:
            self._gram = products
        else:
            if size > len(self._gram):
                held, self._gram = self._gram, square_buffer(grown(len(self._gram), size))
                self._gram[: len(held), : len(held)] = held
            self._gram[stale, :size] = products
            self._gram[:size, stale] = products.T
        self._stale = NO_INDICES
        return self._gram

    def refine(self) -> None:
        """Form the whole Gram matrix again, and from now on, in float64."""
        self.is_coarse, self._stale = False, np.arange(self.size)

    def _inner_products(self, slots: Indices | slice) -> Floats:
        """Those of some slots with every slot."""
        columns = self._columns[: self.size]
        if not self.is_coarse:
            return _products(columns, slots)
        parts = np.array_split(columns, 1 + columns.shape[1] // _SAMPLES_IN_CACHE, axis=1)
        return sum((_products(part.astype(np.float32), slots) for part in parts), np.zeros(1))


def _products(columns: np.ndarray, slots: Indices | slice) -> np.ndarray:
    if isinstance(slots, slice):
        return columns @ columns.T
    kept = len(columns) - slots.size
    if slots.min() < kept:
        return columns[slots] @ columns.T
    # All are at the end: they need no copy, and BLAS forms half of their symmetric block.
    new = columns[kept:]
    return np.hstack([new @ columns[:kept].T, new @ new.T])


def grown(held: int, needed: int) -> int:
    """The new size of a buffer: a half more at least, so that growing in small steps copies little."""
    return max(needed, held + held // 2)


def square_buffer(size: int) -> Floats:
    """At least size × size. The side is an odd number of cache lines, or columns would evict each other."""
    side = 8 * ((size + 7) // 8 | 1)
    return np.empty((side, side))
