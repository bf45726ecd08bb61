"""What the author of a loss writes."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.data.dataset import Dataset
from hdcvx.losses.pointwise import PointwiseLoss
from hdcvx.losses.scaled import ScaledLoss


class Loss(ABC):
    """A convex, non-negative ℓ(η, y) of a row's linear predictor η = b + x'θ and its response.

    The objective holds its weighted mean. Methods work on one entry a row, in the user's units.

    Attributes:
        is_strictly_convex: Whether ℓ is so in η, which proofs of uniqueness need.
        degree: The p with ℓ(cη, cy) = cᵖ·ℓ(η, y), if there is one. A CVXPY solver then sees a scaled y.
    """

    degree: ClassVar[float | None] = None
    is_strictly_convex: ClassVar[bool] = False

    @abstractmethod
    def value(self, eta: Floats, y: Floats) -> Floats: ...

    @abstractmethod
    def residual(self, eta: Floats, y: Floats) -> Floats:
        """The negative derivative of ℓ in η. At a kink, any value between its two sides."""

    @abstractmethod
    def dual(self, v: Floats, y: Floats) -> Floats:
        """The least value of ℓ(η, y) + v·η over η, for v within `dual_range`."""

    @abstractmethod
    def cvxpy(self, eta: Any, y: Floats) -> Any:
        """`value`, for a CVXPY expression."""

    def dual_range(self, y: Floats) -> tuple[Any, Any]:
        """The least and the greatest v at which `dual` is finite."""
        return -np.inf, np.inf

    def curvature(self, eta: Floats, y: Floats) -> Floats | None:
        """The second derivative, if ℓ has no kinks. It brings the native solver and the witness."""
        return None

    def escape(self, y: Floats) -> Floats | None:
        """For each row, 1 or -1 if ℓ falls for ever as η goes that way, and otherwise 0."""
        return None

    def encode(self, y: Any) -> tuple[Any, np.ndarray | None]:
        """The response as numbers, and the classes if it has any. Refuse here what ℓ cannot take."""
        return y, None

    def mean(self, eta: Floats) -> Floats:
        """The prediction of y."""
        return eta

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        """What cross-validation charges for a row that was left out."""
        return 2 * self.value(eta, y)

    def on(self, data: Dataset) -> tuple[ScaledLoss, Dataset]:
        """This loss of the data's y and weights, and the data in the units that suit it."""
        return PointwiseLoss.on(self, data)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={v!r}' for name, v in vars(self).items())})"
