"""Basis pursuit, the square-root Lasso and tiny levels, by a homotopy along the squared loss's path.

On each face of that path ‖r‖² = p² + μ²·q², so the wanted multiplier μ has a closed form. Where μ is within
reach, two points of the path give p and q. Where it is tiny or zero, the face is solved exactly, and the
homotopy stops as soon as the jump to μ closes the certificate, which for an exact fit happens well before μ
is small.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Indices, norm
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.program import Program, levels_of
from hdcvx.solvers.feasibility import feasible_by_products, require_feasible
from hdcvx.solvers.polish import EXACT, certified, polish, solve_on_face
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.solvers.subsolver import Subsolver
from hdcvx.solvers.working_set import WorkingSet

TINY_LEVEL = 1e-5  # of the largest: below it, a Gram matrix no longer resolves the thresholds
_DESCENT = 0.1  # the most by which μ falls in one step
_MOST_STEPS = 100
_MOST_SECANT_STEPS = 16
_MOST_SPARSE_FACE = 200_000  # entries, past which a few more sparse solves cost less than one dense face
_LAST_RESIDUAL = 1e-14  # below which the path is all rounding
_DISTINCT = 1e-7  # the relative change of level below which a secant is mostly rounding


def follow_path(
    programs: Sequence[Program], subsolver: Subsolver, settings: Settings, seeds: Indices = NO_INDICES
) -> Iterator[Solution]:
    """Solve programs that differ only in level: directly as far as the subsolver can, then by homotopy."""
    first = programs[0]
    path = WorkingSet(first, subsolver, settings, seeds)
    direct = 0 if settings.is_native and not first.loss.is_smooth else len(programs)
    if first.loss.is_quadratic and first.constraints is None:
        levels = levels_of(programs)
        is_tiny = (levels > 0) & (levels < TINY_LEVEL * first.penalty.dual_norm(first.correlation))
        direct = int(is_tiny.argmax()) if is_tiny.any() else levels.size
    yield from path.solve(programs[:direct])
    yield from map(Homotopy(path, settings).solve, programs[direct:])


class Homotopy:
    """Solves programs that differ only in level, on a working set that it moves along the path."""

    def __init__(self, path: WorkingSet, settings: Settings) -> None:
        self._path, self._settings = path, settings
        self._level: float | None = None  # the squared loss's, once the working set is known to be at one
        self._rate: float | None = None  # q, for a level of 1
        self._exact_fit: tuple[PrimalDual, float] | None = None
        self._last: Solution | None = None  # which names the solver, and holds its report

    def solve(self, program: Program) -> Solution:
        settings = self._settings
        best = self._known(program)
        if best is None or not best.closed(min(settings.tol, EXACT)):
            best = self._search(program)
        is_exact = best.residual_norm <= rounding_of(float(np.abs(best.x).sum()))
        if is_exact and program.penalty.level and program.constraints is None:
            self._exact_fit = best, program.penalty.level
        return Solution(best) if self._last is None else replace(self._last, pair=best)

    def _known(self, program: Program) -> PrimalDual | None:
        """An exact fit stays optimal at every lower level, and a warm start may be on the right face."""
        if self._exact_fit is not None:
            last, level = self._exact_fit
            ratio = program.penalty.level / level
            return assess(program, last.x, ratio * last.dual, correlation=ratio * last.correlation)
        path = self._path
        may_skip = (
            program.design.storage == "dense" and self._settings.is_native and program.constraints is None
        )
        if self._level is None and may_skip and 0 < np.count_nonzero(path.x) <= path.dual.size:
            face = solve_on_face(program, path.x, np.zeros(path.dual.size))
            return None if face is None else certified(program, face, self._settings.tol)
        return None

    def _search(self, program: Program) -> PrimalDual:
        path, settings, tol = self._path, self._settings, self._settings.tol
        tiny = TINY_LEVEL * program.penalty.dual_norm(program.correlation)
        multiplier, unchecked = self._first_multiplier(program, tiny), program.loss.is_constraint
        unchecked &= program.constraints is None  # under constraints, the engine decides feasibility
        if program.design.storage == "dense" and settings.is_native:
            # After a long fall nearly every feature violates, and few of them will be needed.
            path.most_joining = max(24, path.dual.size // 12, math.isqrt(path.x.size))
        if unchecked and program.design.storage == "sparse":  # products cost far less than faces would
            unchecked = not feasible_by_products(program, np.zeros(path.x.size), settings)[1]
        first, low, high, best = multiplier, 0.0, math.inf, None
        for steps in range(_MOST_STEPS):
            self._move(program, multiplier * program.penalty.level)
            pair, wanted, goal = self._look(
                program, multiplier, tiny if steps < _MOST_SECANT_STEPS else math.inf
            )
            if pair is not None and pair.closed(goal):
                return pair
            best = best if pair is None else pair.or_better(best)
            if unchecked and self._is_stuck(program):
                require_feasible(program, settings)
                unchecked = False
            low, high = (multiplier, high) if wanted > multiplier else (low, multiplier)
            has_run_out = wanted < multiplier and norm(path.dual) <= _LAST_RESIDUAL
            has_run_out |= path.is_stuck or (
                program.constraints is not None and not 1e-14 < multiplier / first < 1e14
            )
            if settings.deadline.expired or high <= low * (1 + 1e-14) or wanted == multiplier or has_run_out:
                break
            multiplier = _next_multiplier(multiplier, wanted, low, high)
        if best is not None and best.closed(tol):
            return best
        if unchecked:
            require_feasible(program, settings)
        best = self._here(program, multiplier).or_better(best)
        return best if settings.deadline.expired else polish(program, best, tol, settings.deadline)

    def _look(
        self, program: Program, multiplier: float, tiny: float
    ) -> tuple[PrimalDual | None, float, float]:
        """The best pair from this point of the path, the μ wanted there, and the gap that ends the search."""
        path, tol = self._path, min(self._settings.tol, 1e-8)
        wanted = self._estimate(program, multiplier)
        if program.constraints is not None:
            pair = self._here(program, multiplier)
            is_near = min(wanted, abs(wanted - multiplier)) < 1e-3 * multiplier and not path.is_stuck
            if is_near and not pair.closed(min(tol, 1e-12)):
                pair = polish(program, pair, tol, self._settings.deadline, persist=False)
            return pair, wanted, min(tol, EXACT)
        if self._needs_face(program, wanted * program.penalty.level, tiny):
            face = solve_on_face(program, path.x, path.dual / multiplier, tol)
            if face is not None:
                return certified(program, face, tol), face.multiplier, min(tol, EXACT)
        return self._here(program, multiplier), wanted, tol / 100

    def _here(self, program: Program, multiplier: float) -> PrimalDual:
        path = self._path
        dual, correlation = path.dual / multiplier, path.correlation / multiplier
        found = path.multipliers and replace(path.multipliers, z=path.multipliers.z / multiplier)
        return assess(program, path.x, dual, found, fitted=path.fitted, correlation=correlation)

    def _first_multiplier(self, program: Program, tiny: float) -> float:
        level, path = program.penalty.level, self._path
        top = self._level or max(program.penalty.dual_norm(path.correlation), tiny / _DESCENT)
        if not (top and level):
            return 1.0
        current = top / level
        wanted = self._estimate(program, current)
        if self._level and wanted < _DESCENT * current:
            return current  # the face that ended the last search may end this one
        return min(max(wanted, _DESCENT * current), max(current, 1.0))

    def _move(self, program: Program, level: float) -> None:
        """Solve the squared loss's program at this level, and renew q from the last point and the new."""
        path, before = self._path, self._level
        if level == before:
            return
        size = norm(path.dual)
        # The sparse subsolver iterates, and stops at a rough point unless it is held to a certificate.
        self._last = next(
            path.solve(
                [program.at(level, program.radial_loss.squared())], certify=program.design.storage == "sparse"
            )
        )
        if before and level and abs(level - before) > _DISTINCT * before:
            change = (norm(path.dual) ** 2 - size**2) / (1 - (before / level) ** 2)
            self._rate = math.sqrt(max(change, 0.0)) / level
        self._level = level

    def _estimate(self, program: Program, multiplier: float) -> float:
        """The wanted μ. Until q is known, the residual is all p or all μ·q, whichever has an answer."""
        size, loss = norm(self._path.dual), program.radial_loss
        if self._rate is None:
            along = size / multiplier if loss.is_constraint else 0.0
        else:
            along = self._rate * program.penalty.level
        moving = min(multiplier * along, size)
        return loss.multiplier(math.sqrt((size - moving) * (size + moving)), moving / multiplier)

    def _needs_face(self, program: Program, wanted_level: float, tiny: float) -> bool:
        """Whether the wanted level is out of the path's reach, and the face worth making dense."""
        path = self._path
        is_costly = (
            program.design.storage == "sparse"
            and path.dual.size * np.count_nonzero(path.x) > _MOST_SPARSE_FACE
        )
        can_wait = is_costly and program.loss.radius != 0 and (self._level or 0.0) > 100 * tiny
        return wanted_level <= tiny and not can_wait and not self._settings.deadline.expired

    def _is_stuck(self, program: Program) -> bool:
        """Whether the residual is too large, and far nearer to orthogonal to every column than by chance."""
        path, size = self._path, norm(self._path.dual)
        is_orthogonal = np.abs(path.correlation).max() < 0.03 * size / math.sqrt(path.dual.size)
        return bool(is_orthogonal and program.loss.infeasibility(size))


def _next_multiplier(multiplier: float, wanted: float, low: float, high: float) -> float:
    """The wanted μ if it lies in the bracket and is not far below, and otherwise a step that narrows it."""
    if low < wanted < high:
        return max(wanted, _DESCENT * multiplier)
    return low / _DESCENT if math.isinf(high) else math.sqrt(low * high) or _DESCENT * high
