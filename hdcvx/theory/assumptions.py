"""What a guarantee rests on, and whether each part of that is known."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from hdcvx.base.display import Displayed, Summary
from hdcvx.base.spelling import printable
from hdcvx.certificates.verdict import Check, Verdict

# A rule's lam may equal its threshold computed in another order. The proofs have far more slack than this.
TIE = 1e-9


class Standing(StrEnum):
    """`"checked"` is proved on this design, `"refuted"` is disproved, and `"assumed"` is neither."""

    CHECKED = "checked"
    REFUTED = "refuted"
    ASSUMED = "assumed"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Assumption:
    """One premise of a theorem.

    Attributes:
        statement: The premise.
        status: Whether it is checked, refuted or assumed.
        check: The design condition behind that status, with its evidence, if there is one.
    """

    statement: str
    status: Standing = Standing.ASSUMED
    check: Check | None = None

    @classmethod
    def tested(cls, statement: str, holds: bool) -> "Assumption":
        return cls(statement, Standing.CHECKED if holds else Standing.REFUTED)

    @classmethod
    def of(cls, statement: str, check: Check) -> "Assumption":
        standings = {Verdict.HOLDS: Standing.CHECKED, Verdict.FAILS: Standing.REFUTED}
        return cls(statement, standings.get(check.verdict, Standing.ASSUMED), check)

    def __repr__(self) -> str:
        return printable(f"{self.status}: {self.statement}")


@dataclass(frozen=True, repr=False, eq=False)
class Bound(Displayed):
    """An upper bound that holds with at least `probability` if its assumptions do. Truthy if finite.

    Attributes:
        quantity: What is bounded.
        value: The bound. It is infinite when an assumption is refuted, or a constant is not proved.
        probability: Over the noise, for this fixed design.
        formula: Where the value comes from.
        assumptions: Every premise, with its status.
    """

    quantity: str
    value: float
    probability: float
    formula: str
    assumptions: tuple[Assumption, ...]

    def __post_init__(self) -> None:
        if any(assumption.status is Standing.REFUTED for assumption in self.assumptions):
            object.__setattr__(self, "value", math.inf)

    def __bool__(self) -> bool:
        return math.isfinite(self.value)

    @property
    def shown(self) -> float | str:
        return self.value if self else "no guarantee"

    def _summary(self) -> Summary:
        facts = {
            "at most": self.shown,
            "probability": self.probability if self else None,
            "formula": self.formula,
        }
        return Summary(f"Bound on {self.quantity}", facts, list(described(self.assumptions)))


def described(assumptions: Iterable[Assumption]) -> Iterator[str]:
    """One line for each distinct assumption."""
    return iter(dict.fromkeys(map(repr, assumptions)))


def sub_gaussian(sigma: float) -> Assumption:
    return Assumption(f"y = Xθ* + ε, where the noise ε is sub-Gaussian with σ = {sigma:.4g}")


def dominates_noise(lam: float, least: float) -> Assumption:
    enough = lam >= least * (1 - TIE)
    # A level that is not met is rounded up, so that the printed number can be used as it stands.
    return Assumption.tested(
        f"lam ≥ {least * (1 if enough else 1.000005):.6g}, to dominate the noise", enough
    )
