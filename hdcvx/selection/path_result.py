"""A path of fits, stored by their non-zeros."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.display import Displayed, Summary, Table
from hdcvx.base.limits import require_dense
from hdcvx.certificates.gap import relative_gap
from hdcvx.certificates.segment import PathSegment
from hdcvx.data.prediction import predict
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task
from hdcvx.solvers.solution import Settings, Solution

_NOTHING = np.empty(0)
_NO_SUBGRADIENT = (
    "The subgradient is NaN, because the path was pickled without X, or X has changed. "
    "hd.solve(fit.model, X, y, warm_start=fit) gives it."
)


@dataclass(frozen=True, slots=True)
class StoredSegment:
    """Consecutive levels. They share the last one's `Fit`, which lacks the vectors of length d.

    Attributes:
        numbers: The numbers of each level, in the solvers' units.
        coefs: The coefficients of the segment's features, in the user's units.
        unit: The user's objective over the solvers'.
        response: The same for the residuals.
        multipliers: Those of any constraints at the last level, and their scale.
    """

    fit: Fit
    numbers: PathSegment
    coefs: Floats
    intercepts: Floats
    duals: Floats
    unit: float
    response: float
    multipliers: tuple[Any, float]

    @classmethod
    def of(cls, task: Task, solution: Solution, settings: Settings) -> "StoredSegment":
        pair, data = solution.pair, task.data
        numbers = solution.segment or PathSegment.of(pair)
        coefs = data.units.to_user(numbers.values, numbers.features)
        return cls(
            task.fit_with(solution, settings, _NOTHING, 0.0, _NOTHING),
            replace(numbers, values=_NOTHING, duals=_NOTHING),
            coefs,
            data.intercept(coefs, numbers.features, pair.intercept),
            task.user_dual(numbers.duals),
            task.unit,
            task.program.loss.residual_unit,
            (pair.multipliers, pair.scale),
        )

    def fit_at(self, row: int, lam: float, d: int) -> Fit:
        numbers, certificate, coef = self.numbers, self.fit.certificate, np.zeros(d)
        coef[numbers.features] = self.coefs[row]
        objective, lower, floor = (
            self.unit * float(part[row]) for part in (numbers.objectives, numbers.lowers, numbers.floors)
        )
        gap = max(objective - lower, 0.0)
        certificate = replace(
            certificate,
            objective=objective,
            lower_bound=lower,
            verified_bound=lower,
            gap=gap,
            relative_gap=relative_gap(gap, objective, floor, certificate.tol),
            dual=self.duals[row].copy(),
        )
        return replace(
            self.fit,
            model=replace(self.fit.model, lam=lam),  # type: ignore[call-arg]
            coef=coef,
            intercept=float(self.intercepts[row]),
            certificate=certificate,
            sigma=self.response * float(numbers.residual_norms[row]),
        )


def with_subgradient(fit: Fit, task: Task) -> Fit:
    """The fit, with any subgradient that its path could not give, from the task on its data."""
    if not np.isnan(fit.subgradient).any():
        return fit
    settings = Settings(start=task.data.units.from_user(fit.coef))
    return replace(fit, subgradient=task.fit(task.solve(settings), settings).subgradient)


class Path(Displayed):
    """Fits at many levels. `path[i]` is a `Fit`, and storage grows with the non-zeros.

    Subgradients are not stored: `path[i]` takes one pass over X, to which the path keeps a reference.
    Copies share that reference, but a pickle leaves X out. Without X, or if it has since been changed,
    the fit's subgradient is NaN and its notes say so. `findings`, which is given X, computes it again.

    Attributes:
        lams: The levels.
    """

    def __init__(self, lams: Floats, order: Indices, segments: list[StoredSegment], task: Task) -> None:
        """The segments hold the levels `lams[order]`."""
        self.lams, self._segments, self._d = lams, segments, task.data.design.shape[1]
        self._places = np.argsort(order)
        self._task: Task | None = task

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_task": None}

    def __copy__(self) -> "Path":
        return self._with(self.__dict__)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Path":
        return self._with(deepcopy(self.__getstate__(), memo))

    def _with(self, state: dict[str, Any]) -> "Path":
        other = object.__new__(type(self))
        other.__dict__.update(state, _task=self._task)
        return other

    @property
    def feature_names(self) -> Names:
        return self._segments[0].fit.feature_names

    @property
    def sparse_coefs(self) -> Any:
        """The coefficients as a SciPy CSR array, one row a level."""
        from scipy.sparse import csr_array

        values, columns, sizes = [], [], [np.zeros(1, dtype=np.intp)]
        for segment in self._segments:
            used = segment.coefs != 0
            values.append(segment.coefs[used])
            columns.append(np.broadcast_to(segment.numbers.features, used.shape)[used])
            sizes.append(used.sum(axis=1))
        parts = np.concatenate(values), np.concatenate(columns), np.concatenate(sizes).cumsum()
        return csr_array(parts, shape=(len(self), self._d))[self._places].sorted_indices()

    @property
    def coefs(self) -> Floats:
        """The coefficients as a dense array, one row a level, made on each use."""
        require_dense((len(self), self._d), "Path.coefs", "Use sparse_coefs, or path[i].coef for one level.")
        return self.sparse_coefs.toarray()

    @property
    def supports(self) -> list[Indices]:
        coefs = self.sparse_coefs
        return np.split(coefs.indices.astype(np.intp), coefs.indptr[1:-1])

    def _by_level(self, parts: Callable[[StoredSegment], Any]) -> Any:
        return np.concatenate([parts(segment) for segment in self._segments])[self._places]

    @property
    def sizes(self) -> Indices:
        return self._by_level(lambda segment: np.count_nonzero(segment.coefs, axis=1))

    @property
    def intercepts(self) -> Floats:
        return self._by_level(lambda segment: segment.intercepts)

    @property
    def objectives(self) -> Floats:
        return self._by_level(lambda segment: segment.unit * segment.numbers.objectives)

    @property
    def gaps(self) -> Floats:
        lowers = self._by_level(lambda segment: segment.unit * segment.numbers.lowers)
        return np.maximum(self.objectives - lowers, 0.0)

    @property
    def statuses(self) -> list[str]:
        descending = [segment.fit.status for segment in self._segments for _ in range(len(segment.coefs))]
        return [descending[place] for place in self._places.tolist()]

    def predict(self, X: Any) -> Floats:
        """The mean response, one row a sample and one column a level."""
        eta = predict(X, self.sparse_coefs.T.tocsr(), self.feature_names) + self.intercepts
        return self._segments[0].fit.model.loss_function.mean(eta)

    def __len__(self) -> int:
        return self.lams.size

    def __iter__(self) -> Iterator[Fit]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, position: int) -> Fit:
        if isinstance(position, slice):
            raise TypeError("a path takes one position at a time; list(path) gives all its fits.")
        row = int(self._places[position])
        for segment in self._segments:
            if row < len(segment.coefs):
                break
            row -= len(segment.coefs)
        lam = float(self.lams[position])
        fit = segment.fit_at(row, lam, self._d)
        if (subgradient := self._subgradient(fit, lam, *segment.multipliers)) is None:
            return replace(fit, subgradient=np.full(self._d, np.nan), notes=(*fit.notes, _NO_SUBGRADIENT))
        return replace(fit, subgradient=subgradient)

    def _subgradient(self, fit: Fit, lam: float, multipliers: Any, scale: float) -> Floats | None:
        if self._task is None:
            return None
        task = self._task.at(lam)
        program = task.program
        again, correlation = program.design.correlate(np.stack([program.target, task.scaled_dual(fit.dual)]))
        if not np.allclose(again, program.correlation, rtol=0, atol=1e-10):
            return None
        if program.constraints is not None and multipliers is not None:
            correlation -= scale * program.constraints.support(multipliers)[0]
        return program.penalty.subgradient(task.data.units.from_user(fit.coef), correlation)

    def _table(self) -> Table:
        return {
            "lam": self.lams,
            "nonzeros": self.sizes,
            "intercept": self.intercepts,
            "objective": self.objectives,
            "gap": self.gaps,
            "status": self.statuses,
        }

    def _summary(self) -> Summary:
        facts = {
            "levels": f"{len(self)}, from lam = {self.lams.max():.4g} to {self.lams.min():.4g}",
            "non-zeros": f"{self.sizes.min()} to {self.sizes.max()}, of {self._d}",
            "proved optimal": f"{self.statuses.count('optimal')} of {len(self)}",
            "largest gap": f"{self.gaps.max():.2g}",
        }
        return Summary(f"Path of {type(self._segments[0].fit.model).__name__}", facts)
