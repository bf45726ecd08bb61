"""An operator seen as a matrix, for as long as few of its columns are needed."""

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.deadline import Deadline
from hdcvx.data.design import Design
from hdcvx.data.operator import MOST_HELD_ENTRIES

_MOST_COLUMNS = 5000


class OutOfReach(Exception):
    """The working set has outgrown what may be held, or time is up."""


class FewColumns(Design):
    """Passes for a dense design, and raises `OutOfReach` when too many columns have been asked for."""

    def __init__(self, operator: Design, deadline: Deadline) -> None:
        self._operator, self._deadline = operator, deadline
        self.shape, self.norms, self.rounding = operator.shape, operator.norms, operator.rounding
        self._most = min(MOST_HELD_ENTRIES // self.shape[0], _MOST_COLUMNS)
        self._seen = np.zeros(self.shape[1], dtype=bool)

    def cost(self, x: Floats) -> float:
        """About what an exact solve on the support of x costs, counted in products."""
        (n, d), support = self.shape, int(np.count_nonzero(x))
        if min(2 * support, d) > self._most:
            return np.inf
        return support + n * support**2 / (40 * (n + d + 1000))

    def columns(self, features: Indices) -> Floats:
        new = features[~self._seen[features]]
        if np.count_nonzero(self._seen) + new.size > self._most:
            raise OutOfReach
        for j in new:  # the operator keeps each column that it has made
            if self._deadline.expired:
                raise OutOfReach
            self._operator.columns(np.array([j]))
            self._seen[j] = True
        return self._operator.columns(features)

    def product(self, x: Floats) -> Floats:
        return self._operator.product(x)

    def _correlate(self, residuals: Floats) -> Floats:
        return self._operator.correlate(residuals)
