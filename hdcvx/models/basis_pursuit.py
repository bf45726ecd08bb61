"""Basis pursuit, and its denoising form."""

from dataclasses import dataclass, replace
from typing import Any

from hdcvx.data.arguments import as_number
from hdcvx.data.dataset import Dataset, read_tables
from hdcvx.data.equilibration import equilibrating_weights
from hdcvx.data.per_row import PLAIN, PerRow
from hdcvx.data.units import Units
from hdcvx.losses.radial import Ball
from hdcvx.models.model import Model
from hdcvx.penalties.l1 import L1


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BasisPursuit(Model):
    """Minimise Σ wⱼ|θⱼ| subject to ‖y − b − Xθ‖ ≤ noise, which by default is Xθ = y.

    The dual is to maximise u'y − noise·‖u‖ with |Xⱼ'u| ≤ wⱼ, and Σu = 0 when there is an intercept.
    In the norm, sample weights are scaled to a mean of 1, and a repeated row counts each time.
    Without noise, rows may be in any units: each is satisfied, and its misfit measured, in its own.

    Attributes:
        weights: The feature weights w. Zero leaves a feature unpenalised.
        noise: The Euclidean norm allowed to the residual.
    """

    weights: Any = None
    noise: float = 0.0
    fit_intercept: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze_weights()
        self._set("noise", as_number(self.noise, "noise"))

    def read(self, X: Any, y: Any, per_row: PerRow = PLAIN) -> Dataset:
        """Equations do not depend on their weights, so rows in different units get weights that even them."""
        X, y, per_row = read_tables(X, y, per_row)
        given = super().read(X, y, per_row)
        if self.noise:
            return given
        even = equilibrating_weights(X, y, given.design)
        if even is None:
            return given
        data = super().read(X, y, PerRow(even, weights_repeat=True))
        data.design.passes += given.design.passes
        # Standardising still goes by the spreads under the user's weights.
        units = given.units.rescaled(data.units.factors, data.units.response)
        return replace(data, units=replace(units, sample_size=data.units.sample_size))

    def scaled_loss(self, data: Dataset) -> tuple[Ball, Dataset]:
        units = data.units
        return Ball(data.target, units.response, self.noise / (units.response * units.sample_size**0.5)), data

    def penalty(self, units: Units, unit: float = 1.0) -> L1:
        return L1(1.0, self._scaled_weights(self.weights, units))
