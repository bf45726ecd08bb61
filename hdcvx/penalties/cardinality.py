"""A limit on the number of non-zeros, with a ridge term and bounds."""

from typing import Any, Self

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask, largest
from hdcvx.penalties.elastic_box import bound_constraints
from hdcvx.penalties.penalty import Face, NamedConstraints, Penalty


class Cardinality(Penalty):
    """Σ ridge·x²/2 on lower ≤ x ≤ upper, where at most k features besides the `included` are non-zero.

    It is not convex, but its conjugate still gives a lower bound: that of the perspective relaxation.
    The ridge is zero everywhere or nowhere.

    Attributes:
        needed: The features whose bounds exclude zero. They take up places among the k, unless included.
        places: How many places that leaves.
    """

    def __init__(self, k: int, included: Mask, ridge: Floats, lower: Floats, upper: Floats) -> None:
        super().__init__(0.0, np.ones(ridge.size))
        self.k, self.included, self.ridge, self.lower, self.upper = k, included, ridge, lower, upper
        self.needed: Mask = ((lower > 0) | (upper < 0)) & ~included
        self.optional: Mask = ~(self.needed | included)
        self.places = k - int(np.count_nonzero(self.needed))

    def value(self, x: Floats) -> float:
        return float(self.ridge.dot(x * x)) / 2

    def _kept(self, worth: Floats) -> Mask:
        """The features that are not optional, and the optional ones of most worth."""
        kept = ~self.optional
        kept[largest(np.where(self.optional, worth, -np.inf), self.places)] = True
        return kept

    def project(self, x: Floats) -> Floats:
        inside = x.clip(self.lower, self.upper)
        return np.where(self._kept(np.abs(inside)), inside, 0.0)

    def unpenalised(self, x: Floats) -> Indices:
        return NO_INDICES  # projecting a dual point off every column is the solver's choice, as it is dear

    def conjugate(self, correlation: Floats, slack: float, most: float) -> tuple[float, float]:
        pull = most * correlation
        if self.ridge.any():
            best = (pull / self.ridge).clip(self.lower, self.upper)
        else:
            sure = np.abs(correlation) > slack
            best = np.where(sure, np.copysign(np.inf, pull), 0.0).clip(self.lower, self.upper)
            if np.isinf(best[self._kept(np.abs(best))]).any():
                return 0.0, 0.0
            best[np.isinf(best)] = 0.0  # there is no place for these
        scores = best * (pull - self.ridge * best / 2)
        return most, float(scores[self._kept(scores)].sum())

    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        return np.inf if (np.abs(correlation) > slack).any() else 0.0  # no level holds a feature at zero

    def violations(self, x: Floats, correlation: Floats) -> Floats:
        return np.abs(
            correlation.clip(np.where(self.lower < 0, -np.inf, 0), np.where(self.upper > 0, np.inf, 0))
        )

    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        return self.project((x + step * correlation) / (1 + step * self.ridge))

    def face(self, x: Floats) -> Face:
        features = np.flatnonzero(((x != 0) | self.included) & (self.lower < x) & (x < self.upper))
        size = features.size
        return Face(features, np.arange(size), np.ones(size), np.zeros(size), self.ridge[features])

    def restrict(self, features: Indices) -> Self:
        parts = self.ridge, self.lower, self.upper
        return type(self)(self.k, self.included[features], *(part[features] for part in parts))

    def cvxpy(self, x: Any, big_m: Floats | None = None) -> tuple[Any, NamedConstraints]:
        """The mixed-integer form. Some optimum must have |x| ≤ `big_m`, which is infinite where unknown.

        A binary z says which features are used, and "cardinality" limits its sum. An unused feature is held
        at zero by "big_m_lower" and "big_m_upper" where it has bounds or a big-M; with a ridge by the cone
        "perspective", ridge·x² ≤ s·z, where s is paid in place of ridge·x²; and otherwise by the cone
        "exclusion", x² ≤ s·z with s free, which is exact but which a solver's tolerances weaken.
        """
        import cvxpy as cp

        def below_product(values: Any, s: Any, z: Any) -> Any:
            return cp.SOC(s + z, cp.vstack([2 * values, s - z]), axis=0)

        d = self.ridge.size
        reach = np.full(d, np.inf) if big_m is None else big_m
        least, most = np.maximum(self.lower, -reach), np.minimum(self.upper, reach)
        used = cp.Variable(d, boolean=True, name="used")
        value, named = cp.Constant(0.0), {"cardinality": (1.0 - self.included) @ used <= self.k}
        if (always := np.flatnonzero(~self.optional)).size:
            named["include"] = used[always] == 1
        if (at := np.flatnonzero(np.isfinite(least))).size:
            named["big_m_lower"] = x[at] >= cp.multiply(least[at], used[at])
        if (at := np.flatnonzero(np.isfinite(most))).size:
            named["big_m_upper"] = x[at] <= cp.multiply(most[at], used[at])
        if self.ridge.any():
            paid = cp.Variable(d, name="ridge_cost")
            value = cp.sum(paid) / 2
            named["perspective"] = below_product(cp.multiply(np.sqrt(self.ridge), x), paid, used)
        elif (at := np.flatnonzero(np.isinf(most - least) & self.optional)).size:
            named["exclusion"] = below_product(x[at], cp.Variable(at.size, name="room"), used[at])
        return value, named | bound_constraints(x, self.lower, self.upper)
