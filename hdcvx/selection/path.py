"""`hd.path`: the one warm-started loop over levels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.errors import warn
from hdcvx.base.progress import progress
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.model import Model, PenalisedModel
from hdcvx.program import Levels
from hdcvx.selection.levels import checked_lams, default_lams, largest_lam
from hdcvx.selection.path_result import Path, StoredSegment
from hdcvx.solvers.solution import Settings


def path(
    model: Model,
    X: Any,
    y: Any,
    *,
    lams: Any = None,
    ks: Any = None,
    n_lams: int = 100,
    min_ratio: float | None = None,
    solver: str = "auto",
    sample_weight: Any = None,
    sample_counts: Any = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
    solver_options: Mapping[str, Any] | None = None,
) -> Any:
    """Fit a model at many levels, each with its certificate. The model's own `lam` or `k` is ignored.

    Args:
        model: A penalised model, or `BestSubset`.
        X: The design.
        y: The response.
        lams: The levels, which the result keeps in this order. By default a geometric grid from `lam_max`.
        ks: The subset sizes, for `BestSubset`.
        n_lams: The length of the default grid.
        min_ratio: Its last level over its first: by default 0.01 if d ≥ n, and otherwise 0.001.
        solver: As for `solve`.
        sample_weight: As for `solve`.
        sample_counts: As for `solve`.
        tol: As for `solve`.
        time_limit: Seconds for the whole path.
        solver_options: As for `solve`.

    Returns:
        A `Path`, or for `BestSubset` a `SubsetPath`.
    """
    settings = read_settings(model, solver, tol, time_limit, solver_options)
    per_row = PerRow(sample_weight, sample_counts)
    if not model.is_convex:
        from hdcvx.selection.subset_path import subset_path

        if lams is not None:
            raise ValueError("BestSubset has no lam: give its sizes as ks=...")
        return subset_path(model, X, y, ks, per_row, settings)
    if ks is not None:
        raise ValueError(f"ks is for BestSubset: give the levels of {type(model).__name__} as lams=...")
    task = path_task(model, X, y, per_row)
    grid = default_lams(task, settings, n_lams, min_ratio) if lams is None else checked_lams(lams)
    with progress("path", grid.size, "level") as bar:
        result = trace(task, grid, settings, bar.update)
    if open_levels := [status for status in result.statuses if status != "optimal"]:
        warn(
            f"{len(open_levels)} of {grid.size} levels ended with status {open_levels[0]!r}: see their gaps."
        )
    return result


def lam_max(model: Model, X: Any, y: Any, *, sample_weight: Any = None, sample_counts: Any = None) -> float:
    """The least lam at which every penalised coefficient is zero, or as near zero as it is allowed."""
    return largest_lam(path_task(model, X, y, PerRow(sample_weight, sample_counts)), Settings())


def path_task(model: Model, X: Any, y: Any, per_row: PerRow) -> Task:
    """A penalised model on its data, at a level that does not matter."""
    if not isinstance(model, PenalisedModel):
        raise TypeError(f"{type(model).__name__} has no lam to vary. Use Lasso, Slope or SqrtLasso.")
    return Task.of(model.with_lam(1.0), X, y, per_row)


def trace(task: Task, lams: Floats, settings: Settings, advance: Callable[[int], object] = int) -> Path:
    """Solve from the largest lam down, and tell `advance` of each few levels that are done."""
    order = np.argsort(-lams, kind="stable")
    descending = lams[order]
    programs = Levels(task.program, descending / task.lam_per_level)
    segments, done = [], 0
    for solution in task.solutions(programs, replace(settings, in_bulk=True)):
        done += solution.level_count
        segments.append(StoredSegment.of(task.at(float(descending[done - 1])), solution, settings))
        advance(solution.level_count)
    return Path(lams, order, segments, task)
