"""The dual vector of a fit or a witness, and what it says without the data."""

from dataclasses import dataclass, replace

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask, Names, descending
from hdcvx.fitting.fit import Fit
from hdcvx.penalties.penalty import Penalty
from hdcvx.recovery.witness_result import Blocks, Witness


@dataclass(frozen=True)
class DualReading:
    """A dual vector z, with its penalty in the user's units.

    Attributes:
        outside: The penalised features outside the support.
        closest: Those, from the nearest to entering to the farthest, less any that a bound holds back.
        violators: Those that a witness proved to break dual feasibility.
        caption: The model and the verdict.
        blocks: If set, each entry above stands for one of these, and z holds their dual norms.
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
    blocks: Blocks | None = None

    @classmethod
    def against_one(cls, result: Fit | Witness) -> "DualReading":
        """A reading whose entries are what the dual constraint limits: features, or else blocks."""
        own = cls.of(result)
        penalty = own.penalty
        if not (penalty.is_polyhedral or penalty.block_duals(np.abs(own.z))):
            raise TypeError(
                f"the norm of {type(result.model).__name__} limits z only as a whole, so there is no band to "
                "draw. Print the fit or the witness, or give the norm `blocks` if it is a sum over them."
            )
        if (blocks := Blocks.of(result.model, own.z, own.names)) is None:
            return own
        return replace(
            own,
            z=blocks.duals,
            coef=np.bincount(blocks.of_feature + 1, np.abs(own.coef))[1:].astype(float),
            names=tuple(blocks.names),
            support=blocks.holding(own.support),
            outside=np.isin(range(blocks.duals.size), blocks.of_feature[own.outside]),
            closest=blocks.holding(own.closest),
            violators=blocks.holding(own.violators),
            blocks=blocks,
        )

    @classmethod
    def of(cls, result: Fit | Witness) -> "DualReading":
        model, names = result.model, result.feature_names
        if not model.is_convex:
            raise TypeError(
                "BestSubset is not convex and has no dual vector. Try plot.path or plot.criteria."
            )
        penalty = model.plain_penalty(result.coef.size, names)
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
