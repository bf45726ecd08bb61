"""The sets on which a penalty is smooth, and on which it has a given subgradient."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Face:
    """The manifold through a point x on which a penalty is smooth.

    On it, x[features] = loadings·v[groups] for a shorter vector v, and the other entries keep their values.
    To second order at x, the penalty is slope'v + ‖curvature·v‖²/2 plus a constant.

    Attributes:
        groups: Non-decreasing, from zero. The Lasso has one feature a group, SLOPE one cluster.
        curvature: A sparse matrix R with R'R the Hessian, or None if the penalty is linear there.
    """

    features: Indices
    groups: Indices
    loadings: Floats
    slope: Floats
    curvature: Any = None

    @classmethod
    def on(cls, features: Indices, slope: Floats, curvature: Any = None) -> "Face":
        """The face on which each of these features moves by itself."""
        return cls(features, np.arange(features.size), np.ones(features.size), slope, curvature)

    def merge(self, by_feature: Floats) -> Floats:
        """Columns, or correlations, of the groups from those of the features (on the last axis)."""
        loaded = by_feature * self.loadings
        if self.slope.size == self.features.size:
            return loaded
        return np.add.reduceat(loaded, np.searchsorted(self.groups, np.arange(self.slope.size)), axis=-1)

    def values(self, x: Floats) -> Floats:
        return self.merge(x[self.features]) / self.merge(self.loadings)

    def place(self, values: Floats, x: Floats) -> Floats:
        """A copy of x that has these values on the face."""
        moved = x.copy()
        moved[self.features] = self.loadings * values[self.groups]
        return moved

    def basis(self, d: int) -> Any:
        """The sparse matrix that takes v to x."""
        from scipy.sparse import csc_array

        return csc_array((self.loadings, (self.features, self.groups)), shape=(d, self.slope.size))

    def stationarity(self, x: Floats, correlation: Floats) -> Floats:
        """The correlation less the penalty's gradient along the face, which is zero at an optimum."""
        misfit = self.merge(correlation[self.features]) - self.slope
        if self.curvature is None:
            return misfit
        return misfit - self.curvature.T @ (self.curvature @ self.values(x))

    def rescaled(self, sizes: Floats) -> "Face":
        """The same face, with v in units of these sizes."""
        curvature = None if self.curvature is None else self.curvature.multiply(sizes).tocsr()
        loadings = self.loadings * sizes[self.groups]
        return Face(self.features, self.groups, loadings, self.slope * sizes, curvature)

    def keeping(self, kept: Mask, x: Floats) -> "Face":
        """The face on which only these groups move."""
        members, numbers = kept[self.groups], np.cumsum(kept) - 1
        slope, curvature = self.slope, self.curvature
        if curvature is not None:
            slope = slope + curvature.T @ (curvature @ (self.values(x) * ~kept))
            curvature = curvature[:, np.flatnonzero(kept)]
        groups = numbers[self.groups[members]]
        return Face(self.features[members], groups, self.loadings[members], slope[kept], curvature)


@dataclass(frozen=True)
class Polyhedron:
    """The points face.place(v, x) with walls·v ≥ floors. The face's slope plays no part.

    Attributes:
        error: The relative error in the loadings, where they are read from a dual point.
    """

    face: Face
    walls: Any
    floors: Floats
    error: float = 0.0
