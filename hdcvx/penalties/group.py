"""The group norm, and its mix with the ℓ1 norm."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import EPS, Floats, Indices, Mask
from hdcvx.penalties.face import Face, Polyhedron
from hdcvx.penalties.norm import Norm


class GroupNorm(Norm):
    """Σ over the groups g of αg·‖vg‖₁ + (1 − αg)·‖vg‖₂, for shares α below 1."""

    blocks: Indices
    takes_bounds = True

    def __init__(self, blocks: Indices, shares: Floats) -> None:
        """Both have one entry a feature."""
        _, first, self.blocks = np.unique(blocks, return_index=True, return_inverse=True)
        self._shares, self._group_shares, self._is_sparse = shares, shares[first], bool(shares.any())

    def _sums(self, values: Any) -> Any:
        return np.bincount(self.blocks, values, self._group_shares.size)

    def _norms(self, v: Floats) -> Floats:
        return np.sqrt(self._sums(v * v))

    def _soft(self, v: Floats, threshold: Any) -> Floats:
        return v - v.clip(-threshold * self._shares, threshold * self._shares) if self._is_sparse else v

    def value(self, v: Floats) -> float:
        return float(self._shares @ np.abs(v) + (1 - self._group_shares) @ self._norms(v))

    def block_duals(self, z: Floats) -> Floats:
        """For each group, the t with ‖soft(z, t·α)‖ = t·(1 − α), which Newton's method nears from below."""
        if not self._is_sparse:
            return self._norms(z)
        t, rest = np.zeros(self._group_shares.size), 1 - self._group_shares
        for _ in range(100):
            excess = self._soft(np.abs(z), t[self.blocks])
            norms = self._norms(excess)
            step = (norms - t * rest) / (
                self._group_shares * self._sums(excess) / (norms + (norms == 0)) + rest
            )
            t = t + step
            if (step <= 2 * EPS * t).all():
                break
        return t

    def dual(self, z: Floats) -> float:
        return float(self.block_duals(z).max())

    def prox(self, v: Floats, threshold: Any) -> Floats:
        v = self._soft(v, threshold)
        norms, cut = self._norms(v)[self.blocks], threshold * (1 - self._shares)
        return v * np.divide(norms - cut, norms, out=np.zeros(v.size), where=norms > cut)

    def prox_in_box(self, v: Floats, threshold: Any, lower: Floats, upper: Floats) -> Floats:
        """A group is clip(s·v) for the s in [0, 1] at which its norm is threshold·s/(1 − s)."""
        v, cut, s = self._soft(v, threshold), threshold * (1 - self._shares), np.zeros(v.size)
        for step in 0.5 ** np.arange(1, 56):
            trial = s + step
            s = np.where(
                self._norms((trial * v).clip(lower, upper))[self.blocks] * (1 - trial) >= cut * trial,
                trial,
                s,
            )
        return (s * v).clip(lower, upper)

    def restrict(self, entries: Indices, size: int) -> "GroupNorm":
        return GroupNorm(self.blocks[entries], self._shares[entries])

    def thresholds(self, v: Floats, z: Floats, level: float) -> Floats:
        """A group at zero leaves it whole, so each of its entries violates by as much as the group does."""
        is_active = self._sums(v != 0)[self.blocks] > 0
        return np.where(is_active, level * self._shares, z - (self.block_duals(z) - level)[self.blocks])

    def face(self, v: Floats) -> Face:
        """On a group with direction e, the Hessian is (1 − α)(I − ee')/‖v‖."""
        from scipy.sparse import csr_array, diags_array

        norms = self._norms(v)[self.blocks]
        entries = np.flatnonzero((norms > 0) & ((v != 0) | (self._shares == 0)))
        shares, norms, count = self._shares[entries], norms[entries], entries.size
        directions, roots = v[entries] / norms, np.sqrt((1 - shares) / norms)
        places, shape = (np.arange(count), self.blocks[entries]), (count, self._group_shares.size)
        along = csr_array((roots * directions, places), shape) @ csr_array((directions, places), shape).T
        curvature = diags_array(roots, shape=(count, count), format="csr") - along
        return Face.on(entries, shares * np.sign(v[entries]) + (1 - shares) * directions, curvature)

    def margin(self, v: Floats, z: Floats, outside: Mask) -> float:
        return 1 - self.dual(z * outside)

    def margin_cuts(self, v: Floats, z: Any, t: Any) -> list[Any]:
        import cvxpy as cp

        entries = np.flatnonzero(self._sums(v != 0)[self.blocks] == 0)
        if t.value is not None or not entries.size:
            return []
        idle = self.restrict(entries, v.size)
        excess = cp.pos(cp.abs(z[entries]) - t * idle._shares) if idle._is_sparse else z[entries]
        return [norms <= t * (1 - idle._group_shares[groups]) for groups, norms in idle._cvxpy_norms(excess)]

    def solution_set(self, v: Floats, z: Floats, errors: Floats) -> Polyhedron:
        """A group whose z is on its ball's surface may be any multiple of soft(z, α). The others are zero."""
        from scipy.sparse import diags_array

        is_tied = (self.block_duals(np.abs(z) + errors) >= 1) | (self._sums(v != 0) > 0)
        rays = self._soft(z, 1.0)
        entries = np.flatnonzero(is_tied[self.blocks] & (rays != 0))
        entries = entries[np.argsort(self.blocks[entries], kind="stable")]
        tied, groups = np.unique(self.blocks[entries], return_inverse=True)
        error = (self._norms(errors) / (1 - self._group_shares))[tied].max(initial=0.0)
        face, walls = Face(entries, groups, rays[entries], np.zeros(tied.size)), np.ones(tied.size)
        return Polyhedron(face, diags_array(walls, shape=(tied.size,) * 2), 0 * walls, error)

    def _cvxpy_norms(self, v: Any) -> list[tuple[Indices, Any]]:
        """The groups of each size, and their norms as one expression."""
        import cvxpy as cp

        sizes, order, parts = np.bincount(self.blocks), np.argsort(self.blocks, kind="stable"), []
        for size in np.unique(sizes):
            stacked = cp.reshape(v[order[sizes[self.blocks[order]] == size]], (-1, size), order="C")
            norms = cp.norm2(stacked, axis=1) if size > 1 else cp.abs(stacked[:, 0])
            parts.append((np.flatnonzero(sizes == size), norms))
        return parts

    def cvxpy(self, v: Any) -> Any:
        import cvxpy as cp

        value = sum((1 - self._group_shares[groups]) @ norms for groups, norms in self._cvxpy_norms(v))
        return value + self._shares @ cp.abs(v) if self._is_sparse else value
