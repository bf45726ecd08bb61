"""A CVXPY solver on the columns of a working set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hdcvx.base.arrays import EPS, Floats
from hdcvx.base.deadline import Deadline, OutOfTime
from hdcvx.base.limits import require_compilable, require_dense
from hdcvx.certificates.gap import Bound, assess
from hdcvx.data.block import Block
from hdcvx.data.design import ExplicitDesign
from hdcvx.data.factorisations import svd
from hdcvx.models.losses import Ball
from hdcvx.models.program import Program, cvxpy_problem
from hdcvx.solvers import conic
from hdcvx.solvers.polish import polish
from hdcvx.solvers.solution import Settings
from hdcvx.solvers.working_set import Step, Subsolver


class RestrictedConic(Subsolver):
    """Solves the model's own CVXPY program on the block's columns, and polishes the answer."""

    resumes = False

    def __init__(self, settings: Settings, is_seeded: bool = False) -> None:
        """A working set that `is_seeded` already holds the support, and needs few more columns if any."""
        self._is_seeded = is_seeded
        self.name, self._settings = settings.solver, settings
        self._setup_seconds = self._solve_seconds = 0.0

    def growth(self, support: int, size: int) -> int:
        return 4 if self._is_seeded else max(40, support // 2, size // 4)

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step:
        (whole,) = programs
        require_room(whole.target.size, block.size)
        columns = block.dense()
        penalty = whole.penalty.restrict(block.features)
        program = Program(ExplicitDesign(columns), whole.target, whole.target @ columns, whole.loss, penalty)
        rough, report = self._run(program, columns, x, deadline)
        is_late = deadline.expired and report.status != "optimal"
        if is_late:  # a solver that was cut short may be further off than the round before
            rough = min(rough, _unmoved(program, x), key=lambda bound: bound.error)
        bound = rough if is_late and rough.x is x else polish(program, rough, self._settings.tol, deadline)
        self._setup_seconds += report.setup_seconds
        self._solve_seconds += report.solve_seconds
        report = replace(report, setup_seconds=self._setup_seconds, solve_seconds=self._solve_seconds)
        residual = program.residual(bound.x)
        return Step(bound.x[None], residual[None], bound.dual[None], report, failed=not bound.closed(1e-3))

    def _run(
        self, program: Program, columns: Floats, start: Floats, deadline: Deadline
    ) -> tuple[Bound, conic.SolverReport]:
        import cvxpy as cp

        try:
            basis = row_basis(columns, program.target, program.loss == Ball(0.0))
        except OutOfTime:
            return _unmoved(program, start), conic.OUT_OF_TIME
        if deadline.expired:  # compiling cannot be cut short
            return _unmoved(program, start), conic.OUT_OF_TIME
        size = _penalty_size(program, basis.shape[1])
        with conic.LOCK:
            x = cp.Variable(start.size)
            loss = program.loss.cvxpy(program.target @ basis - (basis.T @ columns) @ x)
            problem, named = cvxpy_problem(
                loss, program.penalty.at(program.penalty.level * size).cvxpy(x), {}
            )
            report = conic.run(problem, self.name, deadline=deadline, options=self._settings.options)
        values, dual = x.value, named["residual"].dual_value
        if not (report.has_point and usable(values)):
            values, dual = start, None
        report = replace(report, nonzeros=int(np.count_nonzero(values)) if report.has_point else None)
        values = program.penalty.project(values)
        dual = basis @ dual / size if usable(dual) else program.loss.dual_guess(program.residual(values))
        return assess(program, values, dual), report


def _penalty_size(program: Program, rank: int) -> float:
    """Without a loss to weigh it against, the penalty's size is ours to choose: one that suits the dual."""
    if not isinstance(program.loss, Ball):
        return 1.0
    size, weights = program.penalty.dual_norm(program.correlation), program.penalty.weights
    weights = np.sort(weights[weights > 0])[:rank]
    # An exact fit needs about `rank` features, and the dearest of them sets the objective.
    return (size * weights[0] / weights[-1] if weights.size and program.loss == Ball(0.0) else size) or 1.0


def _unmoved(program: Program, x: Floats) -> Bound:
    return assess(program, x, program.loss.dual_guess(program.residual(x)))


def require_room(samples: int, features: int, purpose: str = "the working set") -> None:
    """Refuse columns that are too many for a CVXPY solver, even once `row_basis` has shortened them."""
    remedy = "Use solver='native' where it applies, a larger lam, or fewer features."
    require_compilable(min(samples, features + 1) * features, purpose, remedy)
    require_dense((samples, features), purpose, remedy)


def usable(values: Floats | None) -> bool:
    return values is not None and bool(np.abs(values).max() < 1e100)


def row_basis(columns: Floats, target: Floats, is_exact: bool) -> Floats:
    """An orthonormal basis for every possible residual, in which tall and dependent rows shrink away.

    An exact fit is known to be feasible, so what the target has outside the columns' span is rounding.
    """
    spanning = columns if is_exact else np.column_stack([columns, target])
    left, values, _ = svd(spanning)
    return left[:, : max(np.count_nonzero(values > 8 * EPS * values[0]), 1)]
