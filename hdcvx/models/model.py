"""What every estimator has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Names
from hdcvx.base.conic import NamedConstraints
from hdcvx.base.display import labels, listing
from hdcvx.base.errors import InfeasibleError
from hdcvx.base.pickling import with_portable_constraints
from hdcvx.constraints.constraint_set import ConstraintSet
from hdcvx.data.arguments import as_number
from hdcvx.data.dataset import Dataset, read_dataset
from hdcvx.data.features import frozen_per_feature, given_values
from hdcvx.data.frames import require_same_rows
from hdcvx.data.inputs import require_non_negative
from hdcvx.data.per_row import PLAIN, PerRow
from hdcvx.data.units import Units
from hdcvx.losses import BY_NAME, Loss
from hdcvx.losses.scaled import ScaledLoss
from hdcvx.program import Program
from hdcvx.solvers.engine import solve_programs
from hdcvx.solvers.solution import Settings, Solution


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Model(ABC):
    """A frozen description of an estimator, without data.

    Coefficients, bounds and constraints are always in the user's units. Anything given for each feature
    may be one number, a vector, or a mapping or Series by feature name.

    Attributes:
        fit_intercept: Whether to fit an unpenalised intercept.
        standardize: Whether to penalise θ times each column's standard deviation (with divisor n), or
            without an intercept its root mean square.
        constraints: A function from the CVXPY expression of θ to a list of DCP constraints.
    """

    fit_intercept: bool = True
    standardize: bool = False
    constraints: Callable[[Any], Any] | None = None

    default_time_limit: ClassVar[float | None] = None
    is_convex: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for flag in ("fit_intercept", "standardize"):
            if not isinstance(getattr(self, flag), bool | np.bool_):
                raise TypeError(f"{flag} must be True or False, not {getattr(self, flag)!r}.")
        if self.constraints is not None and not callable(self.constraints):
            raise TypeError("constraints must be a function, such as lambda theta: [cp.sum(theta) == 0].")

    @abstractmethod
    def penalty(self, units: Units, unit: float = 1.0) -> Any:
        """The penalty on x, for an objective that is divided by `unit`."""

    @property
    def loss_function(self) -> Loss:
        """The loss of one row, which also reads y, predicts it and scores the prediction."""
        return BY_NAME["squared"]

    def plain_penalty(self, d: int, names: Names) -> Any:
        """The penalty on columns of unit spread, which is all that a result without its data can know."""
        ones = np.ones(d)
        return self.penalty(Units(ones, 1.0, lambda: (ones, NO_INDICES), 1.0, names))

    def group_labels(self, d: int, names: Names) -> list[Any] | None:
        """The label of each feature's group, if the model has groups."""
        return None

    def require_least_squares(self, call: str) -> None:
        if self.loss_function != BY_NAME["squared"]:
            raise ValueError(
                f"{call} is for least squares only, and this model's loss is {self.loss_function}."
            )

    def encode(self, X: Any, y: Any, per_row: PerRow) -> tuple[Any, np.ndarray | None]:
        """y as numbers, and its classes if it has any."""
        encoded, classes = self.loss_function.encode(y)
        if encoded is not y:  # which has lost any index
            require_same_rows(X=X, y=y, **per_row.given)
        return encoded, classes

    def read(self, X: Any, y: Any, per_row: PerRow = PLAIN) -> Dataset:
        """The data, validated and scaled."""
        y, classes = self.encode(X, y, per_row)
        data = read_dataset(X, y, per_row, self.fit_intercept)
        return data if classes is None else replace(data, classes=classes)

    def resolved(self, data: Dataset) -> Self:
        """This model, with any default that depends on the data filled in."""
        return self

    def scaled_loss(self, data: Dataset) -> tuple[ScaledLoss, Dataset]:
        return self.loss_function.on(data)

    def formulate(self, data: Dataset, loss: ScaledLoss) -> Any:
        """The `Program` for the pair that `scaled_loss` gave."""
        penalty = self.penalty(data.units, loss.unit)
        return Program(data.design, data.correlation, loss, penalty, self._constraint_set(data.units))

    def solutions(self, programs: Sequence[Any], settings: Settings) -> Iterator[Solution]:
        return solve_programs(programs, settings)

    def cvxpy_penalty(self, data: Dataset, program: Any, coef: Any) -> tuple[Any, NamedConstraints]:
        """The penalty on a CVXPY variable in the user's units, and the constraints that define it."""
        return self.penalty(data.units.unscaled()).cvxpy(coef)

    def _constraint_set(self, units: Units) -> ConstraintSet | None:
        return None if self.constraints is None else ConstraintSet(self.constraints, units)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _freeze_weights(self) -> None:
        if (weights := getattr(self, "weights")) is not None:  # noqa: B009 (only some models have them)
            self._set("weights", weights := frozen_per_feature(weights, "weights"))
            if isinstance(weights, dict) and (low := [repr(name) for name in weights if weights[name] < 0]):
                raise ValueError(f"weights must be non-negative, but is negative for {listing(low)}.")
            require_non_negative(given_values(weights), "weights")

    def _freeze_bounds(self) -> None:
        for name in ("lower", "upper"):
            if getattr(self, name) is not None:
                self._set(name, frozen_per_feature(getattr(self, name), name, finite=False))

    def _scaled_weights(self, weights: Any, units: Units) -> Floats:
        factors = units.penalty_factors(self.standardize)
        return factors if weights is None else factors * units.per_feature(weights, 1.0, "weights")

    def __getstate__(self) -> dict[str, Any]:
        return with_portable_constraints(self.__dict__)

    def __eq__(self, other: object) -> bool:
        same = (np.array_equal(value, vars(other)[name]) for name, value in vars(self).items())
        return type(other) is type(self) and all(same)

    def __hash__(self) -> int:
        return hash((type(self), self.fit_intercept, self.standardize, getattr(self, "lam", None)))

    def __repr__(self) -> str:
        def text(value: Any) -> str:
            if isinstance(value, np.ndarray | dict):
                return f"<{len(value)} values>"
            return (
                "<function>" if callable(value) else f"{value:.6g}" if type(value) is float else repr(value)
            )

        ordered = sorted(fields(self), key=lambda field: field.name in Model.__dataclass_fields__)
        values: dict[str, Any] = {field.name: (getattr(self, field.name), field.default) for field in ordered}
        changed = {name: value for name, (value, usual) in values.items() if not np.array_equal(value, usual)}
        return f"{type(self).__name__}({', '.join(f'{name}={text(v)}' for name, v in changed.items())})"


