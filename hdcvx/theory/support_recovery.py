"""When the Lasso finds the true support: the deterministic theorem and its sub-Gaussian corollary."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Names
from hdcvx.base.display import Displayed, Summary, labels, listing
from hdcvx.certificates.verdict import Verdict
from hdcvx.data.arguments import as_choice, as_number, as_share
from hdcvx.data.inputs import as_vector
from hdcvx.models.lasso import Lasso
from hdcvx.recovery.conditions.basis import Basis
from hdcvx.recovery.conditions.overview import centred
from hdcvx.recovery.conditions.rounding import column_norms, rounding
from hdcvx.recovery.conditions.support import eigenvalue_check, incoherence_check
from hdcvx.theory.assumptions import (
    TIE,
    Assumption,
    Bound,
    Standing,
    described,
    dominates_noise,
    sub_gaussian,
)
from hdcvx.theory.reduction import Reduced, reduced
from hdcvx.theory.tuning import RULES, maximum_bound, recovery_level


@dataclass(frozen=True, repr=False, eq=False)
class Recovery(Displayed):
    """What the recovery theorem promises. Its conditions are only sufficient, so no conclusion "fails".

    Attributes:
        model: The Lasso that it speaks of. None if `lam` was left open and no `lam` has the guarantee.
        lam_threshold: The least `lam` that has the guarantee, or infinity.
        alpha: An upper bound on the mutual incoherence.
        c_min: A lower bound on the lower eigenvalue.
        linf: The bound B on the largest error of a coefficient, with the assumptions of all conclusions.
        beta_min: The further assumption that every true coefficient exceeds B in size.
        certain: The features known to exceed B, which are selected with the right sign.
        names: The feature names, if there are any.
    """

    model: Lasso | None
    lam_threshold: float
    alpha: float
    c_min: float
    linf: Bound
    beta_min: Assumption
    certain: Indices
    names: Names

    @property
    def probability(self) -> float:
        """The probability that all the conclusions are true together."""
        return self.linf.probability

    @property
    def assumptions(self) -> tuple[Assumption, ...]:
        return (*self.linf.assumptions, self.beta_min)

    @property
    def unique(self) -> Verdict:
        """Whether the Lasso is promised one solution only."""
        return Verdict.HOLDS if self.linf else Verdict.UNKNOWN

    @property
    def no_false_inclusion(self) -> Verdict:
        """Whether it is promised to select nothing outside the true support."""
        return self.unique

    @property
    def no_false_exclusion(self) -> Verdict:
        """Whether it is promised to select all of the true support, with the right signs."""
        return self.unique if self.beta_min.status is Standing.CHECKED else Verdict.UNKNOWN

    @property
    def margin(self) -> float:
        """The promised lower bound on the witness's margin, (1 − α)/2, or minus infinity."""
        return (1 - self.alpha) / 2 - TIE if self.linf else -math.inf

    def _summary(self) -> Summary:
        facts = {
            "lam": None if self.model is None else self.model.lam,
            "lam threshold": self.lam_threshold,
            "probability": self.probability if self.linf else None,
            "unique solution": self.unique,
            "no false inclusion": self.no_false_inclusion,
            "largest error, B": self.linf.shown,
            "no false exclusion": self.no_false_exclusion,
            "surely selected": listing(labels(self.names, self.certain)),
        }
        return Summary("Recovery theorem", facts, list(described(self.assumptions)))


def recovery_theorem(
    X: Any, true_coef: Any, noise: Any, *, lam: float | None = None, fit_intercept: bool = True
) -> Recovery:
    """Apply the deterministic recovery theorem to y = Xθ* + ε, where θ* and ε are both known.

    If c_min > 0, α < 1 and lam ≥ 2‖X_{S^c}'Πε/n‖_∞/(1 − α), with Π the projection away from the
    support's columns, then the solution is unique, its support lies in the true one, and no coefficient
    is off by more than B = ‖G_SS⁻¹X_S'ε/n‖_∞ + lam·‖G_SS⁻¹‖_∞.

    Args:
        X: The design.
        true_coef: θ*.
        noise: ε.
        lam: The level, by default the threshold.
        fit_intercept: Whether the Lasso has an intercept.
    """
    design = reduced(X, fit_intercept)
    n, d = design.X.shape
    sizes, noise = np.abs(as_vector(true_coef, "true_coef", d)), as_vector(noise, "noise", n)
    if not sizes.any():
        raise ValueError("true_coef is zero, but the theorem needs a support of at least one feature.")
    premises = _Premises(design, np.flatnonzero(sizes))
    threshold = noise_error = math.inf
    if (basis := premises.basis) is not None:
        noise = centred(noise[:, None])[:, 0] if fit_intercept else noise
        coordinates = noise @ basis.vectors
        slack = (4 * basis.drift + rounding(n)) * float(column_norms(noise[:, None])[0])
        products = np.abs((noise - basis.vectors @ coordinates) @ design.X) + slack * column_norms(design.X)
        threshold = 2 * float(products[sizes == 0].max(initial=0.0)) / n / (1 - premises.alpha)
        noise_error = float((np.abs(basis.transform @ coordinates) + slack * premises.row_norms).max())
    if lam is None and threshold == 0:
        raise ValueError(
            "lam is needed: without noise off the support, every positive lam meets the threshold."
        )
    formula = "‖G_SS⁻¹X_S'ε/n‖_∞ + lam·‖G_SS⁻¹‖_∞"
    return premises.conclude(lam, threshold, noise_error, formula, 1.0, (), sizes, fit_intercept)


