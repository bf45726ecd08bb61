"""The Lasso or basis pursuit on the user's own floats, in any arithmetic.

With sample weights s of sum W, everything is W times the user's: the Lasso's dual point is u = s·r, and
feature j has a kink of W·lam·wⱼ·σⱼ at zero. An intercept is one more feature, unpenalised, at position d.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hdcvx.base.arrays import Floats, Indices, norm
from hdcvx.certificates.rigorous.arithmetic import FLOATS, Arithmetic, Numbers
from hdcvx.data.design import CHUNK_ENTRIES
from hdcvx.data.inputs import is_sparse


class Gains(NamedTuple):
    """Lower (row 0) and upper (row 1) bounds for some features at zero, with c = X'u.

    Attributes:
        rise: c − kink, which must not be positive if the feature may rise.
        fall: −c − kink, likewise.
    """

    rise: Floats
    fall: Floats
    kink: Floats


@dataclass(frozen=True)
class RawProblem:
    """Rows of weight zero are left out of y and the sample weights, and `rows` lists the others.

    Attributes:
        level: lam, or 1 for basis pursuit.
        weights: Like `lower` and `upper`, with an entry for the intercept if there is one.
    """

    X: Any
    rows: Indices
    y: Floats
    sample_weight: Floats
    level: float
    weights: Floats
    ridge: float
    lower: Floats
    upper: Floats
    standardize: bool

    @property
    def intercept(self) -> Indices:
        """Its position, if there is one."""
        return np.arange(self.X.shape[1], self.weights.size)

    @cached_property
    def penalised(self) -> Any:
        return (self.weights > 0) & (self.level > 0)

    def floats(self, features: Indices) -> Floats:
        d = self.X.shape[1]
        block = self.X[:, features.clip(max=d - 1)]
        block = np.asarray(block.toarray() if is_sparse(block) else block, dtype=np.float64)[self.rows]
        block[:, features == d] = 1.0
        return block

    def columns(self, a: Arithmetic, features: Indices) -> Numbers:
        """Less their first entries, if an intercept can absorb those. Large means then cost no digits."""
        block = self.floats(features)
        if not self.intercept.size:
            return a.of(block)
        return a.of(block) - a.of(block[0] * (features < self.X.shape[1]))

    def response(self, a: Arithmetic) -> Numbers:
        """y, shifted like the columns."""
        return a.of(self.y) - a.of(self.y[:1] * self.intercept.size)

    def total(self, a: Arithmetic) -> Numbers:
        return a.product(a.of(self.sample_weight), a.of(np.ones((self.y.size, 1))))

    def _variances(self, a: Arithmetic, features: Indices, wanted: Any) -> Numbers:
        """σ² where it is wanted and the column varies, and otherwise 1."""
        block = self.floats(features)
        varies = wanted & (block != block[0] * self.intercept.size).any(axis=0)
        columns, shares = self.columns(a, features), a.of(self.sample_weight) / self.total(a)
        variances = a.product(shares, columns * columns)
        if self.intercept.size:
            means = a.product(shares, columns)
            variances = variances - means * means
        return variances * a.of(varies) + a.of(~varies)

    def thresholds(self, a: Arithmetic, features: Indices) -> Numbers:
        thresholds = a.of(self.weights[features]) * a.of([self.level]) * self.total(a)
        if not self.standardize:
            return thresholds
        return thresholds * a.sqrt(self._variances(a, features, self.penalised[features]))

    def curvatures(self, a: Arithmetic, features: Indices) -> Numbers:
        curvatures = a.of(self.ridge * (features < self.X.shape[1])) * self.total(a)
        return (
            curvatures * self._variances(a, features, True) if self.standardize and self.ridge else curvatures
        )

    def balance(
        self, a: Arithmetic, u: Numbers, features: Indices, slopes: Numbers, curved: bool = False
    ) -> tuple[Numbers, Numbers]:
        """θ and u − s·Bθ, at which the columns B have correlations `slopes`, plus any ridge's force."""
        columns = self.columns(a, features)
        weighted = columns * a.of(self.sample_weight[:, None])
        gram = a.product(columns.T, weighted)
        if curved and self.ridge:
            gram = gram + a.of(np.eye(features.size)) * self.curvatures(a, features)
        theta = a.solve(gram, a.product(u, columns) - slopes)
        return theta, u - a.product(weighted, theta)

    def gains(self, a: Arithmetic, u: Numbers, features: Indices) -> Gains:
        """For a u that the intercept cannot gain from. Only signs that floats leave open cost more."""
        found = self._gains(FLOATS, a.intervals(u), features)
        if a is not FLOATS:
            is_open = ((found[:2, 0] <= 0) & (found[:2, 1] >= 0)).any(axis=0)
            found[..., is_open] = self._gains(a, u, features[is_open])
        return Gains(*found)

    def _gains(self, a: Arithmetic, u: Numbers, features: Indices) -> Floats:
        found = np.empty((3, 2, features.size))
        for chunk in self.chunks(features.size):
            correlation, thresholds = (
                a.product(u, self.columns(a, features[chunk])),
                self.thresholds(a, features[chunk]),
            )
            found[..., chunk] = [
                a.ends(part) for part in (correlation - thresholds, -correlation - thresholds, thresholds)
            ]
        return found

    def chunks(self, count: int) -> list[slice]:
        width = max(CHUNK_ENTRIES // (4 * self.y.size), 8)
        return [slice(start, start + width) for start in range(0, count, width)]

    def independent(self, features: Indices) -> Indices:
        """A guess at a basis among some features: the intercept if there is one, then the earliest."""
        features = features[features < self.X.shape[1]]
        block = self.floats(features)
        if self.intercept.size:
            block -= block[0].copy()
        return np.concatenate([self.intercept, features[earliest_basis(block)]])


def earliest_basis(matrix: Floats) -> Indices:
    """The columns that are not, as far as floats can tell, combinations of those before them."""
    basis, chosen = np.empty((min(matrix.shape), len(matrix))), list[int]()
    for position, column in enumerate(matrix.T):
        if len(chosen) == len(basis):
            break
        rest, known = column / (np.abs(column).max() or 1.0), basis[: len(chosen)]
        for _ in range(2):
            rest = rest - (known @ rest) @ known
        if norm(rest) > 1e-11:
            basis[len(chosen)] = rest / norm(rest)
            chosen.append(position)
    return np.array(chosen, dtype=np.intp)
