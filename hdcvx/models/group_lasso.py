"""The group Lasso."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Names
from hdcvx.base.display import labels as feature_labels
from hdcvx.base.display import listing
from hdcvx.data.arguments import as_labels, as_number
from hdcvx.data.features import frozen_features, positions
from hdcvx.data.frames import is_from
from hdcvx.data.inputs import as_vector, require_non_negative
from hdcvx.data.units import Units
from hdcvx.models.norm_model import LossModel
from hdcvx.penalties.group import GroupNorm
from hdcvx.penalties.penalty import Penalty
from hdcvx.penalties.scaled_norm import scaled_norm


@dataclass(frozen=True, repr=False, eq=False)
class GroupLasso(LossModel):
    """Minimise the mean loss + lam·(a·‖wθ‖₁ + (1 − a)·Σ c_g·‖(wθ)_g‖₂), so that groups enter whole.

    With a = 0, the dual is the Lasso's with the constraint ‖(X'u/w)_g‖₂ ≤ lam·c_g for each group g.

    Attributes:
        lam: The level.
        groups: A label for each feature, in any order; or a mapping or Series from features to labels; or a
            mapping from labels to lists of features; or a list of such lists, which are labelled from 0.
            A feature that is left out is a group by itself.
        group_weights: The c_g: one number, a mapping by label, or a vector in the order of the sorted labels.
            By default the root of each group's size. Zero leaves a group unpenalised if a is 0.
        l1_ratio: a, which lets features inside a group be zero.
        weights: The feature weights w. Zero leaves a feature unpenalised.
        loss: As for `Lasso`.
        lower: Lower bounds on the coefficients.
        upper: Upper bounds on the coefficients.
    """

    groups: Any = None
    _: KW_ONLY
    group_weights: Any = None
    l1_ratio: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("l1_ratio", as_number(self.l1_ratio, "l1_ratio"))
        if self.l1_ratio > 1:
            raise ValueError(f"l1_ratio must be at most 1, but is {self.l1_ratio}.")
        if self.groups is not None:
            self._set("groups", _frozen_groups(self.groups))
        if (given := self.group_weights) is not None:
            is_keyed = hasattr(given, "items")
            values = as_vector(
                list(dict(given).values()) if is_keyed else np.atleast_1d(given), "group_weights"
            )
            require_non_negative(values, "group_weights")
            vector = values.copy() if is_keyed or np.ndim(given) else values.item()
            self._set(
                "group_weights", dict(zip(dict(given), values.tolist(), strict=True)) if is_keyed else vector
            )

    def penalty(self, units: Units, unit: float = 1.0) -> Penalty:
        """A group's two weights are scaled to sum to 1, and their sum joins its features' own."""
        labels, blocks = self._blocks(units.factors.size, units.names)
        of_norm = (1 - self.l1_ratio) * self._weight_of_each(labels, np.bincount(blocks))[blocks]
        sums: Floats = self.l1_ratio + of_norm
        weights = self._scaled_weights(self.weights, units) * sums
        kept, is_l1 = np.flatnonzero(weights), self.l1_ratio == sums
        blocks = np.where(is_l1, blocks.size + np.arange(blocks.size), blocks)
        norm = GroupNorm(blocks[kept], np.where(is_l1, 0.0, self.l1_ratio)[kept] / sums[kept])
        return scaled_norm(norm, self._level(units, unit), weights, self._box(units))

    def group_labels(self, d: int, names: Names) -> list[Any]:
        labels, blocks = self._blocks(d, names)
        alone = feature_labels(names, np.flatnonzero(blocks >= labels.size))
        every = [*labels.tolist(), *(f"feature {name}" for name in alone)]
        return [every[block] for block in blocks]

    def _blocks(self, d: int, names: Names) -> tuple[np.ndarray, Indices]:
        """The sorted labels, and each feature's number among them. Features without one follow."""
        groups = {} if self.groups is None else self.groups
        if not isinstance(groups, dict):
            return as_labels(groups, "groups", d, "columns of X")
        labels, numbers = as_labels(list(groups.values()), "groups")
        blocks = np.full(d, -1)
        blocks[positions(list(groups), names, d, "groups")] = numbers
        blocks[blocks < 0] = labels.size + np.arange(d - numbers.size)
        return labels, blocks

    def _weight_of_each(self, labels: np.ndarray, sizes: Indices) -> Floats:
        weights, given = np.sqrt(sizes), self.group_weights
        if isinstance(given, dict):
            numbers = {str(label): number for number, label in enumerate(labels)}
            numbers |= {label: number for number, label in enumerate(labels.tolist())}
            if unknown := [repr(label) for label in given if label not in numbers]:
                raise ValueError(f"group_weights names groups that do not exist: {listing(unknown)}.")
            weights[[numbers[label] for label in given]] = list(given.values())
        elif isinstance(given, np.ndarray) and given.size != sizes.size:
            raise ValueError(f"group_weights has length {given.size}, but there are {sizes.size} groups.")
        elif given is not None:
            weights[:] = given
        return weights


def _lists_features(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _frozen_groups(groups: Any) -> np.ndarray | dict[Any, Any]:
    """A private copy: one label a feature, or labels by feature."""
    if isinstance(groups, list | tuple) and any(map(_lists_features, groups)):
        groups = dict(enumerate(groups))
    is_series = is_from(groups, "pandas", "Series") and groups.index.tolist() != list(range(len(groups)))
    if not (is_series or isinstance(groups, Mapping)):
        labels, numbers = as_labels(groups, "groups")
        return labels[numbers]
    pairs = list(
        zip(frozen_features(groups.index, "groups"), groups, strict=True) if is_series else groups.items()
    )
    if any(_lists_features(value) for _, value in pairs):
        pairs = [
            (feature, label) for label, members in pairs for feature in frozen_features(members, "groups")
        ]
    if len(by_feature := dict(pairs)) < len(pairs):
        raise ValueError("groups puts a feature in more than one group, but groups must not overlap.")
    return by_feature
