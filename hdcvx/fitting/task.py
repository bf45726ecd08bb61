"""A model on its data: the way into the solvers' units, and the one way back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.base.conic import solver_name
from hdcvx.base.display import labels, listing
from hdcvx.base.errors import InfeasibleError, NoMinimiserError
from hdcvx.certificates.certificate import Certificate
from hdcvx.certificates.gap import PrimalDual, assess, relative_gap
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.arguments import as_deadline, as_number
from hdcvx.data.dataset import Dataset
from hdcvx.data.features import frozen_per_feature, matched
from hdcvx.data.inputs import as_vector
from hdcvx.data.per_row import PLAIN, PerRow
from hdcvx.fitting.fit import Fit, RunnerUp
from hdcvx.models.model import Model, PenalisedModel, require_model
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
    return Settings(
        solver,
        tol,
        as_deadline(model.default_time_limit if time_limit is None else time_limit),
        None,
        options,
    )


def sane(scaled: Floats, argument: str, verb: str = "predicts values", measure: str = "y") -> Floats:
    """Refuse values whose objective would overflow, as those of a solver that has diverged do."""
    if not np.abs(scaled).max() < _LARGEST_SANE:
        raise ValueError(
            f"{argument} {verb} over {_LARGEST_SANE:g} times the size of {measure}. Has it diverged?"
        )
    return scaled


@dataclass(frozen=True, slots=True)
class Task:
    """A model, its scaled data, and their problem, which is a `Program` if the model is convex."""

    model: Model
    data: Dataset
    program: Any

    @classmethod
    def of(cls, model: Model, X: Any, y: Any, per_row: PerRow = PLAIN) -> "Task":
        require_model(model)
        return cls.on(model, model.read(X, y, per_row))

    @classmethod
    def on(cls, model: Model, data: Dataset) -> "Task":
        model = model.resolved(data)
        loss, data = model.scaled_loss(data)
        return cls(model, data, model.formulate(data, loss))

    @property
    def unit(self) -> float:
        """The user's objective over the solvers'."""
        return self.program.loss.unit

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
        if isinstance(given, np.ndarray) and given.shape[:-1] == (1,):  # as a classifier's `coef_` is
            given = given[0]
        values = frozen_per_feature(given, argument)
        if isinstance(values, dict):
            values = units.per_feature(values, 0.0, argument)
        with np.errstate(over="ignore"):
            return sane(
                units.from_user(as_vector(np.atleast_1d(values), argument, units.factors.size)), argument
            )

    def assess_claim(
        self, x: Floats, dual: Floats | None, multipliers: Any = None, **known: Any
    ) -> PrimalDual:
        """The gap at someone else's point, which must also keep its limits in the user's units."""
        pair = assess(self.program, x, dual, multipliers, **known)
        penalty, to_user = self.program.penalty, self.data.units.to_user
        if not pair.infeasibility:
            return pair
        if penalty.is_too_dense(x):
            return replace(pair, infeasibility=max(pair.infeasibility, 1.0))
        inside = to_user(penalty.project(x))
        excess = float(np.abs(to_user(x) - inside).max() / (np.abs(inside).max() or np.inf))
        return replace(pair, infeasibility=max(pair.infeasibility, excess))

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

    @contextmanager
    def proofs_in_user_units(self) -> Iterator[None]:
        """Translate what an error proves about the program."""
        try:
            yield
        except InfeasibleError as error:
            if isinstance(error.proof, np.ndarray):
                error.proof = error.proof * self.data.design.rows.roots / np.abs(error.proof).max()
            raise
        except NoMinimiserError as error:
            coef = self.data.units.to_user(error.proof[0])
            features = listing(labels(self.data.units.names, np.flatnonzero(coef)))
            raise NoMinimiserError(
                f"no minimiser: the outcomes in y are separated along unpenalised features: {features}. "
                "Their coefficients would be infinite. Give them a penalty, a ridge term or bounds.",
                (coef, float(self.data.intercept(coef, own=error.proof[1]))),
            ) from None

    def solutions(self, programs: Sequence[Any], settings: Settings) -> Iterator[Solution]:
        """Solve this task's program at several levels."""
        with self.proofs_in_user_units():
            yield from self.model.solutions(programs, settings)

    def solve(self, settings: Settings) -> Solution:
        return next(self.solutions([self.program], settings))

    def certificate(self, solution: Solution, tol: float) -> Certificate:
        pair, unit, constraints = solution.with_tree_bound, self.unit, self.program.constraints
        return Certificate(
            verdict=Verdict.HOLDS if pair.closed(tol) else Verdict.UNKNOWN,
            objective=unit * pair.objective,
            lower_bound=unit * pair.lower,
            gap=unit * pair.gap,
            relative_gap=relative_gap(pair.gap, pair.objective, pair.floor, tol),
            infeasibility=self._infeasibility(pair) if pair.infeasibility else 0.0,
            tol=tol,
            dual=self.user_dual(pair.scale * pair.dual),
            verified_bound=unit * solution.pair.lower,
            bound_source="dual" if pair is solution.pair else "tree search",
            notes=() if constraints is None else constraints.notes(pair.multipliers),
        )

    def _infeasibility(self, pair: PrimalDual) -> float:
        program, units = self.program, self.data.units
        misfit = program.loss.infeasibility(pair.residual_norm) * units.response * units.sample_size**0.5
        outside = float(np.abs(units.to_user(pair.x - program.penalty.project(pair.x))).max())
        return max(misfit, outside, program.constraints.violation(pair.x)[1] if program.constraints else 0.0)

    def multipliers(self, pair: PrimalDual) -> tuple[Any, ...]:
        constraints = self.program.constraints
        return () if constraints is None else constraints.report(pair.multipliers, self.unit * pair.scale)

    def fit(self, solution: Solution, settings: Settings) -> Fit:
        pair = solution.pair
        subgradient = self.program.penalty.subgradient(pair.x, pair.scale * pair.correlation)
        coef, support = self.data.units.to_user(pair.x), (pair.x != 0).nonzero()[0]
        intercept = float(self.data.intercept(coef[support], support, pair.intercept))
        return self.fit_with(solution, settings, coef, intercept, subgradient)

    def fit_with(
        self, solution: Solution, settings: Settings, coef: Floats, intercept: float, subgradient: Floats
    ) -> Fit:
        """A fit whose vectors of length d are the caller's to make, since a path does without them."""
        pair, units, penalty = solution.pair, self.data.units, self.program.penalty
        certificate, rival = self.certificate(solution, settings.tol), solution.runner_up
        return Fit(
            model=self.model,
            coef=coef,
            intercept=intercept,
            subgradient=subgradient,
            multipliers=self.multipliers(pair),
            status=status_of(certificate, solution, settings),
            solver=solution.solver,
            certificate=certificate,
            feature_names=units.names,
            sigma=pair.residual_norm * self.program.loss.residual_unit,
            report=solution.report,
            clusters=penalty.clusters(pair.x),
            runner_up=None if rival is None else RunnerUp(rival[0], rival[1] * self.unit),
            passes=self.data.design.passes,
            notes=solution.notes,
            classes=self.data.classes,
        )


def status_of(certificate: Certificate, solution: Solution, settings: Settings) -> str:
    if certificate:
        return "optimal"
    if settings.deadline.expired:
        return "time_limit"
    return "solver_error" if solution.report and not solution.report.has_point else "inaccurate"
