"""Losses. A `Loss` is written in the user's units, and a `ScaledLoss` is what the solvers make of it."""

from hdcvx.losses.logistic import Logistic
from hdcvx.losses.loss import Loss
from hdcvx.losses.squared import Squared

BY_NAME: dict[str, Loss] = {"squared": Squared(), "logistic": Logistic()}

__all__ = ["Logistic", "Loss", "Squared"]
