"""One estimator for each model. Each field is a parameter, from which the dataclass makes a signature."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import hdcvx.models.basis_pursuit
import hdcvx.models.best_subset
import hdcvx.models.lasso
import hdcvx.models.slope
import hdcvx.models.sqrt_lasso
from hdcvx.base.arrays import Floats
from hdcvx.base.errors import InfeasibleError, warn
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.solve import solve
from hdcvx.models.model import Model
from hdcvx.sklearn.adapter import Adapter

_PROJECTED = "y is not in the range of X"


@dataclass(repr=False, eq=False, kw_only=True)
class LassoParameters(Adapter):
    """What `Lasso` and `LassoCV` share."""

    _model_class = hdcvx.models.lasso.Lasso

    positive: bool = False
    max_iter: int = 1000
    weights: Any = None
    ridge: float = 0.0
    lower: Any = None
    upper: Any = None
    precompute: Any = False
    copy_X: bool = True
    random_state: Any = None
    selection: str = "cyclic"


@dataclass(repr=False, eq=False, kw_only=True)
class SlopeParameters(Adapter):
    """What `Slope` and `SlopeCV` share."""

    _model_class = hdcvx.models.slope.Slope

    sequence: Any = "log"
    q: float = 0.1
    weights: Any = None


@dataclass(repr=False, eq=False)
class Lasso(LassoParameters):
    """scikit-learn's `Lasso`, with exact zeros, a `certificate_`, and the options of `hd.Lasso`.

    `max_iter` limits the passes over X. `tol` is relative to the objective, which is at least as strict as
    scikit-learn's. `precompute`, `copy_X`, `random_state` and `selection` are accepted and change nothing.
    """

    alpha: float = 1.0
    _: KW_ONLY
    warm_start: bool = False


@dataclass(repr=False, eq=False)
class Slope(SlopeParameters):
    """`hd.Slope`, with `alpha` for its `lam`."""

    alpha: float = 1.0
    _: KW_ONLY
    warm_start: bool = False


@dataclass(repr=False, eq=False)
class SqrtLasso(Adapter):
    """`hd.SqrtLasso`, with `alpha` for its `lam`, which by default needs no knowledge of the noise."""

    _model_class = hdcvx.models.sqrt_lasso.SqrtLasso

    alpha: float | None = None
    _: KW_ONLY
    weights: Any = None

    @property
    def sigma_(self) -> Any:
        """The estimate of the noise level."""
        return [fit.sigma for fit in self.result_] if isinstance(self.result_, list) else self.result_.sigma


@dataclass(repr=False, eq=False)
class BestSubset(Adapter):
    """`hd.BestSubset`: least squares on the best `k` features."""

    _model_class = hdcvx.models.best_subset.BestSubset

    k: int = 5
    _: KW_ONLY
    include: Any = None
    ridge: float = 0.0
    lower: Any = None
    upper: Any = None


@dataclass(repr=False, eq=False)
class BasisPursuit(Adapter):
    """`hd.BasisPursuit`.

    A scikit-learn regressor must fit any y. So by default, where Xθ = y has no solution, this one warns and
    takes the least-squares fit of least ℓ1 norm. With a number for `noise`, even 0, it raises instead.

    Attributes:
        projected_: Whether y was replaced by its projection, or a list with one a target. The certificate
            then says so, and `result_.sigma` is the distance, as a root mean square.
    """

    _model_class = hdcvx.models.basis_pursuit.BasisPursuit

    _: KW_ONLY
    noise: float | None = None
    weights: Any = None
    fit_intercept: bool = False

    @property
    def projected_(self) -> Any:
        def is_projected(fit: Fit) -> bool:
            return any(note.startswith(_PROJECTED) for note in fit.certificate.notes)

        fits = self.result_
        return list(map(is_projected, fits)) if isinstance(fits, list) else is_projected(fits)

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"noise": 0.0 if self.noise is None else self.noise}

    def _solve(self, model: Model, X: Any, y: Any, sample_weight: Any, start: Floats | None) -> Fit:
        try:
            return super()._solve(model, X, y, sample_weight, start)
        except InfeasibleError:
            if self.noise is not None:
                raise
        plain = hdcvx.models.lasso.Lasso(0.0, fit_intercept=self.fit_intercept, constraints=self.constraints)
        nearest = solve(plain, X, y, sample_weight=sample_weight)
        note = (
            f"{_PROJECTED}: this is the fit of its projection, which is off by {nearest.sigma:.3g} a sample."
        )
        warn(note, UserWarning)
        fit = super()._solve(model, X, nearest.predict(X), sample_weight, start)
        certificate = replace(fit.certificate, notes=(*fit.certificate.notes, note))
        return replace(fit, certificate=certificate, sigma=nearest.sigma)
