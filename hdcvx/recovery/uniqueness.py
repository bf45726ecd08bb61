"""`hd.unique`: whether some coefficients are a model's only solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, norm
from hdcvx.base.display import labels, listing
from hdcvx.certificates.verdict import Check, Verdict
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.model import Model
from hdcvx.recovery.oracle import SOLVE_TOL
from hdcvx.recovery.rivals import convex_finding, subset_finding, ties
from hdcvx.solvers.solution import Settings


def unique(
    model: Model,
    X: Any,
    y: Any,
    coef: Any,
    *,
    sample_weight: Any = None,
    sample_counts: Any = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
) -> Check:
    """Decide whether some coefficients are a model's only solution.

    Unlike the witness, this also decides ties and dependent columns. Equality is to within rounding.

    Args:
        model: Any model.
        X: The design.
        y: The response.
        coef: The coefficients, or a `Fit`. They are checked, not trusted.
        sample_weight: As for `solve`.
        sample_counts: As for `solve`.
        tol: The gap, relative to the objective, within which `coef` counts as a solution.
        time_limit: Seconds, after which the verdict is `"unknown"`.

    Returns:
        A check that holds if `coef` is optimal and nothing else is. If it fails, `evidence` is a solution
        other than `coef`, and `reason` says whether `coef` is one too. `lower` and `upper` bound the
        greatest distance, in any one coefficient, from `coef` to a solution.
    """
    settings = read_settings(model, "auto", tol, time_limit)
    task = Task.of(model, X, y, PerRow(sample_weight, sample_counts))
    return _decide(task, task.scaled_coef(coef, "coef"), settings)


def _decide(task: Task, claimed: Floats, settings: Settings) -> Check:
    program, tol = task.program, settings.tol
    settings = replace(settings, tol=min(tol, SOLVE_TOL))
    best = task.solve(settings).with_tree_bound
    if not best.closed(tol):
        return _check(task, claimed, Verdict.UNKNOWN, "Undecided: no point was proved optimal in time.")
    claim = task.assess_claim(claimed, best.dual, best.multipliers)
    if not replace(claim, lower=min(claim.objective, best.objective), floor=claim.floor + best.floor).closed(
        tol
    ):
        excess = task.unit * (claim.objective - best.objective)
        fault = (
            "it is not feasible" if claim.infeasibility > tol else f"its objective is {excess:.2g} too high"
        )
        reason = f"coef is not a solution at all: {fault}. `evidence` is one."
        return _check(task, claimed, Verdict.FAILS, reason, best.x)
    if not settings.deadline.allows(program.design.factoring_seconds(int(np.count_nonzero(best.x)))):
        return _check(task, claimed, Verdict.UNKNOWN, "Undecided: time_limit passed first.")
    verdict, reason, rival = (
        convex_finding(program, best, settings.deadline)
        if task.model.is_convex
        else subset_finding(program, best, settings)
    )
    is_far = norm(claimed - best.x) > 10 * tol**0.5 * max(norm(best.x), 1.0)
    if verdict is Verdict.UNKNOWN and is_far:
        verdict, rival = Verdict.FAILS, claimed
    if rival is not None and norm(rival - best.x) <= 8 * EPS * norm(best.x):  # only the residual has moved
        rival = None
    if verdict is Verdict.FAILS and rival is not None and ties(program, best, rival):
        other = max(best.x, rival, key=lambda x: norm(x - claimed))
        differing = np.flatnonzero(np.abs(other - claimed) > 1e-6 * np.abs(other - claimed).max())
        where = listing(labels(task.data.units.names, differing))
        reason = f"Not unique: `evidence` has the same objective, to within rounding, and differs in {where}."
        return _check(task, claimed, verdict, reason, other)
    if verdict is not Verdict.HOLDS:
        reason = reason or "rounding hides whether a direction in which the fit barely changes is flat"
        return _check(
            task, claimed, Verdict.UNKNOWN, f"coef is optimal, but uniqueness is undecided: {reason}."
        )
    if is_far:
        verdict = Verdict.UNKNOWN if ties(program, best, claimed) else Verdict.FAILS
        reason = "coef is nearly optimal, but far from the only solution, which is `evidence`."
        return _check(task, claimed, verdict, reason, best.x)
    reason = f"Proved: coef is optimal, and no other solution exists, because {reason}."
    check = _check(task, claimed, verdict, f"{reason} This says nothing of the true support.", best.x)
    return replace(check, upper=check.lower)


def _check(task: Task, claimed: Floats, verdict: Verdict, reason: str, x: Floats | None = None) -> Check:
    to_user = task.data.units.to_user
    distance = 0.0 if x is None else float(np.abs(to_user(x - claimed)).max())
    evidence = None if x is None else to_user(x)
    return Check("Uniqueness of the solution", verdict, distance, evidence=evidence, reason=reason)
