"""What hdcvx raises and warns."""

import sys
import warnings
from typing import Any


class InfeasibleError(ValueError):
    """No coefficients satisfy the constraints.

    Attributes:
        proof: For basis pursuit, a vector v with X'v = 0 and y'v > noise·‖v‖. For `constraints`,
            the multipliers of a combination of them that cannot hold.
    """

    def __init__(self, message: str, proof: Any = None) -> None:
        super().__init__(message)
        self.proof = proof


class NoMinimiserError(ValueError):
    """The objective falls for ever along some direction, as when unpenalised features separate two classes.

    Attributes:
        proof: That direction, as a pair of the coefficients' part and the intercept's.
    """

    def __init__(self, message: str, proof: Any = None) -> None:
        super().__init__(message)
        self.proof = proof


class TooLargeError(ValueError):
    """The work asked for is past a stated limit. The message gives the limit and a remedy."""


class ConvergenceWarning(UserWarning):
    """A result's certificate did not close. The result keeps its best point and its true gap."""


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn, pointing at the first caller outside hdcvx."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").split(".")[0] == "hdcvx":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
