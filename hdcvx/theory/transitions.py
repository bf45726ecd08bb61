"""How many rows recovery needs when X has independent standard Gaussian entries. All are asymptotic."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.data.arguments import as_count, as_number, as_sparsity
from hdcvx.theory.arguments import as_fractions

BISECTIONS = 70


def lasso_sample_size(d: int, k: int, *, sigma: float = 0.0, lam: float | None = None) -> float:
    """Wainwright's threshold for the Lasso's signed support: n = 2k·log(d − k)·(1 + σ²/(k·lam²)).

    Below it recovery fails for every `lam`. Above it, it succeeds if the signal is strong enough.
    """
    d = as_count(d, "d", 2)
    k, sigma = as_sparsity(k, d), as_number(sigma, "sigma")
    if k == d:
        raise ValueError(f"k must be below d, but both are {d}.")
    if sigma and lam is None:
        raise TypeError("lam is needed when sigma is positive: noise raises n by 1 + sigma^2/(k*lam^2).")
    ratio = 0.0 if lam is None else sigma / as_number(lam, "lam", positive=True)
    return 2 * k * math.log(d - k) * (1 + ratio**2 / k)


def basis_pursuit_sample_size(d: int, k: int) -> float:
    """The n at which basis pursuit starts to recover one fixed k-sparse signal: d·ψ(k/d).

    The transition has a width of order √d. Recovering every k-sparse signal takes more rows.
    """
    d = as_count(d, "d", 1)
    return float(d * statistical_dimension(as_sparsity(k, d, least=0) / d))


def statistical_dimension(sparsity: Any) -> Any:
    """ψ(k/d), the statistical dimension of the ℓ1 norm's tangent cone over d, for a number or an array.

    ψ(x) is the minimum over t ≥ 0 of x(1 + t²) + 2(1 − x)·[(1 + t²)Φ(−t) − tφ(t)] (Amelunxen, Lotz,
    McCoy and Tropp, "Living on the edge").
    """
    sparsity = as_fractions(sparsity, "sparsity")
    return (_curve(_solve(lambda t: _curve(t)[0], sparsity))[1] * (sparsity > 0))[()]


def donoho_tanner(undersampling: Any) -> Any:
    """The largest k/n at which basis pursuit succeeds, given n/d, for a number or an array."""
    undersampling = as_fractions(undersampling, "undersampling")
    sparsity, rows = _curve(_solve(lambda t: _curve(t)[1], undersampling))
    return (sparsity / rows * (undersampling > 0))[()]


def _curve(t: Floats) -> tuple[Floats, Floats]:
    """The point (k/d, n/d) of the transition at which t is the minimiser in ψ."""
    from scipy.special import ndtr

    density = np.exp(-(t**2) / 2) / math.sqrt(2 * math.pi)
    excess = 2 * (density - t * ndtr(-t))
    return excess / (t + excess), 2 * density / (t + excess)


def _solve(decreasing: Callable[[Floats], Floats], targets: Floats) -> Floats:
    low, high = np.zeros_like(targets), np.full_like(targets, 37.0)  # the density underflows past 37
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        beyond = decreasing(middle) > targets
        low, high = np.where(beyond, middle, low), np.where(beyond, high, middle)
    return low
