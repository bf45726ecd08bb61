"""SLOPE: sorted-ℓ1 penalised estimation."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.data.arguments import as_number
from hdcvx.data.inputs import as_vector, require_non_negative
from hdcvx.data.units import Units
from hdcvx.models.norm_model import NormModel
from hdcvx.penalties.sorted_l1 import SortedL1


@dataclass(frozen=True, repr=False, eq=False)
class Slope(NormModel):
    """Minimise ‖y − b − Xθ‖²/(2n) + lam·Σ ωⱼ|wθ|₍ⱼ₎, where |wθ|₍₁₎ is the largest weighted magnitude.

    The dual is the Lasso's, with the constraint that for every m the m largest |Xⱼ'u|/wⱼ sum to at most
    lam·(ω₁ + … + ωₘ).

    Attributes:
        lam: The level.
        sequence: The rank weights ω: `"log"` for √log(2d/j), `"bh"` for Benjamini and Hochberg's
            Φ⁻¹(1 − qj/(2d)), or a non-increasing vector. d counts the penalised features.
        q: The false discovery rate that `"bh"` aims at.
        weights: The feature weights w. Zero leaves a feature unpenalised.
        loss: As for `Lasso`.
        lower: Lower bounds on the coefficients.
        upper: Upper bounds on the coefficients.
    """

    _: KW_ONLY
    sequence: Any = "log"
    q: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("q", as_number(self.q, "q", positive=True))
        if self.q >= 1:
            raise ValueError(f"q is a false discovery rate and must lie between 0 and 1, but is {self.q}.")
        if not isinstance(self.sequence, str):
            self._set("sequence", _checked_sequence(self.sequence))
        elif self.sequence not in ("log", "bh"):
            raise ValueError(f"sequence must be 'log', 'bh' or a vector, not {self.sequence!r}.")

    def rank_weights(self, d: int) -> Floats:
        """ω, for d penalised features."""
        if not isinstance(self.sequence, str):
            if self.sequence.size != d:
                raise ValueError(f"sequence has length {self.sequence.size}, but {d} features are penalised.")
            return self.sequence
        fractions = np.arange(1, d + 1) / (2 * max(d, 1))
        if self.sequence == "log":
            return np.sqrt(-np.log(fractions))
        from scipy.special import ndtri

        return -ndtri(self.q * fractions)

    def norm(self, d: int) -> SortedL1:
        return SortedL1(self.rank_weights(d))

    def _weighted_norm(self, units: Units) -> tuple[SortedL1, Floats]:
        weights = self._scaled_weights(self.weights, units)
        return self.norm(int(np.count_nonzero(weights))), weights


def _checked_sequence(values: Any) -> Floats:
    sequence = as_vector(values, "sequence").copy()
    require_non_negative(sequence, "sequence")
    if (rises := np.flatnonzero(np.diff(sequence) > 0)).size:
        raise ValueError(
            f"sequence must be non-increasing, or the penalty is not convex, but it rises after entry "
            f"{rises[0]}. Put the weight of the largest coefficient first."
        )
    if not sequence.any():
        raise ValueError("sequence must start with a positive weight.")
    sequence.flags.writeable = False
    return sequence
