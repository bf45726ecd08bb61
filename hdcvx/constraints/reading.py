"""From the user's function to a conic form, and from its multipliers back to the user's constraints."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import Floats
from hdcvx.base.conic import LOCK
from hdcvx.constraints.cones import Cones
from hdcvx.constraints.form import row_sizes
from hdcvx.constraints.scaling import equilibrate

_EXAMPLE = "such as lambda theta: [cp.sum(theta) == 0]"


def checked_constraints(function: Callable[[Any], Any], coef: Any) -> list[Any]:
    """What the user's function says about a CVXPY expression, as a list of convex constraints."""
    import cvxpy as cp

    try:
        given = function(coef)
    except Exception as error:
        error.add_note(f"Raised by `constraints`, which was given a CVXPY vector of length {coef.size}.")
        raise
    if isinstance(given, cp.Expression | str) or not isinstance(given, cp.Constraint | Iterable):
        raise TypeError(f"constraints must return CVXPY constraints, {_EXAMPLE}, not {type(given).__name__}.")
    constraints = [given] if isinstance(given, cp.Constraint) else list(given)
    for position, one in enumerate(constraints):
        if not isinstance(one, cp.Constraint):
            raise TypeError(
                f"constraints[{position}] is a {type(one).__name__}, not a CVXPY constraint. Return a flat "
                f"list of comparisons of CVXPY expressions, {_EXAMPLE}."
            )
        if fault := _fault(one):
            with np.printoptions(threshold=8, edgeitems=2):
                raise ValueError(f"constraints[{position}], {str(one)[:200]}, {fault}")
    return constraints


def _fault(constraint: Any) -> str | None:
    import cvxpy as cp

    variables = constraint.variables()
    whole = [one.name() for one in variables if one.attributes["boolean"] or one.attributes["integer"]]
    if whole or isinstance(constraint, cp.FiniteSet):
        return (
            f"needs integer variables ({', '.join(whole) or 'a finite set'}), so it is not convex. "
            "To limit the number of non-zeros, use BestSubset."
        )
    if not constraint.is_dcp():
        return (
            "is not DCP, so CVXPY cannot prove it convex. Write convex <= concave or affine == affine, "
            "with CVXPY's own functions."
        )
    if unset := [one.name() for one in constraint.parameters() if one.value is None]:
        return f"has a parameter without a value: set {unset[0]}.value."
    return None


def _inverse_limit(constraint: Any) -> Floats | float:
    """One over r in a constraint such as norm(θ) <= r, which must hold relative to r."""
    import cvxpy as cp

    if isinstance(constraint, cp.constraints.Inequality):
        left, right = constraint.args
        if right.is_constant() and left.is_nonneg() and np.min(right.value) > 0:
            return 1 / right.value
    return 0.0


def _as_linear(constraint: Any) -> Any:
    """abs(affine) <= limit, or the same with norm_inf, as two-sided rows, which the native solvers take."""
    import cvxpy as cp

    if not isinstance(constraint, cp.constraints.Inequality):
        return constraint
    left, limit = constraint.args
    if not (
        isinstance(left, cp.abs | cp.norm_inf) and limit.is_constant() and left.shape == constraint.shape
    ):
        return constraint
    inner = left.args[0]
    if inner.ndim > 1 or not (inner.is_affine() and inner.is_real()) or left.shape not in ((), inner.shape):
        return constraint
    return cp.hstack([inner, -inner]) <= np.tile(np.broadcast_to(limit.value, inner.shape), 2)


