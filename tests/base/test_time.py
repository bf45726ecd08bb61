"""Time limits and Ctrl-C. The clock is driven by the tests, so nothing depends on the machine's speed."""

import signal
import sys
import threading
import time

import cvxpy as cp
import numba
import numpy as np
import pytest
from numba.extending import overload

import hdcvx as hd
from hdcvx.base import conic
from hdcvx.base.deadline import Deadline
from hdcvx.base.futures import in_new_thread
from hdcvx.data.block import Block

RNG = np.random.default_rng(0)
X = RNG.standard_normal((40, 300))
Y = X[:, :8].sum(axis=1) + RNG.standard_normal(40)


def budget(t):
    return [cp.sum(t) == 0]


def variation(t):
    return [cp.tv(t) <= 3]


ROUTES = [
    (hd.Lasso(0.02), "auto"),
    (hd.Slope(0.02), "auto"),
    (hd.SqrtLasso(0.1), "auto"),
    (hd.Lasso(0.02, constraints=budget), "auto"),
    (hd.Lasso(0.02, constraints=variation), "auto"),
    (hd.Lasso(0.02), "CLARABEL"),
    (hd.Lasso(0.02), "HIGHS"),
    (hd.Lasso(0.02), "SCS"),
]
on_every_route = pytest.mark.parametrize(("model", "solver"), ROUTES, ids=str)


def at_look(monkeypatch, number, action):
    """From this look at any deadline on, `expired` is what `action` gives."""
    looks = iter(range(number))
    monkeypatch.setattr(Deadline, "expired", property(lambda _: next(looks, None) is None and action()))


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("looks", [0, 3, 8])
@on_every_route
def test_a_fit_that_is_cut_short_brackets_the_optimum(monkeypatch, recwarn, model, solver, looks):
    optimum = hd.solve(model, X, Y).objective
    at_look(monkeypatch, looks, lambda: True)
    fit = hd.solve(model, X, Y, solver=solver, time_limit=1000)
    assert fit.status in (("time_limit", "optimal") if looks else ("time_limit",))
    assert fit.certificate.lower_bound <= optimum * (1 + 1e-8)
    assert fit.certificate.infeasibility > 0 or fit.objective >= optimum * (1 - 1e-8)
    assert [one.category for one in recwarn] == [hd.ConvergenceWarning] * (fit.status != "optimal")


@on_every_route
def test_a_path_stops_growing_when_time_is_up(monkeypatch, model, solver):
    lams, added, add = np.geomspace(0.3, 0.02, 30), [], Block.add
    optimum = hd.solve(model.with_lam(lams[-1]), X, Y).objective
    monkeypatch.setattr(Block, "add", lambda *arguments: (added.append(1), add(*arguments)))
    with pytest.warns(hd.ConvergenceWarning):
        last = hd.path(model, X, Y, lams=lams, solver=solver, time_limit=0)[-1]
    assert len(added) <= 4
    assert last.status == "time_limit"
    assert last.certificate.lower_bound <= optimum <= last.objective


def test_nothing_is_compiled_once_time_is_up(monkeypatch):
    monkeypatch.delattr(cp.Problem, "get_problem_data")
    with pytest.warns(hd.ConvergenceWarning, match="time_limit"):
        hd.solve(hd.Lasso(0.02), X, Y, solver="SCS", time_limit=0)


@pytest.mark.skipif("ECOS" not in conic.installed_solvers(), reason="needs ECOS")
@pytest.mark.parametrize("time_limit", [0, 1000])
def test_a_solver_without_a_time_limit_is_named(time_limit):
    with pytest.warns(UserWarning, match="ECOS has no time limit"):
        hd.solve(hd.Lasso(0.3), X, Y, solver="ECOS", time_limit=time_limit)


