"""The arguments that the checks share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.deadline import Deadline
from hdcvx.base.limits import require_dense
from hdcvx.data.arguments import as_sparsity
from hdcvx.data.features import feature_indices, frozen_features, frozen_per_feature, per_feature
from hdcvx.data.frames import is_from
from hdcvx.data.inputs import as_dense, as_matrix, as_vector, is_sparse, not_finite

DEFAULT_SECONDS = 5.0


def read_design(X: Any) -> tuple[Any, Names]:
    """A finite float64 matrix, still sparse if it was, and its column names."""
    if not is_sparse(X):
        return as_dense(X)
    matrix = sp.csc_array(as_matrix(X)[0], dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    if (bad := np.flatnonzero(~np.isfinite(matrix.data))).size:
        place = (int(matrix.indices[bad[0]]), int(matrix.tocoo().col[bad[0]]))
        raise not_finite("X", matrix.data[bad[0]], place, count=bad.size)
    return matrix, None


def dense_columns(X: Any, features: Any) -> Floats:
    require_dense((X.shape[0], len(features)), "support", "Pass a smaller support.")
    return X[:, features].toarray() if is_sparse(X) else X[:, features]


def read_support(support: Any, names: Names, d: int) -> Indices:
    indices = feature_indices(support, names, d, "support")
    if not indices.size:
        raise ValueError("support is empty, but the condition needs at least one feature.")
    return indices


def read_signs(support: Any, signs: Any, names: Names, d: int) -> tuple[Indices, Floats]:
    """The sorted support and the signs in the same order."""
    items = frozen_features(support, "support")
    by_name = isinstance(signs, Mapping) or (
        is_from(signs, "pandas", "Series") and signs.index.dtype.kind not in "iu"
    )
    if by_name:
        signs = per_feature(frozen_per_feature(signs, "signs"), 0.0, names, d, "signs")
    indices, values = read_support(items, names, d), np.sign(as_vector(np.atleast_1d(signs), "signs"))
    if values.size == indices.size and not (by_name or isinstance(items[0], bool | np.bool_)):
        values = values[np.argsort([feature_indices(item, names, d, "support")[0] for item in items])]
    elif values.size == d:
        values = values[indices]
    elif values.size != indices.size:
        raise ValueError(
            f"signs has length {values.size}, but must have {indices.size} (the support) or {d}."
        )
    if not values.all():
        raise ValueError("signs has a zero on the support. Leave that feature out of support.")
    return indices, values


def read_pool(support: Any, k: Any, names: Names, d: int) -> tuple[Indices, int]:
    """The supports in question, as every choice of so many features from a pool."""
    if (support is None) == (k is None):
        raise TypeError("Pass either support (one set of features) or k (every set of that size), not both.")
    if support is None:
        return np.arange(d), as_sparsity(k, d)
    pool = read_support(support, names, d)
    return pool, pool.size


def portion(deadline: Deadline, fraction: float) -> Deadline:
    """A deadline for one step, which leaves time for those after it."""
    return Deadline(deadline.remaining * fraction)
