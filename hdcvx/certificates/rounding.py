"""What the duality gap allows for rounding.

In the solvers' units the columns and the target have norms near 1, so the error in Ax is a few units in the
last place of 1 + ‖x‖₁. It reaches the objective through the loss's gradient, and the bound through the dual
point. A gap below the sum of those two, the floor, cannot be told from zero.

Neither point may widen its own allowance without limit. Coefficients can be huge and cancel each other, and
a dual point can grow for nothing where rows are dependent. Past the limits below, the allowance stops
growing, and the further error is added to the gap instead.
"""

from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats
from hdcvx.data.design import ScaledDesign
from hdcvx.program import Problem

LARGEST_SIZE = 300.0  # of ‖x‖₁
_LARGEST_DUAL = 1e4  # times the slope that it has to balance


def rounding_of(size: Any) -> Any:
    """A bound on the rounding error in the residual, when x has this ℓ1 norm."""
    return 8 * EPS * (1 + size)


def floor_of(
    rounding: Any, sensitivity: Any, dual_norm: Any, slack_cost: Any = 0.0, share: float = 1.0
) -> Any:
    """The gap that this rounding in the residual can cause, at one level or at each of several."""
    return rounding * sensitivity + share * (rounding * dual_norm + slack_cost)


def _centring_error(problem: Problem, x: Floats, residual_norm: float) -> float:
    """How much the rounding of the means has lengthened the residual.

    A mean's error grows with n where values repeat, and is the same in every row. Exact centring would leave
    no constant part in the residual, so that part is measured, and only it is allowed for.
    """
    design = problem.design
    if not (isinstance(design, ScaledDesign) and design.rows.centred):
        return 0.0
    constant = float(design.rows.roots @ (problem.target - design.product(x)))
    return residual_norm - max(residual_norm**2 - constant**2, 0.0) ** 0.5


class Allowance:
    """The rounding at one primal point.

    Attributes:
        rounding: The error in the residual that is allowed for.
        unit: What the loss's infeasibility is relative to.
    """

    __slots__ = ("_problem", "_sensitivity", "_size", "_x", "rounding", "unit")

    def __init__(self, problem: Problem, x: Floats, residual_norm: float) -> None:
        self._problem, self._x, self._size = problem, x, float(np.abs(x).sum())
        self.rounding, self.unit = rounding_of(min(self._size, LARGEST_SIZE)), 1.0
        if residual_norm < 1e-3 and not problem.target.any():  # a flat y has no size to be relative to
            fitted = float(np.abs(x) @ problem.design.norms)
            self.rounding, self.unit = self.rounding * fitted / (1 + self._size), min(fitted, 1.0) or 1.0
        if self.rounding < residual_norm < problem.target.size * self.rounding and self._size <= LARGEST_SIZE:
            self.rounding += _centring_error(problem, x, residual_norm)
        self._sensitivity = problem.loss.sensitivity(residual_norm + self.rounding)

    def hides(self, objective: float) -> bool:
        """Whether an objective may be nothing but rounding."""
        return objective <= self.rounding * self._sensitivity

    def settle(self, objective: float, lower: float, dual_norm: float) -> tuple[float, float, float]:
        """The objective and the bound, moved apart by what is not allowed for, and the floor.

        The bound took each correlation's rounding in its favour, and pays for that here.
        """
        size, sensitivity, share = self._size, self._sensitivity, 1.0
        slack_cost = self._problem.design.rounding * dual_norm * min(size, LARGEST_SIZE)
        lower -= slack_cost
        if not lower > 0:  # no objective is negative, which the zero dual point proves
            lower = dual_norm = slack_cost = 0.0
        if dual_norm > _LARGEST_DUAL * sensitivity:
            slope = self._problem.penalty.largest_slope(np.abs(self._x) > self.rounding)
            share = min(_LARGEST_DUAL * slope / dual_norm, 1.0)
        floor = floor_of(self.rounding, sensitivity, dual_norm, slack_cost, share)
        if size > LARGEST_SIZE:
            lower = max(min(lower, objective) - EPS * size * max(sensitivity, dual_norm), 0.0)
            objective = max(objective, EPS * size * sensitivity)
        return objective, lower, floor
