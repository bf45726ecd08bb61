"""The ℓ1 norm, alone or with a ridge term and bounds. Being separable, it has closed forms for everything."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask, strips
from hdcvx.base.conic import NamedConstraints
from hdcvx.penalties.face import Face, Polyhedron
from hdcvx.penalties.penalty import Penalty


class L1(Penalty):
    """level·Σ weights·|x|. Its dual norm is max |correlation|/weights."""

    is_separable = True

    def norm(self, x: Floats) -> float:
        return float(self.weights.dot(np.abs(x)))

    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        ratios = self._ratios(np.abs(correlation), slack)
        return max(float(ratios[ratios.argmax()]), 0.0)

    def conjugate(self, x: Floats, correlation: Floats, slack: float, most: float) -> tuple[float, float]:
        return self._largest_scale(correlation, slack, most), 0.0

    def violations(self, x: Floats, correlation: Floats) -> Floats:
        excess = self._outward(correlation)
        for part in strips(excess.size):
            excess[part] -= self.level * self.weights[part]
        return excess

    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        moved, threshold = x + step * correlation, step * self.level * self.weights
        return moved - moved.clip(-threshold, threshold)

    def face(self, x: Floats) -> Face:
        moving, curvature = x != 0, None
        moving[self.weightless if self.level else slice(None)] = True
        features = (moving & self._is_inside(x) if self.has_bounds else moving).nonzero()[0]
        if self.has_ridge:
            from scipy.sparse import diags_array

            curvature = diags_array(np.sqrt(self.ridge[features]), shape=(features.size,) * 2, format="csr")
        return Face.on(features, self.level * self.weights[features] * np.sign(x[features]), curvature)

    def restrict(self, features: Indices) -> Penalty:
        if self.has_bounds:
            return ElasticBox(self.level, *self.coordinates(features))
        return L1(self.level, self.weights[features])

    def rescaled(self, sizes: Floats) -> Penalty:
        weights, ridge, lower, upper = self.coordinates(np.arange(sizes.size))
        return ElasticBox(self.level, weights * sizes, ridge * sizes**2, lower / sizes, upper / sizes)

    def within(self, lower: Floats, upper: Floats) -> Penalty:
        box = np.maximum(self.lower, lower), np.minimum(self.upper, upper)
        return ElasticBox(self.level, self.weights, self.ridge + np.zeros(lower.size), *box)

    def bound_forces(self, x: Floats, correlation: Floats) -> Floats:
        return correlation - self.level * self.weights * np.sign(x) - self.ridge * x

    def cvxpy(self, x: Any) -> tuple[Any, NamedConstraints]:
        """level·weights·z is the dual of "positive_part" less that of "negative_part"."""
        import cvxpy as cp

        value, constraints = cp.Constant(0.0), {}
        if (penalised := np.flatnonzero(self.level * self.weights)).size:
            part = x if penalised.size == self.weights.size else x[penalised]
            magnitude = cp.Variable(penalised.size, name="magnitude")
            constraints = {"positive_part": part <= magnitude, "negative_part": -part <= magnitude}
            value = self.level * self.weights[penalised] @ magnitude
        if self.has_ridge:
            value = value + cp.sum_squares(cp.multiply(np.sqrt(self.ridge / 2), x))
        return value, constraints | self._bound_constraints(x)

    def margin(self, x: Floats, sizes: Floats, outside: Mask) -> float:
        return 1 - float(sizes.max(where=outside, initial=0.0))

    def violators(self, x: Floats, sizes: Floats, outside: Mask) -> Mask:
        return outside & (sizes > 1)

    def margin_cuts(self, x: Floats, z: Any, t: Any, present: Floats, outside: Mask) -> list[Any]:
        """On the support z stays as it is, except where a kink or a bound gives it room."""
        if t.value is not None:
            return []
        is_penalised, limits = self.weights > 0, []
        by_ridge = self.ridge * x * self.inverse_weights / self.level
        settled = self._is_inside(x) & ((x != 0) | ~is_penalised)
        most = np.maximum(np.where(x < 0, -1.0, 1.0) * is_penalised + by_ridge, present) * ~outside
        least = np.minimum(np.where(x > 0, 1.0, -1.0) * is_penalised + by_ridge, present) * ~outside
        if (at := np.flatnonzero(settled)).size:
            limits.append(z[at] == present[at])
        for side, can_move, limit in ((1, x < self.upper, most), (-1, x > self.lower, -least)):
            if (at := np.flatnonzero(can_move & ~settled)).size:
                limits.append(side * z[at] <= limit[at] + (1.0 * outside[at]) * t)
        return limits

    def solution_set(self, x: Floats, correlation: Floats, errors: Floats) -> Polyhedron:
        from scipy import sparse

        thresholds, (lower, upper) = self.level * self.weights, self.coordinates(np.arange(x.size))[2:]
        inside = self._is_inside(x)
        rises = (np.abs(correlation - thresholds) <= errors) | (inside & ((x > 0) | (thresholds == 0)))
        falls = (np.abs(correlation + thresholds) <= errors) | (inside & ((x < 0) | (thresholds == 0)))
        least, most = np.where(falls, lower, lower.clip(min=0)), np.where(rises, upper, upper.clip(max=0))
        features = np.flatnonzero((rises | falls) & (least < most))
        identity = sparse.diags_array(np.ones(features.size), shape=(features.size,) * 2)
        walls = sparse.vstack([identity, -identity], format="csr")
        floors = np.concatenate([least[features], -most[features]])
        return Polyhedron(Face.on(features, np.zeros(features.size)), walls, floors)


class ElasticBox(L1):
    """Σ level·weights·|x| + ridge·x²/2 on lower ≤ x ≤ upper."""

    has_bounds = True

    def __init__(self, level: float, weights: Floats, ridge: Floats, lower: Floats, upper: Floats) -> None:
        super().__init__(level, weights)
        self.ridge, self.lower, self.upper, self.has_ridge = ridge, lower, upper, bool(ridge.any())

    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        net = correlation - self.ridge * self.project(np.zeros(correlation.size))
        return super().dual_norm(np.maximum(self._outward(net), 0.0) * (self.lower < self.upper), slack)

    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        return self.project(super().proximal_step(x, correlation, step) / (1 + step * self.ridge))

    def conjugate(self, x: Floats, correlation: Floats, slack: float, most: float) -> tuple[float, float]:
        thresholds = self.level * self.weights
        sure = correlation - correlation.clip(-slack, slack)
        if not self.has_ridge:
            unbounded = np.isinf(np.where(sure > 0, self.upper, self.lower)) & (np.abs(sure) > thresholds)
            most = min(most, float((thresholds[unbounded] / np.abs(sure[unbounded])).min(initial=most)))
            sure = np.where(unbounded, 0.0, sure)
        # The maximiser of c·x − penalty(x) is a soft threshold, divided by the ridge and clipped.
        excess = most * sure - (most * sure).clip(-thresholds, thresholds)
        best = excess / self.ridge if self.has_ridge else np.where(excess, np.copysign(np.inf, excess), 0.0)
        best = self.project(best)
        return most, most * float(np.where(excess, sure, correlation) @ best) - self.value(best)

    def subgradient(self, x: Floats, correlation: Floats) -> Floats:
        """At a bound, whatever is past a subgradient of |x| is that bound's multiplier."""
        z = super().subgradient(x, correlation - self.ridge * x)
        least, greatest = np.where(x > 0, 1.0, -1.0), np.where(x < 0, -1.0, 1.0)
        return z.clip(np.where(x <= self.lower, least, -np.inf), np.where(x >= self.upper, greatest, np.inf))
