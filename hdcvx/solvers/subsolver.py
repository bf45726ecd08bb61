"""What the working set asks of a solver."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hdcvx.base.arrays import Floats
from hdcvx.base.conic import SolverReport
from hdcvx.base.deadline import Deadline
from hdcvx.data.block import Block
from hdcvx.program import Program


@dataclass(frozen=True, slots=True)
class Step:
    """A subsolver's answers, one row a level, which may stop short. Nothing is proved about them.

    Attributes:
        values: The coefficients, by slot.
        fitted: The columns times those.
        multipliers: Those of the constraints, at the one level, or None without constraints.
        failed: Whether the subsolver could not solve its program, so that more columns will not help.
    """

    values: Floats
    fitted: Floats
    duals: Floats
    multipliers: Any = None
    failed: bool = False

    @classmethod
    def least_squares(cls, program: Program, block: Block, values: Floats, multipliers: Any = None) -> "Step":
        fitted = block.product(values)
        return cls(values, fitted, program.target - fitted, multipliers)


class Subsolver(ABC):
    """Solves programs that differ only in level, on the columns of a block.

    Attributes:
        name: The solver that a fit names.
        report: What a CVXPY solver last said.
        resumes: Whether it continues from the point given, so that a second call can improve on the first.
        batches: Whether it takes several levels in one call.
        accuracy: The error in its correlations, as a share of the largest, if its answers need a polish.
        may_fail: Whether a CVXPY solver is worth trying where this one leaves a gap.
    """

    name = "native"
    report: SolverReport | None = None
    resumes = batches = True
    accuracy = 0.0
    may_fail = False

    def growth(self, support: int, size: int) -> int:
        """How many features may join a working set of this size that holds this many non-zeros."""
        return max(64, support)

    @abstractmethod
    def solve(
        self, programs: Sequence[Program], block: Block, x: Floats, correlation: Floats, deadline: Deadline
    ) -> Step | None:
        """`x` and its `correlation` A'u are by slot, and may be overwritten.

        None means that no point was found, as must be so where these columns cannot meet the constraints.
        """
