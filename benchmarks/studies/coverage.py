"""The coverage of `hd.debias` at its defaults: `python -m benchmarks.studies.coverage [draws]`.

The rows on real data need `HDCVX_DATA`.
"""

import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

import hdcvx as hd

# n, d, k, the design, its correlation, the true coefficients (None for uniform on 0 to 2), their places
SETTINGS = [
    (200, 50, 3, "independent", 0.0, 1.0, "adjacent"),
    (100, 500, 3, "independent", 0.0, 1.0, "adjacent"),
    (100, 500, 3, "AR", 0.9, None, "adjacent"),
    (100, 500, 3, "AR", 0.9, None, "scattered"),
    (100, 500, 3, "equicorrelated", 0.8, None, "scattered"),
    (200, 300, 10, "AR", 0.5, 1.0, "adjacent"),
    (200, 300, 10, "AR", 0.5, 0.25, "adjacent"),
    (100, 300, 10, "AR", 0.5, 1.0, "scattered"),
]


def study(setting: tuple, draws: int) -> np.ndarray:
    """Coverage of active and of null coefficients, the median width, power, and any false finding."""
    n, d, k, design, rho, size, places = setting
    lags = np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    root = np.linalg.cholesky(rho ** (lags if design == "AR" else lags > 0))
    rng, results = np.random.default_rng(0), []
    for _ in range(draws):
        X, truth = rng.standard_normal((n, d)) @ root.T, np.zeros(d)
        active = np.arange(k) if places == "adjacent" else rng.choice(d, k, replace=False)
        truth[active] = size or rng.uniform(0, 2, k)
        y = X @ truth + rng.standard_normal(n)
        found = hd.debias(hd.solve(hd.Lasso(0.15), X, y), X, y)
        covered, hits = (found.lower <= truth) & (truth <= found.upper), truth[found.significant] != 0
        width = np.median(found.upper - found.lower)
        results.append(
            [covered[active].mean(), covered[truth == 0].mean(), width, hits.sum() / k, (~hits).any()]
        )
    return np.mean(results, axis=0)


def infer(X: np.ndarray, y: np.ndarray, constraints: Any = None, **options: Any) -> hd.Inference:
    model = hd.Lasso(0.2 * y.std(), standardize=True, constraints=constraints)
    fit = hd.solve(model, X, y, sample_weight=options.get("sample_weight"))
    return hd.debias(fit, X, y, **options)


# Each draws data, and gives the inference and the positions of the true features. Of the others, the first
# is the one most at risk.
Draw = tuple[hd.Inference, list[int]]


def rare_binary(rng: np.random.Generator, n: int, d: int) -> Draw:
    return infer(1.0 * (rng.random((n, d)) < 0.02), 1.0 * (rng.random(n) < 0.05)), []


def rare_skewed(rng: np.random.Generator, n: int, d: int) -> Draw:
    return infer(1.0 * (rng.random((n, d)) < 0.02), rng.lognormal(0, 1.5, n)), []


def rare_counts(rng: np.random.Generator, n: int, d: int) -> Draw:
    return infer(rng.poisson(0.05, (n, d)), rng.negative_binomial(0.5, 0.5, n)), []


