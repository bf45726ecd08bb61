"""The one door to CVXPY's solvers. It reports what they say and believes none of it."""

import math
import signal
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from hdcvx.base.deadline import Deadline
from hdcvx.base.errors import warn
from hdcvx.base.futures import in_lasting_thread

# CVXPY numbers its objects without a lock, and some solvers swap signal handlers while they run.
# Hold this while building a problem as well as while solving it.
LOCK = threading.RLock()

NamedConstraints = dict[str, Any]

_TIGHT = 1e-10
_WITH_POINT = "optimal", "optimal_inaccurate", "user_limit"
_LATE = 1.0  # seconds
# One thread each: Clarabel is faster so on these programs, and neither then hangs a later fork.
_OPTIONS: dict[str, dict[str, Any]] = {
    "CLARABEL": {
        "tol_gap_abs": _TIGHT,
        "tol_gap_rel": _TIGHT,
        "tol_feas": _TIGHT,
        "max_threads": 1,
        "accept_unknown": True,  # a point at which it stalls is usually near enough to polish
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


@cache
def installed_solvers() -> tuple[str, ...]:
    import cvxpy as cp

    return tuple(cp.installed_solvers())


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


def compiled(problem: Any, solver: str, settings: dict[str, Any] | None = None) -> tuple[Any, Any, Any]:
    """What `get_problem_data` gives.

    Raises:
        UnsuitableSolverError: If the solver lacks the problem's cones. It names those that have them.
    """
    from cvxpy import SolverError

    def attempt(name: str, options: dict[str, Any] | None = None) -> Any:
        # The default back end takes gigabytes on some programs, and SciPy's is quadratic in a parameter.
        canon = "COO" if problem.parameters() else "SCIPY"
        try:
            return problem.get_problem_data(name, canon_backend=canon, solver_opts=options)
        except SolverError:
            return None

    if (found := attempt(solver, settings)) is None:
        able = ", ".join(filter(attempt, installed_solvers())) or "none"
        raise UnsuitableSolverError(
            f"solver {solver} cannot take this program. These can: {able}, or 'auto'."
        )
    return found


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
    """Solve at tight tolerances, which a caller's `defaults` and then the user's `options` override.

    A failure is a report, but Ctrl-C is raised.
    A `back_end` takes the compiled data and the options in place of CVXPY's interface to the solver.
    """
    from cvxpy import SolverError

    if back_end is None and deadline is not None and deadline.expired:
        return OUT_OF_TIME
    usual = (
        _CONTINUOUS_SCIP if solver == "SCIP" and not problem.is_mixed_integer() else _OPTIONS.get(solver, {})
    )
    settings = {**usual, **(defaults or {}), **(options or {})}
    for nested in ("highs_options", "scip_params"):  # CVXPY refuses an option that is both nested and not
        settings |= settings.pop(nested, None) or {}
    verbose = bool(settings.pop("verbose", False))
    with LOCK, np.errstate(all="ignore"):
        started = time.perf_counter()
        data, chain, inverse = compiled(problem, solver, settings)
        ready = time.perf_counter()
        if deadline is not None and math.isfinite(deadline.remaining) and keeps_time(solver):
            name = _TIME_OPTIONS[solver]
            settings[name] = min(max(deadline.remaining, 1e-3), settings.get(name) or math.inf)
        solve = partial(chain.solve_via_data, problem, data, warm_start, verbose, settings)
        try:
            solution = chain.invert(
                _raw(solver, partial(back_end, data, settings) if back_end else solve), inverse
            )
            if (status := solution.status) in (*_WITH_POINT, "infeasible"):
                problem.unpack(solution)  # unlike `unpack_results`, it warns of nothing
        except Exception as error:
            if options:  # Clarabel raises the bare class
                raise ValueError(f"solver_options were refused by {solver}: {error}") from error
            if not isinstance(error, SolverError | TypeError | KeyError | ValueError):
                raise
            status = "solver_error"
    report = SolverReport(status, status in _WITH_POINT, ready - started, time.perf_counter() - ready)
    if deadline is not None:
        _name_if_late(solver, report, deadline)
    return report


def _raw(solver: str, solve: Callable[[], Any]) -> Any:
    is_worker = threading.current_thread() is not threading.main_thread()
    # SCIP crashes on the 64th thread that calls it in the life of a process.
    raw = in_lasting_thread(solve) if solver == "SCIP" and is_worker else solve()
    if _was_interrupted(solver, raw):
        if is_worker:  # the solver took a signal that was meant for the main thread
            signal.raise_signal(signal.SIGINT)
        raise KeyboardInterrupt
    return raw


def _name_if_late(solver: str, report: SolverReport, deadline: Deadline) -> None:
    if report.setup_seconds + report.solve_seconds > _LATE and deadline.delayed(_LATE).expired:
        late = f"CVXPY's compilation for {solver}" if report.setup_seconds > report.solve_seconds else solver
        warn(f"{late} could not be stopped, and ran more than a second past time_limit.", UserWarning)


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
