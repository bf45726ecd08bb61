"""The native route: from a `SubsetProgram` to the searches, and back to a `Solution`."""

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices
from hdcvx.base.deadline import GRACE, Deadline
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.subset import perspective_tree
from hdcvx.subset.cardinality import SubsetProgram
from hdcvx.subset.problem import Fitted, Problem
from hdcvx.subset.ranking import Ranking
from hdcvx.subset.search import Outcome, search

_MOST_DUAL_OPERATIONS = 5e8


def problem_of(program: SubsetProgram) -> Problem:
    """The program without its k, or any general constraints."""
    penalty = program.penalty
    useful = penalty.optional & (program.design.norms > 0) & (penalty.lower < penalty.upper)
    forced, candidates = np.flatnonzero(~penalty.optional), np.flatnonzero(useful)
    terms = penalty.ridge, penalty.lower, penalty.upper
    return Problem(program.design, program.target, *terms, forced, candidates)


def solve_natively(program: SubsetProgram, problem: Problem, settings: Settings) -> Solution:
    start = by_size(settings.start, problem.candidates)
    outcome = search(problem, program.penalty.places, settings.deadline, settings.tol, start)
    ranking = outcome.ranking
    pair = best_pair(program, ranking)
    runner_up = None
    if np.isfinite(ranking.runner_up.rss):
        rival = np.flatnonzero(_coefficients(problem, ranking.runner_up))
        if not np.array_equal(rival, np.flatnonzero(pair.x)):
            runner_up = rival, ranking.runner_up.rss / 2
    return Solution(
        pair, "native", None, outcome.bound / 2, runner_up, _notes(outcome, runner_up is not None)
    )


def best_pair(program: SubsetProgram, ranking: Ranking) -> PrimalDual:
    """The ranking's best point, and what the data alone prove about it."""
    x = _coefficients(ranking.problem, ranking.best)
    fitted = program.design.product(x)
    return assess(program, x, _dual_point(program, ranking, program.target - fitted), fitted=fitted)


def by_size(x: Floats | None, among: Indices) -> Indices:
    """Those of some features at which x is not zero, largest first."""
    if x is None:
        return NO_INDICES
    used = among[x[among] != 0]
    return used[np.argsort(-np.abs(x[used]), kind="stable")]


def _coefficients(problem: Problem, fitted: Fitted) -> Floats:
    """The whole vector, with an exact zero for any feature that the fit does just as well without."""
    sizes = np.abs(fitted.coef)
    can_vanish = (problem.lower[fitted.subset] <= 0) & (problem.upper[fitted.subset] >= 0)
    if (suspects := can_vanish & (sizes > 0) & (sizes < 1e-11)).any():
        leaner = problem.fit(fitted.subset[~suspects])
        if leaner.rss**0.5 <= fitted.rss**0.5 + rounding_of(min(sizes.sum(), 10)) / 4:
            fitted = leaner
    x = np.zeros(problem.d)
    x[fitted.subset] = fitted.coef
    return x


def _dual_point(program: SubsetProgram, ranking: Ranking, residual: Floats) -> Floats:
    """The residual of the tightest convex relaxation that is cheap to solve, or else the one given."""
    problem = ranking.problem
    if ranking.size in (0, len(problem.candidates)):
        return residual
    if perspective_tree.applies(problem):
        ranking.deadline = Deadline(GRACE)
        return program.residual(perspective_tree.root_coefficients(ranking))
    if problem.d < problem.n and problem.n * problem.d**2 <= _MOST_DUAL_OPERATIONS:
        features = np.concatenate([problem.forced, problem.candidates])
        return ColumnSpace(problem.design.columns(features)).project_out(problem.target)
    return residual


def _notes(outcome: Outcome, has_runner_up: bool) -> tuple[str, ...]:
    problem, notes = outcome.ranking.problem, []
    if not outcome.proved:
        if problem.ridge.any():
            remedy = "A larger ridge, a smaller k or a longer time_limit would help."
        elif len(problem.candidates) >= problem.n - 1:
            remedy = "With d ≥ n there is no cheap bound: a ridge would help, as would a smaller k."
        else:
            remedy = "A ridge, a smaller k or a longer time_limit would help."
        cause = "The search ran out of time." if outcome.timed_out else "There are too many subsets to try."
        notes.append(f"{cause} {remedy}")
    if has_runner_up and not outcome.runner_up_proved:
        notes.append("The runner-up is the best other subset that the search met; a closer one may exist.")
    return tuple(notes)
