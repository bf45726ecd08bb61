"""Feasible subsets under general constraints, found by convex fits on small sets of features."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from hdcvx.base.arrays import Indices, largest
from hdcvx.base.deadline import Deadline
from hdcvx.base.errors import InfeasibleError
from hdcvx.certificates.gap import Bound
from hdcvx.models.program import Program
from hdcvx.penalties.elastic_box import ElasticBox
from hdcvx.solvers.routes import solve_program
from hdcvx.solvers.solution import Settings
from hdcvx.solvers.subset.native import by_size, cardinality

_FEW_SUBSETS = 130
_MOST_EXCHANGES = 10
_MOST_SINGLE_DROPS = 8


def _solve_on(program: Program, features: Indices, settings: Settings) -> Bound:
    penalty = cardinality(program)
    allowed = ~penalty.optional
    allowed[features] = True
    box = (np.where(allowed, side, 0.0) for side in (penalty.lower, penalty.upper))
    convex = replace(program, penalty=ElasticBox(0.0, penalty.weights, penalty.ridge, *box))
    return solve_program(convex, Settings(tol=settings.tol / 10, deadline=settings.deadline)).bound


def fit_on(program: Program, features: Indices, settings: Settings) -> Bound | None:
    """The best point that uses only these and the forced features, or None if no feasible one is found."""
    try:
        bound = _solve_on(program, features, settings)
    except InfeasibleError:
        return None
    return bound if bound.infeasibility <= settings.tol else None


def has_few_subsets(program: Program) -> bool:
    penalty = cardinality(program)
    count = int(np.count_nonzero(penalty.optional))
    return math.comb(count, min(penalty.places, count)) <= _FEW_SUBSETS


def try_every_subset(program: Program, settings: Settings) -> tuple[Bound, float] | None:
    """The best fit and a bound on all, where the subsets are so few that this beats a mixed-integer solver.

    Raises:
        InfeasibleError: If every subset is infeasible.
    """
    if not has_few_subsets(program):
        return None
    penalty, fits = cardinality(program), []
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


def feasible_subset(program: Program, seeds: Indices, settings: Settings, budget: Deadline) -> Bound | None:
    """Fit on a few more features than k, thin them out, and repeat with the most wanted of the others.

    Raises:
        InfeasibleError: If the constraints cannot be met by any number of features.
    """
    penalty, d = cardinality(program), program.correlation.size
    best, count = fit_on(program, seeds, settings), 2 * penalty.places + 2
    wants = np.abs(program.correlation)
    for _ in range(_MOST_EXCHANGES):
        if best is not None:
            seeds = np.flatnonzero(best.x)
            wants = np.where(best.x == 0, penalty.violations(best.x, best.correlation), 0.0)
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


def _thinned(program: Program, bound: Bound, settings: Settings) -> Bound | None:
    """Drop the smallest coefficients, half of the excess at a time, or one where that is infeasible."""
    penalty = cardinality(program)
    while (excess := len(used := by_size(bound.x, np.flatnonzero(penalty.optional))) - penalty.places) > 0:
        trials = [used[: penalty.places + excess // 2]]
        trials += [
            np.delete(used, -i) for i in range(1 + (excess == 1), min(len(used), _MOST_SINGLE_DROPS) + 1)
        ]
        fits = (fit_on(program, features, settings) for features in trials if not settings.deadline.expired)
        if (smaller := next(filter(None, fits), None)) is None:
            return None
        bound = smaller
    return bound if bound.infeasibility <= settings.tol else None
