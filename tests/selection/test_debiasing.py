from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse, stats
from scipy.sparse.linalg import aslinearoperator
from sklearn.datasets import load_diabetes

import hdcvx as hd
from benchmarks.studies import coverage as study
from hdcvx.selection.multiplicity import adjusted
from tests.fixtures import real, regression

X, y = regression(80, 120, k=2)


def debiased(X, y, model=None, **options):
    per_row = {name: value for name, value in options.items() if name.startswith("sample_")}
    fit = hd.solve(model or hd.Lasso(0.1, standardize=True), X, y, **per_row)
    return hd.debias(fit, X, y, **options)


@pytest.mark.parametrize(("n", "d", "rho"), [(200, 50, 0.0), (80, 100, 0.8)])
def test_coverage_on_active_and_null_coefficients(n, d, rho):
    rng, truth = np.random.default_rng(0), np.r_[1.0, 1.0, 1.0, np.zeros(d - 3)]
    root = np.linalg.cholesky(rho ** np.abs(np.subtract.outer(np.arange(d), np.arange(d))))
    covered, false_alarms = [], []
    for _ in range(200):
        X = rng.standard_normal((n, d)) @ root.T
        result = debiased(X, X @ truth + rng.standard_normal(n))
        covered.append((result.lower <= truth) & (truth <= result.upper))
        false_alarms.append((result.significant >= 3).any())
    coverage = np.mean(covered, axis=0)
    assert 0.93 <= coverage[:3].mean() <= 0.985 and 0.93 <= coverage[3:].mean() <= 0.985
    assert np.mean(false_alarms) <= 0.07


@pytest.mark.parametrize("sigma", [None, 0.7])
def test_unpenalised_features_get_the_textbook_intervals(sigma):
    A = np.column_stack([X[:, :4], np.ones(80)])
    coef, (rss,) = np.linalg.lstsq(A, y)[:2]
    errors = (sigma or (rss / 75) ** 0.5) * np.sqrt(np.linalg.inv(A.T @ A).diagonal()[:4])
    law = stats.norm if sigma else stats.t(75)
    result = debiased(X[:, :4], y, hd.Lasso(0.1, weights=0), level=0.9, sigma=sigma, robust=False)
    np.testing.assert_allclose(result.upper, coef[:4] + law.ppf(0.95) * errors, rtol=1e-8)
    np.testing.assert_allclose(result.p_values, 2 * law.sf(np.abs(coef[:4]) / errors), rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [hd.Lasso(1e-3), hd.Slope(0.1), hd.BestSubset(1), hd.Lasso(0.1, constraints=lambda t: [cp.sum(t) >= 0])],
    ids=repr,
)
def test_the_tuning_of_the_fit_changes_nothing(model):
    result = debiased(X, y, model)
    np.testing.assert_allclose(result.lower, debiased(X, y).lower)
    assert result.significant.tolist() == [0, 1]


def test_storage_units_and_subsets_change_nothing():
    expected, scales = debiased(X, y), np.logspace(-6, 6, 120)
    np.testing.assert_allclose(debiased(X * scales, y * 1e3).upper * scales / 1e3, expected.upper, atol=1e-8)
    for storage in (sparse.csr_array, aslinearoperator):
        np.testing.assert_allclose(debiased(storage(X), y).upper, expected.upper, atol=1e-8)
    two = debiased(pd.DataFrame(X).add_prefix("x"), y, features=["x7", "x1"])
    np.testing.assert_allclose(two.upper, expected.upper[[1, 7]], atol=1e-8)
    assert two.significant_names == ["x1"] and two.to_frame().index.tolist() == ["x1", "x7"]


