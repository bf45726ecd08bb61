"""The one door to CVXPY's solvers. It reports what they say and believes none of it."""

import math
import signal
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from hdcvx.base.deadline import Deadline, OutOfTime
from hdcvx.base.errors import warn
from hdcvx.base.futures import in_lasting_thread
from hdcvx.base.interrupts import interruptible
from hdcvx.base.lock import LOCK

_TIGHT = 1e-10
_LATE = 1.0  # seconds
# One thread each: Clarabel is faster so on these programs, and neither then hangs a later fork.
_OPTIONS: dict[str, dict[str, Any]] = {
    "CLARABEL": {
        "tol_gap_abs": _TIGHT,
        "tol_gap_rel": _TIGHT,
        "tol_feas": _TIGHT,
        "max_threads": 1,
        "direct_solve_method": "qdldl",
    },
    "ECOS": {"abstol": _TIGHT, "reltol": _TIGHT, "feastol": _TIGHT, "max_iters": 200},
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 20_000},
    "OSQP": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iter": 20_000},
    "HIGHS": {
        "qp_iteration_limit": 20_000,
        "mip_rel_gap": 0.0,
    },
}
# SCIP meets a quadratic by cutting planes, and would branch for ever on the last digits.
_CONTINUOUS_SCIP = {"limits/gap": 1e-6, "limits/absgap": 1e-9, "limits/nodes": 20}
_TIME_OPTIONS = {
    "CLARABEL": "time_limit",
    "HIGHS": "time_limit",
    "OSQP": "time_limit",
    "SCS": "time_limit_secs",
    "SCIP": "limits/time",
    "GUROBI": "TimeLimit",
}


@dataclass(frozen=True)
class SolverReport:
    """What a CVXPY solver said, unverified.

    Attributes:
        status: CVXPY's status, or `"solver_error"`.
        has_point: Whether it filled in the variables, possibly with junk.
        setup_seconds: Time spent compiling.
        solve_seconds: Time spent in the solver.
        nonzeros: The non-zeros of its answer before polishing, where that is known.
    """

    status: str
    has_point: bool
    setup_seconds: float
    solve_seconds: float
    nonzeros: int | None = None


OUT_OF_TIME = SolverReport("user_limit", False, 0.0, 0.0)


class UnsuitableSolverError(ValueError):
    """The solver that was named cannot take this kind of program."""


def installed_solvers() -> list[str]:
    from cvxpy.reductions.solvers.defines import INSTALLED_SOLVERS

    return list(INSTALLED_SOLVERS)


def solver_name(solver: object) -> str:
    """`"auto"`, `"native"`, or CVXPY's spelling of an installed solver, from a name in any case."""
    if not isinstance(solver, str):
        raise TypeError(f"solver must be a name such as 'auto', 'native' or 'CLARABEL', not {solver!r}.")
    if solver.lower() in ("auto", "native"):
        return solver.lower()
    if solver.upper() not in installed_solvers():
        choices = ", ".join(["auto", "native", *installed_solvers()])
        raise ValueError(f"solver {solver!r} is unknown or not installed. Choose from {choices}.")
    return solver.upper()


def accepts(solver: str, problem: Any) -> bool:
    """Whether the solver has the cones that the problem needs. Nothing is compiled."""
    from cvxpy.error import SolverError
    from cvxpy.reductions.solvers.solving_chain import resolve_and_build_chain

    try:
        resolve_and_build_chain(problem, solver)
    except SolverError:
        return False
    return True


def require_accepted(solver: str, problem: Any) -> None:
    if not accepts(solver, problem):
        able = ", ".join(name for name in installed_solvers() if accepts(name, problem))
        raise UnsuitableSolverError(
            f"solver {solver} cannot take this program. These can: {able or 'none'}, or 'auto'."
        )


def keeps_time(solver: str) -> bool:
    """Whether the solver can be told to stop at a time limit."""
    return solver in _TIME_OPTIONS


