"""The last choice of a subset in closed form, from a few rows of the Gram matrix."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.linalg import blas, lapack

from hdcvx.subset.ranking import Ranking


def offer_completions(ranking: Ranking, fixed: np.ndarray, candidates: np.ndarray) -> None:
    """Offer each subset made of `fixed` and one candidate that could be one of the best two."""
    problem = ranking.problem
    kept = 1 - problem.shift(len(fixed) + 1)  # so that rounding can only make a subset look better
    rss, correlation = problem.null_rss * kept, problem.correlation[candidates]
    pivots = problem.diagonal[candidates] * kept
    if len(fixed):
        rows = problem.gram.rows(fixed)
        rows[np.arange(len(fixed)), fixed] *= kept
        factor, failed = lapack.dpotrf(rows[:, fixed])
        if failed:
            pivots[:] = 0.0
        else:
            shadows = blas.dtrsm(1.0, factor, rows.take(candidates, axis=1).T, side=1)
            lead = lapack.dtrtrs(factor, problem.correlation[fixed], trans=True)[0]
            rss, correlation = rss - lead @ lead, correlation - shadows @ lead
            pivots -= np.einsum("ij,ij->i", shadows, shadows)
    gains = np.divide(correlation**2, pivots, out=np.full(len(pivots), np.inf), where=pivots > 0)
    bounds = np.maximum(rss - gains, 0.0)
    if (hopeful := np.flatnonzero(bounds < ranking.cutoff)).size:
        subsets = np.column_stack([np.tile(fixed, (len(hopeful), 1)), candidates[hopeful]])
        ranking.offer_promising(subsets, bounds[hopeful])


def enumerate_by_rows(ranking: Ranking) -> Iterator[float]:
    """Try every subset, where the Gram matrix is not worth making or too large to keep."""
    forced, candidates = ranking.problem.forced, ranking.problem.candidates
    for first in combinations(range(len(candidates) - 1), ranking.size - 1):
        fixed = np.concatenate([forced, candidates[list(first)]])
        offer_completions(ranking, fixed, candidates[max(first, default=-1) + 1 :])
        yield 0.0
    yield math.inf
