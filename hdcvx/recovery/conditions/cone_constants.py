"""The restricted eigenvalue and the compatibility constant: how well X preserves the cone."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.verdict import Check, Verdict
from hdcvx.data.arguments import as_deadline, as_number
from hdcvx.data.inputs import as_dense
from hdcvx.recovery.conditions.arguments import DEFAULT_SECONDS, portion, read_pool, read_support
from hdcvx.recovery.conditions.basis import weakest_direction
from hdcvx.recovery.conditions.cone_descent import descend, into_cone
from hdcvx.recovery.conditions.cone_proofs import (
    Floor,
    by_coherence,
    by_faces,
    by_orthants,
    by_sdp,
    by_spectrum,
)
from hdcvx.recovery.conditions.null_vectors import heaviest
from hdcvx.recovery.conditions.nullspace_proof import NullspaceProof
from hdcvx.recovery.conditions.nullspace_search import MOST_PROGRAM_ENTRIES, NullspaceSearch
from hdcvx.recovery.conditions.rounding import in_squared_units, largest_entries, power_of_two, rounding
from hdcvx.recovery.conditions.support import energy_bound

CLOSED = 1e-7


@dataclass(frozen=True)
class ConeEvidence:
    """What stands behind both bounds on a cone constant.

    Attributes:
        vector: A vector of the cone whose ratio is the upper bound. Where the check fails, XΔ = 0.
        support: The support whose cone holds it.
        method: The argument that gives the lower bound.
        proof: What that argument needs besides X: a `NullspaceProof`, the matrix E of the semidefinite
            program, or a dictionary from signs to dual points.
    """

    vector: Floats
    support: Indices
    method: str
    proof: Any


def restricted_eigenvalue(
    X: Any,
    support: Any = None,
    *,
    k: int | None = None,
    c: float = 3.0,
    time_limit: float | None = DEFAULT_SECONDS,
) -> Check:
    """Check κ > 0, where κ is the least ‖XΔ‖²/(n‖Δ‖₂²) over the cone ‖Δ_{S^c}‖₁ ≤ c‖Δ_S‖₁.

    The Lasso's error bounds divide by κ, so it is the lower bound that they use. Computing κ is
    NP-hard. For one support the bounds meet when X has at most 11 columns.

    Args:
        X: The design, taken as given.
        support: Positions, names or a boolean mask.
        k: In place of `support`, for the least κ over every support of this size.
        c: The cone's width.
        time_limit: Seconds, or None to try every method to its end.

    Returns:
        Bounds on κ, with a `ConeEvidence` as evidence.
    """
    deadline, c = as_deadline(time_limit), as_number(c, "c", positive=True)
    matrix, names = as_dense(X)
    return ConeSearch(matrix, *read_pool(support, k, names, matrix.shape[1]), c).run(deadline).eigenvalue()


def compatibility(
    X: Any, support: Any, *, c: float = 3.0, time_limit: float | None = DEFAULT_SECONDS
) -> Check:
    """Check κ₁ > 0, where κ₁ ≥ κ is the least |S|·‖XΔ‖²/(n‖Δ_S‖₁²) over the same cone.

    The bounds meet if there is time for 2^(|S|−1) convex programs. Arguments and result are as for
    `restricted_eigenvalue`.
    """
    deadline, c = as_deadline(time_limit), as_number(c, "c", positive=True)
    matrix, names = as_dense(X)
    pool = read_support(support, names, matrix.shape[1])
    return ConeSearch(matrix, pool, pool.size, c).run(deadline, eigenvalue=False).compatibility()


def spread_floor(X: Floats, spread: float, deadline: Deadline) -> float:
    """A lower bound on ‖XΔ‖²/(n‖Δ‖₂²) over all vectors with ‖Δ‖₁² ≤ spread·‖Δ‖₂²."""
    unit = float(power_of_two(largest_entries(X).max()))
    X = X / unit
    floors = [by_spectrum(X, lambda _: None), by_coherence(X, spread, deadline), by_sdp(X, spread, deadline)]
    return in_squared_units(max(floors).value, math.inf, unit)[0]


@dataclass(frozen=True)
class _Ceiling:
    value: float
    vector: Floats


class ConeSearch:
    """Brackets both constants at once, as each bounds the other: κ ≤ κ₁ ≤ (1 + c²)·k·κ.

    They are zero exactly when a null vector has 1/(1 + c) of its ℓ1 norm on the support.
    """

    def __init__(self, X: Floats, pool: Indices, k: int, c: float) -> None:
        self.unit = float(power_of_two(largest_entries(X).max()))
        self.X, self.pool, self.k, self.c = X / self.unit, pool, k, c
        self.null = NullspaceSearch(self.X, pool, k, 1 / (1 + Fraction(c)), tighten=False)
        self.floors = {"eigenvalue": Floor(), "compatibility": Floor()}
        self.ceilings = dict.fromkeys(self.floors, _Ceiling(math.inf, np.zeros(X.shape[1])))

    def run(self, deadline: Deadline, eigenvalue: bool = True) -> "ConeSearch":
        """Try the methods from the cheapest. Without `eigenvalue`, only κ₁ is pursued."""
        X, null, goal = self.X, self.null, "eigenvalue" if eigenvalue else "compatibility"
        spread = (1 + self.c) ** 2 * self.k * (1 + rounding(0))
        self._offer_closed_forms()
        self._raise("eigenvalue", by_spectrum(X, self._offer))
        if not null.refuted:
            self._raise("eigenvalue", by_coherence(X, spread, portion(deadline, 0.7)))
        if not self.floors[goal].value and not null.refuted:
            null.try_closed_forms(portion(deadline, 0.3))
            null.climb(portion(deadline, 0.4))
        if null.refuted:
            return self
        if null.vector is not None:
            self._offer(null.vector)
        self._descend(portion(deadline, 0.3))
        if self.k == self.pool.size:
            inside = self._inside(np.ones(X.shape[1]))
            if eigenvalue and self._is_open(goal, deadline):
                self._raise("eigenvalue", by_faces(X, inside, self.c, self._offer, portion(deadline, 0.8)))
            if self._is_open("compatibility", deadline):
                floor = by_orthants(X, inside, self.c, self._offer, portion(deadline, 0.7))
                self._raise("compatibility", floor)
        if self._is_open(goal, deadline):
            self._raise("eigenvalue", by_sdp(X, spread, portion(deadline, 0.5)))
        if not self.floors[goal].value and null.can_factor(deadline, times=5):
            null.offer(self.ceilings["compatibility"].vector)
        loose = self.floors["compatibility"].value < self.ceilings["compatibility"].value / 2
        if not null.refuted and loose and (X.size <= MOST_PROGRAM_ENTRIES or not deadline.expired):
            self._pursue_nullspace(deadline)
        self._raise("compatibility", self._by_nullspace())
        return self

    def eigenvalue(self) -> Check:
        order = "" if self.k == self.pool.size else f"({self.k})"
        return self._check("eigenvalue", f"restricted eigenvalue{order}", "κ")

    def compatibility(self) -> Check:
        return self._check("compatibility", "compatibility", "κ₁")

    def _inside(self, vector: Floats) -> Mask:
        return np.isin(np.arange(vector.size), heaviest(vector, self.pool, self.k))

    def _is_open(self, constant: str, deadline: Deadline) -> bool:
        return not deadline.expired and self.floors[constant].value < self.ceilings[constant].value * (
            1 - CLOSED
        )

    def _raise(self, constant: str, floor: Floor) -> None:
        weakened = floor
        if constant == "compatibility":
            weakened = replace(floor, value=floor.value / ((1 + self.c**2) * self.k) * (1 - rounding(0)))
        self.floors["eigenvalue"] = max(self.floors["eigenvalue"], weakened)
        self.floors["compatibility"] = max(self.floors["compatibility"], floor)

    def _offer(self, guess: Floats) -> None:
        if (vector := into_cone(guess, self._inside(guess), self.c)) is not None:
            energy = energy_bound(self.X, vector)
            for constant, value in (
                ("eigenvalue", energy / (vector @ vector)),
                ("compatibility", energy * self.k),
            ):
                if value < self.ceilings[constant].value:
                    self.ceilings[constant] = _Ceiling(float(value), vector)

    def _offer_closed_forms(self) -> None:
        """The weakest direction of one support lies in its cone."""
        support = self.pool[: self.k]
        vector = np.zeros(self.X.shape[1])
        vector[support] = weakest_direction(self.X[:, support])
        self._offer(vector)
        self.null.offer(vector)

    def _descend(self, deadline: Deadline) -> None:
        rng = np.random.default_rng(0)
        for attempt in range(3):
            for constant in self.ceilings:
                if not self._is_open(constant, deadline):
                    continue
                start = self.ceilings[constant].vector
                inside = self._inside(start)
                if attempt:
                    start = inside * rng.choice([-1.0, 1.0], start.size) / self.k
                self._offer(descend(self.X, start, inside, self.c, constant == "eigenvalue", deadline))

    def _pursue_nullspace(self, deadline: Deadline) -> None:
        """The further ρ is proved to lie below its threshold, the higher the floor."""
        self._raise("compatibility", self._by_nullspace())
        self.null.tighten = True
        for step in (self.null.try_closed_forms, self.null.flatten):
            step(portion(deadline, 0.5))
            self._raise("compatibility", self._by_nullspace())
        self.null.tighten = False
        self.null.branch(deadline)

    def _by_nullspace(self) -> Floor:
        """From ‖Δ_S‖₁ ≤ L‖XΔ‖ + ρ‖Δ‖₁. With the H of mutual incoherence, this is the bound for α < 1/c."""
        proof = self.null.proof
        room = 1 - (1 + self.c) * self.null.upper - rounding(0)
        if proof is None or room <= 0:
            return Floor()
        value = self.k * (room / proof.dual_length()) ** 2 / len(self.X) * (1 - rounding(2))
        return Floor(value, "a bound on the null space", proof)

    def _in_user_units(self, proof: Any) -> Any:
        if isinstance(proof, NullspaceProof):
            branches = tuple(replace(branch, dual=branch.dual / self.unit) for branch in proof.branches)
            return replace(proof, H=proof.H / self.unit, branches=branches)
        with np.errstate(over="ignore"):
            return proof * self.unit * self.unit if isinstance(proof, np.ndarray) else proof

    def _check(self, constant: str, name: str, symbol: str) -> Check:
        floor, null_vector = self.floors[constant], self.null.vector
        if floor.value > 0:
            verdict, reason = Verdict.HOLDS, f"{symbol} > 0. The lower bound is by {floor.method}."
        elif self.null.refuted and null_vector is not None:
            self._offer(null_vector)
            verdict = Verdict.FAILS
            reason = (
                f"{symbol} = 0, as the cone holds a null vector of X. No bound that divides by it applies."
            )
        else:
            verdict, reason = (
                Verdict.UNKNOWN,
                f"No proof of {symbol} > 0 was found, and no null vector in the cone.",
            )
        ceiling = self.ceilings[constant]
        vector = null_vector if verdict is Verdict.FAILS and null_vector is not None else ceiling.vector
        support = heaviest(vector, self.pool, self.k)
        evidence = ConeEvidence(vector, support, floor.method, self._in_user_units(floor.proof))
        return Check(
            name, verdict, *in_squared_units(floor.value, ceiling.value, self.unit), evidence, reason
        )