def run(
    problem: Any,
    solver: str,
    *,
    deadline: Deadline | None = None,
    options: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
    warm_start: bool = False,
    back_end: Callable[[Any, dict[str, Any]], Any] | None = None,
) -> SolverReport:
    """Solve at tight tolerances, which a route's `defaults` and then the user's `options` override.

    A failure is a report, but Ctrl-C is raised.
    A `back_end` takes the compiled data and the options in place of CVXPY's interface to the solver.
    """
    from cvxpy.error import SolverError

    if back_end is None and deadline is not None and deadline.expired:
        return OUT_OF_TIME
    usual = (
        _CONTINUOUS_SCIP if solver == "SCIP" and not problem.is_mixed_integer() else _OPTIONS.get(solver, {})
    )
    settings = {**usual, **(defaults or {}), **(options or {})}
    verbose = bool(settings.pop("verbose", False))
    with LOCK, warnings.catch_warnings():
        # Filters are shared by all threads, whose warnings to the user must still get through.
        warnings.filterwarnings("ignore", module=rf"(hdcvx|cvxpy|numpy|scipy|{solver.lower()})\b")
        require_accepted(solver, problem)
        started = time.perf_counter()
        # The default takes gigabytes on some programs, and SciPy's memory is quadratic in a parameter.
        canon = "COO" if problem.parameters() else "SCIPY"
        data, chain, inverse = problem.get_problem_data(solver, canon_backend=canon, solver_opts=settings)
        compiled = time.perf_counter()
        if deadline is not None and math.isfinite(deadline.remaining) and keeps_time(solver):
            settings[_TIME_OPTIONS[solver]] = max(deadline.remaining, 1e-3)
        is_given_up = False
        try:
            if back_end is not None:
                solve = partial(back_end, data, settings)
            elif solver == "CLARABEL":
                solve = partial(_run_clarabel, data, verbose, settings, deadline)
            else:
                solve = partial(chain.solve_via_data, problem, data, warm_start, verbose, settings)
            is_worker = threading.current_thread() is not threading.main_thread()
            # SCIP crashes on the 64th thread that calls it in the life of a process.
            raw = in_lasting_thread(solve) if solver == "SCIP" and is_worker else solve()
            if _was_interrupted(solver, raw):
                if is_worker:  # the solver took a signal that was meant for the main thread
                    signal.raise_signal(signal.SIGINT)
                raise KeyboardInterrupt
            problem.unpack_results(raw, chain, inverse)
            status = problem.status
        except OutOfTime:
            status, is_given_up = "user_limit", True
        except SolverError:
            status = "solver_error"
        except (TypeError, KeyError, ValueError) as error:
            if options:
                raise ValueError(f"solver_options were refused by {solver}: {error}") from error
            status = "solver_error"
    has_point = status in ("optimal", "optimal_inaccurate", "user_limit") and not is_given_up
    report = SolverReport(status, has_point, compiled - started, time.perf_counter() - compiled)
    if deadline is not None:
        _name_if_late(solver, report, deadline)
    return report


def _name_if_late(solver: str, report: SolverReport, deadline: Deadline) -> None:
    if report.setup_seconds + report.solve_seconds > _LATE and deadline.delayed(_LATE).expired:
        late = f"CVXPY's compilation for {solver}" if report.setup_seconds > report.solve_seconds else solver
        warn(f"{late} could not be stopped, and ran more than a second past time_limit.", UserWarning)


def _run_clarabel(
    data: dict[str, Any], verbose: bool, settings: dict[str, Any], deadline: Deadline | None
) -> Any:
    """CVXPY gives no way to stop Clarabel, and one iteration on dense columns can take many seconds."""
    import clarabel
    from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL, dims_to_solver_cones
    from scipy import sparse

    size, given_up = data["c"].size, threading.Event()
    quadratic = sparse.triu(data["P"], format="csc") if "P" in data else sparse.csc_array((size, size))
    cones, options = dims_to_solver_cones(data["dims"]), CLARABEL.parse_solver_opts(verbose, settings)

    def solve() -> Any:
        solver = clarabel.DefaultSolver(quadratic, data["c"], data["A"], data["b"], cones, options)
        solver.set_termination_callback(lambda _: given_up.is_set())
        return solver.solve()

    try:  # never in the main thread, where Ctrl-C would be raised inside the callback and dropped
        with (deadline or Deadline()).enforced():
            return interruptible(solve, math.inf)
    finally:
        given_up.set()


def _was_interrupted(solver: str, raw: Any) -> bool:
    """These solvers catch Ctrl-C themselves, and CVXPY would pass it on as an ordinary failure."""
    match solver:
        case "SCS":
            return bool(raw["info"]["status_val"] == -5)
        case "ECOS":
            return bool(raw["info"]["exitFlag"] == -4)
        case "OSQP":
            return bool(raw.info.status == "interrupted")
        case "SCIP":
            return bool(raw["scip_status"] == "userinterrupt")
    return False
