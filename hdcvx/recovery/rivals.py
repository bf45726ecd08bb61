"""The search for a second solution, given a first."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import EPS, Floats, Indices, norm
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.program import Problem, Program
from hdcvx.recovery.constrained_set import within_constraints
from hdcvx.recovery.dual_point import DualPoint, dual_from_residual, fits_exactly, stationarity_error
from hdcvx.recovery.flat_directions import second_point
from hdcvx.recovery.multipliers import widest_multipliers
from hdcvx.recovery.oracle import SOLVE_TOL
from hdcvx.solvers.solution import Settings
from hdcvx.subset.cardinality import SubsetProgram
from hdcvx.subset.route import solve_sizes

_SAME_PENALTY = 1e-9


class Finding(NamedTuple):
    """Whether a solution is the only one, why, and a candidate for another, in the solvers' units."""

    verdict: Verdict
    reason: str = ""
    rival: Floats | None = None


_NO_SOLUTION_SET = Finding(Verdict.UNKNOWN, "the norm does not describe its solution set")


def ties(program: Problem, best: PrimalDual, x: Floats) -> bool:
    """Whether x is as feasible and as good as the best point, to within rounding."""
    other = assess(program, x, best.dual, best.multipliers)
    if not program.loss.is_constraint and (level := program.penalty.level) is not None:
        # The penalty may be too small to show in the objective. Solutions share it unless their fits differ.
        own, rival = program.penalty.value(best.x), program.penalty.value(x)
        saved = max(best.residual_norm - other.residual_norm, 0.0) if program.loss.is_norm else 0.0
        if rival - saved > own * (1 + _SAME_PENALTY) + level * rounding_of(0.0):
            return False
    is_feasible = other.infeasibility <= best.infeasibility + 8 * rounding_of(float(np.abs(x).sum()))
    return is_feasible and other.objective <= best.objective * (1 + 16 * EPS) + 2 * (best.floor + other.floor)


def convex_finding(program: Program, best: PrimalDual, deadline: Deadline) -> Finding:
    x, loss, penalty = best.x, program.loss, program.penalty
    if not (loss.is_radial or loss.is_strictly_convex):  # even a ridge term leaves the intercept free
        return Finding(Verdict.UNKNOWN, "the loss is not known to be strictly convex")
    if penalty.has_ridge:
        return Finding(Verdict.HOLDS, "the ridge term makes the objective strictly convex")
    if not penalty.has_faces:
        return _NO_SOLUTION_SET
    if program.constraints is not None:
        if not best.scale:  # the bound rests on the zero dual point, and the one that was found says nothing
            form = program.constraints.form
            best = replace(
                best,
                dual=0 * best.dual,
                multipliers=replace(best.multipliers or form.no_multipliers(), z=0 * form.offset),
            )
        return tied_finding(
            program, best, widest_multipliers(program, best, penalty.outside(x != 0), deadline)
        )
    if loss.is_constraint and not penalty.value(x) and penalty.weightless.size:
        room = loss.radius - best.residual_norm
        if room > rounding_of(float(np.abs(x).sum())):
            return Finding(Verdict.FAILS, rival=x + room / 2 * (np.arange(x.size) == penalty.weightless[0]))
    if fits_exactly(program, x):
        u = best.scale * best.dual
        error = stationarity_error(program, x, u, (norm(x) or 1.0) / (norm(u) or 1.0))
    else:
        u, error = dual_from_residual(program, x)
    return tied_finding(program, best, DualPoint.of(program, u, error))


