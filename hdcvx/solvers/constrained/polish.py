"""Exact zeros and exact constraints: guess the pattern and what binds, solve on that, and certify again."""

from contextlib import suppress

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import EPS, Floats, norm
from hdcvx.base.deadline import OutOfTime, check_time
from hdcvx.base.interrupts import interruptible
from hdcvx.certificates.gap import Bound, assess, rounding_of
from hdcvx.constraints.cones import Cones
from hdcvx.constraints.form import Multipliers
from hdcvx.data.factorisations import orthonormal_basis
from hdcvx.models.losses import Ball, Squared
from hdcvx.models.program import Program
from hdcvx.penalties.penalty import Face, Penalty
from hdcvx.solvers.constrained.point import Point, constraints_of, reach
from hdcvx.solvers.constrained.saddle import solve_saddle
from hdcvx.solvers.constrained.tangents import Tangents, tangents
from hdcvx.solvers.solution import Settings

_CORRECTIONS = 5
_NEWTON_STEPS = 6
_MOST_FACE_ENTRIES = 20_000_000
_QUICK_FACE_ENTRIES = 100_000  # worth polishing once even when the time is up


def polish(program: Program, rough: Bound, settings: Settings, persist: bool = True) -> Bound:
    """The best point with an exact pattern near a rough one. Without `persist`, only the first guess."""
    exact, penalty = min(settings.tol, 1e-11), program.penalty
    kinks = penalty.value(rough.x)
    natural = float(rough.x @ rough.x) / kinks if kinks else 1.0
    steps = (1.0, natural, 1e-3 * natural, 1e3 * natural, 1e-6 * natural) if persist else (0.0,)
    is_large = rough.dual.size * np.count_nonzero(rough.x) > _QUICK_FACE_ENTRIES
    best: Bound | None = None
    for step in steps:
        point = rough
        for _ in range(_CORRECTIONS if persist else 1):
            if settings.deadline.expired and (best is not None or is_large):
                break
            guess = penalty.proximal_step(point.x, point.correlation, step)
            start, solved = Point(point.x, point.dual, point.multipliers), None
            with suppress(OutOfTime):
                solved = solve_on_face(program, guess, start, step or 1.0)
            if solved is None:
                break
            previous, point = point, assess(program, *solved)
            best = point if best is None or point.error < best.error else best
            if best.closed(exact):
                return best
            if np.allclose(point.x, previous.x, rtol=1e-13, atol=0) or not point.error < 1e6:
                break
        if best is not None and best.closed(settings.tol / 10):
            return best
    if best is not None and (best.closed(settings.tol) or best.error <= rough.error):
        return best
    for step in steps[: 1 if settings.deadline.expired else None]:
        # The face's equations would not solve, but its zeros may still be had
        zeroed = np.where(penalty.proximal_step(rough.x, rough.correlation, step), rough.x, 0.0)
        if (bound := assess(program, zeroed, rough.dual, rough.multipliers)).closed(settings.tol):
            return bound
    return rough