def recovery_corollary(
    X: Any,
    support: Any,
    sigma: float,
    *,
    delta: float = 0.05,
    beta_min: float | None = None,
    lam: float | None = None,
    rule: str = "sharp",
    fit_intercept: bool = True,
) -> Recovery:
    """Apply the recovery theorem to sub-Gaussian noise, where it holds with probability 1 − δ.

    The threshold on `lam` is that of `recovery_rule`. In B, the noise's term becomes
    σ·√(2·log(4k/δ)·max_j (G_SS⁻¹)_jj/n) for `"sharp"`, and (σ/√c_min)·(√(2·log k/n) + √(2·log(4/δ)/n))
    for `"textbook"`.

    Args:
        X: The design.
        support: The true support. One taken from a fit to the same data does not carry the probability.
        sigma: The noise's sub-Gaussian parameter.
        delta: The probability of failure.
        beta_min: A lower bound on the size of the true non-zero coefficients, if you have one.
        lam: The level, by default the threshold.
        rule: `"sharp"` or `"textbook"`.
        fit_intercept: Whether the Lasso has an intercept.
    """
    sigma, delta = as_number(sigma, "sigma", positive=True), as_share(delta, "delta")
    rule, design = as_choice(rule, "rule", RULES), reduced(X, fit_intercept)
    (n, d), inside = design.X.shape, design.positions(support)
    premises = _Premises(design, inside)
    threshold = noise_error = math.inf
    if premises.basis is not None:
        threshold = recovery_level(design.extent, sigma, premises.alpha, d - inside.size, delta, rule)
        noise_error = sigma * premises.noise_gain(rule) * maximum_bound(inside.size, n, delta, rule)
    given = [sub_gaussian(sigma), Assumption("this is the support of θ*, named without looking at the noise")]
    sizes = None
    if beta_min is not None:
        sizes = np.zeros(d)
        sizes[inside] = as_number(beta_min, "beta_min", positive=True)
        given.append(Assumption(f"every |θ*_j| on the support is at least {beta_min:.4g}"))
    formula = "the noise's term + lam·‖G_SS⁻¹‖_∞"
    return premises.conclude(
        lam, threshold, noise_error, formula, 1 - delta, tuple(given), sizes, fit_intercept
    )


class _Premises:
    """The two design conditions. `basis` is None unless both are proved."""

    def __init__(self, design: Reduced, support: Indices) -> None:
        self.design, self.support = design, support
        self.eigenvalue = eigenvalue_check(design.X, support)
        self.incoherence = incoherence_check(design.X, design.names, support)
        self.alpha = self.incoherence.upper
        self.basis = Basis.of(design.X[:, support]) if self.alpha < 1 else None
        if self.basis is not None:
            # G_SS⁻¹ = n·T(Q'Q)⁻¹T' for the basis's transform T, and Q'Q is within its skew of I.
            self.row_norms = column_norms(self.basis.transform.T) / math.sqrt(1 - self.basis.skew)

    def noise_gain(self, rule: str) -> float:
        """√max_j (G_SS⁻¹)_jj, or the textbook's larger 1/√c_min."""
        assert self.basis is not None
        spectral = float(np.linalg.norm(self.basis.transform, 2)) / math.sqrt(1 - self.basis.skew)
        return math.sqrt(len(self.design.X)) * (float(self.row_norms.max()) if rule == "sharp" else spectral)

    def shrinkage(self, lam: float) -> float:
        """lam·‖G_SS⁻¹‖_∞."""
        assert self.basis is not None
        root = math.sqrt(lam * len(self.design.X))
        factor, lengths = root * self.basis.transform, root * self.row_norms
        error = (self.basis.skew + rounding(self.support.size)) * lengths * lengths.sum()
        return float((np.abs(factor @ factor.T).sum(axis=1) + error).max())

    def conclude(
        self,
        lam: float | None,
        threshold: float,
        noise_error: float,
        formula: str,
        probability: float,
        given: tuple[Assumption, ...],
        sizes: Floats | None,
        fit_intercept: bool,
    ) -> Recovery:
        level = threshold if lam is None else as_number(lam, "lam", positive=True)
        assumptions = [
            *given,
            Assumption.of(f"c_min > 0 (it is {self.eigenvalue.lower:.4g})", self.eigenvalue),
            Assumption.of(f"α < 1 (it is {self.alpha:.4g})", self.incoherence),
        ]
        value = math.inf
        if self.basis is not None:
            assumptions.append(dominates_noise(level, threshold))
            value = noise_error + self.shrinkage(level)
        linf = Bound("‖θ̂ − θ*‖_∞", value, probability, formula, tuple(assumptions))
        beta_min, certain = (
            Assumption("beta-min, min |θ*_j| > B, which only no false exclusion needs"),
            NO_INDICES,
        )
        if linf and sizes is not None:
            certain = np.flatnonzero(sizes > linf.value)
            is_met = certain.size == self.support.size
            if is_met or probability == 1:  # otherwise the sizes are only lower bounds, which refute nothing
                beta_min = Assumption.tested(beta_min.statement, is_met)
        model = Lasso(level, fit_intercept=fit_intercept) if math.isfinite(level) else None
        return Recovery(
            model, threshold, self.alpha, self.eigenvalue.lower, linf, beta_min, certain, self.design.names
        )
