"""What solvers and certificates need from a penalty."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hdcvx.base.arrays import Floats, Indices

NamedConstraints = dict[str, Any]


@dataclass(frozen=True)
class Face:
    """The pattern of a point: the ways it can move while the penalty stays smooth.

    On the face, x[features] = loadings·v[groups] for a shorter vector v, the other entries keep their
    values, and the penalty is slope'v + Σ curvature·v²/2 plus a constant.

    Attributes:
        groups: Non-decreasing, from zero. The Lasso has one feature a group, SLOPE one cluster.
    """

    features: Indices
    groups: Indices
    loadings: Floats
    slope: Floats
    curvature: Floats | None = None

    def merge(self, by_feature: Floats) -> Floats:
        """Columns, or correlations, of the groups from those of the features (on the last axis)."""
        loaded = by_feature * self.loadings
        if self.slope.size == self.features.size:
            return loaded
        return np.add.reduceat(loaded, np.searchsorted(self.groups, np.arange(self.slope.size)), axis=-1)

    def place(self, values: Floats, x: Floats) -> Floats:
        """A copy of x that has these values on the face."""
        moved = x.copy()
        moved[self.features] = self.loadings * values[self.groups]
        return moved


class Penalty(ABC):
    """level·N(weights·x) for a norm N, in the solvers' units. A weight of zero leaves a feature free.

    Throughout, `correlation` is A'u for a dual point u, less the pull of any constraints.
    """

    def __init__(self, level: float, weights: Floats) -> None:
        self.level, self.weights = level, weights
        self.weightless: Indices = (weights == 0).nonzero()[0]
        self._divisors = np.where(weights, weights, np.inf) if self.weightless.size else weights

    @property
    def inverse_weights(self) -> Floats:
        """1/weights, but 0 for a weight of 0."""
        return 1 / self._divisors

    def _ratios(self, correlation: Floats, slack: float = 0.0) -> Floats:
        """(|correlation| − slack)/weights, but 0 for a weight of 0."""
        ratios = np.abs(correlation)
        if slack:
            ratios -= slack
        ratios /= self._divisors
        return ratios

    def at(self, level: float) -> Self:
        """The same penalty at another level, sharing its arrays."""
        other = object.__new__(type(self))
        other.__dict__ = {**self.__dict__, "level": level}
        return other

    @abstractmethod
    def value(self, x: Floats) -> float: ...

    @abstractmethod
    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        """The least level that holds every penalised feature at rest against a correlation, less `slack`."""

    @abstractmethod
    def violations(self, x: Floats, correlation: Floats) -> Floats:
        """For features at zero, by how much the correlation exceeds what would keep them there."""

    @abstractmethod
    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        """One proximal gradient step, in the diagonal metric in which that has a closed form."""

    @abstractmethod
    def face(self, x: Floats) -> Face: ...

    @abstractmethod
    def restrict(self, features: Indices) -> Self:
        """The penalty on these features, with the others held at zero."""

    @abstractmethod
    def cvxpy(self, x: Any) -> tuple[Any, NamedConstraints]:
        """The penalty of a CVXPY expression, and the constraints that define it."""

    def project(self, x: Floats) -> Floats:
        """The nearest point at which the penalty is finite."""
        return x

    def unpenalised(self, x: Floats) -> Indices:
        """The features whose correlation a dual point must cancel."""
        return self.weightless if self.level else np.arange(self.weights.size)

    def conjugate(self, correlation: Floats, slack: float, most: float) -> tuple[float, float]:
        """The largest t ≤ `most` at which the conjugate is finite at t·correlation, and its value there.

        Each correlation is known only to within `slack`, and gets the benefit of that doubt.
        """
        if self.weightless.size and np.abs(correlation[self.weightless]).max() > slack:
            return 0.0, 0.0
        needed = self.dual_norm(correlation)
        if needed * most > self.level * (1 + 1e-12):  # only then is the slack worth a second look
            needed = self.dual_norm(correlation, slack)
        return (most if needed * most <= self.level else self.level / needed), 0.0

    def subgradient(self, x: Floats, correlation: Floats) -> Floats:
        """z with correlation = level·weights·z, which at the optimum is a subgradient of N."""
        if not self.level:
            return np.sign(x)
        z = correlation / self._divisors
        z /= self.level
        z[self.weightless] = np.sign(x[self.weightless])
        return z

    def clusters(self, x: Floats) -> tuple[Indices, ...] | None:
        """The groups of features that share a magnitude, largest first, if the penalty forms any."""
        return None
