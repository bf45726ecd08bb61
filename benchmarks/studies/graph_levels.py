"""Which way of choosing a graph's level recovers it best: `python -m benchmarks.studies.graph_levels`."""

import warnings
from collections.abc import Callable

import numpy as np

import hdcvx as hd
from hdcvx import graphs

TRUTHS = {"chain": graphs.chain(100), "grid": graphs.grid(10), "hub": graphs.hub(100)}
CHOICES = {
    "ebic": {"lam": "ebic"},
    "ebic, fdr = 1": {"lam": "ebic", "fdr": 1},
    "mb": {"lam": "mb"},
    "stars": {"lam": "stars"},
    "stars, fdr = 1": {"lam": "stars", "fdr": 1},
}
NULLS = {
    "Gaussian, 100 × 300": lambda rng: rng.standard_normal((100, 300)),
    "Student's t with 2 degrees of freedom, 200 × 100": lambda rng: rng.standard_t(2, (200, 100)),
    "Binary with 2% ones, 300 × 100": lambda rng: rng.random((300, 100)) < 0.02,
    "Counts with means from 0.02 to 5, 300 × 100": lambda rng: rng.poisson(
        np.geomspace(0.02, 5, 100), (300, 100)
    ),
}
SIZES, DRAWS = (100, 400, 1600), 10


def scores(truth: graphs.KnownGraph, n: int, options: dict) -> np.ndarray:
    """The mean F1 score of the edges, and the mean share of them that are false."""
    results = []
    for seed in range(DRAWS):
        edges = hd.graph(truth.sample(n, seed), **options).edges
        true = np.count_nonzero(truth.precision[*edges.T])
        results.append([2 * true / (len(edges) + len(truth.edges)), (len(edges) - true) / max(len(edges), 1)])
    return np.mean(results, axis=0)


def null_edges(draw: Callable, lam: str) -> str:
    """The mean number of edges at the defaults, and in brackets without any of their safeguards."""
    draws = [draw(np.random.default_rng(seed)) for seed in range(DRAWS)]
    safe, plain = (
        np.mean([len(hd.graph(Z, lam, **options).edges) for Z in draws])
        for options in ({}, {"transform": None, "fdr": 1})
    )
    return f"{safe:.1f} ({plain:.1f})"


def main() -> None:
    def show(label: str, row: np.ndarray) -> None:
        print(f"| {label} |", " | ".join(f"{f1:.2f} ({false:.2f})" for f1, false in row), "|", flush=True)

    print("| Graph | " + " | ".join(CHOICES) + " |", "|" + " --- |" * (1 + len(CHOICES)), sep="\n")
    rows = []
    for name, truth in TRUTHS.items():
        for n in SIZES:
            rows.append(np.array([scores(truth, n, options) for options in CHOICES.values()]))
            show(f"{name}, n = {n}", rows[-1])
    show("mean", np.mean(rows, axis=0))

    warnings.filterwarnings("ignore", "Z has constant columns")
    print("\n| Independent columns | ebic | mb | stars |", "|" + " --- |" * 4, sep="\n")
    for name, draw in NULLS.items():
        print(f"| {name} |", " | ".join(null_edges(draw, lam) for lam in ("ebic", "mb", "stars")), "|")


if __name__ == "__main__":
    main()
