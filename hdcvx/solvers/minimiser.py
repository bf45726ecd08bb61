"""Whether a minimum is attained, which a small gap does not show."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base import conic
from hdcvx.base.arrays import scattered
from hdcvx.base.errors import NoMinimiserError
from hdcvx.certificates.gap import PrimalDual
from hdcvx.program import Program
from hdcvx.solvers.solution import Settings

_PLAIN = 1e-7  # a row's dual entry, as a share of its first value, that is far from rounding


def may_lack_minimiser(program: Any) -> bool:
    penalty = program.penalty
    if program.loss.escape is None or penalty.has_ridge:
        return False
    return not penalty.level or bool(penalty.weightless.size)


def require_minimiser(program: Program, pair: PrimalDual, settings: Settings) -> bool:
    """Whether it took a search to see that no free direction lowers some rows' loss and raises none.

    A feasible dual point that presses on every such row rules that out at once, by Stiemke's alternative.

    Raises:
        NoMinimiserError: With the direction of x and of the intercept, in the solvers' units.
    """
    loss, penalty = program.loss, program.penalty
    signs, counted = np.asarray(loss.escape), program.target != 0
    free = penalty.weightless if penalty.level else np.arange(pair.x.size)
    pressed = (signs * pair.dual)[counted & (signs != 0)] > _PLAIN * np.abs(
        program.target[counted & (signs != 0)]
    )
    if pair.closed(settings.tol) and pair.scale and pressed.all():
        return False
    import cvxpy as cp

    columns = np.column_stack([program.columns(free), loss.intercept_column])[counted]
    columns /= np.abs(columns).max(axis=1, keepdims=True) + ~columns.any(axis=1, keepdims=True)
    signs = signs[counted]
    with conic.LOCK:
        way = cp.Variable(free.size + 1)
        rises = (np.where(signs, signs, 1.0)[:, None] * columns) @ way
        limits = [rises >= 0, rises <= np.abs(signs)]
        for side, limit in ((1, penalty.lower), (-1, penalty.upper)):
            limits.append(cp.multiply(side * np.isfinite(limit + 0 * pair.x)[free], way[:-1]) >= 0)
        if program.constraints is not None:
            form = program.constraints.form.restrict(free)
            limits += replace(form, offset=0 * form.offset).cvxpy(way[:-1]).constraints
        problem = cp.Problem(cp.Maximize(cp.sum(rises) - 1e-9 * cp.norm1(way)), limits)
        report = conic.run(problem, "CLARABEL", deadline=settings.deadline.delayed(1.0))
    if report.has_point and rises.value.max() > 0.5 and rises.value.min() > -1e-9:
        values = way.value * (np.abs(way.value) > 1e-7 * np.abs(way.value).max())
        direction = scattered(values[:-1], free, pair.x.size)
        raise NoMinimiserError("no minimiser.", (direction, values[-1]))
    return True
