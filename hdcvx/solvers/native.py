"""The native route for convex programs without general constraints."""

from collections.abc import Iterator, Sequence

from hdcvx.models.losses import Squared
from hdcvx.models.program import Program
from hdcvx.penalties.elastic_box import ElasticBox
from hdcvx.penalties.l1 import L1
from hdcvx.solvers.continuation import follow_path
from hdcvx.solvers.separable.active_set import ActiveSet, CoarseActiveSet
from hdcvx.solvers.separable.descent import LEAST_TALL, SparseDescent, TallDescent
from hdcvx.solvers.solution import Settings, Solution
from hdcvx.solvers.working_set import Subsolver, WorkingSet

_MANY_SAMPLES = 2000


def solve_natively(programs: Sequence[Program], settings: Settings) -> Iterator[Solution]:
    """Solve programs that differ only in level, from the largest level down."""
    first = programs[0]
    if first.design.storage == "operator":
        from hdcvx.solvers.products import solve_by_products

        yield from solve_by_products(programs, settings)
        return
    path = WorkingSet(first, subsolver_for(first, len(programs)), settings)
    yield from follow_path(programs, path, settings)


def subsolver_for(program: Program, levels: int = 1) -> Subsolver:
    if not isinstance(program.penalty, L1):
        from hdcvx.solvers.clusters import ClusterSolver

        return ClusterSolver(program.target.size)
    n, d = program.design.shape
    if program.design.storage == "sparse":
        fill = program.design.fill  # type: ignore[attr-defined]
        return SparseDescent(fill) if 4 * fill < n else ActiveSet()
    if isinstance(program.penalty, ElasticBox) and program.penalty.ridge.all() and d > n:
        from hdcvx.solvers.separable.wide_ridge import WideRidge

        return WideRidge()
    # A path, or a walk along one, has many levels over which to spread the cost of a Gram matrix.
    if levels == 1 and isinstance(program.loss, Squared) and n >= _MANY_SAMPLES:
        return TallDescent(program.design) if min(n // 4, d) > LEAST_TALL else CoarseActiveSet()
    return ActiveSet()
