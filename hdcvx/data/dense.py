"""A design held as a NumPy array."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.base.threads import over_ranges
from hdcvx.data import dense_kernels as kernels
from hdcvx.data.design import Moments, Rows, ScaledDesign
from hdcvx.data.frames import Table
from hdcvx.data.inputs import not_finite
from hdcvx.data.precision import clear_rounding

LARGEST, SMALLEST = 1e140, 1e-140  # spreads whose squares and products stay within float64
_SMALL = 200_000  # entries below which widening X costs less than compiling for its dtype
_MODEST_MEAN = 100.0  # mean over spread, up to which centring after the product loses little


class DenseDesign(ScaledDesign):
    """Reads X where it lies, in C or Fortran order and any real dtype."""

    def __init__(self, table: Table, rows: Rows, target: Floats) -> None:
        self.X = X = readable(table.values)
        shifts = X[rows.anchor].copy() if rows.centred else np.zeros(X.shape[1], X.dtype)
        sums = column_sums(X, shifts, rows.shares, rows.roots * target)
        super().__init__(rows, moments_from_sums(sums, shifts, rows, lambda features: X[:, features], table))
        self._uses_blas, self.entry_bytes = False, X.itemsize
        if X.dtype == np.float64:
            largest_mean = self.largest_mean()
            if largest_mean <= _MODEST_MEAN:
                self._uses_blas, self.rounding = True, self.rounding + 4 * EPS * largest_mean

    def columns(self, features: Indices) -> Floats:
        out = np.empty((features.size, self.shape[0]))
        tile = self.shape[0] if self.X.flags.f_contiguous else 16
        factors, roots = self.live_factors, self.rows.roots
        kernels.gather(self.X, features, self.shifts, self.offsets, factors, roots, tile, out)
        return out.T

    def _correlate(self, residuals: Floats) -> Floats:
        if not self._uses_blas and residuals.ndim == 2 and len(residuals) > 1:
            return super()._correlate(residuals)
        weighted = residuals * self.rows.roots
        if self.rows.centred:  # a vector that sums to zero takes no notice of the columns' means
            weighted -= weighted.sum(axis=-1, keepdims=True) * self.rows.shares
        if self._uses_blas:
            result = weighted @ self.X
        else:
            result = shifted_correlation(self.X, self.shifts, weighted.ravel())
        result *= self.live_factors
        return result.reshape((*residuals.shape[:-1], -1))


def readable(X: np.ndarray) -> np.ndarray:
    """A contiguous read-only view in a dtype that the kernels take; a copy only where there is none."""
    X = X.view(np.uint8) if X.dtype == np.bool_ else X
    if X.size <= _SMALL or not X.dtype.isnative or X.dtype.char in "eg":
        X = X.astype(np.float64, copy=False)
    if not (X.flags.c_contiguous or X.flags.f_contiguous) or not X.flags.aligned:
        X = X.copy(order="K")
    view = np.asarray(X).view()
    view.flags.writeable = False  # also spares a second compilation for read-only input
    return view


def column_sums(X: np.ndarray, shifts: np.ndarray, shares: Floats, response: Floats) -> tuple[Floats, ...]:
    sums = tuple(np.zeros(X.shape[1]) for _ in range(4))
    _sweep(X, kernels.sums_by_column, kernels.sums_by_row, shifts, shares, response, sums)
    return sums


def shifted_correlation(X: np.ndarray, shifts: np.ndarray, vector: Floats) -> Floats:
    result = np.zeros(X.shape[1])
    _sweep(X, kernels.correlate_by_column, kernels.correlate_by_row, shifts, vector, result)
    return result


def _sweep(
    X: np.ndarray, by_column: Callable[..., None], by_row: Callable[..., None], *arguments: Any
) -> None:
    job = partial(by_column, X.T, *arguments) if X.flags.f_contiguous else partial(by_row, X, *arguments)
    over_ranges(job, X.shape[1], X.size)


def moments_from_sums(
    sums: Any, shifts: np.ndarray, rows: Rows, take: Callable[[Indices], np.ndarray], table: Table
) -> Moments:
    """Moments from the four sums of `column_sums`, which also betray any NaN or infinity in X.

    The sums are overwritten. `take` gives some columns of X, for the few that need a closer look.
    """
    (first, second, cross, size), names = sums, table.names
    if not second.max() < LARGEST**2:
        j = int(np.argmin(second < LARGEST**2))
        values = take(np.array([j]))[:, 0]
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            raise not_finite("X", values[bad[0]], (int(bad[0]), j), names, bad.size)
        raise out_of_range(f"column {j if names is None else repr(names[j])} of X")
    if size.min() < SMALLEST and (tiny := np.flatnonzero((size > 0) & (size < SMALLEST))).size:
        raise out_of_range(f"column {tiny[0] if names is None else repr(names[tiny[0]])} of X")
    if not rows.centred:
        first[:] = 0.0
    second -= first * first  # the shift is an entry of the column, so this cancels by at most a factor of n
    spreads = np.sqrt(second, out=second)
    clear_rounding(spreads, shifts if rows.centred else None, rows.shares, table.epsilon, take)
    return Moments(shifts, first, spreads, cross)


def out_of_range(what: str) -> ValueError:
    return ValueError(f"{what} varies on a scale outside {SMALLEST:g} to {LARGEST:g}. Change its units.")
