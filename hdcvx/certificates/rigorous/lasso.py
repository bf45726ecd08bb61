"""The Lasso's witness: find the oracle's exact pattern, prove it, and then check the features outside."""

from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask
from hdcvx.certificates.rigorous.arithmetic import Arithmetic, Numbers, Undecided
from hdcvx.certificates.rigorous.margin import ProvedMargin, margin_from, outward
from hdcvx.certificates.rigorous.problem import RawProblem

_MOST_PIVOTS = 40


class OraclePattern:
    """Which features of a support move, with which signs, and where the others are held.

    It starts from a floating-point solution, which rounding may have put on the wrong side of a knot.
    Corrections carry over from one arithmetic to the next.
    """

    def __init__(self, problem: RawProblem, support: Indices, coef: Floats) -> None:
        self.problem, self.support = problem, np.concatenate([support, problem.intercept])
        self.lower, self.upper = problem.lower[self.support], problem.upper[self.support]
        self.penalised = problem.penalised[self.support]
        values = np.append(coef[support], np.zeros(problem.intercept.size))
        inside = (self.lower < values) & (values < self.upper)
        self.signs, self.moving = np.sign(values), inside & ((values != 0) | ~self.penalised)
        self.held = np.where(inside, 0.0, values).clip(self.lower, self.upper)
        if not problem.ridge:
            order = np.argsort(self.penalised[self.moving], kind="stable")
            self.moving &= np.isin(self.support, problem.independent(self.support[self.moving][order]))

    def prove(self, a: Arithmetic) -> ProvedMargin:
        for _ in range(_MOST_PIVOTS):
            theta, u = self._solve(a)
            faults, targets = self._faults(a, theta, u)
            if not (faults[0] > 0).any():
                break
            self._pivot(int(np.argmax(faults[0] > 0)), targets)
        if (faults[1] > 0).any():
            raise Undecided
        outside = np.setdiff1d(np.arange(self.problem.weights.size), self.support)
        found = margin_from(self.problem, self.problem.gains(a, u, outside), outside)
        pinned = ~self.moving & (faults[1] < 0) & ((self.held == self.lower) | (self.held == self.upper))
        return replace(found, is_alone=found.sign > 0 and self._is_alone(a, ~pinned))

    def _solve(self, a: Arithmetic) -> tuple[Numbers, Numbers]:
        problem, features = self.problem, self.support[self.moving]
        away = ~self.moving & (self.held != 0)
        target = problem.response(a) - a.product(
            problem.columns(a, self.support[away]), a.of(self.held[away])
        )
        slopes = problem.thresholds(a, features) * a.of(self.signs[self.moving])
        return problem.balance(a, target * a.of(problem.sample_weight), features, slopes, curved=True)

    def _faults(self, a: Arithmetic, theta: Numbers, u: Numbers) -> tuple[Floats, Floats]:
        """Bounds on by how much each feature breaks optimality, and what would mend it.

        That is a value to hold for a feature that moves, and a sign to take for one that is held.
        """
        problem, moving = self.problem, self.moving
        faults, targets = np.full((2, moving.size), -np.inf), np.sign(self.held)
        kinked = self.signs * self.penalised
        least, most = np.where(kinked > 0, self.lower.clip(0), self.lower), self.upper
        most = np.where(kinked < 0, most.clip(max=0), most)
        for side, limit in ((-1.0, least), (1.0, most)):
            finite = np.isfinite(limit[moving])
            where = np.flatnonzero(moving)[finite]
            past = np.array(a.ends((theta[finite] - a.of(limit[where])) * a.of([side])))
            targets[where] = np.where(past[0] > 0, limit[where], targets[where])
            faults[:, where] = np.maximum(faults[:, where], past)
        at_zero = ~moving & (self.held == 0)
        gains = problem.gains(a, u, self.support[at_zero])
        faults[:, at_zero] = outward(problem, gains, self.support[at_zero])
        targets[at_zero] = np.where(gains.rise[0] > 0, 1.0, -1.0)
        away = ~moving & ~at_zero & (self.lower < self.upper)
        features, values = self.support[away], self.held[away]
        force = a.product(u, problem.columns(a, features)) - problem.curvatures(a, features) * a.of(values)
        force = force - problem.thresholds(a, features) * a.of(np.sign(values))
        faults[:, away] = a.ends(force * a.of(np.where(values == self.lower[away], 1.0, -1.0)))
        return faults, targets

    def _pivot(self, position: int, targets: Floats) -> None:
        (self.held if self.moving[position] else self.signs)[position] = targets[position]
        self.moving[position] ^= True

    def _is_alone(self, a: Arithmetic, movable: Mask) -> bool:
        """Whether the objective is strictly convex in these features."""
        problem, features = self.problem, self.support[movable]
        if problem.ridge or np.array_equal(movable, self.moving):
            return True
        if features.size > problem.y.size:
            return False
        try:
            problem.balance(a, problem.response(a), features, a.of(np.zeros(features.size)))
        except Undecided:
            if not a.is_exact:
                raise
            return False
        return True
