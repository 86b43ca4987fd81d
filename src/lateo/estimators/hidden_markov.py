"""The kind `hmm` as an estimator."""

from bisect import bisect
from itertools import accumulate
from typing import Any, Self

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.errors import InputError
from lateo.estimators.base import LatentEstimator, from_zero
from lateo.estimators.distributions import estimates, numbered


class HiddenMarkov(LatentEstimator):
    """The hidden states behind a series, whose rows are its steps. The parameters are `Mixture`'s.

    Several series are told apart by `sequences`, a name for each row, or by their `lengths`. A fit has
    `startprob_` and `transmat_` in place of weights.
    """

    kind, unit = "hmm", "state"

    def fit(self, X: Any, y: Any = None, *, sequences: Any = None, lengths: Any = None) -> Self:
        self._fit(X, _split(X, y, sequences, lengths), states=self.n_components, emission=self.distribution)
        parameters, states = self.result_.tables["parameters"], numbered(self.n_components_)
        self.startprob_, self.transmat_ = np.ones(1), np.ones((1, 1))
        if self.n_components_ > 1:
            self.startprob_ = estimates(parameters, "initial", state=states)
            self.transmat_ = estimates(parameters, "transition", state=states, to_state=states)
        return self

    def fit_predict(self, X: Any, y: Any = None, *, sequences: Any = None, lengths: Any = None) -> Ints:
        self.fit(X, y, sequences=sequences, lengths=lengths)
        return from_zero(self.result_.tables["states"]["viterbi"])

    def predict(self, X: Any, *, sequences: Any = None, lengths: Any = None) -> Ints:
        """The states of the Viterbi path, counting from 0."""
        return from_zero(self._apply(X, _split(X, None, sequences, lengths)).tables["states"]["viterbi"])

    def predict_proba(self, X: Any, *, sequences: Any = None, lengths: Any = None) -> Floats:
        """Each state's probability at each step, given the whole series."""
        return self._probabilities(self._apply(X, _split(X, None, sequences, lengths)).tables["states"])

    def score(self, X: Any, y: Any = None, *, sequences: Any = None, lengths: Any = None) -> float:
        """The log-likelihood for each row, on average."""
        scored = self._apply(X, _split(X, y, sequences, lengths))
        assert scored.fit.log_likelihood is not None
        return scored.fit.log_likelihood / scored.tables["states"].height

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """A new series, and its states."""
        rng = self._generator(n_samples)
        # The last row leads to the first state. Leaving out the last column spares rounding its sum to 1.
        edges = np.vstack([self.transmat_, self.startprob_]).cumsum(axis=1)[:, :-1].tolist()
        path = accumulate(rng.random(n_samples), lambda state, draw: bisect(edges[state], draw), initial=-1)
        states = np.fromiter(path, np.int64)[1:]
        return self._emitted(rng, states), states


def _split(X: Any, y: Any, sequences: Any, lengths: Any) -> dict[str, Any]:
    """The column that splits the rows into series, under its option's name."""
    if y is None and sequences is None and lengths is None:
        return {}
    rows = (X if hasattr(X, "shape") else np.asarray(X)).shape[0]
    # hmmlearn takes the lengths in this place, and to ignore them would join the series.
    if y is not None and len(np.asarray(y)) != rows:
        raise InputError("The second argument is scikit-learn's `y`. Give the series' lengths as `lengths=`.")
    if lengths is not None:
        if sequences is not None:
            raise InputError("Give `sequences` or `lengths`, not both.")
        sequences = np.repeat(np.arange(len(lengths)), lengths)
    if sequences is None:
        return {}
    if len(sequences) != rows:
        raise InputError(f"X has {rows:,} rows, but `sequences` or `lengths` describe {len(sequences):,}.")
    return {"sequence_column": np.asarray(sequences).tolist()}
