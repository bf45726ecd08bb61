"""The ℓ1 norm with a ridge term and bounds."""

from typing import Any, Self

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.penalties.l1 import L1, Coordinates
from hdcvx.penalties.penalty import Face, NamedConstraints


class ElasticBox(L1):
    """Σ level·weights·|x| + ridge·x²/2 on lower ≤ x ≤ upper. The ridge is zero everywhere or nowhere."""

    def __init__(self, level: float, weights: Floats, ridge: Floats, lower: Floats, upper: Floats) -> None:
        super().__init__(level, weights)
        self.ridge, self.lower, self.upper = ridge, lower, upper
        self._curved = bool(ridge.any())

    def value(self, x: Floats) -> float:
        return super().value(x) + float(self.ridge.dot(x * x)) / 2

    def project(self, x: Floats) -> Floats:
        return x.clip(self.lower, self.upper)

    def _outward(self, correlation: Floats) -> Floats:
        """The size of each correlation, counted negative where a bound stops it leaving zero."""
        return np.maximum(
            np.where(self.upper > 0, correlation, -np.inf), np.where(self.lower < 0, -correlation, -np.inf)
        )

    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        at_rest = self.project(np.zeros(correlation.size))
        pull = correlation - self.ridge * at_rest
        return super().dual_norm(np.maximum(self._outward(pull), 0.0) * (self.lower < self.upper), slack)

    def violations(self, x: Floats, correlation: Floats) -> Floats:
        return self._outward(correlation) - self.level * self.weights

    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        return self.project(super().proximal_step(x, correlation, step) / (1 + step * self.ridge))

    def _inside(self, x: Floats) -> Any:
        return (self.lower < x) & (x < self.upper)

    def unpenalised(self, x: Floats) -> Indices:
        linear = self.level * self.weights == 0
        return np.flatnonzero(linear & self._inside(x) & (not self._curved))

    def conjugate(self, correlation: Floats, slack: float, most: float) -> tuple[float, float]:
        kinks = self.level * self.weights
        sure = correlation - correlation.clip(-slack, slack)
        if not self._curved:
            unbounded = np.isinf(np.where(sure > 0, self.upper, self.lower)) & (np.abs(sure) > kinks)
            most = min(most, float((kinks[unbounded] / np.abs(sure[unbounded])).min(initial=most)))
            sure = np.where(unbounded, 0.0, sure)
        # The maximiser of c·x − penalty(x) is a soft threshold, divided by the ridge and clipped.
        excess = most * sure - (most * sure).clip(-kinks, kinks)
        best = excess / self.ridge if self._curved else np.where(excess, np.copysign(np.inf, excess), 0.0)
        best = self.project(best)
        return most, most * float(np.where(excess, sure, correlation) @ best) - self.value(best)

    def face(self, x: Floats) -> Face:
        features = np.flatnonzero(((x != 0) | (self.level * self.weights == 0)) & self._inside(x))
        return self._face_on(features, x, self.ridge[features] if self._curved else None)

    def restrict(self, features: Indices) -> Self:
        return type(self)(self.level, *self.coordinates(features))

    def coordinates(self, features: Indices) -> Coordinates:
        return Coordinates(*(part[features] for part in (self.weights, self.ridge, self.lower, self.upper)))

    def subgradient(self, x: Floats, correlation: Floats) -> Floats:
        """At a bound, whatever is past a subgradient of |x| is that bound's multiplier."""
        z = super().subgradient(x, correlation - self.ridge * x)
        least, greatest = np.where(x > 0, 1.0, -1.0), np.where(x < 0, -1.0, 1.0)
        return z.clip(np.where(x <= self.lower, least, -np.inf), np.where(x >= self.upper, greatest, np.inf))

    def cvxpy(self, x: Any) -> tuple[Any, NamedConstraints]:
        import cvxpy as cp

        value, constraints = super().cvxpy(x)
        if self._curved:
            value = value + cp.sum_squares(cp.multiply(np.sqrt(self.ridge / 2), x))
        return value, constraints | bound_constraints(x, self.lower, self.upper)


def bound_constraints(x: Any, lower: Floats, upper: Floats) -> NamedConstraints:
    """The constraints "lower" and "upper", on the features whose bound is finite."""
    constraints = {}
    if (below := np.flatnonzero(np.isfinite(lower))).size:
        constraints["lower"] = x[below] >= lower[below]
    if (above := np.flatnonzero(np.isfinite(upper))).size:
        constraints["upper"] = x[above] <= upper[above]
    return constraints
