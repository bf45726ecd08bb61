"""The restricted isometry constant: how far any k columns are from orthonormal."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names, largest
from hdcvx.base.deadline import Deadline
from hdcvx.base.display import labels, listing
from hdcvx.certificates.verdict import Check, Verdict
from hdcvx.data.arguments import as_deadline, as_number, as_sparsity
from hdcvx.data.inputs import as_dense
from hdcvx.recovery.conditions.arguments import DEFAULT_SECONDS, portion
from hdcvx.recovery.conditions.nullspace_proof import MOST_ENTRIES_PER_BLOCK, top_sums
from hdcvx.recovery.conditions.rounding import column_norms, in_squared_units, rounding

MOST_FEATURES_ENUMERATED = 3000
MOST_FEATURES_FACTORED = 1000
STARTS = 20
EXCHANGES = 50
# Squares of longer columns could overflow, and one such column settles the question.
LONGEST_COLUMN = 1e100


@dataclass(frozen=True)
class WorstBlock:
    """Evidence on δ_k.

    Attributes:
        support: The k columns found farthest from orthonormal.
        features: The same, by name where X has names.
        vector: A unit vector on them. The distance of ‖Xv‖²/n from 1 is the lower bound.
        row_bounds: Gershgorin's bound for each feature: |G_jj − 1| plus its k − 1 largest |G_ij|.
        exhausted: The features all of whose blocks were examined. The upper bound is the larger of
            the lower bound and the others' row bounds, or ‖G − I‖ if that is less.
    """

    support: Indices
    features: tuple[Any, ...]
    vector: Floats
    row_bounds: Floats
    exhausted: Indices


def restricted_isometry(
    X: Any, k: int, *, delta: float = 1 / 3, time_limit: float | None = DEFAULT_SECONDS, tighten: bool = True
) -> Check:
    """Check δ_k < `delta`, where δ_k is the largest ‖G_TT − I‖ over sets T of k features.

    δ_2k < 1/3 implies the restricted nullspace property of order k; the converse is false. Computing
    δ_k is NP-hard: the bounds meet on small problems, and otherwise tighten until the time is up.

    Args:
        X: The design, taken as given. Its columns should have a mean square of 1.
        k: The order.
        delta: The level to compare with.
        time_limit: Seconds, or None to go on until the bounds meet.
        tighten: Pass False to stop as soon as the verdict is known.

    Returns:
        Bounds on δ_k, with a `WorstBlock` as evidence.
    """
    deadline, level = as_deadline(time_limit), as_number(delta, "delta", positive=True)
    matrix, names = as_dense(X)
    return isometry_check(matrix, names, as_sparsity(k, matrix.shape[1]), level, deadline, tighten)


def isometry_check(X: Floats, names: Names, k: int, level: float, deadline: Deadline, tighten: bool) -> Check:
    search = _Search(X, k, level, tighten)
    if search.lengths.max() < LONGEST_COLUMN:
        search.bound_rows(portion(deadline, 0.7))
        search.exchange(portion(deadline, 0.5))
        search.enumerate(deadline)
    lower, upper = search.bounds
    features = tuple(labels(names, search.support))
    if upper < level:
        verdict, reason = Verdict.HOLDS, f"δ_{k} < {level:.4g}."
        if k > 1 and upper < 1 / 3:
            reason += f" That implies the restricted nullspace property of order {k // 2}."
    elif lower >= level:
        verdict = Verdict.FAILS
        reason = f"δ_{k} ≥ {level:.4g}, at columns {listing(features)}. This does not rule out recovery."
    else:
        verdict, reason = Verdict.UNKNOWN, f"The bounds on δ_{k} lie on both sides of {level:.4g}."
    exhausted = np.flatnonzero(search.exhausted)
    evidence = WorstBlock(search.support, features, search.vector, search.row_bounds, exhausted)
    return Check(f"restricted isometry({k})", verdict, lower, upper, evidence, reason)


class _Search:
    """Starts from the column of the worst length. Each method can only tighten the bounds."""

    def __init__(self, X: Floats, k: int, level: float, tighten: bool) -> None:
        self.X, self.k, self.level, self.tighten = X, k, level, tighten
        n, d = X.shape
        self.lengths = column_norms(X) / math.sqrt(n)
        longest = float(self.lengths.max())
        squares = np.minimum(self.lengths, LONGEST_COLUMN) ** 2
        self.support = np.sort(largest(np.abs(squares - 1), k))
        worst = int(np.abs(squares - 1).argmax())
        self.vector = (np.arange(d) == worst).astype(float)
        self.value = float(abs(squares[worst] - 1))
        self.relative_error = k * rounding(n + 8 * k)
        self.error = self.relative_error * (1 + float(squares.max()))
        self.ceiling = max(in_squared_units(0.0, k, longest)[1] * (1 + self.relative_error) - 1, 1.0)
        self.row_bounds = np.full(d, np.inf)
        self.exhausted = np.zeros(d, dtype=bool)

    @property
    def unexamined(self) -> float:
        return min(float(self.row_bounds[~self.exhausted].max(initial=0.0)), self.ceiling)

    @property
    def bounds(self) -> tuple[float, float]:
        return max(self.value - self.error, 0.0), float(max(self.value, self.unexamined) + self.error)

    @property
    def finished(self) -> bool:
        lower, upper = self.bounds
        decided = not lower < self.level <= upper
        return self.unexamined <= self.value + self.error or (decided and not self.tighten)

    def bound_rows(self, deadline: Deadline) -> None:
        n, d = self.X.shape
        width = max(min(MOST_ENTRIES_PER_BLOCK // d, 2_000_000_000 // (n * d)), 1)
        for start in range(0, d, width):
            if self.finished or (start and deadline.expired):
                return
            block = np.arange(start, min(start + width, d))
            sizes, diagonal = np.abs(self._deviations(block)), (block, block - start)
            own = sizes[diagonal]
            sizes[diagonal] = 0.0
            self.row_bounds[block] = own + top_sums(sizes, self.k - 1)

    def exchange(self, deadline: Deadline) -> None:
        """From each of the worst rows, swap features while the block's extreme eigenvalue grows."""
        for row in np.argsort(-self.row_bounds)[:STARTS]:
            scores = np.abs(self._deviations(np.array([row]))[:, 0])
            scores[row] = np.inf
            for side in (-1, 0):
                if not self.finished:
                    self._exchange_from(largest(scores, self.k), side, deadline)
            if self.finished or deadline.expired:
                return

    def enumerate(self, deadline: Deadline) -> None:
        """Examine every block through the feature of the highest row bound, then strike that feature."""
        n, d = self.X.shape
        if self.finished or deadline.expired or d > MOST_FEATURES_ENUMERATED or n * d * d > 3e10:
            return
        deviations = self._deviations(np.arange(d))
        if d <= MOST_FEATURES_FACTORED:
            spectrum = float(np.abs(np.linalg.eigvalsh(deviations)).max())
            self.ceiling = min(
                self.ceiling, spectrum + d * rounding(n + 8 * d) * (1 + self.lengths.max() ** 2)
            )
        order = np.argsort(-self.row_bounds).tolist()
        for position, anchor in enumerate(order):
            others = itertools.combinations(order[position + 1 :], self.k - 1)
            while batch := [(anchor, *rest) for rest in itertools.islice(others, 100_000 // self.k**2 + 1)]:
                if self.finished or deadline.expired:
                    return
                blocks = np.array(batch)
                spectra = np.linalg.eigvalsh(deviations[blocks[:, :, None], blocks[:, None, :]])
                worst = int(np.abs(spectra).max(axis=1).argmax())
                self._examine(blocks[worst], 0 if -spectra[worst, 0] > spectra[worst, -1] else -1)
            self.exhausted[anchor] = True

    def _deviations(self, features: Indices) -> Floats:
        """Some columns of G − I."""
        columns = self.X.T @ self.X[:, features] / len(self.X)
        columns[features, np.arange(features.size)] -= 1
        return columns

    def _examine(self, support: Indices, side: int) -> tuple[float, Floats]:
        """The deviation from 1 at one end of a block's spectrum, and its eigenvector."""
        columns = self.X[:, support]
        values, vectors = np.linalg.eigh(columns.T @ columns / len(columns))
        value = float(values[side] - 1 if side else 1 - values[side])
        if value > self.value:
            self.value, self.support, self.vector = value, np.sort(support), np.zeros_like(self.vector)
            self.vector[support] = vectors[:, side]
        return value, vectors[:, side]

    def _exchange_from(self, support: Indices, side: int, deadline: Deadline) -> None:
        value, vector = self._examine(support, side)
        for _ in range(EXCHANGES):
            if deadline.expired or self.k == self.X.shape[1]:
                return
            scores = np.abs(self.X.T @ (self.X[:, support] @ vector))
            scores[support] = -1.0
            swapped = support.copy()
            swapped[np.abs(vector).argmin()] = scores.argmax()
            new_value, vector = self._examine(swapped, side)
            if new_value <= value:
                return
            value, support = new_value, swapped
