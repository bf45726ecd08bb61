"""The dual point of greatest margin, where an exact fit leaves a choice.

The margin LP is min t subject to B'u = slope on the face, and |Aⱼ'u| ≤ t·lam·wⱼ off it. With u₀ the
shortest solution of the equalities, u is u₀ plus a vector orthogonal to B, and the LP's dual is itself
a basis pursuit: write u₀ with the other columns, modulo the part of B's span that is orthogonal to u₀.
The native solver therefore solves it on a working set, however many features there are.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hdcvx.base import conic
from hdcvx.base.arrays import EPS, Floats, Indices, Mask, largest, norm
from hdcvx.base.deadline import Deadline
from hdcvx.base.errors import InfeasibleError
from hdcvx.data.design import Design
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.losses.radial import Ball
from hdcvx.penalties.l1 import L1
from hdcvx.program import Program
from hdcvx.recovery.dual_point import DualPoint, face_space
from hdcvx.recovery.oracle import SOLVE_TOL
from hdcvx.solvers.engine import solve_program
from hdcvx.solvers.solution import Settings

# About n − k features bind at the optimum. Past this many, a strict dual point is enough.
MOST_BINDING = 1000


class _Quotient(Design):
    """The columns off a face, without their part in the face's span, except along one unit vector."""

    def __init__(self, design: Design, off: Mask, space: ColumnSpace, kept: Floats) -> None:
        self._design, self._off, self._space, self._kept = design, off, space, kept
        self.shape, self.norms, self.rounding = design.shape, design.norms * off, 4 * design.rounding

    def _project(self, columns: Floats) -> Floats:
        return self._space.project_out(columns) + np.multiply.outer(self._kept, self._kept @ columns)

    def columns(self, features: Indices) -> Floats:
        return np.asfortranarray(self._project(self._design.columns(features)) * self._off[features])

    def _correlate(self, residuals: Floats) -> Floats:
        return self._design.correlate(np.ascontiguousarray(self._project(residuals.T).T)) * self._off


def widest_dual(program: Program, x: Floats, deadline: Deadline) -> DualPoint:
    """The best dual point for an exact fit x under an ℓ1 penalty. Nothing is taken on a solver's word."""
    face, space = face_space(program, x)
    shortest, thresholds = space.lift(face.slope), program.penalty.level * program.penalty.weights
    off = np.ones(x.size, dtype=bool)
    off[face.features] = False
    u, shortfall, entering = shortest, 0.0, np.zeros(x.size)
    if shortest.any() and off.any() and space.rank < shortest.size:
        free, entering = _by_pursuit(program, off, space, shortest, deadline)
        reach = 2 * norm(free)  # `entering` leaves only rounding outside the span, for this to weigh
        if program.loss.is_norm and norm(shortest + free) > 1:
            reach = max(1 - norm(shortest) ** 2, 0.0) ** 0.5
            free, entering = _within_ball(program, off, space, shortest, reach, deadline)
        u = shortest + free
        # Any mix of the columns off the face bounds t from below.
        mixed, cost = program.design.product(entering), float(thresholds @ np.abs(entering))
        least = (
            (abs(float(shortest @ mixed)) - reach * norm(space.project_out(mixed))) / cost if cost else 0.0
        )
        shortfall = max(_largest_size(program, off, u) - max(least, 0.0), 0.0)
    misfit = norm(space.columns.T @ u - face.slope) + 4 * EPS * norm(u)
    dual = DualPoint.of(program, u, 2 * space.amplification * misfit)
    return replace(dual, shortfall=shortfall, binding=np.flatnonzero(entering))


def _by_pursuit(
    program: Program, off: Mask, space: ColumnSpace, shortest: Floats, deadline: Deadline
) -> tuple[Floats, Floats]:
    """The best part of u orthogonal to the face, and the mix of other columns that shows it to be best."""
    target, weights = shortest / norm(shortest), program.penalty.weights
    design = _Quotient(program.design, off, space, target)
    penalty = L1(1.0, np.where(off, weights, weights.max()))
    pursuit = Program(design, design.correlate(target), Ball(target), penalty)
    settings = Settings("native", SOLVE_TOL / 100, deadline)

    def free_part(direction: Floats) -> Floats:
        along = float(direction @ target)
        return space.project_out(direction) * (norm(shortest) / along if along > 0 else 0.0)

    if min(target.size - space.rank, np.count_nonzero(off)) > MOST_BINDING:
        for direction in _rough_duals(pursuit, settings):
            if _largest_size(program, off, shortest + free_part(direction)) < 0.99:
                return free_part(direction), np.zeros(off.size)
    try:
        pair = solve_program(pursuit, settings).pair
        if not pair.closed(SOLVE_TOL) and not deadline.expired:
            other = solve_program(pursuit, replace(settings, solver="CLARABEL")).pair
            pair = min(pair, other, key=lambda one: one.error)
        direction, entering = pair.dual, pair.x * off
    except InfeasibleError as error:  # its proof is orthogonal to every other column: a margin of 1
        direction, entering = error.proof, np.zeros(off.size)
    return free_part(direction), entering


def _rough_duals(pursuit: Program, settings: Settings) -> Iterator[Floats]:
    """The Lasso's dual points tend to basis pursuit's, and are cheap while few features are active."""
    level, start = pursuit.penalty.dual_norm(pursuit.correlation), None
    for _ in range(12):
        level *= 0.7
        pair = solve_program(
            pursuit.at(level, pursuit.radial_loss.squared()), replace(settings, start=start)
        ).pair
        start, active = pair.x, np.count_nonzero(pair.x)
        if active > MOST_BINDING / 5 or settings.deadline.expired:
            yield pair.dual
        if active > MOST_BINDING or settings.deadline.expired:
            return


def _largest_size(program: Program, off: Mask, u: Floats) -> float:
    return float(program.penalty.sizes(program.design.correlate(u))[off].max())


def _within_ball(
    program: Program, off: Mask, space: ColumnSpace, shortest: Floats, reach: float, deadline: Deadline
) -> tuple[Floats, Floats]:
    """The same, when that part may be no longer than `reach`: a cone program on the columns that bind."""
    import cvxpy as cp

    design, inverse_thresholds = program.design, off * program.penalty.inverse_weights / program.penalty.level
    free, entering, level = np.zeros(shortest.size), np.zeros(off.size), 0.0
    held = np.zeros(off.size, dtype=bool)
    while reach and not deadline.expired:
        excess = np.abs(design.correlate(shortest + free)) * inverse_thresholds * ~held - level
        if not (joining := np.flatnonzero(excess > 0)).size:
            break
        held[joining[largest(excess[joining], 2 * shortest.size)]] = True
        columns = design.columns(np.flatnonzero(held)) * inverse_thresholds[held]
        with conic.LOCK:
            step, t = cp.Variable(shortest.size), cp.Variable()
            z = shortest @ columns + space.project_out(columns).T @ step
            above, below = z <= t, -z <= t
            problem = cp.Problem(cp.Minimize(t), [above, below, cp.norm2(step) <= reach])
            if not conic.run(problem, "CLARABEL", deadline=deadline).has_point:
                break
        free, level = space.project_out(step.value), float(t.value)
        free *= reach / max(norm(free), reach)
        entering[held] = (above.dual_value - below.dual_value) * inverse_thresholds[held]
    return free, entering
