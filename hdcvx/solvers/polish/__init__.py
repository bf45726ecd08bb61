"""From an approximate point to an exact one: guess its face, solve on that, and certify again."""

from hdcvx.solvers.polish.corrections import polish
from hdcvx.solvers.polish.least_squares import EXACT, certified, solve_on_face

__all__ = ["EXACT", "certified", "polish", "solve_on_face"]
