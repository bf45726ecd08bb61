"""Prediction and estimation bounds for the Lasso, SLOPE and best subset, on a fixed design."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Indices
from hdcvx.base.deadline import Deadline
from hdcvx.base.display import Displayed, Summary, Table
from hdcvx.certificates.verdict import Check, Verdict
from hdcvx.data.arguments import as_choice, as_deadline, as_number, as_share, as_sparsity
from hdcvx.models.best_subset import BestSubset
from hdcvx.models.lasso import Lasso
from hdcvx.models.slope import Slope
from hdcvx.recovery.conditions.arguments import DEFAULT_SECONDS, portion
from hdcvx.recovery.conditions.cone_constants import ConeSearch, spread_floor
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
from hdcvx.theory.tuning import RULES, least_lasso_level, least_slope_level

MSE, L2, L1 = "‖XΔ‖²/n", "‖Δ‖₂", "‖Δ‖₁"


@dataclass(frozen=True, repr=False, eq=False)
class ErrorBounds(Displayed):
    """Bounds on Δ = θ̂ − θ*, for an exact minimiser θ̂. They hold together, on one event.

    With an intercept or other unpenalised columns, X is what remains once those are projected out, and
    Δ covers the penalised features.

    Attributes:
        model: The estimator.
        mse: The bound on the prediction error ‖XΔ‖²/n.
        l2: The bound on ‖Δ‖₂.
        l1: The bound on ‖Δ‖₁.
        slow_mse: The bound on ‖XΔ‖²/n that needs no design condition, if `signal_norm` was given.
    """

    model: Lasso | Slope | BestSubset
    mse: Bound
    l2: Bound
    l1: Bound
    slow_mse: Bound | None = None

    def mse_at_gap(self, gap: float) -> Bound:
        """The better prediction bound, for an inexact fit with this certified gap: (√MSE + √(2·gap))²."""
        best = self.mse if self.slow_mse is None else min(self.mse, self.slow_mse, key=lambda b: b.value)
        value = (math.sqrt(best.value) + math.sqrt(2 * as_number(gap, "gap"))) ** 2
        return replace(best, value=value, formula=f"(√({best.formula}) + √(2·gap))²")

    @property
    def _bounds(self) -> list[Bound]:
        return [bound for bound in (self.mse, self.slow_mse, self.l2, self.l1) if bound is not None]

    def _table(self) -> Table:
        return {
            "quantity": [bound.quantity for bound in self._bounds],
            "at most": [bound.value for bound in self._bounds],
            "formula": [bound.formula for bound in self._bounds],
        }

    def _summary(self) -> Summary:
        rows = {**self._table(), "at most": [bound.shown for bound in self._bounds]}
        facts = {"model": self.model, "probability": self.mse.probability if any(self._bounds) else None}
        notes = described(assumption for bound in self._bounds for assumption in bound.assumptions)
        return Summary("Error bounds", facts, list(notes), rows)


def error_bounds(
    model: Lasso | Slope | BestSubset,
    X: Any,
    sigma: float,
    *,
    k: int | None = None,
    support: Any = None,
    delta: float = 0.05,
    signal_norm: float | None = None,
    kappa: float | None = None,
    constants: str = "sharp",
    time_limit: float | None = DEFAULT_SECONDS,
) -> ErrorBounds:
    """How wrong a model's fit can be on this design, with probability 1 − δ over sub-Gaussian noise.

    The model's `lam` is checked against the noise, and κ is bounded from below on X. A bound whose
    assumption is refuted, or whose κ is not proved positive, is infinite.

    Args:
        model: A `Lasso`, `Slope` or `BestSubset`, without ridge, bounds or constraints.
        X: The design.
        sigma: The noise's sub-Gaussian parameter.
        k: The most non-zeros that θ* has among the penalised features. For best subset it defaults to
            the model's.
        support: In place of `k`, the support of θ*. It gives the Lasso a larger κ.
        delta: The probability of failure.
        signal_norm: A bound on ‖θ*‖₁. It adds the Lasso's or SLOPE's slow bound, which holds on any design.
        kappa: A lower bound on κ that you are willing to assume. It is still checked where it can be.
        constants: `"sharp"`, or `"textbook"` for the larger ones of the usual proofs.
        time_limit: Seconds for bounding κ.
    """
    deadline = as_deadline(time_limit)
    sigma, delta = as_number(sigma, "sigma", positive=True), as_share(delta, "delta")
    sharp = as_choice(constants, "constants", RULES) == "sharp"
    design = _reduced_for(model, X)
    d = design.X.shape[1]
    if isinstance(model, BestSubset) and support is None and k is None:
        k = min(_size_of(model), d)
    if (support is None) == (k is None):
        raise TypeError("Pass either k (the sparsity of the true coefficients) or support, not both.")
    pool = np.arange(d) if support is None else design.positions(support)
    k = as_sparsity(k, d) if support is None else pool.size
    sparse = f"θ* has at most {k} non-zeros" if support is None else f"θ* is zero outside these {k} features"
    kappa = None if kappa is None else as_number(kappa, "kappa", positive=True)
    setting = _Setting(design, pool, k, sigma, delta, sharp, kappa, Assumption(sparse), deadline)
    if isinstance(model, BestSubset):
        return _subset_bounds(model, setting)
    return _penalised_bounds(
        model, setting, None if signal_norm is None else as_number(signal_norm, "signal_norm")
    )


@dataclass(frozen=True)
class _Setting:
    design: Reduced
    pool: Indices
    k: int
    sigma: float
    delta: float
    sharp: bool
    kappa: float | None
    sparse: Assumption
    deadline: Deadline

    def bound(self, quantity: str, value: float, formula: str, *assumptions: Assumption) -> Bound:
        """`value` is in the reduced design's units, and the result in the user's."""
        scale = 1.0 if quantity == MSE else float(self.design.scales.min())
        return Bound(
            quantity, value / scale, 1 - self.delta, formula, (sub_gaussian(self.sigma), *assumptions)
        )

    def floor(self, symbol: str, check: Check) -> tuple[float, Assumption]:
        """The lower bound to divide by: the proved one, or the user's if that is larger."""
        if self.kappa is not None and self.kappa > check.lower:
            refuted = self.kappa > check.upper or check.verdict is Verdict.FAILS
            status = Standing.REFUTED if refuted else Standing.ASSUMED
            return self.kappa, Assumption(f"{symbol} ≥ {self.kappa:.4g}: {check.name}", status, check)
        proved = f", with lower bound {check.lower:.4g}" if check.lower else ""
        return check.lower, Assumption.of(f"{symbol} > 0: {check.name}{proved}", check)