class Reading:
    """The user's constraints, compiled once. θ is `factors` times the solvers' x.

    Attributes:
        form: Their conic form in x.
        has_own_variables: Whether the user declared variables besides θ.
    """

    def __init__(self, function: Callable[[Any], Any], factors: Floats) -> None:
        import cvxpy as cp

        self._factors, d = factors, factors.size
        with LOCK, np.errstate(all="ignore"):
            self._coef = cp.Variable(d, name="theta")
            self._given = function(self._coef)
            self._constraints = list(map(_as_linear, self._given))
            # The objective and the last row say nothing, and keep θ and the matrix from being empty.
            problem = cp.Problem(cp.Minimize(cp.sum(self._coef)), [*self._constraints, cp.Constant(0) <= 1])
            try:
                data, self._chain, self._inverse = problem.get_problem_data(
                    "SCS", canon_backend="SCIPY", ignore_dpp=True
                )
            except ValueError as error:
                raise ValueError(f"constraints could not be compiled: {error}") from error
        self.has_own_variables = len(problem.variables()) > 1
        dims, matrix, offset = data["dims"], sparse.csc_array(data["A"]), data["b"]
        soc, power = np.array(dims.soc, dtype=np.intp), np.array(dims.p3d, dtype=float)
        cones = Cones(dims.zero, dims.nonneg, soc, tuple(dims.psd), dims.exp, power)
        self._variables = matrix.shape[1]
        if start := data["param_prob"].var_id_to_col[self._coef.id]:
            matrix = matrix[:, np.roll(np.arange(self._variables), -start)]
        unlimited = np.isposinf(offset)
        unlimited[: cones.zero] = unlimited[cones.linear :] = False
        offset = np.where(unlimited, 1.0, offset)
        if not (np.isfinite(offset).all() and np.isfinite(matrix.data).all()):
            raise ValueError(
                "constraints hold a NaN or an infinity. Only an inequality's limit may be infinite."
            )
        columns = np.repeat(
            np.pad(factors, (0, self._variables - d), constant_values=1), np.diff(matrix.indptr)
        )
        matrix.data = matrix.data * columns * ~unlimited[matrix.indices]
        self.form, self._row_map, _ = equilibrate(matrix, offset, cones, d)
        self._row_scales = np.abs(self._row_map.diagonal())
        self._scales: tuple[Any, ...] | None = None

    def multipliers(self, z: Floats) -> tuple[Any, ...]:
        """One for each of the user's constraints, as CVXPY's `dual_value` would give it."""
        found = zip(self._given, self._constraints, self._by_constraint(z @ self._row_map), strict=True)
        return tuple(
            value if one is given else np.reshape(value, (-1, *given.shape)).sum(axis=0)
            for given, one, value in found
        )

    def _by_constraint(self, by_row: Floats) -> tuple[Any, ...]:
        solved = {"status_val": 1, "solve_time": 0.0, "setup_time": 0.0, "iter": 0, "pobj": 0.0}
        answer = {"x": np.zeros(self._variables), "y": by_row + 0.0, "info": solved}
        with LOCK:
            duals = self._chain.invert(answer, self._inverse).dual_vars
            for constraint in self._constraints:
                if constraint.id in duals:
                    constraint.save_dual_value(duals[constraint.id])
            return tuple(deepcopy(constraint.dual_value) for constraint in self._constraints)

    def violation_at(self, x: Floats, t: Floats) -> tuple[float, float]:
        """By how much (x, t) misses the conic form: free of units, and in the user's units."""
        return self._violation_of(self.form.cones.shortfall(self.form.slack(x, t)), x, t)

    def _violation_of(self, shortfall: Floats, x: Floats, t: Floats) -> tuple[float, float]:
        """A cone is measured against its entries on the support, since others may dwarf those."""
        if not shortfall.any():
            return 0.0, 0.0
        form, owners, largest = self.form, self.form.cones.owners, float(np.abs(x).max())
        used = np.flatnonzero(x)
        entries, factors = form.features[:, used], self._factors[used]
        # A tiny column inflates a row in the solvers' units, and its huge coefficient in the user's.
        by_coef = row_sizes(entries @ sparse.diags_array(1 / factors)) if used.size else 0.0
        sizes = np.minimum(row_sizes(entries) * largest, by_coef * np.abs(x * self._factors).max())
        sizes = np.maximum(sizes, np.abs(form.offset))
        if t.size:
            sizes[form.auxiliary.indices] = max(largest, 1.0)
        by_cone = np.zeros(owners[-1] + 1)
        np.maximum.at(by_cone, owners, sizes)
        scaled = np.divide(shortfall, by_cone[owners], out=np.zeros(sizes.size), where=shortfall > 0)
        return float(scaled.max()), float((shortfall / self._row_scales).max())

    def violation(self, x: Floats) -> tuple[float, float]:
        """The same from the user's own expressions, which needs no t but allows no variable besides θ."""
        import cvxpy as cp

        if not np.isfinite(coef := x * self._factors).all():
            return np.inf, np.inf
        form, t = self.form, np.zeros(self.form.auxiliary.shape[1])
        shortfall = form.cones.shortfall(form.slack(x, t))
        shortfall[form.auxiliary.indices] = shortfall[form.cones.linear :] = 0.0
        (scaled, plain), largest = self._violation_of(shortfall, x, t), max(float(np.abs(x).max()), 1.0)
        with LOCK, np.errstate(all="ignore"):
            self._scales = self._scales or self._by_constraint(self._row_scales)
            self._coef.save_value(coef)
            for constraint, scale in zip(self._constraints, self._scales, strict=True):
                if isinstance(constraint, cp.constraints.Equality | cp.constraints.Inequality):
                    misses = np.abs(constraint.residual)
                else:
                    misses = np.abs(constraint.violation())
                    scale = np.abs(scale[0] if isinstance(scale, list) else scale).max()
                misses = np.where(np.isnan(misses), np.inf, misses)
                plain = max(plain, float(misses.max(initial=0.0)))
                scale = np.maximum(np.abs(scale) / largest, _inverse_limit(constraint))
                scaled = max(scaled, float(np.max(misses * scale, initial=0.0)))
                # Outside its domain, a function such as inv_pos still returns a number.
                for domain in (one for side in constraint.args for one in side.domain):
                    if outside := float(np.max(domain.violation())):
                        plain, scaled = max(plain, outside), max(scaled, outside / (np.abs(coef).max() or 1))
        return scaled, plain
