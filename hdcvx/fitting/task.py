"""A model on its data: the way into the solvers' units, and the one way back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.deadline import Deadline
from hdcvx.base.errors import InfeasibleError
from hdcvx.certificates.certificate import Certificate
from hdcvx.certificates.gap import Bound, assess, relative_gap
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.dataset import Dataset
from hdcvx.data.features import frozen_per_feature, matched
from hdcvx.data.inputs import as_number, as_vector
from hdcvx.data.per_row import PLAIN, PerRow
from hdcvx.fitting.fit import Fit, RunnerUp
from hdcvx.models.model import Model, PenalisedModel, require_model
from hdcvx.models.program import Program
from hdcvx.penalties.cardinality import Cardinality
from hdcvx.solvers.conic import solver_name
from hdcvx.solvers.routes import solve_programs
from hdcvx.solvers.solution import Settings, Solution

_LARGEST_SANE = 1e100


def read_settings(
    model: Model, solver: str, tol: float, time_limit: float | None, options: Mapping[str, Any] | None = None
) -> Settings:
    """Checked settings. The clock starts here."""
    require_model(model)
    solver, tol = solver_name(solver), as_number(tol, "tol", positive=True)
    if options and solver == "native":
        raise ValueError(
            "solver_options are for CVXPY's solvers; the native one takes only tol and time_limit."
        )
    if time_limit is not None and time_limit != np.inf:
        time_limit = as_number(time_limit, "time_limit")
    return Settings(
        solver, tol, Deadline(model.default_time_limit if time_limit is None else time_limit), None, options
    )


def sane(scaled: Floats, argument: str, verb: str = "predicts values", measure: str = "y") -> Floats:
    """Refuse values whose objective would overflow, as those of a solver that has diverged do."""
    if not np.abs(scaled).max() < _LARGEST_SANE:
        raise ValueError(
            f"{argument} {verb} over {_LARGEST_SANE:g} times the size of {measure}. Has it diverged?"
        )
    return scaled


def with_tree_bound(solution: Solution) -> Bound:
    """The solution's bound, raised to what a tree search reported."""
    return solution.bound if solution.tree_bound is None else solution.bound.raised_to(solution.tree_bound)


