import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso

import hdcvx as hd
from hdcvx.base.deadline import Deadline
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task
from hdcvx.selection.resampling import map_subsets
from hdcvx.selection.sample import Sample
from hdcvx.selection.splits import halves
from hdcvx.solvers.solution import Settings
from tests.fixtures import real, regression

X, _ = regression(121, 40)
y = X[:, :2] @ [2, -2] + 0.5 * np.random.default_rng(5).standard_normal(121)
SAMPLE = Sample.read(X, y, PerRow())[1]


def test_pairs_are_disjoint_halves_that_keep_groups_whole():
    first, second, third, _ = halves(2, SAMPLE, None, 0)
    assert first.size == second.size == 60 and not set(first) & set(second) and set(first) != set(third)
    groups = np.arange(121) // 11
    first, second = halves(1, SAMPLE, groups, 0)
    assert first.size == second.size == 55 and not set(groups[first]) & set(groups[second])


def test_frequencies_count_scikit_learns_supports():
    supports = [Lasso(0.1, tol=1e-12).fit(X[rows], y[rows]).coef_ != 0 for rows in halves(5, SAMPLE, None, 3)]
    result = hd.stability(hd.Lasso(0.1), X, y, pairs=5, seed=3, threshold=0.7)
    np.testing.assert_array_equal(result.frequencies, np.mean(supports, axis=0))
    assert result.selected.tolist() == np.flatnonzero(np.sum(supports, axis=0) >= 7).tolist()
    assert result.bound == pytest.approx((np.sum(supports) / 10) ** 2 / (0.4 * 40))


@pytest.mark.parametrize(
    "model",
    [
        hd.Lasso(),
        hd.Lasso(constraints=lambda theta: [cp.sum(theta) == 0]),
        hd.Slope(),
        hd.SqrtLasso(),
        hd.BestSubset(2),
        hd.BestSubset(),
        hd.BasisPursuit(noise=8.0),
    ],
    ids=repr,
)
def test_every_model_finds_a_strong_signal(model):
    result = hd.stability(model, X, y, pairs=6, threshold=0.9)
    assert result.selected.tolist() == [0, 1] and result.bound <= 1


def test_searches_share_the_time_and_the_unproved_get_what_is_left():
    allowances = []

    def search(subset, settings):
        allowances.append(settings.deadline.remaining)
        return subset, subset != "hard" or allowances[-1] > 400

    task, settings = Task.of(hd.BestSubset(1), X, y), Settings(deadline=Deadline(1200))
    assert map_subsets(search, ["hard", "a", "b"], (), task, settings, None, "") == [
        ("hard", True),
        ("a", True),
        ("b", True),
    ]
    np.testing.assert_allclose(allowances, [300, 400, 600, 600], rtol=0.1)


def test_the_bound_holds_on_noise():
    results = [hd.stability(hd.Lasso(), *regression(40, 100, k=0, seed=s), pairs=10) for s in range(10)]
    assert all(5 < result.mean_size <= 7 and result.bound <= 1 for result in results)
    assert np.mean([result.selected.size for result in results]) <= min(result.bound for result in results)


@pytest.mark.parametrize(("threshold", "factor"), [(0.6, 1 / 0.3), (0.9, 0.6 / 1.1), (0.55, np.nan)])
def test_the_unimodal_bound(threshold, factor):
    result = hd.stability(hd.BestSubset(2), X, y, pairs=10, threshold=threshold)
    np.testing.assert_allclose(result.unimodal_bound, factor * 4 / 40)


def test_forced_and_constant_features_are_not_candidates():
    frame = pd.DataFrame(X).add_prefix("x").assign(flat=1.0)
    result = hd.stability(hd.Lasso(weights={"x9": 0}), frame, y, q=2, pairs=4)
    assert result.selected_names == ["x0", "x1"] and (result.candidates, result.mean_size) == (39, 2)
    assert result.forced.tolist() == [9] and result.frequencies[9] == 1
    assert result.to_frame().frequency["flat"] == 0 and "assumes" in repr(result)


