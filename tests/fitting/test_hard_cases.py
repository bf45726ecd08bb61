from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import hdcvx as hd
from hdcvx.base import conic
from tests.fixtures import SOLVERS, real, regression


@pytest.mark.parametrize("solver", ["CLARABEL", "HIGHS"])
@pytest.mark.parametrize("seed", range(4))
def test_basis_pursuit_on_columns_that_span_sixteen_decades(solver, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((40 if seed % 2 else 15, 30))
    y = X @ rng.standard_normal(30)
    X *= 10 ** rng.uniform(-8, 8, 30)
    fit = hd.solve(hd.BasisPursuit(), X, y, solver=solver)
    assert fit.status == "optimal"
    assert fit.objective == pytest.approx(hd.solve(hd.BasisPursuit(), X, y).objective, rel=1e-7)


@pytest.mark.parametrize("seed", [0, 1, 8, 16, 31])
def test_an_unpenalised_zero_of_an_exact_fit_is_exact(seed):
    X, weights = np.random.default_rng(seed).standard_normal((60, 140)), np.ones(140)
    weights[7:10] = 0
    for model in hd.BasisPursuit(weights=weights), hd.SqrtLasso(0.1, weights=weights, fit_intercept=False):
        assert hd.solve(model, X, X[:, :3] @ [2, -1, 1]).support.tolist() == [0, 1, 2]


def test_a_constrained_fit_that_interpolates_is_a_good_warm_start():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 400))
    y = X[:, :5] @ [2, -2, 1, 1, -1] + 0.5 * rng.standard_normal(30)
    model = hd.SqrtLasso(0.01, constraints=lambda t: [cp.diff(t[:10]) <= 0])
    cold = hd.solve(model, X, y)
    warm = hd.solve(model, X, y, solver="native", warm_start=cold, time_limit=30)
    assert cold.sigma < 1e-10
    assert warm.status == "optimal"
    assert warm.passes <= 2 * cold.passes


@pytest.mark.parametrize("share", [0.3, 0.1, 0.01])
@pytest.mark.parametrize("name", ["gasoline", "eyedata"])
def test_highs_on_nearly_collinear_columns(name, share):
    data, model = real(name), hd.Lasso(standardize=True)
    model = model.with_lam(share * hd.lam_max(model, data["X"], data["y"]))
    fit, native = (hd.solve(model, data["X"], data["y"], solver=solver) for solver in ("HIGHS", "native"))
    assert fit.support.tolist() == native.support.tolist()


@pytest.mark.parametrize("share", [0.01, 0.001])
def test_highs_on_many_rows_of_small_entries(share):
    data = real("diabetes64")
    model = hd.Lasso(share * hd.lam_max(hd.Lasso(), data["X"], data["y"]))
    fit, native = (hd.solve(model, data["X"], data["y"], solver=solver) for solver in ("HIGHS", "native"))
    assert fit.status == "optimal" and fit.support.tolist() == native.support.tolist()


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name in ("CLARABEL", "ECOS")])
def test_exponential_cones_on_unscaled_measurements(solver):
    X, y = load_breast_cancer(return_X_y=True)
    boxed = hd.Slope(0.001, loss="logistic", lower=-1, upper=1, constraints=lambda t: [cp.diff(t[:5]) <= 0])
    for model in [hd.Lasso(0.001, loss="logistic"), boxed][: 2 if solver == "CLARABEL" else 1]:
        assert hd.solve(model, X, y, solver=solver).status == "optimal"


def test_a_solver_that_fails_leaves_a_point_no_worse_than_zero(monkeypatch):
    X, y = load_breast_cancer(return_X_y=True)
    null = hd.solve(hd.Lasso(1e6, loss="logistic"), X, y).objective
    monkeypatch.setattr(conic, "run", lambda *_, **__: conic.SolverReport("solver_error", False, 0.0, 0.0))
    with pytest.warns(hd.ConvergenceWarning):
        fit = hd.solve(hd.Lasso(0.001, loss="logistic"), X, y, solver="CLARABEL")
    assert fit.objective <= null * (1 + 1e-12)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("lower", "upper"), [(-0.002, 0.002), (0, 0.001), (-0.0005, 0.01)])