def _penalised_bounds(model: Lasso | Slope, setting: _Setting, signal_norm: float | None) -> ErrorBounds:
    """The Lasso is SLOPE with ω = 1, so that W = √k, and with a compatibility constant of its own."""
    design, k, (sigma, delta) = setting.design, setting.k, (setting.sigma, setting.delta)
    if (lam := model.lam) is None:
        raise ValueError("model has no lam. Give it one, or take the model of a tuning rule.")
    d = design.X.shape[1]
    ranks = model.rank_weights(d) if isinstance(model, Slope) else np.ones(d)
    head = float(np.linalg.norm(ranks[:k]))
    spread = 16 * (head / float(ranks.mean())) ** 2
    if isinstance(model, Slope):
        least, symbol = least_slope_level(design.extent, ranks, sigma, delta), "W"
        kappa, curved = setting.floor("κ", _slope_eigenvalue(setting, spread))
        kappa_1, compatible, divisor = kappa, curved, "κ"
    else:
        least, symbol = least_lasso_level(design.extent, sigma, delta), "√k"
        search = ConeSearch(design.X, setting.pool, k, 3.0).run(setting.deadline)
        kappa, curved = setting.floor("κ", search.eigenvalue())
        (kappa_1, compatible), divisor = setting.floor("κ₁", search.compatibility()), "κ₁"
    tuned = dominates_noise(lam, least)
    factor = 1.5 if setting.sharp else 3.0
    size, term, given = factor * lam * head, f"{factor:g}·lam·{symbol}", (setting.sparse, tuned)
    l1_term = f"{4 * factor:g}·lam·" + ("k" if isinstance(model, Lasso) else "W²/mean(ω)")
    slow = None
    if signal_norm is not None:
        value = (1.5 if setting.sharp else 4.0) * lam * ranks[0] * design.scales.max() * signal_norm
        formula = f"{1.5 if setting.sharp else 4:g}·lam·pen(θ*)"
        slow = setting.bound(MSE, float(value), formula, Assumption(f"‖θ*‖₁ ≤ {signal_norm:.4g}"), tuned)
    return ErrorBounds(
        model,
        setting.bound(MSE, size * _over(size, kappa_1), f"({term})²/{divisor}", *given, compatible),
        setting.bound(L2, _over(size, kappa), f"{term}/κ", *given, curved),
        setting.bound(L1, spread**0.5 * _over(size, kappa_1), f"{l1_term}/{divisor}", *given, compatible),
        slow,
    )


