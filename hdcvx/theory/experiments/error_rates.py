"""The prediction error of best subset, the Lasso and SLOPE, under their bounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.display import Displayed, Summary, Table
from hdcvx.data.arguments import as_count, as_counts, as_number, as_share
from hdcvx.fitting.solve import solve
from hdcvx.models.best_subset import BestSubset
from hdcvx.theory.bounds import error_bounds
from hdcvx.theory.experiments.grid import over_grid
from hdcvx.theory.generators import gaussian_design, noise, sparse_signal
from hdcvx.theory.risk import fixed_design_risk
from hdcvx.theory.tuning import lasso_rule, slope_rule

ESTIMATORS = ("best subset", "Lasso", "SLOPE")


@dataclass(frozen=True, repr=False, eq=False)
class ErrorRates(Displayed):
    """The result of `error_rate_experiment`. A point is one pair (n, k).

    Attributes:
        estimators: Their names.
        n: The number of rows at each point.
        k: The sparsity at each point.
        rate: k·log(d/k)/n at each point.
        mse: ‖XΔ‖²/n, by estimator, point and trial.
        bounds: The bound on it, by estimator and point. Infinite where κ > 0 is not proved.
        d: The number of features.
        sigma: The noise level.
        delta: The probability with which a bound may fail.
    """

    estimators: tuple[str, ...]
    n: Indices
    k: Indices
    rate: Floats
    mse: Floats
    bounds: Floats
    d: int
    sigma: float
    delta: float

    @property
    def mean_mse(self) -> Floats:
        """The mean over trials, by estimator and point."""
        return self.mse.mean(axis=2)

    @property
    def violations(self) -> Floats:
        """The share of trials above the bound, by estimator and point."""
        return (self.mse > self.bounds[:, :, None]).mean(axis=2)

    def _table(self) -> Table:
        table: dict[str, Any] = {"n": self.n, "k": self.k, "k·log(d/k)/n": self.rate}
        for name, mse, bounds in zip(self.estimators, self.mean_mse, self.bounds, strict=True):
            table |= {name: mse, f"{name} bound": bounds}
        return table

    def _summary(self) -> Summary:
        facts = {
            "d": self.d,
            "trials": self.mse.shape[2],
            "share above a bound": self.violations.max(),
            "δ": self.delta,
        }
        return Summary("Mean squared error against its bounds", facts, rows=self._table())


def error_rate_experiment(
    d: int = 64,
    ns: Any = (256, 1024, 4096),
    ks: Any = (1, 2, 4, 8),
    *,
    sigma: float = 1.0,
    amplitude: float = 5.0,
    delta: float = 0.05,
    trials: int = 20,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> ErrorRates:
    """Measure the MSE of best subset, the Lasso and SLOPE against k·log(d/k)/n.

    Each pair (n, k) has one normalised Gaussian design, and each trial a new signal and Gaussian noise.
    The Lasso and SLOPE take their sharp rules. Their bounds use a κ proved on that design, which in
    practice needs n > d.

    Args:
        d: The number of features.
        ns: The numbers of rows.
        ks: The sparsities, each below d.
        sigma: The noise level.
        amplitude: The size of the non-zero coefficients.
        delta: The probability of failure, for the rules and the bounds.
        trials: The number of draws at each point.
        seed: The seed.
        n_jobs: joblib's number of workers.
    """
    d, ns, ks = as_count(d, "d", 2), as_counts(ns, "ns"), as_counts(ks, "ks")
    if ks.max() >= d:
        raise ValueError(f"ks must be below d = {d}, but has {ks.max()}.")
    sigma, delta = as_number(sigma, "sigma", positive=True), as_share(delta, "delta")
    shared = (d, sigma, amplitude, delta, as_count(trials, "trials", 1))
    results = over_grid(_point, (ns, ks), shared, seed, n_jobs, "error rates")
    results = results.reshape(-1, *results.shape[2:]).transpose(1, 0, 2)
    n, k = ns.repeat(ks.size), np.tile(ks, ns.size)
    return ErrorRates(
        ESTIMATORS, n, k, k * np.log(d / k) / n, results[..., 1:], results[..., 0], d, sigma, delta
    )


def _point(
    n: int,
    k: int,
    rng: np.random.Generator,
    d: int,
    sigma: float,
    amplitude: float,
    delta: float,
    trials: int,
) -> list[list[float]]:
    """For each estimator, its bound and then its error in each trial."""
    X = gaussian_design(n, d, normalize=True, seed=rng)
    rules = (rule(X, sigma, delta=delta, fit_intercept=False) for rule in (lasso_rule, slope_rule))
    models: list[Any] = [BestSubset(k, fit_intercept=False), *rules]
    # With no time, κ comes from closed forms alone, so the result does not depend on the machine's speed.
    rows = [[error_bounds(model, X, sigma, k=k, delta=delta, time_limit=0).mse.value] for model in models]
    for _ in range(trials):
        signal = sparse_signal(d, k, amplitude=amplitude, seed=rng)
        y = X @ signal + noise(n, sigma, seed=rng)
        for row, model in zip(rows, models, strict=True):
            row.append(fixed_design_risk(X, solve(model, X, y).coef, signal))
    return rows
