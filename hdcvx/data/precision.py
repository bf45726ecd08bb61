"""Telling rounding from signal, in the precision that numbers came in."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices

_BATCH_ENTRIES = 1 << 22
_LARGEST_SINE = 1e-9  # of πk, for k up to a million


@cache
def epsilon_of(dtype: Any) -> float:
    """The relative spacing of a type's numbers, which is 0 for integers. Arithmetic here is in float64."""
    dtype = np.dtype(dtype)
    return 0.0 if dtype.kind in "biu" else max(float(np.finfo(dtype).eps), EPS) if dtype.kind == "f" else EPS


def tolerance(epsilon: Any) -> Any:
    """The last tenth of the digits: 37 epsilons in float64, 5 in float32, and 2 in float16."""
    return epsilon**0.9


def is_constant(values: np.ndarray, epsilon: Any) -> Any:
    """Whether a vector, or each column of a matrix, varies by no more than rounding.

    The range decides, since one row that stands out hardly shows in a variance. Whole numbers that their
    type holds exactly were not rounded, however large they are.
    """
    low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
    size = np.maximum(-low, high)
    exact = (size * epsilon <= 2) & (values == np.rint(values)).all(axis=0)
    return (low == high) | ((high - low <= 2 * tolerance(epsilon) * size) & ~exact)


def is_zero(columns: np.ndarray, epsilon: Any) -> Any:
    """Whether each column is what rounding leaves of 1 − 1 or of sin(πk). Small units give other digits."""
    sizes = np.abs(columns, dtype=np.float64)
    units = sizes / (np.where(epsilon, epsilon, EPS) / 2)  # the spacing just below 1
    has_cancelled = ((np.abs(units - np.rint(units)) <= 1e-3 * units) & (units <= 32)).all(axis=0)
    return has_cancelled | ((sizes.max(axis=0) < _LARGEST_SINE) & is_sine_of_pi(sizes, epsilon))


def is_sine_of_pi(values: Floats, epsilon: Any) -> Any:
    """In floats, the first zeros of a sine or a cosine come out as whole multiples of cos(π/2)."""
    multiples = np.abs(np.divide.outer(values, [np.cos(np.pi / 2), np.cos(np.float32(np.pi / 2))]))
    whole, limit = np.rint(multiples).clip(1, 16), np.expand_dims(tolerance(np.minimum(epsilon, 1e-7)), -1)
    return (np.abs(multiples - whole) <= limit * whole).sum(axis=(0, -1)) > 1


def clear_rounding(
    spreads: Floats,
    means: np.ndarray | None,
    shares: Floats,
    epsilon: Any,
    take: Callable[[Indices], np.ndarray],
) -> None:
    """Zero the spreads of the columns that are zero up to rounding, or with `means` constant.

    Only likely ones are read again.
    """
    room = 8 * tolerance(epsilon)  # for a spread that is an estimate
    limits = (room + _LARGEST_SINE) * min(spreads[spreads.argmax()], 1.0)
    if means is not None:
        limits = np.abs(means, dtype=np.float64) * room + limits
    suspects = (spreads < limits).nonzero()[0]
    suspects, width = suspects[spreads[suspects] > 0], max(_BATCH_ENTRIES // shares.size, 1)
    for start in range(0, suspects.size, width):
        batch = suspects[start : start + width]
        own, columns = np.broadcast_to(epsilon, spreads.shape)[batch], take(batch)[shares > 0]
        spreads[batch[is_zero(columns, own) | (means is not None and is_constant(columns, own))]] = 0.0


def is_short(values: Any, epsilon: float) -> Any:
    """Whether each number uses only the first third of its digits, as what is left by cancellation does."""
    bits = round(-np.log2(epsilon or EPS) / 3)
    return np.ldexp(np.frexp(values)[0], bits) % 1 == 0
