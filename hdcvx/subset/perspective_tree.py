"""Best-first branch and bound on the perspective relaxation, which needs a ridge or a finite box.

It reads only the Gram rows of features that the relaxations use, so d may be far above n.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import blas, lapack

from hdcvx.base.arrays import largest, norm
from hdcvx.subset.incumbents import descend
from hdcvx.subset.last_level import offer_completions
from hdcvx.subset.perspective_kernel import Terms, relax, score_all
from hdcvx.subset.problem import Problem
from hdcvx.subset.ranking import Ranking

# Once the open nodes take this much, new ones are searched depth first, which needs next to no memory.
MOST_NODE_BYTES = 2**28
_MOST_ROUNDS = 30
_POWER_STEPS = 30


@dataclass(order=True, slots=True)
class _Node:
    """`working` lists the `fixed` chosen features and then the candidates that the parent's `x` used."""

    bound: float
    fixed: int = field(compare=False)
    working: np.ndarray = field(compare=False)
    x: np.ndarray = field(compare=False)
    price: float = field(compare=False)
    free_bits: np.ndarray = field(compare=False)


def applies(problem: Problem) -> bool:
    """Whether every score is finite."""
    features = np.concatenate([problem.forced, problem.candidates])
    return bool(((problem.ridge > 0) | np.isfinite(problem.upper - problem.lower))[features].all())


def search(ranking: Ranking, borrowed: np.ndarray | float = 0.0) -> Iterator[float]:
    """Offer every subset that could be one of the best two. Each node yields a bound on those left.

    `borrowed` is a diagonal that the Gram matrix can spare, which then serves as more ridge.
    """
    terms = _terms(ranking.problem, borrowed)
    heap, stack = [_root(ranking, terms)], list[_Node]()
    most_nodes = MOST_NODE_BYTES // (ranking.problem.d // 8 + 1000 + 100 * ranking.size)
    while heap or stack:
        node = stack.pop() if stack else heapq.heappop(heap)
        for child in _children(ranking, terms, node) if node.bound < ranking.cutoff else ():
            if len(heap) < most_nodes:
                heapq.heappush(heap, child)
            else:
                stack.append(child)
        yield min((node.bound for node in heap[:1] + stack), default=math.inf)


def search_borrowing(ranking: Ranking) -> Iterator[float]:
    """The same for n > d, with a ridge borrowed from the Gram matrix. It ends at once if that has none."""
    problem = ranking.problem
    features = np.concatenate([problem.forced, problem.candidates])
    yield from problem.gram.completing()
    gram = problem.gram.whole.take(features, axis=0).take(features, axis=1).T
    lowered = problem.diagonal[features] * (1 - problem.shift(len(features))) - problem.ridge[features]
    np.fill_diagonal(gram, lowered)
    yield 0.0
    factor, failed = lapack.dpotrf(gram)
    if failed:
        return
    yield 0.0
    inverse = lapack.dpotri(factor, overwrite_c=True)[0]
    yield 0.0
    # Each column lends in proportion to its part that no other column explains.
    own, vector = 1 / inverse.diagonal(), np.random.default_rng(0).standard_normal(len(features))
    for _ in range(_POWER_STEPS):
        vector = np.sqrt(own) * blas.dsymv(1.0, inverse, np.sqrt(own) * vector / norm(vector))
    for part in (0.93, 0.7):  # the power method overrates what can be spared, so Cholesky has to confirm it
        borrowed = np.zeros(problem.d)
        borrowed[features] = part * own / norm(vector)
        np.fill_diagonal(gram, lowered - borrowed[features])
        if not lapack.dpotrf(gram)[1]:
            del gram, inverse, factor
            yield from search(ranking, borrowed)
            return


def root_coefficients(ranking: Ranking) -> np.ndarray:
    """A near solution of the whole problem's relaxation, whose residual is the best dual point."""
    terms = _terms(ranking.problem, 0.0)
    node, x = _root(ranking, terms), np.zeros(ranking.problem.d)
    _solve(ranking, terms, node, _unpacked(node, len(x)), ranking.goal)
    x[node.working] = node.x
    return x


