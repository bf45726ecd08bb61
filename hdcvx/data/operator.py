"""A design known only by its products, such as a SciPy or PyLops `LinearOperator`."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, NO_INDICES, Floats, Indices, largest, norm, zero_at
from hdcvx.base.errors import TooLargeError
from hdcvx.data.dense import LARGEST, SMALLEST, out_of_range
from hdcvx.data.design import Moments, Rows, ScaledDesign
from hdcvx.data.frames import Table
from hdcvx.data.precision import clear_rounding

MOST_HELD_ENTRIES = 12_000_000  # of columns that are kept once they have been computed
MOST_MEASURED_ENTRIES = 200_000_000  # of the vectors that exact column norms pass through
_PROBES = 12
_SLOW_PRODUCT = 0.02  # seconds
_ORDINARY = 4.0  # estimated norms within this factor of the median are taken to equal it
_TIGHT = 1e-12
_LOPSIDED = 1e3  # mean over spread, past which a column is held and shifted
_MOST_SHIFTED = 1000


class OperatorDesign(ScaledDesign):
    """Column norms cost a product each, so `norms` and `lengths` are estimates.

    They only set the scaling, which does not change the program. `exact_lengths` measures them.
    A column whose mean dwarfs its spread would lose its digits in every product, so it is held apart.
    """

    storage = "operator"

    def __init__(self, table: Table, rows: Rows, target: Floats) -> None:
        X, self._epsilon = table.values, table.epsilon
        self._operator, self.rows = X, rows
        self.shape = int(X.shape[0]), int(X.shape[1])
        self._held: dict[int, Floats] = {}
        self.shifts = np.zeros(self.shape[1])
        self._apart, self._shifted = NO_INDICES, np.empty((self.shape[0], 0))
        generator = np.random.default_rng(0)
        self._require_adjoint(generator)
        means = self._backward(rows.shares.copy()) if rows.centred else self.shifts
        constant, spreads = self._probe(generator, means)
        if (lopsided := np.flatnonzero(np.abs(means) > _LOPSIDED * spreads)).size:
            room = max(min(MOST_HELD_ENTRIES // self.shape[0], _MOST_SHIFTED), 1)
            self._hold_apart(lopsided[largest(-spreads[lopsided] / np.abs(means[lopsided]), room)])
            means = self._backward(rows.shares.copy())
            constant, spreads = self._probe(generator, means)
        if spreads.max() > LARGEST or ((spreads > 0) & (spreads < SMALLEST)).any():
            raise out_of_range("a column of X")
        super().__init__(rows, Moments(self.shifts, means, spreads, self._unscaled_correlation(target)))
        self.frame_constant = constant and constant * float(self.factors[0]) ** 2
        self.rounding += 4 * EPS * float(np.abs(means * self.live_factors).max())

    def _hold_apart(self, features: Indices) -> None:
        columns = self._take(features)
        self.shifts[features] = columns[self.rows.anchor]
        self._apart, self._shifted = features, columns - self.shifts[features]

    def _take(self, features: Indices) -> Floats:
        """Some columns of X itself."""
        columns = [self._forward(_spike(self.shape[1], j, 1.0)) for j in features]
        return np.column_stack(columns) + self.shifts[features]

    def _forward(self, coef: Floats) -> Floats:
        """(X − shifts)·coef."""
        result = _checked(self._operator.matvec(zero_at(self._apart, coef)), self.shape[0], "matvec")
        return result + self._shifted @ coef[self._apart] if self._apart.size else result

    def _backward(self, values: Floats) -> Floats:
        apart = values @ self._shifted
        result = _checked(self._operator.rmatvec(values), self.shape[1], "rmatvec")
        result[self._apart] = apart
        return result

    def _require_adjoint(self, generator: np.random.Generator) -> None:
        """u'(Xv) = (X'u)'v holds for random u and v only if it holds for all."""
        u, v = generator.standard_normal(self.shape[0]), generator.standard_normal(self.shape[1])
        forward = self._forward(v.copy())
        try:
            backward = self._backward(u.copy())
        except (NotImplementedError, AttributeError) as error:
            raise TypeError(
                "X is an operator without an adjoint. Give it rmatvec, the product with its transpose."
            ) from error
        left, right = float(u @ forward), float(backward @ v)
        accuracy = 1e-4 if np.dtype(self._operator.dtype) == np.float32 else 1e-9
        if not abs(left - right) <= accuracy * (norm(forward) + norm(backward)):
            raise ValueError(
                f"X.rmatvec is not the adjoint of X.matvec: for random u and v, u'(Xv) is {left:.12g} but "
                f"(X'u)'v is {right:.12g}. It must be the transpose, not the inverse, with the same scaling."
            )

    def _probe(self, generator: np.random.Generator, means: Floats) -> tuple[float | None, Floats]:
        """The frame constant before scaling, if there is one, and a spread for each column."""
        n, d = self.shape
        residual = self.centre(generator.standard_normal(n) * (self.rows.roots > 0))
        correlation = self._unscaled_correlation(residual)
        if not correlation.any():
            return None, np.zeros(d)
        constant = (norm(correlation) / norm(residual)) ** 2
        image = self._unscaled_product(correlation / constant)
        dimension = np.count_nonzero(self.rows.roots) - self.rows.centred
        if dimension > 1 and norm(image - residual) <= _TIGHT * norm(residual):
            return constant, np.full(d, (constant * dimension / d) ** 0.5)
        squares = sum(self._unscaled_correlation(generator.standard_normal(n)) ** 2 for _ in range(_PROBES))
        spreads = self._without_rounding(np.sqrt(squares / _PROBES), means)
        typical = float(np.median(spreads[spreads > 0])) if spreads.any() else 0.0
        return None, np.where(
            (spreads < _ORDINARY * typical) & (_ORDINARY * spreads > typical), typical, spreads
        )

    def _without_rounding(self, spreads: Floats, means: Floats) -> Floats:
        """Centring after the product leaves even a constant column with a spread of rounding's size."""
        spreads = np.where(spreads > 64 * EPS * np.abs(means), spreads, 0.0)
        centres = self.shifts + means if self.rows.centred else None
        clear_rounding(spreads, centres, self.rows.shares, self._epsilon, self._take)
        return spreads

    def centre(self, residual: Floats) -> Floats:
        """The part of a residual that an intercept, if there is one, cannot fit."""
        roots = self.rows.roots
        return residual - roots * (roots @ residual) if self.rows.centred else residual

    def _unscaled_product(self, coef: Floats) -> Floats:
        return self.centre(self._forward(coef) * self.rows.roots)

    def _unscaled_correlation(self, residual: Floats) -> Floats:
        return self._backward(self.centre(residual) * self.rows.roots)

    def product(self, x: Floats) -> Floats:
        return self._unscaled_product(x * self.live_factors)

    def _correlate(self, residuals: Floats) -> Floats:
        if residuals.ndim == 2:
            return np.array([self._correlate(residual) for residual in residuals])
        return self._unscaled_correlation(residuals) * self.live_factors

    def columns(self, features: Indices) -> Floats:
        n, d = self.shape
        out = np.empty((features.size, n))
        for slot, j in enumerate(features.tolist()):
            if (column := self._held.get(j)) is None:
                column = self._unscaled_product(_spike(d, j, self.live_factors[j]))
                if (len(self._held) + 1) * n <= MOST_HELD_ENTRIES:
                    self._held[j] = column
            out[slot] = column
        return out.T

    def factoring_seconds(self, count: int) -> float:
        return super().factoring_seconds(count) + count * _SLOW_PRODUCT

    def exact_lengths(self) -> tuple[Floats, Indices]:
        """From one product for each row or for each column, whichever are fewer."""
        n, d = self.shape
        if min(n, d) * (n + d) > MOST_MEASURED_ENTRIES:
            raise TooLargeError(
                f"the column norms of this operator are too costly: they need {min(n, d):,} products, and "
                f"the limit on min(n, d)·(n + d) is {MOST_MEASURED_ENTRIES:,}. Use standardize=False, with "
                "`weights` if you know the norms, and give lam yourself. Best subset needs a matrix."
            )
        squares = np.zeros(d)
        for position in range(min(n, d)):
            if d < n:
                squares[position] = norm(self._unscaled_product(_spike(d, position, 1.0))) ** 2
            else:
                squares += self._unscaled_correlation(_spike(n, position, 1.0)) ** 2
        spreads = self._without_rounding(np.sqrt(squares), self.offsets)
        return (spreads + (spreads == 0)) * self.factors, np.flatnonzero(spreads == 0)


def _spike(size: int, position: int, height: float) -> Floats:
    vector = np.zeros(size)
    vector[position] = height
    return vector


def _checked(values: Any, size: int, method: str) -> Floats:
    """A private float64 vector, since an operator may reuse its buffer."""
    values = np.asarray(values)
    if values.dtype.kind == "c":
        raise TypeError(f"X.{method} returned complex numbers. Stack the real and imaginary parts.")
    if values.size != size:
        raise ValueError(f"X.{method} returned {values.size} values, but the shape of X asks for {size}.")
    values = values.astype(np.float64).ravel()
    if not np.isfinite(values).all():
        raise ValueError(f"X.{method} returned a missing (NaN) or infinite value. Check the operator's data.")
    return values
