"""Penalties. A `Norm` is written in the user's units, and a `Penalty` is what the solvers make of it."""

from hdcvx.penalties.face import Face
from hdcvx.penalties.norm import Norm

__all__ = ["Face", "Norm"]
