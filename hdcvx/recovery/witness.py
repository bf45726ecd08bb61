"""`hd.witness`: the primal-dual witness."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask, descending, norm
from hdcvx.base.display import labels, listing
from hdcvx.base.errors import InfeasibleError, warn
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.features import feature_indices
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.rigorous import raw_problem
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.model import Model
from hdcvx.program import Program
from hdcvx.recovery.dual_point import DualPoint, dual_from_residual, face_space, fits_exactly
from hdcvx.recovery.flat_directions import is_independent
from hdcvx.recovery.margin_program import widest_dual
from hdcvx.recovery.multipliers import widest_multipliers
from hdcvx.recovery.oracle import SOLVE_TOL, Oracle, solve_oracle
from hdcvx.recovery.rigorous_witness import made_rigorous
from hdcvx.recovery.rivals import tied_finding
from hdcvx.recovery.witness_result import CHOSEN, DEPENDENT, NOT_ALONE, STRICT, TIE, VIOLATED, Witness
from hdcvx.solvers.engine import solve_program
from hdcvx.solvers.feasibility import spanning_features
from hdcvx.solvers.solution import Settings

__all__ = ["Witness", "witness"]


def witness(
    model: Model,
    X: Any,
    y: Any,
    support: Any,
    *,
    solver: str = "auto",
    sample_weight: Any = None,
    sample_counts: Any = None,
    time_limit: float | None = None,
    rigorous: bool = False,
) -> Witness:
    """Decide whether a model's solution is unique and lies inside a support.

    The model is solved on the support alone, and the features outside are checked for strict dual
    feasibility. Where an exact fit or constraints leave a choice of dual point, the best one is taken.

    Args:
        model: Any convex model.
        X: The design.
        y: The response.
        support: Positions, names, a boolean mask, or a `Fit`. Unpenalised features are always added,
            and so is the rest of any group.
        solver: The solver of the oracle subproblem, as for `solve`.
        sample_weight: As for `solve`.
        sample_counts: As for `solve`.
        time_limit: Seconds, after which the verdict may be `"unknown"`.
        rigorous: Whether to account for all rounding, so that the verdict is a theorem about the inputs.

    Raises:
        InfeasibleError: If no coefficients at all are feasible.
    """
    settings = read_settings(model, solver, SOLVE_TOL, time_limit)
    per_row = PerRow(sample_weight, sample_counts)
    task = Task.of(model, X, y, per_row)
    features = feature_indices(support, task.data.units.names, task.program.correlation.size, "support")
    problem = raw_problem(task, X, y, per_row) if rigorous else None
    found = _witness_of(task, features, settings)
    if problem is None or math.isnan(found.margin):
        return found
    return made_rigorous(found, task, problem, settings.deadline)


def _witness_of(task: Task, features: Indices, settings: Settings) -> Witness:
    program, penalty = task.program, task.program.penalty
    if not task.model.is_convex:
        raise TypeError(
            f"model must be convex to have a witness, not {task.model}. Use hd.certify or hd.unique."
        )
    if not penalty.level:
        raise ValueError("lam must be positive for a witness, since z is divided by it. Use hd.unique.")
    support = np.union1d(penalty.whole_blocks(features), penalty.weightless)
    outside = np.ones(penalty.weights.size, dtype=bool)
    outside[support] = False
    if (forced := np.flatnonzero(outside & (penalty.project(np.zeros(outside.size)) != 0))).size:
        cause = f"The bounds keep {listing(labels(task.data.units.names, forced))} away from zero."
        return _infeasible(task, support, settings, cause, forced)
    if not settings.deadline.allows(program.design.factoring_seconds(support.size)):
        warn(statement := "Nothing is proved: time_limit passed first.")
        blank = _infeasible(task, support, settings, "")
        return replace(blank, verdict=Verdict.UNKNOWN, margin=math.nan, statement=statement)
    try:
        with task.proofs_in_user_units():
            oracle = solve_oracle(program, support, settings)
    except InfeasibleError:
        _require_feasible(task, settings)
        return _infeasible(task, support, settings, "No coefficients on it are feasible.")
    dual, notes = _dual_point(program, oracle, outside, settings), []
    for kind, added in (
        ("Unpenalised features", np.setdiff1d(penalty.weightless, features)),
        ("The other features of its groups", np.setdiff1d(penalty.whole_blocks(features), features)),
    ):
        if added.size:
            notes.append(
                f"{kind} count as part of the support: {listing(labels(task.data.units.names, added))}."
            )
    found = _described(task, oracle, dual, outside, *_verdict(program, oracle, dual, outside, settings))
    if program.constraints is None and dual.shortfall > 1e-6 and found:
        notes.append("The search stopped at a strict dual point. The best one may have a larger margin.")
    if program.constraints is not None:
        notes += [*program.constraints.notes(dual.multipliers), CHOSEN]
        found = replace(found, multipliers=program.constraints.report(dual.multipliers, task.unit))
    return replace(found, notes=tuple(notes))


def _require_feasible(task: Task, settings: Settings) -> None:
    """Raise if no other support would do either."""
    if task.program.constraints is None:
        spanning_features(task.program, settings)
    else:
        task.solve(replace(settings, solver="auto", tol=1e-3))


def _dual_point(program: Program, oracle: Oracle, outside: Mask, settings: Settings) -> DualPoint:
    x, support = oracle.pair.x, oracle.support
    if not (program.loss.has_model and program.penalty.has_faces):  # nothing is known of its error
        pair = assess(program, x, oracle.pair.dual, oracle.pair.multipliers)
        return DualPoint(
            pair.dual, pair.correlation, np.zeros(x.size), math.inf, multipliers=pair.multipliers
        )
    if program.constraints is not None:
        return widest_multipliers(program, oracle.pair, outside, settings.deadline)
    if fits_exactly(program, x):
        # A coefficient that is only rounding must not pin its feature's z to a sign.
        noise = rounding_of(float(np.abs(x).sum())) * max(face_space(program, x)[1].amplification, 1.0)
        return widest_dual(
            program, np.where(np.abs(x) > min(noise, SOLVE_TOL / 100), x, 0.0), settings.deadline
        )
    if not support.size:
        return DualPoint.of(program, oracle.pair.dual, rounding_of(0.0) * norm(oracle.pair.dual))
    return DualPoint.of(program, *dual_from_residual(program.restrict(support), x[support]))


def _margin(program: Program, oracle: Oracle, dual: DualPoint, outside: Mask, side: int) -> float:
    """The margin at its least (side −1), as computed (0), or at its most (1)."""
    sizes = program.penalty.sizes(dual.correlation, -side * dual.errors)
    return program.penalty.margin(oracle.pair.x, sizes, outside)


def _verdict(
    program: Program, oracle: Oracle, dual: DualPoint, outside: Mask, settings: Settings
) -> tuple[Verdict, str]:
    pair = oracle.pair
    least, most = (_margin(program, oracle, dual, outside, side) for side in (-1, 1))
    if not pair.closed(SOLVE_TOL):
        failure = f"{oracle.solver} did not solve the oracle subproblem"
        warn(
            statement
            := f"Nothing is proved: {'time_limit passed first' if settings.deadline.expired else failure}."
        )
        return Verdict.UNKNOWN, statement
    misses = pair.residual_norm > 100 * rounding_of(float(np.abs(pair.x).sum()))
    if misses and program.loss.radius == 0 and program.constraints is None:
        return Verdict.UNKNOWN, "Nothing is proved: the support fits y nearly, but not exactly."
    has_means = program.loss.has_model and program.penalty.has_faces and not math.isnan(least)
    if has_means and least > 0:
        reason = _why_not_unique(program, oracle, dual)
        return (Verdict.UNKNOWN, NOT_ALONE.format(reason)) if reason else (Verdict.HOLDS, STRICT)
    if has_means and most + dual.shortfall < 0:
        return Verdict.FAILS, VIOLATED
    if (program.constraints is not None or not has_means) and _is_beaten(program, pair, settings):
        return Verdict.FAILS, f"{VIOLATED} A feasible point that leaves it has a smaller objective."
    if not has_means:
        return (
            Verdict.UNKNOWN,
            "Nothing is proved: that needs a loss with a curvature, and a norm with faces and a margin.",
        )
    if most < 0 and dual.shortfall > 1e-6:
        return Verdict.UNKNOWN, "Nothing is proved: the dual point found is not feasible, but another may be."
    return Verdict.UNKNOWN, TIE


def _is_beaten(program: Program, oracle: PrimalDual, settings: Settings) -> bool:
    best = solve_program(program, replace(settings, solver="auto", start=oracle.x)).pair
    slack = 4 * (oracle.floor + best.floor) + 100 * best.infeasibility * oracle.objective
    return best.infeasibility <= SOLVE_TOL and best.objective < min(oracle.lower, oracle.objective) - slack


def _described(
    task: Task, oracle: Oracle, dual: DualPoint, outside: Mask, verdict: Verdict, statement: str
) -> Witness:
    program, penalty, x = task.program, task.program.penalty, oracle.pair.x
    least, value, most = (_margin(program, oracle, dual, outside, side) for side in (-1, 0, 1))
    most += dual.shortfall if program.constraints is None else 0.0
    middle, low = (penalty.sizes(dual.correlation, error) for error in (0.0, -dual.errors))
    scale = penalty.inverse_weights / penalty.level
    z = np.where(outside, dual.correlation * scale, penalty.subgradient(x, dual.correlation))
    noise = program.design.correlate(_unexplained(program, oracle, dual.u)) * scale * outside + 0.0
    coef = task.data.units.to_user(x)
    return Witness(
        verdict=verdict,
        margin=value,
        rounding=max(value - least, most - value) if math.isfinite(value) else 0.0,
        z=z,
        incoherence_part=z - noise,
        noise_part=noise,
        coef=coef,
        intercept=task.data.intercept(coef, own=oracle.pair.intercept),
        dual=task.user_dual(dual.u),
        support=oracle.support,
        closest=descending(middle, outside),
        violators=descending(low, penalty.violators(x, low, outside))
        if verdict is Verdict.FAILS
        else NO_INDICES,
        feature_names=task.data.units.names,
        model=task.model,
        solver=oracle.solver,
        statement=statement,
    )


def _unexplained(program: Program, oracle: Oracle, u: Floats) -> Floats:
    """The part of u that is orthogonal to the support's columns, in the metric of the loss's curvature."""
    if program.loss.is_radial or not program.loss.is_smooth:
        return oracle.space.project_out(u)
    rows = program.loss.quadratic_model(program.design.product(oracle.pair.x))[1]
    return rows.to_dual(ColumnSpace(rows.apply(oracle.space.columns)).project_out(rows.from_dual(u)))


def _why_not_unique(program: Program, oracle: Oracle, dual: DualPoint) -> str:
    """Why the oracle subproblem may have several solutions, or nothing if it cannot."""
    loss, penalty, x = program.loss, program.penalty, oracle.pair.x
    if not (loss.is_radial or loss.is_strictly_convex):
        return "the loss is not known to be strictly convex"
    if penalty.has_ridge:
        return ""
    is_constrained = program.constraints is not None
    if loss.is_constraint and loss.radius and not dual.u.any() and penalty.weightless.size:
        return "the noise leaves the unpenalised features room to move"
    if loss.is_norm and not is_constrained:
        face, space = face_space(program, x)
        is_exact = fits_exactly(program, x)
        spare = 1 - norm(space.lift(face.slope)) if is_exact else norm(oracle.space.project_out(dual.u))
        if spare <= SOLVE_TOL + dual.errors.max():
            return "the residual can shrink or grow at no cost"
    if is_independent(oracle.space) and (loss.is_strictly_convex or not is_constrained):
        return ""
    if penalty.is_separable and not (penalty.has_bounds or is_constrained):
        return DEPENDENT
    # Bounds, clusters and constraints leave fewer ways to move than there are columns.
    if tied_finding(program, oracle.pair, dual).verdict:
        return ""
    return DEPENDENT if not is_independent(oracle.space) else "the residual may not be unique"


def _infeasible(
    task: Task, support: Indices, settings: Settings, cause: str, forced: Indices = NO_INDICES
) -> Witness:
    n, d = task.program.design.shape
    return Witness(
        verdict=Verdict.FAILS,
        margin=-math.inf,
        rounding=0.0,
        z=np.full(d, np.nan),
        incoherence_part=np.full(d, np.nan),
        noise_part=np.full(d, np.nan),
        coef=np.full(d, np.nan),
        intercept=math.nan,
        dual=np.full(n, np.nan),
        support=support,
        closest=NO_INDICES,
        violators=forced,
        feature_names=task.data.units.names,
        model=task.model,
        solver="native" if settings.is_native else settings.solver,
        statement=f"{VIOLATED} {cause}",
    )
