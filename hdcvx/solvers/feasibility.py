"""Whether any coefficients bring the residual within basis pursuit's radius."""

import math
from contextlib import suppress

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask, largest, norm
from hdcvx.base.errors import InfeasibleError, TooLargeError
from hdcvx.base.limits import require_dense
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.program import Program
from hdcvx.solvers.solution import Settings

_STEPS = 2000
_TIMED_STEPS = 30  # between looks at the clock, if there is a time limit


def require_feasible(program: Program, settings: Settings) -> None:
    """Raise `InfeasibleError` if there is a proof."""
    with suppress(TooLargeError):  # undecided, and the certificate will say so
        spanning_features(program, settings)


def spanning_features(program: Program, settings: Settings) -> Indices:
    """Features whose least-squares fit is feasible, found greedily.

    Raises:
        InfeasibleError: With the residual, in the solvers' units, that no column can reduce.
    """
    design, loss = program.design, program.loss
    features, residual, correlation = NO_INDICES, program.target, program.correlation
    while loss.infeasibility(norm(residual)) > rounding_of(1.0) and not settings.deadline.expired:
        scores = np.abs(correlation)
        scores[features] = 0.0
        useful = np.flatnonzero(scores > design.rounding * norm(residual))
        if not useful.size:
            _require_small(program, residual, settings.tol)
            break
        features = np.union1d(features, useful[largest(scores[useful], max(64, features.size))])
        require_dense((residual.size, features.size), "deciding feasibility", "Use solver='native'.")
        residual = ColumnSpace(design.columns(features)).project_out(program.target)
        correlation = design.correlate(residual)
    return features


def feasible_by_products(
    program: Program, x: Floats, settings: Settings, steps: int = _STEPS, movable: Mask | None = None
) -> tuple[Floats, bool]:
    """Reduce the residual of x by LSQR: the point reached, and whether it is feasible.

    Raises:
        InfeasibleError: If every feature may move, and none can reduce the residual.
    """
    from scipy.sparse.linalg import LinearOperator, lsqr

    design, loss, residual = program.design, program.loss, program.residual(x)
    mask = 1.0 if movable is None else movable
    operator = LinearOperator(
        design.shape, lambda v: design.product(v * mask), lambda r: design.correlate(r) * mask, dtype=float
    )
    while steps > 0:
        size = norm(residual)
        if loss.infeasibility(size) <= rounding_of(1.0) or settings.deadline.expired:
            break
        if np.abs(operator.rmatvec(residual)).max() <= design.rounding * size:
            if movable is None:
                _require_small(program, residual, settings.tol)
            break
        most = steps if math.isinf(settings.deadline.remaining) else min(steps, _TIMED_STEPS)
        goal = (loss.radius + rounding_of(0.0)) / size
        direction, _, taken, *_ = lsqr(operator, residual, atol=0, btol=goal, conlim=0, iter_lim=most)
        image, steps = design.product(direction), steps - taken - 1
        if not (curvature := float(image @ image)):
            break
        length = float(image @ residual) / curvature
        overshoot = length**2 - (size**2 - loss.radius**2) / curvature
        if loss.radius and overshoot > 0:  # stop where the residual enters the ball
            length -= overshoot**0.5
        x, residual = x + length * direction, residual - length * image
    return x, loss.infeasibility(norm(residual)) <= rounding_of(1.0)


def _require_small(program: Program, residual: Floats, tol: float) -> None:
    """A residual that no column can reduce proves infeasibility, unless it is within the tolerance."""
    if program.loss.infeasibility(norm(residual)) > np.clip(tol, 1e-11, 1e-8):
        where = "within `noise` of" if program.loss.radius else "in"
        message = f"infeasible: y is not {where} the range of X. Allow for the misfit with `noise`."
        raise InfeasibleError(message, residual)