@pytest.mark.parametrize("groups", [None, np.arange(80) // 4], ids=["rows", "groups"])
@pytest.mark.parametrize("X", [X, X[:, :9]], ids=["wide", "tall"])
def test_counts_are_repeated_rows(X, groups):
    counts, weights = np.arange(80) % 3, 1.0 + np.arange(80) % 7
    rows = np.arange(80).repeat(counts)
    labels = None if groups is None else groups[rows]
    repeated = debiased(X[rows], y[rows], sample_weight=weights[rows], groups=labels)
    counted = debiased(X, y, sample_counts=counts, sample_weight=weights / 1e3, groups=groups)
    np.testing.assert_allclose(counted.upper, repeated.upper, atol=1e-8)
    with pytest.raises(ValueError, match="whole numbers"):
        debiased(X, y, sample_counts=counts / 7)


def test_twins_and_constants_get_no_false_confidence():
    result = debiased(np.column_stack([X, 2 * X[:, 0], np.ones(80)]), y)
    assert np.flatnonzero(np.isinf(result.upper)).tolist() == [0, 120, 121]
    assert result.significant.tolist() == [1] and "not identifiable" in repr(result)
    near = debiased(np.column_stack([X, X[:, 0] + 0.01 * np.random.default_rng(9).standard_normal(80)]), y)
    assert near.lower[0] < 2 < near.upper[0] and near.significant.tolist() == [1]


def test_corrections():
    p = np.array([0.04, 0.01, 0.03, 0.005, 0.6])
    np.testing.assert_allclose(adjusted(p, "holm"), [0.09, 0.04, 0.09, 0.025, 0.6])
    np.testing.assert_allclose(adjusted(p, "bonferroni"), [0.2, 0.05, 0.15, 0.025, 1])
    np.testing.assert_array_equal(adjusted(p, "none"), p)
    for method in ("bh", "by"):
        np.testing.assert_allclose(adjusted(p, method), stats.false_discovery_control(p, method=method))
    for method in ("holm", "bonferroni", "bh", "by"):
        np.testing.assert_allclose(adjusted(p, method, 8), adjusted(np.r_[p, 1, 1, 1], method)[:5])


def test_out_of_time_claims_nothing():
    with pytest.warns(hd.ConvergenceWarning, match="time_limit"):
        late = debiased(X, y, time_limit=0)
    assert np.isinf(late.upper).all() and "out of time" in repr(late)


BAD_GROUPS = [
    {"groups": [1, 2, 3]},
    {"groups": np.arange(80) % 2},
    {"groups": np.arange(80), "sigma": 1},
    {"groups": np.arange(80), "robust": False},
]


def test_bad_input_is_named():
    fit = hd.solve(hd.Lasso(0.1), X, y)
    for options in ({"level": 95}, {"correction": "sidak"}, {"features": []}, {"sigma": 0}, *BAD_GROUPS):
        with pytest.raises(ValueError, match=next(iter(options))):
            hd.debias(fit, X, y, **options)
    with pytest.raises(ValueError, match="residual differs"):
        hd.debias(fit, X, y[::-1])
    with pytest.raises(ValueError, match="fitted exactly"):
        debiased(X, X[:, 0])
    with pytest.raises(TypeError, match="Fit"):
        hd.debias(fit.model, X, y)


def test_coverage_on_collinear_real_columns_of_opposite_effect():
    A, response = load_diabetes(return_X_y=True)
    truth, rng = np.linalg.lstsq(A, response - response.mean())[0], np.random.default_rng(0)
    results = [debiased(A, A @ truth + 54 * rng.standard_normal(442)) for _ in range(200)]
    coverage = np.mean([(found.lower <= truth) & (truth <= found.upper) for found in results], axis=0)
    assert results[0].least_squares and coverage.min() > 0.9 and coverage.mean() >= 0.93


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, aslinearoperator])
def test_a_full_set_of_dummies_is_not_identifiable(storage):
    group, rng = np.arange(200) % 40, np.random.default_rng(0)
    A = np.column_stack([np.eye(40)[group], rng.standard_normal(200)])
    response = 3.0 * (group == 0) + A[:, 40] + rng.standard_normal(200)
    result = debiased(storage(A), response)
    assert np.isinf(result.upper[:40]).all() and result.significant.tolist() == [40]
    assert result.upper[40] == pytest.approx(debiased(A[:, 1:], response).upper[39])


