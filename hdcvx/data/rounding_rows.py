"""Rows of a system of equations that are zero up to rounding, and so are no equations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, NO_INDICES, Floats, Indices
from hdcvx.data.frames import Table
from hdcvx.data.inputs import as_vector, is_operator, is_sparse
from hdcvx.data.precision import is_short, is_sine_of_pi, tolerance

_DISPROPORTION = 1e3


def rounding_rows(
    X: Table, y: Table, sizes: Floats, shares: Floats, column_sizes: Callable[[], Floats]
) -> Indices:
    """The rows that say 0 = 0 up to rounding, such as sin(πk) in a Fourier matrix.

    A row in small units is as small. But its y is in proportion to it, and has digits of its own.
    `sizes` are the rows' sums of squares, and `column_sizes` gives the columns' mean squares.
    """
    counted, norms, heights = shares > 0, np.sqrt(sizes), np.abs(y.values)
    epsilon, y_epsilon = float(np.max(X.epsilon)), float(np.max(y.epsilon))
    x_limit, y_limit = _rounding_limit(epsilon, X.values.shape), _rounding_limit(y_epsilon, X.values.shape)
    if not (small := counted & (norms <= x_limit * norms.max()) & (norms + heights > 0)).any():
        return NO_INDICES
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratios = heights / norms * (norms[counted].sum() / heights[counted].sum())
    short = is_short(heights, y_epsilon)
    unexplained = short | (ratios > _DISPROPORTION) | (ratios < 1 / _DISPROPORTION)
    small &= heights <= y_limit * heights[counted].max()
    if not (small.any() and (others := counted & ~(small & unexplained) & (norms > 0)).any()):
        return NO_INDICES
    # Where rows come in many units, one more is no sign of rounding. Nor is a size that rounding never has.
    usual = np.quantile(norms[others], 0.25, method="lower")
    small &= (norms <= x_limit * usual) & ((norms == 0) | (norms > EPS / _DISPROPORTION * usual))
    if not small.any():
        return NO_INDICES
    columns, is_y_exact = np.sqrt(column_sizes()), short[counted].all()
    amplitude = np.abs(_row(X.values, int((norms * counted).argmax()))).max()

    def is_rounding(i: int) -> bool:
        row = _row(X.values, i) if norms[i] else np.zeros(columns.size)
        if not unexplained[i]:
            return bool(is_sine_of_pi(row, epsilon) or is_sine_of_pi(row / amplitude, epsilon))
        if is_y_exact and is_short(row, epsilon).all():
            return False  # whole numbers in some unit, which nothing has rounded
        # A row is small too where it only has entries in the columns whose units are small.
        return bool(4 * np.count_nonzero(np.abs(row) > x_limit * columns) <= np.count_nonzero(row))

    return np.array(list(filter(is_rounding, np.flatnonzero(small).tolist())), dtype=np.intp)


def _rounding_limit(epsilon: float, shape: tuple[int, int]) -> float:
    """The error of a transform's entries grows with its length, but never takes half of the digits."""
    return min(max(tolerance(epsilon), 4 * max(shape) * epsilon), epsilon**0.5 / 2)


def _row(X: Any, i: int) -> Floats:
    if is_operator(X):
        return np.ravel(X.rmatvec(np.eye(1, X.shape[0], i)[0]))
    return as_vector((X.tocsr() if is_sparse(X) else X)[i : i + 1].T, "X")
