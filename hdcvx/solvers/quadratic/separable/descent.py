"""The native solver for a separable penalty, where passes over columns cost less than their Gram matrix.

That is so for sparse columns, and for many tall ones that are nearly independent. Sweeps find the signs, and
conjugate gradients finish. Where that proves slower than a factorisation, `ActiveSet` takes over.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, norm
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.block import Block
from hdcvx.data.design import Design
from hdcvx.data.sparse_block import SparseBlock, SparseColumns
from hdcvx.penalties.penalty import Coordinates
from hdcvx.program import Program
from hdcvx.solvers.quadratic.separable import descent_kernels as kernels
from hdcvx.solvers.quadratic.separable.active_set import ActiveSet, CoarseActiveSet
from hdcvx.solvers.subsolver import Step, Subsolver

LEAST_TALL = 600  # dense columns, below which their Gram matrix costs fewer than 30 sweeps
_CROWD, _STAYING = 200, 0.95  # a support this large, and this share of its block, foretells a huge one
_LARGEST_FACTORED = 6000  # sparse columns; the Gram matrix and its factor then take about a gigabyte
_BATCH_ENTRIES = 30_000  # a sweep over as many costs little beside a round of the working set
_MOST_PASSES = 20_000  # over the block, for one level in one call
_BUDGET = 1e8  # entries read between looks at the clock
_ROUGH = 0.1  # of the largest violation, while many features are still joining
_FINE = 2e-10  # of a typical threshold, which brings the gap to about 1e-11 of the objective


class Descent(Subsolver):
    """Iterates, unless it is factorising until the working set outgrows some size."""

    def __init__(self) -> None:
        self._factoring: ActiveSet | None = None
        self._factoring_until = 0.0
        self._seen = NO_INDICES

    @abstractmethod
    def _columns(self, block: Block) -> SparseColumns: ...

    @abstractmethod
    def _patience(self, columns: SparseColumns) -> int:
        """The number of passes over these columns that takes about as long as factorising them."""

    @abstractmethod
    def _give_up(self, size: int) -> None:
        """Iterating on a working set of this size has failed."""

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step:
        first = programs[0]
        seen, self._seen = self._seen, block.features.copy()
        if self._factoring is not None and block.size <= self._factoring_until:
            return self._factoring.solve(programs, block, x, correlation, deadline)
        self._factoring = None
        columns, terms = self._columns(block), first.penalty.coordinates(block.features)
        patience = self._patience(columns)
        excess = first.penalty.restrict(block.features).violations(x, correlation)
        excess[: seen.size] *= block.features[: seen.size] != seen
        rough = _rough_accuracy(excess, x) if len(programs) == 1 else 0.0
        residual, values = first.target - block.product(x), np.empty((len(programs), block.size))
        for row, program in enumerate(programs):
            if not _descend(columns, terms, program.penalty.level, x, residual, rough, patience, deadline):
                self._give_up(block.size)
                if self._factoring is not None and not deadline.expired:
                    return self.solve(programs, block, x, block.correlate(residual), deadline)
            if not (first.penalty.has_bounds or rough):
                marks = block.correlate(_probe(residual.size)), first.correlation[block.features]
                _merge_twins(np.array(marks), terms.weights, x)
            values[row] = x
        return Step.least_squares(first, block, values)


class SparseDescent(Descent):
    """Starts by iterating, and after a failure tries again once the working set has doubled."""

    def __init__(self, fill: float) -> None:
        """`fill` is the mean number of entries in a column."""
        super().__init__()
        self._batch = int(np.clip(_BATCH_ENTRIES / (fill + 1), 64, 1024))

    def growth(self, support: int, size: int) -> int:
        return max(self._batch, 2 * support) if self._factoring is None else super().growth(support, size)

    def _columns(self, block: Block) -> SparseColumns:
        assert isinstance(block, SparseBlock)
        return block.sparse

    def _patience(self, columns: SparseColumns) -> int:
        size = columns.means.size
        if size > _LARGEST_FACTORED:
            return _MOST_PASSES
        rank = min(size, columns.roots.size)
        return int(min((2 * size**2 + rank**3 / 8) / (columns.values.size + 8 * size), _MOST_PASSES))

    def _give_up(self, size: int) -> None:
        if size <= _LARGEST_FACTORED:
            self._factoring, self._factoring_until = ActiveSet(), min(2 * size, _LARGEST_FACTORED)


class TallDescent(Descent):
    """Starts by factorising dense columns. If nearly all stay in the support, it takes many and iterates."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self._design = design
        self._factoring, self._factoring_until = CoarseActiveSet(), math.inf
        self._tried = False

    def growth(self, support: int, size: int) -> int:
        if not self._tried and support >= max(_CROWD, _STAYING * size):
            self._factoring_until = LEAST_TALL
            return max(self._design.shape[0] // 4, support)
        return super().growth(support, size)

    def _columns(self, block: Block) -> SparseColumns:
        return SparseColumns.full(block.dense(), self._design.norms[block.features])

    def _patience(self, columns: SparseColumns) -> int:
        return columns.means.size // 20

    def _give_up(self, size: int) -> None:
        self._factoring, self._factoring_until, self._tried = CoarseActiveSet(), math.inf, True


def _rough_accuracy(excess: Floats, x: Floats) -> float:
    """A violation not worth removing, or zero once so few newcomers violate that the end may be near."""
    many = max(32, int(np.count_nonzero(x)) // 50)
    return _ROUGH * float(excess.max()) if np.count_nonzero((excess > 0) & (x == 0)) > many else 0.0


def _descend(
    columns: SparseColumns,
    terms: Coordinates,
    level: float,
    x: Floats,
    residual: Floats,
    rough: float,
    passes: int,
    deadline: Deadline,
) -> bool:
    """Move x and its residual to the minimum; whether it was reached before patience ran out."""
    previous = math.inf
    accuracy = rough or _FINE * level * float(terms.weights.mean())
    negligible = 0.0
    steps_at_once = 10 + int(_BUDGET / (columns.values.size + residual.size))
    while passes > 0 and not deadline.expired:
        noise = rounding_of(norm(x))
        worst, changes = kernels.sweep(columns, terms, level, x, residual, max(negligible, noise))
        if previous == math.inf and not rough:  # a call at a point that is already good asks for a better one
            accuracy = min(accuracy, 1e-3 * worst)
            negligible = (
                accuracy / 2
            )  # or a column that ties with the support would pick up a tiny coefficient
        if worst <= max(accuracy, noise):
            return True
        if columns.is_full:  # a step of conjugate gradients reads dense columns twice, and gains too little
            if worst * min(worst / previous, 1.0) ** passes > accuracy:
                return False
        elif worst > 0.3 * previous and changes <= np.count_nonzero(x) // 50:
            passes -= kernels.conjugate_gradients(
                columns, terms, level, x, residual, max(accuracy, noise) / 3, min(passes, steps_at_once)
            )
        passes, previous = passes - 1, worst
    return False


def _merge_twins(products: Floats, weights: Floats, x: Floats) -> None:
    """Give the whole coefficient of columns that are copies of each other to one, as a factorisation would.

    Iterating leaves crumbs on the others. Copies are known by their `products` with a probe and the target.
    """
    support = (x * weights != 0).nonzero()[0]
    units = np.sign(x[support]) / weights[support]
    order = np.argsort(products[0, support] * units, kind="stable")
    support, units = support[order], units[order]
    marks = products[:, support] * units
    is_copy = (np.abs(np.diff(marks)) <= 1e-13 * np.abs(units[1:])).all(axis=0)
    if is_copy.any():
        firsts = np.concatenate([[0], (~is_copy).nonzero()[0] + 1])
        totals = np.add.reduceat(x[support] / units, firsts)
        x[support] = 0.0
        x[support[firsts]] = totals * units[firsts]


@lru_cache(maxsize=1)
def _probe(samples: int) -> Floats:
    """A vector of norm near 1 that has nothing to do with the data."""
    return np.random.default_rng(0).standard_normal(samples) / samples**0.5
