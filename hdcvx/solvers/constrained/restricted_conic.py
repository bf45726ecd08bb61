"""A CVXPY solver on the columns of a working set, under the constraints."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.deadline import OutOfTime
from hdcvx.constraints.form import Multipliers
from hdcvx.constraints.scaling import rescale
from hdcvx.data.block import Block
from hdcvx.data.factorisations import orthonormal_basis
from hdcvx.models.losses import Ball, Squared
from hdcvx.models.program import Program, cvxpy_problem
from hdcvx.penalties.elastic_box import ElasticBox
from hdcvx.penalties.l1 import L1
from hdcvx.penalties.penalty import Penalty
from hdcvx.penalties.sorted_l1 import SortedL1
from hdcvx.solvers import conic
from hdcvx.solvers.constrained.point import Point, Subsolver, constraints_of, reach, scattered
from hdcvx.solvers.restricted_conic import require_room, row_basis, usable
from hdcvx.solvers.solution import Settings

_BROKEN = 1e-3  # a point that misses the constraints by this much is junk, whatever its status


class RestrictedConic(Subsolver):
    accuracy = 1e-7

    def __init__(self, settings: Settings) -> None:
        self.name, self._settings = "CLARABEL" if settings.is_native else settings.solver, settings

    def growth(self, support: int, size: int) -> int:
        return max(40, size // 2)

    def solve(self, program: Program, block: Block, start: Point) -> Point | None:
        if self._settings.deadline.expired:  # compiling cannot be cut short
            return None
        require_room(program.target.size, block.size)
        columns, last, deadline = block.dense(), self.report, self._settings.deadline
        try:
            point, has_duals, report = self._run(
                program, block.features, columns, self.name, self._settings.options
            )
            if point is not None and not has_duals and self.name != "CLARABEL":
                priced = self._run(program, block.features, columns, "CLARABEL", {})[0]
                point = point if priced is None else priced._replace(x=point.x)
        except OutOfTime:
            point, report = None, conic.OUT_OF_TIME
        if deadline.expired and report.status != "optimal" and start.x.any():
            point = None  # a solver that was cut short is seldom as near as the round before
        self.report = replace(
            report,
            setup_seconds=report.setup_seconds + (last.setup_seconds if last else 0.0),
            solve_seconds=report.solve_seconds + (last.solve_seconds if last else 0.0),
            nonzeros=None if point is None else int(np.count_nonzero(point.x)),
        )
        return point

    def _run(
        self, program: Program, features: Indices, columns: Floats, solver: str, options: Any
    ) -> tuple[Point | None, bool, conic.SolverReport]:
        """The point, whether the solver gave duals, and its report."""
        import cvxpy as cp

        form, penalty = constraints_of(program).form.restrict(features), program.penalty.restrict(features)
        # Tall data shrinks to the working set's size. If that cannot fit y exactly, the solver must see so.
        basis = orthonormal_basis(np.column_stack([columns, program.target]))
        if program.loss == Ball(0.0):
            fitted = row_basis(columns, program.target, True)
            if np.abs(program.target - fitted @ (program.target @ fitted)).max() < 1e-12:
                basis = fitted
        size = (
            penalty.dual_norm(program.correlation[features]) if isinstance(program.loss, Ball) else 0
        ) or 1.0
        # SCIP refuses a linear program with an empty row, which is all that fitting nothing to nothing has.
        loss = program.loss if columns.any() or program.target.any() else Squared()
        sizes = reach(penalty)
        scaled, row_map, auxiliary_scales = rescale(form, sizes)
        with conic.LOCK:
            variable = cp.Variable(features.size)
            x, statement = cp.multiply(sizes, variable), scaled.cvxpy(variable)
            problem, named = cvxpy_problem(
                loss.cvxpy(program.target @ basis - (basis.T @ columns) @ x),
                _rescaled(penalty, sizes).at(penalty.level * size).cvxpy(variable),
                {f"constraint_{i}": one for i, one in enumerate(statement.constraints)},
            )
            report = conic.run(problem, solver, deadline=self._settings.deadline, options=options)
        if not (report.has_point and usable(x.value)):
            return None, False, report
        values, found, dual = penalty.project(x.value), statement.multipliers(), named["residual"].dual_value
        misses = form.cones.shortfall(scaled.slack(values / sizes, found.auxiliary)).max()
        if not misses <= _BROKEN * (1 + np.abs(values / sizes).max()):
            return None, False, report
        has_duals = usable(dual)
        dual = (
            basis @ dual / size if has_duals else program.loss.dual_guess(program.target - columns @ values)
        )
        whole = scattered(values, features, program.correlation.size)
        multipliers = Multipliers(found.z @ row_map / size, found.auxiliary * auxiliary_scales)
        return Point(whole, dual, multipliers), has_duals, report


def _rescaled(penalty: Penalty, sizes: Floats) -> Penalty:
    """The same penalty, as a function of x/sizes."""
    if isinstance(penalty, SortedL1):
        return SortedL1(penalty.level, penalty.weights * sizes, penalty.sequence)
    assert isinstance(penalty, L1)
    weights, ridge, lower, upper = penalty.coordinates(np.arange(sizes.size))
    return ElasticBox(penalty.level, weights * sizes, ridge * sizes**2, lower / sizes, upper / sizes)
