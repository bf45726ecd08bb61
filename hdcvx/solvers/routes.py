"""Which solver gets which program."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Indices
from hdcvx.base.deadline import OutOfTime
from hdcvx.certificates.gap import assess
from hdcvx.models.losses import Ball
from hdcvx.models.program import Program, cvxpy_problem
from hdcvx.penalties.cardinality import Cardinality
from hdcvx.penalties.sorted_l1 import MOST_LP_ROWS, SortedL1
from hdcvx.solvers import conic
from hdcvx.solvers.continuation import follow_path
from hdcvx.solvers.feasibility import spanning_features
from hdcvx.solvers.native import solve_natively
from hdcvx.solvers.restricted_conic import RestrictedConic, require_room
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.solvers.working_set import WorkingSet


def solve_programs(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    """Solve programs that differ only in level, from the largest level down, each from the last."""
    first = programs[0]
    if isinstance(first.penalty, Cardinality):
        from hdcvx.solvers.subset import solve_subset

        return (solve_subset(program, settings) for program in programs)
    if settings.full:
        _require_whole_fits(first)
    return _until_late(programs, settings)


def _until_late(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    """Once time has run out, the levels that are left keep the last point, each with its own true gap."""
    solutions, done, last = _solve_convex(programs, settings), 0, None
    while done < len(programs):
        if last is not None and settings.deadline.expired and not last.bound.closed(settings.tol):
            break
        try:
            with settings.deadline.enforced():
                last = next(solutions)
        except OutOfTime:
            break
        yield last
        done += last.level_count
    if done < len(programs):
        yield from _unmoved(programs[done:], last or _at_start(programs[0], settings), settings)


def _at_start(program: Program, settings: Settings) -> Solution:
    x = program.penalty.project(0 * program.correlation if settings.start is None else settings.start)
    with settings.deadline.enforced():
        bound = assess(program, x, program.loss.dual_guess(program.residual(x)))
    return Solution(bound, "native" if settings.is_native else settings.solver)


def _unmoved(programs: Sequence[Program], solution: Solution, settings: Settings) -> Iterator[Solution]:
    x, dual, multipliers = solution.bound.x, solution.bound.dual, solution.bound.multipliers
    residual, correlation = programs[0].residual(x), programs[0].design.correlate(dual)
    for program in programs:
        with settings.deadline.enforced():
            bound = assess(program, x, dual, multipliers, residual=residual, correlation=correlation)
        yield replace(solution, bound=bound, stretch=None)


def _solve_convex(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    first = programs[0]
    if first.constraints is not None:
        from hdcvx.solvers.constrained import solve_constrained

        yield from solve_constrained(programs, settings)
    elif settings.is_native:
        yield from solve_natively(programs, settings)
    else:
        _require_accepted(first, settings.solver)
        seeds = _seeds(programs, settings)
        subsolver = RestrictedConic(
            settings, is_seeded=isinstance(first.penalty, SortedL1) and seeds.size > 0
        )
        yield from follow_path(programs, WorkingSet(first, subsolver, settings, seeds), settings)


def solve_program(program: Program, settings: Settings) -> Solution:
    return next(solve_programs([program], settings))


def _require_whole_fits(program: Program) -> None:
    """Refuse before any column is read."""
    require_room(*program.design.shape, "the full program")
    if isinstance(program.penalty, SortedL1) and program.penalty.level:
        program.penalty.require_lp_fits(program.correlation.size)


def _require_accepted(program: Program, solver: str) -> None:
    """Judge by a program of one feature, so that the answer does not depend on the data."""
    import cvxpy as cp

    with conic.LOCK:
        x = cp.Variable(1)
        penalty = program.penalty.restrict(np.arange(1))
        conic.require_accepted(solver, cvxpy_problem(program.loss.cvxpy(1 - x), penalty.cvxpy(x), {})[0])


def _seeds(programs: Sequence[Program], settings: Settings) -> Indices:
    """The features that a CVXPY solver's first working set must have."""
    last, d = programs[-1], programs[-1].correlation.size
    seeds = spanning_features(last, settings) if isinstance(last.loss, Ball) else NO_INDICES
    if settings.full:
        return np.arange(d)
    if isinstance(last.penalty, SortedL1) and last.penalty.lp_rows(d) > MOST_LP_ROWS / 10:
        # The LP grows with the square of the working set, so look natively at how large that must be.
        seeds = np.flatnonzero(next(solve_natively([last], replace(settings, solver="native"))).bound.x)
        last.penalty.require_lp_fits(seeds.size)
    return seeds if len(programs) == 1 else NO_INDICES
