"""The top of a constrained path."""

from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import Floats, norm
from hdcvx.certificates.gap import Bound
from hdcvx.models.losses import Squared
from hdcvx.models.program import Program
from hdcvx.penalties.elastic_box import ElasticBox
from hdcvx.solvers.constrained.constant_penalty import is_penalty_constant
from hdcvx.solvers.constrained.point import constraints_of
from hdcvx.solvers.routes import solve_program
from hdcvx.solvers.solution import Settings

_FAR = 1e3  # times the level at which no correlation alone could move a feature
_MOST_STEPS = 60
_MOST_LEAPS = 3


def largest_level(program: Program, settings: Settings) -> float:
    """The least level above which the solution stays at rest.

    Where there is none, because the level has no effect or a curved constraint lets the solution move for
    ever, it is the top of the path without the constraints.

    A solution x below the top gives a lower bound on it: the loss's slope from the resting point towards
    x, over the penalty's. On the path's first segment that bound is the top itself, so it is iterated.
    """
    penalty, unit = program.penalty, program.penalty.at(1.0)
    if isinstance(unit, ElasticBox):
        unit = ElasticBox(1.0, unit.weights, 0 * unit.ridge, unit.lower, unit.upper)
    free = float((np.abs(program.correlation) * penalty.inverse_weights).max())
    usual = penalty.dual_norm(program.correlation) or free
    fallback = usual if program.loss.degree == 2 else usual / (norm(program.target) or 1.0)
    if not usual or is_penalty_constant(program):
        return fallback
    settings = replace(settings, solver="auto", options=None, full=False)

    def solution(level: float, start: Floats | None) -> Bound:
        return solve_program(program.at(level, Squared()), replace(settings, start=start)).bound

    def excess(x: Floats, least: Floats) -> float:
        """By how much the penalty of x is the greater, or 0 if that may be rounding."""
        rise = unit.value(x) - unit.value(least)
        return rise if rise > 1e-9 * unit.value(least) + 1e-13 * penalty.weights[x != 0].sum() else 0.0

    norms = program.design.norms
    far = _FAR * max(penalty.dual_norm(norms), penalty.dual_norm(-norms), free)
    rest = solution(far, None).x
    # Between flat walls the solution does come to rest, but the nearer the weights are to a tie, the later.
    for _ in range(0 if constraints_of(program).form.cones.sizes.size else _MOST_LEAPS):
        further = solution(_FAR * far, rest)
        if not further.closed(settings.tol):
            break
        has_moved, far = excess(rest, further.x), _FAR * far
        if not has_moved:
            break
        rest = further.x
    residual = program.residual(rest)
    slopes = program.design.correlate(residual)
    if isinstance(penalty, ElasticBox):
        slopes -= penalty.ridge * rest
    top, level, x = 0.0, usual / 2, rest
    for _ in range(_MOST_STEPS):
        x = solution(level, x).x
        if rise := excess(x, rest):
            top = max(float(slopes @ (x - rest)) / rise, level)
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
    return top if program.loss.degree == 2 else top / (norm(residual) or 1.0)
