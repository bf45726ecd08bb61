"""The ordered table of subsolvers. Each entry gives None unless it accepts the program.

Entries import their solver only once it is chosen, so that a Lasso loads no other's libraries.
"""

from collections.abc import Callable, Sequence

from hdcvx.program import Program
from hdcvx.solvers.quadratic.separable.active_set import ActiveSet, CoarseActiveSet
from hdcvx.solvers.quadratic.separable.descent import LEAST_TALL, SparseDescent, TallDescent
from hdcvx.solvers.restricted_conic import RestrictedConic
from hdcvx.solvers.solution import Settings
from hdcvx.solvers.subsolver import Subsolver

Entry = Callable[[Program, int], Subsolver | None]
_MANY_SAMPLES = 2000


def _proximal_newton(program: Program, levels: int) -> Subsolver | None:
    if program.loss.is_radial or not program.loss.is_smooth:
        return None
    from hdcvx.solvers.proximal_newton import ProximalNewton

    if program.constraints is None:
        return _on_any_block(program) and ProximalNewton(lambda: _on_any_block(program))
    inner = _augmented(program)  # one for all steps, since it keeps its multipliers
    return inner and ProximalNewton(lambda: inner)


def _method_of_multipliers(program: Program, levels: int) -> Subsolver | None:
    return _augmented(program) if program.loss.is_radial and program.constraints is not None else None


def _least_squares(program: Program, levels: int) -> Subsolver | None:
    """The other radial losses come here through the homotopy."""
    if not program.loss.is_radial or program.constraints is not None:
        return None
    (n, d), penalty = program.design.shape, program.penalty
    if penalty.is_separable and program.design.storage == "sparse":
        return SparseDescent(program.design.fill) if 4 * program.design.fill < n else ActiveSet()
    if penalty.is_separable and penalty.has_ridge and d > n:
        from hdcvx.solvers.quadratic.separable.wide_ridge import WideRidge

        return WideRidge()
    # A path, or a homotopy, has many levels over which to spread the cost of a Gram matrix.
    if penalty.is_separable and levels == 1 and program.loss.is_quadratic and n >= _MANY_SAMPLES:
        return TallDescent(program.design) if min(n // 4, d) > LEAST_TALL else CoarseActiveSet()
    return _on_any_block(program)


NATIVE: Sequence[Entry] = _proximal_newton, _method_of_multipliers, _least_squares


def subsolver_for(program: Program, levels: int, settings: Settings) -> Subsolver:
    """The first native subsolver that accepts the program, and otherwise a CVXPY solver."""
    wants_cvxpy = program.constraints is not None and (settings.full or settings.options)
    for entry in NATIVE if settings.is_native and not wants_cvxpy else ():
        if subsolver := entry(program, levels):
            return subsolver
    return RestrictedConic(program, settings)


def _on_any_block(program: Program, has_bounds: bool = False) -> Subsolver | None:
    """A least-squares subsolver that takes any columns, also those that an outer method has made up."""
    penalty = program.penalty
    if penalty.is_separable:
        return ActiveSet()
    if penalty.sequence is not None and not (penalty.has_bounds or has_bounds):
        from hdcvx.solvers.quadratic.clusters import ClusterSolver

        return ClusterSolver(program.target.size)
    from hdcvx.solvers.quadratic.dual_newton import DualNewton

    return DualNewton() if penalty.has_faces else None


def _augmented(program: Program) -> Subsolver | None:
    from hdcvx.solvers.constrained.augmented import Augmented
    from hdcvx.solvers.constrained.simple_form import SimpleForm

    simple = SimpleForm.of(program.constraint_set, program.penalty.takes_bounds)
    if simple is None or not program.penalty.has_faces:
        return None
    return Augmented(program, simple, lambda: _on_any_block(program, simple.has_bounds))
