"""The sorted-ℓ1 norm."""

from itertools import pairwise, product
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices, Mask
from hdcvx.base.conic import NamedConstraints
from hdcvx.base.errors import TooLargeError
from hdcvx.penalties.face import Face, Polyhedron
from hdcvx.penalties.norm import Norm

MOST_LP_ROWS = 300_000
_TIE = 8 * EPS  # magnitudes that were equal before one division and one multiplication


class SortedL1(Norm):
    """Σ sequence_i·|v|_(i), largest magnitude first.

    Its dual norm is the largest ratio of the partial sums of sorted |z| to the sequence's.
    """

    sequence: Floats
    takes_bounds = True

    def __init__(self, sequence: Floats) -> None:
        self.sequence, self._partial_sums = sequence, np.cumsum(sequence)

    def value(self, v: Floats) -> float:
        magnitudes = np.sort(np.abs(v[v != 0]))[::-1]
        return float(self.sequence[: magnitudes.size] @ magnitudes)

    def dual(self, z: Floats) -> float:
        z = np.abs(z)
        # An entry that is small against even the last rank weight can only lower a ratio of sums.
        z = np.sort(z[z > z.max() * self.sequence[-1] / self.sequence[0] * (1 - _TIE)])
        return float((np.cumsum(z[::-1]) / self._partial_sums[: z.size]).max(initial=0.0))

    def prox(self, v: Floats, threshold: float) -> Floats:
        from scipy.optimize import isotonic_regression

        order, pooled = np.argsort(-np.abs(v)), np.empty(v.size)
        pooled[order] = isotonic_regression(np.abs(v[order]) - threshold * self.sequence, increasing=False).x
        return np.copysign(pooled.clip(min=0.0), v)

    def prox_in_box(self, v: Floats, threshold: float, lower: Floats, upper: Floats) -> Floats:
        from hdcvx.penalties.sorted_l1_box import pool_within

        signs = np.sign(v.clip(lower, upper))
        least, most = np.where(signs > 0, [lower, upper], [-upper, -lower]).clip(min=0.0)
        order = np.flatnonzero(signs)
        order, magnitudes = order[np.argsort(-(signs * v)[order])], np.zeros(v.size)
        pool_within(signs * v, threshold * self.sequence, least, most, order, magnitudes)
        return signs * magnitudes

    def restrict(self, entries: Indices, size: int) -> "SortedL1":
        return SortedL1(self.sequence[: entries.size])

    def thresholds(self, v: Floats, z: Floats, level: float) -> float:
        """Zeros leave together: as many of the most correlated as gain most from the next rank weights."""
        ranks = level * self.sequence[np.count_nonzero(v) :]
        if not ranks.size:
            return 0.0
        waiting = np.sort(z[(v == 0) & (z > ranks[-1])])[::-1]
        gains = np.cumsum(waiting - ranks[: waiting.size])
        return ranks[gains.argmax()] if gains.max(initial=0.0) > 0 else ranks[0]

    def _ranked(self, v: Floats) -> tuple[Indices, Indices, Indices]:
        """The non-zeros by falling magnitude, the cluster of each, and where each cluster starts."""
        entries = np.flatnonzero(v)
        entries = entries[np.argsort(-np.abs(v[entries]), kind="stable")]
        ordered = np.abs(v[entries])
        is_first = -np.diff(ordered, prepend=np.inf) > _TIE * ordered
        return entries, np.cumsum(is_first) - 1, np.flatnonzero(is_first)

    def clusters(self, v: Floats) -> tuple[Indices, ...]:
        entries, groups, starts = self._ranked(v)
        entries = entries[np.lexsort((entries, groups))]
        return tuple(entries[start:stop] for start, stop in pairwise([*starts.tolist(), entries.size]))

    def face(self, v: Floats) -> Face:
        entries, groups, starts = self._ranked(v)
        return Face(
            entries, groups, np.sign(v[entries]), np.add.reduceat(self.sequence[: entries.size], starts)
        )

    def _budgets(self, v: Floats, z: Floats, outside: Mask) -> Floats:
        """The most that m outside entries of z may sum to, for each m.

        They share the rank weights that the non-zeros leave over with the zeros inside the support.
        """
        allowed, count = np.cumsum(self.sequence[np.count_nonzero(v) :]), np.count_nonzero(outside)
        budgets = allowed[:count].copy()
        for taken, used in enumerate(np.cumsum(np.sort(z[~outside & (v == 0)])[::-1]), start=1):
            np.minimum(budgets, allowed[taken : taken + count] - used, out=budgets)
        return budgets

    def margin(self, v: Floats, z: Floats, outside: Mask) -> float:
        sums, budgets = np.cumsum(np.sort(z[outside])[::-1]), self._budgets(v, z, outside)
        # Ranks of weight zero leave no room: there an entry of zero is a tie, and any other a violation.
        ratios = np.divide(sums, budgets, out=np.where(sums > 0, np.inf, 1.0), where=budgets > 0)
        return 1 - float(ratios.max(initial=0.0))

    def violators(self, v: Floats, z: Floats, outside: Mask) -> Mask:
        ranked = np.flatnonzero(outside)[np.argsort(-z[outside], kind="stable")]
        gains = np.cumsum(z[ranked]) - self._budgets(v, z, outside)
        count = gains.argmax() + 1 if gains.max(initial=0.0) > 0 else 0
        return np.bincount(ranked[:count], minlength=v.size) > 0

    def margin_cuts(self, v: Floats, z: Any, t: Any) -> list[Any]:
        """There is a limit on each partial sum of the zeros' |z|. Only the worst one is added."""
        import cvxpy as cp

        zeros, budgets, count = z[np.flatnonzero(v == 0)], np.cumsum(self.sequence[np.count_nonzero(v) :]), 1
        if t.value is not None:
            excess = np.cumsum(np.sort(np.abs(zeros.value))[::-1]) - (t.value + 1e-6) * budgets
            if excess.max() <= 0:
                return []
            count = int(excess.argmax()) + 1
        return [cp.sum_largest(cp.abs(zeros), count) <= t * budgets[count - 1]]

    def tangent_weights(self, v: Floats, z: Floats) -> Floats:
        ranks, zeros = np.abs(z), np.flatnonzero(v == 0)
        ranks[zeros[np.argsort(-ranks[zeros])]] = self.sequence[v.size - zeros.size :]
        return ranks

    def solution_set(self, v: Floats, z: Floats, errors: Floats) -> Polyhedron:
        """Magnitudes fall as |z| does, and can step down only after a partial sum that is tight."""
        from scipy.sparse import dok_array

        direction, z = np.copysign(1.0, np.where(v != 0, v, z)), np.abs(z)
        blocks, rank = [], 0
        for cluster in (*self.clusters(v), np.flatnonzero(v == 0)):
            cluster = cluster[np.argsort(-z[cluster], kind="stable")]
            tight = np.cumsum(z[cluster] + errors[cluster] - self.sequence[rank : rank + cluster.size]) >= 0
            tight[-1:] |= v[cluster[-1:]] != 0
            blocks += np.split(cluster, np.flatnonzero(tight) + 1)[:-1]
            rank += cluster.size
        either_sign = [block.size == 1 and z[block[0]] <= errors[block[0]] for block in blocks]
        tiers: list[list[int]] = []  # blocks of equal |z| may pass each other
        for group, block in enumerate(blocks):
            last, first = blocks[group - 1][-1], block[0]
            if not group or z[last] - z[first] > errors[last] + errors[first]:
                tiers.append([])
            tiers[-1].append(group)
        rows = [{group: 1.0} for group in range(len(blocks)) if not either_sign[group]]
        for higher, lower in pairwise(tiers):
            for a, b in product(higher, lower):
                rows += [{a: 1.0, b: sign} for sign in ((-1.0, 1.0) if either_sign[b] else (-1.0,))]
        walls = dok_array((len(rows), len(blocks)))
        for row, terms in enumerate(rows):
            walls[row, list(terms)] = list(terms.values())
        entries = np.concatenate([np.empty(0, np.intp), *blocks])
        groups = np.repeat(np.arange(len(blocks)), [block.size for block in blocks])
        face = Face(entries, groups, direction[entries], np.zeros(len(blocks)))
        return Polyhedron(face, walls.tocsr(), np.zeros(len(rows)))

    def cvxpy_share(self, size: int) -> float:
        ranks = self.sequence[:size]
        return ranks.size * (int(np.count_nonzero(np.diff(ranks))) + 1) / MOST_LP_ROWS

    def require_cvxpy_fits(self, size: int) -> None:
        if (rows := round(self.cvxpy_share(size) * MOST_LP_ROWS)) > MOST_LP_ROWS:
            raise TooLargeError(
                f"the SLOPE LP is too large: {size:,} features need {rows:,} rows, and the limit is "
                f"{MOST_LP_ROWS:,}. Use solver='native', a larger lam, or fewer distinct rank weights."
            )

    def cvxpy(self, v: Any) -> tuple[Any, NamedConstraints]:
        """The dual of the assignment problem that matches rank weights with magnitudes."""
        import cvxpy as cp
        from scipy import sparse

        self.require_cvxpy_fits(v.size)
        ranks, repeats = np.unique(self.sequence, return_counts=True)
        magnitude = cp.Variable(v.size, name="magnitude")
        feature_price = cp.Variable(v.size, name="feature_price")
        rank_price = cp.Variable(ranks.size, name="rank_price")
        # One row for each pair of a rank weight and a feature.
        feature, rank = sparse.eye_array(v.size), sparse.eye_array(ranks.size)
        prices = sparse.kron(np.ones((ranks.size, 1)), feature, format="csr") @ feature_price
        prices += sparse.kron(rank, np.ones((v.size, 1)), format="csr") @ rank_price
        constraints = {
            "positive_part": v <= magnitude,
            "negative_part": -v <= magnitude,
            "assignment": sparse.kron(ranks[:, None], feature, format="csr") @ magnitude <= prices,
            # Prices can all shift from ranks to features at no cost; this pins them down.
            "anchor": rank_price[0] == 0,
        }
        return cp.sum(feature_price) + repeats @ rank_price, constraints
