"""Fits and paths by products alone."""

import time

import numpy as np
import pytest
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import hdcvx as hd
from hdcvx.base.errors import ConvergenceWarning, TooLargeError
from hdcvx.solvers.products import columns
from tests.fixtures import regression
from tests.models.pursuit_problems import sampled_cosines

WEIGHTS = np.r_[0.0, np.linspace(0.5, 2, 79)]
MODELS = [
    hd.Lasso(0.1),
    hd.Lasso(0.1, weights=WEIGHTS, fit_intercept=False),
    hd.Lasso(0.05, ridge=0.1, lower=-0.5, upper=1),
    hd.Lasso(0.1, standardize=True),
    hd.Slope(0.1),
    hd.Slope(0.1, sequence="bh", weights=WEIGHTS),
    hd.SqrtLasso(),
    hd.SqrtLasso(0.02),
    hd.BasisPursuit(),
    hd.BasisPursuit(noise=3.0, fit_intercept=True),
    hd.BasisPursuit(noise=3.0, weights=WEIGHTS, standardize=True),
]


@pytest.fixture
def no_columns(monkeypatch):
    """As if every support were too large for its columns to be held."""
    monkeypatch.setattr(columns, "_MOST_COLUMNS", -1)


def data(is_tight):
    X, y = regression(40, 80)
    return (9 * np.linalg.qr(X.T)[0].T, y) if is_tight else (X * np.linspace(0.5, 2, 80) + 0.3, y + 2)


def picture(side):
    rows, across = np.mgrid[:side, :side] / side
    return ((rows - 0.4) ** 2 + (across - 0.5) ** 2 < 0.1) + np.sin(9 * rows * across)


@pytest.mark.parametrize("counts", [None, np.arange(40) % 3])
@pytest.mark.parametrize("is_tight", [False, True])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_small_supports_end_exact(model, is_tight, counts):
    X, y = data(is_tight)
    fit, dense = (hd.solve(model, form, y, sample_counts=counts) for form in (aslinearoperator(X), X))
    assert fit.support.tolist() == dense.support.tolist()
    assert fit.coef == pytest.approx(dense.coef, abs=1e-9)
    assert fit.intercept == pytest.approx(dense.intercept, abs=1e-9)


@pytest.mark.parametrize("is_tight", [False, True])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_products_alone_reach_the_optimum(model, is_tight, no_columns):
    X, y = data(is_tight)
    fit, optimum = hd.solve(model, aslinearoperator(X), y, tol=1e-6), hd.solve(model, X, y).objective
    assert fit.objective == pytest.approx(optimum, rel=1e-5)
    assert fit.certificate.lower_bound <= optimum * (1 + 1e-12)


@pytest.mark.parametrize("most_columns", [-1, 70, 5000])
@pytest.mark.parametrize("model", [hd.Lasso(), hd.Slope(), hd.SqrtLasso()], ids=repr)
def test_paths_carry_on_when_columns_run_out(model, most_columns, monkeypatch):
    monkeypatch.setattr(columns, "_MOST_COLUMNS", most_columns)
    X, y = data(True)
    path, dense = (hd.path(model, form, y, n_lams=12, min_ratio=0.05) for form in (aslinearoperator(X), X))
    assert path.lams == pytest.approx(dense.lams)
    assert path.coefs == pytest.approx(dense.coefs, abs=1e-4)


def test_columns_in_any_units(no_columns):
    X, y = regression(40, 80)
    units = 10.0 ** (4 * (np.arange(80) % 5) - 8)
    fit = hd.solve(hd.Lasso(0.1, weights=units), aslinearoperator(X * units), y)
    assert fit.coef * units == pytest.approx(hd.solve(hd.Lasso(0.1), X, y).coef, abs=1e-6)


def test_a_sparse_signal_is_recovered_exactly_from_a_long_transform():
    X, theta = sampled_cosines((1 << 14,), 0.05)[0], np.zeros(1 << 14)
    theta[np.arange(1, 31) ** 2] = np.geomspace(1, 1e-3, 30)
    fit = hd.solve(hd.BasisPursuit(), X, X @ theta)
    assert fit.support.tolist() == np.flatnonzero(theta).tolist()
    assert fit.coef == pytest.approx(theta, abs=1e-13)


def test_pylops_operators():
    pylops = pytest.importorskip("pylops")
    X = pylops.Restriction(128, np.arange(0, 128, 2)) @ pylops.CausalIntegration(128)
    y = X @ (np.arange(128) % 40 == 0).astype(float)
    model = hd.Lasso(0.01, ridge=1e-3)
    fit = hd.solve(model, X, y)
    assert fit.coef == pytest.approx(hd.solve(model, X.todense(), y).coef, abs=1e-9)
    assert fit.predict(X) == pytest.approx(X @ fit.coef + fit.intercept)


def test_an_image_that_stops_early_is_feasible_and_has_its_true_gap(no_columns):
    X, kept = sampled_cosines((96, 96), 0.25)
    y = picture(96).ravel()[kept]
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        fit = hd.solve(hd.BasisPursuit(), X, y, time_limit=0.2)
    lower = fit.dual @ y / np.abs(X.rmatvec(fit.dual)).max()
    assert X @ fit.coef == pytest.approx(y, abs=1e-11)
    assert fit.certificate.gap == pytest.approx(np.abs(fit.coef).sum() - lower, rel=1e-5)


def test_no_product_is_started_long_after_the_time_limit():
    X, y = regression(100, 300)
    calls = []

    def slow(coef):
        calls.append(time.sleep(0.01))
        return X @ coef

    with pytest.warns(ConvergenceWarning):
        hd.solve(hd.Lasso(1e-3), LinearOperator(X.shape, slow, X.T.dot, dtype=float), y, time_limit=0.1)
    assert len(calls) < 40


def test_an_operator_may_spoil_its_input_and_reuse_its_output():
    X, y = regression()

    def careless(matrix):
        buffer = np.empty(len(matrix))

        def product(vector):
            buffer[:], vector[:] = matrix @ vector, 0
            return buffer

        return product

    operator = LinearOperator(X.shape, careless(X), careless(X.T), dtype=float)
    assert hd.solve(hd.Lasso(0.1), operator, y).coef == pytest.approx(hd.solve(hd.Lasso(0.1), X, y).coef)


X0 = regression()[0]


@pytest.mark.parametrize(
    ("matvec", "rmatvec", "error", "message"),
    [
        (X0.dot, None, TypeError, "without an adjoint"),
        (X0.dot, np.linalg.pinv(X0).dot, ValueError, "not the adjoint"),
        (X0.dot, (1.00001 * X0.T).dot, ValueError, "not the adjoint"),
        (lambda v: X0 @ v + 1, X0.T.dot, ValueError, "not the adjoint"),
        (lambda v: X0 @ v * np.nan, X0.T.dot, ValueError, "NaN"),
        (lambda v: X0 @ v * 1j, X0.T.dot, TypeError, "complex"),
    ],
)
def test_bad_operators_are_refused_by_name(matvec, rmatvec, error, message):
    with pytest.raises(error, match=message):
        hd.solve(hd.Lasso(0.1), LinearOperator(X0.shape, matvec, rmatvec, dtype=float), regression()[1])


@pytest.mark.parametrize("model", [hd.Lasso(0.1, standardize=True), hd.SqrtLasso()], ids=repr)
def test_column_norms_are_never_guessed(model):
    X, kept = sampled_cosines((1 << 16,), 0.25)
    with pytest.raises(TooLargeError, match="standardize=False"):
        hd.solve(model, X, np.cos(kept))
