"""Losses that depend on the norm of the residual r = target − Ax alone.

At an optimum the dual point is u = r/μ for some μ ≥ 0, so each of these has its solution on the squared
loss's path, at μ times its own level. Their intercept is taken out by centring, and any basis of the rows
serves as well as another.
"""

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from hdcvx.base.arrays import EPS, Floats, norm
from hdcvx.base.conic import NamedConstraints
from hdcvx.data.dataset import Dataset
from hdcvx.data.factorisations import svd
from hdcvx.losses.scaled import Misfit, RowMap, ScaledLoss

_IDENTITY = RowMap()


class RadialLoss(ScaledLoss):
    is_radial = True

    def __init__(self, target: Floats, response: float = 1.0) -> None:
        """`response` is the scale of y."""
        self.target, self.residual_unit = target, response
        self.unit = response * response if self.is_quadratic else response

    @abstractmethod
    def of_norm(self, size: float) -> float:
        """The loss at a residual of this norm."""

    @abstractmethod
    def conjugate(self, size: float) -> float:
        """The conjugate of `of_norm`, where it is finite."""

    @abstractmethod
    def conjugate_prox(self, size: float, step: float) -> float:
        """The proximal map of step times the conjugate."""

    @abstractmethod
    def multiplier(self, orthogonal: float, along: float) -> float:
        """μ on a face where r = p + μ·q, with p and q orthogonal and of these two norms."""

    @abstractmethod
    def _cvxpy_of(self, residual: Any, response: float) -> tuple[Any, NamedConstraints]:
        """The loss of a residual in which the target's unit is `response`."""

    def squared(self) -> "SquaredNorm":
        return SquaredNorm(self.target, self.residual_unit)

    def with_target(self, target: Floats) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = {**self.__dict__, "target": target}
        return other

    def evaluate(self, fitted: Floats, has_intercept: bool = False) -> Misfit:
        size = norm(self.target - fitted)
        return Misfit(self.of_norm(size), size)

    def residual(self, fitted: Floats) -> Floats:
        return self.target - fitted

    def dual_objective(self, dual: Floats, scale: float) -> float:
        return scale * float(dual.dot(self.target)) - self.conjugate(scale * norm(dual))

    def quadratic_model(self, fitted: Floats, least: float = 0.0) -> tuple[Self, RowMap]:
        return self, _IDENTITY

    def compressed(self, columns: Floats) -> tuple[Self, Floats]:
        """Every residual lies in the span of the columns and the target, where dependent rows shrink away."""
        basis = _span(columns) if self.radius == 0 else None
        if basis is None or np.abs(self.target - basis @ (self.target @ basis)).max() > 1e-12:
            basis = _span(np.column_stack([columns, self.target]))
        return self.with_target(self.target @ basis), basis

    def cvxpy(self, fitted: Any) -> tuple[Any, NamedConstraints]:
        return self._named(self.target - fitted, None, 1.0)

    def cvxpy_unscaled(self, eta: Any, data: Dataset) -> tuple[Any, NamedConstraints]:
        return self._named(data.y - eta, data.design.rows.roots, self.residual_unit)

    def _named(self, residual: Any, roots: Floats | None, response: float) -> tuple[Any, NamedConstraints]:
        import cvxpy as cp

        if self.radius == 0:
            counted = residual if roots is None or roots.all() else cp.multiply(roots > 0, residual)
            return cp.Constant(0.0), {"residual": counted == 0}
        variable = cp.Variable(residual.shape, name="residual")
        value, named = self._cvxpy_of(variable if roots is None else cp.multiply(roots, variable), response)
        return value, {"residual": residual - variable == 0} | named


def _span(columns: Floats) -> Floats:
    left, values, _ = svd(columns)
    return left[:, : max(np.count_nonzero(values > 8 * EPS * values[0]), 1)]


class SquaredNorm(RadialLoss):
    """‖r‖²/2."""

    is_quadratic = is_smooth = is_strictly_convex = True

    def of_norm(self, size: float) -> float:
        return size * size / 2

    conjugate = of_norm

    def conjugate_prox(self, size: float, step: float) -> float:
        return size / (1 + step)

    def multiplier(self, orthogonal: float, along: float) -> float:
        return 1.0

    def _cvxpy_of(self, residual: Any, response: float) -> tuple[Any, NamedConstraints]:
        import cvxpy as cp

        return cp.sum_squares(residual) / 2, {}


class ResidualNorm(RadialLoss):
    """‖r‖."""

    is_norm = True

    def of_norm(self, size: float) -> float:
        return size

    def sensitivity(self, residual_norm: float) -> float:
        return 1.0

    def conjugate(self, size: float) -> float:
        return 0.0

    def conjugate_prox(self, size: float, step: float) -> float:
        return min(size, 1.0)

    def multiplier(self, orthogonal: float, along: float) -> float:
        return orthogonal / math.sqrt(1 - along * along) if along < 1 else math.inf

    def largest_scale(self, dual_norm: float) -> float:
        return 1 / max(dual_norm, 1.0)

    def dual_guess(self, fitted: Floats) -> Floats:
        residual = self.target - fitted
        return residual / (norm(residual) or 1.0)

    def _cvxpy_of(self, residual: Any, response: float) -> tuple[Any, NamedConstraints]:
        import cvxpy as cp

        return cp.norm2(residual), {}


class Ball(RadialLoss):
    """Free while ‖r‖ ≤ radius, and forbidden beyond."""

    def __init__(self, target: Floats, response: float = 1.0, radius: float = 0.0) -> None:
        super().__init__(target, response)
        self.radius = radius

    def of_norm(self, size: float) -> float:
        return 0.0

    def sensitivity(self, residual_norm: float) -> float:
        return 0.0

    def conjugate(self, size: float) -> float:
        return self.radius * size

    def conjugate_prox(self, size: float, step: float) -> float:
        return max(size - step * self.radius, 0.0)

    def multiplier(self, orthogonal: float, along: float) -> float:
        if orthogonal > self.radius or (along and orthogonal == self.radius):
            return 0.0
        return math.sqrt(self.radius**2 - orthogonal**2) / along if along else math.inf

    def _cvxpy_of(self, residual: Any, response: float) -> tuple[Any, NamedConstraints]:
        import cvxpy as cp

        return cp.Constant(0.0), {"noise": cp.norm2(residual) <= self.radius * response}
