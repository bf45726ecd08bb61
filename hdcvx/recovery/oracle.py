"""The oracle subproblem: a program with every feature outside a support held at zero."""

from dataclasses import dataclass, replace

import numpy as np

from hdcvx.base.arrays import Indices, scattered
from hdcvx.base.errors import InfeasibleError, NoMinimiserError
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.certificates.rounding import rounding_of
from hdcvx.data.least_squares import ColumnSpace
from hdcvx.program import Program
from hdcvx.solvers.engine import solve_program
from hdcvx.solvers.solution import Settings

SOLVE_TOL = 1e-8  # as in `solve`, so that both agree on what is feasible; solvers polish well past it


@dataclass(frozen=True)
class Oracle:
    """The subproblem's solution, in the solvers' units.

    Attributes:
        pair: The solution on all d features, with the subproblem's own dual point and gap.
        space: The span of the support's columns.
    """

    support: Indices
    pair: PrimalDual
    space: ColumnSpace
    solver: str


def solve_oracle(program: Program, support: Indices, settings: Settings) -> Oracle:
    """Solve on the support, which must hold every feature whose bounds exclude zero.

    Raises:
        InfeasibleError: If no coefficients on the support are feasible.
    """
    x, space = np.zeros(program.correlation.size), ColumnSpace(program.columns(support))
    if program.loss.is_constraint:
        unexplained = space.project_out(program.target)
        rounding = rounding_of(float(np.abs(space.solve(program.target)).sum()))
        if program.loss.infeasibility(float(np.linalg.norm(unexplained))) > max(rounding, SOLVE_TOL):
            raise InfeasibleError("infeasible: no coefficients on the support fit y.", unexplained)
    if support.size:
        try:
            solution = solve_program(program.restrict(support, space.columns), settings)
        except NoMinimiserError as error:
            error.proof = scattered(error.proof[0], support, x.size), error.proof[1]
            raise
        x[support] = solution.pair.x
        return Oracle(support, replace(solution.pair, x=x), space, solution.solver)
    u = program.loss.dual_guess(0 * program.target) * (not program.loss.is_constraint)
    pair = assess(program, x, u)
    if pair.infeasibility > SOLVE_TOL:
        raise InfeasibleError("infeasible: the constraints do not allow every coefficient to be zero.")
    only_point = replace(pair, lower=pair.objective, dual=u)
    return Oracle(support, only_point, space, "native" if settings.is_native else settings.solver)
