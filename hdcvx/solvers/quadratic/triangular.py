"""Kernels on an upper triangular factor R, held in the leading block of a larger array.

Numba caches these inside their callers and watches only the caller's file: after an edit, clear the caches.
"""

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.compiled import kernel


@kernel
def subtract_row(target: Floats, times: float, matrix: Floats, row: int, start: int, stop: int) -> None:
    # Unsigned indices spare the wrap-around test, without which the loop is not vectorised.
    for i in range(np.uintp(start), np.uintp(stop)):
        target[i] -= times * matrix[row, i]


@kernel
def solve_transposed(factor: Floats, size: int, vector: Floats) -> None:
    for i in range(size):
        vector[i] /= factor[i, i]
        subtract_row(vector, vector[i], factor, i, i + 1, size)


@kernel
def solve_upper(factor: Floats, size: int, vector: Floats, out: Floats) -> None:
    """`out` may be the vector itself."""
    for i in range(size - 1, -1, -1):
        total = vector[i]
        for t in range(np.uintp(i + 1), np.uintp(size)):
            total -= factor[i, t] * out[t]
        out[i] = total / factor[i, i]


@kernel
def delete_column(factor: Floats, size: int, column: int, carried: Floats) -> None:
    """Remove a column, and rotate the rows below it back into a triangle, and any `carried` vector."""
    first, last, one = np.uintp(column), np.uintp(size - 1), np.uintp(1)
    for i in range(column + 1):
        row = factor[i]
        for t in range(first, last):
            row[t] = row[t + one]
    for i in range(column, size - 1):
        above, below = factor[i], factor[i + 1]
        length = np.sqrt(above[i] ** 2 + below[i + 1] ** 2)
        cosine, sine = above[i] / length, below[i + 1] / length
        for t in range(np.uintp(i), last):
            below[t] = below[t + one]
        for t in range(np.uintp(i), last):
            above[t], below[t] = cosine * above[t] + sine * below[t], cosine * below[t] - sine * above[t]
        if carried.size:
            held, following = carried[i], carried[i + 1]
            carried[i], carried[i + 1] = cosine * held + sine * following, cosine * following - sine * held
