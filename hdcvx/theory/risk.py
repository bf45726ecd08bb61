"""How wrong a fit's predictions are, when the true coefficients are known."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.data.arguments import as_number
from hdcvx.data.inputs import as_dense, as_vector
from hdcvx.recovery.conditions.arguments import read_design


def fixed_design_risk(X: Any, coef: Any, true_coef: Any, *, intercept_error: float = 0.0) -> float:
    """The mean squared error on the observed rows, ‖XΔ + b‖²/n, with Δ = coef − true_coef.

    It is an average over rows, not an expectation: it is random through the noise behind `coef`.
    `intercept_error` is b, the fitted intercept minus the true one.
    """
    matrix, _ = read_design(X)
    errors = matrix @ _difference(coef, true_coef, matrix.shape[1])
    return float(np.mean((errors + as_number(intercept_error, "intercept_error", signed=True)) ** 2))


def random_design_risk(
    covariance: Any, coef: Any, true_coef: Any, *, mean: Any = None, intercept_error: float = 0.0
) -> float:
    """The expected squared error at a fresh row, Δ'ΣΔ + (mean'Δ + b)², without that row's own noise.

    Args:
        covariance: Σ, the covariance of a row.
        coef: The fitted coefficients.
        true_coef: The true ones.
        mean: The mean of a row, if it is not zero.
        intercept_error: b, the fitted intercept minus the true one.
    """
    matrix, _ = as_dense(covariance, "covariance")
    d = len(matrix)
    if matrix.shape != (d, d) or np.abs(matrix - matrix.T).max() > 1e-8 * np.abs(matrix).max():
        raise ValueError(
            f"covariance must be a symmetric square matrix, but this one of shape {matrix.shape} is not."
        )
    delta = _difference(coef, true_coef, d)
    variance = float(delta @ matrix @ delta)
    if variance < -1e-10 * (np.abs(delta) @ np.abs(matrix) @ np.abs(delta)):
        raise ValueError("covariance must be positive semidefinite, but gives the error a negative variance.")
    bias = as_number(intercept_error, "intercept_error", signed=True)
    if mean is not None:
        bias += float(as_vector(mean, "mean", d) @ delta)
    return max(variance, 0.0) + bias**2


def _difference(coef: Any, true_coef: Any, d: int) -> Floats:
    return as_vector(coef, "coef", d) - as_vector(true_coef, "true_coef", d)
