"""Single passes along a chain: the most probable path (Viterbi 1967), predictions, and random paths."""

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats
from lateo.compiled.jit import kernel

_LEAST = 1e-300  # keeps a row that the model all but rules out from ending the predictions


@kernel
def viterbi_forward(
    log_emissions: Floats,
    log_matrices: Floats,
    moves: NDArray[np.uint32],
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
def predict(emissions: Floats, matrices: Floats, moves: NDArray[np.uint32], filtered: Floats) -> None:
    """Overwrite (state, row) emissions with the states' probabilities given the rows before.

    `filtered` comes holding those of the row before the first, and leaves with the last row's.
    """
    states, length = emissions.shape
    joint = np.empty(states)
    for t in range(length):
        move, total = moves[t], 0.0
        for j in range(states):
            predicted = _LEAST
            for i in range(states):
                predicted += filtered[i] * matrices[move, i, j]
            joint[j], emissions[j, t] = predicted * emissions[j, t], predicted
            total += joint[j]
        for j in range(states):
            filtered[j] = joint[j] / total


@kernel
def walk(cumulative: Floats, moves: NDArray[np.uint32], uniforms: Floats) -> NDArray[np.uint8]:
    """A random path, from matrices summed along their rows."""
    path, state = np.empty(len(moves), np.uint8), 0
    for t in range(len(moves)):
        following = 0
        while uniforms[t] * cumulative[moves[t], state, -1] >= cumulative[moves[t], state, following]:
            following += 1
        path[t] = state = following
    return path
