"""A working set with the constraints as extra rows of its least-squares problem."""

import math

import numpy as np
from scipy import sparse

from hdcvx.base.arrays import Floats, Indices, norm
from hdcvx.data.block import Block
from hdcvx.solvers.constrained.simple_form import SimpleForm


class BallRows:
    """The ball's rows that hold features of a working set, and the radius that is left for them."""

    def __init__(self, simple: SimpleForm, features: Indices) -> None:
        self.matrix, self.centre, self.room = np.empty((0, features.size)), np.empty(0), math.inf
        self.gram = sparse.coo_array((0, 0))
        if (ball := simple.ball) is not None:
            part = ball.matrix[:, features]
            filled = np.bincount(part.indices, minlength=part.shape[0]) > 0
            self.matrix, self.centre = part[np.flatnonzero(filled)], ball.centre[filled]
            self.room = ball.radius**2 - norm(ball.centre[~filled]) ** 2
            self.transposed = self.matrix.T
            self.gram = (self.transposed @ self.matrix).tocoo()


class Stacked(Block):
    """A block, then `rows`, then √stiffness times the ball's rows. Its features are its slots."""

    def __init__(self, block: Block, rows: Floats, ball: BallRows, stiffness: float) -> None:
        self._block, self._rows, self._ball, self._root = block, rows, ball, stiffness**0.5
        self.features = np.arange(block.size)
        self._held: Floats | None = None

    def dense(self) -> Floats:
        return np.vstack(
            [self._block.dense(), self._rows, self._root * (self._ball.matrix @ np.eye(self.size))]
        )

    def product(self, values: Floats) -> Floats:
        ball = self._root * (self._ball.matrix @ values.T).T
        return np.concatenate([self._block.product(values), values @ self._rows.T, ball], axis=-1)

    def correlate(self, residual: Floats) -> Floats:
        ball = residual.size - self._ball.centre.size
        own = ball - len(self._rows)
        result = self._block.correlate(residual[:own]) + residual[own:ball] @ self._rows
        if self._ball.centre.size:
            result += self._root * (self._ball.transposed @ residual[ball:])
        return result

    def gram(self) -> Floats:
        if self._held is None:
            own = self._block.gram()
            self._held = own[: self.size, : self.size] + self._rows.T @ self._rows
            self._held[self._ball.gram.coords] += self._root**2 * self._ball.gram.data
        return self._held
