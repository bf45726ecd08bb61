"""What the primal-dual witness found."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.display import Displayed, Summary, Table, labels, listing
from hdcvx.certificates.verdict import Verdict
from hdcvx.models.model import Model

_ROWS_SHOWN = 5

STRICT = (
    "Strict: `coef` is the only solution, and it is zero outside the support. If that is the true support, "
    "no feature is falsely included. If it was taken from a fit, nothing follows about the true support."
)
VIOLATED = "Violated: no solution of this model lies inside the support."
TIE = "A tie: the margin is within rounding of zero, so nothing is proved. hd.unique may still decide."
NOT_ALONE = (
    "Every solution lies inside the support, and `coef` is one. Uniqueness is not proved, because {}; "
    "hd.unique decides it."
)
CHOSEN = "A solver chose the multipliers where there was a choice; z and the margin were computed from them."
DEPENDENT = "the support's columns are linearly dependent"


class Blocks(NamedTuple):
    """The blocks of a norm: each feature's (-1 if it is unpenalised), and their dual norms and names."""

    of_feature: Indices
    duals: Floats
    names: list[str]

    @classmethod
    def of(cls, model: Model, z: Floats, names: Names) -> "Blocks | None":
        """None if the norm has no blocks, or if their dual norms are only the entries of |z|."""
        penalty = model.plain_penalty(z.size, names)
        sizes = penalty.sizes(z * penalty.level * penalty.weights)
        if (found := penalty.block_duals(sizes)) is None:
            return None
        blocks, duals = found
        kept = np.flatnonzero(blocks >= 0)
        if kept.size == duals.size and np.allclose(duals[blocks[kept]], sizes[kept]):
            return None
        groups = model.group_labels(z.size, names) or blocks.tolist()
        return cls(blocks, duals, [str(groups[j]) for j in kept[np.unique(blocks[kept], True)[1]]])

    def holding(self, features: Indices) -> Indices:
        """The blocks that hold these features, from the largest dual norm down."""
        blocks = np.setdiff1d(self.of_feature[features], -1)
        return blocks[np.argsort(-self.duals[blocks], kind="stable")]


@dataclass(frozen=True, repr=False, eq=False)
class Witness(Displayed):
    """A primal-dual witness for one support. Truthy only when it is strict.

    If no coefficients on the support are feasible, the margin is −∞ and the vectors are NaN. If time ran
    out before there were any, the margin is NaN too.

    Attributes:
        verdict: `"holds"`: `coef` is the model's only solution. `"fails"`: no solution lies inside the
            support. `"unknown"`: a tie within rounding, or dependent columns, which `hd.unique` decides.
        margin: 1 − max |z| outside the support, or 1 if nothing is outside. A bound at zero excuses one
            sign of z, and for SLOPE the maximum is the dual norm of the rank weights left over.
            For groups it is the largest of their dual norms, and those also order `closest` and `violators`.
        rounding: By how much the exact margin may differ from `margin`.
        z: X'dual/(lam·w), after any ridge and constraints have taken their part, for all d features.
        incoherence_part: The part of z that comes through the support's columns. On the support it is z.
        noise_part: The rest, from the part of y (or of an exact fit's dual) orthogonal to those columns.
        coef: The solution of the oracle subproblem, which is zero outside the support.
        intercept: Its intercept, or 0 without one.
        dual: The dual point, in the convention of `Fit.dual`.
        support: The sorted positions of the features given, and of any that are unpenalised.
        closest: The features outside the support, from the nearest to entering to the farthest.
        violators: Those that break dual feasibility, worst first.
        feature_names: The columns of X, if it was a frame.
        model: The model, with any default level filled in.
        solver: The solver of the oracle subproblem.
        statement: What is proved, in plain words.
        multipliers: Those behind z, one for each of the model's constraints, as in `Fit.multipliers`.
        rigorous: Whether the verdict is a theorem about the inputs, with all rounding accounted for.
        notes: What else there is to say about the proof.
    """

    verdict: Verdict
    margin: float
    rounding: float
    z: Floats
    incoherence_part: Floats
    noise_part: Floats
    coef: Floats
    intercept: float
    dual: Floats
    support: Indices
    closest: Indices
    violators: Indices
    feature_names: Names
    model: Model
    solver: str
    statement: str
    multipliers: tuple[Any, ...] = ()
    rigorous: bool = False
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if blocks := self._blocks():
            for name in ("closest", "violators"):
                features = getattr(self, name)
                order = np.argsort(-blocks.duals[blocks.of_feature[features]], kind="stable")
                object.__setattr__(self, name, features[order])

    def _blocks(self) -> Blocks | None:
        return Blocks.of(self.model, self.z, self.feature_names) if self.closest.size else None

    def __bool__(self) -> bool:
        return bool(self.verdict)

    @property
    def support_names(self) -> list[Any]:
        """The support by name, or by position if X had no names."""
        return labels(self.feature_names, self.support)

    def _parts(self, features: Indices) -> dict[str, Any]:
        return {
            "feature": labels(self.feature_names, features),
            "z": self.z[features],
            "incoherence_part": self.incoherence_part[features],
            "noise_part": self.noise_part[features],
        }

    def _table(self) -> Table:
        features = np.arange(self.z.size)
        return self._parts(features) | {"coef": self.coef, "in_support": np.isin(features, self.support)}

    def _summary(self) -> Summary:
        error = f" (to within {self.rounding:.1g})" if self.rounding and math.isfinite(self.margin) else ""
        facts: dict[str, object] = {
            "verdict": self.verdict,
            "margin": f"{self.margin:.6g}{error}",
            "support": f"{self.support.size} of {self.z.size}: {listing(self.support_names)}",
            "oracle solver": self.solver,
        }
        if self.violators.size:
            facts["violators"] = (
                f"{self.violators.size}: {listing(labels(self.feature_names, self.violators))}"
            )
        nearest = self._parts(self.closest[:_ROWS_SHOWN])
        rows = {"closest outside": nearest.pop("feature"), **nearest} if self.closest.size else None
        if blocks := self._blocks():
            if worst := [blocks.names[block] for block in blocks.holding(self.violators)]:
                facts["violators"] = f"{len(worst)} group(s): {listing(worst)}"
            near = blocks.holding(self.closest)[:_ROWS_SHOWN]
            rows = {"closest group outside": [blocks.names[b] for b in near], "dual norm": blocks.duals[near]}
        title = f"{'Rigorous primal' if self.rigorous else 'Primal'}-dual witness for {self.model}"
        return Summary(title, facts, (self.statement, *self.notes), rows)
