"""The optimality conditions on a face under constraints, with the multipliers among the unknowns."""

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import EPS, Floats, norm
from hdcvx.base.deadline import GRACE, Deadline
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.constraints.cones import Cones
from hdcvx.constraints.form import Multipliers
from hdcvx.losses.scaled import ScaledLoss
from hdcvx.program import Program
from hdcvx.solvers.polish.least_squares import model_on_face
from hdcvx.solvers.polish.saddle import solve_saddle
from hdcvx.solvers.polish.tangents import Tangents, tangents

_NEWTON_STEPS = 6
_MOST_FACE_ENTRIES = 20_000_000


def solve_with_cones(
    program: Program, guess: Floats, point: PrimalDual, weight: float, deadline: Deadline
) -> PrimalDual | None:
    """Newton's method for the optimality conditions on the face of `guess`, with what binds at `point`.

    The unknowns are the face's values, the constraints' t, and a bound τ on the residual's norm if that
    is the loss. The residual is one more cone, or for a quadratic model a set of soft rows.
    """
    form, face = program.constraint_set.form, program.penalty.face(guess)
    if program.target.size * face.features.size > _MOST_FACE_ENTRIES:
        return None
    sizes = np.ones(face.slope.size)  # each value is in the units in which it is likely to move
    np.minimum.at(sizes, face.groups, program.penalty.likely_sizes()[face.features] / np.abs(face.loadings))
    face, size, count = face.rescaled(sizes), face.slope.size, form.auxiliary.shape[1]
    loss, rows, columns, target = model_on_face(program, face, guess)
    basis = np.linalg.qr(np.column_stack([columns, target]))[0]  # tall data shrinks to the face's size
    own = _padded(sparse.hstack([form.features @ face.basis(guess.size), form.auxiliary]), 1)
    own_offset = form.offset - form.features @ face.place(np.zeros(size), guess)
    # The residual's cone has the head τ or the radius.
    fit = np.pad(basis.T @ columns, ((1, 0), (0, count + 1)))
    fit_offset = np.concatenate([[loss.radius if loss.is_constraint else 0.0], target @ basis])
    fit[0, -1] = -float(loss.is_norm)
    fit = sparse.csr_array(fit)

    residual, dual = loss.residual(rows.apply(program.design.product(point.x))), rows.from_dual(point.dual)
    w = np.concatenate([face.values(guess), point.multipliers.auxiliary, [norm(residual)]])
    costs = np.concatenate([face.slope, np.zeros(count), [float(loss.is_norm)]])
    curved = sparse.csr_array((0, w.size)) if face.curvature is None else _padded(face.curvature, count + 1)
    slack, z = form.slack(point.x, point.multipliers.auxiliary), point.multipliers.z
    fit_slack = np.concatenate([[w[-1] if loss.is_norm else fit_offset[0]], residual @ basis])
    fit_z = np.concatenate([[1.0 if loss.is_norm else norm(dual)], -dual @ basis])
    is_curved = bool(form.cones.sizes.size) or not (loss.is_quadratic or loss.radius == 0)
    for _ in range(_NEWTON_STEPS if is_curved else 1):
        mine, theirs = tangents(form.cones, slack, z, weight), _loss_tangents(loss, fit_slack, fit_z)
        matrix = sparse.vstack([mine.combinations @ own, theirs.combinations @ fit], format="csr")
        offset = np.concatenate([mine.combinations @ own_offset, theirs.combinations @ fit_offset])
        softness = np.concatenate([mine.softness, theirs.softness])
        start = w, np.concatenate([mine.start, theirs.start])
        least = np.repeat([0.0, 1.0], [mine.start.size, theirs.start.size])
        w, forces = solve_saddle(matrix, (curved.T @ curved, softness), (-costs, offset), start, least)
        if not (np.abs(w).max() < 1e50 and np.abs(forces).max(initial=0.0) < 1e50):
            return None
        z, fit_z = (
            forces[: mine.start.size] @ mine.combinations,
            forces[mine.start.size :] @ theirs.combinations,
        )
        slack, fit_slack = own_offset - own @ w, fit_offset - fit @ w
        if np.abs(w - start[0]).max() <= 1e3 * EPS * np.abs(w).max() or deadline.delayed(GRACE).expired:
            break
    x, found = settled(program, face.place(w[:size], guess)), -basis @ fit_z[1:]
    if theirs.start.size and not theirs.softness.any():  # an exact fit leaves the rest of the dual point free
        found += dual - basis @ (dual @ basis)
    return assess(program, x, found if loss is program.loss else None, Multipliers(z, w[size:-1]))


def _padded(matrix: sparse.sparray, columns: int) -> sparse.csr_array:
    return sparse.hstack([matrix, sparse.csr_array((matrix.shape[0], columns))], format="csr")


def _loss_tangents(loss: ScaledLoss, slack: Floats, z: Floats) -> Tangents:
    if loss.is_quadratic or loss.radius == 0:
        rows = sparse.eye_array(slack.size, format="csr")[1:]
        return Tangents(rows, np.full(slack.size - 1, float(loss.is_quadratic)), z[1:])
    return tangents(Cones(0, 0, np.array([slack.size])), slack, z)


def settled(program: Program, x: Floats) -> Floats:
    """x within its bounds, and exactly at zero or at a bound wherever only rounding keeps it off."""
    bounds, penalty = program.constraint_set.bounds, program.penalty
    # Without a penalty, the whole objective may be as small as what this changes.
    noise = (16 if penalty.level else 0.25) * rounding_of(float(np.abs(x).sum())) * penalty.likely_sizes()
    for limit in (0.0, bounds.lower.limits, bounds.upper.limits):
        x = np.where(np.abs(x - limit) <= noise, limit, x)
    return program.penalty.project(x.clip(bounds.lower.limits, bounds.upper.limits))
