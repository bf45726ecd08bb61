"""The duality gap, from the data, a primal point and a dual point. It stops solvers and backs verdicts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices, norm
from hdcvx.base.deadline import Deadline
from hdcvx.base.limits import require_dense
from hdcvx.certificates.rounding import LARGEST_SIZE, Allowance, rounding_of
from hdcvx.program import Problem

_FEASIBLE = 2e-12  # whatever the tolerance


@dataclass(frozen=True, slots=True)
class PrimalDual:
    """A primal point, a dual point, and what they prove, in the solvers' units.

    Attributes:
        objective: The objective at x.
        lower: A lower bound on the optimum, proved by scale·dual and scale·multipliers.
        floor: The gap that rounding alone can cause.
        infeasibility: How far x is from feasible, free of units.
        correlation: A'dual, less the force of the constraints.
        scale: The factor that makes the dual point feasible.
        intercept: The one that the loss chose, beyond any that centring y has taken out.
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
    intercept: float

    @property
    def gap(self) -> float:
        return max(self.objective - self.lower, 0.0)

    def closed(self, tol: float) -> bool:
        """Whether x is proved optimal to `tol`. Slight infeasibility must not buy an objective too low."""
        allowed = tol * self.objective + self.floor
        feasible = self.infeasibility <= max(tol, _FEASIBLE)
        return feasible and abs(self.objective - self.lower) <= allowed < math.inf

    def has_huge_dual(self, tol: float) -> bool:
        """Whether the dual point is so large that its rounding, at some other x, could pass for `tol`."""
        return bool(rounding_of(LARGEST_SIZE) * self.scale * norm(self.dual) > tol * self.objective)

    def raised_to(self, lower: float) -> "PrimalDual":
        """With a lower bound that a search reported, as far as cancelling coefficients let it be believed."""
        size = float(np.abs(self.x).sum())
        error = EPS * size * (self.residual_norm + EPS * size) if size > LARGEST_SIZE else 0.0
        lower = min(lower, self.objective - error)
        return self if lower <= self.lower else replace(self, lower=lower)

    @property
    def error(self) -> float:
        """One number by which to rank points that are not yet closed."""
        distance = abs(self.objective - self.lower)
        # The ratio stops at 1 where no bound is known, and the residual then breaks the tie.
        ratio = distance / (self.objective + self.floor or 1.0)
        return ratio * (1 + 1e-3 * self.residual_norm) + 1e3 * self.infeasibility

    def or_better(self, other: "PrimalDual | None") -> "PrimalDual":
        return self if other is None or self.error < other.error else other


def relative_gap(gap: float, objective: float, floor: float, tol: float) -> float:
    """Scaled so that it is at most `tol` exactly when the gap is closed, rounding floor included."""
    return gap / ((objective + floor / tol) or 1.0)


def assess(
    problem: Problem,
    x: Floats,
    dual: Floats | None = None,
    multipliers: Any = None,
    *,
    fitted: Floats | None = None,
    correlation: Floats | None = None,
    has_intercept: bool = False,
    deadline: Deadline | None = None,
) -> PrimalDual:
    """Repair any dual point u until it is feasible, and bound the optimum with it. By weak duality,

        loss(Ax) + penalty(x)  ≥  −loss*(−u) − penalty*(A'u − force) − support value.

    By default u is the one that goes with x. A caller that has computed Ax or A'u from the data may pass
    it, and Ax may hold an intercept. After the deadline, a repair that would take long is not made.
    """
    design, loss, penalty, constraints = problem.design, problem.loss, problem.penalty, problem.constraints
    fitted = design.product(x) if fitted is None else fitted
    misfit, residual_norm, intercept = loss.evaluate(fitted, has_intercept)
    objective, allowance = misfit + penalty.value(x), Allowance(problem, x, residual_norm)

    infeasibility = loss.infeasibility(residual_norm) / allowance.unit
    if (inside := penalty.project(x)) is not x:
        infeasibility += float((np.abs(x - inside) / (1 + np.abs(inside))).max())
    if constraints is not None:
        infeasibility += constraints.violation(x, multipliers)[0]

    given = loss.dual_guess(fitted) if dual is None else dual
    dual = loss.into_domain(given)
    correlation = correlation if correlation is not None and dual is given else design.correlate(dual)
    if constraints is not None and multipliers is not None:
        dual, multipliers, correlation, sure, support = _with_multipliers(
            problem, x, dual, multipliers, correlation, deadline
        )
    else:
        free = penalty.unpenalised(x)
        if free.size and np.abs(correlation[free]).max() > design.rounding * norm(dual):
            dual = 0 * dual if allowance.hides(objective) else _balanced(problem, dual, free, None, deadline)
            correlation = design.correlate(dual)
        sure, support = correlation, 0.0

    size = norm(dual)
    scale, conjugate = penalty.conjugate(x, sure, design.rounding * size, loss.largest_scale(size))
    lower = loss.dual_objective(dual, scale) - conjugate - scale * support
    objective, lower, floor = allowance.settle(objective, lower, scale * size)
    scale = scale if lower else 0.0
    return PrimalDual(
        x,
        objective,
        lower,
        floor,
        infeasibility,
        residual_norm,
        dual,
        multipliers,
        correlation,
        scale,
        intercept,
    )


def _with_multipliers(
    problem: Problem,
    x: Floats,
    dual: Floats,
    multipliers: Any,
    correlation: Floats,
    deadline: Deadline | None,
) -> tuple[Floats, Any, Floats, Floats, float]:
    """The repaired dual point and multipliers, A'u less their force, and that less its rounding.

    Last is the support value, which pays for that rounding: multipliers can be huge where a set has
    no interior.
    """
    constraints, design = problem.constraint_set, problem.design
    free, unmoved = problem.penalty.unpenalised(x), x == 0
    unmoved[free] = True
    for is_repaired in (False, True):
        if constraints.bounds.is_bound.any():
            excess = correlation - constraints.support(multipliers)[0]
            multipliers = constraints.absorb(multipliers, x, excess, unmoved)
        force, support = constraints.support(multipliers)
        if math.isinf(support):  # as where they are only a solver's noise, and zero would serve
            multipliers, force, support = replace(multipliers, z=0 * multipliers.z), 0 * force, 0.0
        error = constraints.form.force_error(multipliers.z)
        net = correlation - force
        sure = net - net.clip(-error, error)
        if is_repaired or np.abs(sure[free]).max(initial=0.0) <= design.rounding * norm(dual):
            break
        dual = _balanced(
            problem, dual, free[~constraints.bounds.holds(x)[free] | (sure[free] != 0)], force, deadline
        )
        correlation = design.correlate(dual)
    return dual, multipliers, net, sure, support + 2 * float(error @ np.abs(x))


def _balanced(
    problem: Problem, dual: Floats, free: Indices, force: Floats | None, deadline: Deadline | None
) -> Floats:
    """A nearby dual point whose correlation with the unpenalised columns equals the constraints' force."""
    shape = dual.size, free.size
    require_dense(shape, "projecting on the unpenalised columns", "Give them a small positive weight.")
    if deadline is not None and not deadline.allows(problem.design.factoring_seconds(free.size)):
        return np.zeros_like(dual)  # which needs no projection
    wanted = None if force is None else force[free]
    return problem.loss.with_correlations(dual, problem.design.columns(free), wanted)
