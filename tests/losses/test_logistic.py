"""The logistic loss against closed forms, scikit-learn and glmnet's answers."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import hdcvx as hd
from tests.fixtures import answers, real, standardised
from tests.parts import sample

SQUARE, SIDES = np.array([[-1.0, 1], [-1, -1], [1, 1], [1, -1]]), np.array([0, 0, 1, 1])


def logistic(lam=None, **options):
    return hd.Lasso(lam, loss="logistic", **options)


@pytest.mark.parametrize("lam", [0.3, 0.01, 1e-6])
def test_separable_classes_have_a_closed_form(lam):
    fit = hd.solve(logistic(lam), SQUARE, SIDES)
    assert_allclose(fit.coef, [np.log((1 - lam) / lam), 0], rtol=1e-9)
    assert fit.intercept == pytest.approx(0, abs=1e-9)
    assert hd.lam_max(fit.model, SQUARE, SIDES) == pytest.approx(0.5)


@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize(
    "model", [logistic(0), logistic(0.01, weights=[0, 1]), logistic(0, lower=0)], ids=repr
)
@pytest.mark.parametrize("ties", [0, 2], ids=["complete", "with ties"])
def test_separation_by_a_free_feature_is_an_error_with_its_direction(model, ties, solver):
    X, y = np.r_[SQUARE + np.array([5, 0]), np.tile([5.0, 0], (ties, 1))], np.r_[SIDES, [0, 1][:ties]]
    for call in (hd.solve, lambda *given, solver: hd.witness(*given, [1], solver=solver))[
        : 1 + bool(model.lam)
    ]:
        with pytest.raises(hd.NoMinimiserError, match=r"separated along unpenalised features: 0\.") as caught:
            call(model, X, y, solver=solver)
        rises = (2 * y - 1) * (X @ caught.value.proof[0] + caught.value.proof[1])
        assert rises.max() > 0 and rises.min() >= -1e-7 * rises.max()
    with pytest.raises(hd.NoMinimiserError):
        hd.certify(model, X, y, [80.0, 0])


@pytest.mark.parametrize(
    "options", [{"upper": 2}, {"ridge": 0.1}, {"constraints": lambda t: [cp.norm2(t) <= 2]}], ids=",".join
)
def test_a_limit_restores_the_minimiser(options):
    assert 0 < hd.solve(logistic(0, **options), SQUARE, SIDES).coef[0] <= 2 + 1e-9


def test_without_a_penalty_it_is_maximum_likelihood():
    X, y = sample("logistic", n=300)
    loss = lambda t: np.mean(np.logaddexp(0, t[0] + X @ t[1:]) - y * (t[0] + X @ t[1:]))  # noqa: E731
    best, fit = minimize(loss, np.zeros(13), tol=1e-10), hd.solve(logistic(0), X, y)
    assert_allclose([fit.intercept, *fit.coef], best.x, atol=1e-4)
    assert fit.objective == pytest.approx(best.fun, rel=1e-9)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 1], [2.5, 7.0]], ids=str)
def test_labels_of_any_type(labels):
    X, y = sample("logistic")
    named, plain = pd.Series(np.array(labels)[y.astype(int)]), hd.solve(logistic(0.05), X, y)
    fit = hd.solve(plain.model, X, named)
    assert_array_equal(fit.coef, plain.coef)
    assert fit.classes.tolist() == labels
    assert_allclose(fit.predict(X), 1 / (1 + np.exp(-fit.intercept - X @ fit.coef)))
    assert_array_equal(fit.classify(X), np.where(fit.predict(X) > 0.5, labels[1], labels[0]))
    assert hd.cross_validate(logistic(), X, named, cv=3, n_lams=4).best.classes.tolist() == labels


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([0, 1, 2, 1], None, "two classes .* has 3"),
        ([1, 1, 1, 1], None, "two classes .* has 1"),
        (["a", None, "b", "a"], None, "missing"),
        ([0, np.nan, 1, 1], None, "missing"),
        ([0, 1, 1], None, "length 3"),
        ([0, 0, 1, 1], [0, 0, 1, 1], "one outcome"),
        (pd.Series([0, 0, 1, 1], index=[3, 2, 1, 0]), None, "index"),
    ],
)
def test_a_bad_response_is_named(y, weights, message):
    with pytest.raises(ValueError, match=message):
        hd.solve(logistic(0.1), pd.DataFrame(SQUARE), y, sample_weight=weights)


def test_the_witness_splits_in_the_metric_of_the_curvature():
    X, y = sample("logistic", n=200)
    found = hd.witness(logistic(0.08), X, y, [0, 2, 3])
    p, inside = 1 / (1 + np.exp(-found.intercept - X @ found.coef)), np.c_[np.ones(200), X[:, [0, 2, 3]]]
    weighted = inside * (p * (1 - p))[:, None]
    assert_allclose(found.z, X.T @ (y - p) / (200 * 0.08), atol=1e-9)
    through = X.T @ weighted @ np.linalg.solve(inside.T @ weighted, np.r_[0, found.z[[0, 2, 3]]])
    assert_allclose(found.incoherence_part, through, atol=1e-8)


def test_a_copied_column_is_not_unique():
    X, y = sample("logistic")
    X[:, 5], model = X[:, 0], logistic(0.05)
    fit = hd.solve(model, X, y)
    assert hd.unique(model, X, y, fit).verdict == "fails"
    assert hd.witness(model, X, y, fit).verdict == "unknown"


def test_calls_for_least_squares_alone_say_so():
    X, y = sample("logistic")
    fit = hd.solve(logistic(0.05), X, y)
    for call in (
        lambda: hd.debias(fit, X, y),
        lambda: hd.findings(fit, X, y),
        lambda: hd.certify(fit.model, X, y, fit, rigorous=True),
        lambda: hd.theory.error_bounds(fit.model, X, sigma=1.0, k=2),
    ):
        with pytest.raises(ValueError, match="least squares only"):
            call()


@pytest.mark.parametrize("solver", ["native", "CLARABEL"])
@pytest.mark.parametrize("name", ["logistic_0.1", "logistic_0.02"])
def test_colon(name, solver):
    data, known = real("colon"), answers("answers-beyond-least-squares")["colon"][name]
    X, model = standardised(np.log(data["X"])), logistic(known["lam"])
    fit = hd.solve(model, X, data["y"], solver=solver)
    assert (fit.status, fit.support.tolist()) == ("optimal", known["support"])
    assert (fit.objective, fit.intercept) == pytest.approx((known["objective"], known["intercept"]), rel=1e-7)
    assert_allclose(fit.coef[fit.support], known["coef_on_support"], atol=1e-7)
    found = hd.witness(model, X, data["y"], fit, solver=solver)
    assert found.verdict == "holds"
    assert found.margin == pytest.approx(1 - known["max_dual_off_support"], abs=1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_a_category_with_one_outcome_never_has_a_minimiser(seed):
    rng = np.random.default_rng(seed)
    X, category = rng.standard_normal((60, 5)), rng.integers(0, 6, 60)
    y = (X[:, 1] + rng.logistic(size=60) > 0) | (category == 0)
    X = np.column_stack([np.eye(6)[category][:, 1:], X])
    X[:, 0] += 10 * X[:, 7] * (seed % 2)
    with pytest.raises(hd.NoMinimiserError):
        hd.solve(hd.Lasso(0.0, loss="logistic"), X, y)


def test_an_outlier_is_not_a_separation_and_an_undecided_search_proves_nothing():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 3))
    y = X[:, 0] + rng.logistic(size=100) > 0
    X[0, 0], y[0] = 1e12, True
    with pytest.warns(hd.ConvergenceWarning):
        fit = hd.solve(hd.Lasso(0.01, loss="logistic", weights=[0, 1, 1]), X, y)
    assert fit.status == "inaccurate" and "not decided" in fit.notes[-1]
