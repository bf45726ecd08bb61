"""Whether any coefficients bring the residual within basis pursuit's radius."""

from contextlib import suppress

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask, largest, norm
from hdcvx.base.deadline import OutOfTime
from hdcvx.base.errors import InfeasibleError, TooLargeError
from hdcvx.base.limits import require_dense
from hdcvx.certificates.gap import rounding_of
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.models.losses import Ball
from hdcvx.models.program import Program
from hdcvx.solvers.solution import Settings

_STEPS = 2000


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
        try:
            residual = ColumnSpace(design.columns(features)).project_out(program.target)
        except OutOfTime:
            break
        correlation = design.correlate(residual)
    return features


def feasible_by_products(
    program: Program, x: Floats, settings: Settings, steps: int = _STEPS, movable: Mask | None = None
) -> tuple[Floats, bool]:
    """Reduce the residual of x by conjugate gradients: the point reached, and whether it is feasible.

    Raises:
        InfeasibleError: If every feature may move, and none can reduce the residual.
    """
    design, loss, residual = program.design, program.loss, program.residual(x)
    assert isinstance(loss, Ball)
    direction, previous = np.zeros(x.size), 1.0
    for _ in range(steps):
        size = norm(residual)
        if loss.infeasibility(size) <= rounding_of(1.0) or settings.deadline.expired:
            break
        gradient = design.correlate(residual) if movable is None else design.correlate(residual) * movable
        if np.abs(gradient).max() <= design.rounding * size:
            if movable is None:
                _require_small(program, residual, settings.tol)
            break
        steepness = float(gradient @ gradient)
        direction, previous = gradient + steepness / previous * direction, steepness
        image = design.product(direction)
        curvature = float(image @ image)
        length = float(image @ residual) / curvature
        overshoot = length**2 - (size**2 - loss.radius**2) / curvature
        if loss.radius and overshoot > 0:  # stop where the residual enters the ball
            length -= overshoot**0.5
        x, residual = x + length * direction, residual - length * image
    return x, loss.infeasibility(norm(residual)) <= rounding_of(1.0)


def _require_small(program: Program, residual: Floats, tol: float) -> None:
    """A residual that no column can reduce proves infeasibility, unless it is within the tolerance."""
    if program.loss.infeasibility(norm(residual)) > np.clip(tol, 1e-11, 1e-8):
        where = "within `noise` of" if program.loss != Ball(0.0) else "in"
        message = f"infeasible: y is not {where} the range of X. Allow for the misfit with `noise`."
        raise InfeasibleError(message, residual)
