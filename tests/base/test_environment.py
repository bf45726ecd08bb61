"""Threads, silence, and an install that cannot be written to."""

import os
import shutil
import sys
import tempfile
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import hdcvx as hd
from hdcvx.base import conic
from tests.base.processes import ROOT, run_python

RNG = np.random.default_rng(1)
X = RNG.standard_normal((30, 50))
Y = X[:, :3].sum(axis=1) + 0.3 * RNG.standard_normal(30)
LASSO = hd.Lasso(0.1)


def calls():
    models = [LASSO, hd.Slope(0.1), hd.SqrtLasso(0.2), hd.BasisPursuit(), hd.BestSubset(2)]
    models += [
        hd.Lasso(0.1, constraints=lambda t: [cp.sum(t) == 0]),
        hd.Lasso(0.1, constraints=lambda t: [cp.tv(t) <= 1]),
    ]
    solvers = {"CLARABEL", "ECOS", "HIGHS", "OSQP", "SCIP", "SCS"} & set(conic.installed_solvers())
    return [
        *(lambda model=model: hd.solve(model, X, Y).coef for model in models),
        *(
            lambda solver=solver: hd.solve(LASSO, X[:, :9], Y, solver=solver).coef
            for solver in sorted(solvers)
        ),
        lambda: hd.solve(LASSO, sparse.csr_array(X), Y).coef,
        lambda: hd.solve(LASSO, aslinearoperator(X), Y).coef,
        lambda: hd.path(LASSO, X, Y, n_lams=10)[-1].coef,
        lambda: hd.certify(LASSO, X, Y, np.ones(50)).gap,
        lambda: hd.witness(LASSO, X, Y, range(3)).margin,
        lambda: hd.cross_validate(LASSO, X, Y, n_lams=10).errors,
        lambda: hd.stability(LASSO, X, Y, pairs=5).frequencies,
        lambda: hd.debias(hd.solve(LASSO, X, Y), X, Y).coef,
        lambda: hd.graph(X[:, :10], 0.2).coefs,
        lambda: hd.conditions.compatibility(X[:, :8], range(2), time_limit=None).lower,
    ]


def test_threads_give_the_same_answers_and_print_nothing(capfd):
    alone, filters = [call() for call in calls()], list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda call: call(), [call for call in calls() for _ in range(3)]))
    for position, answer in enumerate(together):
        assert_allclose(answer, alone[position // 3], rtol=1e-12, atol=1e-12)
    assert capfd.readouterr() == ("", "")
    assert warnings.filters == filters


def test_a_cvxpy_solve_does_not_silence_another_thread():
    def fall_short():
        hd.solve(LASSO, X, Y, time_limit=0)

    def back_end(*_):
        thread = threading.Thread(target=fall_short)
        thread.start()
        thread.join()
        raise cp.SolverError

    with pytest.warns(hd.ConvergenceWarning):
        conic.run(cp.Problem(cp.Minimize(cp.abs(cp.Variable()))), "SCS", back_end=back_end)


_FIT_WITHOUT_WRITING = """
import ctypes, os
if os.getuid() == 0:  # root gives up ignoring permissions. Another user might not reach its interpreter
    version_3, dac_override = 0x20080522, 1 << 1
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(version_3), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    sets[0] &= ~dac_override
    assert libc.capset(header, sets) == 0
import hdcvx as hd
assert hd.__file__.startswith(os.getcwd())
fit = hd.solve(hd.Lasso(1, fit_intercept=False), [[2, 0], [0, 2]], [4, 0], time_limit=1)
print(fit.status, *fit.coef)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX permissions")
def test_a_read_only_install_compiles_in_memory():
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "hdcvx", Path(folder, "hdcvx"), ignore=shutil.ignore_patterns("__pycache__"))
        paths = {Path(folder), *Path(folder).rglob("*")}
        for path in paths:
            path.chmod(0o555)
        environment = {"HOME": folder, "PATH": os.defpath}
        assert run_python("-c", _FIT_WITHOUT_WRITING, cwd=folder, env=environment) == (
            "optimal 1.5 0.0\n",
            "",
        )
        assert set(Path(folder).rglob("*")) < paths


_SCIP_IN_TROUBLE = """
import hdcvx as hd
X = [[5, -2, -1], [5, 3, 1], [5, -3, 3], [5, -3, 0]]
y = [-4.105359008855936, 5.996468026378423, -4.78978587797816, -5.111714042184713]
hd.solve(hd.Lasso(0.1), X, y, solver="SCIP")  # CVXPY now sends SCIP's errors through Python
print(hd.solve(hd.BestSubset(4, ridge=1e-6, standardize=True), X, y, solver="SCIP").status)
"""


def test_an_error_message_from_scip_does_not_crash_python():
    assert run_python("-c", _SCIP_IN_TROUBLE)[0] == "optimal\n"


_SCIP_FROM_MANY_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np, hdcvx as hd
X, y = np.split(np.random.default_rng(0).standard_normal((8, 4)), [3], axis=1)
for _ in range(66):
    with ThreadPoolExecutor(1) as pool:
        print(pool.submit(hd.solve, hd.{}, X, y[:, 0], solver="SCIP").result().status)
"""


@pytest.mark.parametrize("model", ["Lasso(0.1)", "BestSubset(2)"])
def test_scip_outlasts_its_own_limit_on_threads(model):
    assert run_python("-c", _SCIP_FROM_MANY_THREADS.format(model))[0].split() == ["optimal"] * 66


_AFTER_THE_MAIN_THREAD = """
import threading, numpy as np, hdcvx as hd
X, y = np.split(np.random.default_rng(0).standard_normal((8, 4)), [3], axis=1)
def solve():
    for model, solver in [(hd.Lasso(0.1), "CLARABEL"), (hd.Lasso(0.1), "SCIP"), (hd.BestSubset(2), "SCIP")]:
        print(hd.solve(model, X, y[:, 0], solver=solver).status)
threading.Thread(target=lambda: (threading.main_thread().join(), solve())).start()
"""


def test_a_thread_may_outlive_the_main_one():
    assert run_python("-c", _AFTER_THE_MAIN_THREAD)[0].split() == ["optimal"] * 3


def test_the_warning_filters_are_never_touched():
    """They are shared by all threads, so one that restores them can undo another's change for good."""
    for name in ("catch_warnings", "simplefilter", "filterwarnings"):
        assert not [path for path in (ROOT / "hdcvx").rglob("*.py") if name in path.read_text("utf-8")]
    with warnings.catch_warnings(action="error"):
        for solver in ("auto", "CLARABEL", "SCS", "OSQP"):
            model = hd.Lasso(0.1, constraints=lambda theta: [cp.sum(theta) == 0, cp.tv(theta) <= 1])
            assert hd.solve(model, X, Y, solver=solver).status == "optimal"
