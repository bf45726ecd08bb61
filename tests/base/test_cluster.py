"""Work on a real cluster of separate processes gives the local answer, even when a worker dies."""

import os

import joblib
import numpy as np
import pytest

import hdcvx as hd
from hdcvx.base.parallel import parallel_map
from tests.fixtures import regression

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")

X, y = regression(80, 200)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def on_cluster(client, work):
    """What `work` returns, and the number of tasks that workers ran for it."""
    client.wait_for_workers(2)
    before = client.cluster.scheduler.n_tasks
    with client.as_current(), joblib.parallel_config(backend="dask", client=client):
        return work(), client.cluster.scheduler.n_tasks - before


class SuddenDeath(distributed.WorkerPlugin):
    """The first worker to start a third task ends its own process, and leaves a file to say so."""

    name = "sudden-death"

    def __init__(self, grave):
        self.grave, self.started = grave, 0

    def transition(self, key, start, finish, **details):
        self.started += finish == "executing"
        if self.started == 3:
            try:
                self.grave.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


WORK = {
    "cross-validation": lambda: hd.cross_validate(hd.Lasso(), X, y, n_lams=20).fold_errors,
    "stability": lambda: hd.stability(hd.Lasso(), X, y, pairs=8).frequencies,
    "graph": lambda: hd.graph(X, 0.25).edges,
    "experiment": lambda: hd.theory.phase_experiment(30, [0.3, 0.6], [0.2, 0.4, 0.6], trials=4).success,
}


@pytest.mark.parametrize("name", WORK)
def test_the_cluster_gives_the_local_answer(client, name):
    answer, tasks = on_cluster(client, WORK[name])
    assert tasks > 2
    np.testing.assert_allclose(answer, WORK[name](), rtol=1e-12)


def test_shared_data_is_sent_once(client):
    data, sent = np.random.default_rng(0).random((40, 50_000)), client.scheduler_comm.byte_count

    def row_sum(row, data):
        return os.getpid(), data[row].sum()

    results, _ = on_cluster(client, lambda: parallel_map(row_sum, range(40), shared=(data,), description=""))
    processes, sums = zip(*results, strict=True)
    assert list(sums) == [row.sum() for row in data] and os.getpid() not in processes
    assert data.nbytes < client.scheduler_comm.byte_count - sent < 1.1 * data.nbytes


def test_an_error_on_a_worker_reaches_the_caller(client):
    with pytest.raises(ZeroDivisionError):
        on_cluster(client, lambda: parallel_map(lambda item: 1 / item, [1, 0, 2], description=""))


def test_a_map_inside_joblibs_own_tasks_does_not_deadlock(client):
    inner = joblib.delayed(lambda size: sum(parallel_map(abs, range(size), description="")))
    assert on_cluster(client, lambda: joblib.Parallel()(inner(size) for size in (3, 4, 5)))[0] == [3, 6, 10]


def test_cross_validation_of_a_dask_array(client):
    def errors(form):
        return hd.cross_validate(hd.Lasso(), form, y, cv=3, lams=[0.5, 0.1]).fold_errors

    np.testing.assert_allclose(on_cluster(client, lambda: errors(da.from_array(X, (40, 100))))[0], errors(X))


def fit_in_chunks():
    return hd.solve(hd.Lasso(0.1), da.from_array(X, (40, 50)), y).coef


@pytest.mark.parametrize("work", [WORK["cross-validation"], fit_in_chunks])
def test_a_worker_dies_in_mid_run(client, work, tmp_path):
    client.wait_for_workers(2)
    client.register_plugin(SuddenDeath(tmp_path / "grave"))
    answer, _ = on_cluster(client, work)
    client.wait_for_workers(2)
    client.unregister_worker_plugin(SuddenDeath.name)
    assert (tmp_path / "grave").exists()
    np.testing.assert_allclose(answer, work(), rtol=1e-12)
