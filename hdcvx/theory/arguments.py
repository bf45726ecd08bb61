"""The arguments that the theory's functions share."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats
from hdcvx.data.inputs import as_vector


def as_fractions(values: Any, argument: str) -> Floats:
    """An array of the same shape, with entries from 0 to 1."""
    fractions = as_vector(np.ravel(values), argument).reshape(np.shape(values))
    if ((fractions < 0) | (fractions > 1)).any():
        raise ValueError(f"{argument} must lie between 0 and 1, but has {values}.")
    return fractions