def noisy_group(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = np.c_[np.arange(n) < 20, rng.standard_normal((n, d - 1))]
    return infer(X, rng.standard_normal(n) * (1 + 2 * X[:, 0])), []


def skewed_group(carriers: int, rng: np.random.Generator, n: int, d: int, alone: bool = False) -> Draw:
    """The carriers' noise is log-normal and four times the others', which is normal if they are `alone`."""
    X, noise = np.c_[np.arange(n) < carriers, rng.standard_normal((n, d - 1))], rng.lognormal(size=n)
    noise -= np.exp(0.5)
    if alone:
        noise[carriers:] = rng.normal(0, 2.16, n - carriers)
    return infer(X, noise * (1 + 3 * X[:, 0])), []


def growing_noise(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = rng.standard_normal((n, d))
    return infer(X, X[:, 1] + rng.standard_normal(n) * X[:, 0]), [1]


def heavy_tails(rng: np.random.Generator, n: int, d: int) -> Draw:
    return infer(rng.standard_t(2, (n, d)) * np.logspace(-6, 6, d), rng.standard_t(2, n)), []


def clustered(rng: np.random.Generator, n: int, d: int) -> Draw:
    """Half the features, and half the noise, are the same throughout each of 20 groups."""
    groups = np.arange(n) % 20
    X = rng.standard_normal((n, d))
    X[:, ::2] = X[groups, ::2] + 0.3 * rng.standard_normal(X[:, ::2].shape)
    return infer(X, X[:, 1] + rng.standard_normal(20)[groups] + rng.standard_normal(n), groups=groups), [1]


def dominant_group(carriers: int, rng: np.random.Generator, n: int, d: int, shared: float = 1.0) -> Draw:
    """Forty groups of 5 follow one with all the other rows. The first few groups carry a dummy."""
    groups = np.r_[np.zeros(n - 200, int), 1 + np.arange(200) // 5]
    X = np.c_[groups < carriers, rng.standard_normal((n, d - 1))]
    return infer(X, rng.normal(0, shared, 41)[groups] + rng.standard_normal(n), groups=groups), []


def surveyed(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = rng.standard_normal((n, d))
    return infer(X, X[:, 1] + rng.standard_normal(n), sample_weight=rng.lognormal(0, 1, n)), [1]


def opposite_pair(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = rng.standard_normal((n, d))
    change = X[:, 2].copy()
    X[:, 2], X[:, 0] = 0.95 * X[:, 1] + 0.31 * change, 0.7 * change + 0.7 * X[:, 0]
    return infer(X, 3 * X[:, 1] - 3 * X[:, 2] + rng.standard_normal(n)), [1, 2]


def timestamps(rng: np.random.Generator, n: int, d: int) -> Draw:
    start, duration = 1.7e9 + rng.uniform(0, 3e7, n), rng.exponential(2, n)
    X = np.c_[duration + rng.standard_normal(n), start, start + duration, rng.standard_normal((n, d - 3))]
    return infer(X, duration + rng.standard_normal(n)), [1, 2]


def log_contrast(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = rng.standard_normal((n, d))
    X -= np.log(np.exp(X).sum(axis=1, keepdims=True))
    y = X[:, 1] - X[:, 2] + rng.standard_normal(n)
    return infer(X, y, lambda theta: [cp.sum(theta) == 0]), [1, 2]


def selected(rng: np.random.Generator, n: int, d: int) -> Draw:
    X, y = rng.standard_normal((n, d)), rng.standard_normal(n)
    return infer(X, y, features=np.argsort(-np.abs(X.T @ (y - y.mean())))[:5]), []


def shuffled(name: str, rng: np.random.Generator, n: int, d: int) -> Draw:
    with np.load(Path(os.environ["HDCVX_DATA"]) / f"{name}.npz") as data:
        return infer(data["X"][:n, :d], rng.permutation(data["y"][:n])), []


TALL, WIDE = (200, 40), (200, 300)
NULLS: dict[str, tuple[Callable[..., Draw], list[tuple[int, int]]]] = {
    "Features in 2% of rows, binary y with 5% ones": (rare_binary, [(300, 100), (300, 400)]),
    "Features in 2% of rows, log-normal y": (rare_skewed, [(300, 100), (300, 400)]),
    "Rare counts, overdispersed count y": (rare_counts, [TALL, WIDE]),
    "20 rows with three times the noise": (noisy_group, [TALL, (200, 140), WIDE]),
    "15 rows with four times the log-normal noise": (partial(skewed_group, 15), [(300, 10)]),
    "30 rows with four times the log-normal noise": (partial(skewed_group, 30), [(300, 10)]),
    "15 such rows, and normal noise in the others": (partial(skewed_group, 15, alone=True), [(300, 10)]),
    "Noise proportional to a feature": (growing_noise, [TALL, WIDE]),
    "t₂ features in mixed units, t₂ noise": (heavy_tails, [TALL, WIDE]),
    "20 correlated groups, given as `groups`": (clustered, [(200, 10), TALL, WIDE]),
    "A dummy for one group of 1,000 rows, beside 40 of 5": (partial(dominant_group, 1), [(1200, 2)]),
    "Log-normal survey weights": (surveyed, [TALL, WIDE]),
    "Beside a pair with correlation 0.95 and opposite effects": (opposite_pair, [(100, 200)]),
    "Beside start and end timestamps": (timestamps, [TALL, WIDE]),
    "Log shares, with coefficients that sum to zero": (log_contrast, [TALL, (100, 200)]),
    "`features` chosen by their correlation with y": (selected, [(100, 500)]),
    "Gut bacteria counts (combo), y shuffled": (partial(shuffled, "combo"), [(96, 40), (96, 87)]),
}


def null_study(draw: Callable[..., Draw], n: int, d: int, draws: int) -> np.ndarray:
    """How often the first null feature has p ≤ 0.05, the average one does, and any is significant."""
    rng, results = np.random.default_rng(0), []
    for _ in range(draws):
        found, true = draw(rng, n, d)
        rejected = found.p_values[~np.isin(found.features, true)] <= 0.05
        results.append([rejected[0], rejected.mean(), not np.isin(found.significant, true).all()])
    return np.mean(results, axis=0)


def print_row(cells: Iterable[str], values: Iterable[float] = ()) -> None:
    print("|", " | ".join([*cells, *(f"{value:.3f}" for value in values)]), "|", flush=True)


def main() -> None:
    draws = int(sys.argv[1]) if sys.argv[1:] else 300
    print_row(["n × d", "Design", "Non-zeros", "Active", "Null", "Width", "Power", "Any false"])
    print_row(["---"] * 8)
    for setting in SETTINGS:
        n, d, k, design, rho, size, places = setting
        cells = [f"{n} × {d}", f"{design} {rho or ''}".strip(), f"{k} {places}, size {size or '0 to 2'}"]
        print_row(cells, study(setting, draws))
    print()
    print_row(["Setting", "n × d", "First", "Average", "Any false"])
    print_row(["---"] * 5)
    for name, (draw, shapes) in NULLS.items():
        for n, d in shapes if "HDCVX_DATA" in os.environ or "combo" not in name else ():
            print_row([name, f"{n} × {d}"], null_study(draw, n, d, draws))


if __name__ == "__main__":
    main()
