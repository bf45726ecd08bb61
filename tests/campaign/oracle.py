"""The optimum by enumerating every face in rational arithmetic. It shares no code with hdcvx.

Some optimum lies on a face whose optimality conditions have one solution, so the best feasible solution
over all faces is the optimum. Only square roots and rank weights are rounded, far below any tolerance.
"""

import math
from itertools import product
from statistics import NormalDist

import numpy as np
from flint import fmpq, fmpq_mat

INFEASIBLE = math.inf


def rational(value):
    return fmpq(*float(value).as_integer_ratio())


def root(value):
    return fmpq(math.isqrt(int(value.p) * int(value.q) << 400), int(value.q) << 200)


def column(values):
    return fmpq_mat(len(values), 1, list(values))


class Oracle:
    def __init__(self, case):
        self.case, self.options, (n, d) = case, case.options, case.X.shape
        weights = [rational(w) for w in (np.ones(n) if case.sample_counts is None else case.sample_counts)]
        self.d, self.count = d, sum(weights)
        shares = fmpq_mat(
            n, n, [weights[i] / self.count if i == j else 0 for i in range(n) for j in range(n)]
        )
        table = fmpq_mat(n, d + 1, [rational(v) for v in np.column_stack([case.X, case.y]).ravel()])
        self.means = fmpq_mat(1, n, [int(self.options["fit_intercept"])] * n) * shares * table
        table -= column([1] * n) * self.means
        self.moments = table.transpose() * shares * table
        spreads = [root(self.moments[j, j]) or 1 if self.options["standardize"] else 1 for j in range(d)]
        self.weights = [
            rational(w) * s for w, s in zip(self.options.get("weights", np.ones(d)), spreads, strict=True)
        ]
        self.ridge = [rational(self.options.get("ridge", 0)) * s * s for s in spreads]
        self.lam = rational(self.options.get("lam", case.name == "BasisPursuit"))
        self.radius2 = rational(self.options.get("noise", 0)) ** 2 / self.count
        self.lower, self.upper = (
            None if math.isinf(bound := self.options.get(side, math.inf)) else rational(bound)
            for side in ("lower", "upper")
        )
        self.ranks = self._rank_weights(sum(w > 0 for w in self.weights))
        values = {
            tuple(theta): self.objective(theta) for theta in self._candidates() if self._is_feasible(theta)
        }
        self.optimum = min(values.values(), default=INFEASIBLE)
        has_roots = case.name in ("SqrtLasso", "BasisPursuit") or self.options["standardize"]
        near = self.optimum + self.optimum / 10**40 if values and has_roots else self.optimum
        self.solutions = [
            np.array([float(v) for v in theta]) for theta, value in values.items() if value <= near
        ]

    def _rank_weights(self, d):
        sequence = self.options.get("sequence", np.ones(d))
        if isinstance(sequence, str):
            rule = {"log": lambda p: math.sqrt(-math.log(p)), "bh": lambda p: -NormalDist().inv_cdf(0.1 * p)}[
                sequence
            ]
            sequence = [rule(j / (2 * d)) for j in range(1, d + 1)]
        return [rational(value) for value in sequence]

    def mean_square(self, theta):
        vector = column([*theta, -1])
        return (vector.transpose() * self.moments * vector)[0, 0]

    def intercept(self, theta):
        return -(self.means * column([*theta, -1]))[0, 0]

    def objective(self, theta):
        sizes = sorted((w * abs(v) for w, v in zip(self.weights, theta, strict=True)), reverse=True)
        value = self.lam * sum((rank * size for rank, size in zip(self.ranks, sizes, strict=False)), fmpq(0))
        value += sum(r * v * v for r, v in zip(self.ridge, theta, strict=True)) / 2
        if self.case.name == "BasisPursuit":
            return value
        return value + (
            root(self.mean_square(theta)) if self.case.name == "SqrtLasso" else self.mean_square(theta) / 2
        )

    def obeys_bounds_and_size(self, theta):
        free = [j for j in range(self.d) if j not in (self.options.get("include") or ())]
        return (
            (self.lower is None or min(theta) >= self.lower)
            and (self.upper is None or max(theta) <= self.upper)
            and sum(theta[j] != 0 for j in free) <= self.options.get("k", self.d)
        )

    def _is_feasible(self, theta):
        case = self.case
        return (
            self.obeys_bounds_and_size(theta)
            and (case.total is None or sum(theta) == rational(case.total))
            and (case.budget is None or sum(theta) <= rational(case.budget))
            and (case.name != "BasisPursuit" or self.mean_square(theta) <= self.radius2)
        )

    def _faces(self):
        """Each is θ = fixed + Σ vᵢ·directionᵢ, with the penalty's slope along each direction."""
        if self.case.name == "Slope":
            yield from self._cluster_faces()
            return
        bounds = [bound for bound in (self.lower, self.upper) if bound]
        states = [[fmpq(0), *bounds, "+", *"-" * bool(self.lam * w)] for w in self.weights]
        for state in product(*states):
            free = [j for j in range(self.d) if isinstance(state[j], str)]
            slopes = [self.lam * self.weights[j] * (1 if state[j] == "+" else -1) for j in free]
            yield [fmpq(0) if j in free else state[j] for j in range(self.d)], [{j: 1} for j in free], slopes

    def _cluster_faces(self):
        top = len(self.ranks)
        for state in product(*[range(-top, top + 1) if w else (0, None) for w in self.weights]):
            tiers = sorted({abs(tier) for tier in state if tier})
            if tiers == list(range(1, len(tiers) + 1)):
                directions, slopes, rank = [], [], 0
                for tier in tiers:
                    members = {
                        j: s // tier / self.weights[j] for j, s in enumerate(state) if s and abs(s) == tier
                    }
                    directions.append(members)
                    slopes.append(self.lam * sum(self.ranks[rank : rank + len(members)]))
                    rank += len(members)
                free = [{j: 1} for j, s in enumerate(state) if s is None]
                yield [fmpq(0)] * self.d, directions + free, slopes + [0] * len(free)

    def _candidates(self):
        limit = self.case.total if self.case.budget is None else self.case.budget
        for fixed, directions, slopes in self._faces():
            yield from self._on_face(fixed, directions, slopes)
            pivot = next((i for i, one in enumerate(directions) if sum(one.values())), None)
            if limit is not None and pivot is not None:  # the same face, with the sum held at its limit
                held, rate = directions[pivot], fmpq(sum(directions[pivot].values()))
                step = (rational(limit) - sum(fixed)) / rate
                rest = [
                    (one, slope, sum(one.values()) / rate)
                    for i, (one, slope) in enumerate(zip(directions, slopes, strict=True))
                    if i != pivot
                ]
                yield from self._on_face(
                    [value + step * held.get(j, 0) for j, value in enumerate(fixed)],
                    [
                        {j: one.get(j, 0) - share * held.get(j, 0) for j in range(self.d)}
                        for one, _, share in rest
                    ],
                    [slope - share * slopes[pivot] for _, slope, share in rest],
                )

    def _on_face(self, fixed, directions, slopes):
        if not directions:
            yield fixed
            return
        basis = fmpq_mat([[one.get(j, 0) for j in range(self.d)] + [0] for one in directions])
        curvature = fmpq_mat(self.moments)
        for j, ridge in enumerate(self.ridge):
            curvature[j, j] += ridge
        pulled, start = basis * curvature, column([*fixed, -1])
        try:
            inverse = (pulled * basis.transpose()).inv()
        except ZeroDivisionError:
            return
        fitted = start - basis.transpose() * inverse * (pulled * start)
        shrinkage, multiplier = basis.transpose() * inverse * column(slopes), 1
        if self.case.name in ("SqrtLasso", "BasisPursuit"):
            left, rate = ((v.transpose() * self.moments * v)[0, 0] for v in (fitted, shrinkage))
            room, per = (left, 1 - rate) if self.case.name == "SqrtLasso" else (self.radius2 - left, rate)
            multiplier = root(room / per) if room > 0 and per > 0 else 0
        yield (fitted - multiplier * shrinkage).entries()[:-1]
