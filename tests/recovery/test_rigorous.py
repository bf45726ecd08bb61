"""Rigorous verdicts against exact rationals, on margins of a few units in the last place."""

import operator
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hdcvx as hd
from hdcvx.certificates.rigorous.intervals import Intervals
from tests.fixtures import regression
from tests.recovery import rationals
from tests.recovery.rationals import exact


def verdict_of(margin):
    return "holds" if margin > 0 else "fails" if margin < 0 else "unknown"


def neighbours(value):
    return [np.nextafter(value, 0), value, np.nextafter(value, np.inf)]


def encloses(intervals, truth):
    least, most = intervals.ends()
    return np.all((least <= truth) & (truth <= most))


@pytest.mark.parametrize("scale", [1.0, 1e-160, 1e140])
def test_intervals_enclose_exact_results(scale):
    rng = np.random.default_rng(0)
    left, right = scale * rng.standard_normal((2, 6, 6)) * 10.0 ** rng.integers(-3, 3, (2, 6, 6))
    a, b = Intervals(left, 1e-15 * np.abs(left)), Intervals.exactly(right)
    corner = exact(left) + exact(a.radius) * exact(rng.choice([-1, 1], (6, 6)))
    for operation in (operator.add, operator.sub, operator.mul, operator.truediv, operator.matmul):
        assert encloses(operation(a, b), operation(corner, exact(right)))
        assert encloses(operation(b, a), operation(exact(right), corner))
    assert encloses(a.solve(b[0]), rationals.solve(corner, exact(right[0])))
    assert Intervals.exactly(left[[0, 1, 2, 3, 4, 0]]).solve(b[0]) is None


LASSOS = {
    "plain": hd.Lasso(0.3, fit_intercept=False),
    "intercept": hd.Lasso(0.3),
    "ridge and bound": hd.Lasso(0.3, ridge=0.1, upper=0.7),
    "bound": hd.Lasso(0.3, upper=0.7),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", LASSOS)
def test_lasso_near_ties(name, seed):
    X, y = regression(n=9, d=5, k=3, seed=seed)
    X, counts = X + (1e6 if seed == 3 and name != "plain" else 0), np.linspace(0, 2, 9) if seed % 2 else None
    weights = np.array([1, 0.0 if seed == 2 else 0.9, 1.1, 50, 1])
    model = replace(LASSOS[name], weights=weights)
    weights[3] = 1e9
    knot = float(1 - rationals.lasso(replace(model, weights=weights), X, y, [0, 1, 2], counts)[0])
    seen = set()
    for weights[4] in neighbours(knot):
        model = replace(model, weights=weights)
        truth = rationals.lasso(model, X, y, [0, 1, 2], counts)[0]
        found = hd.witness(model, X, y, [0, 1, 2], sample_weight=counts, rigorous=True)
        assert (found.verdict, found.rigorous) == (verdict_of(truth), True)
        assert found.margin == pytest.approx(float(truth), rel=1e-6, abs=0)
        assert hd.witness(model, X, y, [0, 1, 2], sample_weight=counts).verdict == "unknown"
        # With the tied feature inside, rounding may pick the wrong pattern, which the proof must mend.
        assert hd.witness(model, X, y, [0, 1, 2, 4], sample_weight=counts, rigorous=True)
        seen.add(found.verdict)
    assert seen == {"holds", "fails"}


@pytest.mark.parametrize("standardize", [False, True])
def test_an_exact_tie_is_called_one(standardize):
    X, y = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]), np.array([4, 2, -2, -4]) + 0.25
    for lam, verdict in zip(neighbours(1.0), ["fails", "unknown", "holds"], strict=True):
        found = hd.witness(hd.Lasso(lam, standardize=standardize), X, y, [0], rigorous=True)
        assert found.verdict == verdict
        assert ("exact tie" in found.statement) == (found.margin == 0) == (lam == 1)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_standardised_near_ties(fit_intercept):
    X, y = regression(n=9, d=4)
    model = hd.Lasso(standardize=True, fit_intercept=fit_intercept)
    columns, target, shares = rationals.centred(model, X, y, None)
    squared = max(((shares * target) @ columns) ** 2 / (shares @ columns**2))
    for lam in neighbours(float(squared) ** 0.5):
        found = hd.witness(model.with_lam(lam), X, y, [], rigorous=True)
        assert found.verdict == verdict_of(Fraction(lam) ** 2 - squared)


def test_dependent_columns_never_hold():
    X, y = regression(d=6)
    X[:, 5] = X[:, 0]
    for solver in ("native", "CLARABEL"):
        found = hd.witness(hd.Lasso(0.1), X, y, range(6), solver=solver, rigorous=True)
        assert (found.verdict, "dependent" in found.statement) == ("unknown", True)
        assert hd.witness(hd.Lasso(0.1), X, y, [0, 5], solver=solver, rigorous=True).verdict == "fails"
    assert "exact tie" in hd.witness(hd.Lasso(0.1), X, y, range(5), rigorous=True).statement


