"""Which features compete in stability selection, how many a half may select, and which are in doubt."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import EPS, Indices, Mask
from hdcvx.base.deadline import Deadline
from hdcvx.base.errors import InfeasibleError
from hdcvx.fitting.task import Task
from hdcvx.models.best_subset import BestSubset
from hdcvx.models.lasso import Lasso
from hdcvx.selection.grid import Lams, support_of
from hdcvx.selection.levels import largest_lam
from hdcvx.solvers.solution import Settings, Solution

_LEVELS, _MIN_RATIO = 199, 1e-6  # long enough that one huge signal does not hide the others
_PATIENCE = 500  # features: while many equal signals are still out, the criterion rises
_EVEN = 2  # the ratio of scales within which columns have a like chance of being selected
_LEAST_DRAWS, _DRAWS = 10, 200  # of noise, each at the cost of one pass over X


def down_the_path(task: Task, settings: Settings) -> Iterator[Solution]:
    """Solutions from the sparsest on, until time is up. Each is solved only when it is asked for."""
    grid = Lams()
    for solution in grid.solutions(task, grid.levels(task, settings, None, _LEVELS, _MIN_RATIO), settings):
        yield solution
        if settings.deadline.expired:
            return


def _on_same_data(model: Lasso, task: Task) -> Task:
    """Least squares on the task's residual at zero, whatever its own loss."""
    return Task.on(replace(model, fit_intercept=task.model.fit_intercept), task.data)


def forced_in(task: Task, deadline: Deadline) -> Mask:
    """The features that are unpenalised, or that the bounds and constraints do not allow to be zero."""
    forced, model, settings = task.program.penalty.forced(), task.model, Settings(deadline=deadline)
    if model.constraints is None:
        return forced
    lower = task.data.units.per_feature(getattr(model, "lower", None), -np.inf, "lower")
    upper = task.data.units.per_feature(getattr(model, "upper", None), np.inf, "upper")
    lam = largest_lam(_on_same_data(Lasso(1.0), task), settings) or 1.0

    def used_without(zero: Mask) -> Mask:
        lowest, highest = np.where(zero, 0.0, lower), np.where(zero, 0.0, upper)
        probe = Lasso(lam, lower=lowest, upper=highest, constraints=model.constraints)
        return np.isin(range(forced.size), support_of(_on_same_data(probe, task).solve(settings)))

    # Each feasible point clears every feature that is zero in it.
    suspects = used_without(np.zeros_like(forced)) & ~forced
    while suspects.any() and not deadline.expired:
        suspect = np.arange(forced.size) == suspects.argmax()
        try:
            suspects &= used_without(suspect)
        except InfeasibleError:
            forced |= suspect
        suspects &= ~suspect
    return forced


def count_favoured(task: Task, candidates: Mask, standardize: bool, deadline: Deadline) -> int:
    """How many candidates share the noise's votes: a penalty favours large columns and small weights."""
    model, units = task.model, task.data.units
    if isinstance(model, BestSubset) and not model.ridge:
        return int(candidates.sum())
    if candidates.any() and task.program.penalty.block_duals(np.ones(candidates.size)):
        return _count_favoured_blocks(task, candidates, standardize, deadline)
    spreads = np.ones(candidates.size) if standardize else task.data.design.norms / units.factors
    weights = units.per_feature(getattr(model, "weights", None), 1.0, "weights")
    scales = spreads[candidates] / weights[candidates]
    return int(np.count_nonzero(_EVEN * scales >= scales.max(initial=0.0)))


def _count_favoured_blocks(task: Task, candidates: Mask, standardize: bool, deadline: Deadline) -> int:
    """The bound rests on Σp², for each block's chance p of being among the q first to enter on noise.

    That is q²/d for d even blocks. It is also the mean overlap of two draws, which gives the least d over q.
    """
    design, penalty, rng = task.data.design, task.program.penalty.at(1.0), np.random.default_rng(0)
    scales, count = candidates * 1.0, penalty.count_blocks(candidates)
    if standardize and not task.model.standardize:
        scales[candidates] = task.data.units.factors[candidates] / design.norms[candidates]
    leaders: list[Indices] = []
    while len(leaders) < (_LEAST_DRAWS if deadline.expired else _DRAWS):
        noise = design.correlate(design.rows.roots * rng.standard_normal(design.shape[0]))
        duals = penalty.block_duals(penalty.sizes(noise * scales))[1]
        leaders.append(np.argsort(-duals)[: math.isqrt(count)].copy())
    ranks, pairs, least = np.array(leaders), math.comb(len(leaders), 2), count
    for q in range(1, ranks.shape[1] + 1):
        votes = np.bincount(ranks[:, :q].ravel())
        # Less three standard errors, so that even blocks all count.
        overlap = int(votes @ (votes - 1)) / (2 * pairs) - 3 * q / math.sqrt(count * pairs)
        least = min(least, round(q**2 / max(overlap, EPS)))
    return least


def count_evident(task: Task, candidates: Mask, most: int, deadline: Deadline) -> int:
    """How many candidates stand clear of the noise on all the rows, in the Lasso of least extended BIC.

    The search ends at `most` features, or well beyond the best size so far.
    """
    design, d = task.data.design, max(int(candidates.sum()), 2)
    n, best, size, evident = design.rows.effective_size, math.inf, 0, 0
    spreads = design.norms / task.data.units.factors  # `standardize` would measure all of an operator
    pilot = Lasso(1.0, weights=np.where(spreads > 0, spreads * candidates, 1.0))
    for solution in down_the_path(_on_same_data(pilot, task), Settings(deadline=deadline)):
        sizes, sigma = np.abs(solution.pair.x * design.norms) * candidates, solution.pair.residual_norm
        if (count := int(np.count_nonzero(sizes))) > min(most, 2 * size + _PATIENCE):
            break
        if (score := 2 * n * math.log(max(sigma, EPS)) + count * math.log(n * d)) < best:
            best, size = score, count
            # Undoing the shrinkage takes a low level, which also lets in some tiny coefficients.
            evident = task.program.penalty.count_blocks(sizes > sigma * (2 * math.log(d) / n) ** 0.5)
    return evident


def redundant_among(task: Task, features: Indices) -> Indices:
    """Those of these features that are within two standard errors of zero in least squares on them all."""
    data, size = task.data, features.size
    freedom = data.design.rows.effective_size - size - task.model.fit_intercept
    if not size or freedom < 1:
        return features
    block = data.design.block()
    block.add(features)
    # The ridge is at the level of rounding, and gives dependent columns a huge variance.
    inverse = np.linalg.inv(block.gram()[:size, :size] + 1e-12 * np.eye(size))
    coef = inverse @ block.correlate(data.target)
    residual = data.target - block.product(coef)
    return features[coef**2 <= 4 * inverse.diagonal() * (residual @ residual) / freedom]
