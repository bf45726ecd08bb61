"""The working-set loop under constraints: it prices with the multipliers, and grows when infeasible."""

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, largest, norm
from hdcvx.base.deadline import OutOfTime
from hdcvx.certificates.gap import Bound, assess, rounding_of
from hdcvx.models.program import Program
from hdcvx.solvers.constrained.feasibility import feasible_features
from hdcvx.solvers.constrained.point import Point, Subsolver, constraints_of
from hdcvx.solvers.constrained.polish import polish
from hdcvx.solvers.constrained.pricing import net_correlation, proximal_multipliers
from hdcvx.solvers.solution import Settings

_MOST_ROUNDS = 200
_LOOKAHEAD = 0.9


class WorkingSet:
    """Holds the current point and columns, so that each solve starts from the last.

    Attributes:
        point: The last answer on the working set.
        correlation: A' times its dual point.
    """

    def __init__(
        self, program: Program, subsolver: Subsolver, settings: Settings, seeds: Indices, reprices: bool
    ) -> None:
        """`reprices` says that the working set's own multipliers may accuse features falsely."""
        self.subsolver, self._settings, self._reprices = subsolver, settings, reprices
        constraints, d = constraints_of(program), program.correlation.size
        x = np.zeros(d) if settings.start is None else settings.start
        x = program.penalty.project(x.clip(constraints.bounds.lower.limits, constraints.bounds.upper.limits))
        residual = program.residual(x) if x.any() else program.target
        self.point = Point(x, program.loss.dual_guess(residual), constraints.form.no_multipliers())
        self.correlation = program.design.correlate(residual) if x.any() else program.correlation
        self._block = program.design.block()
        self._add(np.union1d(seeds, np.flatnonzero(x)))

    def solve(self, program: Program) -> Bound:
        """The best point found, polished if it needs that."""
        settings, best, joining = self._settings, None, None
        for _ in range(_MOST_ROUNDS):
            is_solved = self.approach(program, joining)
            bound = assess(program, *self.point, correlation=self.correlation)
            is_exact = self.subsolver.accuracy == 0 and bound.closed(settings.tol / 100)
            if is_solved and not is_exact:
                bound = polish(program, bound, settings)
            best = bound if best is None or bound.error < best.error else best
            if best.closed(settings.tol) or not is_solved or settings.deadline.expired:
                break
            joining = self._violators(program, bound.x, bound.correlation, self._noise(program, bound.x))
            if not joining.size:
                break
        assert best is not None
        if not best.closed(settings.tol) and best.infeasibility > settings.tol and is_solved:
            feasible_features(program, self._block.features, settings.deadline)  # raises if it must
        if not program.target.any():  # with nothing to fit, a solver may stop anywhere in the null space
            best = _preferring_rest(program, best, settings.tol)
        self.point = self.point._replace(x=best.x)
        return best

    def approach(self, program: Program, joining: Indices | None = None) -> bool:
        """Move to the subsolver's answer, without certifying it. False if it failed or ran out of time.

        These features join first, or else the likeliest.
        """
        try:
            if joining is None:
                self._prepare(program)
            else:
                self._add(joining)
            return self._converge(program)
        except OutOfTime:
            return False

    def _prepare(self, program: Program) -> None:
        """Shed idle columns, and add those likely to matter at this level."""
        support = np.flatnonzero(self.point.x)
        if (
            self._block.size > 100 + 3 * support.size
            and not self._settings.full
            and self.point.multipliers.z.any()
        ):
            self._block = program.design.block()
            self._add(support)
        point, net = net_correlation(program, self.point, self.correlation)
        ahead = program.at(_LOOKAHEAD * program.penalty.level)
        self._add(self._violators(ahead, point.x, net, 0.0 if self._block.size else -np.inf))
        if not self._block.size:
            self._add(np.arange(1))

    def _converge(self, program: Program) -> bool:
        """Solve and grow until no feature outside violates. False if the subsolver fails for good."""
        deadline, failures = self._settings.deadline, 0
        for _ in range(_MOST_ROUNDS):
            point = self.subsolver.solve(program, self._block, self.point)
            if point is None:
                joining = feasible_features(program, self._block.features, deadline)
                if not joining.size:  # a set that is only just feasible has no interior, which solvers need
                    failures += 1
                    joining = self._violators(program, self.point.x, self.correlation, -np.inf)
                if not joining.size or failures > 2 or deadline.expired:
                    return False
            else:
                self.point, self.correlation = point, program.design.correlate(point.dual)
                joining = self._priced_violators(program)
                if not joining.size or deadline.expired:
                    return True
            self._add(joining)
        return False

    def _priced_violators(self, program: Program) -> Indices:
        least = self._noise(program, self.point.x)
        if self.subsolver.accuracy:
            least += self.subsolver.accuracy * float(np.abs(self.correlation).max())
        self.point, net = net_correlation(program, self.point, self.correlation)
        joining = self._violators(program, self.point.x, net, least)
        if joining.size and self._reprices and not self._settings.deadline.expired:
            fairer = proximal_multipliers(program, self.point, self.correlation, self._settings.deadline)
            self.point, net = net_correlation(
                program, self.point._replace(multipliers=fairer), self.correlation
            )
            joining = self._violators(program, self.point.x, net, least)
        return joining

    def _noise(self, program: Program, x: Floats) -> float:
        return rounding_of(float(np.abs(x).sum())) + program.design.rounding * norm(self.point.dual)

    def _violators(self, program: Program, x: Floats, net: Floats, least: float) -> Indices:
        """As many of the features outside that violate by more than `least` as may join."""
        violations = program.penalty.violations(x, net)
        violations[self._block.features] = -np.inf
        features = (violations > least).nonzero()[0]
        room = self.subsolver.growth(int(np.count_nonzero(x[self._block.features])), self._block.size)
        return np.sort(features[largest(violations[features], room)]) if features.size else NO_INDICES

    def _add(self, features: Indices) -> None:
        if features.size:
            self._block.add(features)


def _preferring_rest(program: Program, best: Bound, tol: float) -> Bound:
    x, multipliers = program.penalty.project(0 * best.x), constraints_of(program).form.no_multipliers()
    rest = assess(program, x, 0 * best.dual, multipliers)
    return rest if rest.closed(tol) and not rest.infeasibility else best
