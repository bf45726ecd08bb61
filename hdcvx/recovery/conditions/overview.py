"""Every condition for one support, in one table."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.base.display import Displayed, Summary, Table, labels, listing
from hdcvx.certificates.verdict import Check, Verdict
from hdcvx.data.arguments import as_deadline
from hdcvx.data.inputs import as_dense
from hdcvx.recovery.conditions.arguments import portion, read_signs, read_support
from hdcvx.recovery.conditions.cone_constants import ConeSearch
from hdcvx.recovery.conditions.isometry import isometry_check
from hdcvx.recovery.conditions.nullspace import nullspace_check
from hdcvx.recovery.conditions.pairwise import inc_check, measure, pairwise_check
from hdcvx.recovery.conditions.rounding import column_norms, column_units
from hdcvx.recovery.conditions.support import eigenvalue_check, incoherence_check

NORMALISED = 0.05
NEEDS = {
    "incoherence": "μ ≤ 1/(32k)",
    "pairwise_incoherence": "μ ≤ 1/(3k)",
    "lower_eigenvalue": "c_min > 0",
    "mutual_incoherence": "α < 1",
    "signed_incoherence": "value < 1",
    "restricted_nullspace": "ρ < 1/2",
    "restricted_isometry": "δ_2k < 1/3",
    "restricted_eigenvalue": "κ > 0",
    "compatibility": "κ₁ > 0",
}


@dataclass(frozen=True, repr=False, eq=False)
class Report(Displayed):
    """The conditions on one design and support. `report["mutual_incoherence"]` is one of its checks.

    Attributes:
        checks: Each `Check`, under the name of the function that makes it.
        support: The support's positions.
        features: The same, by name where X has names.
        shape: The shape of X.
        column_scales: The smallest and the largest ‖X_j‖/√n.
    """

    checks: Mapping[str, Check]
    support: Indices
    features: tuple[Any, ...]
    shape: tuple[int, ...]
    column_scales: tuple[float, float]

    @property
    def normalized(self) -> bool:
        """Whether every column has a root mean square within 5% of 1."""
        return all(abs(scale - 1) <= NORMALISED for scale in self.column_scales)

    def __getitem__(self, name: str) -> Check:
        return self.checks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.checks)

    def _table(self) -> Table:
        checks = self.checks.values()
        return {
            "condition": [check.name for check in checks],
            "needs": [NEEDS[name] for name in self.checks],
            "verdict": [str(check.verdict) for check in checks],
            "lower": [check.lower for check in checks],
            "upper": [check.upper for check in checks],
        }

    def _summary(self) -> Summary:
        facts = {
            "design": " x ".join(map(str, self.shape)),
            f"support (k = {self.support.size})": listing(self.features),
        }
        return Summary("Design conditions", facts, list(self._notes()), self._table())

    def _notes(self) -> Iterator[str]:
        if not self.normalized:
            shortest, longest = self.column_scales
            yield (
                f"The columns are not normalised: their root mean squares run from {shortest:.3g} to "
                f"{longest:.3g}. μ and δ_2k compare X'X/n with I, and every value depends on the columns' "
                "relative scales. Pass standardize=True if the fit standardises them."
            )
        for name, (subject, holds, fails) in _CONSEQUENCES.items():
            outcomes = {Verdict.HOLDS: holds, Verdict.FAILS: fails, Verdict.UNKNOWN: "undecided."}
            yield f"{subject}: {outcomes[self.checks[name].verdict]}"


_CONSEQUENCES = {
    "restricted_nullspace": (
        "Basis pursuit",
        "recovers every signal on this support from noiseless data.",
        "misses some signal on this support, though it may recover others.",
    ),
    "mutual_incoherence": (
        "The Lasso's recovery theorem",
        "applies, so a large enough lam selects nothing outside this support.",
        "does not apply, so the Lasso may select features outside this support.",
    ),
    "restricted_eigenvalue": (
        "The Lasso's fast error bounds",
        "apply, with the lower bound on κ.",
        "do not apply, as κ = 0.",
    ),
}


def report(
    X: Any, support: Any, *, signs: Any = None, standardize: bool = False, time_limit: float | None = 10.0
) -> Report:
    """Check every condition for one support. The hard ones stop as soon as their verdict is known.

    Args:
        X: The design.
        support: Positions, names or a boolean mask.
        signs: Signs or coefficients, as for `signed_incoherence`, which is then checked too.
        standardize: Centre each column and give it unit variance first, as a fit with an intercept
            and `standardize=True` does.
        time_limit: Seconds for the whole report, or None for no limit.
    """
    deadline = as_deadline(time_limit)
    X, names = as_dense(X)
    X = standardized(X) if standardize else X
    n, d = X.shape
    signed = None if signs is None else read_signs(support, signs, names, d)
    support = read_support(support, names, d) if signed is None else signed[0]
    k = support.size

    found = measure(X, names, portion(deadline, 0.3))
    checks = {
        "incoherence": inc_check(k, found),
        "pairwise_incoherence": pairwise_check(k, found),
        "lower_eigenvalue": eigenvalue_check(X, support),
        "mutual_incoherence": incoherence_check(X, names, support),
    }
    if signed is not None:
        checks["signed_incoherence"] = incoherence_check(X, names, *signed)
    checks["restricted_nullspace"] = nullspace_check(X, names, support, k, portion(deadline, 0.4), False)
    checks["restricted_isometry"] = isometry_check(
        X, names, min(2 * k, d), 1 / 3, portion(deadline, 0.3), False
    )
    cone = ConeSearch(X, support, k, 3.0)
    if (null_vector := checks["restricted_nullspace"].evidence.null_vector) is not None:
        cone.null.offer(null_vector)
    cone.run(deadline)
    checks |= {"restricted_eigenvalue": cone.eigenvalue(), "compatibility": cone.compatibility()}
    scales = column_norms(X) / math.sqrt(n)
    return Report(checks, support, tuple(labels(names, support)), X.shape, (scales.min(), scales.max()))


def centred(X: Floats) -> Floats:
    """Columns with mean zero. Constant ones become exactly zero, and large means cost no accuracy."""
    units = column_units(X)
    shifted = X / units - X[0] / units
    return (shifted - shifted.mean(axis=0)) * units


def standardized(X: Floats) -> Floats:
    X = centred(X)
    scales = column_norms(X) / math.sqrt(len(X))
    return X / np.where(scales > 0, scales, 1.0)
