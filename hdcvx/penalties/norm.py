"""What the author of a penalty writes."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask, scattered
from hdcvx.penalties.face import Face, Polyhedron


class Norm(ABC):
    """A norm N(v) that depends only on the magnitudes of v's entries.

    The penalty is lam·N(w·θ), where the weights w include any standard deviations. The engine applies lam,
    w and its own scaling, and leaves out the features of weight zero, so a norm knows of none of them.

    Four methods are required. Each of the others brings speed or a proof, and None says that it is absent.

    Attributes:
        blocks: If the norm is a sum over blocks of entries, the block of each, numbered from zero.
        sequence: If it weighs magnitudes by their rank, those weights.
        takes_bounds: Whether it has `face` and `prox_in_box`. If not, bounds become constraints.
    """

    blocks: Indices | None = None
    sequence: Floats | None = None
    takes_bounds: ClassVar[bool] = False

    @abstractmethod
    def value(self, v: Floats) -> float: ...

    @abstractmethod
    def dual(self, z: Floats) -> float:
        """The dual norm: the greatest z'v with N(v) ≤ 1."""

    @abstractmethod
    def prox(self, v: Floats, threshold: Any) -> Floats:
        """The minimiser of ‖p − v‖²/2 + threshold·N(p).

        With `blocks`, the threshold is an array with one value an entry, which is the same within a block.
        """

    @abstractmethod
    def cvxpy(self, v: Any) -> Any:
        """`value` for a CVXPY expression, or a pair of that and the constraints that define it, by name."""

    def restrict(self, entries: Indices, size: int) -> "Norm":
        """The norm of these of `size` entries, with the others at zero."""
        return _Restricted(self, entries, size)

    def face(self, v: Floats) -> Face | None:
        """The manifold through v on which the norm is smooth. It brings the native solver."""
        return None

    def prox_in_box(self, v: Floats, threshold: Any, lower: Floats, upper: Floats) -> Floats:
        raise NotImplementedError

    def block_duals(self, z: Floats) -> Floats:
        """The dual norm of z on each of the `blocks` alone."""
        assert self.blocks is not None
        return np.array([self.dual(z * (self.blocks == block)) for block in range(self.blocks.max() + 1)])

    def thresholds(self, v: Floats, z: Floats, level: float) -> Any:
        """What each |z| may reach before its entry leaves zero. It is quicker than asking `prox`."""
        return None

    def margin(self, v: Floats, z: Floats, outside: Mask) -> float | None:
        """1 − t, for the least t at which z, divided by t on the `outside` zeros, is a subgradient at v."""
        return None

    def violators(self, v: Floats, z: Floats, outside: Mask) -> Mask:
        """The entries outside that would enter."""
        return outside & (self.prox(v + z, 1.0) != 0)

    def margin_cuts(self, v: Floats, z: Any, t: Any) -> list[Any]:
        """CVXPY constraints for a margin of 1 − t on v's zeros, or any more that a solve has broken."""
        return []

    def solution_set(self, v: Floats, z: Floats, errors: Floats) -> Polyhedron | None:
        """The points that share v's subgradient z. A tie within the errors counts as one."""
        return None

    def tangent_weights(self, v: Floats, z: Floats) -> Floats | None:
        """Those of an ℓ1 norm below this one that touches it at v, if its own CVXPY form is large."""
        return None

    def cvxpy_share(self, size: int) -> float:
        """The share of its limit that the CVXPY form on this many entries takes up."""
        return 0.0

    def require_cvxpy_fits(self, size: int) -> None:
        """Refuse a CVXPY form past that limit."""
        return

    def clusters(self, v: Floats) -> tuple[Indices, ...] | None:
        """The entries that share each magnitude, largest first, if the norm ties any."""
        return None


class _Restricted(Norm):
    """Asks the whole norm, with zeros filled in. It has the four required methods, and no more."""

    def __init__(self, whole: Norm, entries: Indices, size: int) -> None:
        self._whole, self._entries, self._size = whole, entries, size

    def _filled(self, v: Floats | Mask) -> Floats:
        return scattered(v, self._entries, self._size)

    def value(self, v: Floats) -> float:
        return self._whole.value(self._filled(v))

    def dual(self, z: Floats) -> float:
        return self._whole.dual(self._filled(z))

    def prox(self, v: Floats, threshold: Any) -> Floats:
        return self._whole.prox(self._filled(v), threshold)[self._entries]

    def cvxpy(self, v: Any) -> Any:
        from scipy.sparse import eye_array

        return self._whole.cvxpy(eye_array(self._size, format="csc")[:, self._entries] @ v)

    def face(self, v: Floats) -> Face | None:
        if (face := self._whole.face(self._filled(v))) is None:
            return None
        positions = np.full(self._size, -1)
        positions[self._entries] = np.arange(v.size)
        face = face.keeping(np.bincount(face.groups, positions[face.features] < 0) == 0, self._filled(v))
        return Face(positions[face.features], face.groups, face.loadings, face.slope, face.curvature)

    def margin(self, v: Floats, z: Floats, outside: Mask) -> float | None:
        return self._whole.margin(self._filled(v), self._filled(z), self._filled(outside) > 0)
