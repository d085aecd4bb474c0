"""scikit-learn estimators over `linbench.fit`."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from linbench import api
from linbench.arrays import Host
from linbench.models.objective import Model
from linbench.solvers.methods import SGD, Method, Newton
from linbench.solvers.registry import DEFAULT_BACKEND
from linbench.solvers.result import TooManyParameters


@dataclass(eq=False, repr=False, kw_only=True)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    l2: float = 0.0
    method: Method | None = None
    model: Model | None = None
    intercept: bool = True
    backend: str = DEFAULT_BACKEND
    style: str = "tuned"
    device: str = "cpu"
    dtype: str = "float64"

    @property
    def coef_(self) -> Host:
        return self._layer()[0]

    @property
    def intercept_(self) -> Any:
        return self._layer()[1]

    def set_params(self, **params: Any) -> Self:
        """A search may name a setting of the method or the model, as `method__batch_size`."""
        nested = {name: params.pop(name) for name in list(params) if "__" in name}
        super().set_params(**params)
        for name, value in nested.items():
            owner, _, setting = name.partition("__")
            if not hasattr(getattr(self, owner, None), setting):
                raise ValueError(f"{self!r} has no parameter {name!r}")
            setattr(self, owner, replace(getattr(self, owner), **{setting: value}))
        return self

    def _layer(self) -> tuple[Host, Any]:
        """With a row for each output, unless a regression's target was flat."""
        check_is_fitted(self)
        coef, intercept = self.fit_.coef, self.fit_.intercept
        return (
            (coef, intercept) if self._is_flat else (np.atleast_2d(coef), np.atleast_1d(intercept))
        )

    def _fit(self, X: Any, y: Any, weights: Any, **settings: Any) -> Self:
        # get_params would inspect the signature anew, which a fit of 2 ms notices.
        settings = {field.name: getattr(self, field.name) for field in fields(self)} | settings
        self.fit_ = api.fit(self._checked(X, reset=True), y, weights=weights, **settings)
        return self

    def _checked(self, X: Any, reset: bool) -> Any:
        """A table is left whole, for linbench to encode. The fit itself finds NaN, in its pass."""
        if not reset:
            check_is_fitted(self)
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0
        is_ready = is_plain or hasattr(X, "columns")
        options = {} if is_ready else {"ensure_all_finite": False}
        return validate_data(self, X, reset=reset, skip_check_array=is_ready, **options)

    def _targets(self, y: Any) -> Any:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        return y if hasattr(y, "iloc") else np.asarray(y)  # pandas' index is checked against X's

    def _complete(self, outputs: Host) -> Host:
        if np.isnan(outputs).any():
            raise ValueError("X has a missing value (NaN); impute it, or use fit_.predict")
        return outputs


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Least squares, ridge or a network. Its parameters are `linbench.fit`'s; `fit_` is the fit."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = self._targets(y)
        if getattr(y, "dtype", None) == np.dtype(object):
            y = check_array(y, ensure_2d=False, input_name="y")
        self._is_flat = y.ndim == 1
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> Host:
        X = self._checked(X, reset=False)
        predicted = self._complete(self.fit_.predict(X))
        return predicted if self._is_flat else predicted.reshape(len(predicted), -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression for two classes and softmax for more, or a network.

    A slight penalty by default gives separable classes an optimum.
    """

    l2: float = 1e-4

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = self._targets(y)
        y = y if y.ndim == 1 else column_or_1d(y, warn=True)
        labels = np.asarray(y)
        if labels.dtype.kind not in "biuU":
            check_classification_targets(y)
        others = labels.compress(labels != labels[:1])  # quicker than np.unique
        is_binary = (others == others[:1]).all()
        fit = partial(self._fit, X, y, sample_weight, loss="logistic" if is_binary else "softmax")
        descent = SGD(batch_size=None)  # full batches, so that the rows' order does not matter
        if self.method or self.model:
            fit()
        else:
            try:
                fit(method=Newton() if self.style == "tuned" else descent)
            except TooManyParameters:
                fit(method=descent)
        self.classes_, self._is_flat = self.fit_.classes, False
        return self

    def predict(self, X: Any) -> Host:
        logs = self.predict_log_proba(X)
        return np.asarray(self.classes_)[logs.argmax(axis=1)]  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Host:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Host:
        X = self._checked(X, reset=False)
        return self._complete(self.fit_.predict_log_proba(X))
