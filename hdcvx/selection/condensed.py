"""Training sets of a tall design as d + 1 equivalent rows, from one Gram matrix that all folds share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.limits import MOST_DENSE_ENTRIES
from hdcvx.data.dataset import Dataset, read_dataset
from hdcvx.data.factorisations import cholesky
from hdcvx.data.per_row import PLAIN
from hdcvx.data.units import Units

_LEAST_ROWS_PER_COLUMN = 3
_LEAST_WORK = 1e7  # in the Gram matrix, below which there is nothing to save
_LEAST_PIVOT = 1e-2  # of a column's norm: the subtraction and the factor then cost at most four digits


@dataclass(frozen=True)
class Condenser:
    """A radial loss depends on the rows only through their Gram matrix, whose factor can replace them.

    Attributes:
        columns: The roots of the sample weights, the scaled design, and the target, side by side.
        gram: Their Gram matrix.
        means: What was subtracted from each column of X, and from y.
    """

    columns: Floats
    gram: Floats
    means: Floats
    units: Units
    centred: bool

    @classmethod
    def of(cls, data: Dataset) -> "Condenser | None":
        """A condenser for this data, if it would pay."""
        design, (n, d) = data.design, data.design.shape
        if n < _LEAST_ROWS_PER_COLUMN * d or n * d * d < _LEAST_WORK or n * d > MOST_DENSE_ENTRIES:
            return None
        columns = np.empty((n, d + 2), order="F")
        columns[:, 0], columns[:, -1] = design.rows.roots, data.target
        for features in design.chunks(np.arange(d)):
            columns[:, features + 1] = design.columns(features)
        means = np.append(design.shifts + design.offsets, data.y_mean)
        return cls(columns, columns.T @ columns, means, data.units, design.rows.centred)

    def condense(self, rows: Indices) -> "Condensed | None":
        """These rows, unless they are too few, repeated, or too nearly dependent to keep their digits."""
        counts = np.bincount(rows, minlength=len(self.columns))
        if counts.max() > 1 or 2 * rows.size < counts.size:
            return None
        others = self.columns.T.take(np.flatnonzero(counts == 0), axis=1)
        gram = self.gram - others @ others.T
        share, sums = gram[0, 0], gram[0, 1:] * self.centred
        if share < _LEAST_PIVOT:
            return None
        factor = cholesky(gram[1:, 1:] - np.outer(sums / share, sums))
        if factor is None or factor.diagonal().min() < _LEAST_PIVOT:
            return None
        scales = np.append(1 / self.units.factors, self.units.response)
        factor *= scales * (len(factor) / share) ** 0.5
        data = read_dataset(factor[:, :-1], factor[:, -1], PLAIN, fit_intercept=False)
        data = replace(data, units=replace(data.units, names=self.units.names))
        return Condensed(data, self.means + scales * sums / share)


@dataclass(frozen=True)
class Condensed:
    """Rows that are already centred, and the means of X's columns and of y that were taken from them."""

    data: Dataset
    means: Floats

    def intercepts(self, coefs: Any) -> Floats:
        return self.means[-1] - coefs @ self.means[:-1]
