"""`hd.to_cvxpy`: a model's whole program, in the user's units, to read, change and solve."""

import math
from dataclasses import dataclass
from typing import Any

from hdcvx.base import conic
from hdcvx.base.limits import require_compilable
from hdcvx.constraints.reading import checked_constraints
from hdcvx.data.inputs import as_dense, as_matrix, is_sparse
from hdcvx.data.per_row import PerRow
from hdcvx.fitting.task import Task
from hdcvx.models.model import Model
from hdcvx.program import cvxpy_problem


@dataclass(frozen=True)
class CvxpyProgram:
    """An unsolved CVXPY problem whose objective is the model's.

    Attributes:
        problem: The `cvxpy.Problem`.
        coef: The variable θ.
        intercept: The variable b, or None without an intercept.
        constraints: The problem's constraints by name. The dual of `"residual"` is `Fit.dual`, and the
            model's own constraints are `"constraint_0"`, `"constraint_1"` and so on.
    """

    problem: Any
    coef: Any
    intercept: Any
    constraints: dict[str, Any]


def to_cvxpy(
    model: Model, X: Any, y: Any, *, sample_weight: Any = None, sample_counts: Any = None
) -> CvxpyProgram:
    """Write a model and its data as a CVXPY problem. Nothing is scaled, compiled or solved.

    Raises:
        TooLargeError: If the program would be too large to compile: for a huge X, or SLOPE with large d.
        ValueError: For a `BestSubset` whose coefficients have no bound that would hold a solver to k of them.
    """
    matrix = as_matrix(X)[0]
    entries = matrix.nnz if is_sparse(matrix) else math.prod(matrix.shape)
    require_compilable(entries, "X", "Use hd.solve, which needs few columns at a time, or pass fewer.")
    import cvxpy as cp

    task = Task.of(model, X, y, PerRow(sample_weight, sample_counts))
    model = task.model
    with conic.LOCK:
        coef = cp.Variable(matrix.shape[1], name="coef")
        intercept = cp.Variable(name="intercept") if model.fit_intercept else None
        penalty = model.cvxpy_penalty(task.data, task.program, coef)
        eta = (matrix.astype(float) if is_sparse(matrix) else as_dense(matrix)[0]) @ coef
        loss = task.program.loss.cvxpy_unscaled(eta if intercept is None else eta + intercept, task.data)
        own = [] if model.constraints is None else checked_constraints(model.constraints, coef)
        problem, named = cvxpy_problem(loss, penalty, own)
    return CvxpyProgram(problem, coef, intercept, named)
