"""The primal-dual hybrid gradient method, reflected and anchored (Halpern's iteration), with restarts.

It seeks the saddle point of penalty(x) + u'(b − Ax) − loss*(u), at two products a step. On a tight frame
its steps are the longest allowed, and it is then the Douglas-Rachford method with exact projections.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from hdcvx.base.arrays import Floats, norm
from hdcvx.base.compiled import kernel
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.data.design import Design
from hdcvx.program import Program

_MARGIN = 1.05  # eigsh approaches the norm from below
_ENOUGH_DECAY = 0.2
_LONGEST_EPOCH = 0.36  # as a share of all steps so far
_MOST_REBALANCE = 100.0

Point = tuple[Floats, Floats, Floats, Floats]  # x, A'u, u, Ax


class Splitting:
    """One solve, from a given primal and dual point."""

    def __init__(self, program: Program, start: PrimalDual, deadline: Deadline) -> None:
        design = program.design
        self._program, self._steps, self._deadline = program, 0, deadline
        self._squared_norm = design.frame_constant or _MARGIN * _squared_norm(design) or 1.0
        dual, correlation = start.scale * start.dual, start.scale * start.correlation
        self._point: Point = (start.x, correlation, dual, design.product(start.x))
        # The first threshold is a small share of the largest correlation.
        top, level = program.penalty.dual_norm(program.correlation), program.penalty.level
        self._step_size = (0.02 * top / level if top and level else 1.0) / self._squared_norm
        self._restart()

    def _restart(self) -> None:
        self._anchor, self._iterate = self._point, [part.copy() for part in self._point]
        self._epoch, self._first_length = 0, 0.0

    def pair(self) -> PrimalDual:
        x, correlation, dual, fitted = self._point
        return assess(self._program, x, dual, fitted=fitted, correlation=correlation, deadline=self._deadline)

    def step(self) -> None:
        program, (x, correlation, dual, fitted) = self._program, self._iterate
        primal_step, dual_step = self._step_size, 1 / (self._step_size * self._squared_norm)
        new_x = program.penalty.proximal_step(x, correlation, primal_step)
        new_fitted = program.design.product(new_x)
        new_dual = dual + dual_step * (program.target + fitted - 2 * new_fitted)
        if size := norm(new_dual):
            new_dual *= program.radial_loss.conjugate_prox(size, dual_step) / size
        self._point = (new_x, program.design.correlate(new_dual), new_dual, new_fitted)
        self._steps, self._epoch = self._steps + 1, self._epoch + 1

        # The squared length of the step, in the metric in which the method is a contraction.
        length = 2 * float((new_dual - dual) @ (new_fitted - fitted))
        share = 1 / (self._epoch + 1)
        moves = [
            _reflect(*parts, share) for parts in zip(self._iterate, self._point, self._anchor, strict=True)
        ]
        length += moves[0] / primal_step + moves[2] / dual_step
        is_long = self._epoch >= max(_LONGEST_EPOCH * self._steps, 5)
        if self._epoch == 1:
            self._first_length = length
        elif is_long or length <= _ENOUGH_DECAY**2 * self._first_length:
            self._rebalance()
            self._restart()

    def _rebalance(self) -> None:
        """Move the ratio of the two step sizes towards that of the distances which x and u have covered."""
        primal, dual = norm(self._point[0] - self._anchor[0]), norm(self._point[2] - self._anchor[2])
        if primal and dual:
            change = primal / (dual * self._squared_norm**0.5 * self._step_size)
            self._step_size *= min(max(change, 1 / _MOST_REBALANCE), _MOST_REBALANCE) ** 0.5


@kernel
def _reflect(iterate: Floats, stepped: Floats, anchor: Floats, share: float) -> float:
    """Reflect the iterate in its step and pull it towards the anchor; the squared length of that step."""
    total = 0.0
    for i in range(iterate.size):
        move = stepped[i] - iterate[i]
        total += move * move
        iterate[i] = (1 - share) * (stepped[i] + move) + share * anchor[i]
    return total


def _squared_norm(design: Design) -> float:
    """The largest eigenvalue of AA'."""
    n = design.shape[0]
    gram = LinearOperator((n, n), lambda u: design.product(design.correlate(u.ravel())), dtype=float)
    start = gram @ np.random.default_rng(0).standard_normal(n)
    if n < 3 or not start.any():  # ARPACK takes neither
        return float(np.linalg.norm(gram @ np.eye(n), 2)) if start.any() else 0.0
    return float(eigsh(gram, 1, v0=start, tol=1e-2, return_eigenvectors=False)[0])
