"""The levels of a path."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, norm
from hdcvx.data.inputs import as_count, as_number, as_vector, require_non_negative
from hdcvx.fitting.task import Task
from hdcvx.penalties.elastic_box import ElasticBox
from hdcvx.solvers.solution import Settings


def largest_lam(task: Task, settings: Settings) -> float:
    """The least lam above which the solution no longer changes: usually, at which all is zero."""
    program, penalty = task.program, task.program.penalty
    if program.constraints is not None:
        from hdcvx.solvers.constrained import largest_level

        level = largest_level(program, settings)
    elif penalty.weightless.size or isinstance(penalty, ElasticBox):
        # No correlation can exceed its column's norm times the residual's, so at this level all is at rest.
        # The factor leaves room for an operator, whose norms are estimates.
        reach = 64 * max(norm(program.residual(penalty.project(0 * program.correlation))), 1.0)
        norms = reach * program.design.norms
        high = max(penalty.dual_norm(norms), penalty.dual_norm(-norms)) or 1.0
        resting = next(task.solutions([program.at(high)], replace(settings, solver="native"))).bound
        level = penalty.dual_norm(resting.correlation)
    else:
        level = penalty.dual_norm(program.correlation)
        if program.loss.degree == 1:
            level /= norm(program.target) or 1.0
    return level * task.lam_per_level


def default_lams(task: Task, settings: Settings, n_lams: int, min_ratio: float | None) -> Floats:
    """A geometric grid down from the largest lam, which stops sooner when X is wide and would interpolate."""
    n, d = task.data.design.shape
    ratio = (
        (1e-2 if d >= n else 1e-3) if min_ratio is None else as_number(min_ratio, "min_ratio", positive=True)
    )
    if ratio >= 1:
        raise ValueError(f"min_ratio must lie between 0 and 1, but is {ratio}.")
    count = as_count(n_lams, "n_lams", least=1)
    return (largest_lam(task, settings) or 1.0) * ratio ** (np.arange(count) / max(count - 1, 1))


def checked_lams(lams: Any) -> Floats:
    values = as_vector([lams] if np.isscalar(lams) else lams, "lams").copy()
    if not values.size:
        raise ValueError("lams is empty: give at least one level, or leave it out for the default grid.")
    require_non_negative(values, "lams")
    return values
