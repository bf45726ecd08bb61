"""The one parallel map."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeVar

import numpy as np

from hdcvx.base.pickling import ByValue
from hdcvx.base.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Preference = Literal["processes", "threads"]


def parallel_map(
    function: Callable[..., Result],
    items: Sequence[Item],
    *,
    shared: tuple[Any, ...] = (),
    n_jobs: int | None = None,
    prefer: Preference = "processes",
    description: str,
) -> list[Result]:
    """`[function(item, *shared) for item in items]`, on joblib's current back end, with a progress bar.

    Large arrays go in `shared`, which is sent once and must not be changed. Processes are always spawned,
    since a fork would hang once Clarabel or HiGHS has started its threads; that takes a second or two. So
    work that spends its time in kernels and BLAS should prefer threads. The user's own choice overrides this.
    """
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral)):
        raise TypeError(f"n_jobs must be an integer or None, not {n_jobs!r}.")
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0. Give a number of workers, or -1 for one on each core.")
    results: dict[int, Result] = {}
    with progress(description, len(items)) as bar:
        for position, result in _run(_Job(function, shared), items, n_jobs, prefer):
            results[position] = result
            bar.update()
    return [results[position] for position in range(len(items))]


@dataclass(frozen=True)
class _Job:
    function: Callable[..., Any]
    shared: tuple[Any, ...]

    def __call__(self, item: Any) -> Any:
        if multiprocessing.parent_process() is not None:
            # A fresh worker's glibc returns each large array to the system, and pays page faults for the
            # next. Freeing one untouched block raises that threshold for good.
            np.empty(30 << 20, np.uint8)
        return self.function(item, *self.shared)


def _run(
    job: _Job, items: Sequence[Any], n_jobs: int | None, prefer: Preference
) -> Iterator[tuple[int, Any]]:
    """Each item's position and result, in any order."""
    if not items or (n_jobs in (None, 1) and "joblib" not in sys.modules):  # then no back end has been chosen
        yield from enumerate(map(job, items))
        return
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import MultiprocessingBackend, get_active_backend

    # Processes are joblib's default. Asking for them would clash with a user who requires shared memory.
    options: dict[str, str] = {"prefer": prefer} if prefer == "threads" else {}
    backend, _ = get_active_backend(**options)
    if hasattr(backend, "client"):
        yield from _on_dask(job, items, backend)
        return
    workers = min(effective_n_jobs(n_jobs), len(items))
    if type(backend) is MultiprocessingBackend:  # it forks, and cannot send a lambda. Subclasses may differ
        options |= {"backend": "loky", "return_as": "generator"}
    elif backend.supports_return_generator:
        options["return_as"] = "generator"
    is_threaded = workers > 1 and getattr(backend, "uses_threads", False)
    with _blas_shared_by(workers) if is_threaded else nullcontext():
        yield from enumerate(Parallel(n_jobs=workers, **options)(delayed(job)(item) for item in items))


def _blas_shared_by(threads: int) -> Any:
    """Limit BLAS so that these threads fill the cores only once. joblib does so for its processes."""
    from joblib import cpu_count
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    allowed = [library["num_threads"] for library in blas.info()]
    return blas.limit(limits=min([max(cpu_count() // threads, 1), *allowed]))


def _on_dask(job: _Job, items: Sequence[Any], backend: Any) -> Iterator[tuple[int, Any]]:
    """joblib would scatter the shared data to one worker, and lose it with that worker.

    As a task of its own it is sent once, to the scheduler, which can hand it out again.
    """
    import dask
    from distributed import as_completed

    client, options = backend.client, {"pure": False, **backend.submit_kwargs}
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        held = client.submit(_keep, _Sealed(job), **options)
        futures = client.map(_call, [_Sealed(item) for item in items], job=held, **options)
    positions = {future.key: position for position, future in enumerate(futures)}
    try:
        with backend.retrieval_context():  # frees the thread, if this is itself a task
            for future, result in as_completed(futures, with_results=True, loop=client.loop):
                yield positions[future.key], result
    finally:
        client.cancel([held, *futures])


@dataclass(frozen=True)
class _Sealed:
    """Hides a value from Dask, which would look inside containers for keys and tasks."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        """As one string, since arrays that travel in Dask's own frames can arrive unaligned."""
        return _Sealed, (ByValue(self.value),)


def _keep(job: _Sealed) -> _Sealed:
    return job


def _call(item: _Sealed, job: _Sealed) -> Any:
    return job.value(item.value)