@pytest.mark.parametrize("entries", [2, 1000])
def test_basis_pursuit_near_ties(entries):
    seen = set()
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X, k = rng.integers(-entries, entries + 1, (4, 8)).astype(float), 1 + seed % 4
        if np.linalg.matrix_rank(X[:, :k]) < k:
            continue
        X = np.vstack([X, X[0] - X[1]]) if seed % 5 == 0 else X
        signs, weights = np.r_[rng.choice([-1, 1], k), np.zeros(8 - k)], np.ones(8)
        knot = float(1 - rationals.pursuit_margin(X, signs, weights))
        for weights[k:] in neighbours(knot):
            found = hd.witness(hd.BasisPursuit(weights=weights), X, X @ signs, range(k), rigorous=True)
            truth = rationals.pursuit_margin(X, signs, weights)
            assert found.verdict == verdict_of(truth), (seed, found.statement)
            assert ("exact tie" in found.statement) == (truth == 0)
            seen.add(found.verdict)
    assert seen >= {"holds", "fails"}


def test_basis_pursuit_takes_y_as_given():
    X, y = regression(noise=0)
    model = hd.BasisPursuit()
    assert hd.witness(model, X, y, range(4))
    found = hd.witness(model, X, y, range(4), rigorous=True)
    assert (found.verdict, "not exactly" in found.statement) == ("fails", True)
    assert hd.certify(model, X, y, hd.solve(model, X, y), rigorous=True)
    assert hd.witness(model, np.sign(X), np.sign(X[:, :3]) @ [1, -2, 0], range(3), rigorous=True)
    X, y = regression()
    for model in (hd.BasisPursuit(), hd.BasisPursuit(fit_intercept=True, standardize=True)):
        fit = hd.solve(model, X, y)
        assert hd.witness(model, X, y, fit, rigorous=True)
        assert hd.witness(model, X, y, range(fit.support.size), rigorous=True).verdict == "fails"
        assert hd.certify(model, X, y, fit, intercept=fit.intercept, rigorous=True)
        for wrong in (1.001 * fit.coef, fit.coef + np.linalg.svd(X)[2][-1]):
            assert hd.certify(model, X, y, wrong, rigorous=True).verdict == "fails"


@pytest.mark.parametrize("name", LASSOS)
@pytest.mark.parametrize("unit", [1.0, 2.0**-200, 2.0**200])
def test_certificates_enclose_the_exact_optimum(name, unit):
    (X, y), counts = regression(n=9, d=4), np.linspace(0, 2, 9)
    weights = np.array([1, 0, 2, 1.0])
    model = replace(LASSOS[name], lam=0.3 * unit**2, ridge=LASSOS[name].ridge * unit**2, weights=weights)
    X, y = X * unit, y * unit
    optimum = rationals.lasso(model, X, y, [0, 1, 2, 3], counts)[1]
    fit = hd.solve(model, X, y, sample_weight=counts)
    for coef, verdict in [(fit.coef, "holds"), (fit.coef - 1e-2, "fails")]:
        proof = hd.certify(model, X, y, coef, sample_weight=counts, rigorous=True)
        kinks = Fraction(model.lam) * exact(weights)
        truth = rationals.lasso_objective(model, *rationals.centred(model, X, y, counts), kinks, exact(coef))
        assert (proof.verdict, proof.rigorous) == (verdict, True)
        assert proof.lower_bound <= optimum <= truth <= proof.objective
        assert truth - optimum <= proof.gap


def test_certificates_count_the_intercept_and_the_bounds():
    (X, y), model = regression(), hd.Lasso(0.2, upper=1.0, standardize=True)
    fit = hd.solve(model, X, y)
    assert hd.certify(model, sparse.csr_array(X), y, fit, intercept=fit.intercept, rigorous=True)
    assert hd.certify(model, X, y, fit, intercept=fit.intercept + 1e-2, rigorous=True).verdict == "fails"
    over = np.where(fit.coef == 1, np.nextafter(1, 2), fit.coef)
    assert hd.certify(model, X, y, over)
    assert hd.certify(model, X, y, over, rigorous=True).verdict == "fails"
    assert hd.certify(model, X, np.full(30, 0.1), np.zeros(50), intercept=0.1, rigorous=True)
    assert hd.certify(hd.Lasso(0.0), X[:, :5], y, hd.solve(hd.Lasso(0.0), X[:, :5], y), rigorous=True)


@pytest.mark.parametrize(
    ("model", "name"),
    [(hd.Slope(0.1), "Slope"), (hd.SqrtLasso(0.3), "SqrtLasso"), (hd.BasisPursuit(noise=1.0), "noise")],
)
def test_what_is_not_covered_is_refused(model, name):
    X, y = regression()
    with pytest.raises(ValueError, match=name):
        hd.witness(model, X, y, [0], rigorous=True)
    with pytest.raises(ValueError, match=name):
        hd.certify(model, X, y, np.zeros(50), rigorous=True)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_integers_that_floats_would_round_are_refused(container):
    with pytest.raises(ValueError, match="2\\*\\*53"):
        hd.witness(hd.Lasso(0.1), container([[2**53 + 1], [0]]), [1.0, 2.0], [0], rigorous=True)
