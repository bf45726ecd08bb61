import pickle

import cvxpy as cp
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import hdcvx as hd
from hdcvx import sklearn as ours
from tests.fixtures import regression

EXACT = {"tol": 1e-13, "max_iter": 10**5}


@pytest.mark.filterwarnings("ignore::UserWarning:sklearn", "ignore:y is not in the range")
@pytest.mark.parametrize("name", [name for name in ours.__all__ if name[0].isupper()])
def test_scikit_learns_checks(name):
    results = check_estimator(getattr(ours, name)(), on_fail=None)
    assert len(results) > 30
    assert [(one["check_name"], one["exception"]) for one in results if one["status"] == "failed"] == []


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}])
@pytest.mark.parametrize("columns", [None, 1, 3])
def test_lasso_matches_scikit_learns(options, columns):
    X, y = regression()
    y = y if columns is None else np.column_stack([y, y**2, -y][:columns])
    weights = np.linspace(0.1, 2, 30)
    mine = ours.Lasso(0.1, **options).fit(X, y, sample_weight=weights)
    theirs = linear_model.Lasso(0.1, **options, **EXACT).fit(X, y, sample_weight=weights)
    assert_allclose(mine.coef_, theirs.coef_, atol=1e-8, strict=True)
    assert_allclose(mine.intercept_, theirs.intercept_, atol=1e-8)
    assert_allclose(mine.predict(X), theirs.predict(X), atol=1e-8, strict=True)
    assert np.shape(mine.dual_gap_) == np.shape(theirs.dual_gap_)
    assert mine.sparse_coef_.shape == theirs.sparse_coef_.shape
    assert all(mine.certificate_) if columns == 3 else mine.certificate_


@pytest.mark.parametrize(
    "options",
    [{"alphas": 20}, {"alphas": [0.01, 1.0, 0.1], "cv": 3}, {"alphas": 9, "eps": 0.1, "positive": True}],
)
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 2, 60)])
def test_lasso_cv_matches_scikit_learns(options, weights):
    X, y = regression(60, 20, noise=2)
    mine = ours.LassoCV(**options).fit(X, y, sample_weight=weights)
    theirs = linear_model.LassoCV(**options, **EXACT).fit(X, y, sample_weight=weights)
    for name in ("alphas_", "mse_path_", "alpha_", "coef_", "intercept_"):
        assert_allclose(getattr(mine, name), getattr(theirs, name), atol=1e-8, err_msg=name)


def test_groups_reach_the_splitter():
    X, y = regression(60, 20)
    groups, splitter = np.arange(60) % 7, GroupKFold(3)
    mine = ours.SlopeCV(cv=splitter, alphas=5).fit(X, y, groups=groups)
    assert_allclose(
        mine.mse_path_, ours.SlopeCV(cv=list(splitter.split(X, y, groups)), alphas=5).fit(X, y).mse_path_
    )


@pytest.mark.parametrize("name", ["Lasso", "Slope", "SqrtLasso"])
def test_constraints_survive_cloning_pickling_and_a_search(name):
    X, y = regression(40, 10)
    estimator = getattr(ours, name)(constraints=lambda theta: [cp.sum(theta) == 1])
    pipeline = make_pipeline(StandardScaler(), pickle.loads(pickle.dumps(clone(estimator))))
    search = GridSearchCV(pipeline, {f"{name.lower()}__alpha": [0.01, 0.1]}, cv=2, error_score="raise").fit(
        X, y
    )
    fitted = pickle.loads(pickle.dumps(search.best_estimator_[-1]))
    assert fitted.certificate_
    assert_allclose([fitted.coef_.sum(), fitted.fit(X, -y).coef_.sum()], 1)


def test_selecting_features_by_name():
    X, y = regression(60, 12, k=2)
    X = pd.DataFrame(X).add_prefix("g")
    assert_array_equal(SelectFromModel(ours.Lasso(0.5)).fit(X, y).get_feature_names_out(), ["g0", "g1"])
    fitted = ours.BestSubset(1, include=["g7"]).fit(X, y)
    assert fitted.result_.support_names == ["g1", "g7"]
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(X.iloc[:, ::-1])
    with pytest.raises(ValueError, match="index of y"):
        fitted.fit(X, pd.Series(y)[::-1])


def test_max_iter_and_warm_start():
    X, y = regression(100, 1000)
    estimator = ours.Lasso(0.005, max_iter=1, warm_start=True)
    with pytest.warns(hd.ConvergenceWarning) as warned:
        estimator.fit(X, y)
    assert issubclass(warned[0].category, ConvergenceWarning)
    assert (estimator.n_iter_, bool(estimator.certificate_)) == (1, False)
    cold = estimator.set_params(max_iter=1000).fit(X, y).n_iter_
    assert estimator.fit(X, y).n_iter_ < cold


def test_basis_pursuit_on_an_inconsistent_system():
    X, y = regression(30, 5)
    with pytest.warns(UserWarning, match="not in the range"):
        fitted = pickle.loads(pickle.dumps(ours.BasisPursuit().fit(X, y)))
    coef, squares = np.linalg.lstsq(X, y)[:2]
    assert_allclose(fitted.coef_, coef)
    assert fitted.projected_ and fitted.result_.sigma == pytest.approx((squares[0] / 30) ** 0.5)
    assert "projection" in repr(fitted.certificate_) and "projection" in repr(fitted.result_)
    assert not fitted.fit(X, X @ coef).projected_
    with pytest.warns(UserWarning, match="not in the range"):
        assert fitted.fit(X, np.c_[X @ coef, y]).projected_ == [False, True]
    with pytest.raises(hd.InfeasibleError):
        ours.BasisPursuit(noise=0).fit(X, y)


