"""Rounding is not signal, and signal beside a large mean or in small units is not rounding."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import LinearOperator

import hdcvx as hd
from tests.fixtures import mapped, regression

MODEL = hd.Lasso(0.001, standardize=True)


STORES = {
    "dense": np.asarray,
    "sparse": sparse.csr_array,
    "mapped": mapped,
    "dask": lambda X: da.from_array(X, (50, 100)),
    "operator": lambda X: LinearOperator(X.shape, X.__matmul__, X.T.__matmul__, dtype=X.dtype),
    "pandas": pd.DataFrame,
}
KINDS = [
    (kind, dtype) for kind in STORES for dtype in ("f8", "f4", "f2") if (kind, dtype) != ("sparse", "f2")
]
FRAMES = [
    pd.DataFrame,
    pl.DataFrame,
    pa.table,
    lambda columns: pd.DataFrame(columns).astype({"t": "Float32"}),
]


def total(n, dtype="f8"):
    """The sum of six shares, which is 1 but for rounding."""
    amounts = np.random.default_rng(1).gamma(2, 1, (n, 6)).astype(dtype)
    sums = (amounts / amounts.sum(axis=1, keepdims=True)).sum(axis=1)
    assert np.ptp(sums) > 0
    return sums


@pytest.mark.parametrize(("kind", "dtype"), KINDS)
def test_a_column_that_is_constant_up_to_rounding(kind, dtype):
    X, y = regression(80, 3, k=3)
    X = X.astype(dtype)
    fit, truth = hd.solve(MODEL, STORES[kind](np.c_[X, total(80, dtype)]), y), hd.solve(MODEL, X, y)
    assert fit.status == "optimal" and fit.coef[3] == 0
    assert_allclose([*fit.coef[:3], fit.intercept], [*truth.coef, truth.intercept], atol=1e-7)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("model", [MODEL, hd.Lasso(0.0), hd.BestSubset(4)])
def test_in_a_large_array_and_without_a_penalty(model, order):
    X, y = regression(60_000, 3, k=3)
    X = np.asarray(np.c_[X, total(60_000, "f4")], "f4", order)
    assert_allclose(hd.solve(model, X, y).coef, [*hd.solve(model, X[:, :3], y).coef, 0], rtol=1e-7)


@pytest.mark.parametrize("library", FRAMES)
def test_each_column_of_a_frame_has_its_own_precision(library):
    X, y = regression(80, 2, k=2)
    frame = library({"fine": 1 + 1e-8 * X[:, 0], "b": X[:, 1], "t": total(80, "f4")})
    assert_allclose(hd.solve(MODEL, frame, y).coef, [*hd.solve(MODEL, X, y).coef * [1e8, 1], 0], rtol=1e-6)


@pytest.mark.parametrize("library", [*FRAMES, lambda columns: mapped(pd.DataFrame(columns).to_numpy("f4"))])
def test_a_column_that_is_constant_in_a_fold(library):
    X, y = regression(80, 1, k=1)
    X, column = X.astype("f4").astype(float), total(80, "f4")
    column[0] = 2
    options = {"cv": [(np.arange(40, 80), np.arange(40))] * 2, "lams": [0.01, 0.001]}
    errors = hd.cross_validate(MODEL, library({"a": X[:, 0], "t": column}), y, **options).errors
    assert_allclose(errors, hd.cross_validate(MODEL, X, y, **options).errors)


@pytest.mark.parametrize("lam", [0.01, "ebic", "mb", "stars"])
def test_a_graph_leaves_it_out(lam):
    X, column = regression(80, 2, k=2)[0], total(80, "f4")
    frame = pd.DataFrame({"a": X[:, 0], "b": X.sum(axis=1), "t": column, "twice": 2 * column})
    with pytest.warns(UserWarning, match="constant columns"):
        graph = hd.graph(frame, lam)
    assert graph.constant.tolist() == [2, 3] and graph.edges.tolist() == [[0, 1]]


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
@pytest.mark.parametrize("form", [np.asarray, pd.Series])
def test_a_response_that_is_constant_up_to_rounding(form, dtype):
    X, y = regression(80, 5)[0], form(total(80, dtype))
    fit = hd.solve(hd.SqrtLasso(0.01), X, y)
    assert (fit.status, fit.support.size) == ("optimal", 0)
    assert fit.intercept == pytest.approx(np.mean(np.asarray(y, float)))
    assert not hd.cross_validate(hd.SqrtLasso(), X, y, cv=2, lams=[0.01]).sizes.any()


@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize(
    ("dtype", "mean", "step"),
    [("f8", 1.7e9, 2**-14), ("f8", 4e15, 1), ("i8", 2**52, 1), ("f4", 1e7, 1), ("f4", 2**31, 2**10)],
)
def test_real_variation_beside_a_large_mean(kind, dtype, mean, step):
    X = np.random.default_rng(0).integers(0, 5, (80, 2))
    y, moved = X @ [1, -2], (mean + step * X).astype(dtype)
    assert_allclose(hd.solve(MODEL, STORES[kind](moved), y).coef * step, hd.solve(MODEL, X, y).coef)
    assert_allclose(hd.solve(hd.Lasso(0.0), X, moved[:, 0]).coef, [step, 0], atol=1e-9 * step)


def test_one_row_that_stands_out_is_not_rounding():
    y = np.r_[1.0, np.zeros(9999)]
    assert hd.solve(MODEL, (1 + y[:, None] / 16).astype("f2"), y).coef == pytest.approx([14.4], rel=1e-4)


def test_rigorous_mode_still_speaks_of_the_floats_as_given():
    X, y = regression(80, 3, k=3)
    X = np.c_[X, total(80)]
    fit = hd.solve(MODEL, X, y)
    # Exactly the same problem, in which rounding counts.
    magnified = hd.solve(MODEL, (X - [0, 0, 0, 1]) * [1, 1, 1, 2.0**50], y)
    proof = hd.certify(MODEL, X, y, fit.coef, rigorous=True)
    assert proof.lower_bound <= magnified.objective < fit.objective and not proof
    assert not hd.witness(MODEL, X, y, fit.support, rigorous=True)


SPIKES = [3, 50, 99, 140, 201]


def fourier(real="f8"):
    """Row 31 is sin(πk)."""
    rows = np.r_[128, np.random.default_rng(0).choice(np.arange(1, 128), 30, replace=False)]
    angles = -2 * np.pi / 256 * np.outer(rows, np.arange(256)).astype(real)
    return np.r_[np.cos(angles), np.sin(angles)]


def spike_samples(X):
    y = X[:, SPIKES].astype(float).sum(axis=1)
    y[31] = 0
    return y


@pytest.mark.parametrize(("kind", "dtype"), KINDS)
def test_a_fourier_row_that_is_zero_up_to_rounding(kind, dtype):
    X = fourier("f8" if dtype == "f8" else "f4").astype(dtype)
    fit = hd.solve(hd.BasisPursuit(), STORES[kind](X), spike_samples(X))
    assert (fit.status, fit.support.tolist()) == ("optimal", SPIKES)


@pytest.mark.parametrize("left", [0, 2.0**-51, -3 * 2.0**-50, 1.2345e-18])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_its_y_may_be_rounding_too(left, fit_intercept):
    X, y = fourier(), spike_samples(fourier())
    units = np.r_[1e-25, np.ones(63)] if not fit_intercept else np.ones(64)
    X, y = np.r_[X, X[[31]] * -0.7, 0 * X[:1]] * units[:, None], np.r_[y, left, left] * units
    fit = hd.solve(hd.BasisPursuit(fit_intercept=fit_intercept), X, y)
    assert (fit.status, fit.support.tolist()) == ("optimal", SPIKES)


@pytest.mark.parametrize("scale", [1, 256**-0.5, 0.3])
@pytest.mark.parametrize("real", ["f8", "f4"])
def test_samples_from_a_formula_have_rounding_of_their_own(real, scale):
    X = fourier(real) * scale
    y = X[:, SPIKES].sum(axis=1, dtype=float)
    y[31] = np.sin(np.dtype(real).type(np.pi) * np.array([7, 61, 99], real)).sum() * scale
    if real == "f4":  # which rounds the other rows' y too, so one spike keeps them exact
        y = np.where(np.arange(62) == 31, y, X[:, 3]).astype(real)
    fit = hd.solve(hd.BasisPursuit(), X, y)
    assert fit.support.tolist() == (SPIKES if real == "f8" else [3])


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("unit", [1e-5, 1e-7, 1e-13, 1e-15, 1e-16, 1e-17, 1e-25])
def test_a_row_in_small_units_is_an_equation(unit, dtype):
    X, y = regression(12, 30)
    units = np.r_[unit, np.ones(11)]
    fit = hd.solve(hd.BasisPursuit(), (X * units[:, None]).astype(dtype), (y * units).astype(dtype))
    assert fit.objective == pytest.approx(linprog(np.ones(60), A_eq=np.c_[X, -X], b_eq=y).fun, rel=1e-5)


def test_rigorous_mode_counts_every_row():
    X, y = fourier(), spike_samples(fourier())
    assert not hd.certify(hd.BasisPursuit(), X, y, np.isin(np.arange(256), SPIKES) * 1.0, rigorous=True)


@pytest.mark.parametrize("kind", ["dense", "sparse", "mapped", "dask"])
def test_a_second_solution_takes_nothing_from_a_column_that_is_constant_up_to_rounding(kind):
    X, y = np.array([[2.0**30, 0.0], [2.0**30 + 2.0**-19, 3.0]]), np.array([1.0, 0.0])
    check = hd.unique(hd.Lasso(0.0), STORES[kind](X), y, [0, -1 / 3])
    assert check.verdict == "fails" and check.evidence[1] == pytest.approx(-1 / 3, rel=1e-12)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_column_that_is_zero_up_to_rounding(kind, dtype, fit_intercept):
    X, y = regression(80, 3, k=3)
    noise = [1 - total(80, dtype), np.log(total(80, dtype)), np.sin(np.pi * np.arange(80))]
    model = hd.Lasso(0.001, standardize=True, fit_intercept=fit_intercept)
    fit = hd.solve(model, STORES[kind](np.column_stack([X, *noise]).astype(dtype)), y)
    assert fit.support.tolist() == [0, 1, 2]
    small = (X * [1, 1e-16, 1e-7]).astype(dtype)
    assert hd.solve(model, STORES[kind](small), y).support.tolist() == [0, 1, 2]