def _terms(problem: Problem, borrowed: np.ndarray | float) -> Terms:
    return Terms(problem.correlation, problem.ridge + borrowed, problem.lower, problem.upper)


def _root(ranking: Ranking, terms: Terms) -> _Node:
    problem, best = ranking.problem, ranking.best
    x, free = np.zeros(problem.d), np.zeros(problem.d, dtype=bool)
    x[best.subset], free[problem.candidates] = best.coef, True
    working = np.concatenate([problem.forced, best.subset[free[best.subset]]])
    price = (float(terms.ridge @ x**2) or 1e-3) / (2 * ranking.size)
    return _Node(0.0, len(problem.forced), working, x[working], price, np.packbits(free))


def _unpacked(node: _Node, d: int) -> np.ndarray:
    return np.unpackbits(node.free_bits, count=d).view(bool)


def _solve(
    ranking: Ranking, terms: Terms, node: _Node, free: np.ndarray, target: float
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """Solve the node's relaxation in place, as far as it takes to compare it with `target`.

    Returns:
        The bound, the working set's shares, all scores, and the best scores, one more than are wanted.
    """
    problem = ranking.problem
    wanted = len(problem.forced) + ranking.size - node.fixed
    top, needed = np.empty(wanted + 1), problem.null_rss - target
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        working, x, shares = node.working, node.x, np.zeros(len(node.working))
        node.price = relax(
            problem.gram.block(working), working, terms, node.fixed, wanted, x, shares, node.price, needed
        )
        scores, error = (
            problem.gram.times(working, x),
            problem.shift(0) * (1 + np.abs(x) @ problem.diagonal[working]),
        )
        fall = score_all(scores, working, terms, node.fixed, x, free, error, top)
        outside = scores > min(node.price, top[-2])
        outside[node.working] = False
        entering = np.flatnonzero(outside)
        if problem.null_rss - fall >= ranking.cutoff or not (len(entering) and rounds_left):
            break
        if ranking.deadline.expired:
            break
        entering = entering[largest(scores[entering], 10 + len(shares) // 2)]
        node.working = np.concatenate([node.working, entering])
        node.x = np.concatenate([node.x, np.zeros(len(entering))])
    return problem.null_rss - fall, shares, scores, top


def _children(ranking: Ranking, terms: Terms, node: _Node) -> list[_Node]:
    problem, fixed = ranking.problem, node.fixed
    chosen, free = node.working[:fixed], _unpacked(node, problem.d)
    wanted = len(problem.forced) + ranking.size - fixed
    if np.count_nonzero(free) <= wanted:
        if np.count_nonzero(free) == wanted:
            ranking.offer(np.concatenate([chosen, np.flatnonzero(free)]))
        return []
    if wanted == 1:
        offer_completions(ranking, chosen, np.flatnonzero(free))
        return []
    target = ranking.goal if node.bound < ranking.goal else ranking.cutoff
    bound, shares, scores, top = _solve(ranking, terms, node, free, target)
    if bound >= ranking.cutoff:
        return []

    order = fixed + np.argsort(-shares[fixed:])
    if len(order) >= wanted:
        rounded, before = np.concatenate([chosen, node.working[order[:wanted]]]), ranking.best.rss
        if ranking.offer(rounded) < before:
            descend(ranking, rounded)
    branch, value = (node.working[order[0]], node.x[order[0]]) if len(order) else (free.argmax(), 0.0)

    # Choosing a candidate puts its score in place of the last that counts, which may close the gap.
    free &= bound + top[-2] - scores < ranking.cutoff
    free[branch] = False
    rest = order[free[node.working[order]] & (node.x[order] != 0)]
    working = np.concatenate([chosen, [branch], node.working[rest]])
    x = np.concatenate([node.x[:fixed], [value], node.x[rest]])
    without, bits = np.arange(len(x)) != fixed, np.packbits(free)
    if_dropped = max(node.bound, bound + max(scores[branch] - top[-1], 0.0))
    if_chosen = max(node.bound, bound + max(top[-2] - scores[branch], 0.0))
    return [
        _Node(if_dropped, fixed, working[without], x[without], node.price, bits),
        _Node(if_chosen, fixed + 1, working, x, node.price, bits),
    ]
