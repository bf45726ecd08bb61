"""Telling rounding from signal, in the precision that numbers came in."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices

_BATCH_ENTRIES = 1 << 22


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


def clear_rounding(
    spreads: Floats, means: np.ndarray, shares: Floats, epsilon: Any, take: Callable[[Indices], np.ndarray]
) -> None:
    """Zero the spreads of the columns that are constant up to rounding. Only likely ones are read again."""
    limits = np.abs(means, dtype=np.float64)
    limits *= 8 * tolerance(epsilon)  # with room for a spread that is an estimate
    suspects = (spreads < limits).nonzero()[0]
    suspects, width = suspects[spreads[suspects] > 0], max(_BATCH_ENTRIES // shares.size, 1)
    for start in range(0, suspects.size, width):
        batch = suspects[start : start + width]
        own = np.broadcast_to(epsilon, spreads.shape)[batch]
        spreads[batch[is_constant(take(batch)[shares > 0], own)]] = 0.0


def is_short(values: Any, epsilon: float) -> Any:
    """Whether each number uses only the first third of its digits, as what is left by cancellation does."""
    bits = round(-np.log2(epsilon or EPS) / 3)
    return np.ldexp(np.frexp(values)[0], bits) % 1 == 0
