"""The recursions of a hidden Markov chain, compiled. They take log emissions and know no family.

`matrices[moves[t]]` holds the probabilities of the states at row t, given the state at the row before.
Emissions and posteriors are (state, row).
"""

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats
from lateo.jit import kernel, vector_kernel
from lateo.latent.exponential import exp

# The log messages at a stretch's ends: filtered probabilities at the row before it and at its last row, and
# backward probabilities at the same two rows.
FORWARD_IN, FORWARD_OUT, BACKWARD_IN, BACKWARD_OUT = range(4)

# While every scale and prediction stays above this, what underflows is under 1e-48 of any sum that it joins.
_SAFE = 1e-130


@kernel
def forward_backward(
    log_emissions: Floats,
    matrices: Floats,
    moves: NDArray[np.uint8],
    first: int,
    messages: Floats,
    posteriors: Floats,
    pairs: Floats,
) -> Floats:
    """Smooth a window once for each parameter row, which is the first axis of all but `moves`.

    `messages` come holding what enters the window, and leave describing the stretch that starts at `first`
    and is as long as `posteriors`. `pairs[move]` gets the stretch's expected transitions. Returns its
    log-likelihoods, given the rows before it.
    """
    rows, states, length = log_emissions.shape
    last = first + posteriors.shape[2]
    work = np.empty((2 * states + 2) * (length + 1))
    log_likelihood = np.empty(rows)
    for row in range(rows):
        window = log_emissions[row], matrices[row], moves, first, last
        results = messages[row], posteriors[row], pairs[row], work
        log_likelihood[row] = _scaled(*window, *results)
        if np.isnan(log_likelihood[row]):
            log_likelihood[row] = _logarithmic(*window, *results)
    return log_likelihood


@vector_kernel
def _scaled(
    log_emissions: Floats,
    matrices: Floats,
    moves: NDArray[np.uint8],
    first: int,
    last: int,
    messages: Floats,
    posteriors: Floats,
    pairs: Floats,
    work: Floats,
) -> float:
    """Rabiner's (1989) scaled recursions. Returns NaN, with `messages` untouched, if they would underflow."""
    states, length = log_emissions.shape
    size = states * (length + 1)
    filtered = work[:size].reshape(length + 1, states)
    emissions = work[size : 2 * size].reshape(states, length + 1)
    peaks, scales = work[2 * size : 2 * size + length], work[2 * size + length :]
    _exponentiate(log_emissions, peaks, emissions)
    floors = np.zeros((len(matrices), states))
    for move in range(len(matrices)):
        for i in range(states):
            for j in range(states):
                floors[move, j] = max(floors[move, j], _SAFE * matrices[move, i, j])

    # Each row of `filtered` sums to 1 / its scale. Dividing a step late keeps that off the critical path.
    for j in range(states):
        filtered[0, j] = np.exp(messages[FORWARD_IN, j])
    scales[0] = scale = product = 1.0
    log_likelihood, safe = 0.0, True
    for t in range(length):
        move, total = moves[t], 0.0
        for j in range(states):
            predicted = 0.0
            for i in range(states):
                predicted += filtered[t, i] * matrices[move, i, j]
            predicted *= scale
            safe &= predicted >= floors[move, j]
            filtered[t + 1, j] = joint = predicted * emissions[j, t]
            total += joint
        safe &= total >= _SAFE
        scales[t + 1] = scale = 1 / total
        if first <= t < last:
            product *= total
            if product < _SAFE:
                log_likelihood += np.log(product)
                product = 1.0
    if not safe:
        return np.nan

    backward, weighted, ends = np.empty(states), np.empty(states), np.empty(states)
    for j in range(states):
        backward[j] = np.exp(messages[BACKWARD_IN, j])
    _rescale(backward, filtered[length], scales[length])
    for t in range(length - 1, first - 1, -1):
        move, scale = moves[t], scales[t + 1]
        if t == last - 1:
            for j in range(states):
                ends[j] = backward[j]
            _clear(pairs)
        for j in range(states):
            share = backward[j] * scale
            weighted[j] = share * emissions[j, t]
            if t < last:
                posteriors[j, t - first] = share * filtered[t + 1, j]
        for i in range(states):
            before, total = filtered[t, i] * scales[t], 0.0
            for j in range(states):
                total += matrices[move, i, j] * weighted[j]
                pairs[move, i, j] += before * weighted[j]
            backward[i] = total

    # The backward probability of a state that cannot be reached may have overflowed.
    check = 0.0
    for move in range(len(matrices)):
        for i in range(states):
            for j in range(states):
                check += pairs[move, i, j] + backward[j]
                pairs[move, i, j] *= matrices[move, i, j]
    if not np.isfinite(check):
        return np.nan
    for j in range(states):
        messages[FORWARD_IN, j] = np.log(filtered[first, j] * scales[first])
        messages[FORWARD_OUT, j] = np.log(filtered[last, j] * scales[last])
        messages[BACKWARD_IN, j] = np.log(ends[j])
        messages[BACKWARD_OUT, j] = np.log(backward[j])
    for peak in peaks[first:last]:
        log_likelihood += peak
    return float(log_likelihood + np.log(product))


