"""The best subset of each size, with the criteria that choose among them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from hdcvx.base.arrays import Floats, Indices, Mask, Names
from hdcvx.base.display import Displayed, Summary, Table, listing
from hdcvx.base.errors import warn
from hdcvx.base.progress import progress
from hdcvx.data.arguments import as_choice, as_counts
from hdcvx.data.dataset import Dataset
from hdcvx.data.evidence import FAILURE_PROBABILITY, Evidence
from hdcvx.data.per_row import PerRow
from hdcvx.data.prediction import predict
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.task import Task
from hdcvx.models.best_subset import BestSubset
from hdcvx.models.model import Model
from hdcvx.solvers.solution import Settings
from hdcvx.subset.route import solve_sizes

_LARGEST_DEFAULT_K = 10
_CRITERIA = ("aic", "bic", "ebic")


@dataclass(frozen=True, repr=False, eq=False)
class SubsetPath(Displayed):
    """The best subset of each size. `path[i]` is the `Fit` for `ks[i]`, and `path.best()` picks one.

    With p the number of non-zeros plus the intercept, and n the effective sample size, each criterion
    is n·log(mean squared residual) plus a charge: 2p for AIC, and p·log n for BIC. Extended BIC adds
    2·log C(d, s) to BIC, for s features chosen from d that are not in `include`. A ridge is not credited
    with fewer degrees of freedom. An exact fit scores minus infinity.

    Attributes:
        ks: The sizes.
        rss: The residual sums of squares, under weights of mean 1, without any ridge term.
        aic: Akaike's criterion.
        bic: Schwarz's criterion.
        ebic: Extended BIC, which allows for the number of subsets searched, and is the one for large d.
        credible: Whether every chosen feature passes a t test that allows for the search, for unequal or
            heavy-tailed noise, and for how few rows carry the feature. The criteria allow only for the first.
    """

    ks: Indices
    fits: tuple[Fit, ...]
    rss: Floats
    aic: Floats
    bic: Floats
    ebic: Floats
    credible: Mask
    _default: Fit

    @property
    def feature_names(self) -> Names:
        return self.fits[0].feature_names

    @property
    def coefs(self) -> Floats:
        """The coefficients, one row a size."""
        return np.array([fit.coef for fit in self.fits])

    @property
    def supports(self) -> list[Indices]:
        return [fit.support for fit in self.fits]

    @property
    def sizes(self) -> Indices:
        """How many coefficients are not zero, with the included features."""
        return np.count_nonzero(self.coefs, axis=1)

    @property
    def intercepts(self) -> Floats:
        return np.array([fit.intercept for fit in self.fits])

    @property
    def objectives(self) -> Floats:
        return np.array([fit.objective for fit in self.fits])

    @property
    def gaps(self) -> Floats:
        return np.array([fit.certificate.gap for fit in self.fits])

    @property
    def statuses(self) -> list[str]:
        return [fit.status for fit in self.fits]

    def best(self, criterion: str | None = None) -> Fit:
        """The fit with the least `"aic"`, `"bic"` or `"ebic"`, and among equals the smallest k.

        By default, the `credible` fit of least extended BIC, or the smallest fit if none is credible.
        With the default sizes, which start at 1, the fit with k = 0 competes too if it is feasible.
        """
        if criterion is None:
            return self._default
        as_choice(criterion, "criterion", _CRITERIA)
        return self.fits[np.lexsort((self.ks, getattr(self, criterion)))[0]]

    def predict(self, X: Any) -> Floats:
        """Predictions, one row a sample and one column a size."""
        return predict(X, self.coefs.T, self.feature_names) + self.intercepts

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Iterator[Fit]:
        return iter(self.fits)

    def __getitem__(self, position: int) -> Fit:
        return self.fits[position]

    def _table(self) -> Table:
        return {
            "k": self.ks,
            "rss": self.rss,
            **{name: getattr(self, name) for name in _CRITERIA},
            "credible": self.credible,
            "gap": self.gaps,
            "status": self.statuses,
            "support": [fit.support_names for fit in self.fits],
        }

    def _summary(self) -> Summary:
        chosen: dict[str, Any] = {"default": self.best()} | {
            name.upper(): self.best(name) for name in _CRITERIA
        }
        facts = {
            "proved optimal": f"{self.statuses.count('optimal')} of {len(self)}",
            "chosen": ", ".join(f"k = {fit.model.k} by {by}" for by, fit in chosen.items()),
        }
        rows = dict(self._table(), support=[listing(fit.support_names, 6) for fit in self.fits])
        del rows["gap"]
        return Summary("Path of BestSubset", facts, rows=rows)


def subset_path(model: Model, X: Any, y: Any, ks: Any, per_row: PerRow, settings: Settings) -> SubsetPath:
    """What `hd.path` does for a `BestSubset`. By default the sizes run from 1 to at most 10."""
    assert isinstance(model, BestSubset)
    data = model.read(X, y, per_row)
    n, d = data.design.shape
    penalty = replace(model, k=d).penalty(data.units)
    free = d - int(penalty.included.sum())
    hidden = 0  # 1 if the first size is there only for `best` to choose
    if ks is None:
        least = int(penalty.needed.sum())
        limits = Task.on(replace(model, k=d), data).program.constraints if model.constraints else None
        if limits is not None and limits.violation(penalty.project(np.zeros(d)))[0] > 0:
            least = max(least, min(free, 1))
        hidden = int(not least and free > 0)
        ks = range(least, max(min(_LARGEST_DEFAULT_K, free, n - 2 - (d - free)), least + hidden) + 1)
    sizes = as_counts(ks, "ks", 0)
    models = [replace(model, k=k) for k in np.unique(sizes).tolist()]
    tasks = [Task.on(one, data) for one in models]
    by_k, solutions = {}, solve_sizes([task.program for task in tasks], settings)
    with progress("path", len(tasks), "size") as bar:
        for one, task, (solution, used) in zip(models, tasks, solutions, strict=True):
            by_k[one.k] = task.fit(solution, used)
            bar.update()
    fits = tuple(by_k[k] for k in sizes)
    if unproved := [fit for fit in by_k.values() if fit.status != "optimal"]:
        count = f"{len(unproved)} of {len(by_k) - hidden}"
        summary = f"{count} sizes ended with status {unproved[0].status!r}: see their gaps."
        warn(" ".join([summary, *unproved[0].notes[:1]]))

    total, sigma = data.design.rows.effective_size, np.array([fit.sigma for fit in fits])
    parameters = np.array([fit.support.size + model.fit_intercept for fit in fits])
    searched = np.array([np.count_nonzero(fit.coef[~penalty.included]) for fit in fits])
    with np.errstate(divide="ignore"):  # rounding must not rank exact fits
        misfit = 2 * total * np.log(np.where(sigma > 1e-13 * data.units.response, sigma, 0.0))
    bic = misfit + parameters * math.log(total)
    choices = gammaln(free + 1) - gammaln(searched + 1) - gammaln(free - searched + 1)
    rss = data.units.sample_size * sigma**2
    credible = np.array([_is_credible(data, fit.support, penalty.included | penalty.needed) for fit in fits])
    aic, ebic = misfit + 2 * parameters, bic + 2 * choices
    default = fits[np.lexsort((sizes, np.where(credible, ebic, np.inf)))[0]]
    columns: list[Any] = [column[hidden:] for column in (sizes, fits, rss, aic, bic, ebic, credible)]
    return SubsetPath(*[*columns, default])


def _is_credible(data: Dataset, support: Indices, forced: Mask) -> bool:
    """Whether each of s features chosen from d passes beside the others, at Benjamini and Hochberg's s/d."""
    chosen = support[~forced[support]]
    probability = FAILURE_PROBABILITY * chosen.size / max(int((~forced).sum()), 1)
    return all(
        Evidence(data, support[support != j]).strengths(np.array([j]), probability)[0] > 1 for j in chosen
    )
