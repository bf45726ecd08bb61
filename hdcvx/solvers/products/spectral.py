"""Proximal gradient steps on the squared loss, with lengths from the curvature last seen (Barzilai-Borwein).

They adapt to the support's conditioning almost as conjugate gradients do, but need a residual that is not
zero, and nothing guarantees that they converge. The level follows the μ that the program's loss asks for.
"""

from collections import deque

from hdcvx.base.arrays import Floats, norm
from hdcvx.base.compiled import kernel
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.program import Program

_FASTEST_FALL, _FASTEST_RISE = 0.3, 2.0  # of μ in one step
_LEAST_MULTIPLIER = 1e-100


class Spectral:
    """One solve, from a given point."""

    def __init__(self, program: Program, x: Floats, deadline: Deadline) -> None:
        self._program, self._x, self._deadline = program, x, deadline
        self._residual, self._gradient = program.target, program.correlation
        if x.any():
            self._residual = program.residual(x)
            self._gradient = program.design.correlate(self._residual)
        level = program.penalty.level
        self._multiplier = (level and program.penalty.dual_norm(self._gradient) / level) or 1.0
        self._wanted = self._multiplier if x.any() else 0.0
        self._length, self._threshold = 0.5, 0.5
        self._short_lengths: deque[float] = deque(maxlen=3)

    def pair(self) -> PrimalDual:
        dual, correlation = self._residual / self._multiplier, self._gradient / self._multiplier
        fitted = self._program.target - self._residual
        return assess(
            self._program, self._x, dual, fitted=fitted, correlation=correlation, deadline=self._deadline
        )

    def step(self) -> None:
        program, last = self._program, self._multiplier
        wanted = self._wanted
        if not program.loss.is_constraint:
            wanted = program.radial_loss.multiplier(norm(self._residual), 0.0)
        elif wanted > _FASTEST_RISE * last:
            wanted = _FASTEST_RISE * last
        self._multiplier = max(wanted, _FASTEST_FALL * last, _LEAST_MULTIPLIER)
        penalty = program.penalty.at(self._multiplier * program.penalty.level)
        x = penalty.proximal_step(self._x, self._gradient, self._length)
        residual = program.residual(x)
        gradient = program.design.correlate(residual)
        moved, turned, steepness, alignment = _sums(x, self._x, gradient, self._gradient, penalty.weights)
        self._choose_length(moved, norm(residual - self._residual) ** 2, turned)
        self._x, self._residual, self._gradient = x, residual, gradient
        if program.loss.is_constraint:
            # The μ at which, to first order, the next step puts the residual on the ball's surface.
            size = norm(residual)
            excess = size * (size - program.loss.radius) / self._length
            self._wanted = (
                (steepness - excess) / (alignment * program.penalty.level) if alignment > 0 else 0.0
            )

    def _choose_length(self, moved: float, curved: float, turned: float) -> None:
        """Long steps while the move is nearly an eigenvector, and otherwise short ones, which make it so."""
        if not (curved and turned and moved):
            return
        long, short = moved / curved, min(moved / curved, curved / turned)
        self._short_lengths.append(short)
        if short < self._threshold * long:
            self._length, self._threshold = min(self._short_lengths), self._threshold / 1.1
        else:
            self._length, self._threshold = long, self._threshold * 1.1


@kernel
def _sums(
    x: Floats, old_x: Floats, gradient: Floats, old_gradient: Floats, weights: Floats
) -> tuple[float, float, float, float]:
    """‖Δx‖², and over the support ‖Δgradient‖², ‖gradient‖² and Σ gradient·weights·sign(x)."""
    moved = turned = steepness = alignment = 0.0
    for j in range(x.size):
        sign = (1.0 if x[j] > 0 else 0.0) - (1.0 if x[j] < 0 else 0.0)
        moved += (x[j] - old_x[j]) ** 2
        turned += (sign * (gradient[j] - old_gradient[j])) ** 2
        steepness += (sign * gradient[j]) ** 2
        alignment += sign * gradient[j] * weights[j]
    return moved, turned, steepness, alignment
