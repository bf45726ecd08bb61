"""Tuning rules. Each returns a model whose penalty dominates the noise with probability 1 − δ."""

import math
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.data.arguments import as_choice, as_number, as_share
from hdcvx.models.lasso import Lasso
from hdcvx.models.slope import Slope
from hdcvx.recovery.conditions.support import incoherence_check
from hdcvx.theory.reduction import Extent, reduced

RULES = ("sharp", "textbook")


def lasso_rule(
    X: Any,
    sigma: float,
    *,
    delta: float = 0.05,
    rule: str = "sharp",
    fit_intercept: bool = True,
    standardize: bool = False,
) -> Lasso:
    """The Lasso whose `lam` is at least 2‖X'ε/n‖_∞ with probability 1 − δ, as `error_bounds` needs.

    With C the largest ‖X_j‖/√n, the rules are:

    - `"sharp"`: 2Cσ·√(2·log(2d/δ)/n).
    - `"textbook"`: 4σ·(√(log(2d)/n) + √(log(1/δ)/n)), which needs C² ≤ 2.

    Args:
        X: The design.
        sigma: The noise's sub-Gaussian parameter, which for Gaussian noise is its standard deviation.
        delta: The probability of failure.
        rule: `"sharp"` or `"textbook"`.
        fit_intercept: Passed to the model. The rule then sees centred columns.
        standardize: Passed to the model. The rule then sees C = 1.
    """
    sigma, delta = as_number(sigma, "sigma", positive=True), as_share(delta, "delta")
    design = Extent.of(X, fit_intercept, standardize)
    n, d = design.n, design.d
    if as_choice(rule, "rule", RULES) == "sharp":
        lam = least_lasso_level(design, sigma, delta)
    else:
        _require_short_columns(design, 2.0)
        lam = 4 * sigma * (math.sqrt(math.log(2 * d) / n) + math.sqrt(-math.log(delta) / n))
    return Lasso(lam, fit_intercept=fit_intercept, standardize=standardize)


def slope_rule(
    X: Any,
    sigma: float,
    *,
    delta: float = 0.05,
    rule: str = "sharp",
    fit_intercept: bool = True,
    standardize: bool = False,
) -> Slope:
    """The SLOPE whose `lam` is at least twice the dual norm of X'ε/n with probability 1 − δ.

    No rule needs the sparsity k, yet each replaces the Lasso's log d by log(d/k):

    - `"sharp"`: ω_j = √log(2d/j) and lam = 2Cσ·√(8·log₂(2/δ)/(3n)).
    - `"textbook"`: the same ω and lam = 8√2·σ·√(log(1/δ)/n), which needs δ ≤ 0.9 and C² ≤ 33/32.
    - `"additive"`: ω_j = √log(2d/(jδ)) and lam = 2Cσ·√(8/(3n)). Its penalty is the smallest.

    The arguments are those of `lasso_rule`.
    """
    sigma, delta = as_number(sigma, "sigma", positive=True), as_share(delta, "delta")
    design = Extent.of(X, fit_intercept, standardize)
    n, d = design.n, design.d
    sequence: Any = "log"
    lam = 2 * design.longest * sigma * math.sqrt(8 / (3 * n))
    if as_choice(rule, "rule", (*RULES, "additive")) == "sharp":
        lam *= math.sqrt(1 - math.log2(delta))
    elif rule == "additive":
        sequence = _order_statistics(d, delta)
    elif delta > 0.9:
        raise ValueError(f"delta is {delta}, but the textbook rule needs at most 0.9. Use rule='sharp'.")
    else:
        _require_short_columns(design, 33 / 32)
        lam = 8 * sigma * math.sqrt(-2 * math.log(delta) / n)
    return Slope(lam, sequence=sequence, fit_intercept=fit_intercept, standardize=standardize)


