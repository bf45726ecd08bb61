"""Kinds of fault that the campaign found, each on its smallest case, with the right answer."""

from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd

STORAGES = np.asarray, sparse.csr_array, aslinearoperator


@pytest.mark.parametrize("store", STORAGES)
def test_a_zero_in_a_large_column_does_not_make_its_row_the_only_one_that_counts(store):
    whole = np.array([[0, -2, 5], [-3, -2, 5], [2, 0, 5], [-2, -4, 5], [-3, -2, 5]])
    units, coef = 2.0 ** np.array([9, -25, -27]), np.array([1.0, -1.0, -2.0])
    fit = hd.solve(hd.BasisPursuit(), store(whole * units), whole @ coef)
    assert fit.status == "optimal"
    assert fit.coef * units == pytest.approx(coef, rel=1e-9)
    with pytest.raises(hd.InfeasibleError):
        hd.solve(hd.BasisPursuit(), store(whole * units), whole @ coef + [0, 1, 0, 0, 0])


@pytest.mark.filterwarnings("ignore::hdcvx.ConvergenceWarning")
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_an_exact_fit_is_exact_whatever_the_units_of_rows_and_columns(fit_intercept):
    rng, proved = np.random.default_rng(0), 0
    for _ in range(150):
        n, d = rng.integers(2, 9, 2)
        X = rng.integers(-3, 4, (n, d)) * (rng.random((n, d)) < 0.6)
        y = X @ rng.integers(-2, 3, d)
        rows = 2.0 ** (rng.integers(-27, 28, n) * rng.integers(2) * (not fit_intercept))
        X, y = X * rows[:, None] * 2.0 ** rng.integers(-27, 28, d), y * rows
        fit = hd.solve(hd.BasisPursuit(fit_intercept=fit_intercept), X, y)
        if fit.status == "optimal":
            proved += 1
            assert np.linalg.norm(fit.predict(X) - y) <= 1e-7 * np.linalg.norm(y)
    assert proved >= 145


def test_a_near_duplicate_does_not_hide_a_duplicate():
    first, nudge = np.array([-2, -1, -1, 1, -3, 2.0]), np.array([2, -2, 2, 2, 1, -1]) * 2.0**-20
    X = np.column_stack([first, first, [-3, -1, 1, -3, 2, 0], first + nudge, [1, 0, 0, 0, 3, 3]])
    coef = np.array([-8.0, 0, 2, 0, 2])
    check = hd.unique(hd.BasisPursuit(standardize=True), X, X @ coef, coef)
    assert check.verdict == "fails"
    assert check.evidence[0] + check.evidence[1] == pytest.approx(-8)


def test_a_constraint_that_is_touched_without_force_does_not_prove_uniqueness():
    model = hd.BasisPursuit(
        weights=[1, 0.5, 0.5, 0, 3], noise=20, standardize=True, constraints=lambda t: [cp.sum(t) <= 1]
    )
    X, y = sparse.csr_array([[-1, 0, -2, -1, -(2.0**-19)]]), [-4.0]
    assert hd.unique(model, X, y, hd.solve(model, X, y)).verdict != "holds"  # θ₃ may be 0 or 1


def test_a_coefficient_one_bit_inside_its_bound_pins_no_multiplier():
    X, y = np.array([[0, -3, 2], [-2, 2, -3], [0, 1, 0], [0, -3, -3.0]]), [-7, 3, 4, -5]
    model = hd.Lasso(
        1.15e-13, lower=-1, upper=0.5, fit_intercept=False, constraints=lambda t: [cp.sum(t) == 1]
    )
    assert hd.solve(model, X, y).coef == pytest.approx([0.5, 0.5, 0])
    assert hd.witness(model, X, y, [0, 1]).verdict != "fails"


@pytest.mark.filterwarnings("ignore::hdcvx.ConvergenceWarning")
def test_cancelling_coefficients_do_not_lift_a_bound_above_the_optimum():
    rng = np.random.default_rng(0)
    for _ in range(20):
        X, coef = rng.standard_normal((3, 3)) * [2.0**-19, 1, 2.0**13], np.array([2.0**19, 2, 0])
        X, y = np.column_stack([X, X[:, 2] / 4]), X @ coef
        exact = np.array([*coef[:2], coef.sum() / 3, -4 * coef.sum() / 3])  # the only feasible point
        fit = hd.solve(hd.BasisPursuit(standardize=True, constraints=lambda t: [cp.sum(t) == 0]), X, y)
        assert fit.certificate.lower_bound <= np.sqrt((X**2).mean(axis=0)) @ np.abs(exact) * (1 + 1e-9)


