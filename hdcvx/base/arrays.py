"""Names for the arrays that travel between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Names = tuple[str, ...] | None

EPS = float(np.finfo(np.float64).eps)
ALL = slice(None)
NO_INDICES: Indices = np.empty(0, dtype=np.intp)
_STRIP = 16_384


def strips(size: int) -> list[slice]:
    """Parts of a long vector, whose temporaries stay in the cache."""
    return [slice(start, start + _STRIP) for start in range(0, size, _STRIP)]


def norm(vector: Floats) -> float:
    """The Euclidean norm, without the dispatch that makes `np.linalg.norm` slow on short vectors."""
    return float(vector.dot(vector)) ** 0.5


def zero_at(positions: Indices, values: Floats) -> Floats:
    """The values with zeros at some positions: a copy, unless there are none."""
    if positions.size:
        values = values.copy()
        values[positions] = 0.0
    return values


def largest(scores: Floats, count: int) -> Indices:
    """Positions of the `count` largest scores, in no particular order."""
    if count >= scores.size:
        return np.arange(scores.size)
    return np.argpartition(scores, -count)[-count:] if count > 0 else NO_INDICES


def descending(scores: Floats, among: Mask) -> Indices:
    """Some positions, from the largest score to the least."""
    positions = np.flatnonzero(among)
    return positions[np.argsort(-scores[positions], kind="stable")]


def scattered(values: Any, positions: Indices, size: int) -> Floats:
    """A vector that has these values at these positions, and zeros elsewhere."""
    vector = np.zeros(size)
    vector[positions] = values
    return vector
