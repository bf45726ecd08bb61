"""Any loss with any norm."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.constraints.constraint_set import ConstraintSet
from hdcvx.data.arguments import as_choice
from hdcvx.data.dataset import Dataset
from hdcvx.data.units import Units
from hdcvx.losses import BY_NAME, Loss
from hdcvx.losses.scaled import ScaledLoss
from hdcvx.models.model import PenalisedModel, scaled_bounds
from hdcvx.penalties.norm import Norm
from hdcvx.penalties.penalty import Penalty
from hdcvx.penalties.scaled_norm import scaled_norm
from hdcvx.program import Program


@dataclass(frozen=True, repr=False, eq=False)
class LossModel(PenalisedModel):
    """A penalised model with a choice of loss, and bounds."""

    _: KW_ONLY
    loss: Any = "squared"
    lower: Any = None
    upper: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze_bounds()
        if not isinstance(self.loss, Loss | str):
            raise TypeError(
                f"loss must be a name such as 'logistic', or an hd.losses.Loss, not {self.loss!r}."
            )
        if isinstance(self.loss, str):
            as_choice(self.loss, "loss", BY_NAME)

    @property
    def loss_function(self) -> Loss:
        return BY_NAME[self.loss] if isinstance(self.loss, str) else self.loss

    def formulate(self, data: Dataset, loss: ScaledLoss) -> Program:
        """Bounds on a norm that is not separable need an exact face. Without one, they are constraints."""
        program = super().formulate(data, loss)
        penalty, units = program.penalty, data.units
        if not penalty.has_bounds or penalty.is_separable or (penalty.takes_bounds and loss.has_model):
            return program
        box = units.to_user(penalty.lower), units.to_user(penalty.upper)
        return replace(
            program, penalty=penalty.unbounded(), constraints=ConstraintSet(self.constraints, units, box)
        )

    def _box(self, units: Units) -> tuple[Floats, Floats] | None:
        return (
            None
            if self.lower is None and self.upper is None
            else scaled_bounds(self.lower, self.upper, units)
        )


@dataclass(frozen=True, repr=False, eq=False)
class NormModel(LossModel):
    """Minimise the mean loss + lam·N(w·θ), with lower ≤ θ ≤ upper. A subclass says what N is.

    Attributes:
        lam: The level.
        weights: The feature weights w. Zero leaves a feature unpenalised.
        loss: `"squared"`, `"logistic"`, or an `hd.losses.Loss`.
        lower: Lower bounds on the coefficients.
        upper: Upper bounds on the coefficients.
    """

    @abstractmethod
    def norm(self, d: int) -> Norm:
        """N, on all d features."""

    def _weighted_norm(self, units: Units) -> tuple[Norm, Floats]:
        """The norm of the penalised features alone, and the weights of all in the solvers' units."""
        weights, norm = self._scaled_weights(self.weights, units), self.norm(units.factors.size)
        return norm if weights.all() else norm.restrict(np.flatnonzero(weights), weights.size), weights

    def penalty(self, units: Units, unit: float = 1.0) -> Penalty:
        norm, weights = self._weighted_norm(units)
        return scaled_norm(norm, self._level(units, unit), weights, self._box(units))
