"""Where basis pursuit succeeds, beside the Donoho-Tanner curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.display import Displayed, Summary, Table
from hdcvx.data.arguments import as_count
from hdcvx.fitting.solve import solve
from hdcvx.models.basis_pursuit import BasisPursuit
from hdcvx.theory.arguments import as_fractions
from hdcvx.theory.experiments.grid import half_way, over_grid
from hdcvx.theory.generators import gaussian_design, sparse_signal
from hdcvx.theory.transitions import donoho_tanner

RECOVERED = 1e-6
TENTHS = tuple((np.arange(10) + 0.5) / 10)


@dataclass(frozen=True, repr=False, eq=False)
class PhaseDiagram(Displayed):
    """The result of `phase_experiment`. The matrices have one row for each k/n and one column for each n/d.

    Attributes:
        undersampling: The values of n/d.
        sparsity: The values of k/n.
        success: The share of trials in which basis pursuit returns the signal.
        curve: Donoho and Tanner's critical k/n at each n/d.
        n: The number of rows in each column, which is rounded.
        k: The sparsity in each cell, which is rounded.
        d: The number of features.
        trials: The number of draws in each cell.
    """

    undersampling: Floats
    sparsity: Floats
    success: Floats
    curve: Floats
    n: Indices
    k: Indices
    d: int
    trials: int

    @property
    def crossings(self) -> Floats:
        """For each n/d, the k/n at which half the trials succeed."""
        return np.array(list(map(half_way, (self.k / self.n).T, 1 - self.success.T)))

    def _table(self) -> Table:
        columns, rows = np.meshgrid(self.undersampling, self.sparsity)
        return {"n/d": columns.ravel(), "k/n": rows.ravel(), "success": self.success.ravel()}

    def _summary(self) -> Summary:
        rows = {"n/d": self.undersampling, "half succeed at k/n": self.crossings, "Donoho-Tanner": self.curve}
        return Summary("Phase diagram of basis pursuit", {"d": self.d, "trials": self.trials}, rows=rows)


def phase_experiment(
    d: int = 100,
    undersampling: Any = TENTHS,
    sparsity: Any = TENTHS,
    *,
    trials: int = 10,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> PhaseDiagram:
    """Measure how often basis pursuit recovers a sparse signal from noiseless Gaussian measurements.

    Args:
        d: The number of features.
        undersampling: The values of n/d.
        sparsity: The values of k/n.
        trials: The number of draws in each cell.
        seed: The seed.
        n_jobs: joblib's number of workers.
    """
    d, trials = as_count(d, "d", 1), as_count(trials, "trials", 1)
    columns, rows = (
        as_fractions(undersampling, "undersampling").ravel(),
        as_fractions(sparsity, "sparsity").ravel(),
    )
    if not columns.size or not rows.size:
        raise ValueError("undersampling and sparsity each need at least one value.")
    n = np.maximum(np.rint(columns * d), 1).astype(np.intp)
    k = np.maximum(np.rint(rows[:, None] * n), 1).astype(np.intp)
    success = over_grid(
        _cell, (range(rows.size), range(n.size)), (n, k, d, trials), seed, n_jobs, "phase diagram"
    )
    return PhaseDiagram(columns, rows, success, donoho_tanner(columns), n, k, d, trials)


def _cell(
    row: int, column: int, rng: np.random.Generator, n: Indices, k: Indices, d: int, trials: int
) -> float:
    def succeeds() -> bool:
        X, signal = gaussian_design(n[column], d, seed=rng), sparse_signal(d, k[row, column], seed=rng)
        return bool(np.abs(solve(BasisPursuit(), X, X @ signal).coef - signal).max() < RECOVERED)

    return sum(succeeds() for _ in range(trials)) / trials
