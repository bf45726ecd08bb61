"""The native solver for a separable penalty on a working set's Gram matrix.

Coordinate sweeps find the signs, and Newton steps with an updated Cholesky factor finish exactly.
"""

from collections.abc import Sequence

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.block import Block, grown, square_buffer
from hdcvx.penalties.penalty import Coordinates
from hdcvx.program import Program, levels_of
from hdcvx.solvers.quadratic.separable import active_set_kernels as kernels
from hdcvx.solvers.subsolver import Step, Subsolver

_LEAST_COARSE = 150  # columns, below which the saving would not pay for one more round
_LEAST_PIVOT = 0.03
_LEAST_FACTOR = 128


class ActiveSet(Subsolver):
    """Keeps its factor from call to call, so that a small change of level or working set costs little."""

    def __init__(self) -> None:
        self._factor = np.empty((0, 0))
        self._order = np.empty(1, dtype=np.intp)
        self._size = 0

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step:
        first = programs[0]
        terms = first.penalty.coordinates(block.features)
        rank = block.size if terms.ridge.any() else min(block.size, first.target.size)
        gram, gradient = block.gram(), correlation - terms.ridge * x
        values = self.follow(gram, terms, levels_of(programs), x, gradient, rank, deadline)
        return Step.least_squares(first, block, values)

    def follow(
        self,
        gram: Floats,
        terms: Coordinates,
        levels: Floats,
        x: Floats,
        gradient: Floats,
        rank: int,
        deadline: Deadline,
    ) -> Floats:
        """The minimiser at each level, one row each. x, and the gradient with it, move to the last.

        `rank` is at least that of gram + ridge. A slot whose column has changed must be zero in x.
        """
        values, state = np.empty((levels.size, x.size)), np.array([self._size, 0, 0])
        while state[1] < levels.size and not deadline.expired:
            self._reserve(min(rank, max(int(np.count_nonzero(x)), _LEAST_FACTOR)), int(state[0]))
            kernels.follow(
                gram,
                *terms,
                levels,
                x,
                gradient,
                self._factor,
                self._order,
                rank,
                rounding_of(0.0),
                state,
                values,
            )
        self._size, values[state[1] :] = int(state[0]), x
        return values

    def _reserve(self, rank: int, size: int) -> None:
        """Make room for a factor of this rank, and keep the present one, of this size."""
        if rank > len(held := self._factor):
            self._factor = square_buffer(grown(len(held), rank))
            self._factor[:size, :size] = held[:size, :size]
            self._order = np.concatenate(
                [self._order[:size], np.empty(len(self._factor) + 1 - size, np.intp)]
            )


class CoarseActiveSet(ActiveSet):
    """For one level on many samples, where the Gram matrix is most of the work.

    Each round starts from a gradient that the data give exactly, so a Gram matrix in float32 only has to
    point the way. It does while the columns are well conditioned, and is replaced as soon as they are not.
    """

    def __init__(self) -> None:
        super().__init__()
        self._is_trusted = True

    def growth(self, support: int, size: int) -> int:
        return max(32, support)

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step:
        block.is_coarse = self._is_trusted and block.size >= _LEAST_COARSE
        step = super().solve(programs, block, x.copy(), correlation, deadline)
        if not block.is_coarse or self._factor.diagonal()[: self._size].min(initial=1.0) > _LEAST_PIVOT:
            return step
        block.refine()
        self._is_trusted, self._size = False, 0
        return super().solve(programs, block, x, correlation, deadline)
