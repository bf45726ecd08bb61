"""Brackets ρ, the largest share of a null vector's ℓ1 norm on k features of a pool."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hdcvx.base import conic
from hdcvx.base.arrays import Floats, Indices, largest
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.verdict import Verdict
from hdcvx.recovery.conditions.basis import Basis
from hdcvx.recovery.conditions.null_vectors import (
    RowSpace,
    climb,
    exact_share,
    float_below,
    heaviest,
    verified,
)
from hdcvx.recovery.conditions.nullspace_proof import (
    Branch,
    BranchBounds,
    NullspaceProof,
    column_sums,
    flattened,
)
from hdcvx.recovery.conditions.rounding import column_norms

# Each limit keeps one step that cannot be interrupted to about a second. Past it, the step is left out.
PRODUCTS_PER_SECOND = 1e11  # more than a few cores manage
MOST_LEAKAGE_ENTRIES = 4_000_000
MOST_PROGRAM_ENTRIES = 400_000
FACTORING_WORK_PER_SECOND = 3e9
CLIMBS = 8
CLOSED = 1e-9


class NullspaceSearch:
    """Holds the best null vector and the best proof so far. Each method can only tighten them.

    Args:
        threshold: The condition holds if ρ is below this, and fails otherwise.
        tighten: Whether to go on once that is decided.
    """

    def __init__(self, X: Floats, pool: Indices, k: int, threshold: Fraction, tighten: bool) -> None:
        self.X, self.pool, self.k, self.threshold, self.tighten = X, pool, k, threshold, tighten
        self.lower, self.upper, self.refuted = 0.0, 1.0, False
        self.vector: Floats | None = None
        self.proof: NullspaceProof | None = None
        self._column_sums = np.zeros(X.shape[1])
        self._space: RowSpace | None = None

    @property
    def verdict(self) -> Verdict:
        if self.upper < self.threshold:
            return Verdict.HOLDS
        return Verdict.FAILS if self.refuted else Verdict.UNKNOWN

    @property
    def finished(self) -> bool:
        return self.verdict is not Verdict.UNKNOWN and (not self.tighten or self.upper - self.lower <= CLOSED)

    def offer(self, guess: Floats) -> None:
        """Keep a claimed null vector if it survives verification and beats the one held."""
        if not 0 < (total := np.abs(guess).sum()) < math.inf:
            return
        claimed = np.abs(guess[heaviest(guess, self.pool, self.k)]).sum() / total
        if claimed <= self.lower + (CLOSED / 10 if self.verdict is not Verdict.UNKNOWN else 0.0):
            return
        if (null := verified(self.X, guess)) is None:
            return
        support = heaviest(null.vector, self.pool, self.k)
        vector, share = null.vector, Fraction(null.share(support))
        if share < self.threshold <= share + 4 * null.error + CLOSED:
            vector, share = exact_share(self.X, vector, support) or (vector, share)
        # A vector that is null only to rounding yields to a proof about X exactly as given.
        if self.lower < share <= self.upper:
            self.vector, self.lower, self.refuted = vector, float_below(share), share >= self.threshold

    def try_closed_forms(self, deadline: Deadline) -> None:
        """The matrices H behind the known implications, which need no search."""
        if self.X.size * self.pool.size > PRODUCTS_PER_SECOND * (deadline.remaining + 0.5):
            return  # a bound on part of the columns proves nothing
        for H in self._closed_forms(deadline):
            self._offer_matrix(H, deadline)
            if self.finished or (deadline.expired and self.X.size > MOST_PROGRAM_ENTRIES):
                return

    def climb(self, deadline: Deadline) -> None:
        """Look for null vectors near the columns where the proof is weakest."""
        if self.finished or deadline.expired:
            return
        if (space := self._row_space(deadline)) is None or len(space.rows) == self.X.shape[1]:
            return
        starts = largest(self._column_sums, CLIMBS)
        enough = math.inf if self.tighten else float(self.threshold) + 0.02
        for start in starts[np.argsort(-self._column_sums[starts])]:
            if not self.finished:
                self.offer(climb(space.rows, start, self.pool, self.k, enough, deadline))
            if deadline.expired:
                return

    def flatten(self, deadline: Deadline) -> None:
        """Improve H."""
        if (space := self._space_for_proofs(deadline)) is None:
            return
        rows = space.rows
        start = rows[:, self.pool].T if self.proof is None else self.proof.H.T @ self.X @ rows.T
        goal = self.lower + CLOSED if self.tighten else 0.98 * float(self.threshold)
        H = space.mixing @ flattened(rows, start, self.pool, self.k, goal, deadline).T
        self._offer_matrix(H, Deadline())

    def branch(self, deadline: Deadline) -> None:
        """Fix one sign at a time, always in the branch with the highest bound, until that bound is met."""
        if (space := self._space_for_proofs(deadline)) is None or space.rows.size > MOST_PROGRAM_ENTRIES:
            return
        H = np.zeros((len(self.X), self.pool.size)) if self.proof is None else self.proof.H
        order = np.argsort(-BranchBounds(self.X, H, self.pool, self.k).leakage.max(axis=1))
        pool, H = self.pool[order], H[:, order]
        bounds, solve = BranchBounds(self.X, H, pool, self.k), _branch_program(space, deadline)
        ticket = itertools.count()
        heap: list[tuple[float, int, Branch, bool]] = []

        def push(branch: Branch, solved: bool) -> None:
            heapq.heappush(heap, (-bounds.of(branch), next(ticket), branch, solved))

        push(Branch((), np.zeros(len(self.X))), True)
        while not self.finished and not deadline.expired:
            _, _, branch, solved = heap[0]
            if solved and np.count_nonzero(branch.signs) == self.k:
                break
            heapq.heappop(heap)
            if solved:
                for child in _children(branch, H, self.k):
                    push(child, not any(child.signs))
            else:
                if answer := solve(bounds.target(branch.signs), bounds.open_part(branch.signs)):
                    self.offer(answer[0])
                    branch = min(branch, replace(branch, dual=answer[1]), key=bounds.of)
                push(branch, True)
            self.upper = min(self.upper, -heap[0][0])
        if -heap[0][0] <= self.upper * (1 + CLOSED):
            self.upper = min(-heap[0][0], 1.0)
            self.proof = NullspaceProof(pool, self.k, H, tuple(entry[2] for entry in heap))

    def can_factor(self, deadline: Deadline, times: int = 1) -> bool:
        """Whether so many factorisations of X can be expected to end soon after the deadline."""
        work = times * self.X.size * min(self.X.shape)
        return work <= FACTORING_WORK_PER_SECOND * (deadline.remaining + 0.5)

    def _row_space(self, deadline: Deadline) -> RowSpace | None:
        """Factored on first use, if there is time."""
        if self._space is None and self.can_factor(deadline):
            self._space = RowSpace.of(self.X)
        return self._space

    def _space_for_proofs(self, deadline: Deadline) -> RowSpace | None:
        """None if there is no need, time or room to improve the proof."""
        if self.finished or deadline.expired or self.pool.size * self.X.shape[1] > MOST_LEAKAGE_ENTRIES:
            return None
        space = self._row_space(deadline)
        return space if space is not None and space.rows.size else None

    def _closed_forms(self, deadline: Deadline) -> Iterator[Floats]:
        columns = self.X[:, self.pool]
        if self.k == self.pool.size and (basis := Basis.of(columns)) is not None:
            fits = np.abs(basis.pseudo_inverse @ self.X).sum(axis=0)
            fits[self.pool] = 0.0
            yield basis.pseudo_inverse.T / (1 + fits.max())  # mutual incoherence gives ρ ≤ α/(1 + α)
        lengths = column_norms(columns)
        lengths[lengths == 0] = 1.0
        matched = columns / lengths / lengths
        yield matched * (1 - 0.5 / self.k)  # unit columns with μ < 1/(2k − 1) give ρ < 1/2
        yield matched  # and ρ ≤ kμ
        if (space := self._row_space(deadline)) is not None:
            yield space.mixing @ space.rows[:, self.pool]  # full column rank gives ρ = 0

    def _offer_matrix(self, H: Floats, deadline: Deadline) -> None:
        sums = column_sums(self.X, H, self.pool, self.k, deadline)
        if self.proof is None or sums.max() < self._column_sums.max():
            self._column_sums, self.upper = sums, min(float(sums.max()), 1.0)
            self.proof = NullspaceProof(self.pool, self.k, H, (Branch((), np.zeros(len(H))),))


def _children(branch: Branch, H: Floats, k: int) -> Iterator[Branch]:
    """The next feature with each sign, or left out. Its column of H moves into ν, so no bound rises."""
    position = len(branch.signs)
    for sign in (1, -1) if any(branch.signs) else (1,):
        yield Branch((*branch.signs, sign), branch.dual + sign * H[:, position])
    if H.shape[1] - position > k - np.count_nonzero(branch.signs):
        yield Branch((*branch.signs, 0), branch.dual)


def _branch_program(
    space: RowSpace, deadline: Deadline
) -> Callable[[Floats, Floats], tuple[Floats, Floats] | None]:
    """The linear program of a branch, which gives a null vector and the best ν.

    Over Δ = p − q with p, q ≥ 0, XΔ = 0 and Σ(p + q) ≤ 1, it maximises s'Δ + c'(p + q), where c stands
    for the signs still open. Its dual is to minimise the largest entry of |s − X'ν| + c.
    """
    import cvxpy as cp

    d = space.rows.shape[1]
    with conic.LOCK:
        parts, gains = cp.Variable(2 * d, nonneg=True), cp.Parameter(2 * d)
        null = np.hstack([space.rows, -space.rows]) @ parts == 0
        problem = cp.Problem(cp.Minimize(-gains @ parts), [null, cp.sum(parts) <= 1])

    def solve(target: Floats, open_part: Floats) -> tuple[Floats, Floats] | None:
        gains.value = np.concatenate([open_part + target, open_part - target])
        if conic.run(problem, "HIGHS", deadline=deadline, options={"presolve": "off"}).status != "optimal":
            return None
        return parts.value[:d] - parts.value[d:], space.mixing @ null.dual_value

    return solve
