"""The witness against full solutions, linear programs and bad input."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog

import hdcvx as hd
from hdcvx.fitting.task import Task
from hdcvx.solvers.solution import Settings
from tests.fixtures import regression

WEIGHTS = np.r_[1, 2, 0.5, 1, 0, np.linspace(0.5, 2, 45)]
MODELS = {
    "lasso": hd.Lasso(0.2),
    "no intercept": hd.Lasso(0.2, fit_intercept=False),
    "weights": hd.Lasso(0.2, weights=WEIGHTS, standardize=True),
    "ridge": hd.Lasso(0.2, ridge=0.3),
    "signs": hd.Lasso(0.2, lower=0),
    "box": hd.Lasso(0.2, lower=-1, upper=0.5, weights=WEIGHTS),
    "root": hd.SqrtLasso(0.25),
    "interpolating root": hd.SqrtLasso(0.01),
    "slope": hd.Slope(0.1),
    "weighted slope": hd.Slope(0.1, sequence="bh", weights=WEIGHTS, standardize=True),
    "pursuit": hd.BasisPursuit(),
    "weighted pursuit": hd.BasisPursuit(weights=WEIGHTS, fit_intercept=True, standardize=True),
    "denoising": hd.BasisPursuit(noise=3.0, fit_intercept=True, weights=WEIGHTS),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", MODELS)
def test_verdict_says_whether_the_solution_lies_inside(name, seed):
    model, (X, y) = MODELS[name], regression(seed=seed)
    counts = np.random.default_rng(seed).integers(0, 3, 30) if seed == 2 else None
    fit = hd.solve(model, X, y, sample_weight=counts)
    own = hd.witness(model, X, y, fit, sample_weight=counts)
    assert own.verdict == "holds"
    assert own.coef == pytest.approx(fit.coef, abs=1e-8)
    assert own.intercept == pytest.approx(fit.intercept, abs=1e-8)
    assert own.z == pytest.approx(own.incoherence_part + own.noise_part)
    assert hd.certify(model, X, y, own.coef, dual=own.dual, sample_weight=counts)
    assert hd.unique(model, X, y, fit, sample_weight=counts)
    if fit.support.size < 15:
        assert hd.witness(model, X, y, {*fit.support, *own.closest[:2]}, sample_weight=counts)
    missing = hd.witness(model, X, y, fit.support[1:], sample_weight=counts)
    assert missing.verdict == "fails"
    assert missing.margin < 0


def test_parts_follow_their_formulas():
    (X, y), lam, S = regression(), 0.4, [0, 1, 2, 3]
    found = hd.witness(hd.Lasso(lam), X, y, S)
    X, y = X - X.mean(axis=0), y - y.mean()
    inverse = np.linalg.pinv(X[:, S])
    assert found.z == pytest.approx(X.T @ (y - X @ found.coef) / (30 * lam))
    assert found.incoherence_part == pytest.approx(X.T @ inverse.T @ found.z[S])
    assert found.noise_part == pytest.approx(X.T @ (y - X[:, S] @ inverse @ y) / (30 * lam), abs=1e-12)
    assert found.margin == pytest.approx(1 - np.abs(found.z[4:]).max())
    assert found.closest.tolist() == (4 + np.argsort(-np.abs(found.z[4:]))).tolist()


def planted(n, d, k, seed):
    rng = np.random.default_rng(seed)
    X, coef = rng.standard_normal((n, d)), np.r_[rng.standard_normal(k), np.zeros(d - k)]
    return X, X @ coef, np.sign(coef[:k])


@pytest.mark.parametrize(
    "shape", [(20, 60, 3), (20, 60, 12), (40, 300, 5), (30, 12, 4), (12, 13, 3), (8, 20, 8)]
)
@pytest.mark.parametrize("seed", range(3))
def test_basis_pursuit_margin_is_the_linear_programs(shape, seed):
    (n, d, k), (X, y, signs) = shape, planted(*shape, seed)
    off, ones = X[:, k:].T, np.ones((d - k, 1))
    walls, face = np.block([[off, -ones], [-off, -ones]]), np.c_[X[:, :k].T, np.zeros(k)]
    least = linprog(np.eye(n + 1)[n], walls, np.zeros(len(walls)), face, signs, bounds=(None, None)).fun
    found = hd.witness(hd.BasisPursuit(), X, y, range(k))
    assert found.margin == pytest.approx(1 - least, abs=1e-8)
    assert found.verdict == ("holds" if least < 1 else "fails")


@pytest.mark.parametrize("lam", [0.02, 0.3, 0.38, 0.42])
def test_exact_root_fit_keeps_its_dual_in_the_ball(lam):
    X, y, signs = planted(30, 60, 3, 0)
    u = cp.Variable(30)
    limits = [X[:, :3].T @ u == lam * signs, cp.norm2(u) <= 30**-0.5]
    least = cp.Problem(cp.Minimize(cp.norm_inf(X[:, 3:].T @ u) / lam), limits).solve("CLARABEL")
    found = hd.witness(hd.SqrtLasso(lam, fit_intercept=False), X, y, range(3))
    assert found.margin == pytest.approx(1 - least, abs=1e-6)
    assert found.verdict == ("holds" if least < 1 else "fails")


def test_a_root_loss_can_be_flat_on_independent_columns():
    model, X, y = hd.SqrtLasso(1.0, fit_intercept=False), [[1.0, 1], [1, -1]], [2.0, 2]
    assert hd.witness(model, X, y, [0]).verdict == "unknown"
    for coef in ([0, 0], [1, 0], [2, 0]):
        assert hd.unique(model, X, y, coef).verdict == "fails"


@pytest.mark.parametrize("name", ["lasso", "root", "slope", "denoising"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1e7), (1e8, 1e-8)])
def test_units_do_not_matter(name, x_unit, y_unit):
    model, (X, y) = MODELS[name], regression()
    if name == "denoising":
        scaled = replace(model, noise=model.noise * y_unit)
    else:
        scaled = model.with_lam(model.lam * x_unit * (1 if name == "root" else y_unit))
    support = hd.solve(model, X, y).support
    found, again = hd.witness(model, X, y, support), hd.witness(scaled, X * x_unit, y * y_unit, support)
    assert again.verdict == "holds"
    assert again.z == pytest.approx(found.z, abs=1e-9)
    assert hd.unique(scaled, X * x_unit, y * y_unit, again.coef)


@pytest.mark.parametrize("storage", [sparse.csr_array, sparse.linalg.aslinearoperator])
@pytest.mark.parametrize("model", [hd.Lasso(0.1, standardize=True), hd.BasisPursuit()])
def test_storage_does_not_matter(storage, model):
    X, y, _ = planted(30, 60, 3, 1)
    found, again = hd.witness(model, X, y, range(3)), hd.witness(model, storage(X), y, range(3))
    assert (again.verdict, again.margin) == (found.verdict, pytest.approx(found.margin))
    assert hd.unique(model, storage(X), y, hd.solve(model, X, y))


def test_a_support_by_position_name_or_mask():
    X, y = regression()
    frame, model = pd.DataFrame(X).add_prefix("x"), hd.Lasso(0.4)
    for support in ([3, 0, 2], ["x2", "x3", "x0"], np.isin(np.arange(50), [0, 2, 3])):
        found = hd.witness(model, frame, y, support)
        assert found.support_names == ["x0", "x2", "x3"]
        assert found.z == pytest.approx(hd.witness(model, X, y, [0, 2, 3]).z)
    assert found.to_frame().loc["x2", "in_support"]
    fit = hd.solve(model, frame, y)
    assert hd.witness(model, frame.iloc[:, ::-1], y, fit)


@pytest.mark.parametrize("kind", [hd.Lasso, hd.SqrtLasso, hd.Slope])
def test_the_empty_support_holds_above_lam_max(kind):
    X, y = regression()
    top = hd.lam_max(kind(), X, y)
    for factor, verdict in [(2, "holds"), (1, "unknown"), (0.5, "fails")]:
        found = hd.witness(kind(top * factor), X, y, [])
        assert (found.verdict, found.margin) == (verdict, pytest.approx(1 - 1 / factor))
        assert found.intercept == pytest.approx(y.mean())


def test_full_and_dependent_supports():
    X, y = regression(d=8)
    assert hd.witness(hd.Lasso(0.1), X, y, range(8)).margin == 1
    X[:, 1] = X[:, 0]
    found = hd.witness(hd.Lasso(0.1), X, y, range(8))
    assert found.verdict == "unknown"
    assert "dependent" in found.statement
    assert hd.witness(hd.Lasso(0.1, ridge=0.1), X, y, range(8))
    assert hd.witness(hd.Lasso(0.1), X, y, [0, 1]).verdict == "fails"


def test_supports_on_which_nothing_is_feasible():
    X, y = regression()
    for model in (hd.BasisPursuit(), hd.BasisPursuit(noise=0.1), hd.Lasso(0.1, lower={7: 1.0})):
        for support in ([], [0, 1]):
            found = hd.witness(model, X, y, support)
            assert (found.verdict, found.margin) == ("fails", -np.inf)
            assert "no solution" in str(found)


@pytest.mark.parametrize(("excess", "verdict"), [(-1e-10, "holds"), (0, "unknown"), (1e-10, "fails")])
def test_near_duplicates(excess, verdict):
    X, y = regression()
    support = hd.solve(hd.Lasso(0.3), X, y).support
    found = hd.witness(hd.Lasso(0.3), np.c_[X, (1 + excess) * X[:, support[0]]], y, support)
    assert (found.verdict, found.closest[0]) == (verdict, 50)


@pytest.mark.parametrize("support", [[0, 0], [50], [-1], [0.5], ["a"], [True, False], None])
def test_bad_supports(support):
    with pytest.raises((ValueError, TypeError), match="support"):
        hd.witness(hd.Lasso(0.1), *regression(), support)


def test_a_level_of_zero_has_no_witness():
    with pytest.raises(ValueError, match="lam"):
        hd.witness(hd.Lasso(0.0), *regression(), [0])


@pytest.mark.parametrize("name", ["lasso", "weights", "signs", "ridge", "root", "slope", "denoising"])
def test_the_cheap_margin_is_the_witnesss(name):
    task = Task.of(MODELS[name], *regression())
    pair = task.solve(Settings()).pair
    found = hd.witness(MODELS[name], *regression(), np.flatnonzero(pair.x))
    assert task.program.penalty.margin_at(pair.x, pair.correlation) == pytest.approx(found.margin)


@pytest.mark.parametrize("extra", [0, 3])
@pytest.mark.parametrize("seed", range(4))
def test_slope_margin_is_the_linear_programs(seed, extra):
    (X, y), model = regression(d=12, k=3, seed=seed), hd.Slope(0.3)
    fit = hd.solve(model, X, y, solver="CLARABEL")
    support = np.union1d(fit.support, hd.witness(model, X, y, fit).closest[1 : 1 + extra])
    for inside, verdict in [(support, "holds"), (np.setdiff1d(support, fit.support[:1]), "fails")]:
        found = hd.witness(model, X, y, inside)
        # The dual ball is what lies below a doubly stochastic mixture of the rank weights.
        mixture, stretch = cp.Variable((12, 12), nonneg=True), cp.Variable()
        z, out = (
            np.abs(X.T @ (y - found.intercept - X @ found.coef)) / (30 * 0.3),
            ~np.isin(range(12), inside),
        )
        limits = [z * ~out - 1e-10 + stretch * (z * out) <= mixture @ model.rank_weights(12)]
        limits += [cp.sum(mixture, axis=0) <= 1, cp.sum(mixture, axis=1) <= 1]
        most = cp.Problem(cp.Maximize(stretch), limits).solve("HIGHS")
        assert (found.verdict, found.margin) == (verdict, pytest.approx(1 - 1 / most, abs=1e-6))


def test_slope_with_equal_rank_weights_is_the_lasso():
    X, y = regression()
    for support in (range(8), [0, 3]):
        flat, lasso = (
            hd.witness(m, X, y, support) for m in (hd.Slope(0.4, sequence=np.ones(50)), hd.Lasso(0.4))
        )
        assert (flat.verdict, flat.margin) == (lasso.verdict, pytest.approx(lasso.margin))
        assert flat.violators.tolist() == lasso.violators.tolist()


def test_a_large_margin_program_stops_at_a_strict_dual(monkeypatch):
    X, y, signs = planted(60, 200, 5, 0)
    best = hd.witness(hd.BasisPursuit(), X, y, range(5))
    monkeypatch.setattr("hdcvx.recovery.margin_program.MOST_BINDING", 30)
    early = hd.witness(hd.BasisPursuit(), X, y, range(5))
    assert early.verdict == "holds"
    assert early.margin < best.margin <= early.margin + early.rounding
    assert X[:, :5].T @ early.dual == pytest.approx(signs)
    assert np.abs(X[:, 5:].T @ early.dual).max() == pytest.approx(1 - early.margin)
    assert hd.witness(hd.BasisPursuit(), *planted(60, 200, 28, 0)[:2], range(28)).verdict == "fails"
