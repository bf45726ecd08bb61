"""The optimality conditions on a face, without constraints, as a least-squares problem."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, norm
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.losses.scaled import RowMap
from hdcvx.penalties.face import Face
from hdcvx.program import Program

EXACT = 1e-11  # a gap so small that the pattern is taken to be the right one
_MOST_FACE_ENTRIES = 50_000_000
_NEARLY_EXACT = 1e-7


@dataclass(frozen=True)
class FaceSolution:
    """The point that meets the optimality conditions on a face, if the face is the right one.

    Attributes:
        duals: Candidates. An exact fit does not determine the dual point, and then there are two.
        multiplier: The μ that the loss asks for here. Infinite if the face is too large for any.
        unexplained: The norm of the target's part outside the face's span, or 0 if that is rounding.
        noise: The error that rounding can cause in a coefficient.
    """

    x: Floats
    duals: tuple[Floats, ...]
    multiplier: float
    unexplained: float
    noise: float


def solve_on_face(program: Program, x: Floats, dual: Floats, misfit: float = math.inf) -> FaceSolution | None:
    """Solve B'u = slope, r = μ·u, on the face of x, moving x and the dual point no more than that needs.

    A loss that is not radial is replaced by its quadratic model at x, so this is then one Newton step.
    None means that the face is too large to factorise. If no point of it comes within `misfit` of being
    feasible, x is left as it is, without duals.
    """
    face, n = program.penalty.face(x), dual.size
    extra = 0 if face.curvature is None else face.curvature.shape[0]
    if (n + extra) * face.features.size > _MOST_FACE_ENTRIES:
        return None
    loss, _, columns, target = model_on_face(program, face, x)
    values, lengths = face.values(x), np.ones(1)
    if face.curvature is not None:  # it is least squares on extra rows
        curved = face.curvature.toarray()
        columns, lengths = np.vstack([columns, curved]), np.sqrt(1 + (curved**2).sum(axis=0))
        target, dual = np.pad(target, (0, extra)), np.concatenate([dual, -curved @ values])
    space = ColumnSpace(columns if face.curvature is None else columns / lengths)
    rounding = rounding_of(float(np.abs(values).sum()))
    orthogonal = space.project_out(target)
    unexplained = norm(orthogonal) if norm(orthogonal) > rounding else 0.0
    if loss.infeasibility(unexplained) > misfit:
        return FaceSolution(x, (), 0.0, unexplained, 0.0)
    along = space.lift(face.slope / lengths)
    multiplier = loss.multiplier(unexplained, norm(along))
    if math.isinf(multiplier):
        if along.any():
            return FaceSolution(x, (), multiplier, unexplained, 0.0)
        duals: tuple[Floats, ...] = (along,)
    elif unexplained and multiplier:
        duals = (along + orthogonal / multiplier,)
        if unexplained < _NEARLY_EXACT:  # what is left may be too small to matter, and still steer the dual
            duals += (along + space.project_out(dual),)
    else:
        duals = (along + space.project_out(dual), along)
    shrinkage = multiplier * along if along.any() else 0.0
    values = values + space.solve(target - columns @ values - shrinkage) / lengths
    solved = program.penalty.project(face.place(values, x))
    noise = rounding * max(space.amplification, 1.0)
    duals = tuple(u[:n] for u in duals) if loss is program.loss else (program.residual(solved),)
    return FaceSolution(solved, duals, multiplier, unexplained, noise)


def model_on_face(program: Program, face: Face, x: Floats) -> tuple[Any, RowMap, Floats, Floats]:
    """The loss's quadratic model at x, its map of the rows, and the face's columns and target in it."""
    columns = face.merge(program.columns(face.features))
    fixed = program.design.product(face.place(np.zeros(face.slope.size), x))
    loss, rows = program.loss.quadratic_model(fixed + columns @ face.values(x))
    return loss, rows, rows.apply(columns), loss.residual(rows.apply(fixed))


def certified(program: Program, solution: FaceSolution, tol: float) -> PrimalDual | None:
    """The best pair for a face's solution, without the coefficients that are only rounding."""
    if not solution.duals:
        return None
    is_noise = np.abs(solution.x) <= solution.noise  # zeros too: an unpenalised one stays on the face
    if solution.x[is_noise].any():
        swept = program.penalty.project(np.where(is_noise, 0.0, solution.x))
        cleaner = solve_on_face(program, swept, solution.duals[0])
        if cleaner is not None and cleaner.duals:
            x = program.penalty.project(np.where(is_noise, 0.0, cleaner.x))
            pair = _best_pair(program, x, (cleaner.duals[0], solution.duals[0]), tol)
            if pair is not None and pair.closed(min(tol, EXACT)):
                return pair
    return _best_pair(program, solution.x, solution.duals, tol)


def _best_pair(program: Program, x: Floats, duals: tuple[Floats, ...], tol: float) -> PrimalDual | None:
    fitted, best = program.design.product(x), None
    for dual in duals:
        best = assess(program, x, dual, fitted=fitted).or_better(best)
        if best.closed(min(tol, EXACT)):
            break
    return best
