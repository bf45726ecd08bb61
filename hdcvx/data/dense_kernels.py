"""Passes over a dense X of any real dtype, in float64 and without a copy.

Each comes in two forms, for the two memory orders, so that its inner loop is contiguous, and covers the
columns from `start` to `stop`, so that threads can share it.
"""

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.compiled import exact_kernel, kernel

_STRIP = 16_384  # columns whose running sums stay in the cache


@exact_kernel
def _minus(value: float, shift: float) -> float:
    """Kept out of the reordered sums, where a huge shift would swamp the other terms."""
    return np.float64(value) - shift


@kernel
def sums_by_column(
    columns: np.ndarray,
    shifts: np.ndarray,
    shares: Floats,
    response: Floats,
    out: tuple[Floats, ...],
    start: int,
    stop: int,
) -> None:
    """Set `out` to Σ share·v, Σ share·v², Σ response·v and Σ share·|v|, for v = X − shifts."""
    for j in range(start, stop):
        first = second = cross = size = 0.0
        shift = shifts[j]
        for i in range(columns.shape[1]):
            value = _minus(columns[j, i], shift)
            weighted = shares[i] * value
            first += weighted
            second += weighted * value
            cross += response[i] * value
            size += abs(weighted)
        out[0][j], out[1][j], out[2][j], out[3][j] = first, second, cross, size


@kernel
def sums_by_row(
    rows: np.ndarray,
    shifts: np.ndarray,
    shares: Floats,
    response: Floats,
    out: tuple[Floats, ...],
    start: int,
    stop: int,
) -> None:
    """Add the same sums to `out`, four rows at a time, which quarters the traffic on it."""
    n = rows.shape[0]
    first, second, cross, size = out
    for left in range(start, stop, _STRIP):
        for i in range(0, n, 4):
            k, m, p = min(i + 1, n - 1), min(i + 2, n - 1), min(i + 3, n - 1)
            s0, s1, s2, s3 = shares[i], shares[k] * (k > i), shares[m] * (m > k), shares[p] * (p > m)
            r0, r1, r2, r3 = response[i], response[k] * (k > i), response[m] * (m > k), response[p] * (p > m)
            for j in range(np.uintp(left), np.uintp(min(left + _STRIP, stop))):
                shift = shifts[j]
                a, b = _minus(rows[i, j], shift), _minus(rows[k, j], shift)
                c, e = _minus(rows[m, j], shift), _minus(rows[p, j], shift)
                first[j] += s0 * a + s1 * b + s2 * c + s3 * e
                second[j] += s0 * a * a + s1 * b * b + s2 * c * c + s3 * e * e
                cross[j] += r0 * a + r1 * b + r2 * c + r3 * e
                size[j] += abs(s0 * a) + abs(s1 * b) + abs(s2 * c) + abs(s3 * e)


@kernel
def correlate_by_column(
    columns: np.ndarray, shifts: np.ndarray, vector: Floats, out: Floats, start: int, stop: int
) -> None:
    """Set `out` to (X − shifts)'vector."""
    for j in range(start, stop):
        total, shift = 0.0, shifts[j]
        for i in range(columns.shape[1]):
            total += vector[i] * _minus(columns[j, i], shift)
        out[j] = total


@kernel
def correlate_by_row(
    rows: np.ndarray, shifts: np.ndarray, vector: Floats, out: Floats, start: int, stop: int
) -> None:
    """Add (X − shifts)'vector to `out`."""
    n = rows.shape[0]
    for left in range(start, stop, _STRIP):
        for i in range(0, n, 4):
            k, m, p = min(i + 1, n - 1), min(i + 2, n - 1), min(i + 3, n - 1)
            r0, r1, r2, r3 = vector[i], vector[k] * (k > i), vector[m] * (m > k), vector[p] * (p > m)
            for j in range(np.uintp(left), np.uintp(min(left + _STRIP, stop))):
                shift = shifts[j]
                out[j] += (r0 * _minus(rows[i, j], shift) + r1 * _minus(rows[k, j], shift)) + (
                    r2 * _minus(rows[m, j], shift) + r3 * _minus(rows[p, j], shift)
                )


@exact_kernel
def gather(
    X: np.ndarray,
    features: Indices,
    shifts: np.ndarray,
    offsets: Floats,
    factors: Floats,
    roots: Floats,
    tile: int,
    out: Floats,
) -> None:
    """Write centred, scaled columns as the rows of `out`, reading `tile` rows of X at a time."""
    for start in range(0, X.shape[0], tile):
        stop = min(start + tile, X.shape[0])
        for slot in range(features.size):
            j = features[slot]
            shift, offset, factor = shifts[j], offsets[j], factors[j]
            for i in range(np.uintp(start), np.uintp(stop)):
                out[slot, i] = ((np.float64(X[i, j]) - shift) - offset) * factor * roots[i]
