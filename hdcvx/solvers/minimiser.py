"""Whether a minimum is attained, which a small gap does not show."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base import conic
from hdcvx.base.arrays import EPS, Floats, scattered
from hdcvx.base.errors import NoMinimiserError
from hdcvx.certificates.gap import PrimalDual
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.program import Program
from hdcvx.solvers.solution import Settings, Solution

_ABOVE_ROUNDING = 1e-7  # a row's dual entry, as a share of its first value
_SOLVER_ERROR = 1e-6
_UNDECIDED = (
    "It was not decided whether unpenalised features separate the outcomes, so no minimiser may exist. "
    "Give them a penalty, a ridge term or bounds."
)


def may_lack_minimiser(program: Any) -> bool:
    penalty = program.penalty
    if program.loss.escape is None or penalty.has_ridge:
        return False
    return not penalty.level or bool(penalty.weightless.size)


def has_minimiser(program: Program, pair: PrimalDual, settings: Settings) -> bool:
    """Whether it is shown that no free direction lowers some rows' loss and raises none.

    A feasible dual point that is non-zero on every row that could escape shows it, by Stiemke's alternative.
    Otherwise a linear program looks for the direction.

    Raises:
        NoMinimiserError: With the direction of x and of the intercept, in the solvers' units.
    """
    loss, penalty, counted = program.loss, program.penalty, program.loss.counted
    signs = np.asarray(loss.escape)[counted]
    is_held = signs * pair.dual[counted] >= _ABOVE_ROUNDING * np.abs(signs * program.target[counted])
    if pair.closed(settings.tol) and pair.scale and is_held.all():
        return True
    free = penalty.weightless if penalty.level else np.arange(pair.x.size)
    rows = np.column_stack([program.columns(free), loss.intercept_column])[counted]
    rows *= np.where(signs, signs, 1.0)[:, None] / (np.abs(rows).max(axis=1) + ~rows.any(axis=1))[:, None]
    if (direction := _steepest_escape(program, free, rows, np.abs(signs), settings)) is None:
        return False
    if (margins := rows @ direction).max() < 0.5:  # the optimum is 0 or has a margin of 1
        return True
    # The solver leaves errors in the margins that should be zero. A true direction survives their removal.
    moving = np.abs(direction) > _SOLVER_ERROR * np.abs(direction).max()
    exact = direction * moving
    if (tight := rows[margins < _SOLVER_ERROR][:, moving]).any():
        exact[moving] = ColumnSpace(tight.T).project_out(exact[moving])
    for candidate in (exact, direction):
        margins, rounding = rows @ candidate, 64 * EPS * np.abs(candidate).sum()
        if margins.max() > 0.5 and (np.where(signs, -margins, np.abs(margins)) <= rounding).all():
            x = scattered(candidate[:-1], free, pair.x.size)
            raise NoMinimiserError("no minimiser.", (x, candidate[-1]))
    return False


def unproved(solution: Solution) -> Solution:
    """Without its bound, so that no verdict rests on a point that may lie on the way to infinity."""
    pair = replace(solution.pair, lower=0.0, floor=0.0, scale=0.0)
    return replace(solution, pair=pair, notes=(*solution.notes, _UNDECIDED))


def _steepest_escape(
    program: Program, free: Any, rows: Floats, most: Floats, settings: Settings
) -> Floats | None:
    """The feasible direction with the greatest sum of margins, each from 0 to its `most`."""
    import cvxpy as cp

    penalty, d = program.penalty, program.correlation.size
    with conic.LOCK:
        direction = cp.Variable(free.size + 1)
        margins = rows @ direction
        limits = [margins >= 0, margins <= most]
        for side, limit in ((1, penalty.lower), (-1, penalty.upper)):
            limits.append(cp.multiply(side * np.isfinite(limit + np.zeros(d))[free], direction[:-1]) >= 0)
        if program.constraints is not None:
            form = program.constraints.form.restrict(free)
            limits += replace(form, offset=0 * form.offset).cvxpy(direction[:-1]).constraints
        problem = cp.Problem(cp.Maximize(cp.sum(margins) - 1e-9 * cp.norm1(direction)), limits)
        report = conic.run(problem, "CLARABEL", deadline=settings.deadline.delayed(1.0))
    return direction.value if report.status.startswith("optimal") else None
