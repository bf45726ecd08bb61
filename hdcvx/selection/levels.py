"""The levels of a path."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.data.arguments import as_count, as_share
from hdcvx.data.inputs import as_vector, require_non_negative
from hdcvx.fitting.task import Task
from hdcvx.solvers.solution import Settings
from hdcvx.solvers.top_level import largest_level


def largest_lam(task: Task, settings: Settings) -> float:
    """The least lam above which the solution no longer changes: usually, at which all is zero."""
    with task.proofs_in_user_units():
        return largest_level(task.program, settings) * task.lam_per_level


def default_lams(task: Task, settings: Settings, n_lams: int, min_ratio: float | None) -> Floats:
    """A geometric grid down from the largest lam, which stops sooner when X is wide and would interpolate."""
    n, d = task.data.design.shape
    ratio = (1e-2 if d >= n else 1e-3) if min_ratio is None else as_share(min_ratio, "min_ratio")
    count = as_count(n_lams, "n_lams", least=1)
    return (largest_lam(task, settings) or 1.0) * ratio ** (np.arange(count) / max(count - 1, 1))


def checked_lams(lams: Any) -> Floats:
    values = as_vector([lams] if np.isscalar(lams) else lams, "lams").copy()
    if not values.size:
        raise ValueError("lams is empty: give at least one level, or leave it out for the default grid.")
    require_non_negative(values, "lams")
    return values
