"""What solvers and certificates need from a penalty.

Throughout, everything is in the solvers' units, and `correlation` is A'u for a dual point u, less the force
of any constraints.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask
from hdcvx.base.conic import NamedConstraints
from hdcvx.penalties.face import Face, Polyhedron


class Regulariser(ABC):
    """What the duality gap needs from the term on x, convex or not. It holds any ridge term and bounds.

    Attributes:
        level: The factor on its norm, if it has one.
        ridge: The term is Σ ridge·x²/2, and its weights are zero everywhere or nowhere.
    """

    level: Any = None
    ridge: Any = 0.0
    lower: Any = -np.inf
    upper: Any = np.inf
    has_ridge = has_bounds = False

    @abstractmethod
    def value(self, x: Floats) -> float: ...

    @abstractmethod
    def unpenalised(self, x: Floats) -> Indices:
        """The features whose correlation a dual point must cancel."""

    @abstractmethod
    def conjugate(self, x: Floats, correlation: Floats, slack: float, most: float) -> tuple[float, float]:
        """A t ≤ `most` at which the conjugate is finite at t·correlation, and at least its value there.

        Each correlation is known only to within `slack`, which counts in its favour. x is only a hint.
        """

    @abstractmethod
    def subgradient(self, x: Floats, correlation: Floats) -> Floats:
        """z with correlation = level·weights·z, once the ridge and the bounds have taken their part."""

    @abstractmethod
    def forced(self) -> Mask:
        """The features that are in the model whatever the data say."""

    def project(self, x: Floats) -> Floats:
        """The nearest point at which the term is finite: x itself if that is everywhere."""
        return x.clip(self.lower, self.upper) if self.has_bounds else x

    def count_blocks(self, among: Mask) -> int:
        """How many of the blocks that enter the model together hold one of these features."""
        return int(np.count_nonzero(among))

    def block_duals(self, sizes: Floats) -> tuple[Indices, Floats] | None:
        """For a norm with blocks: each feature's block, or -1 if unpenalised, and each block's dual norm."""
        return None

    def is_too_dense(self, x: Floats) -> bool:
        return False

    def largest_slope(self, among: Mask) -> float:
        """The largest correlation that one of these features can hold without a ridge or a bound."""
        return 0.0

    def clusters(self, x: Floats) -> tuple[Indices, ...] | None:
        """The groups of features that share a magnitude, largest first, if the term forms any."""
        return None

    def margin_at(self, x: Floats, correlation: Floats) -> float:
        """The witness margin of x on its own support, or NaN if there is no such thing."""
        return np.nan

    def _bound_constraints(self, x: Any) -> NamedConstraints:
        """The constraints "lower" and "upper", on the features whose bound is finite."""
        constraints = {}
        if (below := np.flatnonzero(np.isfinite(self.lower))).size:
            constraints["lower"] = x[below] >= self.lower[below]
        if (above := np.flatnonzero(np.isfinite(self.upper))).size:
            constraints["upper"] = x[above] <= self.upper[above]
        return constraints


class Coordinates(NamedTuple):
    """Σ level·weights·|x| + ridge·x²/2 on lower ≤ x ≤ upper, as the arrays that kernels take."""

    weights: Floats
    ridge: Floats
    lower: Floats
    upper: Floats


class Penalty(Regulariser):
    """level·N(weights·x) for a norm N. A weight of zero leaves a feature unpenalised.

    Attributes:
        metric: The diagonal metric, at least 1, in which `proximal_step` has a closed form.
        sequence: The rank weights, if N sorts the magnitudes.
        is_separable: Whether it is a sum over features, which `coordinates` describes.
        has_faces: Whether `face` is known.
        takes_bounds: Whether `within` is.
    """

    level: float
    metric: Any = 1.0
    sequence: Floats | None = None
    is_separable = False
    has_faces = takes_bounds = True

    def __init__(self, level: float, weights: Floats) -> None:
        self.level, self.weights = level, weights
        self.weightless: Indices = (weights == 0).nonzero()[0]
        self._divisors = np.where(weights, weights, np.inf) if self.weightless.size else weights

    @abstractmethod
    def norm(self, x: Floats) -> float:
        """N(weights·x)."""

    @abstractmethod
    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        """The least level that holds every penalised feature at zero against a correlation, less `slack`."""

    @abstractmethod
    def violations(self, x: Floats, correlation: Floats) -> Floats:
        """For features at zero, by how much the correlation exceeds what would keep them there."""

    @abstractmethod
    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        """One proximal gradient step, in the `metric`."""

    @abstractmethod
    def face(self, x: Floats) -> Face: ...

    @abstractmethod
    def restrict(self, features: Indices) -> "Penalty":
        """The penalty on these features, with the others held at zero."""

    @abstractmethod
    def rescaled(self, sizes: Floats) -> "Penalty":
        """The same penalty, as a function of x/sizes."""

    @abstractmethod
    def within(self, lower: Floats, upper: Floats) -> "Penalty":
        """The penalty with these bounds as well as its own."""

    @abstractmethod
    def bound_forces(self, x: Floats, correlation: Floats) -> Floats:
        """The part of the correlation that the bounds must take up, where x sits on them."""

    @abstractmethod
    def cvxpy(self, x: Any) -> tuple[Any, NamedConstraints]:
        """The penalty of a CVXPY expression, and the constraints that define it."""

    @abstractmethod
    def margin(self, x: Floats, sizes: Floats, outside: Mask) -> float:
        """1 − t, for the least t at which the outside `sizes`, divided by t, are dual feasible, or NaN."""

    @abstractmethod
    def violators(self, x: Floats, sizes: Floats, outside: Mask) -> Mask:
        """The outside features that would gain most by entering together."""

    @abstractmethod
    def margin_cuts(self, x: Floats, z: Any, t: Any, present: Floats, outside: Mask) -> list[Any]:
        """CVXPY constraints that keep z a subgradient, as `present` is, with a margin of 1 − t outside.

        After a solve, it gives any more that are needed. An unpenalised feature's z must stay as it is.
        """

    @abstractmethod
    def solution_set(self, x: Floats, correlation: Floats, errors: Floats) -> Polyhedron | None:
        """The points at which a penalty without ridge has this subgradient, of which x must be one."""

    def coordinates(self, features: Indices) -> Coordinates:
        """The terms of a separable penalty on these features."""
        if self.has_bounds:
            return Coordinates(
                *(part[features] for part in (self.weights, self.ridge, self.lower, self.upper))
            )
        unbounded = np.full(features.size, np.inf)
        return Coordinates(self.weights[features], np.zeros(features.size), -unbounded, unbounded)

    def at(self, level: float) -> Self:
        """The same penalty at another level, sharing its arrays."""
        other = object.__new__(type(self))
        other.__dict__ = {**self.__dict__, "level": level}
        return other

    @property
    def is_polyhedral(self) -> bool:
        """Whether its faces are known to be flat."""
        return self.is_separable or self.sequence is not None

    @property
    def inverse_weights(self) -> Floats:
        """1/weights, but 0 for a weight of 0."""
        return 1 / self._divisors

    def value(self, x: Floats) -> float:
        value = self.level * self.norm(x)
        return value + float(self.ridge.dot(x * x)) / 2 if self.has_ridge else value

    def unpenalised(self, x: Floats) -> Indices:
        features = self.weightless if self.level else np.arange(self.weights.size)
        return features[self._is_inside(x)[features] & (not self.has_ridge)] if self.has_bounds else features

    def _is_inside(self, x: Floats) -> Mask:
        return (self.lower < x) & (x < self.upper)

    def _outward(self, correlation: Floats) -> Floats:
        """The size of each correlation, counted negative where a bound stops its feature leaving zero."""
        if not self.has_bounds:
            return np.abs(correlation)
        up, down = self.upper > 0, self.lower < 0
        return np.maximum(np.where(up, correlation, -np.inf), np.where(down, -correlation, -np.inf))

    def _ratios(self, sizes: Floats, slack: float = 0.0) -> Floats:
        """(sizes − slack)/weights, in place, but 0 for a weight of 0."""
        if slack:
            sizes -= slack
        sizes /= self._divisors
        return sizes

    def _largest_scale(self, correlation: Floats, slack: float, most: float) -> float:
        """The largest t ≤ `most` that brings a correlation into the dual ball."""
        if self.weightless.size and np.abs(correlation[self.weightless]).max() > slack:
            return 0.0
        needed = self.dual_norm(correlation)
        if needed * most > self.level * (1 + 1e-12):  # only then is the slack worth a second look
            needed = self.dual_norm(correlation, slack)
        return most if needed * most <= self.level else self.level / needed

    def subgradient(self, x: Floats, correlation: Floats) -> Floats:
        if not self.level:
            return np.sign(x)
        z = correlation / self._divisors
        z /= self.level
        z[self.weightless] = np.sign(x[self.weightless])
        return z

    def sizes(self, correlation: Floats, error: Floats | float = 0.0) -> Floats:
        """|z| with an error added, but zero where a bound stops a feature leaving zero that way."""
        return np.maximum(self._outward(correlation) + error, 0.0) * self.inverse_weights / self.level

    def margin_at(self, x: Floats, correlation: Floats) -> float:
        """It belongs to this dual point. Where that is not unique, another may show more."""
        return self.margin(x, self.sizes(correlation), self.outside(x != 0)) if self.level else np.nan

    def outside(self, support: Mask) -> Mask:
        """The penalised features in the blocks that a support does not touch."""
        return ~support & (self.weights > 0)

    def forced(self) -> Mask:
        return (self.weights == 0) | (self.project(np.zeros(self.weights.size)) != 0)

    def largest_slope(self, among: Mask) -> float:
        return self.level * float(self.weights.max(where=among, initial=0.0))

    def whole_blocks(self, features: Indices) -> Indices:
        """These features, with any that enter and leave the model together with them."""
        return features

    def likely_sizes(self) -> Floats:
        """How far each feature is likely to move, at most 1. A heavy penalty leaves it little room.

        Without standardising, a column in tiny units has a heavy penalty and huge entries in the constraints.
        """
        thresholds = np.maximum(self.level * self.weights, 1.0)
        return thresholds.min() / thresholds

    def minorant(self, x: Floats, correlation: Floats) -> "Penalty":
        """A penalty below this one that touches it at x, and whose CVXPY form is small."""
        return self

    def cvxpy_share(self, features: int) -> float:
        """The share of its limit that the CVXPY form on this many features takes up."""
        return 0.0

    def require_cvxpy_fits(self, features: int) -> None:
        return None
