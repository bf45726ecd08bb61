"""Which route gets a best-subset program."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hdcvx.base.deadline import GRACE, Deadline
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.subset.cardinality import SubsetProgram
from hdcvx.subset.native import problem_of, solve_natively


def solve_sizes(programs: Sequence[SubsetProgram], settings: Settings) -> Iterator[tuple[Solution, Settings]]:
    """Solve programs that differ only in k, from the smallest up. Each starts from the last one's answer.

    The native search runs, unless there are general constraints or a CVXPY solver is named.
    They share their Gram rows, and the time: none may take more than half of what is left, but the last.
    Each solution comes with the settings that it was given.
    """
    problem, whole = problem_of(programs[0]), settings.deadline
    solution: Solution | None = None
    for program in programs:
        settings = replace(
            settings, deadline=whole if program is programs[-1] else Deadline(whole.remaining / 2)
        )
        if solution is not None and whole.delayed(GRACE).expired:  # a smaller subset is still an answer
            solution = Solution(replace(solution.pair, lower=0.0, scale=0.0), solution.solver)
        elif settings.is_native and program.constraints is None:
            solution = solve_natively(program, problem, settings)
        else:
            from hdcvx.subset.miqp import solve_miqp

            solution = solve_miqp(program, problem, settings)
        settings = replace(settings, start=solution.pair.x)
        yield solution, settings
