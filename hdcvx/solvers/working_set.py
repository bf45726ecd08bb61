"""The one working-set loop: solve on a few columns, check all of them in one pass, and add the violators."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, largest, norm
from hdcvx.base.deadline import Deadline, OutOfTime
from hdcvx.certificates.gap import Bound, assess, rounding_of
from hdcvx.certificates.stretch import Stretch, closed_stretch
from hdcvx.data.block import Block
from hdcvx.models.program import Program, levels_of
from hdcvx.solvers.conic import SolverReport
from hdcvx.solvers.polish import polish
from hdcvx.solvers.solution import Settings, Solution

_BATCH_ENTRIES = 1 << 20  # in the residuals or correlations of one pass
_SMALL_PASS = 4_000_000
_LOOKAHEAD, _DRIFT = 0.9, 0.2
_NARROW = 512  # features, whose whole Gram matrix costs about as much as certifying a path
_NOTHING: Floats = np.empty(0)
_CROWDED = 128  # columns, from which idle ones give up their slots


@dataclass(frozen=True, slots=True)
class Step:
    """A subsolver's answers, one row a level, which may stop short. Residuals come from the columns.

    Attributes:
        failed: Whether the subsolver could not solve its program, so that more columns will not help.
    """

    values: Floats
    residuals: Floats
    duals: Floats
    report: SolverReport | None = None
    failed: bool = False


class Subsolver(ABC):
    """Solves programs that differ only in level, on the columns of a block.

    Attributes:
        name: The solver that a fit names.
        resumes: Whether it continues from the point given, so that levels can be run ahead in a batch,
            idle columns can be dropped, and a second call can improve on the first.
    """

    name = "native"
    resumes = True

    def growth(self, support: int, size: int) -> int:
        """How many features may join a working set of this size that holds this many non-zeros."""
        return max(64, support)

    @abstractmethod
    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step:
        """`x` and its `correlation` A'u are by slot, and may be overwritten."""


@dataclass(slots=True)
class _Attempt:
    """What has been spent on the current level, and the last error seen there."""

    rounds: int = 0
    failures: int = 0
    error: float = math.inf


