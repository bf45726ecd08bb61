"""The dual point that goes with a solution, and how far rounding may have moved it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, NO_INDICES, Floats, Indices, norm
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.penalties.face import Face
from hdcvx.program import Program
from hdcvx.solvers.polish.least_squares import model_on_face

_EXACT = 1e3  # times the rounding in a residual: below it, the residual has no direction


@dataclass(frozen=True)
class DualPoint:
    """A dual point u, in the solvers' units.

    Attributes:
        correlation: A'u, less the force of any constraints.
        errors: An estimate, on the safe side, of each correlation's distance from its exact value.
        shortfall: Where u is not unique, by how much another choice might raise the margin.
        binding: The features that stop it doing more.
        multipliers: Those of the constraints, if there are any.
    """

    u: Floats
    correlation: Floats
    errors: Floats
    shortfall: float = 0.0
    binding: Indices = field(default_factory=NO_INDICES.copy)
    multipliers: Any = None

    @classmethod
    def of(cls, program: Program, u: Floats, error: float) -> "DualPoint":
        design = program.design
        return cls(u, design.correlate(u), (error + design.rounding * norm(u)) * design.norms)


def face_space(program: Program, x: Floats) -> tuple[Face, ColumnSpace]:
    face = program.penalty.face(x)
    return face, ColumnSpace(face.merge(program.columns(face.features)))


def fits_exactly(program: Program, x: Floats) -> bool:
    """Whether the residual leaves the dual point open."""
    if program.loss.is_norm:
        return norm(program.residual(x)) <= _EXACT * rounding_of(float(np.abs(x).sum()))
    return program.loss.radius == 0


def dual_from_residual(program: Program, x: Floats) -> tuple[Floats, float]:
    """u = r/μ, and an estimate of its distance from the program's exact dual solution."""
    loss, residual = program.loss, program.residual(x)
    rounding = rounding_of(float(np.abs(x).sum()))
    if loss.is_smooth:
        stiffness = loss.quadratic_model(program.design.product(x))[1].norm ** 2
        return residual, max(stiffness, 1.0) * rounding + stationarity_error(program, x, residual, 1.0)
    value = program.penalty.value(x)
    if loss.is_constraint and not value:
        return np.zeros_like(residual), 0.0
    fitted = program.target - residual
    multiplier = norm(residual) if loss.is_norm else float(residual @ fitted) / value
    if not multiplier > 0:
        return np.zeros_like(residual), 1 / EPS
    u = residual / multiplier
    # μ is set by a right triangle, and the shorter the side that it scales, the less sharply.
    across = face_space(program, x)[1].project_out(u)
    side = norm(u - across) if loss.is_constraint else norm(across)
    error = stationarity_error(program, x, u, multiplier) + rounding / multiplier
    if loss.is_constraint:
        error += abs(norm(residual) - loss.radius) / multiplier
    if side <= error and loss.is_norm:  # u lies in the face's span, which then fixes it
        return u, 2 * error
    return u, error * (norm(u) / max(side, EPS * norm(u))) ** 2


def stationarity_error(program: Program, x: Floats, u: Floats, step: float) -> float:
    """How far u must move to meet the optimality conditions at x. `step` is a fair ratio of x to u."""
    penalty, correlation = program.penalty, program.design.correlate(u)
    face = penalty.face(x)
    unsettled = norm(penalty.proximal_step(x, correlation, step) - x) / step
    return (
        2
        * amplification(program, x)
        * (norm(face.stationarity(x, correlation)) + unsettled + 4 * EPS * norm(u))
    )


def amplification(program: Program, x: Floats) -> float:
    """By how much a misfit in the optimality conditions on the face of x can move the dual point."""
    face, penalty = program.penalty.face(x), program.penalty
    _, rows, columns, _ = model_on_face(program, face, x)
    if face.curvature is not None and not penalty.has_ridge:
        columns = np.vstack([columns, face.curvature.toarray()])
    space = ColumnSpace(columns)
    factor = max(space.amplification, 1.0)
    if penalty.has_ridge and face.slope.size:  # whose face may be too large for extra rows
        by_ridge = float(penalty.ridge[face.features].min(initial=1.0) or 1.0) ** -0.5
        factor = min(factor, by_ridge) if space.rank == face.slope.size else by_ridge
    return rows.norm * factor