@pytest.mark.parametrize("solver", ["auto", "CLARABEL", "SCIP"])
def test_a_flat_response_gets_zero_coefficients(solver):
    X = np.random.default_rng(0).standard_normal((3, 6))
    fit = hd.solve(hd.Lasso(0, constraints=lambda t: [cp.sum(t) <= 0]), X, np.full(3, 2.0), solver=solver)
    assert fit.status == "optimal"
    assert not fit.coef.any()


def test_with_a_flat_response_the_rounding_floor_follows_the_coefficients():
    X = 1e-12 * np.array([[1.0, 1], [2, 2.001]])
    model = hd.Lasso(0, fit_intercept=False)
    assert hd.certify(model, X, np.zeros(2), [0.0, 0.0]).verdict == "holds"
    assert hd.certify(model, X, np.zeros(2), [1e-3, -1e-3]).verdict == "fails"


@pytest.mark.parametrize("k", [1, 2])
def test_best_subset_does_not_take_an_operators_estimated_norms_for_exact(k):
    rng = np.random.default_rng(0)
    for _ in range(40):
        X, y = rng.standard_normal((6, 5)) * rng.uniform(0.5, 2, 5), rng.standard_normal(6)
        fit = hd.solve(hd.BestSubset(k, fit_intercept=False), aslinearoperator(X), y)
        least = min(np.linalg.lstsq(X[:, subset], y)[1][0] for subset in combinations(range(5), k))
        assert fit.objective == pytest.approx(least / 12)


def test_with_a_flat_response_a_small_misfit_is_still_a_misfit():
    X, model = np.array([[1e-12, 1.0]]), hd.BasisPursuit(constraints=lambda t: [cp.sum(t) == 1])
    assert hd.certify(model, X, [0.0], [1 + 1e-12, -1e-12]).verdict == "holds"
    assert hd.certify(model, X, [0.0], [1.0, 0.0]).verdict == "fails"


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def test_a_small_row_counts_where_its_y_is_zero():
    X, y = np.array([[1, 2, 0], [0, 1e-8, -1e-10]]), [1.0, 0]
    assert hd.solve(hd.BasisPursuit(), X, y).coef == pytest.approx([1, 0, 0])
    assert hd.certify(hd.BasisPursuit(), X, y, [0, 0.5, 0]).verdict == "fails"


@pytest.mark.parametrize("store", STORAGES)
def test_a_sparse_system_does_not_depend_on_the_units_of_its_rows(store):
    rng = np.random.default_rng(0)
    for _ in range(25):
        X = rng.standard_normal((30, 60)) * (rng.random((30, 60)) < 0.08)
        y, units = X[:, :10].sum(axis=1), 10.0 ** rng.integers(-5, 6, 30)
        fit = hd.solve(hd.BasisPursuit(), store(X * units[:, None]), y * units)
        assert fit.objective == pytest.approx(linprog(np.ones(120), A_eq=np.c_[X, -X], b_eq=y).fun)


def test_rows_are_evened_out_of_core_too(tmp_path):
    dask = pytest.importorskip("dask.array")
    units = np.array([1, 1, 1e-12])
    X, y = (np.eye(3, 4) + np.eye(3, 4, 1)) * units[:, None], [1, 2, 3] * units
    for stored in (mapped(X, tmp_path), dask.from_array(X, chunks=2)):
        assert hd.solve(hd.BasisPursuit(), stored, y).objective == pytest.approx(4)


def test_a_rigorous_misfit_is_in_the_users_units():
    rng = np.random.default_rng(1)
    X, units = rng.standard_normal((20, 40)), 2.0 ** rng.integers(-17, 18, 20)
    X = X * units[:, None]
    fit = hd.solve(hd.BasisPursuit(), X, y := X @ rng.standard_normal(40))
    assert hd.certify(fit.model, X, y, fit.coef, rigorous=True).verdict == "holds"
    assert hd.certify(fit.model, X, y, 0.999 * fit.coef, rigorous=True).verdict == "fails"


def test_lam_max_waits_for_weights_that_nearly_tie():
    rng = np.random.default_rng(5)
    X, weights = rng.standard_normal((60, 40)), 1 + 1e-2 * rng.random(40)
    y = X[:, :3].sum(axis=1) + rng.standard_normal(60)
    model = hd.Lasso(weights=weights, fit_intercept=False, constraints=lambda t: [cp.sum(t) == 1])
    # At rest the lightest feature takes all. Another enters once its gain beats its extra weight.
    lightest = weights.argmin()
    gains = (X - X[:, [lightest]]).T @ (y - X[:, lightest]) / 60
    others = np.arange(40) != lightest
    top = (gains[others] / (weights[others] - weights[lightest])).max()
    assert hd.lam_max(model, X, y) == pytest.approx(top, rel=1e-6)