def solve_on_face(program: Program, guess: Floats, point: Point, weight: float) -> Point | None:
    """Newton's method for the optimality conditions on the face of `guess`, with what binds at `point`.

    The unknowns are the face's values, the constraints' t, and a bound τ on the residual's norm if that
    is the loss. The residual is one more cone, or for the squared loss a set of soft rows.
    """
    form, face, loss = constraints_of(program).form, _scaled_face(program.penalty, guess), program.loss
    if program.target.size * face.features.size > _MOST_FACE_ENTRIES:
        return None
    size, count = face.slope.size, form.auxiliary.shape[1]
    fixed = face.place(np.zeros(size), guess)
    columns, target = face.merge(program.design.columns(face.features)), program.residual(fixed)
    basis = orthonormal_basis(np.column_stack([columns, target]))  # tall data shrinks to the face's size
    spread = sparse.csc_array((face.loadings, (face.features, face.groups)), shape=(guess.size, size))
    own = _padded(sparse.hstack([form.features @ spread, form.auxiliary]), 1)
    own_offset = form.offset - form.features @ fixed
    # The residual's cone has the head τ or the radius.
    fit = sparse.vstack(
        [sparse.csr_array((1, size)), interruptible(lambda: basis.T @ columns, basis.size * size)]
    )
    fit, fit_offset = _padded(fit, count + 1).tolil(), np.concatenate([[0.0], target @ basis])
    is_root = not isinstance(loss, Squared | Ball)
    fit[0, -1], fit_offset[0] = -float(is_root), loss.radius if isinstance(loss, Ball) else 0.0
    fit = fit.tocsr()

    residual = program.residual(point.x)
    values = face.merge(guess[face.features]) / face.merge(face.loadings)
    w = np.concatenate([values, point.multipliers.auxiliary, [norm(residual)]])
    costs = np.concatenate([face.slope, np.zeros(count), [float(is_root)]])
    curvature = np.zeros(w.size)
    curvature[:size] = 0.0 if face.curvature is None else face.curvature
    slack, z = form.slack(point.x, point.multipliers.auxiliary), point.multipliers.z
    fit_slack = np.concatenate([[w[-1] if is_root else fit_offset[0]], residual @ basis])
    fit_z = np.concatenate([[1.0 if is_root else norm(point.dual)], -point.dual @ basis])
    is_curved = bool(form.cones.sizes.size) or not (isinstance(loss, Squared) or loss == Ball(0.0))
    for _ in range(_NEWTON_STEPS if is_curved else 1):
        check_time()
        mine, theirs = tangents(form.cones, slack, z, weight), _loss_tangents(program, fit_slack, fit_z)
        matrix = sparse.vstack([mine.combinations @ own, theirs.combinations @ fit], format="csr")
        offset = np.concatenate([mine.combinations @ own_offset, theirs.combinations @ fit_offset])
        softness = np.concatenate([mine.softness, theirs.softness])
        start = w, np.concatenate([mine.start, theirs.start])
        least = np.repeat([0.0, 1.0], [mine.start.size, theirs.start.size])
        w, forces = solve_saddle(matrix, (curvature, softness), (-costs, offset), start, least)
        if not (np.abs(w).max() < 1e50 and np.abs(forces).max(initial=0.0) < 1e50):
            return None
        z, fit_z = (
            forces[: mine.start.size] @ mine.combinations,
            forces[mine.start.size :] @ theirs.combinations,
        )
        slack, fit_slack = own_offset - own @ w, fit_offset - fit @ w
        if np.abs(w - start[0]).max() <= 1e3 * EPS * np.abs(w).max():
            break
    dual = -basis @ fit_z[1:]
    if theirs.start.size and not theirs.softness.any():  # an exact fit leaves the rest of the dual point free
        dual += point.dual - basis @ (point.dual @ basis)
    x = settled(program, face.place(w[:size], guess))
    return Point(x, dual, Multipliers(z, w[size:-1]))


def _scaled_face(penalty: Penalty, x: Floats) -> Face:
    """The face of x, with each value in the units in which it is likely to move."""
    face = penalty.face(x)
    sizes = np.ones(face.slope.size)
    np.minimum.at(sizes, face.groups, reach(penalty)[face.features] / np.abs(face.loadings))
    curvature = None if face.curvature is None else face.curvature * sizes**2
    return Face(face.features, face.groups, face.loadings * sizes[face.groups], face.slope * sizes, curvature)


def _padded(matrix: sparse.sparray, columns: int) -> sparse.csr_array:
    return sparse.hstack([matrix, sparse.csr_array((matrix.shape[0], columns))], format="csr")


def _loss_tangents(program: Program, slack: Floats, z: Floats) -> Tangents:
    is_squared = isinstance(program.loss, Squared)
    if is_squared or program.loss == Ball(0.0):
        rows = sparse.eye_array(slack.size, format="csr")[1:]
        return Tangents(rows, np.full(slack.size - 1, float(is_squared)), z[1:])
    return tangents(Cones(0, 0, np.array([slack.size])), slack, z)


def settled(program: Program, x: Floats) -> Floats:
    """x within its bounds, and exactly at zero or at a bound wherever only rounding keeps it off."""
    bounds, penalty = constraints_of(program).bounds, program.penalty
    # Without a penalty, the whole objective may be as small as what this changes.
    noise = (16 if penalty.level else 0.25) * rounding_of(float(np.abs(x).sum())) * reach(penalty)
    for rest in (0.0, bounds.lower.limits, bounds.upper.limits):
        x = np.where(np.abs(x - rest) <= noise, rest, x)
    return program.penalty.project(x.clip(bounds.lower.limits, bounds.upper.limits))
