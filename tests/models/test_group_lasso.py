"""The group Lasso against closed forms, the program by hand and other libraries' answers."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

import hdcvx as hd
from tests.fixtures import answers, real, regression, standardised
from tests.parts import GROUPS, sample

# With X'X/n = I, the answer is a soft threshold of each group's X'y/n.
X = pd.DataFrame(hadamard(8)[:, 1:6], columns=list("abcde"))
Y = 1 + X.to_numpy() @ [3, 0.3, 4, -0.4, -2]


@pytest.mark.parametrize(
    "groups",
    [
        [7, 2, 7, 2, 5],
        np.array(["x", "y", "x", "y", "z"]),
        pd.Series([7, 2, 7, 2, 5]),
        pd.Series([1, 1, 0, 0], index=list("cabd")),
        {"a": "x", "c": "x", "b": "y", "d": "y"},
        {"x": ["a", "c"], "y": [1, 3]},
    ],
    ids=lambda groups: type(groups).__name__,
)
def test_groups_in_any_order_and_form(groups):
    fit = hd.solve(hd.GroupLasso(1.0, groups, group_weights=1), X, Y)
    assert_allclose(fit.coef, [2.4, 0, 3.2, 0, -1], rtol=1e-10, atol=0)
    assert (fit.intercept, fit.objective) == pytest.approx((1, 6.125))
    assert hd.lam_max(fit.model, X, Y) == pytest.approx(5)
    assert hd.witness(fit.model, X, Y, ["a", "e"]).margin == pytest.approx(0.5)


@pytest.mark.parametrize(
    "weights", [{7: 2.5, 2: 0}, {"7": 2.5, "2": 0}, [0, 1, 2.5], pd.Series({7: 2.5, 2: 0})], ids=str
)
def test_group_weights_by_label_or_in_sorted_order(weights):
    fit = hd.solve(hd.GroupLasso(1.0, [7, 2, 7, 2, 5], group_weights=weights), X, Y)
    assert_allclose(fit.coef, [1.5, 0.3, 2, -0.4, -1], rtol=1e-10)


@pytest.mark.parametrize("ratio", [0, 0.3, 1])
def test_the_program_by_hand_in_mixed_units(ratio):
    X, y = sample("squared")
    X, weights, theta, b = X * np.logspace(-2, 2, 12), 1 + np.arange(12) % 3, cp.Variable(12), cp.Variable()
    v = cp.multiply(weights, theta)
    norms = sum(np.sqrt(np.sum(g == GROUPS)) * cp.norm2(v[g == GROUPS]) for g in range(5))
    objective = cp.sum_squares(y - b - X @ theta) / 80 + 0.01 * (ratio * cp.norm1(v) + (1 - ratio) * norms)
    fit = hd.solve(hd.GroupLasso(0.01, GROUPS, l1_ratio=ratio, weights=weights), X, y, solver="native")
    assert fit.objective == pytest.approx(cp.Problem(cp.Minimize(objective)).solve("CLARABEL"), rel=1e-6)


def test_without_groups_it_is_the_lasso():
    X, y = regression()
    assert_allclose(hd.solve(hd.GroupLasso(0.1), X, y).coef, hd.solve(hd.Lasso(0.1), X, y).coef, rtol=1e-9)


def test_more_columns_than_rows_may_still_be_unique():
    X, y = regression(10, 60)
    fit = hd.solve(hd.GroupLasso(0.05, np.arange(60) // 6), X, y)
    assert fit.support.size > 10
    assert hd.unique(fit.model, X, y, fit) and hd.witness(fit.model, X, y, fit)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("seed", range(3))
def test_a_rotated_copy_of_a_group_is_not_unique(seed, loss):
    X, y = sample(loss, seed=seed)
    X = np.c_[X, X[:, :3] @ np.linalg.qr(np.random.default_rng(seed).standard_normal((3, 3)))[0]]
    model = hd.GroupLasso(0.03, np.arange(15) // 3, loss=loss)
    fit = hd.solve(model, X, y)
    check = hd.unique(model, X, y, fit)
    assert check.verdict == "fails" and hd.certify(model, X, y, check.evidence)
    assert hd.witness(model, X, y, fit).verdict == "unknown"


def test_stability_counts_groups():
    X, y = regression(200, 100, k=5)
    found = hd.stability(hd.GroupLasso(groups=np.arange(100) // 10), X, y, pairs=5)
    assert found.selected.tolist() == list(range(10))
    assert found.candidates == 10 and found.mean_size <= found.q <= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 0, 1]}, "one label for each of the 5 columns"),
        ({"groups": [0, 0, 1, np.nan, 2]}, "missing"),
        ({"groups": {"x": ["a", "b"], "y": ["b"]}}, "overlap"),
        ({"groups": {"f": 1}}, "missing from X"),
        ({"groups": [0, 0, 1, 1, 2], "group_weights": [1, 1]}, "there are 3 groups"),
        ({"groups": [0, 0, 1, 1, 2], "group_weights": {3: 1}}, "do not exist"),
        ({"group_weights": -1}, "non-negative"),
        ({"l1_ratio": 2}, "at most 1"),
        ({"loss": "hinge"}, "loss must be one of"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        hd.solve(hd.GroupLasso(0.1, **options), X, Y)


@pytest.mark.parametrize("solver", ["native", "CLARABEL"])
@pytest.mark.parametrize("name", ["group", "sparse_group"])
def test_bardet(name, solver):
    data, known = real("bardet"), answers("answers-beyond-least-squares")["bardet"][name]
    X, model = (
        standardised(data["X"]),
        hd.GroupLasso(known["lam"], data["groups"], l1_ratio=known.get("l1_share", 0)),
    )
    fit = hd.solve(model, X, data["y"], solver=solver)
    assert (fit.status, fit.support.tolist()) == ("optimal", known["support"])
    assert (fit.objective, fit.intercept) == pytest.approx((known["objective"], known["intercept"]), rel=1e-9)
    assert_allclose(fit.coef[fit.support], known["coef_on_support"], atol=1e-8)
    found = hd.witness(model, X, data["y"], fit, solver=solver)
    assert found.verdict == "holds"
    assert name != "group" or found.margin == pytest.approx(1 - known["max_dual_off_support"], abs=1e-7)
