"""Row weights for a system of equations, in which no row may hide below the others' rounding."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Mask
from hdcvx.data.design import ScaledDesign, nearest_power_of_two
from hdcvx.data.inputs import is_operator, is_sparse
from hdcvx.data.operator import OperatorDesign

_UNEVEN = 1e6  # the ratio of squared row norms from which rows count as being in different units
_BALANCED = 1e3
_MOST_SWEEPS = 30
_PROBES = 8
_WIDEST = 1e130  # ratio of weights, so that they stay within the range that data may have


def equilibrating_weights(X: Any, y: Floats, design: ScaledDesign) -> Floats | None:
    """Sample weights, at least 1 where the design's are positive, that even out the rows of its X.

    None means that the rows are even enough already, or that X is too large to read again.
    """
    is_tight = isinstance(design, OperatorDesign) and design.frame_constant is not None
    if is_tight or not (type(X) is np.ndarray or is_sparse(X) or is_operator(X)):
        return None
    X = X.tocsr().astype(np.float64) if is_sparse(X) else X
    sizes, shares = _squares(X, None), design.rows.shares
    used = (shares > 0) & (sizes > 0)
    if not (used.any() and _spread((sizes * shares)[used]) > _UNEVEN):
        return None
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        even = _balance(X, _first_guess(sizes, y * y, used), used)
    if _spread(even[used] / shares[used]) <= _UNEVEN:  # it was the columns whose units differ
        return None
    # A row of zeros has no units of its own, and is held to the finest.
    even = np.where(used, even, even.max() * (shares > 0))
    # With the given weights mixed in, a misfit that is small beside y is so under either weighting.
    variances = [_variance(y, weights, design.rows.centred) for weights in (even, shares)]
    mixed = even + shares * min(variances[0] / (variances[1] or np.inf), _WIDEST)
    return nearest_power_of_two(np.sqrt(mixed)) ** 2 * (shares > 0)


def _first_guess(sizes: Floats, squares: Floats, used: Mask) -> Floats:
    """A row counts as being in small units only as far as its y is small too.

    Otherwise it may just have zeros in the columns whose units are large.
    """
    by_y = np.where(squares > 0, squares[used].max() / squares, 1.0)
    return np.minimum(sizes[used].max() / sizes, by_y)


def _balance(X: Any, rows: Floats, used: Mask) -> Floats:
    """Scale columns and rows in turn, for as long as that makes the rows much more even."""
    last = np.inf
    for _ in range(_MOST_SWEEPS):
        rows = np.where(used, np.minimum(rows / rows[used].min(), _WIDEST), 0.0)
        columns = _squares(X, rows, by_column=True)
        sizes = _squares(X, np.where(columns > 0, 1 / columns, 0.0))
        if not _BALANCED < (spread := _spread((rows * sizes)[used])) < last / 2:
            break
        rows, last = 1 / sizes, spread
    return rows


def _spread(values: Floats) -> float:
    with np.errstate(divide="ignore", over="ignore"):
        return min(float(values.max() / values.min()), 1e300)


def _variance(y: Floats, weights: Floats, centred: bool) -> float:
    """The weighted sum of squares that the coefficients have to explain, relative to the largest y."""
    y = (y - centred * y[weights.argmax()]) / (np.abs(y).max() or 1.0)
    return float(weights @ (y - centred * np.average(y, weights=weights)) ** 2)


def _squares(X: Any, factors: Floats | None, by_column: bool = False) -> Floats:
    """The weighted sum of squares of each row or column, without a dense copy. An operator's is estimated."""
    count = X.shape[0 if by_column else 1]
    if is_operator(X):
        generator, product = np.random.default_rng(0), X.rmatvec if by_column else X.matvec
        roots = 1.0 if factors is None else np.sqrt(factors)
        images = (np.ravel(product(roots * generator.standard_normal(count))) for _ in range(_PROBES))
        return np.add.reduce([np.square(image, dtype=np.float64) for image in images]) / _PROBES
    X = X.T if by_column else X
    if is_sparse(X):
        return X.power(2) @ (np.ones(count) if factors is None else factors)
    if factors is None:
        return np.einsum("ij,ij->i", X, X, dtype=np.float64, casting="unsafe")
    return np.einsum("ij,ij,j->i", X, X, factors, dtype=np.float64, casting="unsafe")
