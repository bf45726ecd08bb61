"""The result of a fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.conic import SolverReport
from hdcvx.base.display import Displayed, Summary, Table, labels, listing
from hdcvx.certificates.certificate import Certificate
from hdcvx.data.prediction import predict
from hdcvx.models.model import Model


@dataclass(frozen=True)
class RunnerUp:
    """The second best subset, and its objective."""

    support: Indices
    objective: float


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed):
    """Coefficients with their proof, in the user's units. It holds no solved problem and no copy of X.

    Attributes:
        model: The model, with any default level filled in.
        coef: The coefficients. A zero is exactly `0.0`.
        intercept: The intercept, or 0 without one.
        subgradient: z with X'dual = lam·w·z, after any ridge, bounds and constraints have taken their
            part, where w includes the standard deviations when standardising.
        multipliers: One entry for each of the model's constraints, with CVXPY's signs.
        status: `"optimal"` if our own certificate closed; otherwise `"time_limit"`, `"solver_error"`
            or `"inaccurate"`.
        solver: The solver that found the answer.
        certificate: What is proved about it.
        feature_names: The columns of X, if it was a frame.
        sigma: The root mean square of the residuals, which is the square-root Lasso's estimate of σ.
        report: What a CVXPY solver said, unverified.
        clusters: For SLOPE, the features that share each magnitude, largest first.
        runner_up: For best subset, the second best.
        passes: How many times all of X was read.
        notes: Anything else that the summary should say.
        classes: For a classifier, the labels of y in order. `predict` gives the probability of the last.
    """

    model: Model
    coef: Floats
    intercept: float
    subgradient: Floats
    multipliers: tuple[Any, ...]
    status: str
    solver: str
    certificate: Certificate
    feature_names: Names
    sigma: float
    report: SolverReport | None = None
    clusters: tuple[Indices, ...] | None = None
    runner_up: RunnerUp | None = None
    passes: int = 0
    notes: tuple[str, ...] = ()
    classes: np.ndarray | None = None

    @property
    def support(self) -> Indices:
        """The sorted positions of the non-zero coefficients."""
        return np.flatnonzero(self.coef)

    @property
    def support_names(self) -> list[Any]:
        """The support by name, or by position if X had no names."""
        return labels(self.feature_names, self.support)

    @property
    def objective(self) -> float:
        return self.certificate.objective

    @property
    def dual(self) -> Floats:
        """The feasible dual point u, one entry a sample. For the Lasso it is the residual over n."""
        return self.certificate.dual

    def linear_predictor(self, X: Any) -> Floats:
        """X·coef + intercept. A frame's columns are matched by name."""
        return predict(X, self.coef, self.feature_names) + self.intercept

    def predict(self, X: Any) -> Floats:
        """The mean response: the linear predictor, or for the logistic loss the last class's probability."""
        return self.model.loss_function.mean(self.linear_predictor(X))

    def classify(self, X: Any) -> np.ndarray:
        """The likelier class of each row."""
        if self.classes is None:
            raise TypeError(f"{self.model} has no classes. Use predict, or fit with loss='logistic'.")
        return self.classes[(self.linear_predictor(X) > 0).astype(np.intp)]

    def _table(self) -> Table:
        features = labels(self.feature_names, range(self.coef.size))
        groups = self.model.group_labels(self.coef.size, self.feature_names)
        table = {"feature": features, "group": groups, "coef": self.coef, "subgradient": self.subgradient}
        return {name: column for name, column in table.items() if column is not None}

    def _summary(self) -> Summary:
        by_size = self.support[np.argsort(-np.abs(self.coef[self.support]), kind="stable")]
        said = "" if self.report is None else f", which reported {self.report.status!r}"
        facts: dict[str, object] = {
            "status": f"{self.status} (solver: {self.solver}{said})",
            "objective": self.objective,
            "gap": f"{self.certificate.gap:.2g} (relative {self.certificate.relative_gap:.2g})",
            "support": f"{by_size.size} of {self.coef.size}: {listing(labels(self.feature_names, by_size))}",
        }
        if groups := self.model.group_labels(self.coef.size, self.feature_names):
            used = list(dict.fromkeys(groups[j] for j in by_size))
            facts["groups"] = f"{len(used)} of {len(set(groups))}: {listing(used)}"
        if self.classes is not None:
            *others, last = self.classes.tolist()
            facts["predicts"] = f"the probability of {last}, against {listing(others)}"
        if self.certificate.infeasibility and not self.certificate:
            facts["infeasibility"] = self.certificate.infeasibility
        if self.clusters is not None:
            facts["clusters"] = len(self.clusters)
        if self.runner_up is not None:
            rivals = listing(labels(self.feature_names, self.runner_up.support))
            facts["runner-up"] = f"{rivals}, with objective {self.runner_up.objective:.6g}"
        limit = "This concerns the optimisation problem only, and says nothing of the true support."
        notes = (f"{self.certificate.statement} {limit}", *self.certificate.notes, *self.notes)
        return Summary(f"Fit of {self.model}", facts, notes)