@vector_kernel
def _exponentiate(log_emissions: Floats, peaks: Floats, emissions: Floats) -> None:
    """Emissions relative to each row's largest, so that an outlier does not underflow."""
    for t in range(len(peaks)):
        peaks[t] = log_emissions[0, t]
    for j in range(1, len(log_emissions)):
        for t in range(len(peaks)):
            peaks[t] = log_emissions[j, t] if log_emissions[j, t] > peaks[t] else peaks[t]
    for j in range(len(log_emissions)):
        for t in range(len(peaks)):
            emissions[j, t] = exp(log_emissions[j, t] - peaks[t])


@kernel
def _rescale(backward: Floats, filtered: Floats, scale: float) -> None:
    """Scale a backward message so that the posteriors sum to 1."""
    total = 0.0
    for j in range(len(backward)):
        total += backward[j] * filtered[j] * scale
    for j in range(len(backward)):
        backward[j] /= total


@kernel
def _clear(pairs: Floats) -> None:
    pairs.fill(0.0)


@kernel
def _logarithmic(
    log_emissions: Floats,
    matrices: Floats,
    moves: NDArray[np.uint8],
    first: int,
    last: int,
    messages: Floats,
    posteriors: Floats,
    pairs: Floats,
    work: Floats,
) -> float:
    """The same in logs, where forbidden transitions leave a state too improbable for a float but not dead."""
    states, length = log_emissions.shape
    size = states * (length + 1)
    filtered = work[:size].reshape(length + 1, states)
    weights = work[size : 2 * size].reshape(length + 1, states)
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
    _clear(pairs)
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


@kernel
def viterbi_forward(
    log_emissions: Floats,
    log_matrices: Floats,
    moves: NDArray[np.uint8],
    scores: Floats,
    pointers: NDArray[np.uint8],
) -> float:
    """Extend the best path into each state over these rows.

    `scores` are those paths' log probabilities less the best one's. Returns what the best one gained.
    """
    states, length = log_emissions.shape
    extended, gained = np.empty(states), 0.0
    for t in range(length):
        move, peak, top = moves[t], -np.inf, -np.inf
        for j in range(states):
            best, pointer = -np.inf, 0
            for i in range(states):
                score = scores[i] + log_matrices[move, i, j]
                pointer, best = (i, score) if score > best else (pointer, best)
            extended[j], pointers[t, j] = best, pointer
            peak = max(peak, log_emissions[j, t] if best > -np.inf else peak)
        # An outlier's log emissions would swamp the scores, were the largest not taken out first.
        for j in range(states):
            extended[j] += log_emissions[j, t] - peak
            top = max(top, extended[j])
        for j in range(states):
            scores[j] = extended[j] - top
        gained += peak + top
    return gained


@kernel
def viterbi_back(pointers: NDArray[np.uint8], state: int) -> NDArray[np.uint8]:
    """The path that ends in `state`."""
    path = np.empty(len(pointers), np.uint8)
    for t in range(len(pointers) - 1, -1, -1):
        path[t] = state
        state = pointers[t, state]
    return path


@kernel
def walk(cumulative: Floats, moves: NDArray[np.uint8], uniforms: Floats) -> NDArray[np.uint8]:
    """A random path, from matrices summed along their rows."""
    path, state = np.empty(len(moves), np.uint8), 0
    for t in range(len(moves)):
        following = 0
        while uniforms[t] * cumulative[moves[t], state, -1] >= cumulative[moves[t], state, following]:
            following += 1
        path[t] = state = following
    return path
