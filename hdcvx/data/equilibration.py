"""Row weights for a system of equations, in which no row may hide below the others' rounding."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Mask
from hdcvx.data.chunked import tiles_of
from hdcvx.data.design import ScaledDesign, nearest_power_of_two
from hdcvx.data.frames import Table
from hdcvx.data.inputs import is_operator, is_sparse
from hdcvx.data.operator import OperatorDesign
from hdcvx.data.rounding_rows import rounding_rows

_UNEVEN = 1e6  # the ratio of squared row norms from which rows count as being in different units
_BALANCED = 1e3
_MOST_SWEEPS = 30
_PROBES = 8
_WIDEST = 1e130  # ratio of weights, so that they stay within the range that data may have


def equilibrating_weights(X: Table, y: Table, design: ScaledDesign) -> Floats | None:
    """Sample weights that even out the rows of X: at least 1, or 0 for a row that does not count.

    None means that the rows are even enough already. The passes over X are added to the design's.
    """
    if isinstance(design, OperatorDesign) and design.frame_constant is not None:
        return None
    squares, shares = _Squares(X.values, design), design.rows.shares
    sizes = squares.of_rows(None)
    rounding = rounding_rows(X, y, sizes, shares, lambda: squares.sums(shares, by_column=True))
    if not rounding.size:
        return _evened(squares, sizes, y.values, shares, design.rows.centred)
    weights = np.maximum(design.rows.counts, shares > 0)
    weights[rounding] = 0.0
    even = _evened(squares, sizes, y.values, weights / weights.sum(), design.rows.centred)
    weights = weights if even is None else even
    if design.rows.centred:  # together those rows still say that the intercept is zero
        weights[rounding[0]] = 1.0
    return weights


def _evened(squares: "_Squares", sizes: Floats, y: Floats, shares: Floats, centred: bool) -> Floats | None:
    used = (shares > 0) & (sizes > 0)
    if not (used.any() and _spread((sizes * shares)[used]) > _UNEVEN):
        return None
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        even = _balance(squares, _first_guess(squares, sizes, y, used), used)
    if _spread(even[used] / shares[used]) <= _UNEVEN:  # it was the columns whose units differ
        return None
    # A row of zeros has no units of its own, and is held to the finest.
    even = np.where(used, even, even.max() * (shares > 0))
    # With the given weights mixed in, a misfit that is small beside y is so under either weighting.
    variances = [_variance(y, weights, centred) for weights in (even, shares)]
    mixed = even + shares * min(variances[0] / (variances[1] or np.inf), _WIDEST)
    return nearest_power_of_two(np.sqrt(mixed)) ** 2 * (shares > 0)


def _first_guess(squares: "_Squares", sizes: Floats, y: Floats, used: Mask) -> Floats:
    """A small row may be in small units, or may just have zeros in the columns whose units are large.

    It counts as the first only as far as its y is small too. Where y is zero, the columns that it shares
    with the rows placed so far decide.
    """
    most = np.minimum(sizes[used].max() / sizes, _WIDEST)
    rows = np.where(used & (y != 0), np.minimum(most, (np.abs(y[used]).max() / y) ** 2), 0.0)
    for _ in range(_MOST_SWEEPS):
        if not (waiting := used & (rows == 0)).any():
            break
        shared = squares.of_rows(rows)
        if not (linked := waiting & (shared > 0)).any():
            break
        typical = np.median((rows * shared)[rows > 0])
        rows[linked] = (typical / shared).clip(1.0, most)[linked]
    return np.where(rows > 0, rows, most)


def _balance(squares: "_Squares", rows: Floats, used: Mask) -> Floats:
    """Scale columns and rows in turn, for as long as that makes the rows much more even."""
    last = np.inf
    for _ in range(_MOST_SWEEPS):
        rows = np.where(used, np.minimum(rows / rows[used].min(), _WIDEST), 0.0)
        sizes = squares.of_rows(rows)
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


class _Squares:
    """Sums of the squared entries of X, without a dense copy. An operator's are estimated."""

    def __init__(self, X: Any, design: ScaledDesign) -> None:
        self._X, self._design = X.tocsr().astype(np.float64).power(2) if is_sparse(X) else X, design

    def of_rows(self, weights: Floats | None) -> Floats:
        """Each row's sum: as it is, or once the columns have norm 1 under these weights of the rows."""
        if weights is None:
            return self.sums(np.ones(self._X.shape[1]), by_column=False)
        columns = self.sums(weights, by_column=True)
        return self.sums(np.where(columns > 0, 1 / columns, 0.0), by_column=False)

    def sums(self, factors: Floats, by_column: bool) -> Floats:
        self._design.passes += 1
        if is_operator(X := self._X):
            generator, product = np.random.default_rng(0), X.rmatvec if by_column else X.matvec
            probes = np.sqrt(factors) * generator.standard_normal((_PROBES, factors.size))
            return np.square([np.ravel(product(probe)) for probe in probes], dtype=np.float64).mean(axis=0)
        X = X if by_column else X.T
        if is_sparse(X):
            return factors @ X
        if type(X) is np.ndarray:
            return _tile_sums(X, factors)[0]
        return tiles_of(X).reduce(_tile_sums, (factors,), (), 1)[0]


def _tile_sums(tile: np.ndarray, factors: Floats) -> Floats:
    if (factors == 1).all():  # the one pass that every fit makes, which is twice as quick so
        return np.einsum("ij,ij->j", tile, tile, dtype=np.float64, casting="unsafe")[None]
    return np.einsum("ij,ij,i->j", tile, tile, factors, dtype=np.float64, casting="unsafe")[None]
