"""Each column replaced by the normal quantiles of its ranks, so that no outlier can carry a correlation."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import ndtri

from hdcvx.base.arrays import Floats, Mask
from hdcvx.base.deadline import Deadline
from hdcvx.base.limits import require_dense
from hdcvx.data.inputs import as_dense, is_sparse


def normal_scores(Z: Any, varying: Mask, deadline: Deadline) -> tuple[Any, Floats] | None:
    """The scores, which are sparse if Z is, and each column's lumpiness; or None if time runs out."""
    n, d = Z.shape
    if is_sparse(Z):
        scores = csc_array(Z, dtype=np.float64, copy=True)
        scores.sum_duplicates()
        columns = np.split(scores.data, scores.indptr[1:-1])
    else:
        require_dense((n, d), "taking normal scores of Z", "Pass transform=None, or fewer columns.")
        scores = np.array(as_dense(Z, "Z")[0], order="F")
        columns = list(scores.T)
    lumpiness = np.zeros(d)
    for j, column in enumerate(columns):
        if deadline.expired:
            return None
        # Ranks would turn the rounding in a constant column into variation.
        column[:], lumpiness[j] = _scores_of(column, n) if varying[j] else (0.0, 0.0)
    return scores, lumpiness


def _scores_of(stored: Floats, n: int) -> tuple[Floats, float]:
    """Φ⁻¹(rank/(n + 1)), with ties at their mean rank, less the score of zero so that zeros stay zeros.

    The lumpiness is the skewness or the root of the excess kurtosis, whichever is larger. It is 0 without
    ties, and about 1/√p for a column that is constant but for a small share p of its rows.
    """
    _, places, counts = np.unique(np.append(stored, 0.0), return_inverse=True, return_counts=True)
    counts[places[-1]] += n - stored.size - 1
    scores = ndtri((counts.cumsum() - (counts - 1) / 2) / (n + 1))
    centred = scores - counts @ scores / n
    squares = counts * centred**2 / n
    variance = squares.sum() or 1.0
    skewness, kurtosis = squares @ centred / variance**1.5, squares @ centred**2 / variance**2
    return scores[places[:-1]] - scores[places[-1]], max(skewness**2, kurtosis - 3) ** 0.5
