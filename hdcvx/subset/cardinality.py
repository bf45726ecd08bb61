"""A limit on the number of non-zeros, with a ridge term and bounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask, largest
from hdcvx.base.conic import NamedConstraints
from hdcvx.data.design import ExplicitDesign
from hdcvx.penalties.l1 import ElasticBox
from hdcvx.penalties.penalty import Regulariser
from hdcvx.program import Problem, Program


class Cardinality(Regulariser):
    """Σ ridge·x²/2 on lower ≤ x ≤ upper, where at most k features besides the `included` are non-zero.

    It is not convex, but its conjugate still gives a lower bound: that of the perspective relaxation.
    The ridge is zero everywhere or nowhere.

    Attributes:
        needed: The features whose bounds exclude zero. They take up places among the k, unless included.
        places: How many places that leaves.
    """

    has_bounds = True

    def __init__(self, k: int, included: Mask, ridge: Floats, lower: Floats, upper: Floats) -> None:
        self.k, self.included, self.ridge, self.lower, self.upper = k, included, ridge, lower, upper
        self.has_ridge = bool(ridge.any())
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

    def conjugate(self, x: Floats, correlation: Floats, slack: float, most: float) -> tuple[float, float]:
        scaled = most * correlation
        if self.has_ridge:
            best = (scaled / self.ridge).clip(self.lower, self.upper)
        else:
            sure = np.abs(correlation) > slack
            best = np.where(sure, np.copysign(np.inf, scaled), 0.0).clip(self.lower, self.upper)
            if np.isinf(best[self._kept(np.abs(best))]).any():
                return 0.0, 0.0
            best[np.isinf(best)] = 0.0  # there is no place for these
        scores = best * (scaled - self.ridge * best / 2)
        return most, float(scores[self._kept(scores)].sum())

    def subgradient(self, x: Floats, correlation: Floats) -> Floats:
        return np.sign(x)

    def forced(self) -> Mask:
        return ~self.optional

    def is_too_dense(self, x: Floats) -> bool:
        return bool(np.count_nonzero(x[~self.included]) > self.k)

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
        if self.has_ridge:
            paid = cp.Variable(d, name="ridge_cost")
            value = cp.sum(paid) / 2
            named["perspective"] = below_product(cp.multiply(np.sqrt(self.ridge), x), paid, used)
        elif (at := np.flatnonzero(np.isinf(most - least) & self.optional)).size:
            named["exclusion"] = below_product(x[at], cp.Variable(at.size, name="room"), used[at])
        return value, named | self._bound_constraints(x)


@dataclass(frozen=True, slots=True)
class SubsetProgram(Problem):
    """Least squares with a limit on the non-zeros."""

    penalty: Cardinality

    def on(self, allowed: Mask) -> Program:
        """The convex program in which only these features may be used, but any number of them."""
        penalty = self.penalty
        box = (np.where(allowed, side, 0.0) for side in (penalty.lower, penalty.upper))
        convex = ElasticBox(0.0, np.ones(allowed.size), penalty.ridge, *box)
        return Program(self.design, self.correlation, self.loss, convex, self.constraints)

    def restrict(self, features: Indices) -> "SubsetProgram":
        """The program on some of its features, without any constraints."""
        own, design = self.penalty, ExplicitDesign(self.columns(features))
        penalty = Cardinality(
            own.k, own.included[features], *(part[features] for part in (own.ridge, own.lower, own.upper))
        )
        return SubsetProgram(design, self.correlation[features], self.loss, penalty)
