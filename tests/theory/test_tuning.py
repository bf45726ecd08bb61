from math import log, sqrt

import numpy as np
import pytest
import scipy.sparse as sp

import hdcvx as hd
from hdcvx import theory

N, D = 64, 16
X = theory.orthogonal_design(N, D)
PLAIN = {"delta": 0.1, "fit_intercept": False}


def test_levels_by_hand():
    levels = [
        (theory.lasso_rule(3 * X, 2, **PLAIN), 12 * sqrt(2 * log(320) / 64)),
        (theory.lasso_rule(X, 2, rule="textbook", **PLAIN), sqrt(log(32)) + sqrt(log(10))),
        (theory.slope_rule(3 * X, 2, **PLAIN), 12 * sqrt(log(20, 2) / 24)),
        (theory.slope_rule(X, 2, rule="textbook", **PLAIN), sqrt(8 * log(10))),
        (theory.slope_rule(X, 2, rule="additive", **PLAIN), 4 / sqrt(24)),
        (theory.recovery_rule(X, 2, support=[0], **PLAIN), sqrt(2 * log(600)) / 2),
        (
            theory.recovery_rule(X, 2, alpha=0.5, rule="textbook", **PLAIN),
            sqrt(2 * log(16)) + sqrt(2 * log(40)),
        ),
    ]
    for model, lam in levels:
        assert model.lam == pytest.approx(lam)
        assert not model.fit_intercept


@pytest.mark.parametrize("kind", ["gaussian", "rademacher", "uniform"])
@pytest.mark.parametrize("delta", [0.05, 0.5, 0.9])
def test_each_rule_dominates_the_noise_as_often_as_it_says(kind, delta):
    design = theory.gaussian_design(N, 200, correlation=0.3, normalize=True)
    draws = theory.noise(N * 2000, 1.5, kind=kind).reshape(-1, N)
    sums = np.sort(np.abs(draws @ design / N))[:, ::-1].cumsum(axis=1)
    rules = [(theory.lasso_rule, rule) for rule in ("sharp", "textbook")]
    for function, rule in rules + [(theory.slope_rule, rule) for rule in ("sharp", "textbook", "additive")]:
        model = function(design, 1.5, delta=delta, rule=rule, fit_intercept=False)
        ranks = model.rank_weights(200) if isinstance(model, hd.Slope) else np.ones(200)
        assert np.mean((sums / ranks.cumsum()).max(axis=1) > model.lam / 2) <= delta
        assert "refuted" not in repr(
            theory.error_bounds(model, design, 1.5, k=1, delta=delta, signal_norm=1, time_limit=0).slow_mse
        )


def test_rules_see_the_design_that_the_fit_sees():
    raw = (X - X.mean(axis=0)) / X.std(axis=0)
    lam = theory.lasso_rule(raw, 1).lam
    assert theory.lasso_rule(raw + 1e6, 1).lam == pytest.approx(lam)
    assert theory.lasso_rule(raw * 1e-120, 1).lam * 1e120 == pytest.approx(lam)
    model = theory.lasso_rule(raw * np.logspace(-8, 8, D), 1, standardize=True)
    assert model.standardize and model.lam == pytest.approx(lam)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.lasso_rule(2 * X, 1, rule="textbook"), "textbook rule needs at most 1.414"),
        (lambda: theory.slope_rule(X, 1, delta=0.95, rule="textbook"), "at most 0.9"),
        (lambda: theory.lasso_rule(X, 1, delta=1), "delta must lie between 0 and 1"),
        (lambda: theory.lasso_rule(X, 0), "sigma must be positive"),
        (lambda: theory.lasso_rule(np.full((5, 2), 0.1), 1), "no penalised column that varies"),
        (lambda: theory.recovery_rule(np.c_[X, 2 * X[:, 0]], 1, support=[0]), "lacks mutual incoherence"),
        (lambda: theory.recovery_rule(X, 1, alpha=1), "alpha must be below 1"),
    ],
)
def test_a_rule_without_its_guarantee_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_sparse_design_too_large_to_make_dense():
    model = theory.lasso_rule(sp.eye_array(10**5), 1, fit_intercept=False)
    assert model.lam == pytest.approx(2e-5 * sqrt(2 * log(4e6)))


@pytest.mark.parametrize("offset", [0, 1e3, 1e9])
def test_a_rule_always_passes_the_check_of_its_bound(offset):
    design = theory.gaussian_design(30, 5) + offset
    for function in (theory.lasso_rule, theory.slope_rule):
        assert theory.error_bounds(function(design, 1), design, 1, k=1, time_limit=0).mse