class WorkingSet:
    """Holds the current point and columns, so that each solve starts from the last."""

    def __init__(
        self, program: Program, subsolver: Subsolver, settings: Settings, seeds: Indices = NO_INDICES
    ) -> None:
        self._subsolver, self._settings, self._design = subsolver, settings, program.design
        start = np.zeros(program.correlation.size) if settings.start is None else settings.start
        self.x = program.penalty.project(start)
        self._block = program.design.block()
        self.residual, self.correlation = program.target, program.correlation
        if self.x.any():
            seeds = np.union1d(seeds, np.flatnonzero(self.x))
        if seeds.size:
            self._block.add(seeds)
        if self.x.any():
            self.residual = program.target - self._block.product(self.x[seeds])
            self.correlation = program.design.correlate(self.residual)
        self.dual = self.residual
        self._violators, self._batch = NO_INDICES, 0
        self.most_joining = self.x.size  # in one round; a caller that takes long steps may lower it

    def solve(self, programs: Sequence[Program], certify: bool = True) -> Iterator[Solution]:
        """Solve programs that differ only in level, in order. Without `certify`, a gap may stay open."""
        most = max(_BATCH_ENTRIES // max(self._design.shape), 1) if self._subsolver.resumes else 1
        # On a small design a round costs more in overhead than levels that must be solved again.
        batch = min(max(8, _SMALL_PASS // math.prod(self._design.shape)), most)
        done, attempt, self._batch = 0, _Attempt(), self._design.batch(len(programs))
        while done < len(programs):
            group = programs[done : done + batch]
            try:
                self._grow(group)
                step = self._step(group)
            except OutOfTime:
                yield Solution(self._bound(group[0]), self._subsolver.name)
                done += 1
                continue
            group = group[: len(step.values)]
            self.correlation = correlations = _NOTHING  # so that the old ones go before the new are made
            correlations = self._design.correlate(step.duals)
            attempt.rounds, attempt.failures = attempt.rounds + 1, attempt.failures + step.failed
            stretch = self._stretch(group, step, correlations)
            row, began = 0 if stretch is None else stretch.objectives.size - 1, done
            while row < len(group):
                bound = self._accept(group[row], step, row, correlations[row], attempt, certify)
                if bound is None:
                    break
                yield Solution(bound, self._subsolver.name, step.report, stretch=stretch)
                row += 1
                done, attempt, stretch = began + row, _Attempt(), None
            batch = min(2 * batch, most) if row == len(group) else min(max(batch // 2, row, 6), most)

    def _stretch(self, group: Sequence[Program], step: Step, correlations: Floats) -> Stretch | None:
        if not self._settings.in_bulk or len(group) == 1:
            return None
        levels, tol = levels_of(group), min(self._settings.tol / 100, 1e-10)
        return closed_stretch(
            group[0], levels, self._block.features, step.values, step.residuals, correlations, tol
        )

    def _accept(
        self, program: Program, step: Step, row: int, correlation: Floats, attempt: _Attempt, certify: bool
    ) -> Bound | None:
        """Move to one of a step's answers, and give its bound unless its level needs another round."""
        violation, tol = self._move(program, step, row, correlation), self._settings.tol
        gives_up = (
            attempt.rounds >= self._settings.rounds or attempt.failures > 2 or self._settings.deadline.expired
        )
        if violation and violation > rounding_of(float(np.abs(step.values[row]).sum())) and not gives_up:
            return None
        bound = self._bound(program)
        if certify and not gives_up and not bound.closed(tol / 100):
            improves = self._subsolver.resumes and bound.error < attempt.error / 2
            attempt.error = bound.error
            if improves or (self._violators.size and not bound.closed(tol)):
                return None
            if not bound.closed(tol):  # a Gram matrix may have lost digits that the columns still have
                bound = self._rescued(program, bound)
        self._violators = NO_INDICES
        return bound

    def _bound(self, program: Program) -> Bound:
        return assess(program, self.x, self.dual, residual=self.residual, correlation=self.correlation)

    def _rescued(self, program: Program, bound: Bound) -> Bound:
        """Polish on the columns themselves, from rest if rounding has made the point worse than that."""
        rest = program.penalty.project(np.zeros(self.x.size))
        if not bound.lower and bound.residual_norm > norm(residual := program.residual(rest)):
            bound = assess(program, rest, program.loss.dual_guess(residual), residual=residual)
        return polish(program, bound, self._settings.tol, self._settings.deadline)

    def _step(self, group: Sequence[Program]) -> Step:
        features = self._block.features
        if not features.size:
            residuals = np.tile(group[0].target, (len(group), 1))
            duals = np.tile(group[0].loss.dual_guess(group[0].target), (len(group), 1))
            return Step(np.empty((len(group), 0)), residuals, duals)
        x, correlation = self.x[features], self.correlation[features]
        return self._subsolver.solve(group, self._block, x, correlation, self._settings.deadline)

    def _move(self, program: Program, step: Step, row: int, correlation: Floats) -> float:
        """Take one of a step's answers as the current point; the largest violation outside the block."""
        self.x = np.zeros(correlation.size)
        self.x[self._block.features] = step.values[row]
        self.residual, self.dual, self.correlation = step.residuals[row], step.duals[row], correlation
        violations = program.penalty.violations(self.x, correlation)
        violations[self._block.features] = 0.0
        worst = float(violations[violations.argmax()])
        slack = self._design.rounding * norm(self.dual)
        self._violators = self._worst(violations, slack) if worst > slack else NO_INDICES
        return worst

    def _worst(self, violations: Floats, least: float, levels: int = 1) -> Indices:
        """As many of the features that violate by more than `least` as may join."""
        size = self._block.size
        room = self._subsolver.growth(int(np.count_nonzero(self.x[self._block.features])), size)
        if self._subsolver.resumes:
            room = self.x.size if levels > 1 and self.x.size <= _NARROW else max(room, self._batch)
        room = min(room, self.most_joining)
        features = (violations > least).nonzero()[0]
        return features[largest(violations[features], room)] if features.size > room else features

    def _grow(self, group: Sequence[Program]) -> None:
        """Add the violators, and the features that are likeliest to violate by the group's last level."""
        block, penalty = self._block, group[-1].penalty
        ahead = _LOOKAHEAD * penalty.level
        if len(group) > 1:  # correlations mostly fall with the level, but some rise by a share of its fall
            ahead = max(penalty.level - _DRIFT * (group[0].penalty.level - penalty.level), 1e-3 * ahead)
        scores = penalty.at(ahead).violations(self.x, self.correlation)
        held = scores[block.features]
        scores[block.features] = 0.0
        scores[self._violators] = np.inf
        joining = np.sort(self._worst(scores, 0.0, len(group)))
        del scores  # growing the block is the peak of a fit's memory
        if not joining.size:
            return
        vacant = NO_INDICES
        if self._subsolver.resumes and block.size > _CROWDED:
            is_zero = self.x[block.features] == 0
            # After a long fall in level every feature looks likely, so a bloated block sheds its weakest.
            is_bloated = block.size > 4 * (block.size - np.count_nonzero(is_zero) + _CROWDED)
            idle = (is_zero & (held < (np.inf if is_bloated else 0))).nonzero()[0]
            if 4 * idle.size > block.size:
                vacant = idle[largest(-held[idle], min(joining.size, 3 * idle.size // 4))]
        block.add(joining, vacant)
