"""Applying coefficients to new data."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Names
from hdcvx.data.chunked import tiles_of
from hdcvx.data.features import positions
from hdcvx.data.frames import column_labels, is_frame, select_columns
from hdcvx.data.inputs import as_matrix, is_operator, is_sparse, not_finite

_CHUNK_ENTRIES = 1 << 22


def predict(X: Any, coef: Any, names: Names) -> Floats:
    """X·coef, for a vector or for each column of a dense or CSR matrix.

    Of a dense X only the support is read."""
    if names is not None and is_frame(X) and (given := tuple(map(str, column_labels(X)))) != names:
        X = select_columns(X, positions(list(names), given, len(given), "the fit").tolist())
    matrix, _ = as_matrix(X)
    n, d = matrix.shape
    if d != coef.shape[0]:
        raise ValueError(f"X has {d} columns, but the fit has {coef.shape[0]} features.")
    if is_operator(matrix) or is_sparse(matrix):
        result = _as_array(matrix @ (coef if is_sparse(matrix) else _as_array(coef)))
        if not np.isfinite(result).all():
            row = int(np.argwhere(~np.isfinite(result))[0, 0])
            raise ValueError(f"X has a missing (NaN) or infinite value in row {row}. Drop or impute it.")
        return result
    used = np.unique(coef.nonzero()[0])
    in_memory = type(matrix) is np.ndarray  # elsewhere, each read of columns may cost a pass over X
    result, width = np.zeros((n, *coef.shape[1:])), max(_CHUNK_ENTRIES * (1 if in_memory else 8) // n, 1)
    for start in range(0, used.size, width):
        chunk = used[start : start + width]
        columns = np.asarray(
            matrix[:, chunk] if in_memory else tiles_of(matrix).take(chunk), dtype=np.float64
        )
        if not np.isfinite(columns).all():
            row, slot = np.argwhere(~np.isfinite(columns))[0]
            raise not_finite("X", columns[row, slot], (row, chunk[slot]), names)
        result += columns @ _as_array(coef[chunk])
    return result


def _as_array(values: Any) -> Floats:
    return np.asarray(values.toarray() if is_sparse(values) else values, dtype=np.float64)
