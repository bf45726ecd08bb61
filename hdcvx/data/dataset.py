"""X, y and the sample weights: validated, centred and scaled, once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import ALL, Floats, Indices, Names, norm
from hdcvx.data.dense import LARGEST, SMALLEST, DenseDesign, out_of_range
from hdcvx.data.design import Rows, ScaledDesign, nearest_power_of_two
from hdcvx.data.frames import Table, require_same_rows
from hdcvx.data.inputs import as_column, as_table, as_vector, is_operator, is_sparse
from hdcvx.data.per_row import PLAIN, PerRow
from hdcvx.data.precision import is_constant, tolerance
from hdcvx.data.units import Units


@dataclass(frozen=True)
class Dataset:
    """X and y, and the solvers' units for them. A loss may choose other units for y: see `Loss.on`.

    Attributes:
        design: A.
        y: The response as numbers, in the user's units.
        target: The residual at x = 0, of norm near 1 unless it is zero.
        correlation: A' times the target.
        units: The way back to the user's units.
        y_mean: What centring has taken from y.
        classes: The labels that y stands for, if it has any.
    """

    design: ScaledDesign
    y: Floats
    target: Floats
    correlation: Floats
    units: Units
    y_mean: float
    classes: np.ndarray | None = None

    def intercept(self, coef: Floats, features: Indices | slice = ALL, own: float = 0.0) -> Any:
        """The intercept for coefficients in the user's units, or each row of them, given the loss's `own`."""
        centre = self.y_mean + own * self.units.response
        return centre - coef.dot(self.design.shifts[features]) - coef.dot(self.design.offsets[features])

    def measured(self) -> "Dataset":
        """This data, with exact column norms in place of an operator's estimates."""
        if self.design.storage == "operator":
            self.design.norms = self.units.spreads * self.design.live_factors
        return self


def read_dataset(X: Any, y: Any, per_row: PerRow, fit_intercept: bool) -> Dataset:
    """Validate and scale, in one pass over X."""
    X, y, per_row = read_tables(X, y, per_row)
    n, weights = y.values.size, per_row.weights
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    anchor = 0 if weights is None else int(weights.argmax())
    rows = Rows(shares, np.sqrt(shares), fit_intercept, anchor, per_row.counts(n))
    target, y_mean, y_scale = _scaled_response(y, rows)
    design = _design_for(X, rows, target)
    units = Units(design.factors, y_scale, design.exact_lengths, float(rows.counts.sum()), X.names)
    return Dataset(design, y.values, target, design.correlation, units, y_mean)


def read_arrays(X: Any, y: Any, per_row: PerRow = PLAIN) -> tuple[Any, Names, Floats, PerRow]:
    """What `read_tables` gives, as X, its names, y and the other values for each row."""
    X, y, per_row = read_tables(X, y, per_row)
    return X.values, X.names, y.values, per_row


def read_tables(X: Any, y: Any, per_row: PerRow = PLAIN) -> tuple[Table, Table, PerRow]:
    """X, y and the other values for each row, with every check that needs no pass over X."""
    try:
        table = as_table(X)
    except ValueError as error:
        try:  # a table fresh from a file tends to have faults in both, and one message should name them all
            as_vector(y, "y")
        except (TypeError, ValueError) as also:
            raise ValueError(f"{error} Also, {also}") from None
        raise
    n = table.values.shape[0]
    response = as_column(y, "y", n)
    checked = per_row.checked(n)
    if table.names is not None or per_row.given:
        require_same_rows(X=X, y=y, **per_row.given)
    return table, response, checked


def _scaled_response(response: Table, rows: Rows) -> tuple[Floats, float, float]:
    y, mean = response.values, 0.0
    if rows.centred:
        shift = float(y[rows.anchor])
        y = y - shift
        offset = float(rows.shares @ y)
        y, mean = y - offset, shift + offset
    target = y * rows.roots
    size = np.abs(target).max()
    is_nearly_flat = 0 < size <= 2 * tolerance(response.epsilon) * abs(mean)
    if is_nearly_flat and is_constant(response.values[rows.shares > 0], response.epsilon):
        return np.zeros(y.size), mean, 1.0
    if size and not SMALLEST < size < LARGEST:
        raise out_of_range("y")
    scale = float(nearest_power_of_two(np.array([norm(target)]))[0])
    return target / scale, mean, scale


def _design_for(X: Table, rows: Rows, target: Floats) -> ScaledDesign:
    if type(X.values) is np.ndarray:
        return DenseDesign(X, rows, target)
    if is_sparse(X.values):
        from hdcvx.data.sparse import SparseDesign

        return SparseDesign(X, rows, target)
    if is_operator(X.values):
        from hdcvx.data.operator import OperatorDesign

        return OperatorDesign(X, rows, target)
    from hdcvx.data.chunked import ChunkedDesign

    return ChunkedDesign(X, rows, target)
