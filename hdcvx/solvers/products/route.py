"""When to take another step, when to turn to columns, and when to stop."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import EPS, Floats, largest
from hdcvx.base.deadline import GRACE
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.program import Program
from hdcvx.solvers.feasibility import feasible_by_products
from hdcvx.solvers.homotopy import follow_path
from hdcvx.solvers.products.columns import FewColumns, OutOfReach
from hdcvx.solvers.products.spectral import Spectral
from hdcvx.solvers.products.splitting import Splitting
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.solvers.table import subsolver_for

_STEPS_A_CHECK = 5
_ALWAYS_AFFORDED = 200  # products spent on an exact finish, however near the steps have come
_SETTLED_GAP = 1e-2  # at which the size of the support is known
_SETTLED_STEPS = 100
_SPECTRAL_REVIEW = 50
_SPLITTING_REVIEW = 1000  # steps, and more of them where they are cheap
_REVIEW_ENTRIES = 10_000_000
_DIVERGED = 1e10  # a residual's norm, where the target's is 1
_FEASIBILITY_STEPS = 300
_STALLED = (
    "Progress by products alone had become slow. Loosen tol, or set time_limit to keep going for longer."
)


def solve_by_products(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    """Solve programs that differ only in level, from the largest level down."""
    first = programs[0]
    if first.loss.is_constraint and first.design.frame_constant is None:
        feasible_by_products(first, 0 * first.correlation, settings, _FEASIBILITY_STEPS)  # or raise
    x = first.penalty.project(0 * first.correlation if settings.start is None else settings.start)
    columns: FewColumns | None = FewColumns(first.design, settings.deadline)
    done = 0
    while done < len(programs):
        pair, wants_columns = _by_steps(programs[done], x, columns, settings)
        x = pair.x
        if columns is None or not wants_columns:
            yield _finished(programs[done], pair, settings)
            done += 1
            continue
        remaining = [replace(program, design=columns) for program in programs[done:]]
        subsolver = subsolver_for(remaining[0], len(remaining), settings)
        with suppress(OutOfReach):
            for solution in follow_path(remaining, subsolver, replace(settings, start=x, in_bulk=False)):
                if settings.deadline.expired and not solution.pair.closed(settings.tol):
                    break
                yield solution
                done, x = done + 1, solution.pair.x
        columns = None


def _by_steps(
    program: Program, x: Floats, columns: FewColumns | None, settings: Settings
) -> tuple[PrimalDual, bool]:
    """The best point that steps reach, and whether to go on from it with columns."""
    spectral = Spectral(program, x, settings.deadline)
    best = spectral.pair()
    if program.loss.radius != 0:
        best, wants_columns = _iterate(spectral, columns, settings, _SPECTRAL_REVIEW, 2.0)
        if wants_columns or best.closed(settings.tol):
            return best, wants_columns
    if settings.deadline.expired:
        return best, False
    review = max(_SPLITTING_REVIEW, _REVIEW_ENTRIES // (x.size + 1000))
    # Doubling the work must gain a digit, unless the user has said how long to try.
    least_gain = 10.0 if math.isinf(settings.deadline.remaining) else 1.1
    best, wants_columns = _iterate(
        Splitting(program, best, settings.deadline), columns, settings, review, least_gain
    )
    is_last_resort = (
        columns is not None and math.isfinite(columns.cost(best.x)) and not best.closed(settings.tol)
    )
    return best, wants_columns or (is_last_resort and not settings.deadline.expired)


def _iterate(
    method: Spectral | Splitting,
    columns: FewColumns | None,
    settings: Settings,
    review: int,
    least_gain: float,
) -> tuple[PrimalDual, bool]:
    """Step until the gap closes or stalls, or columns would cost less than the steps still to come.

    From `review` steps on, each doubling of their number must divide the error by `least_gain`.
    """
    best, deadline, tol = method.pair(), settings.deadline, settings.tol
    steps, reviewed_error = 0, math.inf
    while not deadline.expired:
        method.step()
        steps += 1
        if steps % _STEPS_A_CHECK and not deadline.expired:
            continue
        pair = method.pair()
        is_closed = pair.closed(tol)
        best = pair if is_closed or _error(pair) < _error(best) else best
        error = _error(best)
        if columns is not None and (is_closed or error <= _SETTLED_GAP or steps >= _SETTLED_STEPS):
            # At the rate so far, each further digit takes as many steps as each one did before.
            to_come = (
                0.0
                if is_closed
                else steps * math.log(max(error / tol, 1)) / -math.log(np.clip(error, EPS, 0.1))
            )
            if columns.cost(pair.x) <= _ALWAYS_AFFORDED + to_come and not deadline.expired:
                return best, True
        if is_closed or not pair.residual_norm < _DIVERGED:
            break
        if steps >= review:
            if not error * least_gain < reviewed_error:
                break
            review, reviewed_error = 2 * review, error
    return best, False


def _error(pair: PrimalDual) -> float:
    """The least tol at which the pair would be closed. Steps are never quite feasible on the way."""
    return max(abs(pair.objective - pair.lower) / (pair.objective or 1.0), pair.infeasibility)


def _finished(program: Program, pair: PrimalDual, settings: Settings) -> Solution:
    if pair.closed(settings.tol):
        return Solution(pair)
    notes = () if settings.deadline.expired else (_STALLED,)
    if program.loss.is_constraint and pair.infeasibility:
        pair = _made_feasible(program, pair, settings)
    return Solution(pair, notes=() if pair.closed(settings.tol) else notes)


def _made_feasible(program: Program, pair: PrimalDual, settings: Settings) -> PrimalDual:
    """Only a feasible point has a true gap. Move the features that cost least to move, or else all."""
    x, n = pair.x, pair.dual.size
    movable = x != 0
    movable[
        largest(program.penalty.violations(x, pair.correlation), min(2 * int(np.count_nonzero(x)), 2 * n))
    ] = True
    patient = replace(settings, deadline=settings.deadline.delayed(GRACE))
    # On a tight frame one step over all features is the exact projection.
    for features, steps in ((movable, _FEASIBILITY_STEPS), (None, 10 * _FEASIBILITY_STEPS)):
        moved, is_feasible = feasible_by_products(program, x, patient, steps, features)
        if is_feasible:
            break
    return assess(program, moved, pair.dual)
