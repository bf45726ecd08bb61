"""The standard errors and degrees of freedom of z'y, when noise is unequal, skewed or shared within groups.

A finding must pass two t tests, because each fails where the other holds:

- One pools the noise of all rows. It fails if the rows that carry z are noisier than the rest, or are few
  and hold an outlier.
- One uses the jackknife's variance, less what that would overstate if the noise were equal, with about as
  many degrees of freedom as rows or groups carry z (Satterthwaite's rule). It fails if those agree by
  chance, as when no carrier of a rare feature has a rare outcome.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import Floats, Indices, norm
from hdcvx.base.limits import require_dense
from hdcvx.data.design import Rows
from hdcvx.data.evidence import carrier_freedom

EXACT = 1e-12  # a residual this short, of a target of norm near 1, is rounding
_FITTED = 1e-6  # one less the leverage, below which a residual says nothing of its own noise


@dataclass(frozen=True)
class Sampling:
    """What is known of how the rows were drawn.

    Attributes:
        rows: Their weights and counts.
        groups: Each row's group, numbered from zero, or None if all observations are independent.
        robust: False if the noise is known to be independent and of one variance.
        sigma: Its standard deviation in the solvers' units, if that is known too.
    """

    rows: Rows
    groups: Indices | None
    robust: bool
    sigma: float | None

    @property
    def assumption(self) -> str:
        if not self.robust:
            return "independent noise of one variance"
        return "independent rows" if self.groups is None else f"{self.units:,.0f} independent groups"

    @cached_property
    def size(self) -> float:
        return float(self.rows.counts.sum())

    @cached_property
    def members(self) -> Any:
        """The sparse matrix that sums rows by group."""
        assert self.groups is not None
        return sparse.csr_array((np.ones(self.groups.size), (self.groups, np.arange(self.groups.size))))

    @cached_property
    def shares(self) -> Floats:
        """Each group's share of the weight."""
        return self.members @ self.rows.shares

    @cached_property
    def units(self) -> float:
        """The number of independent units."""
        return self.size if self.groups is None else float(np.count_nonzero(self.shares))

    def sum_of_squares(self, terms: Floats) -> Floats:
        """For each column of terms, the sum over independent units of their squared total."""
        if self.groups is None:
            return (1 / self.rows.copies) @ terms**2
        return ((self.members @ terms) ** 2).sum(axis=0)

    def units_spent(self, directions: Floats) -> Floats:
        """How much of one unit's degree of freedom goes to fitting each direction of norm 1."""
        if self.groups is None:
            return np.ones(directions.shape[1])
        totals = self.members @ (directions * self.rows.roots[:, None])
        return (1 / np.where(self.shares > 0, self.shares, np.inf)) @ totals**2


