"""Least squares on every column, whose intervals need no sparsity when rows clearly outnumber columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import lapack

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.base.limits import require_dense
from hdcvx.data.design import Design
from hdcvx.selection.noise import Noise, Sampling

_MOST_COLUMNS_PER_ROW = 0.8  # at which the intervals are √5 times as wide as with few columns
_MOST_COLUMNS = 3000  # past which the decomposition takes too long
_RESOLVED = 1e-8  # of the Gram matrix's largest eigenvalue: those above it have eight good digits
_NULL = 16 * EPS  # of the largest singular value
_CHUNK_ENTRIES = 1 << 20


def has_enough_rows(design: Design, sampling: Sampling) -> bool:
    return bool(
        0 < np.count_nonzero(design.norms) <= min(_MOST_COLUMNS_PER_ROW * sampling.size, _MOST_COLUMNS)
    )


class FullModel:
    """Holds a matrix W for which the columns of AW are an orthonormal basis of the span of A.

    The Gram matrix gives most of W cheaply, also for a sparse A. But squaring loses the directions in
    which A is small, such as the difference of two timestamps, so those are measured again on A itself.
    """

    def __init__(self, design: Design, target: Floats, sampling: Sampling) -> None:
        self._varying, self._block = np.flatnonzero(design.norms), design.block()
        self._width, count = max(_CHUNK_ENTRIES // design.shape[0], 64), self._varying.size
        self._block.add(self._varying)
        gram = self._block.gram()[:count, :count]
        size = float(np.linalg.norm(gram, 1))  # at least the largest eigenvalue
        self._least, (self._large, unresolved) = _NULL * size**0.5, _inverse_root(gram, size)
        self._small, self._small_basis, self._null = self._measure(unresolved, design.shape[0])
        residual = target
        for _ in range(2):
            residual = residual - self._small_basis @ (residual @ self._small_basis)
            residual -= self._block.product(self._fit(residual))
        self.noise = Noise(sampling, residual, count - self._null.shape[1], self._basis())

    def _fit(self, vector: Floats) -> Floats:
        """The coefficients of least squares within the resolved directions."""
        return self._large @ (self._block.correlate(vector) @ self._large)

    def _measure(self, directions: Floats, n: int) -> tuple[Floats, Floats, Floats]:
        """The part of W among these directions, its image under A, and the null space."""
        require_dense((n, directions.shape[1]), "resolving dependent columns", "Drop the redundant ones.")
        images = np.zeros((max(n, directions.shape[1]), directions.shape[1]))
        for direction, image in zip(directions.T, images.T, strict=True):
            direction -= self._fit(self._block.product(direction))
            image[:n] = self._block.product(direction)
            image[:n] -= self._block.product(self._fit(image[:n].copy()))
        left, values, right = np.linalg.svd(images, full_matrices=False)
        kept, directions = values > self._least, directions @ right.T
        return directions[:, kept] / values[kept], left[:n, kept], directions[:, ~kept]

    def _basis(self) -> Iterator[Floats]:
        yield self._small_basis
        for start in range(0, self._large.shape[1], self._width):
            yield self._block.product(self._large.T[start : start + self._width]).T

    def scores(self, wanted: Any) -> Iterator[tuple[Indices, Floats]]:
        """Some rows c of a sparse matrix at a time, and for each the z with which z'y estimates c'x."""
        inside = wanted[:, self._varying]
        large, small, null = (inside @ part for part in (self._large, self._small, self._null))
        # Rounding in A moves a null vector's entry by up to its own size times the length of that row of W.
        lengths = np.hypot(np.linalg.norm(large, axis=1), np.linalg.norm(small, axis=1))
        known = np.linalg.norm(null, axis=1) <= 4 * self._least * lengths
        rows = np.flatnonzero(known & (np.diff(inside.indptr) == np.diff(wanted.indptr)))
        for start in range(0, rows.size, self._width):
            chunk = rows[start : start + self._width]
            scores = self._block.product(large[chunk] @ self._large.T).T
            yield chunk, scores + self._small_basis @ small[chunk].T if small.size else scores


def _inverse_root(gram: Floats, size: float) -> tuple[Floats, Floats]:
    """A W with W'·gram·W = I for the directions that the Gram matrix resolves, and the other directions."""
    factor, failed = lapack.dpotrf(gram)
    if not failed and lapack.dpocon(factor, size)[0] > _RESOLVED:  # many times quicker than eigenvectors
        return lapack.dtrtri(factor)[0], gram[:, :0]
    values, vectors = np.linalg.eigh(gram)
    resolved = values > _RESOLVED * size
    return vectors[:, resolved] / np.sqrt(values[resolved]), vectors[:, ~resolved]
