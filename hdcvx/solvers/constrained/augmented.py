"""Linear constraints and a ball on the native solvers, by the method of multipliers.

Each constraint becomes extra rows of the least-squares problem. Linear rows are weighted by √ρ, and
their targets move until they hold; the ball's rows are weighted by √ν, and ν moves until it holds.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Mask, norm, scattered
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.block import Block
from hdcvx.program import Program
from hdcvx.solvers.constrained.simple_form import SimpleForm, with_bounds
from hdcvx.solvers.constrained.stacked import BallRows, Stacked
from hdcvx.solvers.polish.cones import settled
from hdcvx.solvers.subsolver import Step, Subsolver

_MOST_STEPS = 60
_STIFFEST = 1e9  # beyond this ρ, the data's own rows are lost in rounding
_USUAL_STIFFNESS = 100.0
_TIGHTEST = 1e40  # ν


class Augmented(Subsolver):
    """For the squared loss. It keeps its weights and multipliers between calls. Bounds join the penalty."""

    batches, may_fail = False, True

    def __init__(self, program: Program, simple: SimpleForm, inner: Callable[[], Any]) -> None:
        """`inner` gives a subsolver for one set of rows."""
        self._simple, self._inner = simple, inner
        self._penalty = with_bounds(program) if simple.has_bounds else program.penalty
        self._rho, self._nu, self._slope, self._last = 1.0, 0.0, 0.0, np.zeros(simple.rows.size)
        self._stacked: Stacked | None = None
        self._key: tuple[float, float, bytes] | None = None

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step | None:
        (program,), simple, form, features = programs, self._simple, self._simple.form, block.features
        whole, rows, d = self._penalty.at(program.penalty.level), simple.rows, program.correlation.size
        penalty, self._deadline = whole.restrict(features), deadline
        self._program = Program(program.design, program.correlation[features], program.loss, penalty)
        self._block, self._ball, self._stacked = block, BallRows(simple, features), None
        matrix = form.features[:, features][rows].toarray()
        sizes = (np.abs(matrix) * penalty.likely_sizes()).max(axis=1)
        sizes += sizes == 0
        self._matrix, self._offset = matrix / sizes[:, None], form.offset[rows] / sizes
        self._is_equality, self._z, self._values = (
            rows < form.cones.zero,
            self._last * sizes,
            penalty.project(x),
        )
        if not (self._meet_rows() if simple.ball is None else self._meet_ball()):
            self._rho, self._nu, self._slope = 1.0, 0.0, 0.0
            return None
        self._rho, self._last = min(self._rho, _USUAL_STIFFNESS), self._z / sizes
        x = settled(program, scattered(self._values, features, d))
        multipliers = simple.multipliers(x, scattered(self._last, rows, form.offset.size), self._nu)
        if simple.has_bounds:
            own = block.correlate(program.target - block.product(x[features]))
            forces = whole.bound_forces(x, scattered(own, features, d) - form.force(multipliers.z))
            multipliers = program.constraint_set.absorb(multipliers, x, forces, np.ones(d, bool))
        return Step.least_squares(program, block, x[None, features], multipliers)

    def _meet_rows(self) -> bool:
        """Solve at the current ν. A step that does not cut the error tenfold stiffens the rows."""
        error = math.inf
        for _ in range(_MOST_STEPS):
            self._minimise()
            z, previous = self._forces(self._values), error
            error, self._z = float(np.abs(z - self._z).max(initial=0.0)) / self._rho, z
            noise = rounding_of(float(np.abs(self._values).sum()))
            if error <= noise / 8 or self._deadline.expired:
                return True
            if error > previous / 10:
                if error <= 100 * noise:
                    return True
                if self._rho >= _STIFFEST:
                    break
                self._rho *= 10
        return error < 1e-9

    def _forces(self, values: Floats) -> Floats:
        """The multipliers that the rows' misses call for."""
        forces = self._z + self._rho * (self._matrix @ values - self._offset)
        return np.where(self._is_equality, forces, forces.clip(min=0.0))

    def _minimise(self) -> None:
        """Minimise the augmented Lagrangian. An inequality is a row of it only while it has a force."""
        pressing = self._is_equality | (self._forces(self._values) > 0)
        for _ in range(_MOST_STEPS):
            values = self._least_squares(pressing)
            forces = self._z + self._rho * (self._matrix @ values - self._offset)
            wrong = np.where(pressing, -forces, forces)[~self._is_equality].max(initial=0.0)
            if wrong <= self._rho * rounding_of(float(np.abs(values).sum())) or self._deadline.expired:
                break
            # Jumping from one set of rows to the next can cycle, but not while the Lagrangian falls.
            current, step = self._lagrangian(self._values), values - self._values
            while not self._lagrangian(self._values + step) < current and norm(step) > 1e-9 * norm(values):
                step /= 2
            self._values = self._values + step
            held, pressing = pressing, self._is_equality | (self._forces(self._values) > 0)
            if np.array_equal(held, pressing):  # the step ended before a row that lies in its way
                pressing = (
                    pressing | (forces > 0)
                    if (forces[~pressing] > 0).any()
                    else self._is_equality | (forces > 0)
                )
        self._values = values

    def _lagrangian(self, values: Floats) -> float:
        ball, program = self._ball, self._program
        squares = norm(program.target - self._block.product(values)) ** 2
        squares += (
            norm(self._forces(values)) ** 2 / self._rho
            + self._nu * norm(ball.centre - ball.matrix @ values) ** 2
        )
        return squares / 2 + program.penalty.value(values)

    def _least_squares(self, pressing: Mask) -> Floats:
        """The penalised fit with these rows. The solver keeps its factor while only their targets move."""
        root, key = self._rho**0.5, (self._rho, self._nu, pressing.tobytes())
        if self._stacked is None or key != self._key:
            self._stacked, self._key = (
                Stacked(self._block, root * self._matrix[pressing], self._ball, self._nu),
                key,
            )
            self._solver = self._inner()
        aim = (root * self._offset - self._z / root)[pressing]
        target = np.concatenate([self._program.target, aim, self._nu**0.5 * self._ball.centre])
        correlation = self._stacked.correlate(target - self._stacked.product(self._values))
        programs = [replace(self._program, loss=self._program.radial_loss.with_target(target))]
        return self._solver.solve(
            programs, self._stacked, self._values.copy(), correlation, self._deadline
        ).values[0]

    def _meet_ball(self) -> bool:
        """Secant steps on radius/distance − 1, which rises with ν and is nearly linear, inside a bracket."""
        ball, low, high, last = self._ball, -1.0, math.inf, None
        if ball.room <= 0:
            return False
        for _ in range(_MOST_STEPS):
            if not self._meet_rows():
                return False
            nu, distance = self._nu, norm(ball.centre - ball.matrix @ self._values)
            spare = min(ball.room**0.5 / (distance or EPS**2) - 1, 1e3)
            if abs(spare) <= 8 * EPS or (spare > 0 and nu == 0) or self._deadline.expired:
                return True
            low, high = (nu, high) if spare < 0 else (low, nu)
            if last is not None:
                if abs(last[1]) / 2 <= abs(spare) <= 1e-11 or high - low <= 4 * EPS * nu:
                    return True
                if abs(spare - last[1]) > 1e-10 or not self._slope:
                    self._slope = max((spare - last[1]) / (nu - last[0]), 0.0)
                elif abs(spare) > 1e-9:
                    self._slope = 0.0
            last, guess = (nu, spare), nu - spare / self._slope if self._slope else math.nan
            if math.isinf(high):
                self._nu = (
                    min(guess, 1e4 * nu + 1) if guess >= nu else (10 if spare > -0.9 else 1e3) * nu + 0.1
                )
            elif low < 0:
                self._nu = max(guess, 0.0) if guess <= nu else 0.0
            else:
                self._nu = guess if low <= guess <= high else math.sqrt(low * high) or high / 2
            if self._nu == nu:
                return True
            if self._nu > _TIGHTEST:
                break
        return False
