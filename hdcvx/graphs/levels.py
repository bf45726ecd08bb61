"""Three ways to choose a graph's level."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

from hdcvx.base.arrays import Floats, Indices, Mask
from hdcvx.base.parallel import parallel_map
from hdcvx.graphs.chance import Chance
from hdcvx.graphs.result import LevelChoice, adjacency_of
from hdcvx.selection.nodewise import Nodewise, Regressions
from hdcvx.selection.sample import Sample
from hdcvx.solvers.solution import Settings

_STEP = 0.9  # from one level to the next
_LEVELS_PER_BATCH = 6
_LEAST_LAM = 1e-3  # of the largest
_PATIENCE = 4  # levels past the least extended BIC, after which the search stops
_SUBSAMPLES = 20


def _batches(nodewise: Nodewise) -> Iterator[Floats]:
    """A geometric grid a few levels at a time, so that a search never pays for the dense end."""
    lams = (nodewise.largest_lam() or 1.0) * _STEP ** np.arange(math.log(_LEAST_LAM, _STEP))
    for start in range(0, lams.size, _LEVELS_PER_BATCH):
        yield lams[start : start + _LEVELS_PER_BATCH]
        if nodewise.settings.deadline.expired:
            return


def by_formula(chance: Chance, alpha: float) -> LevelChoice:
    """Meinshausen and Bühlmann's level, which joins two separate components with probability ≤ alpha."""
    lam = -NormalDist().inv_cdf(alpha / (2 * chance.varying**2)) / chance.n**0.5
    return LevelChoice("mb", lam, np.empty(0), np.empty(0))


def by_extended_bic(
    nodewise: Nodewise, chance: Chance, gamma: float, fdr: float, n_jobs: int | None
) -> LevelChoice:
    """The level with the least sum, over the nodes, of the extended BIC of their least-squares refits.

    A level at which chance explains more than `fdr` of the edges scores infinity.
    """
    lams: list[float] = []
    scores: list[float] = []
    price = math.log(chance.n) + 2 * gamma * math.log(chance.varying)
    for batch in _batches(nodewise):
        solved = nodewise.solve(batch, n_jobs)
        if lams and nodewise.settings.deadline.expired:
            break
        scores += [
            math.inf if chance.false_share(fits) > fdr else _extended_bic(fits, nodewise, price)
            for fits in solved
        ]
        lams += batch.tolist()
        # Between strong edges and weak ones the score is level for a while, so only a rise counts.
        if sum(score > min(scores) for score in scores[int(np.argmin(scores)) :]) >= _PATIENCE:
            break
    return LevelChoice("ebic", lams[int(np.argmin(scores))], np.array(lams), np.array(scores))


def _extended_bic(fits: Regressions, nodewise: Nodewise, price: float) -> float:
    n, sizes = nodewise.design.shape[0], np.diff(fits.coefs.indptr)
    if sizes.max() > n / 2:  # such a refit nears interpolation, where the likelihood has no bound
        return math.inf
    errors = nodewise.refit_errors(fits.coefs).clip(1e-6)  # nor has it for a duplicated column
    score = n * np.log(errors).sum() + sizes.sum() * price
    return round(float(score), 3)  # equal supports must tie, whatever the rounding


def by_stability(
    nodewise: Nodewise,
    chance: Chance,
    Z: Any,
    sample: Sample,
    most: float,
    fdr: float,
    seed: Any,
    n_jobs: int | None,
) -> LevelChoice:
    """StARS: the least level down to which subsamples disagree on at most this share of the pairs."""
    n, d = chance.n, chance.varying
    rng = np.random.default_rng(seed)
    size = int(min(10 * n**0.5, 0.8 * n))
    noise = by_formula(chance, 0.05).lam * (n / size) ** 0.5  # the most that chance gives a subsample
    chosen = 0
    subsamples = [np.sort(rng.choice(n, size, replace=False)) for _ in range(_SUBSAMPLES)]
    lams: list[float] = []
    scores: list[float] = []
    for batch in _batches(nodewise):
        shared = Z, sample, batch, chance.rule, nodewise.settings
        graphs = parallel_map(_adjacencies, subsamples, shared=shared, n_jobs=n_jobs, description="StARS")
        if nodewise.settings.deadline.expired:  # unfinished graphs are empty, which would look stable
            return LevelChoice(
                "stars", lams[chosen] if lams else float(batch[0]), np.array(lams), np.array(scores)
            )
        for first, *others in zip(*graphs, strict=True):
            shares = sum(others, first).data / _SUBSAMPLES
            scores.append(float(2 * shares @ (1 - shares)) / max(d * (d - 1), 1))
        lams += batch.tolist()
        chosen = _last_stable(np.array(scores) <= most, np.array(lams) >= noise)
        if lams[-1] < noise and chosen < len(lams) - 1:
            break
    # Most pairs are stable in any sparse graph, even one of pure noise.
    solved = nodewise.solve(np.array(lams[: chosen + 1]), n_jobs)
    chosen = max((i for i, fits in enumerate(solved) if chance.false_share(fits) <= fdr), default=0)
    return LevelChoice("stars", lams[chosen], np.array(lams), np.array(scores))


def _last_stable(stable: Mask, above_noise: Mask) -> int:
    """The end of the last stable run that starts above the noise.

    True edges also flicker as they enter, and among few nodes that alone passes the limit for a while.
    """
    chosen = int(np.flatnonzero(stable & above_noise).max(initial=0))
    while chosen + 1 < stable.size and stable[chosen + 1]:
        chosen += 1
    return chosen


def _adjacencies(rows: Indices, Z: Any, sample: Sample, lams: Floats, rule: str, settings: Settings) -> list:
    if settings.deadline.expired:
        return []
    nodewise = Nodewise(sample.dataset(Z, rows, fit_intercept=True).measured().design, settings)
    return [adjacency_of(fits.coefs, rule) for fits in nodewise.solve(lams, n_jobs=1)]
