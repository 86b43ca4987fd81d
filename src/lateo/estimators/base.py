"""What the estimators share: `lateo.fit` behind scikit-learn's conventions."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from lateo.arrays import Floats, Ints
from lateo.errors import InputError
from lateo.estimators.distributions import DISTRIBUTIONS
from lateo.library import fit
from lateo.result import Result


def from_zero(numbers: pl.Series) -> Ints:
    """lateo counts components and states from 1, and scikit-learn from 0."""
    return (numbers - 1).to_numpy(writable=True)


class LatentEstimator(DensityMixin, BaseEstimator):  # type: ignore[misc]
    kind: ClassVar[str]
    unit: ClassVar[str]
    """What the kind's tables call a component."""

    def __init__(
        self,
        n_components: int | Sequence[int] | None = None,
        *,
        distribution: str = "gaussian",
        covariance_type: str | Sequence[str] = "full",
        n_init: int | None = None,
        max_iter: int = 10_000,
        tol: float | None = None,
        uncertainty: str = "none",
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.distribution = distribution
        self.covariance_type = covariance_type
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.uncertainty = uncertainty
        self.random_state = random_state
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, beside: Mapping[str, Any], **options: Any) -> None:
        """`beside` maps options such as `sequence_column` to that column's values."""
        if self.distribution not in DISTRIBUTIONS:
            raise InputError(f"distribution: Choose from {', '.join(DISTRIBUTIONS)}, or use `lateo.fit`.")
        if self.distribution == "gaussian":
            options["covariance"] = self.covariance_type
        seed = self.random_state
        self.result_ = result = self._run(
            self._checked(X, reset=True),
            beside,
            restarts=self.n_init,
            max_iterations=self.max_iter,
            tolerance=self.tol,
            uncertainty=self.uncertainty,
            seed=seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31),
            **options,
        )
        self.converged_, self.n_iter_ = result.fit.stop_reason == "converged", result.fit.iterations
        self.log_likelihood_ = result.fit.log_likelihood
        self.n_components_ = int(result.tables["parameters"][self.unit].to_numpy().max())
        columns = result.tables["columns"].filter(role="measurement")["column"].to_list()
        parameters = result.tables["parameters"].rename({self.unit: "component"})
        self.__dict__.update(DISTRIBUTIONS[self.distribution].arrays(parameters, self.n_components_, columns))
        for notice in result.warnings:
            warnings.warn(
                notice.message, UserWarning if self.converged_ else ConvergenceWarning, stacklevel=3
            )

    def _apply(self, X: Any, beside: Mapping[str, Any]) -> Result:
        check_is_fitted(self, "result_")
        return self._run(self._checked(X, reset=False), beside, model_from=self.result_)

    def _checked(self, X: Any, reset: bool) -> pl.DataFrame:
        values = validate_data(
            self,
            X,
            reset=reset,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=1 + reset,
        )
        numbered = (f"x{number}" for number in range(1, self.n_features_in_ + 1))
        return pl.DataFrame(dict(zip(getattr(self, "feature_names_in_", numbered), values.T, strict=True)))

    def _run(self, frame: pl.DataFrame, beside: Mapping[str, Any], **options: Any) -> Result:
        columns = frame.columns
        frame = frame.with_columns(pl.Series(option, values) for option, values in beside.items())
        options |= {option: option for option in beside}
        return fit(self.kind, frame, threads=self.threads, columns=columns, **options)

    def _probabilities(self, table: pl.DataFrame) -> Floats:
        return table.select(f"probability_{k}" for k in range(1, self.n_components_ + 1)).to_numpy(
            writable=True
        )

    def _generator(self, n_samples: int) -> np.random.Generator:
        check_is_fitted(self, "result_")
        if n_samples < 1:
            raise InputError(f"n_samples: Ask for at least 1, not {n_samples}.")
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _emitted(self, rng: np.random.Generator, labels: Ints) -> Floats:
        rows = np.empty((len(labels), self.n_features_in_))
        for k in range(self.n_components_):
            rows[labels == k] = DISTRIBUTIONS[self.distribution].draw(self, rng, k, int((labels == k).sum()))
        return rows
