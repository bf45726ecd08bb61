"""Allowances for rounding, and changes of unit that commit none."""

import math
import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from hdcvx.base.arrays import EPS, Floats


def rounding(terms: int) -> float:
    """Twice the classical bound on the relative error of a sum of products, which covers its own rounding."""
    return (terms + 4) * EPS


def power_of_two(magnitudes: Any) -> Floats:
    """The power of two at or just below each magnitude, and 1 for zero. Dividing by it is exact."""
    return np.where(magnitudes > 0, np.ldexp(1.0, np.frexp(magnitudes)[1] - 1), 1.0)


def largest_entries(X: Any) -> Floats:
    """The largest magnitude in each column of a dense or sparse matrix."""
    if sp.issparse(X):
        return abs(X).max(axis=0).toarray().ravel()
    return np.maximum(X.max(axis=0), -X.min(axis=0))


def column_units(X: Any) -> Floats:
    return power_of_two(largest_entries(X))


def column_norms(X: Any) -> Floats:
    """Euclidean norms that neither overflow nor underflow in the squares."""
    units = column_units(X)
    if sp.issparse(X):
        scaled = X @ sp.diags_array(1 / units)
        return np.sqrt(np.asarray(scaled.multiply(scaled).sum(axis=0)).ravel()) * units
    if units.min(initial=1.0) > 1e-100 and units.max(initial=1.0) < 1e100:  # which spares a copy of X
        return np.sqrt(np.einsum("ij,ij->j", X, X))
    scaled = X / units
    return np.sqrt(np.einsum("ij,ij->j", scaled, scaled)) * units


def in_squared_units(lower: float, upper: float, unit: float) -> tuple[float, float]:
    """Non-negative bounds times unit², rounded outwards where that leaves the range of floats."""
    lower, upper = float(lower) * unit * unit, float(upper) * unit * unit
    smallest = sys.float_info.min
    return (0.0 if lower < smallest else min(lower, sys.float_info.max)), max(upper, smallest)


def least_eigenvalue(matrix: Floats) -> float:
    """A lower bound on the spectrum of a symmetric matrix, given that LAPACK is backward stable."""
    values = np.linalg.eigvalsh(matrix)
    return float(values[0] - rounding(4 * len(values)) * max(-values[0], values[-1]))


def above(value: float) -> float:
    return math.nextafter(value, math.inf)


def below(value: float) -> float:
    return math.nextafter(value, -math.inf)
