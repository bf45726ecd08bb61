"""Least squares on every column, whose intervals need no sparsity when rows clearly outnumber columns."""

import math

import numpy as np

from hdcvx.base.arrays import Floats, Indices, norm
from hdcvx.base.interrupts import interruptible
from hdcvx.fitting.task import Task

_MOST_COLUMNS_PER_ROW = 0.8  # at which the intervals are √5 times as wide as with few columns
_MOST_COLUMNS = 3000  # past which the decomposition takes too long
_NULL = 1e-13  # of the largest eigenvalue
_TOUCHED = 1e-10  # a feature's squared loading on the null space, above which it is not identifiable


def has_enough_rows(task: Task) -> bool:
    d = np.count_nonzero(task.data.design.norms)
    return bool(0 < d <= min(_MOST_COLUMNS_PER_ROW * task.data.units.sample_size, _MOST_COLUMNS))


def residual_freedom(task: Task, rank: int, residual_norm: float) -> float:
    """The degrees of freedom left for estimating the noise, of which there must be some."""
    freedom = task.data.units.sample_size - rank - task.model.fit_intercept
    if freedom < 1 or residual_norm < 1e-12:
        raise ValueError("y is fitted exactly, so the noise cannot be estimated. Pass sigma, or more rows.")
    return freedom


class FullModel:
    """The same attributes and estimates as `Scores`. Under Gaussian noise the t intervals are exact."""

    def __init__(self, task: Task, sigma: float | None) -> None:
        design, target, n = task.data.design, task.data.target, task.data.units.sample_size
        varying, block = np.flatnonzero(design.norms), design.block()
        block.add(varying)
        gram = block.gram()[: varying.size, : varying.size]
        values, vectors = interruptible(lambda: np.linalg.eigh(gram), 5 * varying.size**3)
        kept = values > _NULL * values[-1]
        root, coef = vectors[:, kept] / np.sqrt(values[kept]), np.zeros(varying.size)
        for _ in range(3):  # refinement wins back the digits that the Gram matrix loses
            coef += root @ (block.correlate(target - block.product(coef)) @ root)
        misfit = norm(target - block.product(coef))
        self.freedom = math.inf if sigma else residual_freedom(task, int(kept.sum()), misfit)
        self.sigma = sigma or misfit * (n / self.freedom) ** 0.5
        known = (vectors[:, ~kept] ** 2).sum(axis=1) < _TOUCHED
        self._estimates, self._errors = np.full(design.shape[1], np.nan), np.full(design.shape[1], np.inf)
        self._estimates[varying[known]] = coef[known]
        self._errors[varying[known]] = self.sigma * np.sqrt((root[known] ** 2).sum(axis=1) / n)

    def estimates(self, features: Indices, n_jobs: int | None) -> tuple[Floats, Floats]:
        return self._estimates[features], self._errors[features]
