"""The rows of a conic form that bound a single feature. Their multipliers have a closed form."""

from dataclasses import dataclass

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask
from hdcvx.constraints.form import ConicForm


@dataclass(frozen=True)
class Side:
    """Each feature's tightest bound on one side, the row that states it, and that row's entry."""

    limits: Floats
    rows: Indices
    entries: Floats


@dataclass(frozen=True)
class Bounds:
    """`is_bound` marks the rows that hold one feature and nothing else. An equality is on both sides."""

    lower: Side
    upper: Side
    is_bound: Mask

    @classmethod
    def of(cls, form: ConicForm) -> "Bounds":
        count, d = form.features.shape
        is_bound = np.bincount(form.features.indices, minlength=count) == 1
        is_bound[form.auxiliary.indices] = is_bound[form.cones.linear :] = False
        entries = form.features.tocoo()
        single = is_bound[entries.row]
        rows, features, values = entries.row[single], entries.col[single], entries.data[single]
        limits = form.offset[rows] / values + 0.0

        def side(sign: float) -> Side:
            chosen = np.flatnonzero((sign * values > 0) | (rows < form.cones.zero))
            # Of rows that tie, an equality must win on both sides.
            chosen = chosen[np.lexsort((rows[chosen], sign * limits[chosen]))]
            where, first = np.unique(features[chosen], return_index=True)
            found = Side(np.full(d, sign * np.inf), np.zeros(d, np.intp), np.zeros(d))
            chosen = chosen[first]
            found.limits[where], found.rows[where] = limits[chosen], rows[chosen]
            found.entries[where] = values[chosen]
            return found

        return cls(side(-1.0), side(1.0), is_bound)

    def holds(self, x: Floats) -> Mask:
        """The features that sit on a bound."""
        return (x == self.lower.limits) | (x == self.upper.limits)

    def absorb(self, z: Floats, at_lower: Mask, at_upper: Mask, excess: Floats) -> Floats:
        """Multipliers whose force on these features is greater by `excess`, as far as their signs allow."""
        below, above = at_lower.nonzero()[0], at_upper.nonzero()[0]
        z, wanted = z.copy(), excess.copy()
        for side, features in ((self.lower, below), (self.upper, above)):
            wanted[features] += z[side.rows[features]] * side.entries[features]
            z[side.rows[features]] = 0.0
        for side, features in (
            (self.lower, below[wanted[below] < 0]),
            (self.upper, above[wanted[above] > 0]),
        ):
            z[side.rows[features]] = wanted[features] / side.entries[features]
        return z
