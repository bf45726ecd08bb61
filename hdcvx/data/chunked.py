"""A design too large for memory: a memory map or a Dask array."""

import math
from typing import Any

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, largest
from hdcvx.base.limits import require_dense
from hdcvx.data.chunked_tiles import DaskTiles, MappedTiles
from hdcvx.data.dense import column_sums, moments_from_sums, shifted_correlation
from hdcvx.data.design import CHUNK_ENTRIES, Rows, ScaledDesign
from hdcvx.data.frames import Table
from hdcvx.data.inputs import is_dask

_HELD_ENTRIES = 1 << 22  # in the columns that are kept in memory
_MOST_GUESSES = 1000


def tiles_of(X: Any) -> DaskTiles | MappedTiles:
    return DaskTiles(X) if is_dask(X) else MappedTiles(X)


class ChunkedDesign(ScaledDesign):
    """Reads X a tile at a time, as seldom as it can.

    Taking even one column may read all of X. So each such read also brings the columns that are likeliest
    to be wanted next, and `passes` counts it by the share of X that it touches, rounded up in the total.
    """

    def __init__(self, table: Table, rows: Rows, target: Floats) -> None:
        self._tiles = tiles = tiles_of(table.values)
        sums = _centred_sums if rows.centred else _plain_sums
        totals = tiles.reduce(sums, (rows.shares, rows.roots * target), (), 8, _merged_sums)
        reads = []

        def take(features: Indices) -> np.ndarray:
            reads.append(int(np.count_nonzero(tiles.touched(features))))
            return tiles.take(features)

        super().__init__(rows, moments_from_sums(totals[:4], totals[4], rows, take, table))
        self._latest = self.correlation
        self._held: tuple[Indices, np.ndarray] = NO_INDICES, np.empty((0, self.shape[0]), np.int8)
        self._room, self._columns_read = _HELD_ENTRIES // self.shape[0], 0
        self._count_read(sum(reads))

    def batch(self, levels: int) -> int:
        """Passes are dearer here, though a path shares each among its levels."""
        usual = super().batch(levels)
        return usual if levels > 1 else max(usual, min(4 * usual, self._room // 2, _MOST_GUESSES))

    def columns(self, features: Indices) -> Floats:
        remedy = "Use a larger lam, or fewer rows."
        require_dense((self.shape[0], features.size), "holding these columns of X", remedy)
        held, stored = self._held
        if not np.isin(features, held).all():
            held, stored = self._fetch(np.unique(features))
        out = stored[np.searchsorted(held, features)].astype(np.float64, copy=False)
        out -= self.shifts[features, None]
        out -= self.offsets[features, None]
        out *= self.live_factors[features, None]
        out *= self.rows.roots
        return out.T

    def product(self, x: Floats) -> Floats:
        features = x.nonzero()[0]
        if features.size <= self._room:
            return self.columns(features) @ x[features]
        self.passes += 1
        by_feature = self.shifts, self.offsets, x * self.live_factors
        return tiles_of(self._tiles.X.T).reduce(_product, by_feature, (), 1)[0] * self.rows.roots

    def _correlate(self, residuals: Floats) -> Floats:
        weighted = np.atleast_2d(residuals) * self.rows.roots
        if self.rows.centred:  # a vector that sums to zero takes no notice of the columns' means
            weighted -= weighted.sum(axis=1, keepdims=True) * self.rows.shares
        result = self._tiles.reduce(_correlation, (weighted,), (self.shifts,), len(weighted))
        result *= self.live_factors
        self._latest = result[-1].copy()
        return result.reshape((*residuals.shape[:-1], -1))

    def _fetch(self, features: Indices) -> tuple[Indices, np.ndarray]:
        """Sorted features that include these, and their stored columns as rows."""
        held, stored = self._held
        touched = self._tiles.touched(np.setdiff1d(features, held))
        self._count_read(int(np.count_nonzero(touched)))
        guesses = self._likeliest(min(self._room - features.size, features.size + _MOST_GUESSES))
        new = np.setdiff1d(np.union1d(features, guesses[touched[guesses]]), held)
        fits = held.size + new.size <= self._room
        kept = np.isin(held, held if fits else np.concatenate([features, guesses]))
        held = np.concatenate([held[kept], new])
        order = np.argsort(held)
        found = held[order], np.concatenate([stored[kept], self._tiles.take(new).T])[order]
        if held.size <= self._room:
            self._held = found
        return found

    def _likeliest(self, count: int) -> Indices:
        """The features that lead in the latest correlation, either in the user's units or standardised."""
        sizes = np.abs(self._latest)
        rankings = sizes / self.factors, sizes / self.lengths
        return largest(np.maximum(*(scores / (scores.mean() or 1.0) for scores in rankings)), count)

    def _count_read(self, columns: int) -> None:
        before, self._columns_read = self._columns_read, self._columns_read + columns
        self.passes += math.ceil(self._columns_read / self.shape[1]) - math.ceil(before / self.shape[1])


def _plain_sums(tile: np.ndarray, shares: Floats, response: Floats, shifts: Floats | None = None) -> Floats:
    """Eight rows: the four of `column_sums`, the shifts, and Σ share, Σ response and max share."""
    out = np.empty((8, tile.shape[1]))
    out[4] = 0.0 if shifts is None else shifts
    out[:4] = column_sums(tile, out[4], shares, response)
    out[5:] = [[shares.sum()], [response.sum()], [shares.max()]]
    return out


def _centred_sums(tile: np.ndarray, shares: Floats, response: Floats) -> Floats:
    """About the tile's own anchor row, since fetching X's could take a pass of its own."""
    return _plain_sums(tile, shares, response, tile[shares.argmax()])


def _merged_sums(upper: Floats, lower: Floats) -> Floats:
    """The sums of two tiles, one above the other, about the anchor of greater weight."""
    kept, moved = (upper, lower) if upper[7, 0] >= lower[7, 0] else (lower, upper)
    first, second, cross, size, shifts, weight, response, _ = moved
    with np.errstate(invalid="ignore", over="ignore"):  # `moments_from_sums` names the entry at fault
        step = shifts - kept[4]
        term = weight * step
        sums = [
            first + term,
            second + (2 * first + term) * step,
            cross + response * step,
            size + np.abs(term),
        ]
        return np.vstack([kept[:4] + sums, kept[4], kept[5:7] + moved[5:7], kept[7]])


def _correlation(tile: np.ndarray, vectors: Floats, shifts: Floats) -> Floats:
    if len(vectors) == 1:
        return shifted_correlation(tile, shifts, vectors[0])[None]
    result = np.zeros((len(vectors), tile.shape[1]))
    for rows, columns in _patches(tile):
        result[:, columns] += vectors[:, rows] @ np.subtract(
            tile[rows, columns], shifts[columns], dtype=float
        )
    return result


def _product(transposed: np.ndarray, shifts: Floats, offsets: Floats, coef: Floats) -> Floats:
    result = np.zeros((1, transposed.shape[1]))
    for features, rows in _patches(transposed):
        patch = np.subtract(transposed[features, rows], shifts[features, None], dtype=float)
        result[0, rows] += coef[features] @ patch
    return result - coef @ offsets


def _patches(tile: np.ndarray) -> list[tuple[slice, slice]]:
    """Parts of a tile that stay in the cache when widened, and are long in the direction of storage."""
    if tile.flags.f_contiguous and not tile.flags.c_contiguous:
        return [(rows, columns) for columns, rows in _patches(tile.T)]
    width = min(tile.shape[1], CHUNK_ENTRIES // 64)
    height = CHUNK_ENTRIES // width
    return [
        (slice(top, top + height), slice(left, left + width))
        for top in range(0, tile.shape[0], height)
        for left in range(0, tile.shape[1], width)
    ]
