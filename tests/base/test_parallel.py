"""The parallel map on threads and local processes."""

import os

import cvxpy as cp
import joblib
import numpy as np
import pytest
import threadpoolctl
from joblib.parallel import ThreadingBackend
from numpy.testing import assert_allclose

import hdcvx as hd
from hdcvx.base.parallel import parallel_map
from tests.fixtures import regression


def run(function, items, **options):
    return parallel_map(function, items, description="test", **options)


@pytest.mark.parametrize("prefer", ["threads", "processes"])
@pytest.mark.parametrize("n_jobs", [None, 1, 2])
def test_results_keep_their_order(n_jobs, prefer):
    X = np.arange(400_000.0).reshape(8, -1)
    sums = run(lambda row, X: float(X[row].sum()), range(8), shared=(X,), n_jobs=n_jobs, prefer=prefer)
    assert sums == X.sum(axis=1).tolist()
    assert run(abs, [], n_jobs=n_jobs, prefer=prefer) == []


def test_the_users_back_end_overrides_the_preference():
    assert set(run(lambda _: os.getpid(), range(4), n_jobs=2, prefer="threads")) == {os.getpid()}
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert os.getpid() not in run(lambda _: os.getpid(), range(4), prefer="threads")


class WithoutGenerators(ThreadingBackend):
    """As the back ends of Ray and Spark."""

    supports_return_generator = False


CONFIGS = {
    **{name: {"backend": name} for name in ("loky", "multiprocessing", "sequential", "threading")},
    "third party": {"backend": WithoutGenerators()},
    "shared memory": {"require": "sharedmem"},
    "threads preferred": {"prefer": "threads"},
    "processes preferred": {"prefer": "processes"},
}


@pytest.mark.parametrize("prefer", ["threads", "processes"])
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("config", CONFIGS)
def test_every_back_end(config, n_jobs, prefer):
    with joblib.parallel_config(**CONFIGS[config]):
        assert run(lambda i, k: i * k, range(4), shared=(3,), n_jobs=n_jobs, prefer=prefer) == [0, 3, 6, 9]


def test_the_multiprocessing_back_end_does_not_fork(monkeypatch):
    """A fork would inherit the locks of a solver's threads, as it would this attribute."""
    monkeypatch.setattr(os, "inherited", True, raising=False)
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        found = run(lambda _: (os.getpid(), hasattr(os, "inherited")), range(4))
    assert all(process != os.getpid() and not inherited for process, inherited in found)


def test_cross_validation_on_the_multiprocessing_back_end():
    X, y = regression(d=8)
    model = hd.Lasso(constraints=lambda theta: [cp.sum(theta) == 0])
    alone = hd.cross_validate(model, X, y, n_lams=5)
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert_allclose(hd.cross_validate(model, X, y, n_lams=5).errors, alone.errors, rtol=1e-9)


def test_threads_share_out_the_cores():
    def blas_threads(_):
        return max(
            pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"
        )

    count = max(joblib.cpu_count(), 2)
    with threadpoolctl.threadpool_limits(2):
        assert set(run(blas_threads, range(count), n_jobs=count, prefer="threads")) == {1}
        assert blas_threads(None) == 2


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_an_error_reaches_the_caller(n_jobs):
    with pytest.raises(ZeroDivisionError):
        run(lambda item: 1 / item, [1, 0, 2], n_jobs=n_jobs)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2", True])
def test_bad_n_jobs_is_named(n_jobs):
    with pytest.raises((TypeError, ValueError), match="n_jobs"):
        run(abs, [1], n_jobs=n_jobs)
