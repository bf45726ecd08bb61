"""Whether a point of a polyhedron can move without changing its fitted values."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, norm
from hdcvx.base.limits import require_dense
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.factorisations import svd
from hdcvx.data.least_squares import ColumnSpace

_DEPENDENT = 1e3 * EPS  # a singular value, for columns of norm near 1
_TOUCHING = 1e-11  # of the largest value: a wall this near leaves no room to move


def is_independent(space: ColumnSpace) -> bool:
    return space.rank == space.columns.shape[1] and space.amplification * _DEPENDENT < 1


def second_point(
    columns: Floats, values: Floats, walls: Any, floors: Floats, error: float
) -> tuple[Verdict, Floats]:
    """Whether `values` is the only v with walls·v ≥ floors and the same columns·v; if it fails, another.

    A wall within the `error` of the values counts as touching them.
    """
    if is_independent(ColumnSpace(columns)):
        return Verdict.HOLDS, values
    size = float(np.abs(values).max()) or 1.0
    room = walls @ values - floors
    # A zero column has no natural unit, so its value sets the scale only of the walls that it is in.
    fitted = np.abs(values[columns.any(axis=0)]).max(initial=0.0) or size
    near = _TOUCHING * np.maximum(fitted, abs(walls) @ np.abs(values))
    touching = room <= np.clip(error, near, 1e3 * near)
    verdict, direction = _direction(columns, walls[np.flatnonzero(touching)])
    if verdict is not Verdict.FAILS:
        return verdict, values
    direction /= np.abs(direction).max()
    approach = -(walls @ direction)
    blocking = ~touching & (approach > 0)
    step = float((room[blocking] / approach[blocking]).min(initial=np.inf))
    moved = values + (step if np.isfinite(step) else size) * direction
    return verdict, np.where((direction != 0) & (np.abs(moved) <= _DEPENDENT * size), 0.0, moved)


def _direction(columns: Floats, walls: Any) -> tuple[Verdict, Floats]:
    """Whether 0 is the only h with columns·h = 0 and walls·h ≥ 0; if it fails, another."""
    from scipy.optimize import nnls

    rows, count = columns.shape
    direction = np.zeros(count)
    loose = np.flatnonzero(abs(walls).sum(axis=0) == 0)[: rows + 1]
    null, error = null_space(columns[:, loose])
    if null.size:
        direction[loose] = _without_noise(columns[:, loose], null[:, -1], error)
        return Verdict.FAILS, direction
    null, error = null_space(columns)
    if not null.size:
        return Verdict.HOLDS, direction
    slopes = walls @ null
    slopes[np.abs(slopes) <= error] = 0.0
    if (along := null_space(slopes)[0]).size:
        return Verdict.FAILS, _without_noise(columns, null @ along[:, -1], error)
    # Stiemke's alternative: either positive weights cancel the walls' slopes, or what is left of them at
    # best is a direction that crosses no wall.
    try:
        weights = 1 + nnls(slopes.T, -slopes.sum(axis=0), maxiter=30 * len(slopes))[0]
    except RuntimeError:
        return Verdict.UNKNOWN, direction
    left = weights @ slopes
    if norm(left) + error * norm(weights) < svd(slopes)[1][-1] / 2:
        return Verdict.HOLDS, direction
    return (
        (Verdict.FAILS, _without_noise(columns, null @ left, error))
        if left.any()
        else (Verdict.UNKNOWN, direction)
    )


def _without_noise(columns: Floats, direction: Floats, error: float) -> Floats:
    """A null vector without its entries that are only error, and null again on the others."""
    kept = np.abs(direction) > error * np.abs(direction).max()
    cleaned = np.where(kept, direction, 0.0)
    if error > _DEPENDENT and (null := null_space(columns[:, kept])[0]).size:
        cleaned[kept] = null @ (direction[kept] @ null)
    return cleaned if cleaned.any() else direction


def null_space(matrix: Floats) -> tuple[Floats, float]:
    """Orthonormal columns that the matrix sends to zero, to within rounding, and the error in an entry.

    Rounding mixes in the directions that are nearly null, the more the nearer they are.
    """
    rows, count = matrix.shape
    if not matrix.size:
        return np.eye(count), _DEPENDENT
    require_dense((count, count), "the set of tied features", "Use a larger lam, or a ridge term.")
    _, values, right = svd(matrix, full=rows < count)
    kept = values[values > _DEPENDENT]
    return right[kept.size :].T, max(_DEPENDENT, 16 * EPS * values[0] / kept.min(initial=np.inf))
