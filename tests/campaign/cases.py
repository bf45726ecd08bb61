"""Seeded, tiny and awkward problems that cross every model, solver, input kind and option.

Data are whole numbers times powers of two, or generic floats, so that what is dependent is exactly so.
"""

from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd
from tests.fixtures import SOLVERS, mapped

MODELS = ["Lasso"] * 4 + [
    "Slope",
    "Slope",
    "SqrtLasso",
    "BasisPursuit",
    "BasisPursuit",
    "BestSubset",
    "BestSubset",
]
TRAITS = [
    "duplicate",
    "negated",
    "near duplicate",
    "dependent",
    "constant",
    "zero",
    "dependent rows",
    "huge mean",
    "column scales",
    "scale",
]


def _narrowest(X):
    return next(X.astype(dtype) for dtype in ("i1", "f4", "f8") if np.array_equal(X.astype(dtype), X))


def _dask(X):
    import dask.array

    return dask.array.from_array(X, chunks=2)


STORAGE = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "memmap": lambda X: mapped(X, order="F"),
    "narrow": _narrowest,
    "CSR": sparse.csr_array,
    "COO": sparse.coo_matrix,
    "pandas": pd.DataFrame,
    "Polars": lambda X: pl.DataFrame(X, orient="row"),
    "operator": aslinearoperator,
    "Dask": _dask,
}
_STORAGE_SHARES = np.array([8, 2, 2, 2, 3, 1, 1, 1, 2, 0.2])


@dataclass
class Case:
    """`total` and `budget` stand for the constraints sum(θ) == total and sum(θ) <= budget.

    `rounding` is in the X that hdcvx gets, and not in the oracle's.
    """

    name: str
    X: np.ndarray
    y: np.ndarray
    sample_counts: np.ndarray | None
    traits: list
    options: dict = field(default_factory=dict)
    total: float | None = None
    budget: float | None = None
    solver: str = "auto"
    storage: str = "C"
    rounding: np.ndarray | None = None

    @property
    def model(self):
        constraints = None
        if self.total is not None:
            constraints = lambda theta: [cp.sum(theta) == self.total]  # noqa: E731
        elif self.budget is not None:
            constraints = lambda theta: [cp.sum(theta) <= self.budget]  # noqa: E731
        return getattr(hd, self.name)(**self.options, constraints=constraints)

    @property
    def stored(self):
        with np.errstate(invalid="ignore"):
            return STORAGE[self.storage](self.X if self.rounding is None else self.X + self.rounding)


