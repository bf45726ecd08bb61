"""The search on Gram matrices: it keeps the compiled kernel away from what that cannot compute well.

Every node here makes its Gram matrix afresh from the data. Where that matrix is well conditioned, or few
subsets are left, the kernel takes the whole subtree. Otherwise the node branches here, so as to
lose its dependences.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hdcvx.base.arrays import EPS
from hdcvx.subset.dependence import bound_and_branch, distinct_candidates
from hdcvx.subset.factor_kernel import DEFERRED, Box, Stack, advance, mark_twins
from hdcvx.subset.incumbents import descend
from hdcvx.subset.last_level import offer_completions
from hdcvx.subset.problem import MOST_NUMBERS, Problem, Projection
from hdcvx.subset.ranking import Ranking

_OPERATIONS_PER_STEP = 10_000_000
# Enumerating this many subsets takes about as long as setting up one more node.
_FEW_SUBSETS = 4_000_000
# The relative error allowed in the bounds. It is taken off them, so it costs a little pruning and no more.
_MOST_SLACK = 1e-2
# A column that keeps less than this of its square norm has lost digits in the Gram matrix.
_FAINT = 1e-4
_NO_BOX = Box(np.empty(0), np.empty(0), np.empty((0, 0)), np.empty(0), 0.0, 0.0)
# A larger inverse would take long enough to overrun a time limit.
_MOST_INVERTED = 2500


class _Node(NamedTuple):
    fixed: np.ndarray
    candidates: np.ndarray
    bound: float


class _System(NamedTuple):
    """The normal equations of some features. The `spent` ones lie in the span of those already chosen."""

    features: np.ndarray
    gram: np.ndarray
    correlation: np.ndarray
    rss: float
    spent: np.ndarray


class _FullFit(NamedTuple):
    """The fit on all the features of a system. `slack` bounds the relative error of rises from `rss`."""

    features: np.ndarray
    inverse: np.ndarray
    coef: np.ndarray
    rss: float
    slack: float


def fits_in_memory(problem: Problem, size: int) -> bool:
    """Whether the Gram matrix fits, with two triangles for each depth."""
    return (size + 1) * problem.d**2 <= MOST_NUMBERS


def has_bounds(problem: Problem, features: int) -> bool:
    """Whether enough of the features can be independent for the fit on all of them to prune."""
    return features < min(1.5 * problem.n, _MOST_INVERTED) or (features <= 200 and bool(problem.ridge.any()))


def search(ranking: Ranking, cutoff: Callable[[], float]) -> Iterator[float]:
    """Offer every subset whose RSS is below `cutoff()`. Each short step yields a bound on those left."""
    problem = ranking.problem
    yield from problem.gram.completing()
    candidates = distinct_candidates(problem)
    for bound in _search_from(_Node(problem.forced, candidates, 0.0), ranking, cutoff):
        if bound >= ranking.cutoff and len(candidates) < len(problem.candidates):
            # A duplicate that was left out ties with the best subset if that holds its twin.
            descend(
                ranking, np.concatenate([problem.forced, np.setdiff1d(ranking.best.subset, problem.forced)])
            )
        yield bound


def _search_from(top: _Node, ranking: Ranking, cutoff: Callable[[], float]) -> Iterator[float]:
    nodes = [top]
    while nodes:
        node = nodes.pop()
        if node.bound < cutoff():
            for bound in _explore(node, nodes, ranking, cutoff):
                yield min([bound, *(other.bound for other in nodes)])
        yield min((other.bound for other in nodes), default=math.inf)


def _explore(
    node: _Node, nodes: list[_Node], ranking: Ranking, cutoff: Callable[[], float]
) -> Iterator[float]:
    problem, (fixed, candidates, bound) = ranking.problem, node
    size = len(problem.forced) + ranking.size
    wanted = size - len(fixed)
    if wanted == 0 or len(candidates) <= wanted:
        ranking.offer(np.concatenate([fixed, candidates[:wanted]]))
        return
    projection = problem.project(fixed)
    if not problem.boxed and len(fixed) > len(problem.forced) and not projection.basis[-1].any():
        return  # the last choice adds nothing, so the branch that dropped it does at least as well
    if wanted == 1:
        offer_completions(ranking, fixed, candidates)
        return
    shift = problem.shift(size)
    system = _lowered(_residual_system(problem, fixed, candidates, projection), shift)
    yield bound
    full, features = None, len(fixed) + len(candidates)
    hopeful = wanted > 2 and has_bounds(problem, features)
    if hopeful and (features <= problem.n or problem.ridge.any()):
        if problem.boxed:  # with the chosen features in the inverse, their bounds count too
            full = _full_fit(_lowered(_plain_system(problem, np.concatenate([candidates, fixed])), shift))
        full = full or _full_fit(system)
    if hopeful and full is None and math.comb(len(candidates), wanted) > _FEW_SUBSETS:
        live = ~system.spent
        gram, correlation = system.gram[live][:, live], system.correlation[live]
        floor, branch = bound_and_branch(problem, fixed, candidates[live], gram, correlation, cutoff())
        rest, bound = candidates[candidates != branch], max(bound, floor)
        nodes += [_Node(fixed, rest, bound), _Node(np.append(fixed, branch), rest, bound)]
    else:
        yield from _run_kernel(node, system, full, ranking, cutoff)


def _plain_system(problem: Problem, features: np.ndarray) -> _System:
    gram = problem.gram.whole.take(features, axis=0).take(features, axis=1)
    return _System(
        features, gram, problem.correlation[features], problem.null_rss, np.zeros(len(features), dtype=bool)
    )


def _residual_system(
    problem: Problem, fixed: np.ndarray, candidates: np.ndarray, projection: Projection
) -> _System:
    """The candidates' normal equations once the fixed features are projected out."""
    system = _plain_system(problem, candidates)
    if not len(fixed):
        return system
    n, design, gram = problem.n, problem.design, system.gram
    basis, residual = projection.basis, projection.residual
    shadows = design.correlate(basis[:, :n]).T[candidates]
    gram -= shadows @ shadows.T
    correlation = design.correlate(residual[:n])[candidates]
    if len(faint := np.flatnonzero(gram.diagonal() < _FAINT)):
        columns = -basis.T @ shadows[faint].T
        columns[:n] += design.columns(candidates[faint])
        columns -= basis.T @ (basis @ columns)
        dependent = np.linalg.norm(columns, axis=0) <= problem.dependent
        columns[:, dependent] = 0.0
        gram[:, faint] = design.correlate(columns[:n].T).T[candidates]
        gram[faint] = gram[:, faint].T
        gram[np.ix_(faint, faint)] = columns.T @ columns + np.diag(problem.ridge[candidates[faint]])
        correlation[faint] = columns.T @ residual
        # A dependent column gains nothing, just like a unit column orthogonal to all else.
        gram[faint[dependent], faint[dependent]] = 1.0
        system.spent[faint[dependent]] = True
    return system._replace(correlation=correlation, rss=float(residual @ residual))


