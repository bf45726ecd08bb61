"""Estimators that choose `alpha` by cross-validation."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

from sklearn.model_selection import check_cv

from hdcvx.data.arguments import as_share
from hdcvx.selection.cross_validation import cross_validate
from hdcvx.sklearn.adapter import Adapter
from hdcvx.sklearn.regressors import LassoParameters, SlopeParameters


@dataclass(repr=False, eq=False, kw_only=True)
class CrossValidated(Adapter):
    """As in scikit-learn, the default is five unshuffled folds that count equally, and a fixed grid.

    Attributes:
        alpha_: The level of least error, at which the other attributes are fitted.
        alphas_: The grid, from the largest down.
        mse_path_: The errors, one row a level and one column a fold.
        cross_validation_: The whole `CrossValidation`, with its one-standard-error choice.
    """

    _takes_several_targets = False
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    alphas: Any = 100
    eps: float = 1e-3
    cv: Any = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha and fit. `groups` is passed to the splitter."""
        X, (target,), _ = self._read(X, y)
        grid: dict[str, Any] = {"n_lams" if isinstance(self.alphas, Integral) else "lams": self.alphas}
        self.cross_validation_ = found = cross_validate(
            self._model(),
            X,
            target,
            cv=check_cv(self.cv) if self.cv is None or isinstance(self.cv, Integral) else self.cv,
            groups=groups,
            min_ratio=as_share(self.eps, "eps"),
            extend=False,
            sample_weight=sample_weight,
            n_jobs=self.n_jobs,
            solver=self.solver,
            tol=self._tol(),
            time_limit=self.time_limit,
            **grid,
        )
        self.alphas_, self.mse_path_ = found.lams, found.fold_errors
        self.alpha_ = float(found.lams[found.fold_errors.mean(axis=1).argmin()])
        model = self._model().with_lam(self.alpha_)  # type: ignore[attr-defined]
        return self._fit_targets(model, X, [target], sample_weight, is_matrix=False)


@dataclass(repr=False, eq=False, kw_only=True)
class LassoCV(CrossValidated, LassoParameters):
    """scikit-learn's `LassoCV`, with a `certificate_` and the options of `Lasso`."""

    verbose: int = 0


@dataclass(repr=False, eq=False, kw_only=True)
class SlopeCV(CrossValidated, SlopeParameters):
    """`Slope`, with `alpha` chosen as `LassoCV` chooses it."""

    eps: float = 1e-2
