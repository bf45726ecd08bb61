"""Basis pursuit's witness: an exact fit on the support, and the sign of the margin LP's optimum."""

import numpy as np

from hdcvx.base.arrays import NO_INDICES, Floats, Indices, Mask
from hdcvx.certificates.rigorous.arithmetic import Arithmetic, Numbers, Undecided
from hdcvx.certificates.rigorous.margin import ProvedMargin, margin_from
from hdcvx.certificates.rigorous.problem import RawProblem, earliest_basis

_MOST_PIVOT_WORK = 20_000_000  # pivots·samples³


def exact_fit(problem: RawProblem, a: Arithmetic, features: Indices) -> Numbers | None:
    """The only coefficients on these features that fit y exactly, or None if it is proved that none do."""
    weighted = problem.response(a) * a.of(problem.sample_weight)
    theta, rest = problem.balance(a, weighted, features, a.of(np.zeros(features.size)))
    least, most = a.ends(rest)
    if features.size == problem.y.size or not (least.any() or most.any()):
        return theta
    if ((least > 0) | (most < 0)).any():
        return None
    raise Undecided


def exact_signs(problem: RawProblem, a: Arithmetic, features: Indices) -> Floats | None:
    """The signs of that fit, with zero for the unpenalised features."""
    if (theta := exact_fit(problem, a, features)) is None:
        return None
    least, most = (np.sign(end) * problem.penalised[features] for end in a.ends(theta))
    if (least != most).any():
        raise Undecided
    return least


class MarginProgram:
    """Minimise t, with X'u = kink·sign on a face and |X'u| ≤ t·kink off it.

    Any u bounds t from above, and any h with Xh = 0 from below. A floating-point dual point usually
    settles the matter. If not, its vertex is solved for, and in rationals the simplex method moves on.
    """

    def __init__(self, problem: RawProblem, signs: Floats, dual: Floats, ranking: Indices) -> None:
        """`signs` is the face, `dual` a guess at u/W, and `ranking` the features most likely to bind."""
        self.problem, self.dual, self.ranking = problem, dual, ranking
        on_face = (signs != 0) | ~problem.penalised
        self.face, self.off = np.flatnonzero(on_face), np.flatnonzero(~on_face)
        self.signs = signs[self.face]

    def prove(self, a: Arithmetic) -> ProvedMargin:
        problem = self.problem
        slopes = problem.thresholds(a, self.face) * a.of(self.signs)
        u = problem.balance(a, a.of(self.dual) * problem.total(a), self.face, slopes)[1]
        try:
            found = margin_from(problem, problem.gains(a, u, self.off), self.off)
            if found.sign > 0 or self.face.size == problem.y.size:  # then there is no other u
                return found
        except Undecided:
            pass
        return self._from_vertex(a, slopes)

    def _first_vertex(self) -> tuple[Indices, Indices, Floats]:
        """Independent rows, and the features that bind with their signs."""
        problem, count = self.problem, self.face.size
        features = np.concatenate([self.face, self.ranking[: 4 * problem.y.size + 100]])
        block = problem.floats(features)
        sizes = np.abs(block).max(axis=0) + ~block.any(axis=0)
        signs = np.copysign(1.0, self.dual @ block)
        thresholds = problem.weights[features] * (1.0 if problem.standardize else 1 / sizes) * signs
        thresholds[:count] = 0.0
        rows = earliest_basis((block / sizes).T)
        chosen = earliest_basis(
            np.vstack([block[rows] / sizes, thresholds / (np.abs(thresholds).max() or 1.0)])
        )
        if chosen.size != rows.size + 1 or not np.array_equal(chosen[:count], np.arange(count)):
            raise Undecided("the columns are too near to dependent to find a vertex of the margin LP")
        return rows, features[chosen[count:]], signs[chosen[count:]]

    def _from_vertex(self, a: Arithmetic, slopes: Numbers) -> ProvedMargin:
        problem, count = self.problem, self.face.size
        rows, binding, signs = self._first_vertex()
        last, spread = np.eye(rows.size + 1)[-1], np.eye(problem.y.size)[:, rows]

        def columns(features: Indices, signs: Floats, counted: Mask) -> Numbers:
            block = np.pad(problem.floats(features)[rows] * signs, ((0, 1), (0, 0)))
            return a.of(block) + a.of(last[:, None]) * (problem.thresholds(a, features) * a.of(counted))

        for _ in range(3 + _MOST_PIVOT_WORK // (rows.size + 20) ** 3):
            basis, turns = np.concatenate([self.face, binding]), np.append(np.ones(count), signs)
            matrix = columns(basis, turns, np.arange(basis.size) >= count)
            h = a.solve(matrix, a.of(last))
            dropped = np.delete(problem.floats(basis) * turns, rows, axis=0)
            if np.any(a.ends(a.product(a.of(dropped), h))):
                raise Undecided("the rows are too near to dependent" if a.is_exact else "")
            gain = a.product(slopes, h[:count, None])
            cost = a.product(problem.thresholds(a, binding), abs(h[count:, None]))
            least, most = (float(end[0]) for end in a.ends((cost - abs(gain)) / cost))
            if most < 0:
                return ProvedMargin(-1, -np.inf, most, NO_INDICES)
            prices = a.solve(matrix.T, a.product(a.of(np.eye(basis.size, count)), slopes))
            u = a.product(a.of(spread), prices[:-1])
            found = margin_from(problem, problem.gains(a, u, self.off), self.off)
            if found.sign > 0 or found.sign == least == most == 0:
                return found
            if not a.is_exact:
                raise Undecided
            if prices[-1] > 0 or (h[count:] < 0).any():  # the same h, with the signs that suit it
                signs = signs * np.where(h[count:] < 0, -1, 1) * (-1 if gain[0] > 0 else 1)
                continue
            # Bland's rule, among the features that could spoil the verdict.
            gains = problem.gains(a, u, self.off)
            sides = np.where(gains.rise[1] >= 0, 1.0, np.where(gains.fall[1] >= 0, -1.0, 0.0))
            first = np.flatnonzero(sides)[:1]
            step = a.solve(matrix, columns(self.off[first], sides[first], np.array([True]))[:, 0])[count:]
            leaving = min(np.flatnonzero(step > 0), key=lambda i: (h[count + i] / step[i], binding[i]))
            binding[leaving], signs[leaving] = self.off[first[0]], sides[first[0]]
        raise Undecided("the exact simplex method did not finish")