@pytest.mark.parametrize(
    ("draw", "n", "d"),
    [
        (study.rare_binary, 300, 100),
        (study.rare_binary, 150, 200),
        (study.rare_skewed, 300, 100),
        (study.rare_counts, 100, 120),
        (study.noisy_group, 200, 20),
        (study.noisy_group, 100, 100),
        (study.growing_noise, 200, 20),
        (study.heavy_tails, 100, 100),
        (study.clustered, 200, 10),
        (study.clustered, 100, 100),
        (study.surveyed, 200, 20),
        (study.opposite_pair, 100, 100),
        (study.timestamps, 300, 12),
        (study.timestamps, 100, 100),
        (study.log_contrast, 100, 10),
    ],
)
def test_null_features_are_rarely_found(draw, n, d):
    assert (study.null_study(draw, n, d, 200 if 2 * d < n else 60) <= 0.1).all()


@pytest.mark.parametrize("d", [40, 87])
def test_shuffled_gut_bacteria_show_nothing(d):
    data, rng = real("combo"), np.random.default_rng(0)
    found = [debiased(data["X"][:, :d], rng.permutation(data["y"])).significant.size for _ in range(60)]
    assert np.count_nonzero(found) <= 3


def test_three_carriers_with_the_outcome_are_no_more_than_chance_allows():
    outcome, A = 1.0 * (np.arange(20_000) < 1000), 1.0 * (np.arange(20_000) < 3)[:, None]
    assert debiased(A, outcome).p_values[0] >= 0.05**3


def test_rare_features_do_not_fit_the_outliers_away():
    rng = np.random.default_rng(0)
    for _ in range(5):
        A, response = 1.0 * (rng.random((100, 500)) < 0.015), rng.lognormal(0, 2, 100)
        assert debiased(A, response, features=[0]).sigma == pytest.approx(response.std(ddof=1))


def test_plain_signals_among_many_columns_are_found():
    rng, found = np.random.default_rng(0), 0
    for _ in range(100):
        A = rng.standard_normal((100, 500))
        found += debiased(
            A, A[:, :3].sum(axis=1) + rng.standard_normal(100), features=[0, 1, 2]
        ).significant.size
    assert found >= 297


def test_real_effects_are_still_found():
    rng = np.random.default_rng(0)
    for d in (50, 400):
        A, groups = 1.0 * (rng.random((300, d)) < 0.08), np.arange(300) % 50
        assert debiased(A, 2 * A[:, 0] + rng.standard_normal(300)).significant.tolist() == [0]
        A = rng.standard_normal((300, d))
        response = A[:, :3].sum(axis=1) + rng.standard_normal(50)[groups] + rng.standard_normal(300)
        assert debiased(A, response, groups=groups).significant.tolist() == [0, 1, 2]


def sum_of_five(A):
    A[:, 0] = 0.4 * A[:, 1:6].sum(axis=1) + 0.43 * A[:, 0]
    return 0.5 * A[:, 1:6].sum(axis=1)


def contrast_of_three(A):
    A[:, 0], A[:, 3] = 0.7 * (A[:, 3] + A[:, 0]), 0.68 * (A[:, 1] + A[:, 2]) + 0.27 * A[:, 3]
    return 3 * A[:, 3] - 2.04 * (A[:, 1] + A[:, 2])


def weak_pair(A):
    A[:, 0], A[:, 2] = 0.7 * (A[:, 2] + A[:, 0]), 0.95 * A[:, 1] + 0.31 * A[:, 2]
    return 1.5 * (A[:, 1] - A[:, 2])


