"""The top of a path: the least level above which the solution no longer changes."""

from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import Floats, norm
from hdcvx.certificates.gap import PrimalDual
from hdcvx.program import Program
from hdcvx.solvers import constrained
from hdcvx.solvers.engine import solve_program
from hdcvx.solvers.solution import Settings

_FAR = 1e3  # times the level at which no correlation alone could move a feature
_MOST_STEPS = 60
_MOST_LEAPS = 3


def largest_level(program: Program, settings: Settings) -> float:
    """Usually the level at which every penalised coefficient is zero."""
    loss, penalty = program.loss, program.penalty
    settings = replace(settings, solver="auto", options=None, full=False)
    # A feature that a bound keeps from zero pulls on the others, unless the penalty is separable.
    is_coupled = (
        penalty.has_bounds and not penalty.is_separable and penalty.project(0 * penalty.weights).any()
    )
    if program.constraints is not None or is_coupled:
        return _under_constraints(program, settings)
    if not (penalty.weightless.size or penalty.has_bounds) and loss.has_model:
        return penalty.dual_norm(program.correlation) / ((loss.is_norm and norm(program.target)) or 1.0)
    # No correlation can exceed its column's norm times the residual's, so at this level nothing moves.
    # The factor leaves room for an operator, whose norms are estimates.
    norms = (
        64 * max(norm(program.residual(penalty.project(0 * program.correlation))), 1.0) * program.design.norms
    )
    high = max(penalty.dual_norm(norms), penalty.dual_norm(-norms)) or 1.0
    return penalty.dual_norm(solve_program(program.at(high), settings).pair.correlation)


def _under_constraints(program: Program, settings: Settings) -> float:
    """The level above which the solution stays at the point of least penalty.

    Where there is none, because the level has no effect or a curved constraint or norm lets the solution
    move for ever, it is the top of the path without the constraints.

    A solution x below the top gives a lower bound on it: the loss's slope from that point towards
    x, over the penalty's. On the path's first segment that bound is the top itself, so it is iterated.
    """
    penalty, is_norm = program.penalty, program.loss.is_norm
    loss = program.radial_loss.squared() if is_norm else program.loss
    free = float((np.abs(program.correlation) * penalty.inverse_weights).max())
    usual = penalty.dual_norm(program.correlation) or free
    fallback = usual / (norm(program.target) or 1.0) if is_norm else usual
    if not usual or (program.constraints and constrained.is_penalty_constant(program)):
        return fallback

    def solution(level: float, start: Floats | None) -> PrimalDual:
        return solve_program(program.at(level, loss), replace(settings, start=start)).pair

    def excess(x: Floats, least: Floats) -> float:
        """By how much the penalty of x is the greater, or 0 if that may be rounding."""
        rise = penalty.norm(x) - penalty.norm(least)
        return rise if rise > 1e-9 * penalty.norm(least) + 1e-13 * penalty.weights[x != 0].sum() else 0.0

    norms = program.design.norms
    far = _FAR * max(penalty.dual_norm(norms), penalty.dual_norm(-norms), free)
    end = solution(far, None).x
    # Between flat walls the solution does stop, but the nearer the weights are to a tie, the later.
    is_curved = not penalty.is_polyhedral or (
        program.constraints and program.constraints.form.cones.sizes.size
    )
    for _ in range(0 if is_curved else _MOST_LEAPS):
        further = solution(_FAR * far, end)
        if not further.closed(settings.tol):
            break
        has_moved, far = excess(end, further.x), _FAR * far
        if not has_moved:
            break
        end = further.x
    residual = program.residual(end)
    slopes = program.design.correlate(residual) - penalty.ridge * end
    top, level, x = 0.0, usual / 2, end
    for _ in range(_MOST_STEPS):
        x = solution(level, x).x
        if rise := excess(x, end):
            top = max(float(slopes @ (x - end)) / rise, level)
            if top <= level * (1 + 1e-12):
                break
            level = top
        elif top or level < 1e-6 * usual:
            break
        else:
            level /= 4
        if settings.deadline.expired:
            break
    if not 0 < top < far / 10:
        return fallback
    return top / (norm(residual) or 1.0) if is_norm else top