@pytest.mark.parametrize(
    "theirs",
    [
        linear_model.Lasso(0.1, positive=True, **EXACT),
        linear_model.ElasticNet(0.2, l1_ratio=0.3, **EXACT),
        linear_model.ElasticNetCV(l1_ratio=[0.5, 0.9], alphas=4, **EXACT),
        linear_model.LassoLars(0.1, fit_intercept=False),
    ],
)
def test_certifying_scikit_learns_own_models(theirs):
    X, y = regression()
    assert ours.certify_estimator(theirs.fit(X, y), X, y)
    theirs.coef_ = 0.99 * theirs.coef_
    assert ours.certify_estimator(theirs, X, y).verdict == "fails"


@pytest.mark.parametrize("estimator", [ours.BestSubset(8), ours.Slope(0.02)])
def test_select_from_model_keeps_the_whole_support(estimator):
    selector = SelectFromModel(estimator).fit(*regression(60, 12, k=2))
    assert_array_equal(selector.get_support(indices=True), selector.estimator_.result_.support)


def test_groups_are_routed_through_a_pipeline():
    X, y = regression(60, 12)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), ours.LassoCV(cv=GroupKFold(3), alphas=5))
        assert pipeline.fit(X, y, groups=np.arange(60) % 7)[-1].mse_path_.shape == (5, 3)


ESTIMATORS = [name for name in ours.__all__ if name[0].isupper()]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_what_a_mask_hides_is_not_fitted(name):
    X, y = regression(30, 5)
    with pytest.raises(ValueError, match="NaN"):
        getattr(ours, name)().fit(np.ma.masked_greater(X, 1), y)


def test_masks_count_in_y_and_in_predictions():
    X, y = regression(30, 5)
    fitted = ours.Lasso(0.1).fit(np.ma.masked_invalid(X), np.ma.masked_invalid(y))
    assert_array_equal(fitted.coef_, ours.Lasso(0.1).fit(X, y).coef_)
    with pytest.raises(ValueError, match="NaN"):
        fitted.predict(np.ma.masked_greater(X, 1))
    for target in (y, np.c_[y, y]):
        with pytest.raises(ValueError, match="NaN"):
            fitted.fit(X, np.ma.masked_greater(target, 1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", [pa.table, pa.record_batch, pl.from_pandas, dd.from_pandas])
def test_other_frames_keep_their_names(library):
    X, y = regression(30, 5)
    frame, targets = pd.DataFrame(X).add_prefix("g"), pd.DataFrame({"up": y, "down": -y})
    fitted = ours.Lasso(0.1).fit(library(frame), library(targets))
    assert_array_equal(fitted.feature_names_in_, frame.columns)
    assert_allclose(fitted.predict(library(frame)), ours.Lasso(0.1).fit(X, np.c_[y, -y]).predict(X))
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(library(frame.iloc[:, ::-1]))


@pytest.mark.filterwarnings("ignore:y is not in the range")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickle_holds_nothing_for_each_row(name):
    X, y = regression(20_000, 4)
    estimator = getattr(ours, name)(**{"alphas": 5} if name.endswith("CV") else {})
    several = estimator.__sklearn_tags__().target_tags.multi_output
    for target in [y, np.c_[y, -y]][: 1 + several]:
        assert len(pickle.dumps(estimator.fit(X, target))) < 20_000


def test_a_pickle_still_predicts_and_leaves_the_estimator_whole():
    X, y = regression(60, 5)
    fitted = ours.Lasso(0.1, solver="CLARABEL").fit(X, y)
    loaded = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(loaded.predict(X), fitted.predict(X))
    assert loaded.certificate_ and loaded.certificate_.dual.size == 0
    assert_allclose(fitted.certificate_.dual, (y - fitted.predict(X)) / 60, atol=1e-9)
    assert_allclose(hd.debias(loaded.result_, X, y).p_values, hd.debias(fitted.result_, X, y).p_values)


def test_lasso_cv_counts_uneven_folds_equally_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 12))
    y = X[:, 0] + rng.standard_normal(80)
    y[:4] = rng.standard_normal(4) - X[:4, 0]
    folds = [(np.arange(4, 80), np.arange(4)), (np.arange(40), np.arange(40, 80))]
    mine = ours.LassoCV(cv=folds).fit(X, y)
    assert mine.alpha_ == pytest.approx(linear_model.LassoCV(cv=folds, **EXACT).fit(X, y).alpha_)
    assert mine.alpha_ > mine.alphas_[mine.cross_validation_.best_index]


def test_fold_labels_and_the_graphs_false_discovery_rate_reach_the_core():
    X, y = regression(60, 20)
    assert ours.LassoCV(cv=np.arange(60) % 4, alphas=5).fit(X, y).mse_path_.shape == (5, 4)
    with pytest.raises(ValueError, match="cv has missing labels"):
        ours.LassoCV(cv=np.ma.masked_equal(np.arange(60) % 4, 3)).fit(X, y)
    with pytest.raises(ValueError, match="fdr"):
        ours.NeighborhoodSelection(fdr=-1).fit(X)
