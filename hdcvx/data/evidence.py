"""Whether a feature's link with y would stand out from noise that is unequal, skewed or heavy-tailed.

A correlation is judged against the normal curve only if many rows carry it. One outlier in the only row of
a rare feature gives a large one by chance. So the rules that choose a level also ask for a t test, with
the jackknife's variance and about as many degrees of freedom as rows carry the feature.
"""

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices, Mask
from hdcvx.data.dataset import Dataset
from hdcvx.data.least_squares import ColumnSpace

FAILURE_PROBABILITY = 0.05
_CLIP = 2.5  # standard deviations of a column
_TINY = 1e-12


def carrier_freedom(concentration: Floats, size: float, residual_freedom: float) -> Floats:
    """With k equal carriers the concentration is 1/k, and there are about k − 1 degrees of freedom."""
    return 1 / (1 / residual_freedom + (concentration - 1 / size) / (1 - concentration))


class Evidence:
    """Tests of one more feature at a time, beside least squares on the `given` ones.

    Attributes:
        residual: What the given features leave of the target.
    """

    def __init__(self, data: Dataset, given: Indices) -> None:
        self._design, rows = data.design, data.design.rows
        basis = ColumnSpace(data.design.columns(given)).basis
        self._basis = np.column_stack([rows.roots, basis]) if rows.centred else basis
        self._size, self._per_copy = max(float(rows.copies @ (rows.counts > 0)), 2.0), 1 / rows.copies
        self._leverages = np.einsum("ij,ij->i", self._basis, self._basis)
        self.residual = self._apart(data.target)

    def _apart(self, vectors: Floats) -> Floats:
        return vectors - vectors @ self._basis @ self._basis.T

    def too_rare(self, features: Indices, correlations: Floats, probability: float) -> Mask:
        """Which sparse columns have too few entries to pass at these correlations. None is made dense."""
        from scipy.special import stdtrit

        entries = np.diff(self._design.sparse_columns(features).starts)  # type: ignore[attr-defined]
        needed = stdtrit(entries / self._per_copy.min(), probability / 2) ** 2
        return 2 * self._size * correlations**2 < needed * (1 - correlations**2)

    def strengths(self, features: Indices, probability: float) -> Floats:
        """Each feature's |t|, over the value that chance exceeds with this probability."""
        from scipy.special import stdtrit

        size, per_copy = self._size, self._per_copy
        columns = self._apart(self._design.columns(features).T)
        # Any function of a column can test it. A clipped one spreads a heavy tail's evidence over many rows.
        limits = _CLIP * np.linalg.norm(columns, axis=1, keepdims=True) / np.sqrt(size * per_copy)
        scores = self._apart(columns.clip(-limits, limits))
        scores /= np.maximum(np.einsum("ij,ij->i", scores, columns), _TINY**2)[:, None]
        estimates, squares = scores @ self.residual, scores**2
        errors = (self.residual - estimates[:, None] * columns) ** 2
        left = np.maximum(1 - (self._leverages + scores * columns) * per_copy, _TINY)
        lengths, freedom = squares.sum(axis=1) + EPS, max(size - self._basis.shape[1] - 1, 1.0)
        # Tied responses, such as three carriers who all have the outcome, leave the jackknife near zero.
        pooled = lengths * (errors.sum(axis=1) + _TINY**2) / freedom
        variances = np.maximum((squares * errors / left**2) @ per_copy, pooled / 2)
        concentration = ((squares**2 @ per_copy) / lengths**2).clip(1 / size, 0.8)
        degrees = carrier_freedom(concentration, size, freedom)
        return np.abs(estimates) / np.sqrt(variances) / -stdtrit(degrees, probability / 2)
