"""What the regressors share: scikit-learn's checks and attributes around one certified fit a target."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from hdcvx.base import errors
from hdcvx.base.arrays import EPS, Floats
from hdcvx.base.pickling import with_portable_constraints
from hdcvx.data.arguments import as_count, as_number
from hdcvx.data.frames import collected, column_labels, is_frame, is_from, require_same_rows, select_columns
from hdcvx.data.inputs import as_dense, is_dask, is_operator, unmasked
from hdcvx.data.per_row import PerRow
from hdcvx.data.prediction import predict
from hdcvx.fitting.fit import Fit
from hdcvx.fitting.solve import shortfall
from hdcvx.fitting.task import Task, read_settings
from hdcvx.models.model import Model


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by a filter for either library's warning."""


def checked_design(X: Any) -> Any:
    """Arrays get scikit-learn's messages, without its scan or its copy. The core reads the other kinds."""
    X = unmasked(collected(X, "X"))
    is_clean = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf" and X.ndim == 2 and X.size
    if is_clean or is_frame(X) or is_operator(X) or is_dask(X):
        return X
    return check_array(X, accept_sparse=True, ensure_all_finite=False, input_name="X")


def remember_features(estimator: Any, X: Any) -> None:
    """Set `n_features_in_` and `feature_names_in_`. On a wide frame, scikit-learn takes longer than a fit."""
    names = np.fromiter(column_labels(X), object) if is_frame(X) else ()
    if set(map(type, names)) == {str}:
        estimator.n_features_in_, estimator.feature_names_in_ = len(names), names
    else:
        validate_data(estimator, X, skip_check_array=True)


def _without_duals(result: Any) -> Any:
    """A result whose dual points are empty. They are the training residuals, from which y follows."""
    if isinstance(result, list):
        return list(map(_without_duals, result))
    if not is_dataclass(result) or isinstance(result, type | Model):
        return result
    parts = {field.name: _without_duals(getattr(result, field.name)) for field in fields(result)}
    return replace(result, **(parts | {"dual": np.empty(0)} if "dual" in parts else parts))


@dataclass(repr=False, eq=False, kw_only=True)
class Adapter(RegressorMixin, BaseEstimator):
    """Parameters that the model also has are passed to it by name, and `alpha` is its `lam`.

    Attributes:
        coef_: The coefficients, with one row a target if y has several columns.
        intercept_: The intercept.
        certificate_: The `Certificate`, or a list with one a target.
        result_: The `Fit`, or a list with one a target.
        dual_gap_: The duality gap.
        n_iter_: The number of passes over X that the solver took.
    """

    # SelectFromModel reads this, and would otherwise keep only the coefficients above the mean size.
    penalty: ClassVar[str] = "l1"
    _model_class: ClassVar[type[Model]]
    _takes_several_targets: ClassVar[bool] = True

    fit_intercept: bool = True
    standardize: bool = False
    constraints: Any = None
    solver: str = "auto"
    tol: float = 1e-8
    time_limit: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, and certify the answer."""
        X, targets, is_matrix = self._read(X, y)
        return self._fit_targets(self._model(), X, targets, sample_weight, is_matrix)

    def predict(self, X: Any) -> Floats:
        """Predictions. A frame must have the columns that were fitted, in the same order."""
        check_is_fitted(self)
        X = checked_design(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        if type(X) is np.ndarray and X.dtype.kind == "f":
            X = check_array(X, input_name="X")  # scikit-learn refuses a NaN even in a column that is not used
        names = (self.result_[0] if isinstance(self.result_, list) else self.result_).feature_names
        return predict(X, self.coef_.T, names) + self.intercept_

    @property
    def sparse_coef_(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(np.atleast_2d(self.coef_))

    def _model(self) -> Model:
        return self._model_class(**self._options())

    def _options(self) -> dict[str, Any]:
        own = vars(self)
        options = {field.name: own[field.name] for field in fields(self._model_class) if field.name in own}
        if own.get("alpha") is not None:
            options["lam"] = as_number(own["alpha"], "alpha")
        if own.get("positive"):
            if options["lower"] is not None:
                raise ValueError("positive=True is lower=0: give one or the other.")
            options["lower"] = 0.0
        return options

    def _read(self, X: Any, y: Any) -> tuple[Any, list[Any], bool]:
        """X, each column of y, and whether y was a matrix."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = checked_design(X)
        remember_features(self, X)
        require_same_rows(X=X, y=y)
        y = unmasked(collected(y.compute() if is_dask(y) else y, "y"))
        if is_frame(y):
            if self._takes_several_targets:
                return X, [select_columns(y, [j]) for j in range(y.shape[1])], True
            y = as_dense(y, "y")[0]
        elif not is_from(y, "pandas", "Series") and not (type(y) is np.ndarray and y.dtype.kind in "biuf"):
            y = check_array(y, ensure_2d=False, ensure_all_finite=False, input_name="y")
        if y.ndim != 2:
            return X, [y], False
        if not self._takes_several_targets:
            from sklearn.utils import column_or_1d

            return X, [column_or_1d(y, warn=True)], False
        return X, list(y.T), True

    def _fit_targets(
        self, model: Model, X: Any, targets: list[Any], sample_weight: Any, is_matrix: bool
    ) -> Self:
        starts: Any = [None] * len(targets)
        if getattr(self, "warm_start", False) and hasattr(self, "coef_"):
            held = np.atleast_2d(vars(self)["coef_"])
            starts = held if held.shape == (len(targets), self.n_features_in_) else starts
        fits = [
            self._solve(model, X, y, sample_weight, start) for y, start in zip(targets, starts, strict=True)
        ]
        if unproved := [fit for fit in fits if fit.status != "optimal"]:
            errors.warn(shortfall(unproved[0]), ConvergenceWarning)

        def each(values: list[Any], gather: Any = np.array) -> Any:
            return values[0] if len(values) == 1 else gather(values)

        self.result_, self.certificate_ = each(fits, list), each([fit.certificate for fit in fits], list)
        self.coef_, self.dual_gap_ = each([fit.coef for fit in fits]), each([f.certificate.gap for f in fits])
        self.intercept_ = np.array([fit.intercept for fit in fits]) if is_matrix else fits[0].intercept
        self.n_iter_ = each([max(fit.passes - 1, 1) for fit in fits], list)
        return self

    def _solve(self, model: Model, X: Any, y: Any, sample_weight: Any, start: Floats | None) -> Fit:
        settings = read_settings(model, self.solver, self._tol(), self.time_limit)
        task = Task.of(model, X, y, PerRow(sample_weight, weights_repeat=True))
        if hasattr(self, "max_iter"):
            settings = replace(settings, rounds=as_count(self.max_iter, "max_iter", least=1))
        if start is not None:
            settings = replace(settings, start=task.scaled_coef(start, "coef_"))
        return task.fit(task.solve(settings), settings)

    def _tol(self) -> float:
        """scikit-learn allows zero, which can only mean rounding."""
        return as_number(self.tol, "tol") or EPS

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        fitted = {name: _without_duals(value) for name, value in state.items() if name.endswith("_")}
        return with_portable_constraints(state | fitted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._takes_several_targets
        return tags
