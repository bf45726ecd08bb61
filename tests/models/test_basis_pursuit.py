"""Basis pursuit and its denoising form, on matrices."""

import numpy as np
import pytest
from scipy import sparse
from scipy.fft import idct
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd
from tests.fixtures import HARD, WORKED, answers, number, real, regression
from tests.models.pursuit_problems import KINDS, assert_proved, by_cvxpy, options, system

SOLVERS = ("native", "CLARABEL", "HIGHS", "SCS", "ECOS")
STORAGES = (np.asarray, sparse.csr_array, aslinearoperator)
WELL_SCALED = [kind for kind in KINDS if "units" not in kind]


def worked(name):
    return number(WORKED[name]["X"]), number(WORKED[name]["y"])


def hard(name):
    return np.array(HARD[name]["X"], dtype=float), np.array(HARD[name]["y"], dtype=float)


def assert_refutes(proof, X, y, noise=0.0):
    assert (np.abs(proof @ X) <= 1e-11 * np.linalg.norm(proof) * np.linalg.norm(X, axis=0)).all()
    assert proof @ y > (noise + 1e-9 * np.linalg.norm(y)) * np.linalg.norm(proof)


@pytest.mark.parametrize("solver", SOLVERS)
def test_exact_cases(solver):
    unique = hd.solve(hd.BasisPursuit(), *worked("bp_unique"), solver=solver)
    assert unique.support.tolist() == [2]
    assert unique.coef[2] == pytest.approx(1, abs=1e-13)

    tied = hd.solve(hd.BasisPursuit(), *worked("bp_non_unique"), solver=solver)
    assert_proved(tied, *worked("bp_non_unique"))
    assert tied.objective == pytest.approx(2)
    assert tied.dual == pytest.approx([1, 1])

    dependent = hd.solve(hd.BasisPursuit(), *hard("dependent-rows-consistent"), solver=solver)
    assert dependent.support.tolist() == [1, 5]
    assert dependent.coef == pytest.approx(HARD["dependent-rows-consistent"]["expect"]["coef"], abs=1e-13)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_truth_is_missed_where_the_nullspace_condition_fails(solver):
    fit = hd.solve(hd.BasisPursuit(), *worked("rns_fails"), solver=solver)
    assert fit.coef == pytest.approx(
        number(WORKED["rns_fails"]["expected"]["basis_pursuit_solution"]), abs=1e-13
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_infeasible_cases(solver):
    for X, y in (worked("bp_infeasible"), hard("dependent-rows-infeasible")):
        with pytest.raises(hd.InfeasibleError, match="not in the range") as caught:
            hd.solve(hd.BasisPursuit(), X, y, solver=solver)
        assert_refutes(caught.value.proof, X, y)


@pytest.mark.parametrize(("solver", "as_operator"), [("native", 0), ("native", 1), ("CLARABEL", 0)])
def test_electrocardiogram(solver, as_operator):
    answer = answers()["ecg"]["basis_pursuit"]
    X = idct(np.eye(1024), axis=0, norm="ortho")[answer["sample_indices"]]
    y = real("ecg")["signal"][answer["sample_indices"]]
    fit = hd.solve(hd.BasisPursuit(), aslinearoperator(X) if as_operator else X, y, solver=solver)
    assert fit.objective == pytest.approx(answer["l1_norm"], rel=1e-10)
    assert fit.support.size == answer["n_nonzero"]


@pytest.mark.parametrize("store", STORAGES)
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_systems_are_proved(kind, store):
    for seed in range(16):
        X, y = system(kind, seed)
        arguments, counts = options(seed, X)
        assert_proved(hd.solve(hd.BasisPursuit(**arguments), store(X), y, sample_counts=counts), X, y, counts)


@pytest.mark.parametrize("kind", WELL_SCALED)
def test_native_agrees_with_the_cvxpy_program(kind):
    for seed in range(0, 16, 3):
        X, y = system(kind, seed)
        arguments, counts = options(seed, X)
        for share in (0.0, 0.01, 0.3):
            model = hd.BasisPursuit(noise=share * np.linalg.norm(y), **arguments)
            fit = hd.solve(model, X, y, sample_counts=counts)
            assert_proved(fit, X, y, counts)
            assert fit.objective == pytest.approx(by_cvxpy(model, X, y, counts), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("store", STORAGES)
@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_tall_systems_are_refuted(store, noise):
    X, y = regression(200, 30)
    X[:, 7] = X[:, 3]
    with pytest.raises(hd.InfeasibleError) as caught:
        hd.solve(hd.BasisPursuit(noise=noise), store(X), y)
    assert_refutes(caught.value.proof, X, y, noise)


def test_noise_on_either_side_of_the_least_misfit():
    X, y = regression(60, 10)
    least = np.linalg.norm(y - X @ np.linalg.lstsq(X, y)[0])
    assert_proved(hd.solve(hd.BasisPursuit(noise=least * (1 + 1e-6)), X, y), X, y)
    with pytest.raises(hd.InfeasibleError, match="within `noise`"):
        hd.solve(hd.BasisPursuit(noise=least * (1 - 1e-6)), X, y)


@pytest.mark.parametrize("store", STORAGES)
def test_zero_is_the_answer_when_it_is_feasible(store):
    X, y = regression()
    for model, target in ((hd.BasisPursuit(), 0 * y), (hd.BasisPursuit(noise=1.01 * np.linalg.norm(y)), y)):
        fit = hd.solve(model, store(X), target)
        assert (fit.status, fit.support.size, fit.objective) == ("optimal", 0, 0)


@pytest.mark.parametrize("store", STORAGES)
def test_a_design_of_zeros_is_refuted(store):
    with pytest.raises(hd.InfeasibleError):
        hd.solve(hd.BasisPursuit(), store(np.zeros((3, 5))), np.ones(3))


def test_a_signal_of_ten_decades_is_recovered():
    X, theta = regression(100, 300)[0], np.zeros(300)
    theta[:11] = (-10.0) ** -np.arange(11)
    fit = hd.solve(hd.BasisPursuit(), X, X @ theta)
    assert fit.support.tolist() == list(range(11))
    assert fit.coef == pytest.approx(theta, abs=1e-15)


@pytest.mark.parametrize("store", STORAGES)
def test_a_tiny_row_counts(store):
    X, y = regression(12, 30)
    units = np.r_[1e-30, np.ones(10), 1e12]
    fit = hd.solve(hd.BasisPursuit(), store(X * units[:, None]), y * units)
    assert fit.coef == pytest.approx(hd.solve(hd.BasisPursuit(), X, y).coef, abs=1e-12)
    with pytest.raises(hd.InfeasibleError):
        hd.solve(hd.BasisPursuit(), store(np.outer([1, 1e-20], [1.0, 2.0])), [1, 2e-20])


def test_a_point_that_misses_a_tiny_row_is_rejected():
    X, y = np.array([[1.0, 0, 1], [0, 1e-14, 3e-14]]), np.array([1.0, 1e-14])
    assert hd.certify(hd.BasisPursuit(), X, y, [1, 0, 0]).verdict == "fails"
    assert hd.certify(hd.BasisPursuit(), X, y, [2 / 3, 0, 1 / 3]).verdict == "holds"


def test_evening_the_rows_leaves_standardising_alone():
    X, y = regression(10, 25)
    X[0], y[0] = 1e5 * X[0], 1e5 * y[0]
    by_hand = hd.BasisPursuit(weights=np.sqrt((X**2).mean(axis=0)))
    fit = hd.solve(hd.BasisPursuit(standardize=True), X, y)
    assert fit.objective == pytest.approx(hd.solve(by_hand, X, y).objective, rel=1e-10)


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_any_warm_start_reaches_the_same_answer(noise):
    X, y = regression()
    model = hd.BasisPursuit(noise=noise)
    coef = hd.solve(model, X, y).coef
    for start in (coef, 1.01 * coef, -coef, np.linalg.lstsq(X, y)[0], np.full(50, 1e3)):
        assert hd.solve(model, X, y, warm_start=start, tol=1e-10).coef == pytest.approx(coef, abs=1e-8)
