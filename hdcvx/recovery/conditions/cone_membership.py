"""The cone of vectors with most of their ℓ1 norm near a support, where the Lasso's error lies."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from hdcvx.certificates.verdict import Check, Verdict
from hdcvx.data.arguments import as_number
from hdcvx.data.features import feature_indices
from hdcvx.data.frames import is_from
from hdcvx.data.inputs import as_vector
from hdcvx.recovery.conditions.rounding import power_of_two, rounding


def cone(delta: Any, support: Any, *, c: float = 3.0) -> Check:
    """Check the cone condition ‖Δ_{S^c}‖₁ ≤ c‖Δ_S‖₁. Ties are decided exactly.

    Args:
        delta: The vector Δ, usually a fit's coefficients minus the true ones. The index of a pandas
            series gives it names.
        support: Positions, names or a boolean mask.
        c: 3 for the Lasso's error, and 1 for that of basis pursuit.

    Returns:
        Bounds on the ratio ‖Δ_{S^c}‖₁/‖Δ_S‖₁, with those two norms, in that order, as evidence.
    """
    sizes, c = np.abs(as_vector(delta, "delta")), as_number(c, "c")
    names = tuple(map(str, delta.index)) if is_from(delta, "pandas", "Series") else None
    inside = np.zeros(sizes.size, dtype=bool)
    inside[feature_indices(support, names, sizes.size, "support")] = True
    unit = float(power_of_two(sizes.max(initial=0.0)))
    on, off = math.fsum(sizes[inside] / unit), math.fsum(sizes[~inside] / unit)
    ratio = off / on if on else math.inf if off else 0.0
    lower, upper = ratio * (1 - rounding(0)), ratio * (1 + rounding(0))
    holds = upper <= c
    if lower <= c < upper:
        holds = sum(map(Fraction, sizes[~inside])) <= Fraction(c) * sum(map(Fraction, sizes[inside]))
        lower, upper = (lower, c) if holds else (c, upper)
    reason = f"The ℓ1 norm off the support is {'at most' if holds else 'more than'} {c:g} times that on it."
    verdict = Verdict.HOLDS if holds else Verdict.FAILS
    return Check("cone condition", verdict, lower, upper, (off * unit, on * unit), reason)