def test_storage_units_and_workers_change_nothing():
    expected = hd.stability(hd.Lasso(), X, y, pairs=4).frequencies
    for same, n_jobs in ((X, 2), (sparse.csc_array(X), None), (X * np.logspace(-7, 7, 40), None)):
        found = hd.stability(hd.Lasso(), same, y, pairs=4, n_jobs=n_jobs)
        np.testing.assert_array_equal(found.frequencies, expected)


@pytest.mark.parametrize("options", [{"threshold": 0.5}, {"pairs": 0}, {"q": 0}, {"groups": y > 0}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        hd.stability(hd.Lasso(), X, y, **options)


@pytest.mark.parametrize(
    ("model", "forced"),
    [
        (hd.BestSubset(2, include=[9]), [9]),
        (hd.Lasso(lower={9: 0.1}), [9]),
        (hd.BestSubset(lower=dict.fromkeys(range(5, 11), 0.01)), list(range(5, 11))),
        (hd.Lasso(constraints=lambda theta: [theta[9] >= 0.1, theta[0] + theta[20] >= 0.1]), [9]),
    ],
    ids=repr,
)
def test_forced_features_are_not_discoveries(model, forced):
    result = hd.stability(model, X, y, pairs=4, threshold=0.9)
    assert result.selected.tolist() == [0, 1] and result.forced.tolist() == forced


NULLS = {
    "rare": lambda rng: (rng.random((150, 100)) < 0.03, 1.0 * (rng.random(150) < 0.1)),
    "heavy tails": lambda rng: (rng.standard_t(2, (80, 60)), rng.standard_t(2, 80)),
    "unequal noise": lambda rng: (X, rng.standard_normal(121) * X[:, 0] * X[:, 1]),
    "mixed units": lambda rng: (X * np.where(np.arange(40) < 3, 1e3, 1), rng.standard_normal(121)),
    "hitters": lambda rng: (real("hitters")["X"], rng.standard_normal(263)),
}


@pytest.mark.parametrize("kind", NULLS)
def test_the_default_bounds_hold_on_awkward_noise(kind):
    results = [hd.stability(hd.Lasso(), *NULLS[kind](np.random.default_rng(s)), pairs=8) for s in range(10)]
    false, bound = np.mean([(one.selected.size, one.unimodal_bound) for one in results], axis=0)
    assert false <= bound <= 0.6


@pytest.mark.parametrize(
    ("model", "options"), [(hd.Lasso(5.0), {}), (hd.Lasso(), {"standardize": False, "q": 3})]
)
def test_the_bound_allows_for_a_penalty_that_favours_large_columns(model, options):
    result = hd.stability(model, *NULLS["mixed units"](np.random.default_rng(0)), pairs=8, **options)
    assert result.candidates == 3 and 0 < result.selected.size <= result.bound


@pytest.mark.parametrize(
    ("model", "d", "coef"),
    [
        (hd.Lasso(), 20, np.ones(8)),
        (hd.Slope(), 20, np.ones(8)),
        (hd.BestSubset(), 20, np.ones(8)),
        (hd.Lasso(), 20, np.ones(18)),
        (hd.Lasso(), 20, np.r_[1e4, np.ones(7)]),
    ],
)
def test_q_makes_room_for_evident_signals(model, d, coef):
    X, noise = regression(1000, d, k=0, noise=1)
    result = hd.stability(model, X, X[:, : coef.size] @ coef + noise, pairs=10, threshold=0.9)
    assert result.selected.tolist() == list(range(coef.size)) and result.q >= coef.size
    assert result.bound == pytest.approx(result.mean_size**2 / (0.8 * d))


def test_the_bound_counts_noise_features_that_stand_in_for_true_ones():
    X, noise = regression(200, 200, k=0, noise=1)
    X[:, 4:6] = 0.45 * X[:, :4].sum(axis=1, keepdims=True) + 0.43 * X[:, 4:6]
    result = hd.stability(hd.Lasso(), X, X[:, :4].sum(axis=1) + noise, pairs=10)
    assert {4, 5} <= set(result.selected) and result.redundant.tolist() == [4, 5]
    assert 2 < result.unimodal_bound < result.bound < 3 and "redundant" in repr(result)