def _slope_eigenvalue(setting: _Setting, spread: float) -> Check:
    """SLOPE's cone J(Δ) ≤ 4W‖Δ‖₂ has ‖Δ‖₁² ≤ spread·‖Δ‖₂², and holds the Lasso's cones of order k."""
    X, name = setting.design.X, "restricted eigenvalue on SLOPE's cone"
    lower = spread_floor(X, spread * (1 + TIE), portion(setting.deadline, 0.6))
    search = ConeSearch(X, np.arange(X.shape[1]), setting.k, 3.0)
    inner = search.run(Deadline(0) if lower and setting.kappa is None else setting.deadline).eigenvalue()
    verdict = Verdict.HOLDS if lower else Verdict.UNKNOWN if inner else inner.verdict
    return Check(name, verdict, lower, inner.upper, inner.evidence.vector)


def _subset_bounds(model: BestSubset, setting: _Setting) -> ErrorBounds:
    """The error has at most m non-zeros, and ‖XΔ‖ is at most twice the noise's projection on their span."""
    X, sigma, size = setting.design.X, setting.sigma, _size_of(model)
    n, d = X.shape
    m = min(size + setting.k, d)
    if setting.sharp:
        t = math.lgamma(d + 1) - math.lgamma(m + 1) - math.lgamma(d - m + 1) - math.log(setting.delta)
        mse = 4 * sigma * sigma / n * (m + 2 * math.sqrt(m * t) + 2 * t)
        formula = f"4σ²(m + 2√(mt) + 2t)/n, with m = {m} and t = log(binom(d, m)/δ)"
    else:
        mse = 32 * sigma * sigma / n * (m * math.log(6 * math.e * d / m) - math.log(setting.delta))
        formula = f"32σ²(m·log(6ed/m) + log(1/δ))/n, with m = {m}"
    lower = spread_floor(X, m, setting.deadline) if m <= n else 0.0
    verdict = Verdict.HOLDS if lower else Verdict.FAILS if m > n else Verdict.UNKNOWN
    check = Check(
        f"least eigenvalue of any {m} columns",
        verdict,
        lower,
        setting.design.extent.longest**2 if m <= n else 0,
    )
    kappa, curved = setting.floor("κ", check)
    given = setting.sparse, Assumption.tested(f"the model allows {setting.k} features", size >= setting.k)
    l2 = math.sqrt(_over(mse, kappa))
    return ErrorBounds(
        model,
        setting.bound(MSE, mse, formula, *given),
        setting.bound(L2, l2, "√(MSE/κ)", *given, curved),
        setting.bound(L1, math.sqrt(m) * l2, "√(m·MSE/κ)", *given, curved),
    )


def _reduced_for(model: Any, X: Any) -> Reduced:
    if not isinstance(model, Lasso | Slope | BestSubset):
        raise TypeError(f"model must be a Lasso, Slope or BestSubset, not {type(model).__name__}.")
    model.require_least_squares("hd.theory")
    extras = [name for name in ("lower", "upper", "constraints") if getattr(model, name, None) is not None]
    if extras := extras + ["ridge"] * bool(getattr(model, "ridge", 0)):
        raise ValueError(f"model has {' and '.join(extras)}, which the bounds do not cover. Leave that out.")
    if isinstance(model, BestSubset):
        return reduced(
            X, model.fit_intercept, model.standardize, free=() if model.include is None else model.include
        )
    return reduced(X, model.fit_intercept, model.standardize, model.weights)


def _size_of(model: BestSubset) -> int:
    if model.k is None:
        raise ValueError("model has no k. Write BestSubset(k=...).")
    return model.k


def _over(numerator: float, floor: float) -> float:
    return numerator / floor if floor > 0 else math.inf
