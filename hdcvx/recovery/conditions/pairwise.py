"""Coherence, μ = max |X'X/n − I|, and the two conditions that bound it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import scipy.sparse as sp

from hdcvx.base.arrays import Floats, Names
from hdcvx.base.deadline import Deadline
from hdcvx.base.display import labels
from hdcvx.certificates.verdict import Check, Verdict
from hdcvx.data.arguments import as_count, as_deadline
from hdcvx.recovery.conditions.arguments import read_design
from hdcvx.recovery.conditions.rounding import above, below, largest_entries, power_of_two, rounding

# A tile of X'X stays in cache, and takes a fraction of a second however many rows X has.
WIDEST_TILE = 1024
MOST_PRODUCTS_PER_TILE = 4e9


@dataclass(frozen=True)
class Coherence:
    """The entry of G − I that is largest in size, where G = X'X/n.

    Attributes:
        lower: A lower bound on μ.
        upper: An upper bound on μ.
        pair: The entry's row and column. They are equal when a column's length is what is wrong.
        features: The same two, by name where X has names.
        off_diagonal: An upper bound on |G_ij| for i ≠ j.
        shortest: A lower bound on the diagonal of G.
        longest: An upper bound on the diagonal of G.
        exact: μ itself, when X has entries so short that no product was rounded.
    """

    lower: float
    upper: float
    pair: tuple[int, int]
    features: tuple[Any, ...]
    off_diagonal: float
    shortest: float
    longest: float
    exact: Fraction | None = None


def coherence(X: Any, *, time_limit: float | None = None) -> Coherence:
    """Compute μ = max |X'X/n − I|, diagonal included, tile by tile and without a d×d matrix.

    Args:
        X: The design, taken as given: it is neither centred nor rescaled.
        time_limit: Seconds after which the entries not yet seen are bounded by the columns' lengths.
    """
    deadline = as_deadline(time_limit)
    return measure(*read_design(X), deadline)


def incoherence(X: Any, k: int, *, time_limit: float | None = None) -> Check:
    """Check INC(k): μ ≤ 1/(32k). It gives a restricted eigenvalue of at least 1/2 on k features.

    Returns:
        Bounds on μ, with a `Coherence` as evidence.
    """
    return inc_check(as_count(k, "k", 1), coherence(X, time_limit=time_limit))


def pairwise_incoherence(X: Any, k: int, *, time_limit: float | None = None) -> Check:
    """Check μ ≤ 1/(3k), under which basis pursuit recovers every k-sparse signal.

    Returns:
        Bounds on μ, with a `Coherence` as evidence.
    """
    return pairwise_check(as_count(k, "k", 1), coherence(X, time_limit=time_limit))


def inc_check(k: int, found: Coherence) -> Check:
    return _check(f"INC({k})", found, 32 * k, "The restricted eigenvalue is at least 1/2")


def pairwise_check(k: int, found: Coherence) -> Check:
    return _check(f"pairwise incoherence({k})", found, 3 * k, "The restricted nullspace property holds")


def _check(name: str, found: Coherence, denominator: int, consequence: str) -> Check:
    limit = Fraction(1, denominator)
    lower, upper = (found.lower, found.upper) if found.exact is None else (found.exact, found.exact)
    first, second = found.features
    if upper <= limit:
        verdict, reason = Verdict.HOLDS, f"μ ≤ 1/{denominator}. {consequence} on supports of that size."
    elif lower <= limit:
        verdict, reason = Verdict.UNKNOWN, f"The bounds on μ lie on both sides of 1/{denominator}."
    elif found.pair[0] == found.pair[1]:
        verdict = Verdict.FAILS
        reason = f"μ > 1/{denominator}, as column {first} is not normalised to a mean square of 1."
    else:
        verdict, reason = Verdict.FAILS, f"μ > 1/{denominator}, at columns {first} and {second}."
    return Check(name, verdict, found.lower, found.upper, found, reason)


def tiles(X: Any) -> Iterator[tuple[int, int, Floats]]:
    """The tiles of X'X on and above its diagonal, diagonal ones first. Each overwrites the one before."""
    n, d = X.shape
    height = X.nnz / d + 1 if sp.issparse(X) else n
    width = int(np.clip(math.sqrt(MOST_PRODUCTS_PER_TILE / height), 32, WIDEST_TILE))
    blocks = [X[:, start : start + width] for start in range(0, d, width)]
    space = np.empty(min(width, d) ** 2)
    for offset in range(len(blocks)):
        for index, (left, right) in enumerate(zip(blocks, blocks[offset:], strict=False)):
            tile = space[: left.shape[1] * right.shape[1]].reshape(left.shape[1], -1)
            if sp.issparse(X):
                (left.T @ right).tocsr().toarray(out=tile)
            else:
                np.matmul(left.T, right, out=tile)
            yield index * width, (index + offset) * width, tile


def measure(X: Any, names: Names, deadline: Deadline) -> Coherence:
    n = X.shape[0]
    unit = float(power_of_two(largest_entries(X).max()))
    X, unit = (X, 1.0) if 1e-100 < unit < 1e100 else (X / unit, unit)
    squares = np.asarray(X.multiply(X).sum(axis=0)).ravel() if sp.issparse(X) else np.einsum("ij,ij->j", X, X)
    cross, pair, complete = _largest_cross_product(X, deadline)
    shortest, longest = float(squares.min()), float(squares.max())
    error = 0.0 if _products_are_exact(X, longest) else rounding(n) * longest

    def entry(product: float) -> Fraction:
        return Fraction(product) * Fraction(unit) ** 2 / n

    ends = {int(squares.argmin()): abs(entry(shortest) - 1), int(squares.argmax()): abs(entry(longest) - 1)}
    column = max(ends, key=ends.__getitem__)
    if ends[column] >= entry(cross):
        pair = (column, column)
    value, slack = max(ends[column], entry(cross)), entry(error)
    off_diagonal = entry(cross if complete else longest) + slack
    return Coherence(
        lower=_rounded(value - slack, below),
        upper=_rounded(max(value + slack, off_diagonal), above),
        pair=pair,
        features=tuple(labels(names, pair)),
        off_diagonal=_rounded(off_diagonal, above),
        shortest=_rounded(entry(shortest * (1 - rounding(n))), below),
        longest=_rounded(entry(longest) + slack, above),
        exact=value if complete and not error else None,
    )


def _largest_cross_product(X: Any, deadline: Deadline) -> tuple[float, tuple[int, int], bool]:
    best, pair = 0.0, (0, 0)
    for row, column, tile in tiles(X):
        if (row or column) and deadline.expired:
            return best, pair, False
        if row == column:
            np.fill_diagonal(tile, 0.0)
        for position in (tile.argmax(), tile.argmin()):
            if (size := abs(float(tile.flat[position]))) > best:
                i, j = divmod(int(position), tile.shape[1])
                best, pair = size, (row + i, column + j)
    return best, pair, True


def _products_are_exact(X: Any, longest_square: float) -> bool:
    """Whether X lies on a grid so coarse that every partial sum of X'X is a float, as ±1 designs do."""
    step = float(power_of_two(np.sqrt(longest_square))) * 2.0**-24
    parts = [X.data] if sp.issparse(X) else [X[:, 0], X]
    return all(np.array_equal(np.rint(part / step) * step, part) for part in parts)


def _rounded(value: Fraction, outwards: Any) -> float:
    """A non-negative float on the safe side of `value`."""
    if value <= 0:
        return 0.0
    nearest = float(value) if value < 2**1023 else (math.inf if outwards is above else 2.0**1023)
    return nearest if nearest == value else max(outwards(nearest), 0.0)
