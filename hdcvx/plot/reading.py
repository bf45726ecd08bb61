"""The dual vector of a fit or a witness, and what it says without the data."""

from dataclasses import dataclass

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask, Names, descending
from hdcvx.data.units import Units
from hdcvx.fitting.fit import Fit
from hdcvx.penalties.penalty import Penalty
from hdcvx.recovery.witness_result import Witness


@dataclass(frozen=True)
class DualReading:
    """A dual vector z, with its penalty in the user's units.

    Attributes:
        outside: The penalised features outside the support.
        closest: Those, from the nearest to entering to the farthest, less any that a bound holds back.
        violators: Those that a witness proved to break dual feasibility.
        caption: The model and the verdict.
    """

    z: Floats
    coef: Floats
    names: Names
    penalty: Penalty
    support: Indices
    outside: Mask
    closest: Indices
    violators: Indices
    margin: float
    caption: str

    @classmethod
    def of(cls, result: Fit | Witness) -> "DualReading":
        model, names, ones = result.model, result.feature_names, np.ones(result.coef.size)
        if not model.is_convex:
            raise TypeError(
                "BestSubset is not convex and has no dual vector. Try plot.path or plot.criteria."
            )
        penalty = model.penalty(Units(ones, 1.0, lambda: (ones, NO_INDICES), 1.0, names))
        if not penalty.level:
            raise ValueError("lam is 0, so there is no dual vector: z is divided by lam.")
        z = result.z if isinstance(result, Witness) else result.subgradient
        if np.isnan(z).any():
            raise ValueError(
                f"this witness has no dual vector. {result.statement}"
                if isinstance(result, Witness)
                else "this fit has no subgradient, as its path was pickled or X was changed. Solve it again."
            )
        outside = penalty.outside(np.isin(np.arange(z.size), result.support))
        sizes = penalty.sizes(z * penalty.level * penalty.weights)
        caption = type(model).__name__ + (f", λ = {model.lam:.3g}" if hasattr(model, "lam") else "")
        if isinstance(result, Witness):
            room, violators, verdict = result.margin, result.violators, f"witness {result.verdict}"
        else:
            room, violators = penalty.margin(result.coef, sizes, outside), NO_INDICES
            verdict = "proved optimal"
            if not result.certificate:  # its dual point was shrunk to fit the band, so it shows no margin
                room, verdict = (
                    np.nan,
                    f"not proved optimal, relative gap {result.certificate.relative_gap:.2g}",
                )
        closest = descending(sizes, outside & (sizes > 0))
        caption = f"{caption}: {verdict}" + (
            "" if np.isnan(room) else f", margin {room:.2g}".replace(" -", " −")
        )
        return cls(z, result.coef, names, penalty, result.support, outside, closest, violators, room, caption)
