"""Feasible subsets under general constraints, found by convex fits on small sets of features."""

import math
from contextlib import suppress
from itertools import combinations

import numpy as np

from hdcvx.base.arrays import Indices, largest
from hdcvx.base.deadline import Deadline
from hdcvx.base.errors import InfeasibleError
from hdcvx.certificates.gap import PrimalDual
from hdcvx.solvers.engine import solve_program
from hdcvx.solvers.solution import Settings
from hdcvx.subset.cardinality import SubsetProgram
from hdcvx.subset.native import by_size

_FEW_SUBSETS = 130
_FITS_PER_SECOND = 100
_MOST_EXCHANGES = 10
_MOST_SINGLE_DROPS = 8


def _solve_on(program: SubsetProgram, features: Indices, settings: Settings) -> PrimalDual:
    allowed = program.penalty.forced()
    allowed[features] = True
    return solve_program(
        program.on(allowed), Settings(tol=settings.tol / 10, deadline=settings.deadline)
    ).pair


def fit_on(program: SubsetProgram, features: Indices, settings: Settings) -> PrimalDual | None:
    """The best point that uses only these and the forced features, or None if no feasible one is found."""
    try:
        pair = _solve_on(program, features, settings)
    except InfeasibleError:
        return None
    return pair if pair.infeasibility <= settings.tol else None


def _subset_count(program: SubsetProgram) -> int:
    count = int(np.count_nonzero(program.penalty.optional))
    return math.comb(count, min(program.penalty.places, count))


def has_few_subsets(program: SubsetProgram) -> bool:
    """So few that fitting each beats a mixed-integer solver."""
    return _subset_count(program) <= _FEW_SUBSETS


def can_enumerate(program: SubsetProgram, deadline: Deadline) -> bool:
    return _subset_count(program) <= max(_FEW_SUBSETS, _FITS_PER_SECOND * min(deadline.remaining, 600.0))


def before_enumeration(program: SubsetProgram, deadline: Deadline) -> Deadline:
    """The deadline less the time to fit every subset at a slow pace, if there is that much."""
    seconds = 2.5 * min(_subset_count(program), 1 << 60) / _FITS_PER_SECOND
    return deadline.delayed(-seconds) if seconds < 0.8 * deadline.remaining else deadline


def try_every_subset(program: SubsetProgram, settings: Settings) -> tuple[PrimalDual, float] | None:
    """The best fit and a bound on all, if there is time to fit every subset.

    Raises:
        InfeasibleError: If every subset is infeasible.
    """
    if not can_enumerate(program, settings.deadline):
        return None
    penalty, fits = program.penalty, []
    optional = np.flatnonzero(penalty.optional)
    for subset in combinations(optional, min(penalty.places, len(optional))):
        if settings.deadline.expired:
            return None
        with suppress(InfeasibleError):
            fits.append(_solve_on(program, np.array(subset, dtype=np.intp), settings))
    if not fits:
        _solve_on(program, optional, settings)  # if no k would do, this raises with a proof
        raise InfeasibleError(f"infeasible: no {penalty.k} features can meet the constraints. Raise k.")
    feasible = [fit for fit in fits if fit.infeasibility <= settings.tol]
    if not feasible:
        return None
    return min(feasible, key=lambda fit: fit.objective), min(fit.lower for fit in fits)


def feasible_subset(
    program: SubsetProgram, seeds: Indices, settings: Settings, budget: Deadline
) -> PrimalDual | None:
    """Fit on a few more features than k, thin them out, and repeat with the most wanted of the others.

    Raises:
        InfeasibleError: If the constraints cannot be met by any number of features.
    """
    penalty, d = program.penalty, program.correlation.size
    best, count = fit_on(program, seeds, settings), 2 * penalty.places + 2
    wants = np.abs(program.correlation)
    for _ in range(_MOST_EXCHANGES):
        if best is not None:
            seeds = np.flatnonzero(best.x)
            wants = np.where(
                best.x == 0,
                program.on(np.ones(d, bool)).penalty.violations(best.x, best.correlation).clip(min=0),
                0.0,
            )
        while (
            wide := fit_on(program, np.union1d(seeds, largest(wants, count)), settings)
        ) is None and count < d:
            count *= 4
        found = _thinned(program, wide or _solve_on(program, np.arange(d), settings), settings)
        if found is not None and (best is None or found.objective < best.objective * (1 - 1e-9)):
            best = found
        elif count == 1 or best is None:
            break
        else:
            count = (count + 2) // 3
        if budget.expired:
            break
    return best


def _thinned(program: SubsetProgram, pair: PrimalDual, settings: Settings) -> PrimalDual | None:
    """Drop the smallest coefficients, half of the excess at a time, or one where that is infeasible."""
    penalty = program.penalty
    while (excess := len(used := by_size(pair.x, np.flatnonzero(penalty.optional))) - penalty.places) > 0:
        trials = [used[: penalty.places + excess // 2]]
        trials += [
            np.delete(used, -i) for i in range(1 + (excess == 1), min(len(used), _MOST_SINGLE_DROPS) + 1)
        ]
        fits = (fit_on(program, features, settings) for features in trials if not settings.deadline.expired)
        if (smaller := next(filter(None, fits), None)) is None:
            return None
        pair = smaller
    return pair if pair.infeasibility <= settings.tol else None
