"""Fitting and predicting on some of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices, Names
from hdcvx.data.dataset import Dataset, read_dataset, read_tables
from hdcvx.data.frames import Table
from hdcvx.data.inputs import is_sparse
from hdcvx.data.per_row import PerRow
from hdcvx.data.prediction import predict
from hdcvx.fitting.task import Task
from hdcvx.models.model import Model


@dataclass(frozen=True)
class Sample:
    """All the data but X, which travels to workers on its own.

    Attributes:
        in_memory: Whether X is an array, even if it reaches a worker as a memory map.
        epsilons: The precision that the columns of X, and y, came in.
    """

    y: Floats
    per_row: PerRow
    names: Names
    in_memory: bool
    epsilons: tuple[Any, Any] = (EPS, EPS)

    @classmethod
    def read(cls, X: Any, y: Any, per_row: PerRow) -> tuple[Any, "Sample"]:
        (matrix, names, epsilon), y, per_row = read_tables(X, y, per_row)
        sample = cls(y.values, per_row, names, type(matrix) is np.ndarray, (epsilon, y.epsilon))
        return matrix.tocsr() if is_sparse(matrix) else matrix, sample

    @property
    def weights(self) -> Floats | None:
        return self.per_row.weights

    @property
    def counted(self) -> Indices:
        """The rows of positive weight."""
        return np.arange(self.y.size) if self.weights is None else np.flatnonzero(self.weights)

    def weight(self, rows: Indices) -> float:
        return rows.size if self.weights is None else float(self.weights[rows].sum())

    def mean(self, values: Floats, rows: Indices) -> Any:
        """The weighted mean of values that have one row for each of these rows."""
        return np.average(values, axis=0, weights=None if self.weights is None else self.weights[rows])

    def dataset(self, X: Any, rows: Indices, fit_intercept: bool) -> Dataset:
        """These rows, centred and scaled by their own statistics."""
        if self.in_memory or is_sparse(X):
            X, y, per_row = self._take(X, rows), self.y[rows], self.per_row.take(rows)
        else:  # an operator has no rows to take, and a file is too large to copy: weigh the others by zero
            y, per_row = self.y, self.per_row.only(rows, self.y.size)
        of_X, of_y = self.epsilons
        return read_dataset(Table(X, self.names, of_X), Table(y, None, of_y), per_row, fit_intercept)

    def task(self, model: Model, X: Any, rows: Indices) -> Task:
        return Task.on(model, self.dataset(X, rows, model.fit_intercept))

    def null_intercept(self, model: Model, rows: Indices) -> float:
        """The intercept that fits these rows best without any feature."""
        data = read_dataset(
            np.zeros((rows.size, 1)), self.y[rows], self.per_row.take(rows), model.fit_intercept
        )
        loss, data = model.scaled_loss(data)
        return float(data.intercept(np.zeros(1), own=loss.evaluate(np.zeros(rows.size)).intercept))

    def products(self, X: Any, rows: Indices, coefs: Any) -> Floats:
        """These rows of X times each row of a CSR array, as columns."""
        if not (self.in_memory or is_sparse(X)):
            return predict(X, coefs.T.tocsr(), None)[rows]
        used = np.unique(coefs.indices)
        return (np.asarray(X) if self.in_memory else X)[np.ix_(rows, used)] @ coefs[:, used].toarray().T

    def _take(self, X: Any, rows: Indices) -> Any:
        if not self.in_memory:
            return X[rows]
        X = np.asarray(X)
        return X.T.take(rows, axis=1).T if X.flags.f_contiguous else X[rows]
