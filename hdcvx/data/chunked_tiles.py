"""One pass over a memory map or a Dask array, a tile at a time."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.limits import require_dense
from hdcvx.data.dense import readable
from hdcvx.data.inputs import as_matrix, is_sparse

_TILE_BYTES = 1 << 26
_LEAST_LINES = 16  # rows or columns in a tile, or its results would outweigh it

Merge = Callable[[Floats, Floats], Floats]


class MappedTiles:
    """Slices of a memory map, in the order in which they lie in the file."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        self._by_column = abs(X.strides[0]) < abs(X.strides[1])

    def reduce(
        self,
        function: Callable[..., Floats],
        by_row: Sequence[Floats],
        by_column: Sequence[Floats],
        height: int,
        merge: Merge = np.add,
    ) -> Floats:
        """A height × d array: `function(tile, *by_row, *by_column)`, merged down each column of tiles.

        The last axis of each array in `by_row` and `by_column` is cut to the tile.
        """

        def apply(rows: slice, columns: slice) -> Floats:
            parts = [part[..., rows] for part in by_row] + [part[..., columns] for part in by_column]
            return _on_tile(function, self.X[rows, columns], *parts)

        lines, length = self.X.shape[::-1] if self._by_column else self.X.shape
        step = max(_TILE_BYTES // (length * self.X.itemsize), _LEAST_LINES)
        cuts = [slice(start, start + step) for start in range(0, lines, step)]
        if self._by_column:
            return np.hstack([apply(slice(None), cut) for cut in cuts])
        return reduce(merge, (apply(cut, slice(None)) for cut in cuts))

    def take(self, features: Indices) -> np.ndarray:
        """Some columns, given in increasing order, as they are stored."""
        return np.asarray(self.X)[:, features]

    def touched(self, features: Indices) -> np.ndarray:
        """A mask of the columns that must be read to take these."""
        mask = np.full(self.X.shape[1], not self._by_column)
        mask[features] = True
        return mask


class DaskTiles:
    """The chunks of a Dask array, wherever Dask's current scheduler runs. Methods are as for a memory map."""

    def __init__(self, X: Any) -> None:
        self.X = X.rechunk(tuple(tuple(filter(None, sizes)) for sizes in X.chunks))

    def reduce(
        self,
        function: Callable[..., Floats],
        by_row: Sequence[Floats],
        by_column: Sequence[Floats],
        height: int,
        merge: Merge = np.add,
    ) -> Floats:
        import dask.array as da

        arguments = [self.X, "ij"]
        for parts, axis, chunks in zip((by_row, by_column), "ij", self.X.chunks, strict=True):
            for part in parts:
                cut = da.from_array(part, (*part.shape[:-1], chunks), name=False)
                arguments += [cut, f"k{axis}"[-part.ndim :]]
        stacked = da.blockwise(
            partial(_on_chunk, function),
            "ikj",
            *arguments,
            new_axes={"k": height},
            adjust_chunks={"i": 1},
            meta=np.empty((0, 0, 0)),
            align_arrays=False,
        )
        fold = partial(_fold, merge)
        merged = da.reduction(stacked, fold, fold, 0, keepdims=True, dtype=float, meta=np.empty((0, 0, 0)))
        return merged.compute()[0]

    def take(self, features: Indices) -> np.ndarray:
        import dask.array as da

        edges = np.cumsum((0, *self.X.chunks[1]))
        owners, counts = np.unique(np.searchsorted(edges, features, "right") - 1, return_counts=True)
        places = da.from_array(features - edges[owners].repeat(counts), (tuple(counts.tolist()),), name=False)
        taken = da.blockwise(
            partial(_on_tile, _take),
            "ij",
            *(self.X.blocks[:, owners.tolist()], "ij", places, "j"),
            adjust_chunks={"j": places.chunks[0]},
            meta=np.empty((0, 0)),
            align_arrays=False,
        )
        return taken.compute()

    def touched(self, features: Indices) -> np.ndarray:
        widths = self.X.chunks[1]
        owners = np.searchsorted(np.cumsum(widths), features, "right")
        return np.isin(np.arange(len(widths)), owners).repeat(widths)


def _on_tile(function: Callable[..., Any], tile: Any, *parts: np.ndarray) -> Any:
    if is_sparse(tile):
        require_dense(tile.shape, "making a chunk of X dense", "Use smaller chunks, or a SciPy sparse X.")
        tile = tile.toarray()
    tile = readable(np.asarray(as_matrix(tile)[0]))
    return function(tile, *(np.require(part, None, ["C", "W"]) for part in parts))


def _on_chunk(function: Callable[..., Floats], *arguments: Any) -> Floats:
    return _on_tile(function, *arguments)[None]


def _fold(merge: Merge, stacked: Floats, axis: Any, keepdims: bool) -> Floats:
    return reduce(merge, stacked)[None]


def _take(tile: np.ndarray, places: Indices) -> np.ndarray:
    return tile[:, places]
