"""The Gram matrix A'A + diag(ridge), made only as far as a search asks for it."""

from collections.abc import Iterator

import numpy as np

from hdcvx.base.compiled import kernel
from hdcvx.data.design import Design

_MOST_CACHED = 2**25
# With room for fewer rows than this, a relaxation would spend its time making the same rows again.
_ENOUGH_ROWS = 2000
_OPERATIONS_PER_BLOCK = 2**31


@kernel
def _combine(rows: np.ndarray, slots: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(rows.shape[1])
    for i in range(len(slots)):
        if weights[i] != 0:
            row, weight = rows[slots[i]], weights[i]
            for j in range(len(total)):
                total[j] += weight * row[j]
    return total


@kernel
def _gather(rows: np.ndarray, slots: np.ndarray, features: np.ndarray) -> np.ndarray:
    block = np.empty((len(slots), len(slots)))
    for i in range(len(slots)):
        for j in range(len(slots)):
            block[i, j] = rows[slots[i], features[j]]
    return block


class Gram:
    """Remembers the rows that it has made, in bounded memory."""

    def __init__(self, design: Design, ridge: np.ndarray) -> None:
        self._design, self._ridge = design, ridge
        self._n, self._d = design.shape
        self._rows, self._slots, self._used = np.empty((0, self._d)), np.full(self._d, -1), 0
        self._keeps_enough = self._d * min(self._d, _ENOUGH_ROWS) <= _MOST_CACHED
        self._whole, self._made = self._rows, 0
        self._step = max(_OPERATIONS_PER_BLOCK // (self._n * max(self._d, 256)), 1)
        if design.storage == "operator":  # which gains nothing from blocks
            self._step = 1

    @property
    def whole(self) -> np.ndarray:
        """All of it. Read it only."""
        for _ in self.completing():
            pass
        return self._whole

    def completing(self) -> Iterator[float]:
        """Make all of it as steps of a search, each of which yields the bound 0."""
        while (start := self._made) < self._d:
            self._whole = self._whole if start else np.empty((self._d, self._d))
            self._made = min(start + self._step, self._d)
            self._fill(self._whole[start:], np.arange(start, self._made))
            if self._made < self._d:
                yield 0.0
            else:
                self._rows, self._slots = self._whole, np.arange(self._d)

    def rows(self, features: np.ndarray) -> np.ndarray:
        """A copy of some rows."""
        slots = self._slots_of(features)
        return self._rows[slots]

    def block(self, features: np.ndarray) -> np.ndarray:
        """A copy of some rows and the same columns."""
        if self._keeps_enough:
            slots = self._slots_of(features)
            return _gather(self._rows, slots, features)
        columns = self._design.columns(features)
        return columns.T @ columns + np.diag(self._ridge[features])

    def times(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The product with a vector that has these values at these features."""
        if self._keeps_enough:
            slots = self._slots_of(features)
            return _combine(self._rows, slots, values)
        product = self._design.correlate(self._design.columns(features) @ values)
        product[features] += self._ridge[features] * values
        return product

    def _slots_of(self, features: np.ndarray) -> np.ndarray:
        slots = self._slots[features]
        if slots.min(initial=0) >= 0:
            return slots
        missing = features[slots < 0]
        if self._used + len(missing) > len(self._rows):
            capacity = min(self._d, max(_MOST_CACHED // self._d, len(features)))
            if capacity > len(self._rows):
                self._rows = np.empty((capacity, self._d))  # memory is taken only as rows are written
            self._slots[:], self._used, missing = -1, 0, features
        self._fill(self._rows[self._used :], missing)
        self._slots[missing] = self._used + np.arange(len(missing))
        self._used += len(missing)
        return self._slots[features]

    def _fill(self, rows: np.ndarray, features: np.ndarray) -> None:
        for start in range(0, len(features), self._step):
            block = features[start : start + self._step]
            rows[start : start + len(block)] = self._design.correlate(self._design.columns(block).T)
        rows[np.arange(len(features)), features] += self._ridge[features]
