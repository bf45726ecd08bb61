"""A CVXPY solver on the columns of a working set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base import conic
from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.base.limits import require_compilable, require_dense
from hdcvx.certificates.gap import assess
from hdcvx.data.block import Block
from hdcvx.program import Program, cvxpy_problem
from hdcvx.solvers.polish import polish
from hdcvx.solvers.solution import Settings
from hdcvx.solvers.subsolver import Step, Subsolver

_BROKEN = 1e-3  # a point that misses the constraints or the optimum by this much is junk, whatever its status
# HiGHS may fail on the rotated rows, whose sizes can be far apart, and then on rows of small entries.
_STRETCHES = 1.0, 16.0


class RestrictedConic(Subsolver):
    """Solves the model's own CVXPY program on the block's columns.

    It polishes each answer, except under constraints: there that costs a round, and waits for the last.

    Attributes:
        is_seeded: Whether the working set already holds the support, and needs few more columns if any.
    """

    resumes = batches = is_seeded = False

    def __init__(self, program: Program, settings: Settings) -> None:
        self.name, self._settings = "CLARABEL" if settings.is_native else settings.solver, settings
        self.accuracy = 0.0 if program.constraints is None and _can_polish(program) else 1e-7

    def growth(self, support: int, size: int) -> int:
        return 4 if self.is_seeded else max(40, support // 2, size // 4)

    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step | None:
        if deadline.expired:  # compiling cannot be cut short
            self.report = self.report or conic.OUT_OF_TIME
            return None
        require_room(programs[0], block.size)
        program, before = programs[0].restrict(block.features, columns := block.dense()), self.report
        answer, report = _run(program, columns, self.name, self._settings.options, deadline)
        for stretch in _STRETCHES[: 1 + program.loss.is_quadratic] if program.loss.is_radial else ():
            if answer is None and report.status != "user_limit":
                answer, report = _run(program, columns, self.name, self._settings.options, deadline, stretch)
        if answer is not None and answer[1] is None and self.accuracy and self.name != "CLARABEL":
            again = _run(program, columns, "CLARABEL", None, deadline)[0]  # for the duals that were missing
            answer = answer if again is None else (answer[0], *again[1:])
        self.report = replace(
            report,
            setup_seconds=report.setup_seconds + (before.setup_seconds if before else 0.0),
            solve_seconds=report.solve_seconds + (before.solve_seconds if before else 0.0),
            nonzeros=None if answer is None else int(np.count_nonzero(answer[0])),
        )
        if deadline.expired and report.status != "optimal" and x.any():
            return None  # a solver that was cut short is seldom as near as the round before
        if answer is None and (self.accuracy or deadline.expired):
            return None
        values, dual, multipliers = answer or (x, None, None)
        failed = False
        if not self.accuracy:
            pair = polish(program, assess(program, values, dual), self._settings.tol, deadline)
            if (failed := not pair.closed(_BROKEN)) and not program.loss.is_constraint:
                pair = min(pair, assess(program, x), key=lambda one: one.objective)
            values, dual = pair.x, pair.dual
        fitted = columns @ values
        dual = program.loss.dual_guess(fitted) if dual is None else dual
        return Step(values[None], fitted[None], dual[None], multipliers, failed)


def _can_polish(program: Program) -> bool:
    return program.loss.has_model and program.penalty.has_faces


def _run(
    program: Program, columns: Floats, solver: str, options: Any, deadline: Deadline, stretch: float = 0.0
) -> tuple[tuple[Floats, Floats | None, Any] | None, conic.SolverReport]:
    """The coefficients, the dual point and the multipliers, if the solver gives them, and its report.

    With a `stretch`, it sees the data's own rows times that, and otherwise as few rows as the loss needs.
    """
    import cvxpy as cp

    loss, basis = (program.loss, None) if stretch else program.loss.compressed(columns)
    if loss.radius == 0 and not (columns.any() or loss.target.any()):
        loss = program.radial_loss.with_target(loss.target).squared()  # SCIP refuses an LP's empty row
    matrix, penalty, sizes = columns if basis is None else basis.T @ columns, program.penalty, np.ones(1)
    size, form, statement = _penalty_size(program, len(matrix)), None, None
    count = 1 if loss.is_radial else len(matrix)  # solvers do better on a sum over rows than on a mean
    if (factor := stretch or 1.0) != 1:
        loss, matrix = program.radial_loss.with_target(factor * loss.target), factor * matrix
    if program.constraints is not None:
        from hdcvx.constraints.scaling import rescale

        sizes = penalty.likely_sizes()
        penalty, (form, row_map, auxiliary_scales) = (
            penalty.rescaled(sizes),
            rescale(program.constraints.form, sizes),
        )
    with conic.LOCK:
        x = cp.Variable(matrix.shape[1])
        statement = form and form.cvxpy(x)
        misfit, named = loss.cvxpy((matrix * sizes) @ x)
        value, defining = penalty.at(penalty.level * size).cvxpy(x)
        parts = (count * misfit, named), (count * factor**2 * value, defining)
        problem, named = cvxpy_problem(*parts, statement.constraints if statement else ())
        report = conic.run(problem, solver, deadline=deadline, options=options)
    if not (report.has_point and _is_usable(x.value)):
        return None, report
    values, dual, multipliers = program.penalty.project(x.value * sizes), named["residual"].dual_value, None
    if form and statement:
        found = statement.multipliers()
        misses = form.cones.shortfall(form.slack(values / sizes, found.auxiliary)).max()
        if not misses <= _BROKEN * (1 + np.abs(values / sizes).max()):
            return None, report
        z = found.z @ row_map / (count * size * factor**2)
        multipliers = replace(found, z=z, auxiliary=found.auxiliary * auxiliary_scales)
    if not _is_usable(dual):
        return (values, None, multipliers), report
    return (values, (dual if basis is None else basis @ dual) / (count * size * factor), multipliers), report


def _penalty_size(program: Program, rank: int) -> float:
    """Without a loss to weigh it against, the penalty's size is ours to choose: one that suits the dual."""
    if not program.loss.is_constraint:
        return 1.0
    size, weights = program.penalty.dual_norm(program.correlation), program.penalty.weights
    weights = np.sort(weights[weights > 0])[:rank]
    # An exact fit needs about `rank` features, and the dearest of them sets the objective.
    is_exact = weights.size and program.loss.radius == 0 and program.constraints is None
    return (size * weights[0] / weights[-1] if is_exact else size) or 1.0


def require_room(program: Program, features: int, purpose: str = "the working set") -> None:
    """Refuse columns that are too many for a CVXPY solver, even once the loss has shortened them."""
    samples, remedy = (
        program.target.size,
        "Use solver='native' where it applies, a larger lam, or fewer features.",
    )
    require_compilable(
        (min(samples, features + 1) if program.loss.is_radial else samples) * features, purpose, remedy
    )
    require_dense((samples, features), purpose, remedy)


def _is_usable(values: Floats | None) -> bool:
    return values is not None and bool(np.abs(values).max() < 1e100)
