"""Users' matrices, vectors and numbers, checked and turned into arrays."""

import math
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Names
from hdcvx.base.display import listing
from hdcvx.base.limits import require_dense
from hdcvx.data.frames import Table, is_frame, is_from, read_frame
from hdcvx.data.precision import epsilon_of


def is_sparse(X: object) -> bool:
    return is_from(X, "scipy.sparse", "sparray", "spmatrix")


def is_operator(X: object) -> bool:
    """SciPy's and PyLops' operators share no base class, so they are known by their products."""
    return hasattr(X, "matvec") and hasattr(X, "shape")


def is_dask(X: object) -> bool:
    return is_from(X, "dask.array", "Array")


def as_matrix(X: Any, argument: str = "X") -> tuple[Any, Names]:
    """The matrix of `as_table`, and its column names."""
    return as_table(X, argument)[:2]


def as_table(X: Any, argument: str = "X") -> Table:
    """A non-empty real matrix. Nothing is copied that need not be, or scanned.

    Sparse matrices, operators, memory maps and Dask arrays stay as they are; the rest become arrays.
    """
    if isinstance(X, Table):
        return X
    names = epsilon = None
    if is_frame(X):
        X, names, epsilon = read_frame(X, argument)
    if type(X) is np.ndarray or not (
        is_sparse(X) or is_operator(X) or is_dask(X) or isinstance(X, np.memmap)
    ):
        X = _real_array(X, argument)
    elif np.dtype(X.dtype).kind not in "biuf":
        raise _not_real(argument, np.dtype(X.dtype))
    if len(X.shape) != 2:
        raise ValueError(
            f"{argument} must be two-dimensional (samples by features), but has shape {X.shape}. "
            "For a single feature, use reshape(-1, 1)."
        )
    if math.isnan(sum(X.shape)):
        raise ValueError(f"{argument} has chunks of unknown size. Call its compute_chunk_sizes() first.")
    if 0 in X.shape:
        raise ValueError(f"{argument} is empty: it has shape {X.shape}, and needs a row and a column.")
    return Table(X, names, epsilon_of(X.dtype) if epsilon is None else epsilon)


def _entries_of(operator: Any) -> Floats:
    """By one product for each row or for each column, whichever are fewer, a few at a time."""
    n, d = operator.shape
    product, count = (operator.matmat, d) if d < n else (operator.rmatmat, n)
    blocks = [product(np.eye(count, min(64, count - start), -start)).T for start in range(0, count, 64)]
    return np.vstack(blocks).T if d < n else np.vstack(blocks)


def as_dense(X: Any, argument: str = "X") -> tuple[Floats, Names]:
    """A finite float64 array and its column names, for work that needs every entry at once."""
    X, names = as_matrix(X, argument)
    if is_operator(X) or is_sparse(X) or is_dask(X):
        require_dense(X.shape, f"making {argument} dense", "Pass the columns that matter.")
        X = unmasked(X.compute()) if is_dask(X) else X
        X = X.toarray() if is_sparse(X) else _entries_of(X) if is_operator(X) else X
    dense = np.asarray(X, dtype=np.float64)
    require_finite(dense, argument, names)
    return dense, names


def as_vector(values: Any, argument: str, size: int | None = None, *, finite: bool = True) -> Floats:
    """A float64 vector, from any one-dimensional input or a single column."""
    return as_column(values, argument, size, finite=finite).values


def as_column(values: Any, argument: str, size: int | None = None, *, finite: bool = True) -> Table:
    """The same vector, with the precision that it came in."""
    if isinstance(values, Table):
        return values
    label = getattr(values, "name", None)
    argument = f"{argument} ({label!r})" if isinstance(label, str) and label else argument
    if is_from(values, "pandas", "Series") or is_from(values, "polars", "Series"):
        values = values.to_frame()
    epsilon = None
    if is_frame(values):
        values, _, epsilon = read_frame(values, argument)
    if is_sparse(values):
        require_dense(values.shape, f"making {argument} dense", "It must be a single column.")
        values = values.toarray()
    elif is_dask(values):
        values = values.compute()  # NumPy's conversion would drop a mask
    vector = _real_array(values, argument)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{argument} must be a vector or a single column, but has shape {vector.shape}.")
    if size is not None and vector.size != size:
        raise ValueError(f"{argument} has length {vector.size}, but the shape of X asks for {size}.")
    epsilon = epsilon_of(vector.dtype) if epsilon is None else epsilon
    vector = np.ascontiguousarray(vector, dtype=np.float64)
    if finite:
        require_finite(vector, argument)
    return Table(vector, None, epsilon)


def require_non_negative(values: Floats, argument: str) -> None:
    if values.size and values.min() < 0:
        where = int(values.argmin())
        raise ValueError(f"{argument} must be non-negative, but entry {where} is negative: {values[where]}.")


def require_finite(values: np.ndarray, argument: str, names: Names = None) -> None:
    bad = ~np.isfinite(values)
    if bad.any():
        where = np.unravel_index(bad.argmax(), bad.shape)
        raise not_finite(argument, float(values[where]), tuple(map(int, where)), names, int(bad.sum()))


def not_finite(
    argument: str, value: float, where: tuple[int, ...], names: Names = None, count: int = 1
) -> ValueError:
    """The error for a NaN or an infinity at `where`: (row, column), or (index,)."""
    what = "a missing value (NaN)" if np.isnan(value) else f"an infinite value ({value})"
    place = f"index {where[0]}"
    if len(where) == 2:
        place = f"row {where[0]}, column {where[1] if names is None else repr(names[where[1]])}"
    total = f"; {count} entries are not finite" if count > 1 else ""
    return ValueError(f"{argument} has {what} at {place}{total}. Drop or impute them.")


def _not_real(argument: str, dtype: np.dtype) -> TypeError:
    kind = "is complex" if dtype.kind == "c" else f"has dtype {dtype}"
    return TypeError(f"{argument} {kind}, but must hold real numbers.")


def _is_masked(values: object) -> bool:
    return hasattr(values, "mask") and is_from(values, "numpy.ma", "MaskedArray")


def unmasked(values: Any) -> Any:
    """NaN in place of whatever a masked array, or a list of them, hides. Other input is returned as it is."""
    if isinstance(values, list | tuple) and any(map(_is_masked, values)):
        values = np.ma.stack(values)
    if not _is_masked(values):
        return values
    return np.where(values.mask, np.nan, values.data) if np.ma.is_masked(values) else values.data


def _real_array(values: Any, argument: str) -> np.ndarray:
    if values is None:
        raise TypeError(f"{argument} must be an array of numbers, not None.")
    try:
        array = np.asarray(values := unmasked(values))
    except ValueError as error:
        raise ValueError(f"{argument} is ragged: its rows must all have the same length.") from error
    if array.dtype.kind in "OUS":
        return _numbers_from_objects(np.array(values, dtype=object), argument)
    if array.dtype.kind not in "biuf":
        raise _not_real(argument, array.dtype)
    return array


def _numbers_from_objects(array: np.ndarray, argument: str) -> Floats:
    text = np.vectorize(lambda item: isinstance(item, str | bytes), otypes=[bool])(array)
    if text.any():
        columns = (
            f" in columns {listing(np.flatnonzero(text.any(axis=0)).tolist())}" if text.ndim == 2 else ""
        )
        raise ValueError(f"{argument} has text{columns}, such as {array[text][0]!r}. Encode it as numbers.")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{argument} must be an array of real numbers: {error}") from error
