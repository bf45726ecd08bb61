"""Lower bounds on ‖XΔ‖²/n over a cone. Solvers only propose: each bound is computed from X and its proof."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base import conic
from hdcvx.base.arrays import Floats, Mask, norm
from hdcvx.base.deadline import Deadline
from hdcvx.recovery.conditions.null_vectors import MOST_GRAM_WORK, MOST_SVD_WORK, WIDEST_GRAM
from hdcvx.recovery.conditions.nullspace_search import MOST_PROGRAM_ENTRIES
from hdcvx.recovery.conditions.pairwise import measure
from hdcvx.recovery.conditions.rounding import least_eigenvalue, rounding
from hdcvx.recovery.conditions.support import eigenvalue_check

MOST_FEATURES_FOR_SDP = 60
MOST_FEATURES_FOR_FACES = 11
MOST_SIGNS = 24

Offer = Callable[[Floats], None]


@dataclass(frozen=True)
class Floor:
    """A lower bound, the name of the argument that gives it, and the object that the argument needs."""

    value: float = 0.0
    method: str = "none"
    proof: Any = None

    def __lt__(self, other: "Floor") -> bool:
        return self.value < other.value


def by_spectrum(X: Floats, offer: Offer) -> Floor:
    """The smallest eigenvalue of G bounds every direction."""
    n, d = X.shape
    if d > min(n, WIDEST_GRAM) or n * d * d > 4 * MOST_GRAM_WORK:
        return Floor()
    if n * d * d > MOST_SVD_WORK:
        gram = X.T @ X / n
        return Floor(least_eigenvalue(gram) - rounding(n) * float(np.trace(gram)), "smallest eigenvalue")
    check = eigenvalue_check(X, np.arange(d))
    offer(check.evidence.vector)
    return Floor(check.lower, "smallest eigenvalue")


def by_coherence(X: Floats, spread: float, deadline: Deadline) -> Floor:
    """The cone lemma, for vectors with ‖Δ‖₁² ≤ spread·‖Δ‖₂²."""
    # A few columns usually show that the bound is useless, which saves the pass over all pairs.
    for columns in (X[:, :64], X):
        found = measure(columns, None, deadline)
        loss = (min(spread, X.shape[1]) - 1) * found.off_diagonal
        if (value := found.shortest * (1 - rounding(0)) - loss * (1 + rounding(0))) <= 0:
            return Floor()
    return Floor(value, "coherence")


def by_sdp(X: Floats, spread: float, deadline: Deadline) -> Floor:
    """The best E in the bound λ_min(G − E) − spread·max |E|, for the same vectors. The proof is E."""
    n, d = X.shape
    if d > MOST_FEATURES_FOR_SDP or spread >= d or deadline.expired:
        return Floor()
    import cvxpy as cp

    gram = X.T @ X / n
    with conic.LOCK:
        floor, size, E = cp.Variable(), cp.Variable(), cp.Variable((d, d), symmetric=True)
        constraints = [gram - floor * np.eye(d) - E >> 0, cp.abs(E) <= size]
        problem = cp.Problem(cp.Maximize(floor - spread * size), constraints)
    options = {"eps_abs": 1e-6, "eps_rel": 1e-6, "max_iters": 1000}
    if not conic.run(problem, "SCS", deadline=deadline, options=options).has_point:
        return Floor()
    largest = float(np.abs(E.value).max())
    if not math.isfinite(largest):
        return Floor()
    error = d * rounding(n) * (gram.max() + spread * largest)
    return Floor(least_eigenvalue(gram - E.value) - spread * largest - error, "semidefinite program", E.value)


def orthant_bound(X: Floats, inside: Mask, c: float, signs: Floats, dual: Floats) -> float:
    """Bounds ‖XΔ‖/‖Δ_S‖₁ on one sign orthant of the cone, since ‖XΔ‖·‖u‖ ≥ u'XΔ for every u."""
    n = len(X)
    products, errors = dual @ X, rounding(n) * (np.abs(dual) @ np.abs(X))
    outside = (np.abs(products) + errors)[~inside].max(initial=0.0)
    margin = float((signs * products[inside] - errors[inside]).min() - c * outside * (1 + rounding(0)))
    return margin / norm(dual) * (1 - rounding(n)) if margin > 0 else 0.0


