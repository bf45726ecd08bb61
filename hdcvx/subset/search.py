"""Runs the searches that suit a problem, in turns, until one has a proof or the time is up.

A search is a generator. It offers subsets to the ranking, and after each short step yields a lower bound
on the RSS of every subset that it has neither offered nor found to be past the ranking's cutoff.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hdcvx.base.arrays import NO_INDICES, largest
from hdcvx.base.deadline import GRACE, Deadline
from hdcvx.base.progress import progress
from hdcvx.subset import factor_tree, incumbents, perspective_tree
from hdcvx.subset.last_level import enumerate_by_rows
from hdcvx.subset.problem import Problem
from hdcvx.subset.ranking import Ranking

# Generous speeds, which only decide what is tried and when.
_SUBSETS_PER_SECOND = 5e9
_OPERATIONS_PER_SECOND = 3e10
_LEAST_SECONDS_FOR_RUNNER_UP = 0.02


@dataclass
class Outcome:
    """A ranking, and a lower bound on the RSS of every subset other than its best two."""

    ranking: Ranking
    rest_bound: float = 0.0
    timed_out: bool = False

    @property
    def bound(self) -> float:
        return min(self.rest_bound, self.ranking.best.rss)

    @property
    def proved(self) -> bool:
        return self.rest_bound >= self.ranking.goal

    @property
    def runner_up_proved(self) -> bool:
        return self.rest_bound >= self.ranking.cutoff


@dataclass
class _Turn:
    """The search that is `due` first goes next. Each second that it takes delays it by 1/share."""

    steps: Iterator[float]
    due: float = 0.0
    share: float = 1.0


def search(
    problem: Problem, size: int, deadline: Deadline, tol: float, start: np.ndarray = NO_INDICES
) -> Outcome:
    """Look for the best two subsets with `size` candidates. `start` lists promising ones, best first."""
    # Its grace starts no sooner than now, so that even the shortest limit leaves a good subset.
    outcome = Outcome(ranking := Ranking(problem, size, tol, Deadline(deadline.remaining + GRACE)))
    if ranking.size in (0, len(problem.candidates)):
        ranking.offer(np.concatenate([problem.forced, problem.candidates[: ranking.size]]))
        return Outcome(ranking, math.inf)
    if len(start):
        incumbents.improve_from(ranking, start)
    if problem.d <= 16 * size and problem.design.factoring_seconds(problem.d) <= ranking.deadline.remaining:
        problem.gram.whole  # noqa: B018 (one product costs less than its rows one by one)
    incumbents.improve_from(ranking)
    _take_turns(_plan(outcome, deadline), outcome, deadline)
    outcome.timed_out = deadline.expired and not outcome.proved
    return outcome


def _plan(outcome: Outcome, deadline: Deadline) -> list[_Turn]:
    ranking = outcome.ranking
    problem, size = ranking.problem, ranking.size
    if size == 1:
        return [_Turn(enumerate_by_rows(ranking))]
    n, d = problem.n, len(problem.forced) + len(problem.candidates)
    setup = (n + d) * d * d / _OPERATIONS_PER_SECOND
    relaxes, prunes = perspective_tree.applies(problem), factor_tree.has_bounds(problem, d)
    countable = math.comb(len(problem.candidates), size) <= _SUBSETS_PER_SECOND * max(deadline.remaining, 1)
    turns = [_Turn(incumbents.restarts(ranking), due=0.02 + setup, share=0.25)]
    if relaxes:
        turns.append(_Turn(perspective_tree.search(ranking), due=0.02 if d <= 100 else 0.0))
    if prunes and 40 < d < n:
        due, share = (0.1, 0.25) if d <= 80 else (setup, 1.0)
        turns.append(_Turn(perspective_tree.search_borrowing(ranking), due, share))
    if (prunes or countable) and factor_tree.fits_in_memory(problem, size):
        turns.append(_Turn(factor_tree.search(ranking, lambda: ranking.cutoff), due=setup))
        if prunes:
            turns.append(_Turn(_rising_bounds(outcome), due=0.25 + 4 * setup, share=0.125))
    elif countable:
        turns.append(_Turn(enumerate_by_rows(ranking)))
    if d < 2 * n and n * d * d <= (1e8 if problem.boxed else 1e9):
        turns.append(_Turn(_fit_all(ranking), due=0.005 + 20 * setup))
    return turns


def _take_turns(turns: list[_Turn], outcome: Outcome, deadline: Deadline) -> None:
    ranking, started, stop = outcome.ranking, time.monotonic(), math.inf
    with progress("best subset", None, "step") as bar:
        while turns and not outcome.runner_up_proved:
            turn, before = min(turns, key=lambda turn: turn.due), time.monotonic()
            if (bound := next(turn.steps, None)) is None:
                turns.remove(turn)
                continue
            if ranking.deadline.expired:
                break
            now = time.monotonic()
            turn.due += (now - before) / turn.share
            outcome.rest_bound = max(outcome.rest_bound, min(bound, ranking.cutoff))
            if outcome.proved:  # the runner-up may take as long again, and no longer
                stop = min(stop, now + max(now - started, _LEAST_SECONDS_FOR_RUNNER_UP))
            else:
                bar.set_postfix_str(f"gap {1 - outcome.bound / ranking.best.rss:.2%}", refresh=False)
            bar.update()
            if now >= stop or (deadline.expired and now > started + 1e-3):
                break


def _rising_bounds(outcome: Outcome) -> Iterator[float]:
    """Prove higher and higher bounds, as a depth-first search shows little progress until it ends."""
    ranking, part, last_steps = outcome.ranking, 1 / 16, 0
    distance = ranking.goal - outcome.rest_bound
    while not outcome.proved:
        target, steps = min(outcome.rest_bound + part * distance, ranking.goal), 0
        for _ in factor_tree.search(ranking, lambda: min(target, ranking.cutoff)):  # noqa: B023 (used at once)
            steps += 1
            yield 0.0
        yield target
        part *= 1.5 if steps < 2 * last_steps else 0.6 if steps > 4 * last_steps else 1.0
        last_steps = steps


def _fit_all(ranking: Ranking) -> Iterator[float]:
    """The fit on all features is a bound, and the optimum if k is above the rank or the box is tight."""
    problem = ranking.problem
    full = problem.fit(np.concatenate([problem.forced, problem.candidates]))
    used = largest(np.abs(full.coef[len(problem.forced) :]), ranking.size)
    incumbents.descend(ranking, np.concatenate([problem.forced, problem.candidates[used]]))
    yield full.rss * (1 - 1e-12)