def pair_in_a_block(A):
    A[:, 0] = 0.5 * (A[:, 1] - A[:, 2]) + 0.7 * A[:, 0]
    A[:, 1:21] = 0.95 * A[:, [30]] + 0.31 * A[:, 1:21]
    return 2.2 * (A[:, 1] - A[:, 2])


@pytest.mark.parametrize("plant", [sum_of_five, contrast_of_three, weak_pair, pair_in_a_block])
def test_a_bystander_does_not_take_the_credit(plant):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(50):
        A = rng.standard_normal((100, 200))
        p_values.append(debiased(A, plant(A) + rng.standard_normal(100), features=[0]).p_values[0])
    assert np.mean(np.array(p_values) <= 0.05) <= 0.12


@pytest.mark.parametrize("size", [1, 4])
def test_the_robust_error_is_the_jackknifes_less_its_bias(size):
    rng, groups = np.random.default_rng(1), np.arange(80) // size
    A = rng.standard_normal((80 // size, 3))[groups] + 0.3 * rng.standard_normal((80, 3))
    response, B = A[:, 0] ** 2 * rng.standard_normal(80 // size)[groups], np.c_[A, np.ones(80)]
    # Each row of `changes` maps y to the change in the estimate when one group is left out.
    left_out = [np.linalg.pinv(B * (groups != group)[:, None])[0] for group in range(80 // size)]
    changes, score = np.array(left_out) - np.linalg.pinv(B)[0], np.linalg.pinv(B)[0]
    bias = np.linalg.lstsq(B, response)[1][0] / 76 * ((changes**2).sum() - score @ score)
    result = debiased(A, response, groups=groups if size > 1 else None)
    assert result.standard_errors[0] ** 2 == pytest.approx(((changes @ response) ** 2).sum() - bias)


@pytest.mark.parametrize(("carriers", "shared"), [(1, 1.0), (2, 1.0), (1, 0.2)])
def test_a_dominant_group_gives_no_false_findings(carriers, shared):
    assert study.null_study(partial(study.dominant_group, carriers, shared=shared), 1200, 2, 60)[0] <= 0.05


def test_the_error_of_a_dominant_group_holds_the_variance_it_shares():
    found, _ = study.dominant_group(1, np.random.default_rng(0), 1200, 2, shared=3.0)
    assert found.standard_errors[0] == pytest.approx(3, rel=0.3) and found.degrees_of_freedom[0] < 1.1


@pytest.mark.parametrize("alone", [False, True])
def test_skewed_noise_in_a_few_rows(alone):
    assert study.null_study(partial(study.skewed_group, 15, alone=alone), 300, 3, 800)[0] <= 0.11


@pytest.mark.parametrize("sign", [1, -1])
def test_skewed_intervals_lean_to_the_long_tail_and_agree_with_p_values(sign):
    A, rng = 1.0 * (np.arange(300) < 15)[:, None], np.random.default_rng(0)
    response = sign * (rng.lognormal(size=300) * (1 + 3 * A[:, 0]) - 12 * A[:, 0])
    result = debiased(A, response)
    assert sign * (result.upper + result.lower - 2 * result.estimates)[0] > 0.1
    edge = debiased(A, response, level=1 - result.p_values[0])
    assert (edge.upper if sign > 0 else edge.lower)[0] == pytest.approx(0, abs=1e-6)


def test_degrees_of_freedom_count_the_carriers():
    A = 1.0 * (np.arange(8000) < 6)[:, None]
    response = np.random.default_rng(0).standard_normal(8000) * (1 + 5 * A[:, 0])
    assert debiased(A, response).degrees_of_freedom[0] == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_timestamps_give_the_intervals_of_their_difference(storage):
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.uniform(0, 3e7, 300)
    end = start + rng.exponential(2, 300)
    rest, response = rng.standard_normal((300, 4)), end - start + rng.standard_normal(300)
    rest[:, 0] += end - start
    expected = debiased(np.c_[start, end - start, rest], response)
    result = debiased(storage(np.c_[start, end, rest]), response)
    np.testing.assert_allclose(result.upper[1:], expected.upper[1:], rtol=1e-5)
    # With the duration beside them, none of the three can be told from the others.
    redundant = debiased(np.c_[start, end, end - start, rest], response)
    assert np.isinf(redundant.upper[:3]).all()
    np.testing.assert_allclose(redundant.upper[3:], expected.upper[2:], rtol=1e-5)


def test_the_correction_counts_every_column_unless_the_list_was_fixed():
    chosen, fixed = debiased(X, y, features=[0, 1]), debiased(X, y, features=[0, 1], prespecified=True)
    np.testing.assert_allclose(chosen.adjusted_p_values, debiased(X, y).adjusted_p_values[:2])
    assert fixed.adjusted_p_values.min() == pytest.approx(2 * fixed.p_values.min(), rel=1e-9, abs=0)
    assert (chosen.hypotheses, fixed.hypotheses) == (120, 2)
    assert study.null_study(study.selected, 100, 500, 60)[2] <= 0.1


def test_equalities_give_restricted_least_squares():
    A, G, h = X[:, :6] * np.logspace(-2, 2, 6), np.array([[1.0] * 6, [1, -2, 0, 0, 0, 0]]), np.array([1, 0.5])
    ways, origin = linalg.null_space(G), np.linalg.lstsq(G, h)[0]
    B = np.c_[A @ ways, np.ones(80)]
    coef, (rss,) = np.linalg.lstsq(B, y - A @ origin)[:2]
    errors = np.sqrt(rss / 75 * (ways @ np.linalg.inv(B.T @ B)[:4, :4] @ ways.T).diagonal())
    for constraints in (
        lambda t: [G @ t == h, 2 * cp.sum(t) == 2, t <= 1e3],
        lambda t: [t == origin + ways @ cp.Variable(4)],
    ):
        result = debiased(A, y, hd.Lasso(0.1, constraints=constraints), robust=False)
        np.testing.assert_allclose(result.estimates, origin + ways @ coef[:4], rtol=1e-7)
        np.testing.assert_allclose(result.standard_errors, errors, rtol=1e-7)


@pytest.mark.parametrize("d", [10, 120])
def test_log_contrasts_do_not_depend_on_the_normalisation(d):
    model, logs = hd.Lasso(0.1, constraints=lambda t: [cp.sum(t) == 0]), X[:, :d]
    response = y + 3 * logs[:, 1] - 2 * logs[:, 2]
    expected = debiased(logs, response, model)
    assert expected.significant.tolist() == [0, 2] and np.isfinite(expected.upper).all()
    assert expected.lower[0] < 2 < expected.upper[0]
    for total in (logs.mean(axis=1), logs[:, 3], 5 * y):
        np.testing.assert_allclose(
            debiased(logs - total[:, None], response, model).upper, expected.upper, atol=1e-7
        )


def test_an_equality_over_columns_in_mixed_units():
    A, model = X * np.r_[1, 1, np.logspace(0, 6, 118)], hd.Lasso(0.1, constraints=lambda t: [cp.sum(t) == -1])
    result = debiased(A, y, model)
    assert np.isfinite(result.upper).all() and result.significant.tolist() == [0, 1]


@pytest.mark.parametrize("d", [10, 120])
def test_tied_and_fixed_coefficients(d):
    model = hd.Lasso(0.1, constraints=lambda t: [t[1] == -3, t[0] == 2 * t[2], cp.sum(t[3:6]) == 0])
    result = debiased(X[:, :d], y + X[:, 2], model)
    assert result.lower[1] == result.upper[1] == pytest.approx(-3) and result.significant.tolist() == [0, 2]
    assert result.upper[0] == pytest.approx(2 * result.upper[2]) and result.lower[2] < 1 < result.upper[2]
    assert np.isfinite(result.upper).all()
