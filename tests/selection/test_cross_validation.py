import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import LassoCV
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
)

import hdcvx as hd
from hdcvx.data.per_row import PerRow
from hdcvx.selection import condensed
from hdcvx.selection.sample import Sample
from hdcvx.selection.splits import folds
from tests.fixtures import regression

X, y = regression(40, 12, noise=1.5)
X = X * np.linspace(0.5, 3, 12) + 5
LAMS, GROUPS = np.array([2.0, 0.5, 0.1, 0.01]), np.arange(40) % 7
WEIGHTS = np.random.default_rng(1).integers(0, 4, 40).astype(float)


@pytest.fixture(params=["rows", "condensed"])
def route(request, monkeypatch):
    if request.param == "condensed":
        monkeypatch.setattr(condensed, "_LEAST_WORK", 0)


def by_hand(models, splits, weights):
    def error(model, train, test):
        fit = hd.solve(model, X[train], y[train], sample_weight=weights[train])
        return np.average((y[test] - fit.predict(X[test])) ** 2, weights=weights[test])

    return [[error(model, *split) for split in splits] for model in models]


@pytest.mark.parametrize(
    "cv", [KFold(4), GroupKFold(3), TimeSeriesSplit(3), ShuffleSplit(3, random_state=0), LeaveOneOut()]
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_errors_are_scikit_learns(cv, route):
    peer = LassoCV(alphas=LAMS, cv=list(cv.split(X, y, GROUPS)), tol=1e-14, max_iter=10**6).fit(X, y)
    result = hd.cross_validate(hd.Lasso(), X, y, cv=cv, groups=GROUPS, lams=LAMS[::-1])
    np.testing.assert_allclose(result.fold_errors, peer.mse_path_, rtol=1e-6)
    np.testing.assert_allclose(result.best.coef, peer.coef_, atol=1e-7)
    assert result.best.model.lam == peer.alpha_ and result.best.status == "optimal"


@pytest.mark.parametrize(
    "model",
    [
        hd.Lasso(standardize=True),
        hd.Lasso(ridge=0.1, lower=0, fit_intercept=False),
        hd.Lasso(constraints=lambda theta: [cp.sum(theta) == 0]),
        hd.Slope(standardize=True),
        hd.SqrtLasso(weights=np.arange(12)),
    ],
    ids=repr,
)
def test_each_fold_is_a_fit_on_its_own_rows(model, route):
    splits = list(KFold(3).split(X))
    result = hd.cross_validate(model, X, y, cv=splits, lams=LAMS, sample_weight=WEIGHTS)
    expected = by_hand([replace(model, lam=lam) for lam in LAMS], splits, WEIGHTS)
    np.testing.assert_allclose(result.fold_errors, expected, rtol=1e-5)
    alone = hd.solve(result.one_se.model, X, y, sample_weight=WEIGHTS)
    np.testing.assert_allclose(result.one_se.coef, alone.coef, atol=1e-6)


def test_best_subset_chooses_k(route):
    splits = list(KFold(4).split(X))
    result = hd.cross_validate(hd.BestSubset(include=[11]), X, y, cv=splits)
    expected = by_hand([hd.BestSubset(int(k), include=[11]) for k in result.ks], splits, np.ones(40))
    np.testing.assert_allclose(result.fold_errors, expected, rtol=1e-7)
    assert result.one_se.model.k <= result.best.model.k and {0, 3, 11} <= set(result.one_se.support)
    assert hd.cross_validate(hd.BestSubset(), X, y, ks=[1], extend=True).best.model.k > 1


def test_rows_are_condensed_only_where_that_keeps_their_digits():
    X, y = regression(2000, 80)
    X[:1000, 0] = 7.0
    condenser = condensed.Condenser.of(hd.Lasso().read(X, y))
    short = condenser.condense(np.arange(1500))
    assert short.data.design.shape == (81, 80)
    np.testing.assert_allclose(short.data.units.spreads, X[:1500].std(axis=0), rtol=1e-12)
    assert condenser.condense(np.arange(1000)) is None  # where the first column is constant
    assert condenser.condense(np.arange(1500).repeat(2)) is None


def test_one_standard_error_is_the_sparsest_within_reach():
    result = hd.cross_validate(hd.Lasso(), X, y)
    best, errors = result.best_index, result.fold_errors.mean(axis=1)
    limit = errors.min() + result.fold_errors[best].std(ddof=1) / 10**0.5
    assert best == errors.argmin() and result.one_se.model.lam == result.lams[errors <= limit].max()
    assert result.one_se.model.lam > result.best.model.lam


@pytest.mark.parametrize("lams", [[6.0, 5.0], [1e-3, 3e-3], [1e-3], [5.0]])
def test_a_grid_grows_until_the_best_is_inside(lams):
    fixed = hd.cross_validate(hd.Lasso(), X, y, lams=lams)
    assert fixed.extended == 0 and "edge" in repr(fixed)
    grown = hd.cross_validate(hd.Lasso(), X, y, lams=lams, extend=True)
    assert 0 < grown.best_index < grown.lams.size - 1 and (np.diff(grown.lams) < 0).all()
    again = hd.cross_validate(hd.Lasso(), X, y, lams=grown.lams)
    np.testing.assert_allclose(grown.fold_errors, again.fold_errors, rtol=1e-8)


def test_extension_ends_without_noise_and_without_signal():
    exact = hd.cross_validate(hd.Lasso(), X, X[:, 0], n_lams=10)
    assert exact.extended and exact.best.coef[0] == pytest.approx(1, abs=1e-4) and exact.errors.min() < 1e-9
    flat = hd.cross_validate(hd.Lasso(), X, np.ones(40))
    assert not flat.best.support.size and flat.best_index == flat.extended == 0


def test_storage_units_and_workers_change_nothing(route):
    def run(X, y, **options):
        return hd.cross_validate(hd.Lasso(standardize=True), X, y, cv=3, n_lams=8, **options).fold_errors

    expected = run(X, y)
    for same in (np.asfortranarray(X), sparse.coo_array(X), aslinearoperator(X), X * np.logspace(-9, 9, 12)):
        np.testing.assert_allclose(run(same, y), expected, rtol=1e-5)
    np.testing.assert_allclose(run(X, y * 1e-100) * 1e200, expected, rtol=1e-8)
    assert not np.allclose(run(X, y, seed=1), expected)
    large = regression(100, 1500)  # reaches the workers as a memory map
    np.testing.assert_array_equal(run(*large, n_jobs=2), run(*large))


def test_names_reach_the_folds_and_the_fits(route):
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    result = hd.cross_validate(hd.Lasso(weights={"l": 0}), frame, y, n_lams=5)
    result = pickle.loads(pickle.dumps(result))
    assert "l" in result.one_se.support_names and result.sizes.min() >= 1
    assert result.to_frame().index.name == "lam"


def test_shuffled_folds_partition_the_rows_and_keep_groups_whole():
    splits = folds(3, X, Sample.read(X, y, PerRow(WEIGHTS))[1], GROUPS.astype(str), 0)
    assert sorted(np.concatenate([test for _, test in splits])) == np.flatnonzero(WEIGHTS).tolist()
    assert not any(set(GROUPS[train]) & set(GROUPS[test]) for train, test in splits)


def test_running_out_of_time_warns_once():
    with pytest.warns(hd.ConvergenceWarning) as caught:
        assert hd.cross_validate(hd.Lasso(), X, y, time_limit=0).unproved
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv"),
        ({"cv": 41}, "only 40 samples"),
        ({"cv": "loo"}, "cv"),
        ({"cv": []}, "no splits"),
        ({"cv": GROUPS[1:]}, "cv must have one label for each of the 40"),
        ({"cv": np.ones(40)}, "same fold"),
        ({"cv": np.where(GROUPS, GROUPS, np.nan)}, "cv has missing"),
        ({"cv": X}, "neither"),
        ({"cv": [([0, 1], [40])]}, "positions"),
        ({"cv": [([0, 1], [])]}, "no test rows"),
        ({"groups": GROUPS}, "only 7 groups"),
        ({"groups": GROUPS[1:]}, "groups"),
        ({"groups": np.where(GROUPS, GROUPS, np.nan)}, "missing"),
        ({"ks": [1]}, "lams="),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hd.cross_validate(hd.Lasso(), X, y, **options)


@pytest.mark.parametrize("procedure", [hd.cross_validate, hd.stability])
def test_groups_in_another_order_are_refused(procedure):
    with pytest.raises(ValueError, match="index of groups"):
        procedure(hd.Lasso(), X, pd.Series(y), groups=pd.Series(np.arange(40))[::-1])


@pytest.mark.parametrize(
    "labels", [GROUPS + 1, list(1.0 * GROUPS), pd.Series(GROUPS).astype(str), pd.Categorical(GROUPS)]
)
def test_a_fold_label_for_each_row(labels):
    expected = by_hand(
        [hd.Lasso(lam) for lam in LAMS], list(LeaveOneGroupOut().split(X, y, GROUPS)), np.ones(40)
    )
    np.testing.assert_allclose(
        hd.cross_validate(hd.Lasso(), X, y, cv=labels, lams=LAMS).fold_errors, expected, rtol=1e-6
    )


@pytest.mark.parametrize("weights", [np.ones(40), WEIGHTS])
def test_every_left_out_row_counts_by_its_weight_whatever_its_fold(weights):
    labels, misses = np.repeat([0, 1, 2], [3, 12, 25]), np.empty(40)
    for test in labels == np.arange(3)[:, None]:
        fit = hd.solve(hd.Lasso(0.5), X[~test], y[~test], sample_weight=weights[~test])
        misses[test] = y[test] - fit.predict(X[test])
    result = hd.cross_validate(hd.Lasso(), X, y, cv=labels, lams=[0.5], sample_weight=weights)
    assert result.errors[0] == pytest.approx(np.average(misses**2, weights=weights))
    variance = np.cov(result.fold_errors[0], aweights=np.bincount(labels, weights), ddof=0)
    assert result.standard_errors[0] == pytest.approx((variance / 2) ** 0.5)