def tied_finding(program: Program, best: PrimalDual, dual: DualPoint) -> Finding:
    """Search the points that an optimal dual point allows. A rival is a candidate, still to be checked."""
    x, loss, penalty, u = best.x, program.loss, program.penalty, dual.u
    tied, error = penalty.solution_set(x, dual.correlation, dual.errors), float(dual.errors.max())
    if tied is None:
        return _NO_SOLUTION_SET
    columns = tied.face.merge(program.columns(tied.face.features))
    if loss.is_constraint and loss.radius:
        has_room = best.residual_norm < (1 - 1e-6) * loss.radius or norm(u) <= error + 1e-7
        if not penalty.value(x) or (has_room and program.constraints is not None):
            columns = 0 * columns  # the noise does not bind, so solutions may differ in their fit
    if program.constraints is not None:
        tied, held = within_constraints(tied, program.constraints.form, best, dual.multipliers.z)
        columns = np.vstack([columns, held])
    values, walls, floors = tied.face.values(x), tied.walls, tied.floors
    if loss.is_norm and norm(u) + error >= 1 - SOLVE_TOL:
        # ‖r‖ is linear along u, so the residual's length is one more unknown.
        columns = np.column_stack([columns, np.pad(u, (0, len(columns) - u.size))])
        values, floors = np.append(values, best.residual_norm), np.append(floors, 0.0)
        walls = sparse.block_diag([walls, sparse.eye_array(1)], format="csr")
    verdict, moved = second_point(columns, values, walls, floors, 4 * error)
    if verdict and tied.error and tied.error * ColumnSpace(columns).amplification > 0.1:
        return Finding(Verdict.UNKNOWN)
    if verdict:
        return Finding(verdict, "the features that the dual point leaves free cannot move and keep the fit")
    rival = penalty.project(tied.face.place(moved[: tied.face.slope.size], x))
    if program.constraints is None:
        return Finding(verdict, rival=rival)
    for share in (1.0, 0.1, 0.01, 0.001):  # the constraints that were left out may allow a shorter step
        if ties(program, best, nearer := x + share * (rival - x)):
            return Finding(verdict, rival=nearer)
    return Finding(Verdict.UNKNOWN, "the fit allows other points, and the constraints may or may not")


def subset_finding(program: SubsetProgram, best: PrimalDual, settings: Settings) -> Finding:
    """Another best subset either keeps all the features of this one, or does as well without one of them."""
    penalty, everything = program.penalty, np.arange(best.x.size)
    if program.constraints is not None:
        return Finding(Verdict.UNKNOWN, "best subset under constraints is not covered")
    chosen = penalty.optional & (best.x != 0)
    has_room = np.count_nonzero(chosen) < penalty.places  # then no limit binds, and any feature may join
    keeping = _least_squares_finding(program, best, np.flatnonzero(chosen | ~penalty.optional | has_room))
    if keeping.rival is not None and ties(program, best, keeping.rival) and keeping.verdict is Verdict.FAILS:
        return keeping
    if has_room and keeping.verdict:
        return keeping
    is_proved = bool(keeping.verdict)
    for j in np.flatnonzero(chosen):
        rival, others = np.zeros(best.x.size), np.delete(everything, j)
        lower = assess(program, rival, best.dual).objective
        if others.size:
            pair = next(solve_sizes([program.restrict(others)], settings))[0].with_tree_bound
            rival[others], lower = pair.x, pair.lower
        if ties(program, best, rival):
            return Finding(Verdict.FAILS, rival=rival)
        is_proved &= lower > best.objective + 4 * best.floor
    if is_proved:
        return Finding(Verdict.HOLDS, "by a tree search's own bounds, losing any of its features costs more")
    return Finding(Verdict.UNKNOWN, "no other subset was found to tie, but not all were ruled out")


def _least_squares_finding(program: SubsetProgram, best: PrimalDual, features: Indices) -> Finding:
    """For the same program on some features, with no limit on the non-zeros."""
    if not features.size:
        return Finding(Verdict.HOLDS, "no feature may be used")
    part = program.restrict(features).on(np.ones(features.size, bool))
    found = convex_finding(part, replace(best, x=best.x[features]), Deadline())
    if found.rival is None:
        return found
    rival = np.zeros(best.x.size)
    rival[features] = found.rival
    return found._replace(rival=rival)
