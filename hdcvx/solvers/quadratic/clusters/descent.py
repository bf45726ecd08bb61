"""Sweeps split and merge clusters until the pattern settles, and Newton steps finish on it exactly."""

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.rounding import rounding_of
from hdcvx.solvers.quadratic.clusters import pattern
from hdcvx.solvers.quadratic.clusters.columns import Columns
from hdcvx.solvers.quadratic.clusters.newton import Move, Quadratic

_MOST_SWEEPS = 20_000
_MOST_STALLS = 4
_MOST_ITERATIONS = 128  # of conjugate gradients in one step
_ROUGH, _FINE = 0.1, 1e-9  # by which one call cuts the largest force; an open gap brings another call
_NUMERICAL_ZERO = 1e4  # times rounding, which an ill-conditioned pattern amplifies
_PATIENCE = 8  # cheap steps may cost this many factorisations before one is made
_DEAREST = 3e9  # factorisation: about a second, in which the clock goes unseen
_OVERHEAD = 1e5  # of a step from Python, in the units of `Columns`


class Descent:
    """A point of a working set, which follows the minimum from level to level.

    The gradient is the starting point's plus the columns' correlation with `state`, the change in the
    residual since then. So only the columns' Gram matrix matters, and each new descent refines the last.
    """

    def __init__(
        self, columns: Columns, weights: Floats, partial_sums: Floats, x: Floats, correlation: Floats
    ) -> None:
        self._columns, self._offset, self._state = columns, correlation, np.zeros(columns.length)
        is_penalised = weights > 0
        self._free = free = x.size - int(np.count_nonzero(is_penalised))
        self._order = is_penalised.argsort(kind="stable")
        self._inverse = 1 / np.where(is_penalised, weights, 1.0)
        self._z, self._loadings = x / self._inverse, np.empty(x.size)
        self._unit_prices = np.concatenate([np.zeros(free + 1), partial_sums[: x.size - free]])

    @property
    def x(self) -> Floats:
        return self._z * self._inverse + 0.0  # which clears the sign of a zero

    def shift(self, change: Floats) -> None:
        """Add to x, but take no coefficient through or away from zero."""
        old = self.x
        new = old + change
        new[new * old <= 0] = 0.0
        self._state -= self._columns.product(new - old)
        self._z = new / self._inverse

    def minimise(self, level: float, may_be_rough: bool, deadline: Deadline) -> bool:
        """Whether it aimed at the exact minimum, which is not worth it while many features still enter."""
        columns, free, order, loadings = self._columns, self._free, self._order, self._loadings
        prices, sweep_cost = level * self._unit_prices, 3 * columns.pass_cost + 100 * order.size + _OVERHEAD
        is_rough, goal, spent, stalls, iterations = False, 0.0, 0.0, 0, 4
        is_large, is_clean = columns.pass_cost > _OVERHEAD, False
        for turn in range(_MOST_SWEEPS):
            if turn % 8 < 2:
                noise = rounding_of(float(np.abs(self._z).dot(self._inverse)))
            clusters, values = pattern.group(self._z, self._inverse, free, order, loadings)
            gradient = self._offset + columns.correlate(self._state)
            starts, values, force = pattern.split(
                clusters, values, free, order, loadings, gradient, prices, noise
            )
            if not turn:
                is_rough = may_be_rough and starts[-1] > 1.1 * clusters[-1] + 30
                goal = force * (_ROUGH if is_rough else _FINE if is_large else 0.0)
            if deadline.expired:
                break
            if force <= goal or stalls > _MOST_STALLS:
                tiny = pattern.numerical_zeros(starts, values, free, order, loadings, _NUMERICAL_ZERO * noise)
                if is_rough or is_clean or not tiny.size:
                    break
                # Try once without the clusters that may be only rounding. Any that are needed will return.
                self.shift(-self.x * np.isin(np.arange(order.size), tiny))
                is_clean = True
                if not is_large:
                    self._take(quadratic := self._quadratic(prices), quadratic.exact_step())
                continue
            fall = columns.sweep(self._offset, self._state, starts, values, free, order, loadings, prices)
            pattern.spread(starts, values, order, loadings, self._z)
            spent += 1
            if columns.gram_cost(values.size) <= min((spent - 2) * sweep_cost / _PATIENCE, _DEAREST):
                quadratic, spent = self._quadratic(prices), 0
                fall += self._take(quadratic, quadratic.exact_step())
            elif turn % 2 and is_large:
                quadratic, spent = self._quadratic(prices), spent + iterations / 10
                # Digits are wasted on a pattern that is still changing.
                changes = 2 * starts.size - clusters.size - quadratic.starts.size
                reduction = min(3 * (changes + 0.01) / starts.size, 0.1)
                move, share = quadratic.truncated_step(iterations, reduction, noise / 2)
                fall += self._take(quadratic, move)
                if share > 0.6:
                    iterations = min(2 * iterations, _MOST_ITERATIONS)
                elif share < 0.2:
                    iterations = max(iterations // 2, 3)
            stalls += fall < noise**2
        return not is_rough

    def _quadratic(self, prices: Floats) -> Quadratic:
        order, loadings = self._order, self._loadings
        starts, values = pattern.group(self._z, self._inverse, self._free, order, loadings)
        merged = self._columns.merge(starts, order, loadings)
        forces, scales = pattern.net_forces(starts, order, loadings, self._offset, prices)
        forces += merged.correlate(self._state)
        return Quadratic(merged, forces, scales, starts, values, self._free, prices)

    def _take(self, quadratic: Quadratic, move: Move) -> float:
        self._state -= quadratic.columns.product(move.values - quadratic.values)
        pattern.spread(quadratic.starts, move.values, self._order, self._loadings, self._z)
        return move.fall
