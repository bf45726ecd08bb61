"""The subsolver for the sorted-ℓ1 penalty."""

from collections.abc import Sequence

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.data.block import Block
from hdcvx.program import Program
from hdcvx.solvers.quadratic.clusters.columns import columns_of
from hdcvx.solvers.quadratic.clusters.descent import Descent
from hdcvx.solvers.subsolver import Step, Subsolver

_CHEAP_ENTRIES = 30_000  # columns of this many entries in all cost less than another round
_SPARE = 0.4  # of a working set's zeros: once fewer are left, features outside it are about to enter


class ClusterSolver(Subsolver):
    """Follows the minimum through a batch of levels, as far as the working set is likely to suffice."""

    def __init__(self, samples: int = 1000) -> None:
        self._least_growth = min(max(64, _CHEAP_ENTRIES // samples), 256)
        self._settled_level: float | None = None

    def growth(self, support: int, size: int) -> int:
        return max(self._least_growth, support)

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step:
        first = programs[0]
        levels = [program.penalty.level for program in programs]
        weights = first.penalty.weights[block.features] * bool(levels[0])
        partial_sums = (
            np.cumsum(np.asarray(first.penalty.sequence)[: block.size]) if weights.any() else weights
        )
        descent = Descent(columns_of(block), weights, partial_sums, x, correlation)
        is_partial = block.size < first.correlation.size
        may_be_rough = is_partial and len(levels) == 1 and levels[0] != self._settled_level
        crowded = block.size - is_partial * _SPARE * (block.size - np.count_nonzero(x))
        answers = np.empty((len(levels), x.size))
        for row, level in enumerate(levels):
            if row > 1 and (stride := levels[row - 1] - levels[row - 2]):  # the path is piecewise linear
                ahead = (level - levels[row - 1]) / stride
                descent.shift(min(ahead, 1.0) * (answers[row - 1] - answers[row - 2]))
            if descent.minimise(level, may_be_rough, deadline):
                self._settled_level = level
            answers[row] = descent.x
            if np.count_nonzero(answers[row]) > crowded:
                answers = answers[: row + 1]
                break
        return Step.least_squares(first, block, answers)
