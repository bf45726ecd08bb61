"""Best subset as a mixed-integer program, through SCIP or another CVXPY solver.

Only the support is taken from the solver, since its tolerances let unused coefficients leak. That
support is fitted again, and the solver's bound is reported as a tree search's.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hdcvx.base import conic
from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.deadline import GRACE, Deadline
from hdcvx.base.errors import InfeasibleError, TooLargeError
from hdcvx.certificates.gap import PrimalDual, assess
from hdcvx.program import cvxpy_problem
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.subset import incumbents
from hdcvx.subset.big_m import valid_big_m
from hdcvx.subset.cardinality import Cardinality, SubsetProgram
from hdcvx.subset.constrained_fits import (
    before_enumeration,
    can_enumerate,
    feasible_subset,
    fit_on,
    has_few_subsets,
    try_every_subset,
)
from hdcvx.subset.dependence import has_faint_direction
from hdcvx.subset.native import best_pair, by_size, solve_natively
from hdcvx.subset.problem import Problem
from hdcvx.subset.ranking import Ranking
from hdcvx.subset.scip import ScipBackEnd

_MOST_ENTRIES = 500_000
_MOST_OPERATIONS = 5e9
_MOST_SOLVES = 3
_WELL_SCALED = 50.0
_MULTIPLIERS = "The multipliers are those of the convex fit on this subset."
# Subsets times features, for a solver that cannot be stopped.
_MOST_UNTIMED = 200_000
# Solvers' tolerances are absolute, near 1e-6, so the objective is scaled until they no longer matter.
_SCIP_OBJECTIVE = 1e3
# With these options "optimal" means that no gap is left. Other solvers stop short, by an unknown amount.
_NO_GAP: dict[str, dict[str, Any]] = {
    "ECOS_BB": {
        "mi_abs_eps": 1e-10,
        "mi_rel_eps": 1e-10,
        "mi_max_iters": 100_000,
        "abstol": 1e-10,
        "reltol": 1e-10,
    },
    "GUROBI": {"MIPGap": 0.0},
}


class _Answer(NamedTuple):
    features: Indices | None
    bound: float
    report: conic.SolverReport


def solve_miqp(program: SubsetProgram, problem: Problem, settings: Settings) -> Solution:
    """Find a good feasible point, let the solver improve on it and bound it, and keep the better point."""
    may_enumerate = settings.solver == "auto" and not settings.options
    if may_enumerate and has_few_subsets(program) and (tried := try_every_subset(program, settings)):
        return Solution(_as_subset(program, tried[0]), tree_bound=tried[1], notes=(_MULTIPLIERS,))
    solver, notes = _chosen_solver(program, settings)
    best, lower = _start(program, problem, settings)
    report = None
    if solver and not (settings.solver == "auto" and _closes(best, lower, settings.tol)):
        is_blind = has_faint_direction(problem, program.penalty.places, settings.deadline)
        deadline = before_enumeration(program, settings.deadline) if may_enumerate else settings.deadline
        best, solver_bound, report = _solve_and_refit(
            program, problem, best, replace(settings, solver=solver, deadline=deadline)
        )
        if is_blind:
            notes += (f"Some columns are too nearly dependent for {solver}, so its bound is not used.",)
        elif is_blind is not None:
            lower = max(lower, solver_bound)
    # A solver's tolerances can lose a thin feasible set or leave a gap. Any time left goes to enumeration.
    is_open = may_enumerate and not _closes(best, lower, settings.tol)
    if is_open and (tried := try_every_subset(program, settings)):
        return Solution(_as_subset(program, tried[0]), tree_bound=tried[1], notes=(_MULTIPLIERS,))
    if best is None:
        n, d = program.design.shape
        best = assess(program, program.penalty.project(np.zeros(d)), np.zeros(n))
        notes += ("No feasible subset was found.",)
    elif program.constraints is not None:
        notes += (_MULTIPLIERS,)
    return Solution(best, solver if solver and report else "native", report, lower, None, notes)


def _chosen_solver(program: SubsetProgram, settings: Settings) -> tuple[str | None, tuple[str, ...]]:
    """The solver named, if it suits. Where none suits `"auto"`, there is a note in its place."""
    if settings.solver != "auto":
        _require_suitable(settings.solver, program, settings.deadline)
        return settings.solver, ()
    reasons = []
    for solver in ("SCIP", "ECOS_BB"):  # the second is for exponential cones
        try:
            _require_suitable(solver, program, settings.deadline)
        except (conic.UnsuitableSolverError, TooLargeError) as reason:
            reasons.append(reason)
        else:
            return solver, ()
    why = (
        "is too large to build"
        if isinstance(reasons[0], TooLargeError)
        else "has cones that SCIP cannot take"
    )
    return None, (f"The mixed-integer program {why}, so the subset comes from a heuristic.",)


def _require_suitable(solver: str, program: SubsetProgram, deadline: Deadline) -> None:
    import cvxpy as cp

    (n, d), places = program.design.shape, program.penalty.places
    if solver == "native":
        raise conic.UnsuitableSolverError(
            "solver 'native' cannot take BestSubset with constraints. Use 'auto' or 'SCIP'."
        )
    if d * min(n, d) > _MOST_ENTRIES or n * d * min(n, d) > _MOST_OPERATIONS:
        raise TooLargeError(
            f"The MIQP on {n:,} x {d:,} data is too large: the limits are {_MOST_ENTRIES:,} for "
            f"d·min(n, d), and {_MOST_OPERATIONS:.0e} for n times that. Use solver='auto', or fewer features."
        )
    with conic.LOCK:
        used = cp.Variable(2, boolean=True)
        extra = [] if program.constraints is None else program.constraints.apply(cp.Variable(d))
        conic.compiled(cp.Problem(cp.Minimize(cp.sum_squares(used)), [cp.norm(used) <= 1, *extra]), solver)
    is_long = math.comb(d, min(places, d // 2)) * d > _MOST_UNTIMED
    if is_long and math.isfinite(deadline.remaining) and not conic.keeps_time(solver):
        raise conic.UnsuitableSolverError(
            f"solver {solver} cannot be stopped at a time limit, and this search may be long. "
            "Use 'auto' or 'SCIP', or pass time_limit=float('inf')."
        )


def _closes(best: PrimalDual | None, lower: float, tol: float) -> bool:
    return best is not None and best.raised_to(lower).closed(tol)


def _better(first: PrimalDual | None, second: PrimalDual | None) -> PrimalDual | None:
    return min(filter(None, (first, second)), key=lambda bound: bound.objective, default=None)


def _solve_and_refit(
    program: SubsetProgram, problem: Problem, best: PrimalDual | None, settings: Settings
) -> tuple[PrimalDual | None, float, conic.SolverReport]:
    """The best point, the solver's bound and its first report.

    A solver's tolerances can leave its bound just short of the optimum that it has found. That subset's
    own fit is exact, so the solver is then asked again, to bound only the other subsets.
    """
    fitted: list[Indices] = []
    lower, least_fitted, reports = 0.0, math.inf, []
    for _ in range(_MOST_SOLVES):
        features, bound, report = _run(program, best, fitted, settings)
        reports.append(report)
        if report.status == "infeasible" and best is None:
            if can_enumerate(
                program, settings.deadline
            ):  # the solver's tolerances can lose a thin feasible set
                tried = try_every_subset(program, settings)
                return (_as_subset(program, tried[0]), tried[1], report) if tried else (None, 0.0, report)
            raise InfeasibleError(
                f"infeasible: {settings.solver} found that no {program.penalty.k} features "
                "can meet the constraints. Raise k, or loosen them."
            )
        found, floor = (None, 0.0) if features is None else _refit(program, problem, features, settings)
        best, bound = _better(best, found), min(bound, least_fitted)
        # A bound above a point that we hold is wrong, and proves nothing.
        if best is None or bound <= best.objective * (1 + 1e-6) + best.floor:
            lower = max(lower, bound)
        is_short = not settings.options and bound > -math.inf and not _closes(best, lower, settings.tol)
        if features is None or found is None or not is_short or settings.deadline.expired:
            break
        fitted.append(features)
        least_fitted = min(least_fitted, floor)
    return best, lower, reports[0]


def _start(program: SubsetProgram, problem: Problem, settings: Settings) -> tuple[PrimalDual | None, float]:
    """The best feasible point that comes cheaply, and a lower bound."""
    if program.constraints is None:
        ranking = Ranking(
            problem, program.penalty.places, settings.tol, Deadline(settings.deadline.remaining + GRACE)
        )
        incumbents.improve_from(ranking, by_size(settings.start, problem.candidates))
        return best_pair(program, ranking), 0.0
    # Without its constraints the program is a relaxation, whose search gives seeds and a bound.
    seconds = settings.deadline.remaining
    brief = replace(settings, deadline=Deadline(min(seconds / 10, 1.0)))
    free = solve_natively(replace(program, constraints=None), problem, brief)
    lower = max(free.pair.lower, free.tree_bound or 0.0) if settings.is_native else 0.0
    optional = np.flatnonzero(program.penalty.optional)
    best = feasible_subset(program, by_size(free.pair.x, optional), _patient(settings), Deadline(seconds / 4))
    if settings.start is not None:
        warm = by_size(program.penalty.project(settings.start), optional)
        best = _better(best, fit_on(program, warm, _patient(settings)))
    if settings.solver == "auto" and problem.d < problem.n and not settings.deadline.expired:
        # So is the program without its k, which is exact where the constraints alone make the fit sparse.
        relaxed = fit_on(program, optional, replace(settings, deadline=Deadline(seconds / 10)))
        lower = max(lower, relaxed.lower if relaxed else 0.0)
    return best and _as_subset(program, best), lower


def _as_subset(program: SubsetProgram, fit: PrimalDual) -> PrimalDual:
    """What the convex fit on a subset proves about all subsets. It keeps its multipliers regardless."""
    bound = assess(program, fit.x, fit.dual, fit.multipliers)
    return bound if bound.scale else replace(bound, dual=np.zeros_like(fit.dual), scale=1.0)


def _patient(settings: Settings) -> Settings:
    """A little more time, so that a point found at the last moment can still be made feasible."""
    return replace(settings, deadline=Deadline(settings.deadline.remaining + 0.4))


def _refit(
    program: SubsetProgram, problem: Problem, features: Indices, settings: Settings
) -> tuple[PrimalDual | None, float]:
    """The best point on these features, and a lower bound on its objective."""
    if program.constraints is None:
        ranking = Ranking(problem, program.penalty.places, settings.tol)
        ranking.offer(np.union1d(problem.forced, np.intersect1d(features, problem.candidates)))
        found = best_pair(program, ranking)
        return found, found.objective
    fit = fit_on(program, features, _patient(settings))
    return (None, 0.0) if fit is None else (_as_subset(program, fit), fit.lower)


def _compressed(program: SubsetProgram) -> tuple[Floats, Floats, float]:
    """R, c and a constant with ‖b − Ax‖² = ‖c − Rx‖² + constant, where R has no more rows than columns."""
    n, d = program.design.shape
    columns = program.design.columns(np.arange(d))
    if n <= d:
        return columns, program.target, 0.0
    triangle: Any = np.linalg.qr(np.column_stack([columns, program.target]), mode="r")
    return triangle[:d, :d], triangle[:d, d], float(triangle[d, d] ** 2)


def _run(
    program: SubsetProgram, start: PrimalDual | None, fitted: list[Indices], settings: Settings
) -> _Answer:
    """Solve over the subsets that lie within none of the `fitted` ones."""
    import cvxpy as cp

    own, solver, is_scip = program.penalty, settings.solver, settings.solver == "SCIP"
    size = max(start.objective if start else 0.5, 1e-3)
    scale = (_SCIP_OBJECTIVE / size) ** 0.5 if is_scip else 1.0
    (matrix, target, constant), ridge = _compressed(program), own.ridge
    if ridge.any() and not 1 / _WELL_SCALED <= ridge.min() <= ridge.max() <= _WELL_SCALED:
        # Such perspective cones would add little but numerical trouble, so the ridge joins the loss.
        matrix, target = np.vstack([matrix, np.diag(np.sqrt(ridge))]), np.pad(target, (0, ridge.size))
        ridge = np.zeros(ridge.size)
    penalty = Cardinality(own.k, own.included, ridge, own.lower * scale, own.upper * scale)
    with conic.LOCK:
        x = cp.Variable(matrix.shape[1])
        value, named = penalty.cvxpy(x, scale * valid_big_m(program, start.x if start else None))
        (used,) = named["cardinality"].variables()
        if start is not None and not fitted:
            used.value = ((start.x != 0) | ~own.optional).astype(float)
        back_end = ScipBackEnd(x, used, settings.deadline) if is_scip else None
        if is_scip:
            named.pop("exclusion", None)  # its indicator constraints say the same, without the leak
        extra = [] if program.constraints is None else program.constraints.apply(x / scale)
        extra += [cp.sum(used) - cp.sum(used[features]) >= 1 for features in fitted]
        loss = program.radial_loss.with_target(scale * target).cvxpy(matrix @ x)
        problem, _ = cvxpy_problem(loss, (value, named), extra)
        # A tree far larger than the subsets are many is branching on continuous variables' last digits.
        subsets = math.comb(used.size, min(own.places, used.size // 2))
        defaults = {"limits/totalnodes": min(20 + 8 * subsets, 2**62)} if is_scip else _NO_GAP.get(solver)
        report = conic.run(
            problem,
            solver,
            deadline=settings.deadline,
            defaults=defaults,
            options=settings.options,
            warm_start=True,
            back_end=back_end,
        )
    bound = -np.inf
    if report.status == "infeasible":
        bound = np.inf if fitted else bound
    elif back_end is not None:
        bound = back_end.bound
    elif report.status == "optimal" and solver in _NO_GAP and not settings.options:
        bound = problem.value
    features = np.flatnonzero(used.value > 0.5) if report.has_point else None
    return _Answer(features, bound / scale**2 + constant / 2, report)
