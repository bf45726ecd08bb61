"""`hd.BestSubset` through the public calls, against exact cases, leaps and brute force."""

import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hdcvx as hd
from hdcvx.base.deadline import Deadline
from hdcvx.subset import factor_tree
from tests.fixtures import HARD, WORKED, answers, number, real, regression
from tests.subset.problems import KINDS, KINDS_TO_FIT, all_rss, awkward, random_box

SOLVERS = ["native", "SCIP"]


def brute_force(X, y, k, ridge=0.0, **terms):
    """Every subset's objective, in rising order."""
    A = X - X[0]
    return np.array(all_rss(A - A.mean(axis=0), y - y.mean(), k, len(y) * ridge, **terms)) / (2 * len(y))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", ["best_subset_beats_greedy_and_lasso", "big_m_slack_but_wrong"])
def test_worked_cases(name, solver):
    case = WORKED[name]
    model = hd.BestSubset(case["parameters"]["k"], fit_intercept=False)
    fit = hd.solve(model, number(case["X"]), number(case["y"]), solver=solver)
    assert fit.status == "optimal"
    assert fit.objective == pytest.approx(number(case["expected"]["objective"]), rel=1e-12)
    np.testing.assert_allclose(fit.coef, number(case["expected"]["theta"]), rtol=1e-12)
    if solver == "native" and "runner_up_objective" in case["expected"]:
        assert fit.runner_up.objective == pytest.approx(number(case["expected"]["runner_up_objective"]))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", ["k-above-rank", "big-m"])
def test_hard_inputs(name, solver):
    case = HARD[name]
    fit = hd.solve(hd.BestSubset(**case["params"]), case["X"], case["y"], solver=solver)
    assert fit.status == "optimal"
    assert fit.objective == pytest.approx(case["expect"]["objective"], rel=1e-9)
    assert fit.intercept == pytest.approx(case["expect"]["intercept"], rel=1e-7)
    assert fit.support.size == 2
    if "coef" in case["expect"]:
        np.testing.assert_allclose(fit.coef, case["expect"]["coef"], rtol=1e-9)


@pytest.mark.parametrize("rescaled", [False, True])
@pytest.mark.parametrize("name", ["hitters", "prostate", "diabetes64"])
def test_leaps_answers_at_every_size(name, rescaled):
    arrays, expected = real(name), answers()[name]["best_subset"]["fits"]
    columns = 10.0 ** np.random.default_rng(0).uniform(-8, 8, arrays["X"].shape[1]) if rescaled else 1.0
    response = 3e-7 if rescaled else 1.0
    X, y = arrays["X"] * columns, arrays["y"] * response
    path = hd.path(hd.BestSubset(), X, y, ks=[one["k"] for one in expected])
    np.testing.assert_allclose(path.rss / response**2, [one["rss"] for one in expected], rtol=1e-9)
    for one, from_path in zip(expected, path, strict=True):
        for fit in (from_path, hd.solve(hd.BestSubset(one["k"]), X, y)):
            assert (fit.status, fit.support.tolist()) == ("optimal", one["support"])
            np.testing.assert_allclose((fit.coef * columns / response)[fit.support], one["coef_on_support"])


@pytest.mark.parametrize(("name", "k"), [("prostate", 3), ("prostate", 6), ("hitters", 2)])
def test_leaps_answers_through_scip(name, k):
    arrays, expected = real(name), answers()[name]["best_subset"]["fits"][k - 1]
    fit = hd.solve(hd.BestSubset(k), arrays["X"] * 1e5, arrays["y"] * 1e-4, solver="SCIP")
    assert (fit.status, fit.solver, fit.support.tolist()) == ("optimal", "SCIP", expected["support"])


