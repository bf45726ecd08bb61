"""The weighted ℓ1 norm."""

from typing import Any, NamedTuple, Self

import numpy as np

from hdcvx.base.arrays import Floats, Indices, strips
from hdcvx.penalties.penalty import Face, NamedConstraints, Penalty


class Coordinates(NamedTuple):
    """Σ level·weights·|x| + ridge·x²/2 on lower ≤ x ≤ upper, as the arrays that kernels take."""

    weights: Floats
    ridge: Floats
    lower: Floats
    upper: Floats


class L1(Penalty):
    """level·Σ weights·|x|. Its dual norm is max |correlation|/weights."""

    def value(self, x: Floats) -> float:
        return self.level * float(self.weights.dot(np.abs(x)))

    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        ratios = self._ratios(correlation, slack)
        return max(float(ratios[ratios.argmax()]), 0.0)

    def violations(self, x: Floats, correlation: Floats) -> Floats:
        excess = np.abs(correlation)
        for part in strips(excess.size):
            excess[part] -= self.level * self.weights[part]
        return excess

    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        moved, threshold = x + step * correlation, step * self.level * self.weights
        return moved - moved.clip(-threshold, threshold)

    def face(self, x: Floats) -> Face:
        moving = x != 0
        moving[self.unpenalised(x)] = True
        return self._face_on(moving.nonzero()[0], x)

    def _face_on(self, features: Indices, x: Floats, curvature: Floats | None = None) -> Face:
        slope = self.level * self.weights[features] * np.sign(x[features])
        return Face(features, np.arange(features.size), np.ones(features.size), slope, curvature)

    def restrict(self, features: Indices) -> Self:
        return type(self)(self.level, self.weights[features])

    def coordinates(self, features: Indices) -> Coordinates:
        unbounded = np.full(features.size, np.inf)
        return Coordinates(self.weights[features], np.zeros(features.size), -unbounded, unbounded)

    def cvxpy(self, x: Any) -> tuple[Any, NamedConstraints]:
        """level·weights·z is the dual of "positive_part" less that of "negative_part"."""
        import cvxpy as cp

        penalised = np.flatnonzero(self.level * self.weights)
        if not penalised.size:
            return cp.Constant(0.0), {}
        part = x if penalised.size == self.weights.size else x[penalised]
        magnitude = cp.Variable(penalised.size, name="magnitude")
        constraints = {"positive_part": part <= magnitude, "negative_part": -part <= magnitude}
        return self.level * self.weights[penalised] @ magnitude, constraints
