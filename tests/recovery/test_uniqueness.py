"""Uniqueness against the width of the solution set, on small integer problems that are full of ties."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest

import hdcvx as hd
from tests.fixtures import regression


def tied_problem(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, 5), rng.integers(3, 7)
    X = rng.integers(-1, 2, (n, d)).astype(float)
    return rng, X, X @ rng.integers(-2, 3, d)


def tied_model(kind, rng, d):
    options = {"fit_intercept": bool(rng.integers(2)), "weights": rng.choice([0, 1, 1, 1, 1, 1, 1, 2], d)}
    options["weights"][0] = 1
    if kind == "slope":
        ranks = np.sort(rng.integers(0, 4, np.count_nonzero(options["weights"])))[::-1]
        return hd.Slope(0.125, sequence=np.maximum(ranks, np.eye(ranks.size)[0]), **options)
    if kind == "box":
        return hd.Lasso(rng.choice([0, 0.25]), lower=rng.choice([0, -1, -np.inf], d), upper=1, **options)
    return hd.BasisPursuit(**options) if kind == "pursuit" else hd.Lasso(0.25, **options)


def width(model, X, coef):
    """The extent, in a random direction, of the points with the same fit and no greater penalty."""
    theta, X = cp.Variable(coef.size), X - model.fit_intercept * X.mean(axis=0)
    counted = np.flatnonzero(model.weights)
    ranks = getattr(model, "sequence", np.ones(counted.size))
    penalty = cp.dotsort(cp.abs(cp.multiply(model.weights, theta)[counted]), ranks)
    theta.value, limits = coef, [X @ theta == X @ coef, cp.abs(theta - coef) <= 1]
    if getattr(model, "lam", 1):
        limits.append(penalty <= penalty.value + 1e-12)
    if getattr(model, "lower", None) is not None:
        limits += [theta >= np.maximum(model.lower, -1e3), theta <= model.upper]
    along = np.random.default_rng(0).standard_normal(coef.size) @ theta
    return sum(cp.Problem(cp.Maximize(side * along), limits).solve("HIGHS") for side in (1, -1))


@pytest.mark.parametrize("kind", ["lasso", "box", "pursuit", "slope"])
def test_verdicts_match_the_width_of_the_solution_set(kind):
    seen = set()
    for seed in range(60):
        rng, X, y = tied_problem(seed)
        model = tied_model(kind, rng, X.shape[1])
        fit = hd.solve(model, X, y)
        check, alone = hd.unique(model, X, y, fit), width(model, X, fit.coef) < 1e-7
        assert check.verdict == ("holds" if alone else "fails"), seed
        seen.add(check.verdict)
        if not alone:
            assert check.lower > 1e-3
            assert hd.certify(model, X, y, check.evidence, tol=1e-11), seed
        if getattr(model, "lam", 1):
            assert hd.witness(model, X, y, fit).verdict in ("unknown", "holds" if alone else "unknown"), seed
    assert len(seen) == 2


@pytest.mark.parametrize("model", [hd.Lasso(0.2), hd.Slope(0.1), hd.SqrtLasso(0.3), hd.BasisPursuit()])
def test_a_point_that_is_not_optimal_is_refused(model):
    X, y = regression()
    fit = hd.solve(model, X, y)
    for coef in (np.zeros(50), 1.01 * fit.coef, np.linalg.lstsq(X, y)[0]):
        check = hd.unique(model, X, y, coef)
        assert check.verdict == "fails"
        assert "not a solution" in check.reason
        assert check.evidence == pytest.approx(fit.coef, abs=1e-8)


def test_weight_on_a_slightly_worse_twin_is_not_the_solution():
    X, y = regression()
    X[:, 49] = (1 - 1e-10) * X[:, 0]
    coef = hd.solve(hd.Lasso(0.2), X, y).coef
    assert hd.unique(hd.Lasso(0.2), X, y, coef)
    coef[[0, 49]] = coef[[49, 0]]
    assert hd.unique(hd.Lasso(0.2), X, y, coef).verdict == "fails"


def test_twins_tie_unless_a_ridge_or_slope_averages_them():
    X, y = regression()
    X[:, 49] = -X[:, 0]
    for model in (hd.Lasso(0.2), hd.SqrtLasso(0.3), hd.BasisPursuit(noise=2.0), hd.BasisPursuit()):
        check = hd.unique(model, X, y, fit := hd.solve(model, X, y))
        assert np.flatnonzero(np.abs(check.evidence - fit.coef) > 1e-9).tolist() == [0, 49]
    for model in (hd.Lasso(0.2, ridge=0.01), hd.Slope(0.1)):
        assert hd.unique(model, X, y, fit := hd.solve(model, X, y))
        assert hd.witness(model, X, y, fit)


def test_noise_that_leaves_an_unpenalised_feature_room():
    X, y = regression()
    model = hd.BasisPursuit(noise=100.0, weights={0: 0.0})
    fit = hd.solve(model, X, y)
    assert hd.unique(model, X, y, fit).verdict == "fails"
    assert hd.witness(model, X, y, fit).verdict == "unknown"
    assert hd.unique(hd.BasisPursuit(noise=100.0), X, y, np.zeros(50))


def test_least_squares_with_many_more_features_than_samples():
    X, y = regression(n=5, d=20_000)
    assert hd.unique(hd.Lasso(0.0), X, y, hd.solve(hd.Lasso(0.0), X, y)).verdict == "fails"


def test_best_subset_against_enumeration():
    seen = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, y, k = (
            rng.integers(-1, 2, (4, 4)).astype(float),
            rng.integers(-1, 2, 4).astype(float),
            1 + seed % 3,
        )
        fits = []
        for subset in map(list, combinations(range(4), k)):
            coef = np.zeros(4)
            coef[subset], _, rank, _ = np.linalg.lstsq(X[:, subset], y)
            fits.append((np.sum((y - X @ coef) ** 2), coef, rank == k))
        least, coef, _ = min(fits, key=lambda fit: fit[0])
        alone = all(full and np.allclose(other, coef) for loss, other, full in fits if loss < least + 1e-9)
        model = hd.BestSubset(k, fit_intercept=False)
        check = hd.unique(model, X, y, np.where(np.abs(coef) > 1e-12, coef, 0))
        assert check.verdict in (
            "holds" if alone else "fails",
            "unknown" if np.count_nonzero(coef.round(9)) < k else "",
        ), seed
        if check.verdict == "fails":
            assert np.count_nonzero(check.evidence) <= k
            assert np.sum((y - X @ check.evidence) ** 2) == pytest.approx(least)
        seen.add(check.verdict)
    assert seen >= {"holds", "fails"}