def _data(rng, n, d, traits, fits_exactly):
    is_whole = bool({"dependent", "dependent rows", "huge mean"} & set(traits)) or rng.random() < 0.7
    X = rng.integers(-3, 4, (n, d)).astype(float) if is_whole else rng.standard_normal((n, d))
    if "many zeros" in traits:
        X *= rng.random((n, d)) < 0.5
    for trait in traits:
        i, j, k = rng.permutation(np.resize(np.arange(d), max(d, 3)))[:3]
        match trait:
            case "duplicate" | "negated":
                X[:, j] = X[:, i] * (1 if trait == "duplicate" else -1)
            case "near duplicate":
                X[:, j] = X[:, i] + rng.integers(-2, 3, n) * 2.0 ** -rng.choice([7, 14, 20])
            case "dependent":
                X[:, k] = X[:, i] + X[:, j]
            case "constant" | "zero":
                X[:, j] = 5.0 * (trait == "constant")
            case "dependent rows":
                X[-1] = X[0] - X[n // 2]
    y = X @ (rng.integers(-2, 3, d) * (rng.random(d) < 0.6))
    if not fits_exactly:
        y = rng.choice(
            [y + rng.integers(-3, 4, n), y + rng.standard_normal(n), np.full(n, 0.1), 0 * y],
            p=[0.5, 0.44, 0.04, 0.02],
        )
    return X, y


def make_case(seed):
    rng = np.random.default_rng(seed)

    def sometimes(chance):
        return rng.random() < chance

    name = str(rng.choice(MODELS))
    n, d = (
        int(rng.choice([1, 2, 3, 4, 5, 6, 9])),
        int(rng.choice([1, 2, 3, 3] if name == "Slope" else [1, 2, 3, 4, 4, 5])),
    )
    traits = [trait for trait in TRAITS if sometimes(0.17)]
    traits += ["many zeros"] * (seed % 5 == 1)
    fit_intercept = sometimes(0.3 if name == "BasisPursuit" else 0.7)
    if not fit_intercept and "huge mean" in traits:
        traits.remove("huge mean")
    X, y = _data(rng, n, d, traits, sometimes(0.85 if name == "BasisPursuit" else 0.1))
    x_scale, y_scale = 2.0 ** rng.integers(-27, 28, 2) if "scale" in traits else (1.0, 1.0)
    if "huge mean" in traits:
        X, y = X + 2.0**30 * rng.integers(-1, 2, d), y + 2.0**30 * rng.integers(0, 2)
    X = X * x_scale * (2.0 ** rng.integers(-27, 28, d) if "column scales" in traits else 1.0)
    if not fit_intercept and (aside := np.random.default_rng([seed, 1])).random() < 0.15:
        units = 2.0 ** (aside.integers(-27, 28, n) * (aside.random(n) < 0.5))
        X, y, traits = X * units[:, None], y * units, [*traits, "row scales"]
    weights = np.r_[1.0, rng.integers(0, 4, n - 1)] if sometimes(0.25) else None
    case = Case(
        name, X, y * y_scale, weights, traits, {"fit_intercept": fit_intercept, "standardize": sometimes(0.3)}
    )
    _choose_options(case, rng, unit=y_scale / x_scale)
    if sometimes(0.3):
        case.solver = str(rng.choice(["native", "SCIP"] if name == "BestSubset" else SOLVERS))
    case.storage = str(rng.choice(list(STORAGE), p=_STORAGE_SHARES / _STORAGE_SHARES.sum()))
    rows = case.X if weights is None else case.X[weights > 0]
    spreads = rows.std(axis=0)
    if (
        case.storage == "operator"
        and fit_intercept
        and np.any((spreads > 0) & (1e3 * spreads < np.abs(rows[0])))
    ):
        # Products with such a column have lost its digits before hdcvx sees them.
        case.storage = "C"
    # The manual says that a column of fractions counts as constant if it varies only in its last digits.
    is_flat = (np.ptp(rows, axis=0) <= 73 * 2.0**-52 * np.abs(rows).max(axis=0)) & (rows % 1).any(axis=0)
    # And as zero if it is a few multiples of the spacing at 1, beside a far larger one.
    multiples, sizes = np.abs(rows) * 2.0**53, spreads if fit_intercept else np.sqrt((rows**2).mean(axis=0))
    is_zero = ((multiples % 1 == 0) & (multiples <= 32)).all(axis=0) & (sizes < 1e-9 * min(sizes.max(), 1))
    peaks = np.abs(rows).max(axis=0)
    if case.storage == "narrow" and ((peaks > 0) & (peaks <= 2.0**-19)).any():
        case.storage = "C"  # in float32, that rule would take such a column too
    if (rounding := (case.X - rows[0]) * (is_flat | is_zero) if fit_intercept else case.X * is_zero).any():
        case.X, case.rounding = case.X - rounding, rounding
    return case


def _choose_options(case, rng, unit):
    """`unit` is the size of a typical coefficient."""
    options, d = case.options, case.X.shape[1]
    if case.name != "BestSubset" and rng.random() < 0.35:
        options["weights"] = rng.choice([0.0, 0.5, 1.0, 3.0], d)
    if case.name == "Slope":
        penalised = np.count_nonzero(options.get("weights", np.ones(d)))
        own = np.sort(np.r_[3.0, rng.integers(0, 4, d)])[::-1][:penalised]
        options["sequence"] = [own if penalised else "log", "log", "bh"][rng.integers(3)]
    if case.name in ("Lasso", "BestSubset"):
        if rng.random() < 0.25:
            options["ridge"] = float(rng.choice([1e-6, 0.5])) * (
                1 if options["standardize"] else np.median(case.X.var(axis=0))
            )
        if rng.random() < 0.25 and d < 5:
            lower, upper = [(0, np.inf), (-1, 0.5), (0.25, 2), (-np.inf, 1)][rng.integers(4)]
            options["lower"], options["upper"] = lower * unit, upper * unit
    if case.name == "BestSubset":
        options["k"] = int(rng.integers(0, d + 2))
        options["include"] = [d - 1] if rng.random() < 0.2 else None
    elif case.name == "BasisPursuit":
        spread = np.linalg.norm(case.y - options["fit_intercept"] * case.y.mean())
        options["noise"] = float(rng.choice([0, 0, 0, 0.01, 0.3, 5.0]) * spread)
    else:
        top = hd.lam_max(case.model, case.X, case.y, sample_counts=case.sample_counts)
        options["lam"] = top * float(rng.choice([0, 1e-14, 1e-7, 0.01, 0.1, 0.25, 0.5, 0.5, 1, 2]))
    if rng.random() < 0.12:
        setattr(case, str(rng.choice(["total", "total", "budget"])), float(rng.choice([0, 1])) * unit)