@pytest.mark.parametrize("stretch", [1e10, 1e12, 1e13, 1e14])
@pytest.mark.parametrize("step", [1e-4, 0.1])
def test_a_huge_dual_point_buys_no_allowance(stretch, step):
    X, y = np.array([[1.0, 2, 0], [1, 2, 0], [0, 1, 1]]), [2.0, 2, 1]
    dual = np.array([1, 1, 2]) + stretch * np.array([1, -1, 0])  # the equal rows cancel the stretch
    assert hd.certify(hd.BasisPursuit(), X, y, [0, 1, 0], dual=[1, 1, 2]).verdict == "holds"
    assert hd.certify(hd.BasisPursuit(), X, y, [2 * step, 1 - step, step], dual=dual).verdict == "fails"


@pytest.mark.parametrize("stretch", 10.0 ** np.arange(8, 17))
@pytest.mark.parametrize("speck", [1e-20, 1e-4])
def test_nor_does_it_with_a_speck_on_a_faint_column(stretch, speck):
    X, y = np.array([[1.0, 2, 0, 1e-10], [1, 2, 0, 1e-10], [0, 1, 1, 3e-10]]), [2.0, 2, 1]
    dual = np.array([1, 1, 2]) + stretch * np.array([1, -1, 0])
    assert hd.certify(hd.BasisPursuit(), X, y, [0.02, 0.99, 0.01, speck], dual=dual).verdict == "fails"


@pytest.mark.parametrize("stretch", [1e10, 1e12, 5e13, 1e15])
def test_a_huge_dual_point_proves_no_more_than_the_optimum(stretch):
    X, y = np.array([[1.0, 0, 1], [1, 0, 1], [0, 1, 1]]), np.ones(3)  # whose optimum is [1, 1, 0], at 2
    for length, claim in product([1, 1.001, 10], [[0, 0, 0], [0, 0, 1]]):
        dual = length * np.array([1, 1, 2]) + stretch * np.array([1, -1, 0])
        certificate = hd.certify(hd.BasisPursuit(weights=[1, 1, 2.004383032784244]), X, y, claim, dual=dual)
        assert certificate.verdict == "fails"
        assert certificate.lower_bound <= 2 + 1e-12


def test_a_dual_point_that_would_overflow_is_refused():
    with pytest.raises(ValueError, match="dual is over"):
        hd.certify(hd.Lasso(0.1), np.eye(3), [1, 2, 4], np.zeros(3), dual=[1e160, 0, 0])


@pytest.mark.parametrize("mean", [0, 3e4, 1e5])
def test_the_rounding_of_a_large_mean_is_no_new_direction(mean):
    X, y = np.split(np.random.default_rng(0).standard_normal((15, 4)), [3], axis=1)
    converted = 1.8 * (X[:, 0] + mean) + 32
    fit = hd.solve(hd.BestSubset(4), np.column_stack([X + mean, converted]), y[:, 0])
    rss = np.linalg.lstsq(np.column_stack([X, np.ones(15)]), y)[1][0]
    assert (fit.status, fit.support.size) == ("optimal", 3)
    assert fit.objective == pytest.approx(rss / 30)


@pytest.mark.filterwarnings("ignore::hdcvx.ConvergenceWarning")
@pytest.mark.parametrize(("n", "others"), [(20, [0]), (20, [0, 4]), (6, [0])])
def test_scip_is_not_believed_about_a_direction_that_it_cannot_see(n, others):
    generator = np.random.default_rng(0)
    X, hidden = generator.standard_normal((n, 7)), generator.standard_normal(n)
    X[:, 1] = X[:, others].sum(axis=1) + 1e-10 * hidden
    fit = hd.solve(hd.BestSubset(len(others) + 1, fit_intercept=False), X, hidden, solver="SCIP")
    assert fit.certificate.lower_bound < 1e-9  # since these columns fit y to the digits that they have


def test_a_near_dependence_wider_than_k_leaves_scip_its_proof():
    generator = np.random.default_rng(0)
    shares = generator.dirichlet(np.ones(7), 30).astype(np.float32)  # whose sum is 1, to seven digits
    y = shares[:, 0] + 0.1 * generator.standard_normal(30)
    assert hd.solve(hd.BestSubset(2), shares, y, solver="SCIP").status == "optimal"


@pytest.mark.filterwarnings("ignore::hdcvx.ConvergenceWarning")
def test_one_feasible_point_is_not_none():
    X, y = np.array([[-500, 139, -9.6e7, 1.4e-6], [469, -1.4e5, 2.8e8, 1.4e-6]]), [1.4, -0.9]
    model = hd.BestSubset(
        4, ridge=2400, lower=0.25, upper=2, fit_intercept=False, constraints=lambda t: [cp.sum(t) == 1]
    )
    assert hd.solve(model, X, y, solver="SCIP").coef == pytest.approx([0.25] * 4)
