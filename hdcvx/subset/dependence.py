"""What the search does about dependent columns, which leave a Gram matrix without an inverse."""

import numpy as np
from scipy.linalg import lapack

from hdcvx.base.arrays import largest, norm
from hdcvx.base.deadline import Deadline
from hdcvx.data.factorisations import svd
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.subset.problem import Problem

_LEAST_PIVOT = 1e-8
_LEAST_TIE = 1e-2
_MOST_OPERATIONS = 1e8
_FAINT = 1e-5  # a singular value, ten times a mixed-integer solver's tolerance


def bound_and_branch(
    problem: Problem,
    fixed: np.ndarray,
    candidates: np.ndarray,
    gram: np.ndarray,
    correlation: np.ndarray,
    cutoff: float,
) -> tuple[float, int]:
    """A lower bound on the node's RSS, and the candidate to branch on.

    That is one that the node can hardly drop, if there is one. Otherwise it is the most promising of those
    in a dependence, since each branch then loses one: dropped, it is gone; chosen, it is projected out.
    """
    norms = np.sqrt(gram.diagonal())
    gains = correlation / norms
    factor, order, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=_LEAST_PIVOT)
    basis, rest = order[:rank] - 1, order[rank:] - 1
    if not len(rest):
        return 0.0, candidates[basis[-1]]
    bound = _span_bound(problem, np.concatenate([fixed, candidates[basis]]), candidates[rest])
    inverse_factor = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
    is_tied = np.abs(inverse_factor @ factor[:rank, rank:]).max(axis=1) > _LEAST_TIE
    coef = inverse_factor @ (gains[basis] @ inverse_factor)
    costs = np.where(is_tied, 0.0, coef**2 / np.square(inverse_factor).sum(axis=1))
    if bound and costs.max() >= (cutoff - bound) / 2:
        return bound, candidates[basis[costs.argmax()]]
    tied = np.concatenate([basis[is_tied], rest])
    return bound, candidates[tied[np.abs(gains[tied]).argmax()]]


def distinct_candidates(problem: Problem) -> np.ndarray:
    """The candidates without those that are multiples of another, unless a ridge or a box sets them apart."""
    design, candidates = problem.design, problem.candidates
    if problem.boxed or problem.ridge.any():
        return candidates
    kept = np.ones(problem.d, dtype=bool)
    for pair in _look_alikes(problem, candidates, 1e-9):
        first, second = (design.columns(pair) / design.norms[pair]).T
        kept[pair[1]] = min(norm(first - second), norm(first + second)) > problem.dependent / 10
    return candidates[kept[candidates]]


def has_faint_direction(problem: Problem, places: int, deadline: Deadline) -> bool | None:
    """Whether some subset is independent only by less than a mixed-integer solver's tolerances can see.

    It tries pairs, and the largest entries of each direction that the whole design nearly loses.
    None means that time ran out.
    """
    design, size = problem.design, places + problem.forced.size
    features = np.flatnonzero(design.norms)
    if min(size, features.size) < 2 or problem.ridge[features].min() > _FAINT**2:
        return False
    if not deadline.allows(design.factoring_seconds(features.size)):
        return None
    _, values, right = svd(design.columns(features))
    subsets = [features[largest(np.abs(vector), size)] for vector in right[values < _FAINT]]
    subsets += _look_alikes(problem, features, _FAINT * problem.n**0.5)
    for subset in subsets:
        if deadline.expired:
            return None
        values = svd(design.columns(subset))[1]
        if ((problem.dependent < values) & (values < _FAINT)).any():
            return True
    return False


def _look_alikes(problem: Problem, features: np.ndarray, width: float) -> list[np.ndarray]:
    """Pairs that may be multiples of one column. Those share a signature, so sorting brings them together."""
    probe, design = np.cos(np.arange(problem.n) ** 2.0), problem.design
    signature = np.abs(design.correlate(probe)[features] / design.norms[features])
    order = np.argsort(signature, kind="stable")
    return [features[order[i : i + 2]] for i in np.flatnonzero(np.diff(signature[order]) < width)]


def _span_bound(problem: Problem, basis: np.ndarray, rest: np.ndarray) -> float:
    """The RSS on `basis`, if the data show that `rest` adds nothing to its span, and otherwise zero."""
    if len(basis) >= problem.n - 1 or problem.n * len(basis) ** 2 > _MOST_OPERATIONS:
        return 0.0
    space = ColumnSpace(problem.design.columns(basis))
    if space.rank < len(basis) or space.amplification > 1e5:
        return 0.0
    left = space.project_out(np.column_stack([problem.design.columns(rest), problem.target]))
    sizes = np.linalg.norm(left, axis=0)
    return max(sizes[-1] - 1e-10, 0.0) ** 2 if sizes[:-1].max() <= problem.dependent else 0.0
