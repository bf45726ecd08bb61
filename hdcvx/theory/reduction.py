"""The design that the theorems speak of: no intercept, and every feature penalised alike."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.data.dataset import read_dataset
from hdcvx.data.features import PerFeature, feature_indices, per_feature
from hdcvx.data.inputs import as_dense, as_matrix
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.data.per_row import PLAIN
from hdcvx.recovery.conditions.overview import centred
from hdcvx.recovery.conditions.rounding import column_norms, column_units


@dataclass(frozen=True)
class Extent:
    """All that the tuning rules need of a design: its shape, and C, the largest ‖X_j‖/√n."""

    n: int
    d: int
    longest: float

    def __post_init__(self) -> None:
        if not self.longest:
            raise ValueError("X has no penalised column that varies, so there is nothing to tune or bound.")

    @classmethod
    def of(cls, X: Any, fit_intercept: bool, standardize: bool) -> "Extent":
        """Read as a fit reads it, so a sparse matrix or an operator is never made dense."""
        n, d = as_matrix(X)[0].shape
        longest = float(read_dataset(X, np.zeros(n), PLAIN, fit_intercept).units.spreads.max())
        return cls(n, d, float(longest > 0) if standardize else longest)


@dataclass(frozen=True)
class Reduced:
    """The penalised columns, with the unpenalised ones projected out, each divided by its `scales` entry.

    Attributes:
        X: That matrix. Its coefficients are the user's times `scales`.
        scales: The weight of each penalised feature, times its spread when standardising.
        penalised: Their positions in the user's design.
        names: The user's feature names.
        width: The user's number of features.
    """

    X: Floats
    scales: Floats
    penalised: Indices
    names: Names
    width: int

    @property
    def extent(self) -> Extent:
        n, d = self.X.shape
        return Extent(n, d, float(column_norms(self.X).max()) / math.sqrt(n))

    def positions(self, support: Any) -> Indices:
        """The penalised features of a user's support, as columns of the reduced design."""
        inside = np.isin(self.penalised, feature_indices(support, self.names, self.width, "support"))
        if not inside.any():
            raise ValueError("support has no penalised feature, but the theorem needs at least one.")
        return np.flatnonzero(inside)


def reduced(
    X: Any, fit_intercept: bool, standardize: bool = False, weights: PerFeature | None = None, free: Any = ()
) -> Reduced:
    X, names = as_dense(X)
    n, d = X.shape
    X = centred(X) if fit_intercept else X
    scales = per_feature(weights, 1.0, names, d, "weights").copy()
    scales[feature_indices(free, names, d, "include")] = 0.0
    if standardize:
        spreads = column_norms(X) / math.sqrt(n)
        scales *= np.where(spreads > 0, spreads, 1.0)
    penalised, unpenalised = np.flatnonzero((scales > 0) & np.isfinite(scales)), X[:, scales == 0]
    if not penalised.size:
        raise ValueError("weights leave no feature penalised, but the theorem needs at least one.")
    X = X[:, penalised] / scales[penalised]
    if unpenalised.size:
        basis = ColumnSpace(unpenalised / column_units(unpenalised)).basis
        before = column_norms(X)
        X -= basis @ (basis.T @ X)
        X[:, column_norms(X) < 1e-13 * before] = 0.0  # in their span, but for rounding
    return Reduced(X, scales[penalised], penalised, names, d)