class Noise:
    """The noise as the residual of a least-squares fit shows it.

    Attributes:
        sigma: The pooled noise level, in the solvers' units.
    """

    def __init__(self, sampling: Sampling, residual: Floats, rank: int, basis: Iterable[Floats]) -> None:
        """`basis` gives the fit's `rank` orthonormal directions, besides the intercept's, some at a time."""
        self._sampling, self._residual = sampling, residual
        self._freedom = math.inf if sampling.sigma else sampling.size - rank - sampling.rows.centred
        if not sampling.sigma and (self._freedom < 1 or norm(residual) < EXACT):
            raise ValueError(
                "y is fitted exactly, so the noise cannot be estimated. Pass sigma, or more rows."
            )
        self.sigma = sampling.sigma or norm(residual) * (sampling.size / self._freedom) ** 0.5
        self._variance = self.sigma**2 / sampling.size
        if sampling.robust and sampling.groups is None:
            self._fit_rows(basis)
        elif sampling.robust:
            require_dense((residual.size, rank), "the variance by groups", "Use fewer columns.")
            self._fit_groups(np.column_stack([sampling.rows.roots * sampling.rows.centred, *basis]))

    def _fit_rows(self, basis: Iterable[Floats]) -> None:
        rows, copies = self._sampling.rows, self._sampling.rows.copies
        leverages = rows.shares * rows.centred + sum(np.einsum("ij,ij->i", part, part) for part in basis)
        left = 1 - leverages / copies
        inflation = 1 / np.where(left > _FITTED, left, np.inf)
        squares = self._residual**2 / copies * inflation
        self._excess = (squares - self._variance) * inflation
        self._pooled = self._by_weight(squares)

    def _fit_groups(self, basis: Floats) -> None:
        sampling, residual = self._sampling, self._residual
        self._directions, leverages = _directions_by_group(sampling.members, basis)
        self._inflation = 1 / np.where(1 - leverages > _FITTED, 1 - leverages, np.inf) - 1
        self._left_out = residual + self._directions.T @ (self._inflation * (self._directions @ residual))
        self._shared, own, doubt = self._components(basis)
        self._most_shared = self._shared + 2 * doubt
        self._pooled = self._by_weight(residual**2 / sampling.rows.copies * sampling.size / self._freedom)
        self._pooled *= own / self._variance

    def _components(self, basis: Floats) -> tuple[float, float, float]:
        """The variance that a group shares, a row's own, and the standard error of the first.

        They match two sums of squares to their expectations after the fit: the residuals', and that of the
        groups' mean residuals. Means count about evenly, since the fit absorbs that of a dominant group.
        """
        sampling, rows = self._sampling, self._sampling.rows
        shares = np.where(sampling.shares > 0, sampling.shares, np.inf)
        weights = (sampling.shares - sampling.members @ (rows.shares**2 / rows.copies) / shares) / shares
        totals = sampling.members @ (basis * rows.roots[:, None])
        left = sampling.shares - (totals**2).sum(axis=1)
        # What a unit of each variance adds to the expected square of each group's mean residual.
        by_own, spilt = left / shares**2, ((totals @ (totals.T @ totals)) * totals).sum(axis=1)
        by_shared = (sampling.shares * (2 * left - sampling.shares) + spilt) / shares**2
        means, taken = sampling.members @ (self._residual * rows.roots) / shares, left.sum() / self._freedom
        slope = weights @ (by_shared - taken * by_own)
        if slope < _FITTED:  # the groups are single rows, or the fit absorbs every mean
            return 0.0, self._variance, self.sigma**2 * (weights.max() > _FITTED)
        shared = max(weights @ (means**2 - self._variance * by_own) / slope, 0.0)
        own = max(self._variance - taken * shared, _FITTED * self._variance)
        return shared, own, 2**0.5 * norm(weights * (own * by_own + shared * by_shared)) / slope

    def _by_weight(self, squares: Floats) -> Floats:
        """Each weighted row's variance: constant for inverse variances, and as the weight for a survey's."""
        rows = self._sampling.rows
        spread = rows.shares / rows.copies * self._sampling.size - 1
        size = float(rows.counts @ spread**2)
        slope = np.clip(rows.counts @ (spread * squares) / size, 0, self._variance) if size > EXACT else 0.0
        return self._variance + slope * spread

    def errors(self, scores: Floats) -> tuple[Floats, Floats]:
        """The standard error of each column's product with y, and its degrees of freedom: a row a test."""
        sampling, squares = self._sampling, scores**2
        equal = self._variance * squares.sum(axis=0)
        if not sampling.robust:
            return equal**0.5, np.full(equal.size, self._freedom)
        pooled = self._pooled @ squares
        if sampling.groups is None:
            jackknife = equal + self._excess @ squares
            concentration = (self._pooled**2 / sampling.rows.copies) @ (squares / pooled) ** 2
        else:
            jackknife = sampling.sum_of_squares(scores * self._left_out[:, None])
            jackknife -= self._variance * (self._inflation @ (self._directions @ scores) ** 2)
            totals = (sampling.members @ (scores * sampling.rows.roots[:, None])) ** 2
            pooled += self._shared * totals.sum(axis=0)
            # A covariance too small to detect in small groups can still make a large one the only carrier.
            parts = self._most_shared * totals + sampling.members @ (squares * self._pooled[:, None])
            concentration = ((parts / parts.sum(axis=0)) ** 2).sum(axis=0)
        degrees = carrier_freedom(np.minimum(concentration, 0.5), sampling.size, self._freedom)
        # Tied responses, such as three carriers who all have the outcome, leave the jackknife near zero.
        variances = np.stack([pooled, np.maximum(jackknife, pooled / 2)])
        freedom = np.full(pooled.size, min(self._freedom, sampling.units - 1)), np.maximum(degrees, 1.0)
        return variances**0.5, np.stack(freedom)

    def skewness(self, scores: Floats) -> Floats:
        """That of each column's product with y, between −1 and 1.

        A few carriers mislead just when they miss the noise's long tail, and then understate its
        skewness too. So theirs is doubled, and that of all rows is used if it is larger.
        """
        if not self._sampling.robust:
            return np.zeros(scores.shape[1])
        roots, squares = self._sampling.rows.copies**0.5, scores**2
        sizes, standard = squares.sum(axis=0), self._residual / roots / norm(self._residual)
        overall = roots**2 @ standard**3 * self._sampling.size**0.5
        second, third = np.stack([standard**2, standard**3]) @ squares / sizes
        carriers = 2 * third / np.maximum(second, EXACT**2) ** 1.5
        noise = np.where(np.abs(carriers) > abs(overall), carriers, overall)
        return np.clip(noise * ((1 / roots) @ (squares * scores)) / sizes**1.5, -1, 1)


def _directions_by_group(members: Any, basis: Floats) -> tuple[Any, Floats]:
    """The eigenvectors of each group's block of the hat matrix, as sparse rows, and their eigenvalues."""
    sizes, blocks, leverages = np.diff(members.indptr), [], []
    for size in np.unique(sizes):
        rows = members.indices[members.indptr[:-1][sizes == size, None] + np.arange(size)]
        vectors, values, _ = np.linalg.svd(basis[rows], full_matrices=False)
        entries = vectors.transpose(0, 2, 1).ravel(), rows.repeat(values.shape[1], axis=0).ravel()
        blocks.append(
            sparse.csr_array((*entries, size * np.arange(values.size + 1)), (values.size, len(basis)))
        )
        leverages.append(values.ravel() ** 2)
    return sparse.vstack(blocks, format="csr"), np.concatenate(leverages)
