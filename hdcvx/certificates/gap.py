"""The duality gap, from the data, a primal point and a dual point. It stops solvers and backs verdicts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices, norm
from hdcvx.base.deadline import OutOfTime
from hdcvx.base.limits import require_dense
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.models.program import Program

# Coefficients beyond this size cancel each other, and must not buy themselves a wider allowance.
_LARGEST_EXCUSED = 300.0
# Nor must a dual point, which can grow for nothing where the rows are dependent.
_STRONGEST_EXCUSED = 1e4
_FEASIBLE = 2e-12  # whatever the tolerance


@dataclass(frozen=True, slots=True)
class Bound:
    """A point and what is proved about it, in the solvers' units.

    Attributes:
        x: The primal point.
        objective: Its objective.
        lower: A lower bound on the optimum, proved by scale·dual and scale·multipliers.
        floor: The gap that rounding alone can cause.
        infeasibility: How far x is from feasible, free of units.
        residual_norm: ‖b − Ax‖.
        correlation: A'dual, less the pull of the constraints.
        scale: The factor that makes the dual point feasible.
    """

    x: Floats
    objective: float
    lower: float
    floor: float
    infeasibility: float
    residual_norm: float
    dual: Floats
    multipliers: Any
    correlation: Floats
    scale: float

    @property
    def gap(self) -> float:
        return max(self.objective - self.lower, 0.0)

    def closed(self, tol: float) -> bool:
        """Whether x is proved optimal to `tol`. Slight infeasibility must not buy an objective too low."""
        allowed = tol * self.objective + self.floor
        feasible = self.infeasibility <= max(tol, _FEASIBLE)
        return feasible and abs(self.objective - self.lower) <= allowed < math.inf

    def is_fragile(self, tol: float) -> bool:
        """Whether the dual point is so large that its rounding, at some other x, could pass for `tol`."""
        return rounding_of(_LARGEST_EXCUSED) * self.scale * norm(self.dual) > tol * self.objective

    def raised_to(self, lower: float) -> "Bound":
        """With a lower bound that a search reported, as far as cancelling coefficients let it be believed."""
        size = float(np.abs(self.x).sum())
        doubt = EPS * size * (self.residual_norm + EPS * size) if size > _LARGEST_EXCUSED else 0.0
        lower = min(lower, self.objective - doubt)
        return self if lower <= self.lower else replace(self, lower=lower)

    @property
    def error(self) -> float:
        """One number by which to rank points that are not yet closed."""
        distance = abs(self.objective - self.lower)
        # The ratio stops at 1 where no bound is known, and the residual then breaks the tie.
        ratio = distance / (self.objective + self.floor or 1.0)
        return ratio * (1 + 1e-3 * self.residual_norm) + 1e3 * self.infeasibility


def relative_gap(gap: float, objective: float, floor: float, tol: float) -> float:
    """Scaled so that it is at most `tol` exactly when the gap is closed, rounding floor included."""
    return gap / ((objective + floor / tol) or 1.0)


def rounding_of(size: float) -> float:
    """A bound on the rounding error in b − Ax, when x has this ℓ1 norm."""
    return 8 * EPS * (1 + size)


def assess(
    program: Program,
    x: Floats,
    dual: Floats,
    multipliers: Any = None,
    *,
    residual: Floats | None = None,
    correlation: Floats | None = None,
) -> Bound:
    """Repair any dual point until it is feasible, and bound the optimum with it.

    A caller that has already computed b − Ax or A'dual from the data may pass it.
    """
    design, loss, penalty, constraints = program.design, program.loss, program.penalty, program.constraints
    residual_norm = norm(program.residual(x) if residual is None else residual)
    objective = loss.value(residual_norm) + penalty.value(x)
    size = float(np.abs(x).sum())
    rounding = rounding_of(min(size, _LARGEST_EXCUSED))
    infeasibility = loss.infeasibility(residual_norm)
    if residual_norm < 1e-3 and not program.target.any():  # a flat y has no size to be relative to
        fitted = float(np.abs(x) @ design.norms)
        rounding, infeasibility = rounding * fitted / (1 + size), infeasibility / (min(fitted, 1.0) or 1.0)
    sensitivity = loss.sensitivity(residual_norm + rounding)
    if (inside := penalty.project(x)) is not x:
        infeasibility += float((np.abs(x - inside) / (1 + np.abs(inside))).max())
    if constraints is not None:
        infeasibility += constraints.violation(x, multipliers)[0]

    if correlation is None:
        correlation = design.correlate(dual)
    if constraints is None or multipliers is None:
        free = penalty.unpenalised(x)
        if free.size and np.abs(correlation[free]).max() > design.rounding * norm(dual):
            is_zero = objective <= rounding * sensitivity
            dual = np.zeros_like(dual) if is_zero else _balanced(program, dual, free, None)
            correlation = design.correlate(dual)
        sure, toll = correlation, 0.0
    else:
        dual, multipliers, correlation, sure, toll = _priced(program, x, dual, multipliers, correlation)

    dual_norm = norm(dual)
    slack = design.rounding * dual_norm
    scale, cost = penalty.conjugate(sure, slack, loss.largest_scale(dual_norm))
    lower = scale * (float(dual.dot(program.target)) - toll) - loss.conjugate(scale * dual_norm) - cost
    excused = scale * slack * min(size, _LARGEST_EXCUSED)  # what the slack can have added to the bound
    lower -= excused
    if not lower > 0:  # no objective is negative, which the zero dual point proves
        lower = scale = 0.0
    force = scale * dual_norm
    share = (
        1.0 if force <= _STRONGEST_EXCUSED * sensitivity else _excusable_share(program, x, rounding, force)
    )
    floor = rounding * sensitivity + share * (rounding * force + excused * bool(scale))
    if size > _LARGEST_EXCUSED:  # the objective and the bound are then uncertain, and the gap must cover that
        lower = max(min(lower, objective) - EPS * size * max(sensitivity, force), 0.0)
        objective = max(objective, EPS * size * sensitivity)
    return Bound(
        x, objective, lower, floor, infeasibility, residual_norm, dual, multipliers, correlation, scale
    )


def _excusable_share(program: Program, x: Floats, rounding: float, force: float) -> float:
    """How much of a dual point's norm the penalty's slope can call for, where x is more than rounding."""
    weights = program.penalty.weights[np.abs(x) > rounding]
    slope = program.penalty.level * float(weights.max(initial=0.0))
    return min(_STRONGEST_EXCUSED * slope / force, 1.0)


def _priced(
    program: Program, x: Floats, dual: Floats, multipliers: Any, correlation: Floats
) -> tuple[Floats, Any, Floats, Floats, float]:
    """The repaired dual point and multipliers; A'dual less their pull; that less its rounding; their toll.

    The toll pays for the pull's rounding, since multipliers can be huge where a set has no interior.
    """
    constraints, design = program.constraints, program.design
    assert constraints is not None
    free, resting = program.penalty.unpenalised(x), x == 0
    resting[free] = True
    for is_repaired in (False, True):
        if constraints.bounds.is_bound.any():
            excess = correlation - constraints.price(multipliers)[0]
            multipliers = constraints.absorb(multipliers, x, excess, resting)
        (pull, toll), doubt = constraints.price(multipliers), constraints.form.pull_rounding(multipliers.z)
        net = correlation - pull
        sure = net - net.clip(-doubt, doubt)
        if is_repaired or np.abs(sure[free]).max(initial=0.0) <= design.rounding * norm(dual):
            break
        dual = _balanced(program, dual, free[~constraints.bounds.holds(x)[free] | (sure[free] != 0)], pull)
        correlation = design.correlate(dual)
    return dual, multipliers, net, sure, toll + 2 * float(doubt @ np.abs(x))


def _balanced(program: Program, dual: Floats, free: Indices, pull: Floats | None) -> Floats:
    """The nearest dual point whose correlation with the unpenalised columns equals the constraints' pull."""
    shape = dual.size, free.size
    require_dense(shape, "projecting on the unpenalised columns", "Give them a small positive weight.")
    try:
        space = ColumnSpace(program.design.columns(free))
    except OutOfTime:  # the zero dual point needs no projection
        return np.zeros_like(dual)
    dual = space.project_out(dual)
    return dual if pull is None else dual + space.lift(pull[free])
