"""A time limit that falls between any two steps. Here each look at the clock, or each product, takes time."""

import itertools
import time
import warnings

import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse.linalg import LinearOperator

import hdcvx as hd
from hdcvx.base import conic
from hdcvx.base.compiled import CLOCK
from hdcvx.base.deadline import GRACE
from hdcvx.data import factorisations
from hdcvx.selection import cross_validation
from hdcvx.selection.sample import Sample
from hdcvx.subset import route

RNG = np.random.default_rng(0)
WIDE, TALL = RNG.standard_normal((30, 80)), RNG.standard_normal((60, 25))
FREE = np.arange(25) >= 10


def response(X):
    return X[:, :4].sum(axis=1) + np.cos(np.arange(len(X)) ** 2.0)


def budget(t):
    return [cp.sum(t) == 0]


def variation(t):
    return [cp.tv(t) <= 3]


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a second."""
    ticks = itertools.count()
    monkeypatch.setattr(CLOCK, "now", lambda: float(next(ticks)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


LIMITS = 0, 2, 4, 7, 11, 16, 25, 40, 70, 120
FITS = {
    "lasso": (hd.Lasso(0.02), WIDE),
    "least squares": (hd.Lasso(0), TALL),
    "unpenalised": (hd.Lasso(0.05, weights=FREE), TALL),
    "wide ridge": (hd.Lasso(0.001, ridge=0.1), WIDE),
    "slope": (hd.Slope(0.02), WIDE),
    "square root": (hd.SqrtLasso(0.05), WIDE),
    "pursuit": (hd.BasisPursuit(), WIDE),
    "budget": (hd.Lasso(0.02, constraints=budget), WIDE),
    "budget, no penalty": (hd.Lasso(0, constraints=budget), TALL),
    "pursuit on a budget": (hd.BasisPursuit(constraints=budget), WIDE),
    "variation": (hd.Lasso(0.05, constraints=variation), TALL),
    "subset": (hd.BestSubset(3), TALL),
    "subset on a budget": (hd.BestSubset(2, constraints=budget), TALL[:, :6]),
}


def operator(X, on_product=lambda: None):
    def product(matrix):
        return lambda vector: (on_product(), matrix @ vector)[1]

    return LinearOperator(X.shape, product(X), product(X.T), dtype=float)


@pytest.mark.parametrize("store", [np.asarray, operator])
@pytest.mark.parametrize("name", FITS)
def test_wherever_time_runs_out_a_fit_brackets_the_optimum(request, name, store):
    model, X = FITS[name]
    y = response(X)
    optimum = hd.solve(model, X, y).objective
    request.getfixturevalue("ticking")
    fits = [hd.solve(model, store(X), y, time_limit=limit) for limit in LIMITS]
    for fit in fits:
        assert fit.certificate.lower_bound <= optimum * (1 + 1e-8)
        assert fit.certificate.infeasibility > 0 or fit.objective >= optimum * (1 - 1e-8)
        assert fit.status != "optimal" or fit.objective == pytest.approx(optimum, rel=1e-7)
    assert fits[0].status == "time_limit"


@pytest.mark.parametrize("store", [np.asarray, operator])
@pytest.mark.parametrize("name", ["lasso", "unpenalised", "slope", "pursuit", "budget"])
def test_wherever_time_runs_out_a_verdict_is_right_or_unknown(request, name, store):
    model, X = FITS[name]
    y = response(X)
    fit = hd.solve(model, X, y)
    request.getfixturevalue("ticking")
    for limit in LIMITS:
        for coef, wrong in ((fit.coef, "fails"), (fit.coef * 0.9, "holds")):
            assert hd.certify(model, store(X), y, coef, time_limit=limit).verdict != wrong
            assert hd.unique(model, store(X), y, coef, time_limit=limit).verdict != wrong
        assert hd.witness(model, store(X), y, fit.support, time_limit=limit).verdict != "fails"
        assert hd.witness(model, store(X), y, fit.support[:-1], time_limit=limit).verdict != "holds"
    assert "time_limit" in str(hd.witness(model, store(X), y, fit.support, time_limit=0))


@pytest.mark.parametrize("store", [np.asarray, operator])
@pytest.mark.parametrize("X", [WIDE, TALL], ids=["wide", "tall"])
def test_wherever_time_runs_out_a_selection_says_what_it_lacks(request, X, store):
    y, model = response(X), hd.Lasso(weights=np.arange(X.shape[1]) > 0)
    fit, graph, path = hd.solve(hd.Lasso(0.1), X, y), hd.graph(X, 0.3), hd.path(model, X, y, lams=[0.3, 0.1])
    whole = hd.debias(fit, X, y)
    request.getfixturevalue("ticking")
    for limit in LIMITS[::2]:
        for part, full in zip(
            hd.path(model, store(X), y, lams=path.lams, time_limit=limit), path, strict=True
        ):
            assert part.certificate.lower_bound <= full.objective * (1 + 1e-8) <= part.objective * (1 + 2e-8)
        folds = hd.cross_validate(model, store(X), y, cv=3, n_lams=4, time_limit=limit)
        halves = hd.stability(model, store(X), y, pairs=2, time_limit=limit)
        assert np.isfinite(folds.errors).all()
        assert limit or (folds.unproved and halves.unproved)
        if store is np.asarray:  # an operator's norms are measured first, whatever the limit
            part = hd.graph(X, 0.3, time_limit=limit)
            assert (part.objectives - part.gaps <= graph.objectives + 1e-9).all()
            assert part.objectives[part.optimal] == pytest.approx(graph.objectives[part.optimal])
            assert all(hd.graph(X, rule, time_limit=limit).lam > 0 for rule in ("ebic", "stars"))
            intervals = hd.debias(fit, X, y, time_limit=limit)
            assert intervals.timed_out or np.allclose(intervals.lower, whole.lower)
            assert limit or (intervals.p_values == 1).all()


CALLS = {
    "least squares": lambda X, y, limit: hd.solve(hd.Lasso(0), X, y, time_limit=limit),
    "budget": lambda X, y, limit: hd.solve(hd.Lasso(1e-3, constraints=budget), X, y, time_limit=limit),
    "certify": lambda X, y, limit: hd.certify(hd.Lasso(0), X, y, np.zeros(X.shape[1]), time_limit=limit),
    "witness": lambda X, y, limit: hd.witness(hd.Lasso(0.1), X, y, range(300), time_limit=limit),
    "stability": lambda X, y, limit: hd.stability(hd.Lasso(), X, y, time_limit=limit),
    "cross_validate": lambda X, y, limit: hd.cross_validate(
        hd.Lasso(), X, y, cv=50, n_lams=5, time_limit=limit
    ),
}


@pytest.mark.filterwarnings("ignore::hdcvx.ConvergenceWarning")
@pytest.mark.parametrize("name", CALLS)
def test_an_operator_gets_at_most_one_step_after_the_limit(monkeypatch, name):
    X, spent = RNG.standard_normal((500, 400)), []
    monkeypatch.setattr(CLOCK, "now", lambda: len(spent) * GRACE / 10)
    CALLS[name](operator(X, lambda: spent.append(1)), response(X), 10 * GRACE)
    assert 90 <= len(spent) <= 140 + X.shape[1] * (name != "cross_validate")  # a step reads each column once


def test_subsamples_that_are_not_reached_are_not_read(monkeypatch):
    now, take = [0.0], Sample._take
    monkeypatch.setattr(CLOCK, "now", lambda: now[-1])
    monkeypatch.setattr(Sample, "_take", lambda *given: (now.append(now[-1] + 1), take(*given))[1])
    with pytest.warns(hd.ConvergenceWarning, match="97 of 100 halves"):
        found = hd.stability(hd.Lasso(0.3, weights=FREE), TALL, response(TALL), time_limit=3.5)
    assert len(now) == 5
    assert found.frequencies[10:].max() <= 0.04
    assert found.frequencies[:10].min() >= 0.96


def test_a_solver_that_overruns_is_named(monkeypatch):
    skipped, solved = [0.0], conic._was_interrupted
    for clock in (time.monotonic, time.perf_counter):
        monkeypatch.setattr(time, clock.__name__, lambda real=clock: real() + skipped[0])
    monkeypatch.setattr(conic, "_was_interrupted", lambda *given: (skipped.insert(0, 1e4), solved(*given))[1])
    with pytest.warns(UserWarning) as caught:
        hd.path(hd.Lasso(), WIDE, response(WIDE), lams=[0.3, 0.1], solver="SCS", time_limit=1000)
    assert sum("SCS could not be stopped" in str(one.message) for one in caught) == 1


@pytest.mark.parametrize("rank", [0, 1, 7, 12])
def test_the_pivoted_factor_finds_the_rank(rank):
    columns = RNG.standard_normal((rank, 12))
    gram = columns.T @ columns
    factor, order = factorisations.pivoted_cholesky(gram, 1e-10)
    assert factor.shape == (rank, 12)
    assert sorted(order) == list(range(12))
    np.testing.assert_allclose(factor.T @ factor, gram[np.ix_(order, order)], atol=1e-10)
    assert (factorisations.cholesky(gram - 1e-10 * np.eye(12)) is None) == (rank < 12)


@pytest.mark.parametrize("shape", [(100_000, 3), (70, 130)])
def test_an_operator_is_made_dense_from_its_shorter_side(shape):
    X, products = RNG.standard_normal(shape), []
    found = hd.conditions.coherence(operator(X, lambda: products.append(1)))
    assert found.upper == pytest.approx(hd.conditions.coherence(X).upper)
    assert len(products) == min(shape)


def test_sizes_that_are_not_reached_are_not_searched(monkeypatch):
    now, search = [0.0], route.solve_natively
    monkeypatch.setattr(CLOCK, "now", lambda: now[-1])
    monkeypatch.setattr(route, "solve_natively", lambda *given: (search(*given), now.append(now[-1] + 1))[0])
    with pytest.warns(hd.ConvergenceWarning, match="7 of 10 sizes"):
        path = hd.path(hd.BestSubset(), TALL, response(TALL), ks=range(1, 11), time_limit=2.5)
    assert len(now) == 4
    assert (path[9].objective, path[9].certificate.lower_bound) == (path[2].objective, 0)


def test_a_grid_that_could_not_grow_is_reported(monkeypatch):
    now, run = [0.0], cross_validation.map_subsets
    monkeypatch.setattr(CLOCK, "now", lambda: now[-1])
    monkeypatch.setattr(cross_validation, "map_subsets", lambda *given: (run(*given), now.append(9.5))[0])
    with pytest.warns(hd.ConvergenceWarning, match="stopped the grid"):
        found = hd.cross_validate(hd.Lasso(), TALL, response(TALL), n_lams=5, min_ratio=0.7, time_limit=10)
    assert (found.extended, found.best.status) == (0, "optimal")
