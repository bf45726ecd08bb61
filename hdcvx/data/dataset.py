"""X, y and the sample weights: validated, centred and scaled, once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import ALL, Floats, Indices, Names, norm
from hdcvx.data.dense import LARGEST, SMALLEST, DenseDesign, out_of_range
from hdcvx.data.design import Rows, ScaledDesign, nearest_power_of_two
from hdcvx.data.frames import require_same_rows
from hdcvx.data.inputs import as_matrix, as_vector, is_operator, is_sparse
from hdcvx.data.per_row import PLAIN, PerRow
from hdcvx.data.units import Units


@dataclass(frozen=True)
class Dataset:
    """With A the design and b the target, ‖b − Ax‖²·response² is the weighted mean squared residual.

    Attributes:
        design: A.
        target: b, of norm near 1 unless it is zero.
        correlation: A'b.
        units: The way back to the user's units.
        y_mean: The weighted mean of y, or 0 without an intercept.
    """

    design: ScaledDesign
    target: Floats
    correlation: Floats
    units: Units
    y_mean: float

    def intercept(self, coef: Floats, features: Indices | slice = ALL) -> Any:
        """The best intercept for coefficients in the user's units, or for each row of them."""
        return self.y_mean - coef.dot(self.design.shifts[features]) - coef.dot(self.design.offsets[features])

    def measured(self) -> "Dataset":
        """This data, with exact column norms in place of an operator's estimates."""
        if self.design.storage == "operator":
            self.design.norms = self.units.spreads * self.design.live_factors
        return self


def read_dataset(X: Any, y: Any, per_row: PerRow, fit_intercept: bool) -> Dataset:
    """Validate and scale, in one pass over X."""
    matrix, names, response, per_row = read_arrays(X, y, per_row)
    n, weights = response.size, per_row.weights
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    anchor = 0 if weights is None else int(weights.argmax())
    rows = Rows(shares, np.sqrt(shares), fit_intercept, anchor, per_row.counts(n))
    target, y_mean, y_scale = _scaled_response(response, rows)
    design = _design_for(matrix, rows, target, names)
    units = Units(design.factors, y_scale, design.exact_lengths, float(rows.counts.sum()), names)
    return Dataset(design, target, design.correlation, units, y_mean)


def read_arrays(X: Any, y: Any, per_row: PerRow = PLAIN) -> tuple[Any, Names, Floats, PerRow]:
    """X, its names, y and the other values for each row, with every check that needs no pass over X."""
    try:
        matrix, names = as_matrix(X)
    except ValueError as error:
        try:  # a table fresh from a file tends to have faults in both, and one message should name them all
            as_vector(y, "y")
        except (TypeError, ValueError) as also:
            raise ValueError(f"{error} Also, {also}") from None
        raise
    n = matrix.shape[0]
    response = as_vector(y, "y", n)
    checked = per_row.checked(n)
    if names is not None or per_row.given:
        require_same_rows(X=X, y=y, **per_row.given)
    return matrix, names, response, checked


def _scaled_response(y: Floats, rows: Rows) -> tuple[Floats, float, float]:
    mean = 0.0
    if rows.centred:
        shift = float(y[rows.anchor])
        y = y - shift
        offset = float(rows.shares @ y)
        y, mean = y - offset, shift + offset
    target = y * rows.roots
    size = np.abs(target).max()
    if size and not SMALLEST < size < LARGEST:
        raise out_of_range("y")
    scale = float(nearest_power_of_two(np.array([norm(target)]))[0])
    return target / scale, mean, scale


def _design_for(X: Any, rows: Rows, target: Floats, names: Names) -> ScaledDesign:
    if type(X) is np.ndarray:
        return DenseDesign(X, rows, target, names)
    if is_sparse(X):
        from hdcvx.data.sparse import SparseDesign

        return SparseDesign(X, rows, target, names)
    if is_operator(X):
        from hdcvx.data.operator import OperatorDesign

        return OperatorDesign(X, rows, target, names)
    from hdcvx.data.chunked import ChunkedDesign

    return ChunkedDesign(X, rows, target, names)
