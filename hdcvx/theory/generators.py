"""Seeded designs, signals and noises. `seed` is anything that `numpy.random.default_rng` takes."""

import math
from typing import Any

import numpy as np
from scipy.linalg import hadamard

from hdcvx.base.arrays import Floats
from hdcvx.base.limits import require_dense
from hdcvx.data.arguments import as_choice, as_count, as_number, as_sparsity


def design_covariance(d: int, correlation: float = 0.0, structure: str = "ar") -> Floats:
    """The covariance of a Gaussian design's rows: ρ^|i−j| for `"ar"`, ρ off the diagonal for `"equal"`."""
    d, _ = _shape(d, d)
    rho, lags = _correlation(correlation, structure), np.abs(np.arange(d)[:, None] - np.arange(d))
    return rho ** (lags if structure == "ar" else np.minimum(lags, 1))


def gaussian_design(
    n: int, d: int, *, correlation: float = 0.0, structure: str = "ar", normalize: bool = False, seed: Any = 0
) -> Floats:
    """Independent Gaussian rows with the covariance of `design_covariance`.

    With `normalize`, each column is then scaled to a mean square of exactly 1.
    """
    (n, d), rho = _shape(n, d), _correlation(correlation, structure)
    rng = _stream(seed, "design")
    X = rng.standard_normal((d, n)).T
    if rho and structure == "ar":
        for j in range(1, d):
            X[:, j] = rho * X[:, j - 1] + math.sqrt(1 - rho**2) * X[:, j]
    elif rho:
        X = math.sqrt(1 - rho) * X + math.sqrt(rho) * rng.standard_normal((n, 1))
    return _normalized(X) if normalize else X


def rademacher_design(n: int, d: int, *, seed: Any = 0) -> Floats:
    """Independent fair signs."""
    return _stream(seed, "design").choice([-1.0, 1.0], _shape(n, d))


def orthogonal_design(n: int, d: int, *, seed: Any = 0) -> Floats:
    """A uniformly random design with X'X/n = I. It needs n ≥ d."""
    n, d = _shape(n, d)
    if n < d:
        raise ValueError(f"n is {n}, but {d} orthogonal columns need at least as many rows.")
    basis, triangle = np.linalg.qr(gaussian_design(n, d, seed=seed))
    return basis * np.sign(triangle.diagonal()) * math.sqrt(n)


def fourier_design(n: int, d: int, *, seed: Any = 0) -> Floats:
    """n random rows of the d×d Hartley matrix, the real form of the Fourier transform. It needs n ≤ d."""
    n, d = _shape(n, d)
    if n > d:
        raise ValueError(f"n is {n}, but the transform of {d} features has only {d} rows.")
    return _hartley(np.sort(_stream(seed, "design").choice(d, n, replace=False)), np.arange(d), d)


def incoherent_design(n: int, d: int, k: int, *, seed: Any = 0) -> Floats:
    """A design that satisfies INC(k) and is not orthogonal.

    With n ≥ d its columns have random correlations of up to 0.9/(32k). With n < d ≤ 2n it joins
    spikes to waves, which needs n > 2048k², or n ≥ 1024k² if n is a power of two. Random signs would
    need far more rows.
    """
    (n, d), rng = _shape(n, d), _stream(seed, "design")
    k = as_sparsity(k, d)
    if n >= d:
        upper = np.triu(rng.uniform(-1, 1, (d, d)), 1)
        # The second limit keeps the Gram matrix positive definite when d is large.
        spectrum = max(float(np.abs(np.linalg.eigvalsh(upper + upper.T)).max()), 1.0)
        gram = np.eye(d) + (upper + upper.T) * min(0.9 / (32 * k), 0.5 / spectrum)
        return orthogonal_design(n, d, seed=rng) @ np.linalg.cholesky(gram).T
    has_signs = n.bit_count() == 1 and n >= 1024 * k**2
    if d > 2 * n or not (has_signs or n > 2048 * k**2):
        raise ValueError(
            f"n = {n} is too small for INC({k}) with d = {d}. Take n >= d, or n >= d/2 together with "
            f"n > {2048 * k**2} or a power of two n >= {1024 * k**2}."
        )
    chosen = rng.choice(n, d - n, replace=False)
    waves = hadamard(n, dtype=np.int8)[:, chosen] if has_signs else _hartley(np.arange(n), chosen, n)
    return np.hstack([math.sqrt(n) * np.eye(n), waves])[:, rng.permutation(d)] * rng.choice([-1.0, 1.0], d)


def sparse_signal(d: int, k: int, *, amplitude: float = 1.0, kind: str = "signs", seed: Any = 0) -> Floats:
    """d coefficients, of which k at random places are non-zero and have random signs.

    Args:
        d: The length.
        k: The number of non-zeros.
        amplitude: Their scale.
        kind: Their sizes over `amplitude`: 1 for `"signs"`, from 1 to 2 for `"uniform"`, half-normal
            for `"gaussian"`, and 1, 1/2, ..., 1/k for `"decaying"`.
        seed: The seed.
    """
    signal, rng = np.zeros(as_count(d, "d", 1)), _stream(seed, "signal")
    k = as_sparsity(k, d, least=0)
    sizes = {
        "signs": np.ones(k),
        "uniform": 1 + rng.random(k),
        "gaussian": np.abs(rng.standard_normal(k)),
        "decaying": 1 / np.arange(1, k + 1),
    }
    values = as_number(amplitude, "amplitude", positive=True) * sizes[as_choice(kind, "kind", sizes)]
    signal[rng.choice(d, k, replace=False)] = values * rng.choice([-1.0, 1.0], k)
    return signal


def noise(n: int, sigma: float = 1.0, *, kind: str = "gaussian", seed: Any = 0) -> Floats:
    """Independent noise with mean 0 and standard deviation `sigma`.

    `"gaussian"`, `"rademacher"` and `"uniform"` are σ-sub-Gaussian, as the bounds assume. `"laplace"`
    and `"student"` (3 degrees of freedom) are not.
    """
    n, rng = as_count(n, "n", 1), _stream(seed, "noise")
    draws = {
        "gaussian": lambda: rng.standard_normal(n),
        "rademacher": lambda: rng.choice([-1.0, 1.0], n),
        "uniform": lambda: rng.uniform(-1, 1, n) * math.sqrt(3),
        "laplace": lambda: rng.laplace(size=n) / math.sqrt(2),
        "student": lambda: rng.standard_t(3, n) / math.sqrt(3),
    }
    return as_number(sigma, "sigma") * draws[as_choice(kind, "kind", draws)]()


def _stream(seed: Any, purpose: str) -> np.random.Generator:
    """One stream for each purpose. Otherwise noise drawn with a design's seed would repeat its columns."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng([np.random.default_rng(seed).integers(2**63), *purpose.encode()])


def _shape(n: Any, d: Any) -> tuple[int, int]:
    shape = as_count(n, "n", 1), as_count(d, "d", 1)
    require_dense(shape, "this design", "Ask for fewer rows or columns.")
    return shape


def _correlation(correlation: Any, structure: Any) -> float:
    rho = as_number(
        correlation, "correlation", signed=as_choice(structure, "structure", ("ar", "equal")) == "ar"
    )
    if abs(rho) >= 1:
        raise ValueError(f"correlation must be below 1 in size, but is {correlation}.")
    return rho


def _normalized(X: Floats) -> Floats:
    return X / np.sqrt(np.mean(X**2, axis=0))


def _hartley(rows: Any, columns: Any, size: int) -> Floats:
    angles = 2 * np.pi * (np.outer(rows, columns) % size) / size
    return np.cos(angles) + np.sin(angles)
