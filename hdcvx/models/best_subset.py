"""Best subset."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from hdcvx.base.conic import NamedConstraints
from hdcvx.base.display import labels, listing
from hdcvx.base.errors import InfeasibleError
from hdcvx.data.arguments import as_count, as_number
from hdcvx.data.dataset import Dataset
from hdcvx.data.features import feature_indices, frozen_features
from hdcvx.data.units import Units
from hdcvx.losses.scaled import ScaledLoss
from hdcvx.models.model import Model, scaled_bounds
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.subset.big_m import valid_big_m
from hdcvx.subset.cardinality import Cardinality, SubsetProgram

_MOST_SUBSETS = 200_000  # to search for a big-M, which an exported program cannot do without
# A solver takes a binary of 1e-6 for 0, so this M lets an unused feature fit a thousandth of y.
_LARGEST_BIG_M = 1e3
_SMALLEST_COEF = 1e-4  # it takes a coefficient of 1e-6 for 0 too, in the user's units


@dataclass(frozen=True, repr=False, eq=False)
class BestSubset(Model):
    """Minimise ‖y − b − Xθ‖²/(2n) + ridge·‖θ‖²/2 with at most k non-zeros, and lower ≤ θ ≤ upper.

    As a mixed-integer program, binary z has Σz ≤ k, and zⱼ = 0 forces θⱼ = 0. There is no strong duality:
    any u gives the bound u'y − n‖u‖²/2 − (the k largest (Xⱼ'u)²)/(2·ridge), and a tree search does the rest.

    Attributes:
        k: The most features to use, besides those in `include`.
        ridge: The weight of the quadratic term, which also applies to included features. With d ≥ n it is
            what makes a proof affordable.
        include: Features that are always in the model, by position, by name or as a mask.
        lower: Lower bounds on the coefficients. A feature whose bounds exclude zero is one of the k.
        upper: Upper bounds on the coefficients.
    """

    k: int | None = None
    _: KW_ONLY
    ridge: float = 0.0
    include: Any = None
    lower: Any = None
    upper: Any = None

    default_time_limit: ClassVar[float | None] = 60.0
    is_convex: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k is not None:
            self._set("k", as_count(self.k, "k"))
        self._set("ridge", as_number(self.ridge, "ridge"))
        self._freeze_bounds()
        if self.include is not None:
            self._set("include", frozen_features(self.include, "include"))

    def formulate(self, data: Dataset, loss: ScaledLoss) -> SubsetProgram:
        # The searches take the design's norms for the Gram diagonal.
        design, units = data.measured().design, data.units
        return SubsetProgram(design, data.correlation, loss, self.penalty(units), self._constraint_set(units))

    def solutions(self, programs: Sequence[SubsetProgram], settings: Settings) -> Iterator[Solution]:
        from hdcvx.subset.route import solve_sizes

        return (solution for solution, _ in solve_sizes(programs, settings))

    def penalty(self, units: Units, unit: float = 1.0) -> Cardinality:
        if self.k is None:
            raise ValueError("k is missing: write BestSubset(k=...), or compare sizes with hd.path.")
        d = units.factors.size
        included = np.zeros(d, dtype=bool)
        if self.include is not None:
            included[feature_indices(self.include, units.names, d, "include")] = True
        ridge = self.ridge * units.penalty_factors(self.standardize) ** 2
        penalty = Cardinality(self.k, included, ridge, *scaled_bounds(self.lower, self.upper, units))
        if penalty.places < 0:
            needed = np.flatnonzero(penalty.needed)
            raise InfeasibleError(
                f"infeasible: lower and upper exclude zero for {needed.size} features, but k is {self.k}: "
                f"{listing(labels(units.names, needed))}. Raise k, or let those bounds hold zero.",
                needed,
            )
        return penalty

    def cvxpy_penalty(self, data: Dataset, program: SubsetProgram, coef: Any) -> tuple[Any, NamedConstraints]:
        """The big-M comes from the point nearest zero, so it is valid while that point is feasible."""
        origin = program.penalty.project(np.zeros(coef.size))
        allowed = program.constraints is None or program.constraints.violation(origin)[0] == 0
        own, big_m = program.penalty, valid_big_m(program, origin if allowed else None, _MOST_SUBSETS)
        reach = np.minimum(big_m, np.maximum(-own.lower, own.upper))
        limited, to_user = own.optional & (own.places < own.optional.sum()), data.units.to_user
        if (tiny := np.flatnonzero(limited & (to_user(np.ones(coef.size)) < _SMALLEST_COEF))).size:
            raise ValueError(
                f"in these units the coefficients of {listing(labels(data.units.names, tiny))} are so small "
                "that a solver could take them for zero, and use more than k. Scale those columns down or y "
                "up, or use hd.solve."
            )
        if (loose := np.flatnonzero(limited & (reach > _LARGEST_BIG_M))).size:
            raise ValueError(
                "this BestSubset has no CVXPY form that a solver can be trusted with: no small enough bound "
                f"is proved on the coefficients of {listing(labels(data.units.names, loose))}, so a solver's "
                "tolerances would let it use more than k. Give lower and upper near the coefficients' "
                "size, or use hd.solve, which needs no bound and also takes solver='SCIP'."
            )
        return self.penalty(data.units.unscaled()).cvxpy(coef, to_user(big_m))
