"""The slow way through a chain, for when a state is too improbable for a float but may yet win."""

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats
from lateo.compiled.jit import kernel
from lateo.models.chain_kernels import BACKWARD_IN, BACKWARD_OUT, FORWARD_IN, FORWARD_OUT


@kernel
def forward_backward_in_logs(
    log_emissions: Floats,
    matrices: Floats,
    moves: NDArray[np.uint32],
    first: int,
    messages: Floats,
    posteriors: Floats,
    pairs: Floats,
) -> float:
    """`forward_backward` for one vector. Returns NaN only if the rows are impossible."""
    (states, length), last = log_emissions.shape, first + posteriors.shape[1]
    filtered, weights = np.empty((length + 1, states)), np.empty((length, states))
    log_matrices, terms, backward = np.log(matrices), np.empty(states), np.empty(states)
    for j in range(states):
        filtered[0, j] = messages[FORWARD_IN, j]
    log_likelihood = 0.0
    for t in range(length):
        peak = -np.inf
        for j in range(states):
            for i in range(states):
                terms[i] = filtered[t, i] + log_matrices[moves[t], i, j]
            filtered[t + 1, j] = _log_sum(terms)
            if filtered[t + 1, j] > -np.inf:
                peak = max(peak, log_emissions[j, t])
        for j in range(states):
            terms[j] = filtered[t + 1, j] + (log_emissions[j, t] - peak)
        total = _log_sum(terms)
        if not np.isfinite(total):
            return np.nan
        for j in range(states):
            filtered[t + 1, j] = terms[j] - total
            weights[t, j] = log_emissions[j, t] - peak - total
        if first <= t < last:
            log_likelihood += peak + total

    for j in range(states):
        terms[j] = filtered[length, j] + messages[BACKWARD_IN, j]
    total = _log_sum(terms)
    for j in range(states):
        backward[j] = messages[BACKWARD_IN, j] - total
    for t in range(length - 1, first - 1, -1):
        for j in range(states):
            weights[t, j] += backward[j]
            if t == last - 1:
                messages[BACKWARD_IN, j] = backward[j]
            if t < last:
                posteriors[j, t - first] = np.exp(filtered[t + 1, j] + backward[j])
        for i in range(states):
            for j in range(states):
                terms[j] = log_matrices[moves[t], i, j] + weights[t, j]
                if t < last:
                    pairs[moves[t], i, j] += np.exp(filtered[t, i] + terms[j])
            backward[i] = _log_sum(terms)
    for j in range(states):
        messages[FORWARD_IN, j], messages[FORWARD_OUT, j] = filtered[first, j], filtered[last, j]
        messages[BACKWARD_OUT, j] = backward[j]
    return log_likelihood


@kernel
def _log_sum(terms: Floats) -> float:
    largest = -np.inf
    for term in terms:
        largest = max(largest, term)
    total = 0.0
    for term in terms:
        if not term <= largest - 40:
            total += np.exp(term - largest)
    return float(largest + np.log(total))
