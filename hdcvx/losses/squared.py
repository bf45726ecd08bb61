"""Least squares."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.data.dataset import Dataset
from hdcvx.losses.loss import Loss
from hdcvx.losses.radial import SquaredNorm
from hdcvx.losses.scaled import ScaledLoss


class Squared(Loss):
    """(y − η)²/2."""

    is_strictly_convex = True

    def value(self, eta: Floats, y: Floats) -> Floats:
        return (y - eta) ** 2 / 2

    def residual(self, eta: Floats, y: Floats) -> Floats:
        return y - eta

    def dual(self, v: Floats, y: Floats) -> Floats:
        return v * (y - v / 2)

    def cvxpy(self, eta: Any, y: Floats) -> Any:
        return (y - eta) ** 2 / 2

    def curvature(self, eta: Floats, y: Floats) -> Floats:
        return np.ones(eta.shape)

    def on(self, data: Dataset) -> tuple[ScaledLoss, Dataset]:
        """The mean depends on the residual's norm alone, which spares the solvers most of their work."""
        if type(self) is not Squared:  # a subclass may have changed the formulas
            return super().on(data)
        return SquaredNorm(data.target, data.units.response), data
