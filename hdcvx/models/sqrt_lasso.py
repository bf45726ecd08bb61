"""The square-root Lasso."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

from hdcvx.data.dataset import Dataset
from hdcvx.data.units import Units
from hdcvx.losses.radial import ResidualNorm
from hdcvx.models.model import PenalisedModel
from hdcvx.penalties.l1 import L1

_FAILURE_PROBABILITY = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class SqrtLasso(PenalisedModel):
    """Minimise ‖y − b − Xθ‖/√n + lam·Σ wⱼ|θⱼ|. A good lam does not depend on the noise level.

    The dual is to maximise u'y with ‖u‖ ≤ 1/√n, |Xⱼ'u| ≤ lam·wⱼ, and Σu = 0 when there is an intercept.
    The fit's `sigma` is ‖y − b − Xθ‖/√n, and θ is also the Lasso's solution at lam·sigma.

    Attributes:
        lam: The level. By default 1.1·Φ⁻¹(1 − 0.025/d)/√n, which is a level for standardised columns,
            and so sets `standardize`.
        weights: The feature weights w. Zero leaves a feature unpenalised.
    """

    def scaled_loss(self, data: Dataset) -> tuple[ResidualNorm, Dataset]:
        return ResidualNorm(data.target, data.units.response), data

    def penalty(self, units: Units, unit: float = 1.0) -> L1:
        return L1(self._level(units, unit), self._scaled_weights(self.weights, units))

    def resolved(self, data: Dataset) -> Self:
        if self.lam is not None:
            return self
        penalised = data.units.per_feature(self.weights, 1.0, "weights") > 0
        quantile = -NormalDist().inv_cdf(_FAILURE_PROBABILITY / (2 * max(int(penalised.sum()), 1)))
        # One level can match the noise in every column's correlation only if all have the same spread.
        return replace(self, lam=1.1 * quantile / data.design.rows.effective_size**0.5, standardize=True)
