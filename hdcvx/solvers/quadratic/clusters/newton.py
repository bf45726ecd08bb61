"""Newton steps on a fixed pattern of clusters, where the objective is a quadratic in their values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hdcvx.base.arrays import Floats, Indices
from hdcvx.solvers.quadratic.clusters import merging, pattern
from hdcvx.solvers.quadratic.clusters.columns import Columns

# With more clusters than the rank, this sends the step far along a flat direction, until two clusters meet.
_RIDGE = 1e-12


class Move(NamedTuple):
    """New values for the clusters, and a lower bound on twice the objective's fall."""

    values: Floats
    fall: float


@dataclass(slots=True)
class Quadratic:
    """The objective near some cluster values, for as long as they keep their order.

    Attributes:
        columns: One for each cluster.
        forces: Minus the gradient.
        scales: About the squared norm that each column would have if its members were orthogonal.
    """

    columns: Columns
    forces: Floats
    scales: Floats
    starts: Indices
    values: Floats
    free: int
    prices: Floats

    def exact_step(self) -> Move:
        """To the minimum on this pattern, or on the one that it merges into on the way."""
        gram, values = self.columns.gram(), self.values.copy()
        gram.flat[:: values.size + 1] += _RIDGE * (self.scales + gram.diagonal())
        factor, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True, clean=False)
        if failed or not values.size:
            return Move(values, 0.0)
        fall = merging.descend(factor.T, self.forces, self.starts, values, self.free, self.prices)
        return Move(values, fall)

    def truncated_step(self, iterations: int, reduction: float, noise: float) -> tuple[Move, float]:
        """A move by conjugate gradients, and the share of its predicted fall that the kinks leave."""
        squares, free = self.columns.squares() + _RIDGE * self.scales, self.free
        way = self._conjugate_gradients(squares, iterations, reduction, noise)
        if not (predicted := self.forces.dot(way)) > 0:
            return Move(self.values, 0.0), 1.0
        target = self.values + way
        np.maximum(target[free:], 0.0, out=target[free:])
        crossing = pattern.crossing_cost(self.starts, target, free, self.prices)
        best = self._towards(target, crossing)
        if 4 * crossing > predicted:  # the clusters that cross may rather belong together
            from scipy.optimize import isotonic_regression

            pooled = isotonic_regression(target[free:], weights=squares[free:], increasing=False).x
            other = self._towards(np.concatenate([target[:free], pooled]), 0.0)
            best = other if other.fall > best.fall else best
        return best, best.fall / predicted

    def _conjugate_gradients(
        self, squares: Floats, iterations: int, reduction: float, noise: float
    ) -> Floats:
        """Calls are of a few steps each, so SciPy's `cg` makes a whole fit up to 11% slower."""
        left, way, direction = self.forces.copy(), np.zeros(squares.size), self.forces / squares
        size = left.dot(direction)
        goal = max(noise**2, reduction**2 * size)
        for _ in range(iterations):
            image = self.columns.product(direction)
            curvature = image.dot(image)
            if size <= goal or curvature < _RIDGE * size:
                break
            way += size / curvature * direction
            left -= size / curvature * self.columns.correlate(image)
            scaled = left / squares
            size, before = left.dot(scaled), size
            direction = scaled + size / before * direction
        return way

    def _towards(self, target: Floats, crossing: float) -> Move:
        """By convexity, part of the way costs at most that part of `crossing`."""
        way = target - self.values
        image = self.columns.product(way)
        rate, curvature = self.forces.dot(way) - crossing, image.dot(image)
        if rate > 0.6 * curvature:  # the whole step keeps the target's ties and zeros
            return Move(target, 2 * rate - curvature)
        step = rate / curvature if rate > 0 else 0.0
        return Move(self.values + step * way, step * rate)
