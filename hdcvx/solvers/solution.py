"""What every solver takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hdcvx.base.arrays import Floats
from hdcvx.base.conic import SolverReport
from hdcvx.base.deadline import Deadline
from hdcvx.certificates.gap import PrimalDual
from hdcvx.certificates.segment import PathSegment


@dataclass(frozen=True, slots=True)
class Settings:
    """How to solve.

    Attributes:
        solver: `"auto"`, `"native"`, or CVXPY's name of a solver.
        start: A point to start from, in the solvers' units.
        options: Passed to a CVXPY solver.
        full: Whether a CVXPY solver gets the whole program at once, in place of a working set.
        rounds: The most times that a working set may be solved and checked, for one level.
        in_bulk: Whether one solution may stand for several levels, by carrying a `segment`.
        needs_minimiser: Whether the infimum must be attained. If not, a point with a closed gap serves.
    """

    solver: str = "auto"
    tol: float = 1e-8
    deadline: Deadline = field(default_factory=Deadline)
    start: Floats | None = None
    options: Mapping[str, Any] | None = None
    full: bool = False
    in_bulk: bool = False
    rounds: int = 200
    needs_minimiser: bool = True

    @property
    def is_native(self) -> bool:
        return self.solver in ("auto", "native")


@dataclass(frozen=True, slots=True)
class Solution:
    """The best point that a solver found, in the solvers' units.

    Attributes:
        pair: The point and what the data prove about it.
        solver: The solver that found it.
        report: What a CVXPY solver said.
        tree_bound: A lower bound that a tree search reported, which cannot be checked from a dual point.
        runner_up: The second best subset and its objective, as (features, objective).
        notes: Sentences for the fit's summary.
        segment: Under `in_bulk`, all the levels since the last solution, of which this is the last.
    """

    pair: PrimalDual
    solver: str = "native"
    report: SolverReport | None = None
    tree_bound: float | None = None
    runner_up: tuple[Any, float] | None = None
    notes: tuple[str, ...] = ()
    segment: PathSegment | None = None

    @property
    def with_tree_bound(self) -> PrimalDual:
        """The pair, with its bound raised to what a tree search reported."""
        return self.pair if self.tree_bound is None else self.pair.raised_to(self.tree_bound)

    @property
    def level_count(self) -> int:
        """How many levels of a path it stands for."""
        return 1 if self.segment is None else self.segment.objectives.size
