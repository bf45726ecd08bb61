"""The sorted-ℓ1 norm."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices
from hdcvx.base.errors import TooLargeError
from hdcvx.penalties.penalty import Face, NamedConstraints, Penalty

MOST_LP_ROWS = 300_000
_TIE = 8 * EPS  # magnitudes that were equal before one division and one multiplication


class SortedL1(Penalty):
    """level·Σ sequence_i·|weights·x|_(i), over the penalised features, largest magnitude first.

    Its dual norm is the largest ratio of partial sums of sorted |correlation|/weights to the sequence's.
    """

    def __init__(self, level: float, weights: Floats, sequence: Floats) -> None:
        super().__init__(level, weights)
        self.sequence = sequence
        self.partial_sums = np.cumsum(sequence)

    def value(self, x: Floats) -> float:
        magnitudes = self.weights * np.abs(x)
        magnitudes = np.sort(magnitudes[magnitudes > 0])[::-1]
        return self.level * float(self.sequence[: magnitudes.size] @ magnitudes)

    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        if not self.sequence.size:
            return 0.0
        ratios = self._ratios(correlation, slack)
        # An entry that is small against even the last rank weight can only lower a ratio of sums.
        ratios = np.sort(ratios[ratios > ratios.max() * self.sequence[-1] / self.sequence[0] * (1 - _TIE)])
        return float((np.cumsum(ratios[::-1]) / self.partial_sums[: ratios.size]).max(initial=0.0))

    def violations(self, x: Floats, correlation: Floats) -> Floats:
        """Zeros leave together: as many of the most correlated as gain most from the next rank weights."""
        ratios = self._ratios(correlation)
        ranks = self.level * self.sequence[np.count_nonzero(self.weights * x) :]
        cut = 0.0
        if ranks.size:
            waiting = np.sort(ratios[(x == 0) & (ratios > ranks[-1])])[::-1]
            gains = np.cumsum(waiting - ranks[: waiting.size])
            cut = ranks[gains.argmax()] if gains.max(initial=0.0) > 0 else ranks[0]
        return np.abs(correlation) - cut * self.weights

    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        from scipy.optimize import isotonic_regression

        moved = x + step * correlation
        penalised = np.flatnonzero(self.weights)
        if penalised.size:
            weights = self.weights[penalised]
            step *= weights.min() ** 2
            scaled = weights * x[penalised] + step * correlation[penalised] / weights
            order = np.argsort(-np.abs(scaled))
            shrunk = np.abs(scaled[order]) - step * self.level * self.sequence
            pooled = np.maximum(isotonic_regression(shrunk, increasing=False).x, 0.0)
            moved[penalised[order]] = np.copysign(pooled, scaled[order]) / weights[order]
        return moved

    def _ranked(self, x: Floats) -> tuple[Indices, Indices]:
        """The penalised non-zeros by falling magnitude, and where each cluster starts among them."""
        magnitudes = self.weights * np.abs(x)
        features = np.flatnonzero(magnitudes)
        features = features[np.argsort(-magnitudes[features], kind="stable")]
        ordered = magnitudes[features]
        return features, np.flatnonzero(-np.diff(ordered, prepend=np.inf) > _TIE * ordered)

    def clusters(self, x: Floats) -> tuple[Indices, ...]:
        features, starts = self._ranked(x)
        groups = np.repeat(np.arange(starts.size), np.diff(starts, append=features.size))
        features = features[np.lexsort((features, groups))]
        return tuple(features[start:stop] for start, stop in pairwise([*starts.tolist(), features.size]))

    def face(self, x: Floats) -> Face:
        free = self.unpenalised(x)
        features, starts = self._ranked(x if self.level else np.zeros_like(x))
        groups = np.repeat(np.arange(starts.size), np.diff(starts, append=features.size))
        # A cluster is measured by its lightest member, which keeps its column's norm near 1.
        lightest = np.minimum.reduceat(self.weights[features], starts)
        loadings = np.sign(x[features]) * lightest[groups] / self.weights[features]
        slope = self.level * lightest * np.add.reduceat(self.sequence[: features.size], starts)
        return Face(
            np.concatenate([features, free]),
            np.concatenate([groups, starts.size + np.arange(free.size)]),
            np.concatenate([loadings, np.ones(free.size)]),
            np.concatenate([slope, np.zeros(free.size)]),
        )

    def restrict(self, features: Indices) -> Self:
        weights = self.weights[features]
        return type(self)(self.level, weights, self.sequence[: np.count_nonzero(weights)])

    def lp_rows(self, features: int) -> int:
        """The size of the LP form on this many penalised features."""
        ranks = self.sequence[:features]
        return ranks.size * (int(np.count_nonzero(np.diff(ranks))) + 1)

    def require_lp_fits(self, features: int) -> None:
        if (rows := self.lp_rows(features)) > MOST_LP_ROWS:
            raise TooLargeError(
                f"the SLOPE LP is too large: {features:,} features need {rows:,} rows, and the limit is "
                f"{MOST_LP_ROWS:,}. Use solver='native', a larger lam, or fewer distinct rank weights."
            )

    def cvxpy(self, x: Any) -> tuple[Any, NamedConstraints]:
        """The dual of the assignment problem that matches rank weights with magnitudes."""
        import cvxpy as cp
        from scipy import sparse

        penalised = np.flatnonzero(self.level * self.weights)
        if not penalised.size:
            return cp.Constant(0.0), {}
        self.require_lp_fits(penalised.size)
        ranks, repeats = np.unique(self.sequence, return_counts=True)
        weighted = cp.multiply(self.weights[penalised], x[penalised])
        magnitude = cp.Variable(penalised.size, name="magnitude")
        feature_price = cp.Variable(penalised.size, name="feature_price")
        rank_price = cp.Variable(ranks.size, name="rank_price")
        # One row for each pair of a rank weight and a feature.
        feature, rank = sparse.eye_array(penalised.size), sparse.eye_array(ranks.size)
        prices = sparse.kron(np.ones((ranks.size, 1)), feature, format="csr") @ feature_price
        prices += sparse.kron(rank, np.ones((penalised.size, 1)), format="csr") @ rank_price
        constraints = {
            "positive_part": weighted <= magnitude,
            "negative_part": -weighted <= magnitude,
            "assignment": sparse.kron(ranks[:, None], feature, format="csr") @ magnitude <= prices,
            # Prices can all shift from ranks to features at no cost; this pins them down.
            "anchor": rank_price[0] == 0,
        }
        return self.level * (cp.sum(feature_price) + repeats @ rank_price), constraints
