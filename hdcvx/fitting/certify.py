"""`hd.certify`: the proof, or the refutation, of anyone's coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.certificates.certificate import Certificate
from hdcvx.certificates.gap import Bound
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.inputs import as_number
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task, read_settings, sane, with_tree_bound
from hdcvx.models.losses import Ball
from hdcvx.models.model import Model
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
        coef: The coefficients, in the units of X and y.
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
    residual = program.residual(x)
    own_dual = program.loss.dual_guess(residual) if dual is None else task.scaled_dual(dual)
    residual = residual + _intercept_misfit(task, x, intercept)

    def assessed(dual: Floats, multipliers: Any = None) -> Bound:
        with settings.deadline.enforced():
            return task.assess_claim(x, dual, multipliers, residual=residual)

    claim, better = Solution(assessed(own_dual)), None
    is_fragile = claim.bound.is_fragile(tol)
    if is_fragile or not claim.bound.closed(tol):
        found = task.solve(replace(settings, start=x))
        best = found.bound
        if is_fragile:
            claim = Solution(_no_bolder(claim.bound, best))
        helped = assessed(best.dual if dual is None else own_dual, best.multipliers)
        if dual is None or helped.is_fragile(tol):
            helped = _no_bolder(helped, best)
        is_better = best.objective < claim.bound.objective * (1 - tol) - claim.bound.floor - best.floor
        if is_better and replace(best, lower=best.objective).closed(tol):
            better = task.data.units.to_user(best.x)
        # A residual is the natural dual point only of a smooth loss without constraints.
        is_natural = program.constraints is None and not isinstance(program.loss, Ball)
        keeps_own = (is_natural and better is not None) or helped.lower < claim.bound.lower
        claim = Solution(
            claim.bound if keeps_own else helped, tree_bound=found.tree_bound and with_tree_bound(found).lower
        )
    certificate = task.certificate(claim, tol)
    is_infeasible = not replace(claim.bound, lower=claim.bound.objective).closed(tol)
    if not certificate and (is_infeasible or better is not None):
        certificate = replace(certificate, verdict=Verdict.FAILS, evidence=None if is_infeasible else better)
    if rigorous:
        from hdcvx.fitting.rigorous import rigorous_certificate

        return rigorous_certificate(
            task, X, y, per_row, task.data.units.to_user(x), intercept, certificate, settings.deadline
        )
    return certificate


def _no_bolder(claim: Bound, solution: Bound) -> Bound:
    """A dual point's rounding must be paid for at the solution, and a claim may lie far from that."""
    return replace(claim, lower=min(claim.lower, solution.lower), floor=min(claim.floor, solution.floor))


def _intercept_misfit(task: Task, x: Floats, intercept: Any) -> Floats | float:
    """What an intercept other than the best one adds to the scaled residual."""
    if intercept is None:
        return 0.0
    given = as_number(
        intercept.item() if getattr(intercept, "size", 0) == 1 else intercept, "intercept", signed=True
    )
    data = task.data
    if given and not task.model.fit_intercept:
        raise ValueError(f"intercept is {given}, but the model has fit_intercept=False.")
    misfit = (float(data.intercept(data.units.to_user(x))) - given) / data.units.response
    return data.design.rows.roots * sane(np.array(misfit), "intercept")
