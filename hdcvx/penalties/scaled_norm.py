"""Any `Norm` with its level, weights and bounds, in the solvers' units."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hdcvx.base.arrays import ALL, Floats, Indices, Mask
from hdcvx.base.conic import NamedConstraints
from hdcvx.penalties.face import Face, Polyhedron
from hdcvx.penalties.l1 import L1
from hdcvx.penalties.norm import Norm
from hdcvx.penalties.penalty import Penalty


def scaled_norm(
    norm: Norm, level: float, weights: Floats, box: tuple[Floats, Floats] | None = None
) -> Penalty:
    """The penalty of a norm on the features of positive weight, of which there may be none."""
    penalty = ScaledNorm(norm, level, weights) if weights.any() else L1(level, weights)
    return penalty if box is None else penalty.within(*box)


class ScaledNorm(Penalty):
    """Translates between x and the norm's own v = weights·x, and between correlations and its z."""

    def __init__(self, norm: Norm, level: float, weights: Floats) -> None:
        super().__init__(level, weights)
        self._norm, self.sequence, self.takes_bounds = norm, norm.sequence, norm.takes_bounds
        self._part: Any = np.flatnonzero(weights) if self.weightless.size else ALL
        self._weights = weights[self._part]

    @cached_property
    def has_faces(self) -> bool:  # type: ignore[override]
        return self._norm.face(np.zeros(self._weights.size)) is not None

    @cached_property
    def _features(self) -> Indices:
        return np.flatnonzero(self.weights)

    @cached_property
    def _lightest(self) -> Any:
        """The least weight of all, or of each entry's block: the one that sets the length of a step."""
        if (blocks := self._norm.blocks) is None:
            return self._weights.min()
        least = np.full(blocks.max() + 1, np.inf)
        np.minimum.at(least, blocks, self._weights)
        return least[blocks]

    @cached_property
    def metric(self) -> Floats:
        return self._spread((self._weights / self._lightest) ** 2, np.ones(self.weights.size))

    @property
    def _box(self) -> tuple[Floats, Floats] | None:
        return (self.lower, self.upper) if self.has_bounds else None

    def _v(self, x: Floats) -> Floats:
        return self._weights * x[self._part]

    def _spread(self, values: Any, others: Any) -> Any:
        """A vector of all the features, with the norm's entries set to these values."""
        others[self._part] = values
        return others

    def norm(self, x: Floats) -> float:
        return self._norm.value(self._v(x))

    def dual_norm(self, correlation: Floats, slack: float = 0.0) -> float:
        sizes = self._outward(correlation)
        if self.has_bounds:
            sizes = np.maximum(sizes, 0.0) * (self.lower < self.upper)
        ratios = self._ratios(sizes, slack)[self._part]
        return self._norm.dual(ratios.clip(min=0.0) if slack else ratios)

    def conjugate(self, x: Floats, correlation: Floats, slack: float, most: float) -> tuple[float, float]:
        """Any split of the correlation between the bounds and the norm gives a valid value."""
        if not self.has_bounds:
            return self._largest_scale(correlation, slack, most), 0.0
        forces = self.bound_forces(x := self.project(x), correlation)
        scale = self.unbounded()._largest_scale(correlation - forces, slack, most)
        return scale, scale * float(forces @ x)

    def bound_forces(self, x: Floats, correlation: Floats) -> Floats:
        """What is left by the most even subgradient that leaves each bound a force of the right sign."""
        least = np.where(x >= self.upper, -np.inf, correlation)
        most = np.where(x <= self.lower, np.inf, correlation)
        own, face = np.zeros(x.size).clip(least, most), self._free_face(x)
        starts = np.searchsorted(face.groups, np.arange(face.slope.size + 1))
        alone = np.diff(starts) == 1
        at = face.features[starts[:-1][alone]]
        own[at] = (face.slope[alone] / face.loadings[starts[:-1][alone]]).clip(least[at], most[at])
        for group in np.unique(face.groups[(least < most)[face.features] & ~alone[face.groups]]):
            members = slice(starts[group], starts[group + 1])
            at, loadings = face.features[members], face.loadings[members]
            low, high = np.sort([loadings * least[at], loadings * most[at]], axis=0)
            own[at] = (_water_filling(low, high, float(face.slope[group])) / loadings).clip(
                least[at], most[at]
            )
        return correlation - own

    def subgradient(self, x: Floats, correlation: Floats) -> Floats:
        forces = self.bound_forces(x, correlation) if self.has_bounds else 0.0
        return super().subgradient(x, correlation - forces)

    def violations(self, x: Floats, correlation: Floats) -> Floats:
        sizes = self._outward(correlation)
        z = (sizes.clip(min=0.0) if self.has_bounds else sizes)[self._part] / self._weights
        if (thresholds := self._norm.thresholds(self._v(x), z, self.level)) is not None:
            sizes[self._part] -= thresholds * self._weights
            return sizes
        moved = np.abs(self.proximal_step(x, correlation, 1.0) - x) * self.metric
        return np.where(moved, moved, sizes - sizes.max(initial=0.0))

    def proximal_step(self, x: Floats, correlation: Floats, step: float) -> Floats:
        moved, weights, steps = x + step * correlation, self._weights, step * self._lightest**2
        v = self._v(x) + steps * correlation[self._part] / weights
        if not self.has_bounds:
            return self._spread(self._norm.prox(v, steps * self.level) / weights + 0.0, moved)
        lower, upper = self.lower[self._part], self.upper[self._part]
        v = self._norm.prox_in_box(v, steps * self.level, lower * weights, upper * weights)
        values = np.select([v <= lower * weights, v >= upper * weights], [lower, upper], v / weights)
        return self.project(self._spread(values + 0.0, moved))

    def _lifted(self, face: Face) -> tuple[Face, Floats]:
        """A face of the norm as one of x, with the unpenalised features; and v's unit for each of its groups.

        A group is measured by its lightest member, which keeps its column's norm near 1.
        """
        free, count = self.weightless, face.slope.size
        loadings, largest = face.loadings / self._weights[face.features], np.zeros(count)
        np.maximum.at(largest, face.groups, np.abs(loadings))
        curvature, units = face.curvature, np.concatenate([1 / largest, np.ones(free.size)])
        if curvature is not None:
            curvature = curvature.tocsr() * self.level**0.5
            curvature.resize((curvature.shape[0], units.size))
        return Face(
            np.concatenate([self._features[face.features], free]),
            np.concatenate([face.groups, count + np.arange(free.size)]),
            np.concatenate([loadings, np.ones(free.size)]),
            np.concatenate([self.level * face.slope, np.zeros(free.size)]),
            curvature,
        ).rescaled(units), units

    def _free_face(self, x: Floats) -> Face:
        if not self.level:
            return Face.on(np.arange(x.size), np.zeros(x.size))
        face = self._norm.face(self._v(x))
        assert face is not None
        return self._lifted(face)[0]

    def face(self, x: Floats) -> Face:
        """A feature on a bound holds its whole group still."""
        face = self._free_face(x)
        if not self.has_bounds:
            return face
        return face.keeping(np.bincount(face.groups, ~self._is_inside(x)[face.features]) == 0, x)

    def restrict(self, features: Indices) -> Penalty:
        weights, box = self.weights[features], self._box
        entries = np.searchsorted(self._features, features[weights > 0]) if self.weightless.size else features
        norm = self._norm.restrict(entries, self._weights.size)
        return scaled_norm(norm, self.level, weights, box and (box[0][features], box[1][features]))

    def rescaled(self, sizes: Floats) -> Penalty:
        box = self._box
        return scaled_norm(
            self._norm, self.level, self.weights * sizes, box and (box[0] / sizes, box[1] / sizes)
        )

    def within(self, lower: Floats, upper: Floats) -> Penalty:
        other = self.at(self.level)
        other.lower, other.upper = np.maximum(self.lower, lower), np.minimum(self.upper, upper)
        other.has_bounds = True
        return other

    def unbounded(self) -> "ScaledNorm":
        other = self.at(self.level)
        other.lower, other.upper, other.has_bounds = -np.inf, np.inf, False
        return other

    def cvxpy(self, x: Any) -> tuple[Any, NamedConstraints]:
        import cvxpy as cp

        form = self._norm.cvxpy(cp.multiply(self._weights, x[self._part])) if self.level else cp.Constant(0.0)
        value, named = form if isinstance(form, tuple) else (form, {})
        return self.level * value, named | self._bound_constraints(x)

    def margin(self, x: Floats, sizes: Floats, outside: Mask) -> float:
        margin = self._norm.margin(self._v(x), sizes[self._part], outside[self._part])
        return np.nan if margin is None else margin

    def violators(self, x: Floats, sizes: Floats, outside: Mask) -> Mask:
        found = self._norm.violators(self._v(x), sizes[self._part], outside[self._part])
        return self._spread(found, np.zeros(x.size, bool))

    def margin_cuts(self, x: Floats, z: Any, t: Any, present: Floats, outside: Mask) -> list[Any]:
        cuts, held = (
            self._norm.margin_cuts(self._v(x), z[self._part], t),
            np.flatnonzero(~self.outside(x != 0)),
        )
        return [*cuts, z[held] == present[held]] if cuts and t.value is None and held.size else cuts

    def solution_set(self, x: Floats, correlation: Floats, errors: Floats) -> Polyhedron | None:
        """Every solution shares the norm's part of the correlation, and sits on each bound with a force."""
        from scipy import sparse

        if not self.level:
            free = scaled_norm(self._norm, 0.0, 0 * self.weights, self._box)
            return free.solution_set(x, correlation, errors)
        forces = self.bound_forces(x, correlation) if self.has_bounds else np.zeros(x.size)
        if self.has_bounds:  # a tied feature's force is known only as well as the sum of the others'
            errors = errors + (forces != 0) * self.weights * float((errors * self.inverse_weights) @ (x != 0))
        z, z_errors = (
            part[self._part] / self._weights / self.level for part in (correlation - forces, errors)
        )
        if (tied := self._norm.solution_set(self._v(x), z, z_errors)) is None:
            return None
        face, units = self._lifted(replace(tied.face, curvature=None))
        walls = sparse.csr_array(tied.walls.multiply(units[: tied.walls.shape[1]]))
        walls.resize((walls.shape[0], units.size))
        sizes = abs(walls).max(axis=1).toarray().ravel() if walls.shape[0] else np.empty(0)
        walls, floors = sparse.csr_array(walls.multiply(1 / sizes[:, None])), tied.floors / sizes
        if self.has_bounds:
            held, rows = np.abs(forces) > errors, face.basis(x.size).tocsr()[face.features]
            lower, upper = (np.where(held, x, side)[face.features] for side in (self.lower, self.upper))
            walls, floors = sparse.vstack([walls, rows, -rows], format="csr"), np.r_[floors, lower, -upper]
        return Polyhedron(face, walls, floors, tied.error)

    def whole_blocks(self, features: Indices) -> Indices:
        if self._norm.blocks is None:
            return features
        chosen = np.zeros(self.weights.size, bool)
        chosen[features] = True
        return np.flatnonzero(chosen | (~self.outside(chosen) & (self.weights > 0)))

    def count_blocks(self, among: Mask) -> int:
        blocks = self._norm.blocks
        return super().count_blocks(among) if blocks is None else np.unique(blocks[among[self._part]]).size

    def block_duals(self, sizes: Floats) -> tuple[Indices, Floats] | None:
        if (blocks := self._norm.blocks) is None:
            return None
        return self._spread(blocks, np.full(sizes.size, -1)), self._norm.block_duals(sizes[self._part])

    def outside(self, support: Mask) -> Mask:
        if (blocks := self._norm.blocks) is None:
            return super().outside(support)
        touched = np.bincount(blocks, support[self._part]) > 0
        return self._spread(~touched[blocks], np.zeros(support.size, bool))

    def clusters(self, x: Floats) -> tuple[Indices, ...] | None:
        clusters = self._norm.clusters(self._v(x))
        return (
            clusters and tuple(self._features[one] for one in clusters) if self.weightless.size else clusters
        )

    def minorant(self, x: Floats, correlation: Floats) -> Penalty:
        ranks = self._norm.tangent_weights(self._v(x), self.subgradient(x, correlation)[self._part])
        if ranks is None:
            return self
        below = L1(self.level, self._spread(self._weights * ranks, np.zeros(x.size)))
        return below.within(self.lower, self.upper) if self.has_bounds else below

    def cvxpy_share(self, features: int) -> float:
        return self._norm.cvxpy_share(features) if self.level else 0.0

    def require_cvxpy_fits(self, features: int) -> None:
        if self.level:
            self._norm.require_cvxpy_fits(features)


def _water_filling(least: Floats, most: Floats, total: float) -> Floats:
    """One level, clipped to each interval, that makes the entries sum to the total if any does."""
    ends = np.concatenate([least, most])
    reach = np.abs(ends[np.isfinite(ends)]).sum() + abs(total)
    least, most = least.clip(min=-reach), most.clip(max=reach)
    ends = np.concatenate([least, most])
    order = np.argsort(ends, kind="stable")
    rising = np.cumsum(np.where(order < least.size, 1, -1))[:-1]
    sums = least.sum() + np.concatenate([[0.0], np.cumsum(rising * np.diff(ends[order]))])
    level = np.interp(total, sums, ends[order])
    if moving := np.count_nonzero((least < level) & (level < most)):  # the far ends cost some digits
        level += (total - np.clip(level, least, most).sum()) / moving
    return np.clip(level, least, most)
