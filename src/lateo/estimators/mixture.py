"""The kind `mixture` as an estimator."""

from typing import Any, Self

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.estimators.base import LatentEstimator, from_zero
from lateo.estimators.distributions import estimates, numbered


class Mixture(LatentEstimator):
    """Clusters of rows. BICc chooses `n_components` if it is None or a list, and likewise `covariance_type`.

    `distribution` is `gaussian`, `poisson` or `categorical`. NaN is a missing value. A fit has `weights_`;
    `means_` and `covariances_`, or `categories_` and `probabilities_`; and lateo's own `result_`.
    """

    kind, unit = "mixture", "component"

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, {}, components=self.n_components, types=self.distribution, noise=False)
        weights = estimates(
            self.result_.tables["parameters"], "weight", component=numbered(self.n_components_)
        )
        self.weights_ = weights if self.n_components_ > 1 else np.ones(1)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        return from_zero(self.fit(X).result_.tables["assignments"]["component"])

    def predict(self, X: Any) -> Ints:
        """Each row's most probable component, counting from 0."""
        return from_zero(self._apply(X, {}).tables["assignments"]["component"])

    def predict_proba(self, X: Any) -> Floats:
        return self._probabilities(self._apply(X, {}).tables["assignments"])

    def score_samples(self, X: Any) -> Floats:
        """Each row's log density."""
        return self._apply(X, {}).tables["assignments"]["log_density"].to_numpy(writable=True)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of a row."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """New rows, and their components."""
        labels = (rng := self._generator(n_samples)).choice(self.n_components_, n_samples, p=self.weights_)
        return self._emitted(rng, labels), labels
