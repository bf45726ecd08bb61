"""The scaling between the user's units and the solvers', and its undoing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from hdcvx.base.arrays import ALL, Floats, Indices, Names, zero_at
from hdcvx.data.features import PerFeature, per_feature


@dataclass(frozen=True)
class Units:
    """Solvers see y/response and X·factors, so their variable is x = θ/(factors·response).

    Attributes:
        factors: What each column of X is multiplied by, a power of two.
        response: The scale of y, a power of two.
        measure: Gives the spreads times the factors, and the constant columns, whose spread counts as 1.
        sample_size: The number of observations: the rows of positive weight, with their repeats.
        names: The feature names, if there are any.
    """

    factors: Floats
    response: float
    measure: Callable[[], tuple[Floats, Indices]]
    sample_size: float
    names: Names

    @cached_property
    def _measured(self) -> tuple[Floats, Indices]:
        return self.measure()  # which for an operator is costly

    @cached_property
    def spreads(self) -> Floats:
        """Each column's standard deviation, or without an intercept its root mean square."""
        lengths, constant = self._measured
        return zero_at(constant, lengths / self.factors)

    def to_user(self, x: Floats, features: Indices | slice = ALL) -> Floats:
        coef = x * self.response
        coef *= self.factors[features]
        coef += 0.0  # turns -0.0 into 0.0
        return coef

    def from_user(self, coef: Floats) -> Floats:
        return coef / self.factors / self.response

    def rescaled(self, factors: Floats, response: float) -> "Units":
        """Other units for columns that have these spreads."""
        return replace(self, factors=factors, response=response, measure=partial(self._measured_in, factors))

    def _measured_in(self, factors: Floats) -> tuple[Floats, Indices]:
        lengths, constant = self._measured
        return lengths / self.factors * factors, constant

    def unscaled(self) -> "Units":
        """The units in which x is θ itself."""
        return self.rescaled(np.ones(self.factors.size), 1.0)

    def per_feature(self, values: PerFeature | None, default: float, argument: str) -> Floats:
        return per_feature(values, default, self.names, self.factors.size, argument)

    def penalty_factors(self, standardize: bool) -> Floats:
        """A penalty on θ, or on θ·spreads when standardising, is one on response·these·x. Read them only."""
        return self._measured[0] if standardize else self.factors
