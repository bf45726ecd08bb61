"""Checks on the arguments that several procedures share."""

from typing import Any

import numpy as np

from hdcvx.base.arrays import Indices
from hdcvx.data.arguments import as_labels


def group_numbers(groups: Any, n: int, argument: str = "groups") -> Indices:
    """Each row's group, numbered from zero. Without groups, each row is its own."""
    return np.arange(n) if groups is None else as_labels(groups, argument, n, own_order=False)[1]
