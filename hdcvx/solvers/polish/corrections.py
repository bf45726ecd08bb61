"""The one polish."""

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.program import Program
from hdcvx.solvers.polish.least_squares import EXACT, certified, solve_on_face

_CORRECTIONS = 6


def polish(
    program: Program, rough: PrimalDual, tol: float, deadline: Deadline, persist: bool = True
) -> PrimalDual:
    """The best point with an exact pattern near a rough one. Without `persist`, only on its own face.

    A proximal step reads the face from the primal and the dual together: a coefficient survives only if it
    is large against the slack of its dual constraint, so there is no threshold to choose. Repeating that
    from each face's solution is a semismooth Newton method.
    """
    penalty, best = program.penalty, None
    # The natural step makes a coefficient and its threshold comparable; the others lean on one side.
    natural = float(rough.x @ rough.x) / value if (value := penalty.value(rough.x)) else 1.0
    steps = (1.0, natural, 1e-3 * natural, 1e-6 * natural, 0.0, 1e2 * natural) if persist else (0.0,)
    seconds = program.design.factoring_seconds(int(np.count_nonzero(rough.x)))
    is_polyhedral = program.loss.is_radial and penalty.is_polyhedral
    for step in steps if program.loss.has_model and penalty.has_faces else ():
        point: PrimalDual | None = rough
        for _ in range(1 if is_polyhedral and not step else _CORRECTIONS):
            if point is None or not deadline.allows(seconds) or (best is not None and deadline.expired):
                break
            guess = penalty.proximal_step(point.x, point.correlation, step) if step else point.x
            previous, point = point, _on_face(program, guess, point, step, tol, deadline)
            if point is None:
                break
            best = point.or_better(best)
            if best.closed(min(tol, EXACT)):
                return best
            if np.allclose(point.x, previous.x, rtol=1e-13, atol=0) or not point.error < 1e6:
                break
        if best is not None and program.constraints is not None and best.closed(tol / 10):
            return best  # a curved constraint is never met exactly, and its faces are dear
    if best is not None:
        has_diverged = best.objective > 2 * rough.objective and not rough.infeasibility
        if best.closed(tol) or (best.error <= rough.error and not has_diverged):
            return best
    return _with_exact_zeros(program, rough, steps[:1] if deadline.expired else steps, tol, deadline)


def _with_exact_zeros(
    program: Program, rough: PrimalDual, steps: tuple[float, ...], tol: float, deadline: Deadline
) -> PrimalDual:
    """Without a face's solution, its zeros and active bounds may still be had, if the gap stays closed."""
    penalty = program.penalty
    lower, upper, force = penalty.lower, penalty.upper, np.zeros(rough.x.size)
    if program.constraints is not None and rough.multipliers is not None:
        bounds = program.constraints.bounds
        force = program.constraints.form.force(rough.multipliers.z * bounds.is_bound)
        lower, upper = np.maximum(lower, bounds.lower.limits), np.minimum(upper, bounds.upper.limits)
    for step in filter(None, steps):
        guess = penalty.proximal_step(rough.x, rough.correlation, step)
        pushed = rough.x + step * force  # past a bound whose multiplier outweighs its slack
        guess = np.where((pushed < lower) | (pushed > upper), pushed, guess).clip(lower, upper)
        x = np.where((guess != 0) & (lower < guess) & (guess < upper), rough.x, guess)
        pair = assess(program, x, rough.dual, rough.multipliers, deadline=deadline)
        if pair.closed(tol):
            return pair
    return rough


def _on_face(
    program: Program, guess: Floats, point: PrimalDual, step: float, tol: float, deadline: Deadline
) -> PrimalDual | None:
    """The optimality conditions are least squares, unless there are multipliers to find as well."""
    if program.constraints is None:
        solution = solve_on_face(program, guess, point.dual)
        return None if solution is None else certified(program, solution, tol)
    from hdcvx.solvers.polish.cones import solve_with_cones

    return solve_with_cones(program, guess, point, step or 1.0, deadline)
