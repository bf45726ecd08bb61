"""The user's constraints, as a set of points in the solvers' units."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices, Mask
from hdcvx.base.conic import LOCK, run
from hdcvx.data.units import Units

if TYPE_CHECKING:  # these import SciPy's sparse matrices, which a fit without constraints does not need
    from hdcvx.constraints.bounds import Bounds
    from hdcvx.constraints.form import ConicForm, Multipliers
    from hdcvx.constraints.reading import Reading

_BALANCED = 256 * EPS  # of the largest multiplier: H'z is zero to rounding
_NEARLY_BALANCED = 1e-7
_NEARLY_FEASIBLE = 1e-9


class ConstraintSet:
    """Wraps a function from the coefficient expression, in the user's units, to CVXPY constraints."""

    def __init__(self, function: Any, units: Units, box: tuple[Floats, Floats] | None = None) -> None:
        """A `box` holds the model's own bounds, which follow the user's constraints and report nothing."""
        self.function, self.units, self._box = function, units, box
        self._features: Indices | None = None

    @cached_property
    def _reading(self) -> "Reading":
        from hdcvx.constraints.reading import Reading

        return Reading(self._all_constraints, self.units.response * self.units.factors)

    def _all_constraints(self, coef: Any) -> list[Any]:
        from hdcvx.constraints.reading import checked_constraints

        own = [] if self.function is None else checked_constraints(self.function, coef)
        return own if self._box is None else [*own, coef >= self._box[0], coef <= self._box[1]]

    @cached_property
    def form(self) -> "ConicForm":
        return self._reading.form if self._features is None else self._reading.form.restrict(self._features)

    @cached_property
    def bounds(self) -> "Bounds":
        from hdcvx.constraints.bounds import Bounds

        return Bounds.of(self.form)

    def restrict(self, features: Indices) -> "ConstraintSet":
        """The constraints on these features, with the others at zero. Multipliers keep their meaning."""
        other = ConstraintSet(self.function, self.units, self._box)
        other._reading = self._reading
        other._features = features if self._features is None else self._features[features]
        return other

    def apply(self, x: Any) -> list[Any]:
        """The constraints on a CVXPY expression of all the features, in the solvers' units."""
        import cvxpy as cp

        return self._all_constraints(cp.multiply(self.units.response * self.units.factors, x))

    def support(self, multipliers: "Multipliers") -> tuple[Floats, float]:
        """A force v and a value with v'x ≤ value for every feasible x, verified from the multipliers."""
        form = self.form
        z = form.cones.into_dual(multipliers.z)
        terms, imbalance = form.offset * z, self._imbalance(z)
        value = float(terms.sum() + 4 * EPS * np.abs(terms).sum())
        if imbalance.max(initial=0.0) > _NEARLY_BALANCED * np.abs(z).max():
            value = np.inf
        return form.force(z), value + float(imbalance @ (1 + 2 * np.abs(multipliers.auxiliary)))

    def _imbalance(self, z: Floats) -> Floats:
        """|H'z|, wherever that is more than rounding."""
        if not self.form.auxiliary.shape[1]:
            return np.empty(0)
        imbalance = np.abs(z @ self.form.auxiliary)
        return imbalance * (imbalance > _BALANCED * np.abs(z).max())

    def absorb(self, multipliers: "Multipliers", x: Floats, excess: Floats, among: Mask) -> "Multipliers":
        """Let the bounds on which some features sit take up their excess correlation, where they can."""
        bounds = self.bounds
        if not bounds.is_bound.any():
            return multipliers
        at_lower, at_upper = among & (x == bounds.lower.limits), among & (x == bounds.upper.limits)
        z = bounds.absorb(self.form.cones.into_dual(multipliers.z), at_lower, at_upper, excess)
        return type(multipliers)(z, multipliers.auxiliary)

    def violation(self, x: Floats, multipliers: "Multipliers | None" = None) -> tuple[float, float]:
        """How far x is from feasible: free of units, and in the user's units."""
        reading = self._reading
        if self._features is not None:
            x, part = np.zeros(self.units.factors.size), x
            x[self._features] = part
        t = np.zeros(reading.form.auxiliary.shape[1]) if multipliers is None else multipliers.auxiliary
        if t.size and not reading.has_own_variables:
            scaled, plain = reading.violation(x)
        else:
            scaled, plain = reading.violation_at(x, t)
            if t.size and scaled > _NEARLY_FEASIBLE:
                scaled, plain = min((scaled, plain), reading.violation_at(x, self._best_auxiliary(x)))
        return scaled, plain

    def _best_auxiliary(self, x: Floats) -> Floats:
        """The values of the user's own variables that bring x nearest to feasible."""
        import cvxpy as cp

        tight = dict.fromkeys(("tol_feas", "tol_gap_abs", "tol_gap_rel"), 1e-12)
        with LOCK:
            statement = self._reading.form.cvxpy(x, elastic=True)
            problem = cp.Problem(cp.Minimize(statement.distance), statement.constraints)
            run(problem, "CLARABEL", defaults=tight)  # any t gives a valid, if pessimistic, violation
        return statement.multipliers().auxiliary

    def report(self, multipliers: "Multipliers | None", factor: float) -> tuple[Any, ...]:
        """One multiplier for each of the user's constraints, for an objective `factor` times ours.

        Each is None where the bound has used none.
        """
        z = (multipliers or self.form.no_multipliers()).z
        found = self._reading.multipliers(factor * self.form.cones.into_dual(z))[: -2 if self._box else None]
        return (None,) * len(found) if multipliers is None else found

    def per_coefficient(self, force: Floats) -> Floats:
        """The force on θ that equals this force on x."""
        factors = self.units.factors if self._features is None else self.units.factors[self._features]
        return force / factors / self.units.response

    def notes(self, multipliers: "Multipliers | None") -> tuple[str, ...]:
        """Sentences for the certificate: what was verified from the data, and what was not."""
        if multipliers is None:
            return ("The constraints were checked at these coefficients. The dual bound does not use them.",)
        imbalance = self._imbalance(self.form.cones.into_dual(multipliers.z))
        if imbalance.any():
            return (
                "The constraints were checked at these coefficients, and their multipliers lie in the dual "
                f"cones. These balance the auxiliary variables only to {imbalance.max():.1g}, so the bound "
                "assumes that at the optimum those are of about the size found.",
            )
        return ("The constraints and their multipliers, which enter the bound, were verified from the data.",)