def _lowered(system: _System, shift: float) -> _System:
    """Lower the diagonal, in place, so that rounding can only make a fit look better than it is."""
    diagonal = system.gram.diagonal()
    system.gram.flat[:: len(diagonal) + 1] -= shift * np.where(diagonal < _FAINT, diagonal, diagonal.clip(1))
    return system._replace(rss=system.rss * (1 - shift))


def _full_fit(system: _System) -> _FullFit | None:
    """None where the Gram matrix is too ill conditioned for its inverse to give bounds."""
    factor, failed = lapack.dpotrf(system.gram.T, lower=False)
    if failed:
        return None
    half, _ = lapack.dtrtrs(factor, system.correlation, trans=True)
    coef, _ = lapack.dtrtrs(factor, half)
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
    slack = 8 * len(coef) * EPS * float(inverse.diagonal() @ system.gram.diagonal())
    if not slack <= _MOST_SLACK:
        return None
    return _FullFit(system.features, inverse, coef, system.rss - float(half @ half), slack)


def _new_stack(
    problem: Problem, fixed: np.ndarray, wanted: int, system: _System, full: _FullFit | None
) -> Stack:
    depths, count = wanted - 1, len(system.features)
    features = full.features if full else system.features
    rows = len(features) if full else 0
    stack = Stack(
        depth=np.zeros(1, np.intp),
        left=np.full(depths, count, np.intp),
        chosen=np.concatenate([fixed, np.zeros(wanted, np.intp)]),
        features=np.empty((depths, len(features)), np.intp),
        gram=np.empty((depths, count, count)),
        correlation=np.empty((depths, count)),
        rss=np.full(depths, system.rss),
        inverse=np.empty((depths, rows, rows)),
        coef=np.empty((depths, rows)),
        rise=np.zeros(depths),
        bound=np.zeros(depths),
        scale=np.empty(problem.d),
        is_twin=np.zeros(problem.d, dtype=bool),
        proposals=np.empty((count, len(fixed) + wanted), np.intp),
        proposed_rss=np.empty(count),
    )
    stack.features[0], stack.gram[0], stack.correlation[0] = features, system.gram, system.correlation
    stack.scale[system.features] = system.gram.diagonal()
    if full:
        stack.inverse[0], stack.coef[0] = full.inverse, full.coef
    else:
        mark_twins(stack)
    return stack


def _run_kernel(
    node: _Node,
    system: _System,
    full: _FullFit | None,
    ranking: Ranking,
    cutoff: Callable[[], float],
) -> Iterator[float]:
    problem, fixed = ranking.problem, len(node.fixed)
    size = len(problem.forced) + ranking.size
    stack = _new_stack(problem, node.fixed, size - fixed, system, full)
    box, held = _NO_BOX, -1
    if problem.boxed:
        shift = problem.shift(size)
        box = Box(
            problem.lower, problem.upper, problem.gram.whole, problem.correlation, problem.null_rss, shift
        )
        held = stack.features.shape[1] - len(node.candidates)
    floor, trust = (full.rss, 1 - full.slack) if full else (-math.inf, 1.0)
    while stack.depth[0] >= 0:
        found = advance(stack, box, fixed, held, cutoff(), (cutoff() - floor) / trust, _OPERATIONS_PER_STEP)
        depth = stack.depth[0]
        if found == DEFERRED:
            rest = stack.features[depth, : stack.left[depth]].copy()
            child = _Node(stack.chosen[: fixed + depth + 1].copy(), rest, max(node.bound, floor))
            # Taken up at once, so that deferred nodes cannot pile up.
            for _ in _search_from(child, ranking, cutoff):
                yield max(node.bound, floor)
        elif found:
            ranking.offer_promising(stack.proposals[:found], stack.proposed_rss[:found])
        if depth >= 0:
            yield max(node.bound, floor + trust * stack.bound[: depth + 1].min()) if full else node.bound
