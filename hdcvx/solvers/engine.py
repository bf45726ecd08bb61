"""The way in for every convex program."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Indices, largest
from hdcvx.base.conic import UnsuitableSolverError
from hdcvx.base.deadline import Deadline
from hdcvx.base.errors import TooLargeError
from hdcvx.certificates.gap import assess
from hdcvx.program import Program
from hdcvx.solvers import constrained
from hdcvx.solvers.feasibility import spanning_features
from hdcvx.solvers.homotopy import follow_path
from hdcvx.solvers.minimiser import has_minimiser, may_lack_minimiser, unproved
from hdcvx.solvers.restricted_conic import RestrictedConic, require_room
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.solvers.subsolver import Subsolver
from hdcvx.solvers.table import subsolver_for

_MOST_SEEDS = 200  # the constraints may leave far fewer non-zeros
_NO_EFFECT = "The constraints make the penalty constant, so lam has no effect on the coefficients."
_NOT_NATIVE = (
    "solver 'native' cannot take this program. It takes a loss with a curvature, a norm with faces, and as "
    "constraints bounds, up to 100 other linear equalities and inequalities, and one l2 ball or ellipsoid. "
    "Use solver='auto'."
)


def solve_program(program: Program, settings: Settings) -> Solution:
    return next(solve_programs([program], settings))


def solve_programs(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    """Solve programs that differ only in level, from the largest level down, each from the last.

    Once time has run out, the levels that are left keep the last point, each with its own true gap.
    """
    first, done = programs[0], 0
    attained: set[bool] = set()  # the free features differ only between a level of zero and the rest
    may_escape = settings.needs_minimiser and first.loss.escape is not None
    if settings.full:  # refuse before any column is read
        require_room(first, first.correlation.size, "the full program")
        first.penalty.require_cvxpy_fits(first.correlation.size)
    has_no_effect = (
        first.constraints and not first.loss.is_constraint and constrained.is_penalty_constant(first)
    )
    for solution in _solutions(programs, settings):
        if may_escape and may_lack_minimiser(program := programs[done]):
            if bool(program.penalty.level) in attained or has_minimiser(program, solution.pair, settings):
                attained.add(bool(program.penalty.level))
            else:
                solution = unproved(solution)
        yield replace(solution, notes=(*solution.notes, _NO_EFFECT)) if has_no_effect else solution
        done += solution.level_count
        if done < len(programs) and settings.deadline.expired and not solution.pair.closed(settings.tol):
            yield from _unmoved(programs[done:], solution, settings.deadline)
            return


def _unmoved(programs: Sequence[Program], solution: Solution, deadline: Deadline) -> Iterator[Solution]:
    x, dual, multipliers = solution.pair.x, solution.pair.dual, solution.pair.multipliers
    fitted, correlation = programs[0].design.product(x), programs[0].design.correlate(dual)
    for program in programs:
        pair = assess(
            program, x, dual, multipliers, fitted=fitted, correlation=correlation, deadline=deadline
        )
        yield replace(solution, pair=pair, segment=None)


def _solutions(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    first = programs[0]
    if first.constraints is not None:
        constrained.require_open_box(first, settings.deadline)
    subsolver = subsolver_for(first, len(programs), settings)
    if subsolver.name != "native":
        if settings.solver == "native":
            raise UnsuitableSolverError(_NOT_NATIVE)
        return _by_cvxpy(programs, settings)
    found = _natively(programs, subsolver, settings)
    if first.constraints is None and not subsolver.may_fail:
        return found
    return _with_second_try(programs, found, settings)


def _natively(programs: Sequence[Program], subsolver: Subsolver, settings: Settings) -> Iterator[Solution]:
    first = programs[0]
    if first.constraints is not None and constrained.has_only_bounds(first):
        return _within_bounds(programs, settings)
    if first.design.storage == "operator" and first.loss.is_radial and first.constraints is None:
        from hdcvx.solvers.products import solve_by_products

        return solve_by_products(programs, settings)
    return follow_path(programs, subsolver, settings)


def _within_bounds(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    """Bounds alone are part of the penalty, so every native solver takes them as it does `lower`."""
    box, form = constrained.with_bounds(programs[0]), programs[0].constraint_set.form
    boxed = [replace(one, penalty=box.at(one.penalty.level), constraints=None) for one in programs]
    settings = replace(settings, in_bulk=False)
    found = _natively(boxed, subsolver_for(boxed[0], len(boxed), settings), settings)
    for program, plain, solution in zip(programs, boxed, found, strict=True):
        x, dual, correlation = solution.pair.x, solution.pair.dual, solution.pair.correlation
        forces = plain.penalty.bound_forces(x, correlation)
        multipliers = program.constraint_set.absorb(form.no_multipliers(), x, forces, np.ones(x.size, bool))
        pair = assess(program, x, dual, multipliers, correlation=correlation, deadline=settings.deadline)
        yield replace(solution, pair=pair)


def _with_second_try(
    programs: Sequence[Program], found: Iterator[Solution], settings: Settings
) -> Iterator[Solution]:
    """Under `"auto"`, a level that the native solver does not close goes to a CVXPY solver."""
    for program, solution in zip(programs, found, strict=True):
        pair = solution.pair
        if not pair.closed(settings.tol) and not settings.deadline.expired:
            if settings.solver == "auto" and not pair.closed(1e-11):
                with suppress(TooLargeError):
                    other = next(_by_cvxpy([program], replace(settings, start=pair.x)))
                    solution = other if other.pair.error < pair.error else solution
            elif pair.infeasibility > settings.tol and program.loss.is_constraint:
                _fitting_features(program, settings)
        yield _preferring_zero(program, solution, settings.tol)


def _by_cvxpy(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    last, d = programs[-1], programs[-1].correlation.size
    subsolver = RestrictedConic(last, settings)
    seeds = _fitting_features(last, settings) if last.loss.is_constraint else NO_INDICES
    if settings.full:
        seeds = np.arange(d)
    elif last.constraints is not None:
        # The support without the constraints costs little beside one round, unless seeds are dear.
        if settings.start is None and programs[0].penalty.level and not last.penalty.cvxpy_share(d):
            rough = Settings("native", 1e-3, Deadline(settings.deadline.remaining / 4))
            seeds = np.union1d(seeds, _native_support(programs[0], rough, _MOST_SEEDS))
    elif last.penalty.cvxpy_share(d) > 0.1:
        # This form grows faster than the working set, so look natively at how large that must be.
        seeds = _native_support(last, replace(settings, solver="native"), d)
        last.penalty.require_cvxpy_fits(seeds.size)
        seeds, subsolver.is_seeded = (seeds, seeds.size > 0) if len(programs) == 1 else (NO_INDICES, False)
    found = follow_path(programs, subsolver, replace(settings, solver=subsolver.name), seeds)
    return (_preferring_zero(*both, settings.tol) for both in zip(programs, found, strict=True))


def _native_support(program: Program, settings: Settings, most: int) -> Indices:
    """The largest coefficients without the constraints, if a native solver can find them."""
    program = replace(program, constraints=None)
    if (subsolver := subsolver_for(program, 1, settings)).name != "native":
        return NO_INDICES
    sizes = np.abs(next(_natively([program], subsolver, settings)).pair.x)
    return program.penalty.whole_blocks(np.sort(largest(sizes, min(int(np.count_nonzero(sizes)), most))))


def _fitting_features(program: Program, settings: Settings) -> Indices:
    """Features on which basis pursuit is feasible: those of the closest fit that any constraints allow.

    Raises:
        InfeasibleError: If even that is too far from y.
    """
    if program.constraints is None:
        return spanning_features(program, settings)
    closest = solve_program(
        program.at(0.0, program.radial_loss.squared()), Settings(deadline=settings.deadline)
    ).pair
    if program.loss.infeasibility(closest.residual_norm) > min(settings.tol, 1e-8):
        constrained.refute_fit(program, closest)
    return np.flatnonzero(closest.x)


def _preferring_zero(program: Program, solution: Solution, tol: float) -> Solution:
    """With nothing to fit, a solver may stop anywhere in the null space, or just short of zero."""
    if program.target.any():
        return solution
    x = program.penalty.project(0 * solution.pair.x)
    multipliers = program.constraints and program.constraints.form.no_multipliers()
    zero = assess(program, x, program.target, multipliers)
    return replace(solution, pair=zero) if zero.closed(tol) and not zero.infeasibility else solution
