"""`hd.solve`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hdcvx.base.conic import keeps_time
from hdcvx.base.errors import warn
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.model import Model


def solve(
    model: Model,
    X: Any,
    y: Any,
    *,
    solver: str = "auto",
    sample_weight: Any = None,
    sample_counts: Any = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
    warm_start: Any = None,
    solver_options: Mapping[str, Any] | None = None,
) -> Fit:
    """Fit a model, and certify the answer.

    Args:
        model: `Lasso`, `Slope`, `GroupLasso`, `SqrtLasso`, `BasisPursuit` or `BestSubset`.
        X: An array, a sparse matrix, a pandas or Polars frame, a `LinearOperator`, or a Dask array.
        y: The response.
        solver: `"auto"`, `"native"`, or any installed CVXPY solver.
        sample_weight: Non-negative weights for the rows. Only their ratios matter.
        sample_counts: How many times each row was observed. A count of 2 is the same as the row twice.
        tol: The gap, relative to the objective, at which the fit is `"optimal"`.
        time_limit: Seconds, not counting kernel compilation. By default none, except 60 for best subset.
        warm_start: A `Fit`, or coefficients, to start from.
        solver_options: Passed to the CVXPY solver. Under `"auto"` they go unused if the native one runs.

    Returns:
        The best point found, with its true gap. Unless it is `"optimal"`, there is one warning.

    Raises:
        InfeasibleError: If no coefficients satisfy the constraints.
        NoMinimiserError: If unpenalised features separate the classes.
    """
    settings = read_settings(model, solver, tol, time_limit, solver_options)
    task = Task.of(model, X, y, PerRow(sample_weight, sample_counts))
    if warm_start is not None:
        settings = replace(settings, start=task.scaled_coef(warm_start, "warm_start"))
    fit = task.fit(task.solve(settings), settings)
    is_untimed = time_limit not in (None, math.inf) and fit.report is not None and not keeps_time(fit.solver)
    untimed = f"{fit.solver} has no time limit of its own: time_limit is checked only between solves."
    if fit.status != "optimal":
        warn(f"{shortfall(fit)} {untimed}" if is_untimed else shortfall(fit))
    elif is_untimed:
        warn(untimed, UserWarning)
    return fit


def shortfall(fit: Fit) -> str:
    """The warning for a fit that is not proved optimal."""
    return " ".join(
        [f"{fit.solver} ended with status {fit.status!r}.", fit.certificate.statement, *fit.notes]
    )
