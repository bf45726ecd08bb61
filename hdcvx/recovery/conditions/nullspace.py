"""The restricted nullspace property, which decides what basis pursuit recovers."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.deadline import Deadline
from hdcvx.base.display import labels, listing
from hdcvx.certificates.verdict import Check, Verdict
from hdcvx.data.arguments import as_deadline
from hdcvx.data.inputs import as_dense
from hdcvx.recovery.conditions.arguments import DEFAULT_SECONDS, portion, read_pool
from hdcvx.recovery.conditions.null_vectors import heaviest
from hdcvx.recovery.conditions.nullspace_proof import NullspaceProof
from hdcvx.recovery.conditions.nullspace_search import NullspaceSearch


@dataclass(frozen=True)
class NullspaceEvidence:
    """What stands behind both bounds on ρ. A field is None where nothing was found.

    Attributes:
        proof: The proof of the upper bound. `proof.bound(X)` computes it again.
        null_vector: A vector of unit ℓ1 norm with XΔ = 0. Its share on `support` is the lower bound.
        support: The positions that hold that share.
        features: The same, by name where X has names.
        signal: Where the property fails, a signal on `support` that basis pursuit does not identify.
        rival: A different vector with the same measurements as `signal` and no larger ℓ1 norm.
    """

    proof: NullspaceProof | None
    null_vector: Floats | None = None
    support: Indices | None = None
    features: tuple[Any, ...] | None = None
    signal: Floats | None = None
    rival: Floats | None = None


def restricted_nullspace(
    X: Any,
    support: Any = None,
    *,
    k: int | None = None,
    time_limit: float | None = DEFAULT_SECONDS,
    tighten: bool = True,
) -> Check:
    """Check that basis pursuit recovers every signal on a support, or every k-sparse signal.

    That is so exactly when ρ < 1/2, where ρ is the largest share of a null vector's ℓ1 norm on the
    support. Computing ρ is NP-hard: the bounds meet on small problems, and otherwise tighten until
    the time is up.

    Args:
        X: The design, taken as given.
        support: Positions, names or a boolean mask.
        k: In place of `support`, to ask about every support of this size.
        time_limit: Seconds, or None to go on until the bounds meet.
        tighten: Pass False to stop as soon as the verdict is known.

    Returns:
        Bounds on ρ, with a `NullspaceEvidence` as evidence.
    """
    deadline = as_deadline(time_limit)
    matrix, names = as_dense(X)
    return nullspace_check(matrix, names, *read_pool(support, k, names, matrix.shape[1]), deadline, tighten)


def nullspace_check(
    X: Floats, names: Names, pool: Indices, k: int, deadline: Deadline, tighten: bool
) -> Check:
    search = NullspaceSearch(X, pool, k, Fraction(1, 2), tighten)
    search.try_closed_forms(portion(deadline, 0.7))
    search.climb(portion(deadline, 0.3))
    search.flatten(portion(deadline, 0.5))
    search.branch(deadline)

    name = "restricted nullspace" + ("" if k == pool.size else f"({k})")
    evidence = _evidence(search, names)
    if search.verdict is Verdict.HOLDS:
        signals = "signal on this support" if k == pool.size else f"{k}-sparse signal"
        reason = f"ρ < 1/2, so basis pursuit recovers every {signals} from noiseless measurements."
    elif search.verdict is Verdict.FAILS:
        reason = (
            f"A null vector has at least half its ℓ1 norm on {listing(evidence.features or ())}, so basis "
            "pursuit cannot identify evidence.signal. Other signals there may still be recovered."
        )
    elif deadline.expired:
        reason = "The bounds on ρ still lie on both sides of 1/2. A longer time_limit tightens them."
    else:
        reason = "The bounds on ρ lie on both sides of 1/2: it is a near-tie, or X is too large to search."
    return Check(name, search.verdict, search.lower, search.upper, evidence, reason)


def _evidence(search: NullspaceSearch, names: Names) -> NullspaceEvidence:
    if (vector := search.vector) is None:
        return NullspaceEvidence(search.proof)
    support = heaviest(vector, search.pool, search.k)
    features = tuple(labels(names, support))
    if search.verdict is not Verdict.FAILS:
        return NullspaceEvidence(search.proof, vector, support, features)
    signal = np.zeros_like(vector)
    signal[support] = vector[support]
    return NullspaceEvidence(search.proof, vector, support, features, signal, signal - vector)
