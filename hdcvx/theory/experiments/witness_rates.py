"""How often the primal-dual witness succeeds, on Wainwright's scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.display import Displayed, Summary, Table
from hdcvx.data.arguments import as_count, as_counts, as_number
from hdcvx.data.inputs import as_vector
from hdcvx.models.lasso import Lasso
from hdcvx.recovery.witness import witness
from hdcvx.theory.experiments.grid import half_way, over_grid
from hdcvx.theory.generators import gaussian_design, noise, sparse_signal
from hdcvx.theory.transitions import lasso_sample_size


@dataclass(frozen=True, repr=False, eq=False)
class WitnessRates(Displayed):
    """The result of `witness_experiment`. The matrices have one row for each d.

    Attributes:
        d: The numbers of features.
        k: The sparsity that goes with each.
        n: The numbers of rows.
        rescaled: n/(2k·log(d − k)).
        success: The share of trials in which the witness is strict and has the true signs.
        trials: The number of draws at each point.
    """

    d: Indices
    k: Indices
    n: Indices
    rescaled: Floats
    success: Floats
    trials: int

    @property
    def crossings(self) -> Floats:
        """For each d, the rescaled n at which half the trials succeed. It tends to 1 as d grows."""
        return np.array(list(map(half_way, self.rescaled, self.success)))

    def _table(self) -> Table:
        d, k = (values.repeat(self.n.shape[1]) for values in (self.d, self.k))
        return {
            "d": d,
            "k": k,
            "n": self.n.ravel(),
            "rescaled": self.rescaled.ravel(),
            "success": self.success.ravel(),
        }

    def _summary(self) -> Summary:
        rows = {"d": self.d, "k": self.k, "half succeed at n/(2k·log(d − k))": self.crossings}
        return Summary("Success of the primal-dual witness", {"trials": self.trials}, rows=rows)


def witness_experiment(
    ds: Any = (128, 256, 512),
    rescaled: Any = (0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.7, 2.0, 2.4),
    *,
    ks: Any = None,
    sigma: float = 0.1,
    lam: float = 0.2,
    amplitude: float = 1.0,
    trials: int = 50,
    seed: Any = 0,
    n_jobs: int | None = None,
) -> WitnessRates:
    """Measure how often the Lasso recovers the signed support, against n/(2k·log(d − k)).

    Each trial draws a standard Gaussian design, a signal and Gaussian noise, and builds the witness on
    the true support. Noise moves the threshold from 1 to 1 + σ²/(k·lam²).

    Args:
        ds: The numbers of features, one curve each.
        rescaled: The values of n/(2k·log(d − k)) to aim at. n is rounded up.
        ks: One sparsity for each d, by default √d/2 rounded up.
        sigma: The noise level.
        lam: The Lasso's level.
        amplitude: The size of the non-zero coefficients.
        trials: The number of draws at each point.
        seed: The seed.
        n_jobs: joblib's number of workers.
    """
    ds, aims = as_counts(ds, "ds", 3), as_vector(np.atleast_1d(rescaled), "rescaled")
    ks = np.ceil(np.sqrt(ds) / 2).astype(np.intp) if ks is None else as_counts(ks, "ks")
    if ks.size != ds.size or (ks > ds - 2).any():
        raise ValueError(
            f"ks must hold one sparsity of at most d - 2 for each of {ds.tolist()}, not {ks.tolist()}."
        )
    if not aims.size or aims.min() <= 0:
        raise ValueError(f"rescaled must hold positive numbers, but is {aims.tolist()}.")
    scales = np.array([[lasso_sample_size(d, k)] for d, k in zip(ds, ks, strict=True)])
    n, trials = np.ceil(scales * aims).astype(np.intp), as_count(trials, "trials", 1)
    model = Lasso(as_number(lam, "lam", positive=True), fit_intercept=False)
    shared = (n, ds, ks, model, sigma, amplitude, trials)
    success = over_grid(_point, (range(ds.size), range(aims.size)), shared, seed, n_jobs, "witness")
    return WitnessRates(ds, ks, n, n / scales, success, trials)


def _point(
    curve: int,
    step: int,
    rng: np.random.Generator,
    ns: Indices,
    ds: Indices,
    ks: Indices,
    model: Lasso,
    sigma: float,
    amplitude: float,
    trials: int,
) -> float:
    n, d, k = ns[curve, step], ds[curve], ks[curve]

    def succeeds() -> bool:
        X, signal = gaussian_design(n, d, seed=rng), sparse_signal(d, k, amplitude=amplitude, seed=rng)
        found = witness(model, X, X @ signal + noise(n, sigma, seed=rng), np.flatnonzero(signal))
        return bool(found.verdict) and np.array_equal(np.sign(found.coef), np.sign(signal))

    return sum(succeeds() for _ in range(trials)) / trials
