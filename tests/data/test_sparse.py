"""A sparse X gives the design, and so the fit, that its dense form does."""

import numpy as np
import pytest
import scipy.sparse as sp

import hdcvx as hd
from hdcvx.data.dataset import read_dataset
from hdcvx.data.per_row import PerRow
from tests.fixtures import HARD


def problem(n=40, d=60, density=0.2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 6, (n, d)) * (rng.random((n, d)) < density)
    return X.astype(float), X[:, :4] @ [2, -1, 3, -2] + rng.standard_normal(n)


def assert_same_fit(model, sparse, dense, y, **options):
    fit, truth = hd.solve(model, sparse, y, **options), hd.solve(model, dense, y, **options)
    assert fit.status == "optimal"
    np.testing.assert_array_equal(fit.support, truth.support)
    np.testing.assert_allclose(fit.coef, truth.coef, rtol=1e-7, atol=1e-10)
    assert fit.objective == pytest.approx(truth.objective, rel=1e-9)
    assert fit.intercept == pytest.approx(truth.intercept, rel=1e-7)
    return fit


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_products_and_gram_match_the_dense_design(intercept, weighted):
    X, y = problem()
    X[:, 5], X[:, 6], X[:, 7] = 0, 7, X[:, 7] + 1e9
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 4, 40) if weighted else None
    sparse, dense = (read_dataset(form, y, PerRow(weights), intercept) for form in (sp.csc_array(X), X))
    A, x, r = dense.design.columns(np.arange(60)), rng.standard_normal(60), rng.standard_normal((3, 40))
    design, block = sparse.design, sparse.design.block()
    block.add(np.arange(10))
    block.gram()
    block.add(np.arange(20, 30), vacant=np.array([1, 3]))
    B = A[:, block.features]
    for got, wanted in [
        (design.columns(np.arange(60)), A),
        (sparse.correlation, dense.correlation),
        (design.product(x), A @ x),
        (design.correlate(r), r @ A),
        (block.dense(), B),
        (block.correlate(r[0]), r[0] @ B),
        (block.product(x[:18]), B @ x[:18]),
        (block.gram()[:18, :18], B.T @ B),
    ]:
        np.testing.assert_allclose(got, wanted, atol=1e-13)


@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("layout", ["csc", "csr", "coo", "bsr", "dia", "dok", "lil"])
def test_every_format(layout, kind):
    X, y = problem()
    sparse = getattr(sp, f"{layout}_{kind}")(X)
    fit = assert_same_fit(hd.Lasso(0.1), sparse, X, y)
    np.testing.assert_allclose(fit.predict(sparse), X @ fit.coef + fit.intercept)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int64, np.float32, np.longdouble])
def test_every_dtype(dtype):
    X, y = problem()
    X = (20 * X).astype(dtype)
    assert_same_fit(hd.Lasso(0.1, standardize=True), sp.csr_array(X), X.astype(float), y)


@pytest.mark.parametrize("layout", [sp.csc_array, sp.csr_matrix])
@pytest.mark.parametrize("dtype", [np.float64, np.int16])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_unsorted_duplicate_and_zero_entries_are_read_but_not_changed(layout, dtype, index):
    rng = np.random.default_rng(2)
    parts = rng.integers(-2, 3, 360).astype(dtype), rng.integers(0, 30, 360), np.arange(0, 361, 12)
    X, y = layout(parts, shape=(30, 30), copy=True), rng.standard_normal(30)
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    assert_same_fit(hd.Lasso(0.05, standardize=True), X, X.toarray(), y)
    for now, before in zip((X.data, X.indices, X.indptr), parts, strict=True):
        np.testing.assert_array_equal(now, before)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("weight", [0, 1])
def test_a_bad_entry_is_located(value, weight):
    X, y = problem()
    X[:, 2] += 1e6
    X[7, 11] = value
    with pytest.raises(ValueError, match="row 7, column 11"):
        hd.solve(hd.Lasso(0.1), sp.csr_array(X), y, sample_weight=np.where(np.arange(40) == 7, weight, 1))


def test_huge_means_give_the_exact_answer():
    case = HARD["huge-means-sparse"]
    fit = hd.solve(hd.Lasso(case["params"]["lam"]), sp.csc_array(case["X"]), case["y"])
    assert fit.status == "optimal"
    assert fit.objective == pytest.approx(case["expect"]["objective"], rel=1e-13)
    assert fit.intercept == pytest.approx(case["expect"]["intercept"], rel=1e-13)
    np.testing.assert_allclose(fit.coef, case["expect"]["coef"], rtol=1e-13)


@pytest.mark.parametrize("mean", [3, 10, 1e4, 1e12])
def test_a_huge_mean_may_hide_behind_zeros_that_have_no_weight(mean):
    X, y = problem()
    weights = np.arange(40) % 3
    moved = X.copy()
    moved[weights > 0, :3] += mean
    fit = hd.solve(hd.Lasso(0.1, standardize=True), sp.csc_array(moved), y, sample_weight=weights)
    truth = hd.solve(hd.Lasso(0.1, standardize=True), X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(fit.coef, truth.coef, atol=1e-11)


@pytest.mark.parametrize("X", [np.zeros((5, 3)), np.full((5, 3), 0.1), np.array([[1.0, 0, 2]])])
def test_columns_without_spread_stay_out(X):
    y = np.arange(len(X)) + 1.0
    fit = hd.solve(hd.Lasso(0.0, standardize=True), sp.csr_array(X), y)
    assert (fit.status, fit.support.size, fit.intercept) == ("optimal", 0, pytest.approx(y.mean()))


@pytest.mark.parametrize(
    "model",
    [
        hd.Lasso(0.05, fit_intercept=False),
        hd.Lasso(0.05, ridge=0.3, standardize=True),
        hd.Lasso(0.05, lower=-0.5, upper=1.0),
        hd.Lasso(0.05, weights=np.arange(60) % 7),
        hd.SqrtLasso(0.1),
        hd.BasisPursuit(),
        hd.BasisPursuit(noise=2.0),
    ],
)
def test_every_model(model):
    X, y = problem()
    assert_same_fit(model, sp.csc_array(X), X, y)
    assert_same_fit(model, sp.csc_array(X), X, y, sample_weight=1 + np.arange(40) % 3)
