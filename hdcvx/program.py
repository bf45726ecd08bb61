"""A model and its data, in the solvers' units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.conic import NamedConstraints
from hdcvx.base.limits import require_dense
from hdcvx.constraints.constraint_set import ConstraintSet
from hdcvx.data.design import Design, ExplicitDesign
from hdcvx.losses.radial import RadialLoss
from hdcvx.losses.scaled import ScaledLoss
from hdcvx.penalties.penalty import Penalty, Regulariser


@dataclass(frozen=True, slots=True)
class Problem:
    """Minimise loss(Ax) + penalty(x) under the constraints, for the design A.

    Its dual is to maximise −loss*(−u) − penalty*(A'u − v) − σ(v), where the constraints' multipliers give
    their force v, and a bound σ(v) on the support function of the feasible set.

    Attributes:
        correlation: A' times the target, which is the residual at x = 0.
    """

    design: Design
    correlation: Floats
    loss: ScaledLoss
    penalty: Regulariser
    constraints: ConstraintSet | None = None

    @property
    def target(self) -> Floats:
        return self.loss.target

    @property
    def radial_loss(self) -> RadialLoss:
        """The loss, for code that runs only if it `is_radial`."""
        return cast(RadialLoss, self.loss)

    @property
    def constraint_set(self) -> ConstraintSet:
        """The constraints, for code that runs only if there are some."""
        return cast(ConstraintSet, self.constraints)

    def residual(self, x: Floats) -> Floats:
        return self.loss.residual(self.design.product(x))

    def columns(self, features: Indices) -> Floats:
        shape = self.target.size, features.size
        require_dense(shape, "the support", "Use a smaller support, or rely on the duality gap.")
        return self.design.columns(features) if features.size else np.empty(shape)


@dataclass(frozen=True, slots=True)
class Program(Problem):
    """A convex problem."""

    penalty: Penalty

    def at(self, level: float, loss: ScaledLoss | None = None) -> "Program":
        """The same program at another level of the penalty, and perhaps with another loss."""
        return Program(
            self.design, self.correlation, loss or self.loss, self.penalty.at(level), self.constraints
        )

    def restrict(self, features: Indices, columns: Floats | None = None) -> "Program":
        """The program on some of its features, whose columns the caller may have at hand."""
        design = ExplicitDesign(self.columns(features) if columns is None else columns)
        constraints = self.constraints and self.constraints.restrict(features)
        return Program(
            design, self.target @ design.matrix, self.loss, self.penalty.restrict(features), constraints
        )


class Levels(Sequence[Program]):
    """One program at several levels of its penalty, each made only when it is asked for."""

    def __init__(self, program: Program, values: Floats) -> None:
        self._program, self.values = program, values

    def __len__(self) -> int:
        return self.values.size

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return Levels(self._program, self.values[position])
        return self._program.at(float(self.values[position]))


def levels_of(programs: Sequence[Program]) -> Floats:
    if isinstance(programs, Levels):
        return programs.values
    return np.array([program.penalty.level for program in programs])


def cvxpy_problem(
    loss: tuple[Any, NamedConstraints], penalty: tuple[Any, NamedConstraints], extra: Sequence[Any] = ()
) -> tuple[Any, NamedConstraints]:
    """The CVXPY problem of a loss, a penalty and further constraints, and all its constraints by name."""
    import cvxpy as cp

    constraints = loss[1] | penalty[1] | {f"constraint_{i}": one for i, one in enumerate(extra)}
    return cp.Problem(cp.Minimize(loss[0] + penalty[0]), list(constraints.values())), constraints
