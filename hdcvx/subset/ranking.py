"""The two best subsets met so far, which tell every search what it may ignore."""

import math

import numpy as np

from hdcvx.base.deadline import Deadline
from hdcvx.certificates.rounding import rounding_of
from hdcvx.subset.problem import Fitted, Problem


class Ranking:
    """Ranks subsets that hold the forced features and `size` candidates.

    Attributes:
        goal: The lower bound that proves the best subset optimal.
        cutoff: A subset with this RSS or more displaces neither of the two.
        deadline: After it, a step may stop short, and what it says of a bound must be dropped.
    """

    def __init__(self, problem: Problem, size: int, tol: float, deadline: Deadline | None = None) -> None:
        self.deadline = deadline or Deadline()
        self.problem, self.size, self._tol = problem, min(size, len(problem.candidates)), tol
        self.best = self.runner_up = Fitted(np.array([-1]), np.zeros(1), math.inf)
        self.goal = self.cutoff = math.inf

    def offer(self, subset: np.ndarray) -> float:
        """Price a subset from the data, keep it if it is one of the best two, and return its RSS."""
        subset = np.sort(subset)
        for known in (self.best, self.runner_up):
            if subset.tobytes() == known.subset.tobytes():
                return known.rss
        fitted = self.problem.fit(subset)
        if fitted.rss < self.best.rss:
            self.best, self.runner_up = fitted, self.best
            self.goal, self.cutoff = self._just_below(fitted), min(self.goal, self.cutoff)
        elif fitted.rss < self.runner_up.rss:
            self.runner_up, self.cutoff = fitted, min(self._just_below(fitted), self.cutoff)
        self.goal = min(self.goal, self.cutoff)
        return fitted.rss

    def offer_promising(self, subsets: np.ndarray, bounds: np.ndarray) -> None:
        """Offer the rows of `subsets`, best lower bound first, for as long as one could be kept."""
        for i in np.argsort(bounds):
            if bounds[i] >= self.cutoff or self.deadline.expired:
                break
            self.offer(subsets[i])

    def _just_below(self, fitted: Fitted) -> float:
        """Differences within the tolerance, or within rounding, are not worth a search."""
        rounding = rounding_of(min(float(np.abs(fitted.coef).sum()), 100.0))
        return fitted.rss * (1 - min(self._tol, 1) / 2) - rounding * (fitted.rss**0.5 + rounding)