@dataclass(frozen=True, repr=False, eq=False)
class PenalisedModel(Model):
    """A model with a level `lam`, which a path varies, and feature weights."""

    lam: float | None = None
    _: KW_ONLY
    weights: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze_weights()
        if self.lam is not None:
            self._set("lam", as_number(self.lam, "lam"))

    def with_lam(self, lam: float) -> Self:
        """The same model at another level, which must be valid."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, lam=lam)
        return other

    def _level(self, units: Units, unit: float) -> float:
        if self.lam is None:
            name = type(self).__name__
            raise ValueError(f"lam is missing: write {name}(lam=...), or let hd.cross_validate choose it.")
        return self.lam * (units.response / unit)


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be an hdcvx model such as hd.Lasso(lam=0.1), not {type(model).__name__}."
        )


def scaled_bounds(lower: Any, upper: Any, units: Units) -> tuple[Floats, Floats]:
    """Bounds on x, from bounds on θ that leave some room."""
    least, most = units.per_feature(lower, -np.inf, "lower"), units.per_feature(upper, np.inf, "upper")
    if (crossed := np.flatnonzero((least > most) | (least == np.inf) | (most == -np.inf))).size:
        features = listing(labels(units.names, crossed))
        raise InfeasibleError(f"infeasible: no value lies between lower and upper for {features}.", crossed)
    return units.from_user(least), units.from_user(most)