def test_slope_in_a_tight_box(lower, upper, standardize):
    data, model = real("riboflavin"), hd.Slope(standardize=standardize)
    model = model.with_lam(0.01 * hd.lam_max(model, data["X"], data["y"]))
    boxes = {"lower": lower, "upper": upper}, {"constraints": lambda t: [t <= upper, t >= lower]}
    first, second = (hd.solve(replace(model, **box), data["X"], data["y"], solver="native") for box in boxes)
    assert first.objective == pytest.approx(second.objective, rel=1e-8)
    assert np.count_nonzero(first.coef == upper) > 10


def test_best_subset_under_equalities_that_one_subset_meets():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 17))
    y, rows = X[:, :3].sum(1) + rng.standard_normal(40), 1.0 * rng.integers(-5, 6, (5, 17))
    fit = hd.solve(hd.BestSubset(2, constraints=lambda t: [rows @ t == rows[:, [4, 9]] @ [2e4, 3e4]]), X, y)
    assert fit.coef[[4, 9]] == pytest.approx([2e4, 3e4]) and fit.support.size == 2


def test_nested_options_override_ours():
    X, y = regression()
    options = {"highs_options": {"qp_iteration_limit": 50_000, "time_limit": 100.0}}
    assert (
        hd.solve(hd.Lasso(0.3), X, y, solver="HIGHS", solver_options=options, time_limit=50).status
        == "optimal"
    )


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        *((solver, {"no_such_option": 1}) for solver in ("CLARABEL", "OSQP", "SCS", "HIGHS", "SCIP")),
        ("CLARABEL", {"direct_solve_method": "guess"}),
        ("CLARABEL", {"max_iter": -1}),
        ("OSQP", {"eps_abs": -1.0}),
        ("HIGHS", {"highs_options": {"no_such_option": 1}}),
    ],
)
def test_a_bad_option_is_a_value_error(solver, options):
    with pytest.raises(ValueError, match=f"solver_options were refused by {solver}"):
        hd.solve(hd.Lasso(0.3), *regression(), solver=solver, solver_options=options)


@pytest.mark.parametrize(
    "box", [lambda t: cp.abs(t) <= np.linspace(0.1, 0.3, 8), lambda t: cp.norm(2 * t, "inf") <= 0.4]
)
def test_a_box_written_with_magnitudes_is_native_and_keeps_its_multipliers(box):
    X, y = regression(30, 8)
    model = hd.Slope(0.01, constraints=lambda t: [box(t), cp.abs(t[0] - t[1]) <= 0.01])
    fit, program = hd.solve(model, X, y, solver="native"), hd.to_cvxpy(model, X, y)
    assert fit.objective == pytest.approx(program.problem.solve("CLARABEL"), rel=1e-6)
    for position, found in enumerate(fit.multipliers):
        expected = program.constraints[f"constraint_{position}"].dual_value
        assert np.shape(found) == np.shape(expected) and found == pytest.approx(expected, abs=1e-3)
    assert np.any(fit.multipliers[0])


def test_best_subset_keeps_time_to_fit_every_subset(monkeypatch):
    def stalled(program, problem, best, settings):
        given.append(settings.deadline.remaining)
        return best, 0.0, None

    given, (X, y) = [], regression(30, 11)
    monkeypatch.setattr("hdcvx.subset.miqp._solve_and_refit", stalled)
    fit = hd.solve(hd.BestSubset(3, constraints=lambda t: [cp.sum(t) == 1]), X, y, time_limit=100)
    assert fit.status == "optimal" and given[0] < 96