@dataclass(frozen=True, slots=True)
class Task:
    """A model, its scaled data, and the program that they make."""

    model: Model
    data: Dataset
    program: Program

    @classmethod
    def of(cls, model: Model, X: Any, y: Any, per_row: PerRow = PLAIN) -> "Task":
        require_model(model)
        data = model.read(X, y, per_row)
        model = model.resolved(data)
        return cls(model, data, model.formulate(data))

    @property
    def unit(self) -> float:
        """The user's objective over the solvers'."""
        return self.data.units.response**self.program.loss.degree

    @property
    def lam_per_level(self) -> float:
        """The lam that is a level of 1 in the solvers' units."""
        return self.unit / self.data.units.response

    def at(self, lam: float) -> "Task":
        """A penalised model's task at another level."""
        assert isinstance(self.model, PenalisedModel)
        return Task(self.model.with_lam(lam), self.data, self.program.at(lam / self.lam_per_level))

    def scaled_coef(self, coef: Any, argument: str) -> Floats:
        """x, from coefficients in the user's units: a vector, a `Fit`, or a Series or mapping by name."""
        units = self.data.units
        given = (
            matched(coef.coef, coef.feature_names, units.names, argument) if isinstance(coef, Fit) else coef
        )
        values = frozen_per_feature(given, argument)
        if isinstance(values, dict):
            values = units.per_feature(values, 0.0, argument)
        with np.errstate(over="ignore"):
            return sane(
                units.from_user(as_vector(np.atleast_1d(values), argument, units.factors.size)), argument
            )

    def assess_claim(
        self, x: Floats, dual: Floats, multipliers: Any = None, residual: Floats | None = None
    ) -> Bound:
        """The bound at someone else's point, which must also keep its limits in the user's units."""
        bound = assess(self.program, x, dual, multipliers, residual=residual)
        penalty, to_user = self.program.penalty, self.data.units.to_user
        if not bound.infeasibility:
            return bound
        if isinstance(penalty, Cardinality) and np.count_nonzero(x[~penalty.included]) > penalty.k:
            return replace(bound, infeasibility=max(bound.infeasibility, 1.0))
        inside = to_user(penalty.project(x))
        excess = float(np.abs(to_user(x) - inside).max() / (np.abs(inside).max() or np.inf))
        return replace(bound, infeasibility=max(bound.infeasibility, excess))

    def user_dual(self, dual: Floats) -> Floats:
        """The user's dual point, or one for each row, from the solvers'."""
        return self._centred(dual) * (self.data.design.rows.roots * self.lam_per_level)

    def scaled_dual(self, dual: Any) -> Floats:
        roots = self.data.design.rows.roots
        values = as_vector(dual, "dual", roots.size) / self.lam_per_level
        sane(values, "dual", verb="is", measure="a residual")
        return self._centred(np.divide(values, roots, out=np.zeros(values.size), where=roots > 0))

    def _centred(self, dual: Floats) -> Floats:
        """Without the part that an intercept forbids, which A and b do not see and no bound gains from."""
        rows = self.data.design.rows
        return dual - dual.dot(rows.roots)[..., None] * rows.roots if rows.centred else dual

    def solutions(self, programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
        """Solve this task's program at several levels. A proof of infeasibility gets the user's units."""
        try:
            yield from solve_programs(programs, settings)
        except InfeasibleError as error:
            if isinstance(error.proof, np.ndarray):
                error.proof = error.proof * self.data.design.rows.roots / np.abs(error.proof).max()
            raise

    def solve(self, settings: Settings) -> Solution:
        return next(self.solutions([self.program], settings))

    def certificate(self, solution: Solution, tol: float) -> Certificate:
        bound, unit, constraints = with_tree_bound(solution), self.unit, self.program.constraints
        return Certificate(
            verdict=Verdict.HOLDS if bound.closed(tol) else Verdict.UNKNOWN,
            objective=unit * bound.objective,
            lower_bound=unit * bound.lower,
            gap=unit * bound.gap,
            relative_gap=relative_gap(bound.gap, bound.objective, bound.floor, tol),
            infeasibility=self._infeasibility(bound) if bound.infeasibility else 0.0,
            tol=tol,
            dual=self.user_dual(bound.scale * bound.dual),
            verified_bound=unit * solution.bound.lower,
            bound_source="dual" if bound is solution.bound else "tree search",
            notes=() if constraints is None else constraints.notes(bound.multipliers),
        )

    def _infeasibility(self, bound: Bound) -> float:
        program, units = self.program, self.data.units
        misfit = program.loss.infeasibility(bound.residual_norm) * units.response * units.sample_size**0.5
        outside = float(np.abs(units.to_user(bound.x - program.penalty.project(bound.x))).max())
        return max(misfit, outside, program.constraints.violation(bound.x)[1] if program.constraints else 0.0)

    def multipliers(self, bound: Bound) -> tuple[Any, ...]:
        constraints = self.program.constraints
        return () if constraints is None else constraints.report(bound.multipliers, self.unit * bound.scale)

    def fit(self, solution: Solution, settings: Settings) -> Fit:
        bound = solution.bound
        subgradient = self.program.penalty.subgradient(bound.x, bound.scale * bound.correlation)
        coef, support = self.data.units.to_user(bound.x), (bound.x != 0).nonzero()[0]
        intercept = float(self.data.intercept(coef[support], support))
        return self.fit_with(solution, settings, coef, intercept, subgradient)

    def fit_with(
        self, solution: Solution, settings: Settings, coef: Floats, intercept: float, subgradient: Floats
    ) -> Fit:
        """A fit whose vectors of length d are the caller's to make, since a path does without them."""
        bound, units, penalty = solution.bound, self.data.units, self.program.penalty
        certificate, rival = self.certificate(solution, settings.tol), solution.runner_up
        return Fit(
            model=self.model,
            coef=coef,
            intercept=intercept,
            subgradient=subgradient,
            multipliers=self.multipliers(bound),
            status=status_of(certificate, solution, settings),
            solver=solution.solver,
            certificate=certificate,
            feature_names=units.names,
            sigma=bound.residual_norm * units.response,
            report=solution.report,
            clusters=penalty.clusters(bound.x),
            runner_up=None if rival is None else RunnerUp(rival[0], rival[1] * self.unit),
            passes=self.data.design.passes,
            notes=solution.notes,
        )


def status_of(certificate: Certificate, solution: Solution, settings: Settings) -> str:
    if certificate:
        return "optimal"
    if settings.deadline.expired:
        return "time_limit"
    return "solver_error" if solution.report and not solution.report.has_point else "inaccurate"