def by_orthants(X: Floats, inside: Mask, c: float, offer: Offer, deadline: Deadline) -> Floor:
    """The compatibility constant, by one quadratic program a sign orthant. The proof maps signs to u."""
    (n, d), k = X.shape, int(inside.sum())
    if k > MOST_SIGNS or min(n, d) * d > MOST_PROGRAM_ENTRIES or n * d * min(n, d) > 10 * MOST_SVD_WORK:
        return Floor()
    import cvxpy as cp

    basis, factor = np.linalg.qr(X)
    with conic.LOCK:
        delta, image, signs = cp.Variable(d), cp.Variable(len(factor)), cp.Parameter(k)
        on, link = cp.multiply(signs, delta[np.flatnonzero(inside)]), factor / math.sqrt(n) @ delta == image
        constraints = [link, on >= 0, cp.sum(on) == 1, cp.norm1(cp.multiply(~inside * 1.0, delta)) <= c]
        problem = cp.Problem(cp.Minimize(cp.norm2(image)), constraints)
    duals, lowest, pace = {}, math.inf, math.inf
    for done, rest in enumerate(itertools.product((1, -1), repeat=k - 1)):
        # Part of the orthants proves nothing, so give up once even the best pace would not finish in time.
        if deadline.expired or (done > 1 and pace * (2 ** (k - 1) - done) > deadline.remaining):
            return Floor()
        started = time.monotonic()
        signs.value = np.array((1, *rest), dtype=float)
        if not conic.run(problem, "CLARABEL", deadline=deadline).has_point:
            return Floor()
        pace = min(pace, time.monotonic() - started)
        offer(delta.value)
        duals[1, *rest] = basis @ link.dual_value
        lowest = min(lowest, orthant_bound(X, inside, c, signs.value, duals[1, *rest]))
        if not lowest:
            return Floor()
    return Floor(k * lowest**2 / n * (1 - rounding(0)), "one dual point for each sign orthant", duals)


def by_faces(X: Floats, inside: Mask, c: float, offer: Offer, deadline: Deadline) -> Floor:
    """The restricted eigenvalue, by enumeration.

    A minimiser lies inside some face of the cone, so it is the lowest eigenvector of G on that face's
    span. A face is left out if that eigenvector is clearly outside the cone. So is one whose lowest
    two eigenvalues nearly tie: their plane leads to a smaller face, at a cost of their difference.
    """
    n, d = X.shape
    if d > MOST_FEATURES_FOR_FACES:
        return Floor()
    gram = X.T @ X / n
    scale = float(np.trace(gram))
    error = rounding(n + 32 * d) * 4 * scale
    costs = np.where(inside, -c, 1.0)
    lowest, tied = math.inf, math.inf
    for size in range(1, d + 1):
        patterns = np.array([(1, *rest) for rest in itertools.product((1, -1), repeat=size - 1)])
        for face in map(list, itertools.combinations(range(d), size)):
            if deadline.expired:
                return Floor()
            if not inside[face].any():
                continue
            normals = patterns * costs[face] if not inside[face].all() else patterns[:0]
            values, vectors = np.linalg.eigh(_on_hyperplanes(gram[np.ix_(face, face)], normals, 2 * scale))
            gaps = values[:, 1] - values[:, 0] if size > 1 else np.full(1, np.inf)
            simple = gaps > 1e-8 * scale
            excess = np.abs(vectors[:, :, 0]) @ costs[face]
            counted = simple & (excess <= 2 * norm(costs) * error / np.maximum(gaps, error))
            tied = min(tied, values[~simple, 0].min(initial=math.inf))
            for row in np.flatnonzero(counted & (values[:, 0] < lowest + error)):
                lowest, vector = min(lowest, values[row, 0]), np.zeros(d)
                vector[face] = vectors[row, :, 0]
                offer(vector)
    value = min(lowest, max(tied, lowest - d * 1e-8 * scale)) - error
    return Floor(float(value), "enumeration of the cone's faces") if math.isfinite(lowest) else Floor()


def _on_hyperplanes(block: Floats, normals: Floats, ceiling: float) -> Floats:
    """The block, then its restriction to each hyperplane, whose normal gets the eigenvalue `ceiling`."""
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    across = normals[:, :, None] * normals[:, None, :]
    along = np.eye(len(block)) - across
    return np.concatenate([block[None], along @ block @ along + ceiling * across])