def recovery_rule(
    X: Any,
    sigma: float,
    *,
    support: Any = None,
    alpha: float | None = None,
    delta: float = 0.05,
    rule: str = "sharp",
    fit_intercept: bool = True,
    standardize: bool = False,
) -> Lasso:
    """The Lasso that selects nothing outside the true support, with probability 1 − δ.

    `lam` is 2Cσ/(1 − α) times √(2·log(4(d − k)/δ)/n) for `"sharp"`, and times
    √(2·log(d − k)/n) + √(2·log(4/δ)/n) for `"textbook"`.

    Args:
        X: The design.
        sigma: The noise's sub-Gaussian parameter.
        support: The true support, from which the mutual incoherence α is computed.
        alpha: In place of `support`, a bound on α that you are willing to assume. d stands for d − k.
        delta: The probability of failure.
        rule: `"sharp"` or `"textbook"`.
        fit_intercept: Passed to the model.
        standardize: Passed to the model.

    Raises:
        ValueError: If α is not below 1, so that no `lam` carries the guarantee.
    """
    sigma, delta = as_number(sigma, "sigma", positive=True), as_share(delta, "delta")
    if (support is None) == (alpha is None):
        raise TypeError("Pass either support (to compute alpha) or alpha (to assume it), not both.")
    design = Extent.of(X, fit_intercept, standardize)
    outside = design.d
    if support is not None:
        columns = reduced(X, fit_intercept, standardize)
        inside = columns.positions(support)
        check = incoherence_check(columns.X, columns.names, inside)
        if not check.upper < 1:
            raise ValueError(f"support lacks mutual incoherence, so no lam has the guarantee. {check.reason}")
        alpha, outside = check.upper, outside - inside.size
    elif (alpha := as_number(alpha, "alpha")) >= 1:
        raise ValueError(f"alpha must be below 1, but is {alpha}.")
    lam = recovery_level(design, sigma, alpha, outside, delta, as_choice(rule, "rule", RULES))
    return Lasso(lam, fit_intercept=fit_intercept, standardize=standardize)


def least_lasso_level(design: Extent, sigma: float, delta: float) -> float:
    """The least lam for which the union bound gives ‖X'ε/n‖_∞ ≤ lam/2 with probability 1 − δ."""
    n, d = design.n, design.d
    return 2 * design.longest * sigma * math.sqrt(2 * (math.log(2 * d) - math.log(delta)) / n)


def least_slope_level(design: Extent, sequence: Floats, sigma: float, delta: float) -> float:
    """The same for any rank weights: twice the dual norm of the envelope of the sorted |X'ε/n|."""
    n, d = design.n, design.d
    envelope = design.longest * sigma * math.sqrt(8 / (3 * n)) * _order_statistics(d, delta)
    return 2 * float((envelope.cumsum() / sequence.cumsum()).max())


def recovery_level(
    design: Extent, sigma: float, alpha: float, outside: int, delta: float, rule: str
) -> float:
    return 2 * design.longest * sigma / (1 - alpha) * maximum_bound(outside, design.n, delta, rule)


def maximum_bound(count: int, n: int, delta: float, rule: str) -> float:
    """With probability 1 − δ/2, `count` variables that are (1/√n)-sub-Gaussian are all smaller in size."""
    terms = 2 * math.log(max(count, 1)) / n, 2 * (math.log(4) - math.log(delta)) / n
    return math.sqrt(sum(terms)) if rule == "sharp" else sum(map(math.sqrt, terms))


def _order_statistics(d: int, delta: float) -> Floats:
    return np.sqrt(np.log(2 * d / np.arange(1, d + 1)) - math.log(delta))


def _require_short_columns(design: Extent, most: float) -> None:
    if design.longest > math.sqrt(most):
        raise ValueError(
            f"X has a column with root mean square {design.longest:.4g}, but the textbook rule needs at most "
            f"{math.sqrt(most):.4g}. Use rule='sharp' or standardize=True."
        )
