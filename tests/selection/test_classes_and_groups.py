"""Resampling with a classifier, or with a penalty on groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import hdcvx as hd
from hdcvx.data.per_row import PLAIN
from hdcvx.selection import cross_validation
from hdcvx.selection.sample import Sample
from hdcvx.selection.splits import folds

ADJUSTED = hd.Lasso(loss="logistic", weights={0: 0})
UNEVEN = np.r_[np.repeat(np.arange(3), 20), np.arange(3, 43)]


def carriers(controls):
    """Feature 1 is a strong signal. Feature 0 marks seven cases and this many controls."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 20))
    y = X[:, 1] + rng.logistic(size=200) > 0
    X[:, 0] = np.isin(range(200), [*np.flatnonzero(y)[:7], *np.flatnonzero(~y)[:controls]])
    return X, y


def test_a_covariate_that_separates_only_some_rows_hides_no_signal():
    found = hd.stability(ADJUSTED, *carriers(1), pairs=5)
    assert found.selected.tolist() == [1] and not found.unproved
    cv = hd.cross_validate(ADJUSTED, *carriers(1), cv=4, n_lams=6)
    assert 1 in cv.best.support and not cv.unproved
    assert cv.fold_errors[cv.best_index].max() < 2 * np.log(2) + 0.1  # no worse than a coin


def test_separation_of_all_rows_is_an_error_before_any_fold(monkeypatch):
    monkeypatch.setattr(cross_validation, "map_subsets", None)
    for call, options in [(hd.cross_validate, {}), (hd.cross_validate, {"lams": [0.1]}), (hd.stability, {})]:
        with pytest.raises(hd.NoMinimiserError, match="unpenalised features: 0"):
            call(ADJUSTED, *carriers(0), **options)


def test_a_warning_blames_time_only_if_it_passed():
    X, model = carriers(1)[0], hd.Lasso(0.05, loss="logistic")
    with pytest.warns(hd.ConvergenceWarning, match=r"have only one class of y\.$"):
        hd.stability(model, X, np.arange(200) < 1, pairs=2, time_limit=100)
    with pytest.warns(hd.ConvergenceWarning, match="time_limit"):
        hd.stability(model, X, X[:, 1] > 0, pairs=2, time_limit=0)


@pytest.mark.parametrize("groups", [None, np.arange(60) % 20], ids=["rows", "groups"])
def test_shuffled_folds_share_out_a_rare_class(groups):
    X, y = carriers(1)[0][:60], np.arange(60) < 3
    for seed in range(8):
        splits = folds(3, *Sample.read(X, y * 1.0, PLAIN), groups, seed, stratify=True)
        assert [y[test].sum() for _, test in splits] == [1, 1, 1]
        hd.cross_validate(hd.Lasso(loss="logistic"), X, y, cv=3, groups=groups, lams=[0.1], seed=seed)


def test_least_squares_folds_depend_only_on_the_seed_and_the_sorted_groups():
    X, y = carriers(1)[0][:12], np.arange(12) % 2 * 1.0
    order, backwards = np.random.default_rng(3).permutation(12), list(range(12))[::-1]
    expected = hd.cross_validate(hd.Lasso(), X, y, cv=np.argsort(order) % 3, lams=[0.1]).fold_errors
    for groups in (None, pd.Categorical(range(12), backwards, ordered=True)):
        found = hd.cross_validate(hd.Lasso(), X, y, cv=3, groups=groups, lams=[0.1], seed=3)
        np.testing.assert_array_equal(found.fold_errors, expected)


def test_a_training_fold_with_one_class_is_named():
    with pytest.raises(ValueError, match=r"fold 1 of 10 have only one class.*stratified"):
        hd.cross_validate(hd.Lasso(loss="logistic"), carriers(1)[0], np.arange(200) < 15, cv=KFold(10))


@pytest.mark.parametrize(
    ("groups", "weights", "candidates"),
    [(UNEVEN, 1, 3), (np.arange(100) // 5, None, 20), (np.arange(100), {0: 0.01}, 1)],
    ids=["large groups", "even", "one light group"],
)
def test_candidates_are_the_groups_that_the_penalty_favours(groups, weights, candidates):
    rng = np.random.default_rng(1)
    X, y = rng.standard_normal((200, 100)), rng.standard_normal(200)
    found = hd.stability(hd.GroupLasso(None, groups, group_weights=weights), X, y, pairs=2)
    assert found.candidates == candidates
    assert (f"{candidates} group(s)" in repr(found)) == (candidates > 1)
