"""`hd.certify`: the proof, or the refutation, of anyone's coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.certificates.certificate import Certificate
from hdcvx.certificates.gap import PrimalDual
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.arguments import as_number
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task, read_settings, sane
from hdcvx.models.model import Model
from hdcvx.solvers.minimiser import may_lack_minimiser
from hdcvx.solvers.solution import Solution


def certify(
    model: Model,
    X: Any,
    y: Any,
    coef: Any,
    *,
    intercept: float | None = None,
    dual: Any = None,
    sample_weight: Any = None,
    sample_counts: Any = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
    rigorous: bool = False,
) -> Certificate:
    """Decide whether coefficients from any source are optimal for a model.

    The gap is first computed from the point's own residual, or from `dual`. If that does not close it,
    a solver looks for a dual point that does, or for better coefficients. Either is verified in turn.
    The solver also runs if the dual point is so large that its rounding could pass for `tol`.

    Args:
        model: The model that the coefficients claim to fit.
        X: The design.
        y: The response.
        coef: The coefficients, in the units of X and y. An array may have the shape (1, d).
        intercept: By default, the best one for these coefficients.
        dual: A dual point, in the convention of `Fit.dual`. If given, no other is used in its place.
        sample_weight: As for `solve`.
        sample_counts: As for `solve`.
        tol: The gap, relative to the objective, that counts as closed.
        time_limit: Seconds for the search.
        rigorous: Whether to account for all rounding, so that the verdict is a theorem about the inputs.
    """
    settings = read_settings(model, "auto", tol, time_limit)
    per_row = PerRow(sample_weight, sample_counts)
    task = Task.of(model, X, y, per_row)
    program, x = task.program, task.scaled_coef(coef, "coef")
    fitted = program.design.product(x)
    own_dual = program.loss.dual_guess(fitted) if dual is None else task.scaled_dual(dual)
    if intercept is not None:
        fitted = fitted + _scaled_intercept(task, x, intercept)

    def assessed(dual: Floats, multipliers: Any = None) -> PrimalDual:
        known = {"fitted": fitted, "has_intercept": intercept is not None, "deadline": settings.deadline}
        return task.assess_claim(x, dual, multipliers, **known)

    claim, better = Solution(assessed(own_dual)), None
    is_huge = claim.pair.has_huge_dual(tol)
    if is_huge or not claim.pair.closed(tol) or may_lack_minimiser(program):
        found = task.solve(replace(settings, start=x))
        best = found.pair
        if is_huge:
            claim = Solution(_capped(claim.pair, best))
        helped = assessed(best.dual if dual is None else own_dual, best.multipliers)
        if dual is None or helped.has_huge_dual(tol):
            helped = _capped(helped, best)
        is_better = best.objective < claim.pair.objective * (1 - tol) - claim.pair.floor - best.floor
        if is_better and replace(best, lower=best.objective).closed(tol):
            better = task.data.units.to_user(best.x)
        # A residual is the natural dual point only of a smooth loss without constraints.
        is_natural = program.constraints is None and not program.loss.is_constraint
        keeps_own = (is_natural and better is not None) or helped.lower < claim.pair.lower
        claim = Solution(
            claim.pair if keeps_own else helped, tree_bound=found.tree_bound and found.with_tree_bound.lower
        )
    certificate = task.certificate(claim, tol)
    is_infeasible = not replace(claim.pair, lower=claim.pair.objective).closed(tol)
    if not certificate and (is_infeasible or better is not None):
        certificate = replace(certificate, verdict=Verdict.FAILS, evidence=None if is_infeasible else better)
    if rigorous:
        from hdcvx.fitting.rigorous import rigorous_certificate

        return rigorous_certificate(
            task, X, y, per_row, task.data.units.to_user(x), intercept, certificate, settings.deadline
        )
    return certificate


def _capped(claim: PrimalDual, solution: PrimalDual) -> PrimalDual:
    """A dual point's rounding must be paid for at the solution, and a claim may lie far from that."""
    return replace(claim, lower=min(claim.lower, solution.lower), floor=min(claim.floor, solution.floor))


def _scaled_intercept(task: Task, x: Floats, intercept: Any) -> Floats:
    """What an intercept adds to the fitted values of the centred data."""
    given = as_number(
        intercept.item() if getattr(intercept, "size", 0) == 1 else intercept, "intercept", signed=True
    )
    data = task.data
    if given and not task.model.fit_intercept:
        raise ValueError(f"intercept is {given}, but the model has fit_intercept=False.")
    excess = (given - float(data.intercept(data.units.to_user(x)))) / data.units.response
    return data.design.rows.roots * sane(np.array(excess), "intercept")
