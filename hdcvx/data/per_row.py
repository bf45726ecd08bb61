"""The arguments that give a value for each row, besides X and y."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices
from hdcvx.data.dense import LARGEST
from hdcvx.data.inputs import as_vector, require_non_negative

_ARGUMENTS = ("sample_weight", "sample_counts")


@dataclass(frozen=True, eq=False)
class PerRow:
    """Row i stands for `sample_counts[i]` observations, each of relative weight `sample_weight[i]`.

    A public call makes one from its arguments as they are, and `checked` turns those into vectors.

    Attributes:
        weights_repeat: Whether weights are counts, which need not be whole, as they are in scikit-learn.
    """

    sample_weight: Any = None
    sample_counts: Any = None
    weights_repeat: bool = False

    @property
    def given(self) -> dict[str, Any]:
        """The arguments that were given, by name."""
        return {name: values for name in _ARGUMENTS if (values := getattr(self, name)) is not None}

    def checked(self, n: int) -> "PerRow":
        if not (given := self.given):
            return self
        vectors: dict[str, Any] = {name: _amounts(values, name, n) for name, values in given.items()}
        checked = replace(self, **vectors)
        if checked.sample_counts is not None and (checked.sample_counts % 1).any():
            raise ValueError("sample_counts must be whole numbers. Give other weights as sample_weight.")
        if not 0 < np.max(checked.weights) < LARGEST:
            raise ValueError(f"{' times '.join(given)} must not be all zero, nor reach {LARGEST:g}.")
        return checked

    def take(self, rows: Indices) -> "PerRow":
        return replace(self, **{name: values[rows] for name, values in self.given.items()})

    def only(self, rows: Indices, n: int) -> "PerRow":
        """The same as `take`, for data that keeps all n rows: the others are observed no times."""
        return replace(self, sample_counts=np.bincount(rows, self.take(rows).sample_counts, n))

    @property
    def weights(self) -> Any:
        """Each row's weight in the loss, up to a common factor, or None if neither argument was given."""
        weights, counts = self.sample_weight, self.sample_counts
        return counts if weights is None else weights if counts is None else weights * counts

    def counts(self, n: int) -> Floats:
        """The number of observations in each row. A row of weight zero has none."""
        if (weights := self.weights) is None:
            return np.ones(n)
        if self.weights_repeat:
            return weights
        return (weights > 0) * (1.0 if self.sample_counts is None else self.sample_counts)


def _amounts(values: Any, argument: str, n: int) -> Floats:
    vector = as_vector(np.full(n, values) if np.isscalar(values) else values, argument, n)
    require_non_negative(vector, argument)
    return vector


PLAIN = PerRow()