@pytest.mark.parametrize("kind", KINDS_TO_FIT)
def test_optimum_and_runner_up_match_brute_force(kind):
    for seed in range(8):
        X, y, k = awkward(kind, seed)
        lower, upper = random_box(X.shape[1], seed) if seed % 3 == 1 else (-np.inf, np.inf)
        terms = {"ridge": 0.03 * (seed % 4 == 2), "lower": lower, "upper": upper, "include": [0][: seed // 6]}
        fit, truth = hd.solve(hd.BestSubset(k, **terms), X, y), brute_force(X, y, k, **terms)
        assert fit.objective == pytest.approx(truth[0], rel=1e-6, abs=1e-14)
        assert fit.certificate.verified_bound <= truth[0] * (1 + 1e-6) + 1e-14
        assert ((lower <= fit.coef) & (fit.coef <= upper)).all()
        if fit.runner_up and not fit.notes and truth[1] > truth[0] * (1 + 1e-6):
            assert fit.runner_up.objective == pytest.approx(truth[1], rel=1e-6, abs=1e-14)


@pytest.mark.parametrize("kind", KINDS)
def test_scip_matches_brute_force(kind):
    for seed, terms in enumerate([{}, {"ridge": 0.05, "include": [0]}, {"lower": -0.5, "upper": 0.7}]):
        X, y, k = awkward(kind, seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore" if kind in ("near-duplicates", "quiet") else "error")
            fit = hd.solve(hd.BestSubset(k, **terms), X, y, solver="SCIP", time_limit=5)
        best = brute_force(X, y, k, **terms)[0]
        assert fit.certificate.lower_bound <= best * (1 + 1e-6) + 1e-14
        assert fit.status != "optimal" or fit.objective == pytest.approx(best, rel=1e-6, abs=1e-14)


@pytest.mark.parametrize(("n", "ridge"), [(30, 0.0), (12, 0.0), (10, 0.02)])
def test_a_search_cut_short_keeps_a_true_bound(n, ridge, monkeypatch):
    rng = np.random.default_rng(n)
    X, y = rng.standard_normal((n, 14)).cumsum(axis=1), rng.standard_normal(n)
    best, statuses = brute_force(X, y, 5, ridge)[0], set()
    monkeypatch.setattr(factor_tree, "_OPERATIONS_PER_STEP", 1)
    for looks in [0, 1, 3, 10, 30, 100, 300, 10**9]:
        clock = itertools.count()
        monkeypatch.setattr(Deadline, "expired", property(lambda _, c=clock, last=looks: next(c) >= last))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit = hd.solve(hd.BestSubset(5, ridge=ridge), X, y)
        statuses.add(fit.status)
        assert fit.certificate.lower_bound <= best * (1 + 1e-9) <= fit.objective * (1 + 2e-9)
        assert len(caught) == (fit.status != "optimal")
        assert 0 < fit.support.size <= 5
    assert statuses == {"optimal", "time_limit"}


def test_without_a_ridge_a_wide_problem_reports_its_gap_and_the_remedy():
    X, y = regression(n=60, d=600, k=8, noise=0.1)
    with pytest.warns(hd.ConvergenceWarning, match="ridge would help"):
        fit = hd.solve(hd.BestSubset(8), X, y)
    assert (fit.status, fit.certificate.lower_bound) == ("inaccurate", 0)
    assert set(fit.support) >= {0, 1, 5, 6, 7}
    assert hd.solve(hd.BestSubset(8, ridge=1.0), X, y).status == "optimal"


def test_the_perspective_bound_is_verified_from_the_data():
    X, y = regression(n=200, d=300, k=3, noise=0.1)
    X, y = X - X.mean(axis=0), y - y.mean()
    fit = hd.solve(hd.BestSubset(2, ridge=1.0), X, y)
    u = fit.dual
    by_hand = u @ y - len(y) * (u @ u) / 2 - np.sort((X.T @ u) ** 2)[-2:].sum() / 2
    assert fit.certificate.verified_bound == pytest.approx(by_hand) == pytest.approx(fit.objective)


@pytest.mark.parametrize(("n", "d"), [(80, 50), (20, 200)])
def test_an_exact_fit_uses_no_more_features_than_it_needs(n, d):
    X, y = regression(n, d, k=3, noise=0.0)
    fit = hd.solve(hd.BestSubset(7), X, y)
    assert (fit.status, fit.support.tolist()) == ("optimal", [0, 1, 2])


@pytest.mark.parametrize("terms", [{}, {"ridge": 0.1}, {"lower": -0.1}])
def test_a_large_subset(terms):
    X, y = regression(120, 52, k=52, noise=3)
    assert hd.solve(hd.BestSubset(51, **terms), X, y).objective == pytest.approx(
        brute_force(X, y, 51, **terms)[0]
    )


def test_duplicates_change_nothing_but_the_runner_up():
    X, y = regression(120, 40, k=8, noise=3)
    plain, doubled = (hd.solve(hd.BestSubset(8), design, y) for design in (X, np.hstack([X, -3 * X])))
    assert sorted(doubled.support % 40) == plain.support.tolist()
    assert doubled.runner_up.objective == pytest.approx(plain.objective)


def test_many_factors_with_all_their_dummies():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(4)[rng.integers(4, size=300)] for _ in range(12)])
    fit = hd.solve(hd.BestSubset(8), X, X[:, :32:4].sum(axis=1) + 0.3 * rng.standard_normal(300))
    assert (fit.status, fit.support.tolist()) == ("optimal", list(range(0, 32, 4)))


def test_k_far_above_the_rank_of_many_columns():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((100, 6)) @ rng.standard_normal((6, 70)), rng.standard_normal(100)
    fit = hd.solve(hd.BestSubset(12), X, y)
    assert (fit.status, fit.support.size) == ("optimal", 6)
    assert fit.objective == pytest.approx(brute_force(X[:, :6], y, 6)[0])


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_smallest_and_largest_sizes(solver):
    X, y = regression(20, 5)
    assert hd.solve(hd.BestSubset(0), X, y, solver=solver).objective == pytest.approx(y.var() / 2)
    assert hd.solve(hd.BestSubset(9), X, y, solver=solver).objective == pytest.approx(brute_force(X, y, 5)[0])
    for ridge in (0, 1):
        assert not hd.solve(hd.BestSubset(2, ridge=ridge), X, np.full(20, 3.0), solver=solver).coef.any()
        assert not hd.solve(hd.BestSubset(2, ridge=ridge), np.ones((20, 3)), y, solver=solver).coef.any()


@pytest.mark.parametrize("solver", SOLVERS)
def test_included_features_are_free_and_needed_ones_are_not(solver):
    X, y = regression(40, 8)
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    included = hd.solve(hd.BestSubset(2, include="h"), frame, y, solver=solver)
    assert included.support_names == ["a", "d", "h"]
    needed = hd.solve(hd.BestSubset(2, lower={"h": 0.5}), frame, y, solver=solver)
    assert (needed.support_names, needed.coef[7]) == (["d", "h"], 0.5)
    with pytest.raises(hd.InfeasibleError, match="exclude zero for 8 features"):
        hd.solve(hd.BestSubset(2, lower=0.1), frame, y, solver=solver)


@pytest.mark.parametrize("solver", SOLVERS)
def test_weights_count_rows_and_standardize_rescales_the_ridge(solver):
    X, y = regression(25, 8)
    X, counts = X * np.logspace(-3, 3, 8), np.arange(25) % 4
    model = hd.BestSubset(3, ridge=0.3, standardize=True)
    fit = hd.solve(model, X, y, sample_counts=counts, solver=solver)
    rows, response = np.repeat(X, counts, axis=0), np.repeat(y, counts)
    assert fit.objective == pytest.approx(brute_force(rows / rows.std(axis=0), response, 3, 0.3)[0])


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_sparse_input(ridge):
    X, y = regression(40, 12)
    X[np.abs(X) < 1] = 0
    fit = hd.solve(hd.BestSubset(4, ridge=ridge), sparse.csr_array(X), y)
    assert fit.objective == pytest.approx(brute_force(X, y, 4, ridge)[0])


def test_certify_accepts_the_optimum_and_refutes_the_rest():
    X, y = regression(30, 12)
    model = hd.BestSubset(3)
    fit = hd.solve(model, X, y)
    assert hd.certify(model, X, y, fit.coef).bound_source == "tree search"
    assert hd.certify(model, X, y, fit.coef)
    rival = hd.solve(hd.BestSubset(0, include=fit.runner_up.support), X, y)
    for worse in (rival.coef, fit.coef * 1.01):
        refuted = hd.certify(model, X, y, worse)
        assert refuted.verdict == "fails"
        np.testing.assert_allclose(refuted.evidence, fit.coef)
    too_many = hd.certify(model, X, y, hd.solve(hd.BestSubset(4), X, y).coef)
    assert too_many.verdict == "fails" and too_many.infeasibility > 0


def test_a_warm_start_is_kept_when_there_is_no_time_to_search():
    case = WORKED["big_m_slack_but_wrong"]
    X, y, theta = number(case["X"]), number(case["y"]), number(case["expected"]["theta"])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = hd.solve(hd.BestSubset(2, fit_intercept=False), X, y, warm_start=theta, time_limit=0)
    np.testing.assert_allclose(fit.coef, theta)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k": -1}, ValueError, "k must be at least 0"),
        ({"k": 2.5}, TypeError, "k must be an integer"),
        ({}, ValueError, "k is missing"),
        ({"k": 2, "ridge": -1}, ValueError, "ridge"),
        ({"k": 2, "include": [9]}, ValueError, "include has position 9"),
        ({"k": 2, "include": 1.5}, TypeError, "include"),
        ({"k": 2, "include": ["a"]}, ValueError, "no column names"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        hd.solve(hd.BestSubset(**arguments), *regression(20, 5))


@pytest.mark.parametrize("solver", ["CLARABEL", "HIGHS"])
def test_a_solver_without_integers_or_quadratics_is_refused(solver):
    with pytest.raises(ValueError, match=r"These can:.*SCIP"):
        hd.solve(hd.BestSubset(2), *regression(20, 5), solver=solver)


def test_path_criteria_match_their_definitions():
    X, y = regression(50, 9)
    path = pickle.loads(pickle.dumps(hd.path(hd.BestSubset(include=[8]), X, y, ks=[4, 0, 2, 6])))
    rss = np.array([100 * brute_force(X, y, k, include=(8,))[0] for k in (4, 0, 2, 6)])
    misfit, parameters = 50 * np.log(rss / 50), np.array([6, 2, 4, 8])
    np.testing.assert_allclose(path.rss, rss)
    np.testing.assert_allclose(path.aic, misfit + 2 * parameters)
    np.testing.assert_allclose(path.bic, misfit + np.log(50) * parameters)
    np.testing.assert_allclose(path.ebic - path.bic, 2 * np.log([70, 1, 28, 28]), atol=1e-9)
    np.testing.assert_allclose(((y[:, None] - path.predict(X)) ** 2).sum(axis=0), rss)
    assert path.best("bic") is path[0]
    assert path.to_frame().loc[4, "support"] == [0, 1, 2, 3, 8]
    assert "k = 4 by BIC" in repr(path)


def test_path_sizes():
    X, y = regression(30, 6)
    assert hd.path(hd.BestSubset(), X, y).ks.tolist() == [1, 2, 3, 4, 5, 6]
    for ks, error in [([], ValueError), ([-1], ValueError), ([1.5], TypeError)]:
        with pytest.raises(error, match="ks"):
            hd.path(hd.BestSubset(), X, y, ks=ks)