def test_compiling_a_kernel_does_not_count(monkeypatch):
    skipped, monotonic = [0.0], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + skipped[0])

    def slow_to_compile():
        raise NotImplementedError

    @overload(slow_to_compile)
    def _():
        skipped[0] += 100
        return lambda: 1

    deadline = Deadline(50)
    assert numba.njit(lambda: slow_to_compile())() == 1
    assert skipped[0] >= 100
    assert not deadline.expired
    skipped[0] += 100
    assert deadline.expired


CALLS = {
    **{
        f"{model} by {solver}": lambda m=model, s=solver: hd.solve(m, X, Y, solver=s)
        for model, solver in ROUTES
    },
    "basis pursuit": lambda: hd.solve(hd.BasisPursuit(), X, Y),
    "best subset": lambda: hd.solve(hd.BestSubset(2), X, Y),
    "path": lambda: hd.path(hd.Lasso(), X, Y),
    "certify": lambda: hd.certify(hd.Lasso(0.02), X, Y, np.zeros(300)),
    "unique": lambda: hd.unique(hd.Lasso(0.02), X, Y, np.zeros(300)),
    "witness": lambda: hd.witness(hd.Lasso(0.02), X, Y, range(8)),
    "compare": lambda: hd.compare(hd.Lasso(0.02), X, Y),
    "cross_validate": lambda: hd.cross_validate(hd.Lasso(), X, Y),
    "stability": lambda: hd.stability(hd.Lasso(), X, Y),
    "debias": lambda: hd.debias(hd.solve(hd.Lasso(100), X, Y), X, Y),
    "graph": lambda: hd.graph(X),
    "conditions": lambda: hd.conditions.report(X, range(3)),
}


@pytest.mark.parametrize("name", CALLS)
def test_one_ctrl_c_ends_the_call(monkeypatch, name):
    presses = iter([press_ctrl_c])
    at_look(monkeypatch, 1, lambda: bool(next(presses, bool)()))
    with pytest.raises(KeyboardInterrupt):
        CALLS[name]()


def test_ctrl_c_that_a_solver_takes_in_a_worker_reaches_the_main_thread(monkeypatch):
    monkeypatch.setattr(conic, "_was_interrupted", lambda *_: True)
    is_waiting = threading.Event()
    worker = in_new_thread(lambda: is_waiting.wait(60) and hd.solve(hd.Lasso(0.5), X, Y, solver="SCS"))

    def wait_for_the_worker():
        is_waiting.set()
        worker.exception(60)  # which is returned, not raised
        time.sleep(0.1)

    with pytest.raises(KeyboardInterrupt):
        wait_for_the_worker()
    assert isinstance(worker.exception(60), KeyboardInterrupt)


def test_no_fallback_hides_a_ctrl_c_during_clarabel(monkeypatch):
    import clarabel

    monkeypatch.setattr(clarabel, "DefaultSolver", lambda *_: press_ctrl_c())
    with pytest.raises(KeyboardInterrupt):
        hd.compare(hd.Lasso(0.1, constraints=variation), X, Y, solvers=["auto", "SCS"])


@pytest.mark.parametrize("solver", ["CLARABEL", "HIGHS", "SCS"])
def test_a_solver_is_given_the_time_that_is_left(monkeypatch, solver):
    given, solve = [], conic._raw
    monkeypatch.setattr(
        conic, "_raw", lambda name, call: (given.append(dict(call.args[-1])), solve(name, call))[1]
    )
    hd.solve(hd.Lasso(0.3), X, Y, solver=solver, time_limit=1000)
    assert all(0 < options[conic._TIME_OPTIONS[solver]] <= 1000 for options in given) and given


def test_ctrl_c_while_a_kernel_returns_an_array_is_still_ctrl_c():
    call = CALLS["best subset"]
    call()

    def press_inside_numba(frame, event, _):
        if event == "call" and frame.f_code.co_name == "_numba_unpickle":
            raise KeyboardInterrupt

    sys.setprofile(press_inside_numba)
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        sys.setprofile(None)
