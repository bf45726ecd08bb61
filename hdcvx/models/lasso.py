"""The Lasso and the elastic net."""

from dataclasses import KW_ONLY, dataclass

from hdcvx.data.arguments import as_number
from hdcvx.data.units import Units
from hdcvx.models.model import scaled_bounds
from hdcvx.models.norm_model import LossModel
from hdcvx.penalties.l1 import L1, ElasticBox


@dataclass(frozen=True, repr=False, eq=False)
class Lasso(LossModel):
    """Minimise ‖y − b − Xθ‖²/(2n) + lam·Σ wⱼ|θⱼ| + ridge·‖θ‖²/2, with lower ≤ θ ≤ upper.

    Without ridge or bounds, the dual is to maximise u'y − n‖u‖²/2 with |Xⱼ'u| ≤ lam·wⱼ, and Σu = 0
    when there is an intercept. At the optimum u is the residual over n.

    Attributes:
        lam: The level, which is scikit-learn's `alpha`.
        weights: The feature weights w. Zero leaves a feature unpenalised.
        loss: `"squared"`, `"logistic"` or any `hd.losses.Loss`, whose mean replaces the first term.
        ridge: The weight of the elastic net's quadratic term.
        lower: Lower bounds on the coefficients.
        upper: Upper bounds on the coefficients.
    """

    _: KW_ONLY
    ridge: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("ridge", as_number(self.ridge, "ridge"))

    def penalty(self, units: Units, unit: float = 1.0) -> L1:
        level, weights = self._level(units, unit), self._scaled_weights(self.weights, units)
        if self.ridge == 0 and self.lower is None and self.upper is None:
            return L1(level, weights)
        ridge = (
            self.ridge
            * (units.response / unit * units.response)
            * units.penalty_factors(self.standardize) ** 2
        )
        return ElasticBox(level, weights, ridge, *scaled_bounds(self.lower, self.upper, units))
