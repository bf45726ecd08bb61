"""Any `Loss` on its data, in the solvers' units."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, norm
from hdcvx.base.conic import NamedConstraints
from hdcvx.base.errors import NoMinimiserError
from hdcvx.data.dataset import Dataset
from hdcvx.data.design import Rows, nearest_power_of_two
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.losses.radial import SquaredNorm
from hdcvx.losses.scaled import LEAST_CURVATURE, Misfit, RowMap, ScaledLoss

_MOST_STEPS = 2200  # enough to double or halve through the whole range of a float


class PointwiseLoss(ScaledLoss):
    """The weighted mean of ℓ(η, y) over `unit`, where η = response·(Ax/roots + b) for the best b."""

    def __init__(self, loss: Any, y: Floats, rows: Rows, response: float = 1.0, unit: float = 1.0) -> None:
        self._loss, self._y, self._rows, self._response = loss, y, rows, response
        self.unit, self.residual_unit = unit, unit / response
        self._inverse_roots = np.divide(1.0, rows.roots, out=np.zeros(y.size), where=rows.roots > 0)
        with np.errstate(invalid="ignore"):  # a row without weight has the range 0 to 0
            ends = [
                np.where(rows.roots, end * rows.roots / self.residual_unit, 0) for end in loss.dual_range(y)
            ]
        self._least, self._most = ends
        self.is_smooth = loss.curvature(np.zeros(y.size), y) is not None
        self.is_strictly_convex = self.is_smooth and loss.is_strictly_convex
        self.escape, self.intercept_column = loss.escape(y), rows.roots * rows.centred
        self.counted, self._null_intercept = rows.roots > 0, 0.0
        self._null_intercept = self._intercept(np.zeros(y.size))
        self.target = self.into_domain(self.residual(np.zeros(y.size)))

    @classmethod
    def on(cls, loss: Any, data: Dataset) -> tuple["PointwiseLoss", Dataset]:
        """Units in which, as for least squares, the loss and its gradient are near 1 at x = 0."""
        rows, escape = data.design.rows, loss.escape(data.y)
        signs = [0.0] if escape is None else np.unique(escape[rows.roots > 0])
        if rows.centred and len(signs) == 1 and signs[0]:
            message = "no minimiser: the rows in use all have one outcome in y, so the intercept is infinite."
            raise NoMinimiserError(message, (np.zeros(data.design.shape[1]), float(signs[0])))
        value, slope, _ = cls(loss, data.y, rows).evaluate(np.zeros(data.y.size))
        least = float(rows.shares @ loss.dual(np.zeros(data.y.size), data.y))
        if not least >= -1e-9 * (abs(value) + float(rows.shares @ np.abs(data.y))):
            raise ValueError(
                f"loss must not be negative, but the mean of {loss} can fall to {least:.3g}. "
                "Subtract its least value at each y, from `value`, `dual` and `cvxpy`."
            )
        response, unit = nearest_power_of_two(np.array([slope and value / slope, value])).tolist()
        scaled, units = cls(loss, data.y, rows, response, unit), replace(data.units, response=response)
        correlation = data.design.correlate(scaled.target)
        return scaled, replace(data, target=scaled.target, correlation=correlation, units=units, y_mean=0.0)

    def _intercept(self, eta: Floats) -> float:
        """Where the mean residual, which falls as b grows, changes sign. Newton's method in a bracket."""
        if not self._rows.centred:
            return 0.0
        shares, b, reach = self._rows.shares, self._null_intercept, self._response
        low, high = -np.inf, np.inf
        for _ in range(_MOST_STEPS):
            residual = self._loss.residual(eta + b, self._y)
            if abs(mean := float(shares @ residual)) <= 2 * EPS * float(shares @ np.abs(residual)):
                break
            low, high = (b, high) if mean > 0 else (low, b)
            curvature = float(shares @ self._loss.curvature(eta + b, self._y)) if self.is_smooth else 0.0
            step = mean / curvature if abs(mean) < curvature * reach else np.copysign(reach, mean)
            if b + step == b and abs(step) < reach:
                break
            b, reach = b + step if low < b + step < high or b + step == b else (low + high) / 2, 2 * reach
            if high - low <= EPS * min(abs(low), abs(high)):
                break
        return float(b)

    def _predictor(self, fitted: Floats, has_intercept: bool = False) -> tuple[Floats, float]:
        eta = fitted * self._inverse_roots * self._response
        b = 0.0 if has_intercept else self._intercept(eta)
        return eta + b, b

    def _residual_at(self, eta: Floats) -> Floats:
        return self._loss.residual(eta, self._y) * self._rows.roots / self.residual_unit

    def evaluate(self, fitted: Floats, has_intercept: bool = False) -> Misfit:
        eta, b = self._predictor(fitted, has_intercept)
        value = float(self._rows.shares @ self._loss.value(eta, self._y)) / self.unit
        return Misfit(value, norm(self._residual_at(eta)), b / self._response)

    def residual(self, fitted: Floats) -> Floats:
        return self._residual_at(self._predictor(fitted)[0])

    def dual_objective(self, dual: Floats, scale: float) -> float:
        v = (dual * self._inverse_roots * (scale * self.residual_unit)).clip(*self._loss.dual_range(self._y))
        return float(self._rows.shares @ self._loss.dual(v, self._y)) / self.unit

    def into_domain(self, dual: Floats) -> Floats:
        """An intercept asks that the weighted entries sum to zero. Shrinking one sign keeps each in range."""
        inside = dual.clip(self._least, self._most)
        if self._rows.centred:
            terms = inside * self._rows.roots
            above, below = terms.sum(where=terms > 0), -terms.sum(where=terms < 0)
            if above != below:
                inside[terms > 0 if above > below else terms < 0] *= min(above, below) / max(above, below)
        return dual if norm(inside - dual) <= 8 * EPS * norm(dual) else inside

    def with_correlations(self, dual: Floats, columns: Floats, wanted: Floats | None) -> Floats:
        """Each row moves in proportion to the room that it has, since a plain projection leaves the range."""
        wanted = np.zeros(columns.shape[1]) if wanted is None else wanted
        if self._rows.centred:
            columns, wanted = np.column_stack([columns, self._rows.roots]), np.append(wanted, 0.0)
        room = np.sqrt(np.minimum(np.minimum(dual - self._least, self._most - dual), 1.0).clip(min=0.0))
        weighted = columns * room[:, None]
        sizes = nearest_power_of_two(np.linalg.norm(weighted, axis=0))
        space = ColumnSpace(weighted / sizes)
        return self.into_domain(dual + room * space.lift((wanted - dual @ columns) / sizes))

    def quadratic_model(self, fitted: Floats, least: float = LEAST_CURVATURE) -> tuple[SquaredNorm, RowMap]:
        eta = self._predictor(fitted)[0]
        curvature = self._loss.curvature(eta, self._y) * (self._response / self.residual_unit)
        rows = _Reweighting(np.sqrt(curvature.clip(min=least)), self._rows)
        return SquaredNorm(rows.apply(fitted) + rows.from_dual(self._residual_at(eta))), rows

    def cvxpy(self, fitted: Any) -> tuple[Any, NamedConstraints]:
        import cvxpy as cp

        eta, rows = cp.Variable(self._y.size, name="eta"), self._rows
        centred = eta - cp.Variable(name="intercept") if rows.centred else eta
        whole = eta + self._null_intercept / self._response  # so that a large mean of y costs no digits
        if (degree := self._loss.degree) is None:
            value = self._cvxpy_mean(self._response * whole, self._y) / self.unit
        else:
            value = self._cvxpy_mean(whole, self._y / self._response) * (self._response**degree / self.unit)
        return value, {"residual": cp.multiply(rows.roots, centred) - fitted == 0}

    def cvxpy_unscaled(self, eta: Any, data: Dataset) -> tuple[Any, NamedConstraints]:
        import cvxpy as cp

        variable = cp.Variable(self._y.size, name="eta")
        return self._cvxpy_mean(variable, self._y), {"residual": variable - eta == 0}

    def _cvxpy_mean(self, eta: Any, y: Floats) -> Any:
        counted = np.flatnonzero(self.counted)
        return self._rows.shares[counted] @ self._loss.cvxpy(eta[counted], y[counted])


class _Reweighting(RowMap):
    """Multiplies rows by the roots of their curvatures, and centres them again under those weights."""

    def __init__(self, roots: Floats, rows: Rows) -> None:
        self._roots, self.norm = roots, float(roots.max())
        constant = roots * rows.roots
        self._constant = constant / norm(constant) * rows.centred

    def _centred(self, columns: Floats) -> Floats:
        return (columns.T - np.multiply.outer(self._constant @ columns, self._constant)).T

    def apply(self, columns: Floats) -> Floats:
        return self._centred((columns.T * self._roots).T)

    def to_dual(self, residual: Floats) -> Floats:
        return self._roots * self._centred(residual)

    def from_dual(self, dual: Floats) -> Floats:
        return dual / self._roots
