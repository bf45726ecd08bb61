"""The solvers and the CVXPY programs, against programs written out by hand."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hdcvx as hd
from tests.fixtures import SOLVERS, regression

TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}


def by_hand(X, y, lam, weights, ridge, lower, upper, fit_intercept, standardize, sample_weight):
    shares = sample_weight / sample_weight.sum()
    scale = np.sqrt(shares @ (X - fit_intercept * (shares @ X)) ** 2) if standardize else 1.0
    theta, b = cp.Variable(X.shape[1]), cp.Variable() if fit_intercept else 0.0
    objective = shares @ cp.square(y - b - X @ theta) / 2 + lam * cp.norm1(
        cp.multiply(weights * scale, theta)
    )
    objective += ridge / 2 * cp.sum_squares(cp.multiply(scale, theta))
    bounds = [theta >= lower] * (lower is not None) + [theta <= upper] * (upper is not None)
    return cp.Problem(cp.Minimize(objective), bounds).solve(**TIGHT)


@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(12, 30), (40, 8), (25, 25), (20, 200)]),
    lam=st.sampled_from([0.003, 0.05, 0.5]),
    ridge=st.sampled_from([0.0, 0.0, 0.3]),
    bounds=st.sampled_from([(None, None), (0.0, None), (-0.5, 0.7), (0.01, 1.0), (None, -0.01)]),
    fit_intercept=st.booleans(),
    standardize=st.booleans(),
    solver=st.sampled_from(["native", "native", "CLARABEL", "SCS"]),
)
def test_lasso_options_match_the_program_by_hand(
    seed, shape, lam, ridge, bounds, fit_intercept, standardize, solver
):
    X, y = regression(*shape, seed=seed)
    rng = np.random.default_rng(seed)
    X = X * rng.uniform(0.3, 3, shape[1]) + rng.normal(size=shape[1])
    weights = np.r_[0, 0, rng.uniform(0.5, 2, shape[1] - 2)]
    sample_weight = np.r_[0, rng.uniform(0.2, 3, shape[0] - 1)]
    options = {"weights": weights, "ridge": ridge, "lower": bounds[0], "upper": bounds[1]}
    options |= {"fit_intercept": fit_intercept, "standardize": standardize}
    expected = by_hand(X, y, lam, **options, sample_weight=sample_weight)
    model = hd.Lasso(lam, **options)
    fit = hd.solve(model, X, y, sample_weight=sample_weight, solver=solver)
    assert_allclose(fit.objective, expected, rtol=1e-7)
    assert_allclose(
        hd.to_cvxpy(model, X, y, sample_weight=sample_weight).problem.solve(**TIGHT), expected, rtol=1e-7
    )
    assert hd.certify(model, X, y, fit.coef, intercept=fit.intercept, sample_weight=sample_weight)
    wrong = hd.certify(model, X, y, fit.coef * 0.9, sample_weight=sample_weight)
    assert wrong.verdict == "fails"
    assert wrong.lower_bound <= expected * (1 + 1e-7)


MODELS = [
    hd.Lasso(0.1),
    hd.Lasso(0.1, ridge=0.2, upper=1.0),
    hd.Slope(0.05, standardize=True),
    hd.SqrtLasso(0.2),
    hd.BasisPursuit(),
    hd.BasisPursuit(noise=2.0, fit_intercept=True),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_named_constraint_carries_the_dual_point(model):
    X, y = regression(20, 30)
    weights = np.arange(1.0, 21)
    program, fit = (
        hd.to_cvxpy(model, X, 7 * y, sample_weight=weights),
        hd.solve(model, X, 7 * y, sample_weight=weights),
    )
    assert_allclose(program.problem.solve(**TIGHT), fit.objective, rtol=1e-7)
    assert_allclose(program.coef.value, fit.coef, atol=1e-4)
    assert_allclose(program.constraints["residual"].dual_value, fit.dual, atol=1e-4)


def test_the_named_constraints_carry_the_subgradient():
    X, y = regression()
    program, fit = hd.to_cvxpy(hd.Lasso(0.1), X, y), hd.solve(hd.Lasso(0.1), X, y)
    program.problem.solve(**TIGHT)
    duals = program.constraints["positive_part"].dual_value - program.constraints["negative_part"].dual_value
    assert_allclose(duals / 0.1, fit.subgradient, atol=1e-6)
    assert_allclose(fit.dual, (y - fit.predict(X)) / len(y), atol=1e-12)
    assert_allclose(X.T @ fit.dual, 0.1 * fit.subgradient, atol=1e-12)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-8, 1), (1, 1e8), (1e6, 1e-8)])
def test_units_do_not_matter(solver, x_scale, y_scale):
    X, y = regression(20, 30)
    expected = hd.solve(hd.Lasso(0.1), X, y).coef
    fit = hd.solve(hd.Lasso(0.1 * x_scale * y_scale), X * x_scale, y * y_scale, solver=solver)
    assert_allclose(fit.coef * x_scale / y_scale, expected, rtol=1e-8, atol=0)


@pytest.mark.parametrize("model", MODELS[:4], ids=repr)
def test_a_weight_is_a_repeated_row(model):
    X, y = regression()
    counts = np.arange(30) % 4
    repeated = hd.solve(model, np.repeat(X, counts, axis=0), np.repeat(y, counts))
    assert_allclose(hd.solve(model, X, y, sample_counts=counts).coef, repeated.coef, rtol=1e-8, atol=0)


def test_a_wide_program_is_never_compiled_whole(monkeypatch):
    X, y = regression(30, 100_000)
    sizes, compile_problem = [], cp.Problem.get_problem_data

    def recording(problem, *arguments, **options):
        sizes.append(problem.size_metrics.num_scalar_variables)
        return compile_problem(problem, *arguments, **options)

    monkeypatch.setattr(cp.Problem, "get_problem_data", recording)
    fit = hd.solve(hd.Lasso(0.8), X, y, solver="clarabel")
    assert_array_equal(fit.support, hd.solve(hd.Lasso(0.8), X, y).support)
    assert 0 < max(sizes) < 1000


def test_a_solver_that_cannot_take_the_program_names_those_that_can():
    with pytest.raises(ValueError, match=r"HIGHS cannot.*CLARABEL.*SCS"):
        hd.solve(hd.SqrtLasso(), *regression(), solver="HIGHS")


def test_a_solver_that_reports_optimal_is_not_believed(monkeypatch):
    monkeypatch.setattr("hdcvx.solvers.restricted_conic.polish", lambda program, rough, *rest: rough)
    monkeypatch.setattr("hdcvx.solvers.working_set.polish", lambda program, rough, *rest: rough)
    X, y = regression()
    with pytest.warns(hd.ConvergenceWarning) as warned:
        fit = hd.solve(hd.Lasso(0.1), X, y, solver="SCS", solver_options={"eps_abs": 1e-2, "eps_rel": 1e-2})
    assert (fit.report.status, fit.status, len(warned)) == ("optimal", "inaccurate", 1)
    assert 0 < fit.objective - hd.solve(hd.Lasso(0.1), X, y).objective <= fit.certificate.gap


@pytest.mark.parametrize("solver", ["native", "CLARABEL"])
def test_a_time_limit_keeps_a_true_gap(solver):
    X, y = regression(100, 1000)
    with pytest.warns(hd.ConvergenceWarning, match="time_limit"):
        fit = hd.solve(hd.Lasso(0.005), X, y, solver=solver, time_limit=0)
    assert (fit.status, fit.certificate.verdict) == ("time_limit", "unknown")
    assert fit.certificate.lower_bound <= hd.solve(hd.Lasso(0.005), X, y).objective < fit.objective


def test_a_warm_start_saves_passes_and_changes_nothing():
    X, y = regression(100, 1000)
    cold = hd.solve(hd.Lasso(0.01), X, y)
    warm = hd.solve(hd.Lasso(0.01), X, y, warm_start=cold)
    assert warm.passes < cold.passes
    assert_allclose(warm.coef, cold.coef, rtol=1e-8, atol=0)
    assert_allclose(
        hd.solve(hd.Lasso(0.01), X, y, warm_start=np.ones(1000)).coef, cold.coef, rtol=1e-8, atol=0
    )


def test_certify_rejects_a_wrong_intercept_and_is_not_fooled_by_a_dual():
    X, y = regression()
    model = hd.Lasso(0.1)
    fit = hd.solve(model, X, y)
    shifted = hd.certify(model, X, y, fit.coef, intercept=fit.intercept + 0.1)
    assert shifted.verdict == "fails"
    assert_allclose(shifted.gap, 0.1**2 / 2)
    for dual in (100 * fit.dual, y, np.ones(30)):
        assert hd.certify(model, X, y, 0 * fit.coef, dual=dual).lower_bound <= fit.objective * (1 + 1e-12)
    assert hd.certify(model, X, y, fit.coef, dual=fit.dual)
    assert hd.certify(model, X, y, fit.coef, dual=0 * y).verdict == "unknown"


@pytest.mark.parametrize(
    "options", [{}, {"lower": -0.01, "upper": 0.02}, {"weights": np.r_[0, np.ones(1499)]}]
)
def test_an_elastic_net_with_far_more_non_zeros_than_samples(options):
    X, y = regression(25, 1500)
    path = hd.path(hd.Lasso(ridge=2.0, **options), X, y, lams=[0.1, 0.01, 0.003, 0.0])
    assert path.sizes[1] > 250
    for level in path:
        assert_allclose(level.objective, hd.to_cvxpy(level.model, X, y).problem.solve(**TIGHT), rtol=1e-7)
        assert_allclose(hd.solve(level.model, X, y).coef, level.coef, rtol=1e-5, atol=0)


@pytest.mark.parametrize("twin_distance", [None, 1e-3, 1e-6, 0.0])
def test_a_float32_gram_matrix_costs_no_accuracy(twin_distance):
    X, y = regression(2500, 300, k=200)
    if twin_distance is not None:
        X[:, 250:] = X[:, :50] + twin_distance * X[:, 250:]
    fit, exact = hd.solve(hd.Lasso(0.01), X, y), hd.path(hd.Lasso(), X, y, lams=[0.02, 0.01])[1]
    assert fit.certificate.relative_gap < 1e-10
    assert_allclose(fit.predict(X), exact.predict(X), atol=1e-8)
    assert fit.support.size == exact.support.size
