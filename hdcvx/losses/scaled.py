"""What solvers and certificates need from a loss."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from hdcvx.base.arrays import Floats, Mask
from hdcvx.base.conic import NamedConstraints
from hdcvx.data.dataset import Dataset
from hdcvx.data.least_squares import ColumnSpace

LEAST_CURVATURE = 1e-10  # so that a row on a straight part of its loss still has a quadratic model


class Misfit(NamedTuple):
    """A loss at some fitted values, the norm of its residual, and the intercept that it chose."""

    value: float
    residual_norm: float
    intercept: float = 0.0


class RowMap:
    """L in a loss's quadratic model ‖t − L·fitted‖²/2. This one is the identity.

    Attributes:
        norm: At least the norm of L.
    """

    norm = 1.0

    def apply(self, columns: Floats) -> Floats:
        """L times a vector or a matrix."""
        return columns

    def to_dual(self, residual: Floats) -> Floats:
        """The loss's dual point for a residual of the model: L' times it."""
        return residual

    def from_dual(self, dual: Floats) -> Floats:
        return dual


class ScaledLoss(ABC):
    """A convex function of the fitted values Ax, in the solvers' units.

    It owns y and the weights, and minimises over the intercept itself, so solvers never see one.

    Attributes:
        target: The residual at x = 0.
        unit: The user's objective over the solvers'.
        residual_unit: The same for a residual.
        radius: Finite if the loss is the constraint that the residual's norm is at most this.
        is_radial: Whether it depends on ‖target − Ax‖ alone, and so has the methods of `RadialLoss`.
        is_quadratic: Whether it is ‖target − Ax‖²/2.
        is_norm: Whether it is ‖target − Ax‖.
        is_smooth: Whether it has a second derivative everywhere, and so its residual is the dual point.
        is_strictly_convex: Whether that makes the fitted values of all solutions the same.
        escape: For each row, the sign of a fitted value along which its loss falls for ever, if any has one.
        intercept_column: What an intercept of 1 would add to the fitted values, where `escape` needs it.
        counted: The rows of positive weight, likewise.
    """

    target: Floats
    unit: float
    residual_unit: float
    radius = math.inf
    is_radial = is_quadratic = is_norm = is_smooth = is_strictly_convex = False
    escape: Floats | None = None
    intercept_column: Floats
    counted: Mask

    @property
    def is_constraint(self) -> bool:
        return self.radius < math.inf

    @abstractmethod
    def evaluate(self, fitted: Floats, has_intercept: bool = False) -> Misfit:
        """With the best intercept, unless the fitted values have one already."""

    @abstractmethod
    def residual(self, fitted: Floats) -> Floats:
        """The target less the fitted values, or more generally the loss's negative gradient."""

    @abstractmethod
    def dual_objective(self, dual: Floats, scale: float) -> float:
        """−loss*(−u) for u = scale·dual, which must lie where that is finite."""

    @abstractmethod
    def quadratic_model(self, fitted: Floats, least: float = LEAST_CURVATURE) -> tuple[Any, RowMap]:
        """A radial loss of L·fitted that matches this one to second order here, and L.

        No row has less curvature than `least`.
        """

    @abstractmethod
    def cvxpy(self, fitted: Any) -> tuple[Any, NamedConstraints]:
        """The loss of a CVXPY expression. The dual of the constraint "residual" is the dual point."""

    @abstractmethod
    def cvxpy_unscaled(self, eta: Any, data: Dataset) -> tuple[Any, NamedConstraints]:
        """The same in the user's units, for a linear predictor that holds the intercept."""

    @property
    def has_model(self) -> bool:
        return self.is_radial or self.is_smooth

    def dual_guess(self, fitted: Floats) -> Floats:
        """The dual point that goes with fitted values, if they are optimal and say enough."""
        return self.residual(fitted)

    def into_domain(self, dual: Floats) -> Floats:
        """A nearby point with a multiple whose dual objective is finite. It may be the same object."""
        return dual

    def largest_scale(self, dual_norm: float) -> float:
        """That multiple, which is at most 1."""
        return 1.0

    def with_correlations(self, dual: Floats, columns: Floats, wanted: Floats | None) -> Floats:
        """A nearby dual point whose products with these columns are as wanted, or zero."""
        space = ColumnSpace(columns)
        dual = space.project_out(dual)
        return dual if wanted is None else dual + space.lift(wanted)

    def sensitivity(self, residual_norm: float) -> float:
        """The norm of the gradient, by which rounding in the fitted values reaches the objective."""
        return residual_norm

    def infeasibility(self, residual_norm: float) -> float:
        return max(residual_norm - self.radius, 0.0)

    def compressed(self, columns: Floats) -> tuple["ScaledLoss", Floats | None]:
        """The same loss on fewer rows, for fits by these columns, and the basis of those rows, if any."""
        return self, None
