"""Data as users hold it gives the clean data's result, and bad input an error that names its cause."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdcvx as hd
from tests.fixtures import data_folder, regression

MODEL = hd.Lasso(0.1)
NAMES = [f"g{j}" for j in range(6)]


def whole_numbers(n=40, d=6):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (n, d)).astype(float)
    return X, X[:, :3] @ [3, -2, 1] + rng.integers(0, 2, n)


def frame():
    X, y = whole_numbers()
    return pd.DataFrame(X, columns=NAMES), pd.Series(y, name="yield")


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "list": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "masked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "boolean", 2: "Float32", 3: object}),
    "mixed": lambda X: pd.DataFrame(X).astype({0: int, 1: bool}),
    "polars": lambda X: pl.DataFrame(X).with_columns(pl.col("column_0").cast(pl.Boolean)),
} | {dtype: lambda X, dtype=dtype: X.astype(dtype) for dtype in ("?", "i1", "u8", "f2", "f4", "g", ">f8")}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_x(form):
    X, y = whole_numbers()
    fit, expected = hd.solve(MODEL, FORMS[form](X), y), hd.solve(MODEL, X, y)
    assert_allclose(fit.coef, expected.coef, rtol=1e-12, atol=0)
    assert_allclose(fit.predict(FORMS[form](X)), X @ expected.coef + expected.intercept, atol=1e-12)


@pytest.mark.parametrize(
    "form", [list, lambda y: y[:, None], lambda y: y.astype("i1"), pd.Series, pd.DataFrame, pl.Series]
)
def test_forms_of_y(form):
    X, y = whole_numbers()
    assert_array_equal(hd.solve(MODEL, X, form(y)).coef, hd.solve(MODEL, X, y).coef)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "mean"), [("f4", 4096), ("i1", 100), ("f8", 1e12)])
def test_large_arrays_with_large_means_keep_every_digit(order, dtype, mean):
    X, y = whole_numbers(203, 1101)
    shifted, model = np.asarray(X + mean, dtype=dtype, order=order), hd.Lasso(0.02, standardize=True)
    before = shifted.copy()
    assert_allclose(hd.solve(model, shifted, y).coef, hd.solve(model, X, y).coef, rtol=1e-8, atol=0)
    assert_allclose(
        hd.path(model, shifted, y, n_lams=9).objectives, hd.path(model, X, y, n_lams=9).objectives
    )
    assert_array_equal(shifted, before)


def changed(array, where, value):
    array = array.astype(
        type(value) if isinstance(value, complex) else object if isinstance(value, str) else float
    )
    array[where] = value
    return array


X, Y = whole_numbers()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": changed(X, (7, 2), np.nan)}, r"X has a missing value \(NaN\) at row 7, column 2"),
        ({"X": changed(X, (0, 5), -np.inf)}, r"X has an infinite value \(-inf\) at row 0, column 5"),
        ({"X": np.ma.masked_equal(X, 1)}, "missing value"),
        ({"X": list(np.ma.masked_equal(X, 1))}, "missing value"),
        (
            {"X": pd.DataFrame(changed(X, (7, 2), np.nan), columns=NAMES).astype("Float64")},
            "row 7, column 'g2'",
        ),
        ({"X": pl.DataFrame({"a": [None, *Y[1:]]})}, "row 0, column 'a'"),
        ({"X": changed(X, (1, 4), "tall")}, "text in columns 4"),
        ({"X": pd.DataFrame({"a": Y, "sex": ["f"] * 40, "site": pd.Categorical(Y)})}, "'sex', 'site'"),
        ({"X": pl.DataFrame({"a": Y, "sex": ["f"] * 40})}, "non-numeric columns: 'sex'"),
        ({"X": changed(X, (1, 1), 1j)}, "X is complex"),
        ({"X": X[:, :0]}, "X is empty"),
        ({"X": X[:, 0]}, "two-dimensional"),
        ({"X": [[1, 2], [3]]}, "ragged"),
        ({"X": X * 1e200}, "Change its units"),
        ({"X": X * 1e-200}, "Change its units"),
        ({"y": changed(Y, 3, np.inf)}, "y has an infinite value .* at index 3"),
        ({"y": Y[1:]}, "y has length 39.* 40"),
        ({"y": X}, "y must be a vector"),
        ({"y": None}, "y must be an array"),
        ({"X": frame()[0], "y": frame()[1][::-1]}, "index of y disagrees"),
        ({"sample_weight": -Y}, "sample_weight must be non-negative"),
        ({"sample_weight": 0 * Y}, "all zero"),
        ({"solver": "glmnet"}, "'glmnet' is unknown.*CLARABEL"),
        ({"solver": "SCS", "solver_options": {"nonsense": 1}}, "solver_options"),
        ({"tol": 0}, "tol must be positive"),
        ({"time_limit": -1}, "time_limit must be non-negative"),
        ({"warm_start": [1, 2]}, "warm_start has length 2"),
        ({"model": hd.Lasso()}, "lam is missing"),
        ({"model": hd.Lasso}, "model must be"),
        ({"model": hd.Lasso(1, weights=[1, 2])}, "weights has length 2"),
        ({"model": hd.Lasso(1, weights={"g1": 0})}, "X has no column names"),
        ({"model": hd.Lasso(1, lower={"h": 0}), "X": frame()[0]}, "missing from X: 'h'"),
        ({"model": hd.Lasso(1, lower=1, upper={4: 0})}, "infeasible.* for 4"),
    ],
)
def test_bad_data(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hd.solve(**{"model": MODEL, "X": X, "y": Y} | arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": -1}, "lam must be non-negative"),
        ({"lam": np.nan}, "lam must be finite"),
        ({"lam": "0.1"}, "lam must be a number"),
        ({"weights": [1, -1]}, "weights must be non-negative"),
        ({"lower": [np.nan]}, "lower has a missing value"),
        ({"ridge": -1}, "ridge must be non-negative"),
        ({"standardize": "no"}, "True or False"),
        ({"constraints": []}, "constraints must be a function"),
    ],
)
def test_bad_models(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hd.Lasso(**options)


def test_a_table_straight_from_a_file_gets_one_message_with_all_its_faults():
    table = pd.read_csv(data_folder() / "hitters.csv")
    for X in (table.drop(columns="Salary"), table):
        with pytest.raises(ValueError, match=r"'League', 'Division', 'NewLeague'.*Salary.*59"):
            hd.solve(MODEL, X, table["Salary"])


def test_weights_and_bounds_by_name():
    X, y = frame()
    by_name = hd.Lasso(0.1, weights=pd.Series({"g5": 0.0, "g0": 2.0}), lower={"g1": -1})
    by_position = hd.Lasso(0.1, weights=[2, 1, 1, 1, 1, 0], lower=[-np.inf, -1, *[-np.inf] * 4])
    fit = hd.solve(by_name, X, y)
    assert_array_equal(fit.coef, hd.solve(by_position, X, y).coef)
    assert fit.to_frame().loc["g1", "coef"] == -1


@pytest.mark.parametrize("library", [pd.DataFrame, lambda X: pl.DataFrame(X.to_dict("list"))])
def test_prediction_matches_columns_by_name(library):
    X, y = frame()
    fit = hd.solve(MODEL, X, y)
    assert_array_equal(fit.predict(library(X[NAMES[::-1]].assign(note="text"))), fit.predict(X))
    with pytest.raises(ValueError, match="missing from X: 'g0'"):
        fit.predict(library(X.rename(columns={"g0": "other"})))
    with pytest.raises(ValueError, match="5 columns"):
        fit.predict(X.to_numpy()[:, 1:])


def test_models_are_frozen_values():
    weights = np.ones(6)
    model = hd.Lasso(0.1, weights=weights)
    weights[0] = 5
    assert model == hd.Lasso(0.1, weights=[1] * 6) != MODEL
    assert hash(model) == hash(pickle.loads(pickle.dumps(model)))
    with pytest.raises(AttributeError):
        model.lam = 1


def test_a_fit_pickles_small_and_names_stay_text():
    X, y = regression(300, 50)
    fit = hd.solve(MODEL, pd.DataFrame(X).rename(columns={0: "<b>a</b>"}), y, solver="CLARABEL")
    stored = pickle.dumps(fit)
    assert len(stored) < X.nbytes / 10
    assert repr(pickle.loads(stored)) == repr(fit)
    assert "&lt;b&gt;a&lt;/b&gt;" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()


def test_a_fit_and_signs_are_matched_to_reordered_columns():
    X, y = frame()
    fit, flipped = hd.solve(MODEL, X, y), X[NAMES[::-1]]
    assert hd.certify(MODEL, flipped, y, fit)
    by_name = hd.conditions.signed_incoherence(
        flipped, ["g0", "g1", "g2"], signs={"g2": -1, "g0": 1, "g1": 1}
    )
    assert by_name.upper == pytest.approx(
        hd.conditions.signed_incoherence(X, [0, 1, 2], signs=[1, 1, -1]).upper
    )
