"""Smooth losses: solve their quadratic model by least squares, step towards that, and repeat."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, norm
from hdcvx.base.deadline import Deadline
from hdcvx.data.block import Block
from hdcvx.losses.scaled import LEAST_CURVATURE
from hdcvx.program import Program
from hdcvx.solvers.subsolver import Step, Subsolver

_MOST_STEPS = 100
_SETTLED = 1e-14  # a decrement, over the objective: the step after it would be lost in rounding
_SUFFICIENT = 1e-4  # of the fall that the model promises
_SHORTEST = 1e-12


class ProximalNewton(Subsolver):
    """Where a model overshoots, the next gives every row some least curvature (Levenberg's damping)."""

    batches, may_fail = False, True

    def __init__(self, inner: Callable[[], Any]) -> None:
        """`inner` gives a subsolver for one model."""
        self._inner, self._has_solved = inner, False

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step | None:
        (program,) = programs
        loss, penalty, columns = program.loss, program.penalty.restrict(block.features), block.dense()

        def objective(x: Floats) -> float:
            with np.errstate(over="ignore", invalid="ignore"):
                return loss.evaluate(columns @ x).value + penalty.value(x)

        # A start may break the constraints. Then the first step must be taken whole, so it is a cautious one.
        is_feasible = program.constraints is None or self._has_solved
        value, damping = (objective(x), LEAST_CURVATURE) if is_feasible else (math.inf, 1.0)
        for _ in range(_MOST_STEPS):
            model, rows = loss.quadratic_model(fitted := columns @ x, damping)
            reweighted = Block.of(block.features, rows.apply(columns))
            gradient = loss.residual(fitted) @ columns
            step = self._inner().solve(
                [replace(program, loss=model)], reweighted, x.copy(), gradient, deadline
            )
            if step is None:
                return None
            goal, length, self._has_solved = step.values[0], 1.0, True
            decrement, moved = norm(reweighted.product(goal - x)) ** 2, goal
            allowed = value * (1 + 1e3 * EPS)
            while not (new := objective(moved)) <= allowed - _SUFFICIENT * length * decrement:
                if (length := length / 2) < _SHORTEST:
                    moved, new = x, value
                    break
                moved = x + length * (goal - x)
            x, value = moved, new
            is_settled = decrement <= _SETTLED * value or length < _SHORTEST or value < EPS**2
            if is_settled or deadline.expired:
                break
            damping = max(damping / 10, LEAST_CURVATURE) if length == 1 else min(damping / length**2, 1.0)
        fitted = columns @ x
        return Step(x[None], fitted[None], loss.residual(fitted)[None], step.multipliers, not is_settled)
