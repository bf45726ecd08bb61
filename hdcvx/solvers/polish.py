"""From an approximate point to an exact one: guess its pattern, solve on that, and certify again."""

import math
from dataclasses import dataclass

import numpy as np

from hdcvx.base.arrays import Floats, norm
from hdcvx.base.deadline import Deadline, OutOfTime
from hdcvx.certificates.gap import Bound, assess, rounding_of
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.models.program import Program

EXACT = 1e-11  # a gap so small that the pattern is taken to be the right one
_MOST_FACE_ENTRIES = 50_000_000
_CORRECTIONS = 6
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

    None means that the face is too large to factorise, or to do so in time. If no point of it comes within
    `misfit` of being feasible, x is left as it is, without duals.
    """
    try:
        return _solve_on_face(program, x, dual, misfit)
    except OutOfTime:
        return None


def _solve_on_face(program: Program, x: Floats, dual: Floats, misfit: float) -> FaceSolution | None:
    face, n = program.penalty.face(x), dual.size
    extra = 0 if face.curvature is None else face.slope.size
    if (n + extra) * face.features.size > _MOST_FACE_ENTRIES:
        return None
    columns = face.merge(program.design.columns(face.features))
    values = face.merge(x[face.features]) / face.merge(face.loadings)
    target = program.residual(face.place(np.zeros_like(values), x))
    if face.curvature is not None:  # a ridge term is least squares on extra rows
        columns = np.vstack([columns, np.diag(np.sqrt(face.curvature))])
        target, dual = np.pad(target, (0, extra)), np.concatenate([dual, -np.sqrt(face.curvature) * values])
    lengths = 1.0 if face.curvature is None else np.sqrt(1 + face.curvature)
    space = ColumnSpace(columns if face.curvature is None else columns / lengths)
    rounding = rounding_of(float(np.abs(values).sum()))
    orthogonal = space.project_out(target)
    unexplained = norm(orthogonal) if norm(orthogonal) > rounding else 0.0
    if program.loss.infeasibility(unexplained) > misfit:
        return FaceSolution(x, (), 0.0, unexplained, 0.0)
    along = space.lift(face.slope / lengths)
    multiplier = program.loss.multiplier(unexplained, norm(along))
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
    return FaceSolution(solved, tuple(u[:n] for u in duals), multiplier, unexplained, noise)


def certified(program: Program, solution: FaceSolution, tol: float) -> Bound | None:
    """The best bound for a face's solution, without the coefficients that are only rounding."""
    if not solution.duals:
        return None
    dust = np.abs(solution.x) <= solution.noise  # zeros too: an unpenalised one stays on the face
    if solution.x[dust].any():
        swept = program.penalty.project(np.where(dust, 0.0, solution.x))
        cleaner = solve_on_face(program, swept, solution.duals[0])
        if cleaner is not None and cleaner.duals:
            x = program.penalty.project(np.where(dust, 0.0, cleaner.x))
            bound = _best_bound(program, x, (cleaner.duals[0], solution.duals[0]), tol)
            if bound is not None and bound.closed(min(tol, EXACT)):
                return bound
    return _best_bound(program, solution.x, solution.duals, tol)


def _best_bound(program: Program, x: Floats, duals: tuple[Floats, ...], tol: float) -> Bound | None:
    residual, best = program.residual(x), None
    for dual in duals:
        bound = assess(program, x, dual, residual=residual)
        best = bound if best is None or bound.error < best.error else best
        if best.closed(min(tol, EXACT)):
            break
    return best


def polish(program: Program, rough: Bound, tol: float, deadline: Deadline) -> Bound:
    """The best point with an exact pattern that can be reached from a rough one.

    A proximal step reads the pattern from the primal and the dual together: a coefficient survives only
    if it is large against the slack of its dual constraint, so there is no threshold to choose. Repeating
    that from each face's solution is a semismooth Newton method.
    """
    best: Bound | None = None
    exact = min(tol, EXACT)
    # The natural step makes a coefficient and its kink comparable; the others lean on one side.
    kinks = program.penalty.value(rough.x)
    natural = float(rough.x @ rough.x) / kinks if kinks else 1.0
    for step in (1.0, natural, 1e-3 * natural, 1e-6 * natural, 0.0, 1e2 * natural):
        point: Bound | None = rough
        for _ in range(_CORRECTIONS if step else 1):
            if point is None or (deadline.expired and best is not None):
                break
            guess = program.penalty.proximal_step(point.x, point.correlation, step)
            solution = solve_on_face(program, guess, point.dual)
            previous, point = point, None if solution is None else certified(program, solution, tol)
            if solution is None and deadline.expired:
                return rough if best is None or rough.error < best.error else best
            if point is None:
                break
            best = point if best is None or point.error < best.error else best
            if best.closed(exact):
                return best
            if np.array_equal(point.x, previous.x):
                break
    return best if best is not None and (best.closed(tol) or best.error <= rough.error) else rough
