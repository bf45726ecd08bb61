"""Running one fit on each of many subsets of the rows, within one time limit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from hdcvx.base.deadline import Deadline
from hdcvx.base.parallel import parallel_map
from hdcvx.fitting.task import Task
from hdcvx.selection.levels import largest_lam
from hdcvx.solvers.minimiser import may_lack_minimiser
from hdcvx.solvers.solution import Settings

_LEAST_ENTRIES_FOR_THREADS = 1_000_000

Outcome = tuple[Any, bool]  # a result, and whether its fits were proved optimal


def require_minimiser(task: Task, settings: Settings) -> None:
    """Raise before any subset is fitted if all the rows have no minimiser. All positive levels agree."""
    if not may_lack_minimiser(task.program):
        return
    if task.program.penalty.level:
        largest_lam(task, settings)
    else:
        task.solve(settings)


def time_advice(task: Task, settings: Settings) -> str:
    """A search has only its share of the limit, which can pass while the whole has not."""
    is_rationed = not task.model.is_convex and math.isfinite(settings.deadline.remaining)
    return " A longer time_limit may help." if settings.deadline.expired or is_rationed else ""


def map_subsets(
    function: Callable[..., Outcome],
    subsets: Sequence[Any],
    shared: tuple[Any, ...],
    task: Task,
    settings: Settings,
    n_jobs: int | None,
    description: str,
) -> list[Outcome]:
    """`function(subset, settings, *shared)` for each subset. `task` is the model on all the rows."""
    n, d = task.data.design.shape
    # A rare unpenalised feature can separate a subset by chance. The other coefficients still converge.
    settings = replace(settings, needs_minimiser=False)
    # Threads start at once and share X, but run side by side only in kernels, as on large native fits.
    threads = settings.is_native and task.program.constraints is None and n * d >= _LEAST_ENTRIES_FOR_THREADS
    # A search finds its answer early and spends the rest on the proof, so none may starve the others.
    rationed = not task.model.is_convex

    def run(positions: Sequence[int]) -> dict[int, Outcome]:
        jobs = [(subsets[p], len(positions) + 1 - i if rationed else 1) for i, p in enumerate(positions)]
        done = parallel_map(
            _with_ration,
            jobs,
            shared=(function, settings, *shared),
            n_jobs=n_jobs,
            prefer="threads" if threads else "processes",
            description=description,
        )
        return dict(zip(positions, done, strict=True))

    ration = settings.deadline.remaining / len(subsets)
    outcomes = run(range(len(subsets)))
    again = [position for position, (_, proved) in outcomes.items() if not proved]
    if rationed and again and settings.deadline.remaining > ration * len(again):
        outcomes |= run(again)  # the others left time for those that were hard, or that compiled the kernels
    return list(outcomes.values())


def _with_ration(
    job: tuple[Any, int], function: Callable[..., Outcome], settings: Settings, *shared: Any
) -> Outcome:
    subset, claims = job
    deadline = settings.deadline
    if claims > 1 and not deadline.expired:
        deadline = Deadline(deadline.remaining / claims)
    return function(subset, replace(settings, deadline=deadline), *shared)
