"""Logistic regression."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.display import listing
from hdcvx.data.arguments import as_labels
from hdcvx.losses.loss import Loss


class Logistic(Loss):
    """log(1 + exp(η)) − y·η, where y is 1 for the last of two classes, and 0 for the first.

    Each formula is written with the sign 2y − 1, so that none cancels where a row is fitted well.
    """

    is_strictly_convex = True

    def value(self, eta: Floats, y: Floats) -> Floats:
        return np.logaddexp(0.0, (1 - 2 * y) * eta)

    def residual(self, eta: Floats, y: Floats) -> Floats:
        return (2 * y - 1) * self.mean((1 - 2 * y) * eta)

    def dual(self, v: Floats, y: Floats) -> Floats:
        """The entropy of a coin that shows the wrong class with probability |v|."""
        from scipy.special import entr, xlog1py

        return entr(np.abs(v)) - xlog1py(1 - np.abs(v), -np.abs(v))

    def dual_range(self, y: Floats) -> tuple[Floats, Floats]:
        return y - 1, y

    def cvxpy(self, eta: Any, y: Floats) -> Any:
        import cvxpy as cp

        return cp.logistic(cp.multiply(1 - 2 * y, eta))

    def curvature(self, eta: Floats, y: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def escape(self, y: Floats) -> Floats:
        return 2 * y - 1

    def encode(self, y: Any) -> tuple[Floats, np.ndarray]:
        classes, numbers = as_labels(y, "y")
        if classes.size != 2:
            found = f"{classes.size}: {listing(classes.tolist(), 4)}"
            raise ValueError(f"y must have two classes for the logistic loss, but has {found}.")
        return numbers.astype(np.float64), classes

    def mean(self, eta: Floats) -> Floats:
        from scipy.special import expit

        return expit(eta)
