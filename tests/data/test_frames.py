"""Data frames give the array's answer, with names, or an error. Never another answer."""

import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import hdcvx as hd
from hdcvx.base import limits
from hdcvx.data.features import feature_indices, frozen_features, frozen_per_feature, matched, per_feature
from hdcvx.data.frames import read_frame

RNG = np.random.default_rng(0)
X = RNG.integers(0, 5, (40, 5)).astype(float)
Y = X @ [3, 0, -2, 0, 1] + 0.1 * RNG.standard_normal(40)
NAMES = tuple("abcde")
PANDAS, POLARS = pd.DataFrame(X, columns=NAMES), pl.DataFrame(X, schema=NAMES, orient="row")
MODEL = hd.Lasso(0.1)
REVERSED = tuple("43210")

FRAMES = {
    "plain": PANDAS,
    "nullable": PANDAS.convert_dtypes(),
    "mixed": PANDAS.astype({"a": "int8", "b": "Float32", "c": object}),
    "sparse": PANDAS.astype(pd.SparseDtype(float, 0)),
    "sparse without ones": PANDAS.astype(pd.SparseDtype(float, 1)),
    "partly sparse": PANDAS.astype({"a": pd.SparseDtype(float, 0)}),
    "polars": POLARS,
    "polars mixed": POLARS.cast({"a": pl.Int8, "c": pl.Decimal(5, 2)}),
    "arrow": pa.table(PANDAS),
    "arrow mixed": POLARS.cast({"a": pl.Int8, "b": pl.Float32, "c": pl.Decimal(5, 2)}).to_arrow(),
    "arrow batch": pa.record_batch(PANDAS),
    "pandas on arrow": PANDAS.convert_dtypes(dtype_backend="pyarrow"),
    "dask": dd.from_pandas(PANDAS, npartitions=2),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_gives_the_answer_of_its_array_with_names(kind):
    frame, expected = FRAMES[kind], hd.solve(MODEL, X, Y)
    fit = hd.solve(MODEL, frame, Y)
    assert fit.coef == pytest.approx(expected.coef, abs=1e-7)
    assert fit.support_names == ["a", "c", "e"]
    flipped = frame.select(list("edcba")) if kind.startswith("arrow") else frame[list("edcba")]
    assert fit.predict(flipped) == pytest.approx(expected.predict(X))
    assert hd.certify(MODEL, flipped, Y, fit)
    assert hd.witness(MODEL, frame, Y, ["e", "a", "c"]).support_names == ["a", "c", "e"]
    assert hd.path(hd.Lasso(), frame, Y, n_lams=3).feature_names == NAMES
    assert hd.cross_validate(hd.Lasso(), frame, Y, cv=2, n_lams=5).best.feature_names == NAMES
    assert hd.stability(MODEL, frame, Y, pairs=2).feature_names == NAMES
    assert hd.debias(fit, frame, Y).significant_names == ["a", "c", "e"]
    assert hd.graph(frame, lam=0.1).feature_names == NAMES
    assert hd.solve(hd.BestSubset(1, include="b"), frame, Y).support_names == ["a", "b"]


@pytest.mark.parametrize("kind", ["arrow", "dask", "polars", "sparse"])
def test_y_may_be_a_column_of_any_frame(kind):
    assert hd.solve(MODEL, X, FRAMES[kind]["a"]).coef == pytest.approx(hd.solve(MODEL, X, X[:, 0]).coef)


def test_sparse_columns_stay_sparse():
    values = read_frame(FRAMES["sparse"], "X").values
    assert sparse.issparse(values) and np.array_equal(values.toarray(), X)


@pytest.mark.parametrize("extra", ["sparse", "dense", "nullable", "objects", "sparse ones"])
def test_sparse_booleans_stay_sparse_beside_any_column(extra):
    frame = pd.get_dummies(pd.Series(list("abcdefgh") * 5), sparse=True)
    dtype = {"sparse": "Sparse[int]", "dense": "f4", "nullable": "Int8", "objects": object}
    frame.insert(2, "x", PANDAS["a"].astype(dtype.get(extra, pd.SparseDtype(float, 1))))
    dense = np.insert(np.tile(np.eye(8), (5, 1)), 2, X[:, 0], axis=1)
    values = read_frame(frame, "X").values
    assert sparse.issparse(values) and np.array_equal(values.toarray(), dense)
    fit = hd.solve(MODEL, frame, Y)
    assert fit.predict(frame.iloc[:, ::-1]) == pytest.approx(hd.solve(MODEL, dense, Y).predict(dense))


def test_one_dense_column_costs_only_its_own_memory():
    price = np.random.default_rng(0).standard_normal(20_000)
    frame = pd.get_dummies(pd.Series(np.arange(20_000) % 500), sparse=True).assign(price=price)
    hd.solve(MODEL, frame, price)
    tracemalloc.start()
    fit = hd.solve(MODEL, frame, price)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.support_names == ["price"] and peak < 20_000 * 500


@pytest.mark.parametrize("kind", ["sparse without ones", "dask"])
def test_a_frame_is_not_made_dense_past_the_limit(kind, monkeypatch):
    monkeypatch.setattr(limits, "MOST_DENSE_ENTRIES", 199)
    with pytest.raises(hd.TooLargeError, match="40 x 5"):
        hd.solve(MODEL, FRAMES[kind], Y)


@pytest.mark.parametrize("column", [[1, None], [True, None], [0.5, None], [None, None]])
@pytest.mark.parametrize("library", [pa.table, pl.DataFrame])
def test_a_null_is_named(library, column):
    with pytest.raises(ValueError, match=r"NaN.*column 'b'"):
        hd.solve(MODEL, library({"a": [1.0, 2.0], "b": column}), [1, 2])


def test_arrow_text_and_dates_are_refused():
    table = pa.table({"a": [1, 2], "b": ["1", "2"], "c": np.array([0, 1], "datetime64[D]")})
    with pytest.raises(ValueError, match="non-numeric columns: 'b', 'c'"):
        hd.solve(MODEL, table, [1, 2])


@pytest.mark.parametrize(
    "dtype", [float, object, "Float64", "Int64", "boolean", pd.SparseDtype(float, 0), pd.SparseDtype(float)]
)
def test_a_missing_value_is_named(dtype):
    frame = PANDAS.clip(upper=1)
    frame.iloc[3, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*row 3, column 'c'"):
        hd.solve(MODEL, frame.astype(dtype), Y)


def test_what_cannot_be_read_is_named():
    with pytest.raises(ValueError, match=r"'a', 'd'.*missing.*'b' \(40\)"):
        hd.solve(MODEL, POLARS.with_columns(pl.col("a", "d").cast(pl.String), b=None), Y)
    with pytest.raises(ValueError, match="non-numeric columns: 'b'"):
        hd.solve(MODEL, PANDAS.astype({"b": "category"}), Y)
    with pytest.raises(TypeError, match="collect"):
        hd.solve(MODEL, POLARS.lazy(), Y)
    with pytest.raises(ValueError, match=r"weights.*NaN.*'c'"):
        hd.Lasso(0.1, weights={"a": 1, "c": np.nan})


def test_rows_and_columns_that_disagree_are_refused():
    with pytest.raises(ValueError, match="index of y disagrees"):
        hd.solve(MODEL, PANDAS, pd.Series(Y)[::-1])
    with pytest.raises(ValueError, match="missing from X: 'a'"):
        hd.solve(MODEL, PANDAS, Y).predict(POLARS.drop("a"))
    twins = PANDAS.set_axis(list("aabcd"), axis=1)
    with pytest.raises(ValueError, match="several columns"):
        hd.solve(MODEL, twins, Y).predict(twins.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("features", "names", "expected"),
    [
        (pd.Series([True, False, False, False, False], index=list("edcba")), NAMES, [4]),
        (pd.Series([True, False, False, False, False]), NAMES, [0]),
        (pd.Series([True, False, False, False, False]), REVERSED, [4]),
        ({"a": False, "b": True}, NAMES, [1]),
        (pl.Series(["c", "a"]), NAMES, [0, 2]),
        (PANDAS.columns[3:], NAMES, [3, 4]),
        (np.array([0, 1]), REVERSED, [0, 1]),
        (range(2), REVERSED, [0, 1]),
        (pd.Index([0, 1]), REVERSED, [3, 4]),
        (pd.Index([0, 1]), None, [0, 1]),
        (["0"], REVERSED, [4]),
        ([2], REVERSED, [2]),
        ([30], ("10", "20", "30", "40", "50"), [2]),
        ([("y", 1)], tuple(str((group, j)) for group in "xy" for j in range(3))[:5], [4]),
    ],
)
def test_features_by_label(features, names, expected):
    assert feature_indices(features, names, 5, "support").tolist() == expected
    kept = pickle.loads(pickle.dumps(frozen_features(features, "include")))
    assert feature_indices(kept, names, 5, "include").tolist() == expected


def test_an_integer_that_could_mean_two_columns_is_refused():
    with pytest.raises(ValueError, match="name of one column of X and the position of another"):
        hd.solve(hd.Lasso(0.1, weights={4: 9}), PANDAS.set_axis([4, 3, 2, 1, 0], axis=1), Y)


@pytest.mark.parametrize(
    ("values", "names", "expected"),
    [
        (pd.Series([5, 6, 7, 8, 9]), NAMES, [5, 6, 7, 8, 9]),
        (pd.Series([5, 6, 7, 8, 9]), REVERSED, [9, 8, 7, 6, 5]),
        (pd.Series([5, 6, 7, 8, 9])[::-1], None, [5, 6, 7, 8, 9]),
        (pd.Series({0: 5, 3: 6}), REVERSED, [1, 6, 1, 1, 5]),
        (pd.DataFrame({"w": {"e": 5, "a": 6}}), NAMES, [6, 1, 1, 1, 5]),
    ],
)
def test_numbers_follow_their_labels(values, names, expected):
    assert per_feature(frozen_per_feature(values, "weights"), 1.0, names, 5, "weights").tolist() == expected


def test_a_numbered_series_must_cover_every_feature():
    with pytest.raises(ValueError, match="length 2"):
        hd.solve(hd.Lasso(0.1, weights=pd.Series([1, 2])), PANDAS, Y)


def test_a_result_follows_its_names_to_reordered_columns():
    fit = hd.solve(hd.Lasso(4), PANDAS, Y)
    assert fit.support_names == ["a", "c"]
    assert feature_indices(fit, NAMES[::-1], 5, "support").tolist() == [2, 4]
    assert matched(fit.coef, NAMES, NAMES[::-1], "coef").tolist() == fit.coef[::-1].tolist()


@pytest.mark.parametrize("check", [hd.witness, hd.certify, hd.unique])
def test_a_fit_is_checked_by_name_on_reordered_columns(check):
    model = hd.Lasso(4)
    assert check(model, PANDAS.iloc[:, ::-1], Y, hd.solve(model, PANDAS, Y))


def test_include_takes_a_mask_by_label():
    mask = pd.Series([True, False, False, False, False], index=list("dcbae"))
    assert hd.solve(hd.BestSubset(1, include=mask), PANDAS, Y).support_names == ["a", "d"]


def test_groups_must_share_the_index_of_y():
    with pytest.raises(ValueError, match="index of groups disagrees"):
        hd.cross_validate(MODEL, X, pd.Series(Y), groups=pd.Series(np.arange(40) % 4)[::-1], cv=2)
