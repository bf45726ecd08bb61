"""The one working-set loop: solve on a few columns, check all of them in one pass, and add the violators."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, largest, norm
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.certificates.segment import PathSegment, closed_segment
from hdcvx.program import Program, levels_of
from hdcvx.solvers import constrained
from hdcvx.solvers.polish import polish
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.solvers.subsolver import Step, Subsolver

_BATCH_ENTRIES = 1 << 20  # in the residuals or correlations of one pass
_SMALL_PASS = 4_000_000
_LOOKAHEAD, _DRIFT = 0.9, 0.2
_NARROW = 512  # features, whose whole Gram matrix costs about as much as certifying a path
_NOTHING: Floats = np.empty(0)
_CROWDED = 128  # columns, from which idle ones give up their slots


@dataclass(slots=True)
class _Attempt:
    """What has been spent on the current level, the last error seen there, and the best polished pair."""

    rounds: int = 0
    failures: int = 0
    error: float = math.inf
    best: PrimalDual | None = None


class WorkingSet:
    """Holds the current point and columns, so that each solve starts from the last.

    Attributes:
        fitted: Ax.
        multipliers: Those of the constraints, or None if there are none.
        correlation: A'dual.
        is_stuck: Whether the subsolver found no point at the last level.
        most_joining: In one round. A caller that takes long steps may lower it.
    """

    def __init__(
        self, program: Program, subsolver: Subsolver, settings: Settings, seeds: Indices = NO_INDICES
    ) -> None:
        self._subsolver, self._settings, self._design = subsolver, settings, program.design
        self.multipliers: Any = None
        start = np.zeros(program.correlation.size) if settings.start is None else settings.start
        if (constraints := program.constraints) is not None:
            self.multipliers = constraints.form.no_multipliers()
            start = start.clip(constraints.bounds.lower.limits, constraints.bounds.upper.limits)
        self.x, self._block = program.penalty.project(start), program.design.block()
        self.fitted, self.dual = np.zeros(program.target.size), program.target
        self.correlation = program.correlation
        if has_start := self.x.any():
            seeds = np.union1d(seeds, program.penalty.whole_blocks(np.flatnonzero(self.x)))
        if seeds.size:
            self._block.add(seeds)
        if has_start:
            self.fitted = self._block.product(self.x[seeds])
            self.dual = program.loss.residual(self.fitted)
            self.correlation = program.design.correlate(self.dual)
        self._violators, self._batch, self._is_fresh = NO_INDICES, 0, True
        self.is_stuck, self.most_joining = False, self.x.size

    def solve(self, programs: Sequence[Program], certify: bool = True) -> Iterator[Solution]:
        """Solve programs that differ only in level, in order. Without `certify`, a gap may stay open."""
        subsolver = self._subsolver
        most = max(_BATCH_ENTRIES // max(self._design.shape), 1) if subsolver.batches else 1
        # On a small design a round costs more in overhead than levels that must be solved again.
        batch = min(max(8, _SMALL_PASS // math.prod(self._design.shape)), most)
        done, attempt, self._batch = 0, _Attempt(), self._design.batch(len(programs))
        while done < len(programs):
            group = programs[done : done + batch]
            self._grow(group, is_first=not attempt.rounds)
            step, attempt.rounds = self._step(group), attempt.rounds + 1
            self.is_stuck = step is None
            if step is None:
                if not self._recover(group[0], attempt):
                    pair = self._pair(group[0]).or_better(attempt.best)
                    yield Solution(pair, subsolver.name, subsolver.report)
                    done, attempt = done + 1, _Attempt()
                continue
            group, attempt.failures = group[: len(step.values)], attempt.failures + step.failed
            self.correlation = correlations = _NOTHING  # so that the old ones go before the new are made
            correlations = self._design.correlate(step.duals)
            segment = self._segment(group, step, correlations)
            row, began = 0 if segment is None else segment.objectives.size - 1, done
            while row < len(group):
                found = self._accept(group[row], step, row, correlations[row], attempt, certify)
                if found is None:
                    break
                yield Solution(found, subsolver.name, subsolver.report, segment=segment)
                row += 1
                done, attempt, segment = began + row, _Attempt(), None
            batch = min(2 * batch, most) if row == len(group) else min(max(batch // 2, row, 6), most)

    def _step(self, group: Sequence[Program]) -> Step | None:
        features, loss = self._block.features, group[0].loss
        if not features.size:
            fitted = np.zeros((len(group), self.fitted.size))
            return Step(np.empty((len(group), 0)), fitted, fitted + loss.dual_guess(fitted[0]))
        x, correlation = self.x[features], self.correlation[features]
        return self._subsolver.solve(group, self._block, x, correlation, self._settings.deadline)

    def _segment(self, group: Sequence[Program], step: Step, correlations: Floats) -> PathSegment | None:
        if not self._settings.in_bulk or len(group) == 1:
            return None
        levels, tol = levels_of(group), min(self._settings.tol / 100, 1e-10)
        return closed_segment(
            group[0], levels, self._block.features, step.values, step.duals, correlations, tol
        )

    def _accept(
        self, program: Program, step: Step, row: int, correlation: Floats, attempt: _Attempt, certify: bool
    ) -> PrimalDual | None:
        """Move to one of a step's answers, and give its pair unless its level needs another round."""
        tol, deadline, is_rough = self._settings.tol, self._settings.deadline, self._subsolver.accuracy > 0
        self.x = np.zeros(correlation.size)
        self.x[self._block.features] = step.values[row]
        self.fitted, self.dual, self.correlation = step.fitted[row], step.duals[row], correlation
        self.multipliers, self._is_fresh = step.multipliers, False
        gives_up = attempt.rounds >= self._settings.rounds or attempt.failures > 2 or deadline.expired
        if self._price(program) and not gives_up:
            return None
        pair = self._pair(program)
        if certify and not (is_rough or gives_up or pair.closed(tol / 100)):
            improves, attempt.error = self._subsolver.resumes and pair.error < attempt.error / 2, pair.error
            if improves or (self._violators.size and not pair.closed(tol)):
                return None
            if not pair.closed(tol):  # a Gram matrix may have lost digits that the columns still have
                pair = polish(program, self._or_zero(program, pair), tol, deadline)
        if is_rough:
            pair = attempt.best = polish(program, pair, tol, deadline).or_better(attempt.best)
            if not (pair.closed(tol) or gives_up) and self._find_violators(program, pair.x, pair.correlation):
                return None
            self.x = pair.x
        if certify and program.constraints is not None and pair.infeasibility > tol:
            constrained.feasible_features(program, self._block.features, deadline)  # raises if it must
        self._violators = NO_INDICES
        return pair

    def _pair(self, program: Program) -> PrimalDual:
        known = {"fitted": self.fitted, "correlation": self.correlation, "deadline": self._settings.deadline}
        return assess(program, self.x, self.dual, self.multipliers, **known)  # type: ignore[arg-type]

    def _or_zero(self, program: Program, pair: PrimalDual) -> PrimalDual:
        """The point nearest to zero, if rounding has made the pair's fit worse than that one's."""
        if pair.lower or program.constraints is not None:
            return pair
        zero = assess(program, program.penalty.project(np.zeros(self.x.size)))
        return zero if pair.residual_norm > zero.residual_norm else pair

    def _net(self, program: Program) -> Floats:
        """The correlation less the constraints' force, once bounds at zero have taken their part."""
        if (constraints := program.constraints) is None:
            return self.correlation
        net = self.correlation - constraints.form.force(self.multipliers.z)
        self.multipliers = constraints.absorb(self.multipliers, self.x, net, self.x == 0)
        return self.correlation - constraints.form.force(self.multipliers.z)

    def _price(self, program: Program) -> bool:
        """Whether a feature outside the block violates by more than the subsolver's error."""
        accuracy, deadline = self._subsolver.accuracy, self._settings.deadline
        error = accuracy and accuracy * float(np.abs(self.correlation).max())
        if not self._find_violators(program, self.x, self._net(program), error):
            return False
        if not accuracy or deadline.expired or constrained.has_fair_multipliers(program):
            return True
        self.multipliers = constrained.fair_multipliers(
            program, self.x, self.multipliers, self.correlation, deadline
        )
        return self._find_violators(program, self.x, self._net(program), error)

    def _find_violators(self, program: Program, x: Floats, net: Floats, error: float = 0.0) -> bool:
        """Note the features outside the block that violate; whether any does by more than rounding."""
        violations = program.penalty.violations(x, net)
        violations[self._block.features] = 0.0
        worst, least = float(violations[violations.argmax()]), error + self._design.rounding * norm(self.dual)
        if worst <= least:
            self._violators = NO_INDICES
            return False
        self._violators = self._worst(violations, least)
        return worst > rounding_of(float(np.abs(x[self._block.features]).sum()))

    def _worst(self, violations: Floats, least: float, levels: int = 1) -> Indices:
        """As many of the features that violate by more than `least` as may join."""
        room = self._subsolver.growth(int(np.count_nonzero(self.x[self._block.features])), self._block.size)
        if self._subsolver.batches:
            room = self.x.size if levels > 1 and self.x.size <= _NARROW else max(room, self._batch)
        room = min(room, self.most_joining)
        features = (violations > least).nonzero()[0]
        return features[largest(violations[features], room)] if features.size > room else features

    def _recover(self, program: Program, attempt: _Attempt) -> bool:
        """After the subsolver has found no point, choose features that may let it; whether to try again."""
        features, deadline = self._block.features, self._settings.deadline
        if program.constraints is None or deadline.expired or attempt.rounds >= self._settings.rounds:
            return False
        self._violators = constrained.feasible_features(program, features, deadline)
        if not self._violators.size:  # a set that is only just feasible has no interior, which solvers need
            scores = program.penalty.violations(self.x, self.correlation)
            scores[features], attempt.failures = -np.inf, attempt.failures + 1
            self._violators = self._worst(scores, -np.inf)
        return bool(self._violators.size) and attempt.failures <= 2

    def _grow(self, group: Sequence[Program], is_first: bool) -> None:
        """Add the violators, and the features that are likeliest to violate by the group's last level."""
        penalty, joining, vacant = group[-1].penalty, self._violators, NO_INDICES
        if is_first and not self._subsolver.batches:
            self._drop_idle(group[0])
        # Within a level, multipliers say little of the features that do not violate.
        if is_first or self.multipliers is None:
            ahead = _LOOKAHEAD * penalty.level
            if (
                len(group) > 1
            ):  # correlations mostly fall with the level, but some rise by a share of its fall
                ahead = max(penalty.level - _DRIFT * (group[0].penalty.level - penalty.level), 1e-3 * ahead)
            scores = penalty.at(ahead).violations(self.x, self._net(group[0]))
            held = scores[self._block.features]
            scores[self._block.features] = 0.0
            scores[self._violators] = np.inf
            joining = self._worst(scores, 0.0, len(group))
            if not self._block.size and (self.multipliers is not None or not self._subsolver.resumes):
                joining = self._worst(scores, -np.inf) if self.multipliers is not None else joining
                joining = joining if joining.size else np.arange(1)  # only the subsolver can judge zero
            del scores  # growing the block is the peak of a fit's memory
            if joining.size and self._subsolver.batches and self._block.size > _CROWDED:
                vacant = self._idle_slots(held, joining.size)
        if joining.size:
            if (whole := penalty.whole_blocks(joining)) is not joining:
                joining = np.setdiff1d(whole, self._block.features)
            self._block.add(np.sort(joining), vacant)

    def _idle_slots(self, scores: Floats, most: int) -> Indices:
        """Slots that newcomers may take, so that a subsolver's factor outlives the change."""
        size, is_zero = self._block.size, self.x[self._block.features] == 0
        # After a long fall in level every feature looks likely, so a bloated block sheds its weakest.
        is_bloated = size > 4 * (size - np.count_nonzero(is_zero) + _CROWDED)
        idle = (is_zero & (scores < (np.inf if is_bloated else 0))).nonzero()[0]
        return (
            idle[largest(-scores[idle], min(most, 3 * idle.size // 4))]
            if 4 * idle.size > size
            else NO_INDICES
        )

    def _drop_idle(self, program: Program) -> None:
        """Between levels, start again from the support, for a subsolver that keeps nothing by slot."""
        support = program.penalty.whole_blocks(np.flatnonzero(self.x))
        if self._block.size > 100 + 3 * support.size and not (self._is_fresh or self._settings.full):
            self._block = self._design.block()
            if support.size:
                self._block.add(support)
