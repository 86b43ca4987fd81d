"""Rabiner's (1989) scaled forward and backward recursions. They take emissions and know no family.

`matrices[moves[t]]` holds the probabilities of the states at row t, given the state at the row before.
Emissions and posteriors are (state, row).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats
from lateo.compiled.exponential import exp
from lateo.compiled.jit import kernel, vector_kernel
from lateo.compiled.simd import (
    QUAD,
    any_below,
    filled_quad,
    lane_sum,
    load_column,
    load_quad,
    multiply_add,
    store_column,
    store_quad,
)

# The log messages at a stretch's ends: filtered probabilities at the row before it and at its last row, and
# backward probabilities at the same two rows.
FORWARD_IN, FORWARD_OUT, BACKWARD_IN, BACKWARD_OUT = range(4)

# While every scale and prediction stays above this, what underflows is under 1e-48 of any sum that it joins.
_SAFE = 1e-130
_DRIFT = 1e20  # how far a row's sum may stray from 1 before it is scaled again
_ROWS_IN_CACHE = 512


class _Window(NamedTuple):
    """Rows to run over. Those from `first` to `last` count, and the rest are margins."""

    emissions: Floats
    moves: NDArray[np.uint32]
    first: int
    last: int


class _Arrays(NamedTuple):
    """Each is flat, with its last axis padded to whole quads."""

    ahead: Floats
    """(move, from, to)"""
    behind: Floats
    """(move, to, from)"""
    sums: Floats
    """Times `behind`, the expected transitions."""
    floors: Floats
    """(move, to): the least prediction that can be trusted."""
    scales: Floats
    filtered: Floats
    """(1 + row, state)"""
    backward: Floats
    at_last: Floats
    """`backward` as it was at the last row that counts."""
    weighted: Floats
    """`backward` times a row's emissions."""


def work_size(states: int, length: int) -> int:
    return (states + QUAD) * (length + 1)


@vector_kernel
def exponentiate(emissions: Floats, first: int, last: int) -> Floats:
    """Turn log emissions into shares of each row's largest, in place, so that an outlier does not underflow.

    Returns what that takes off each vector's log-likelihood of the rows from `first` to `last`.
    """
    vectors, states, length = emissions.shape
    taken, peaks = np.zeros(vectors), np.empty(_ROWS_IN_CACHE)
    for vector in range(vectors):
        for low in range(0, length, _ROWS_IN_CACHE):
            count, total = min(_ROWS_IN_CACHE, length - low), 0.0
            peaks.fill(-np.inf)
            for j in range(states):
                own = emissions[vector, j, low:]
                for t in range(count):
                    peaks[t] = own[t] if own[t] > peaks[t] else peaks[t]
            for j in range(states):
                own = emissions[vector, j, low:]
                for t in range(count):
                    own[t] = exp(own[t] - peaks[t])
            for t in range(count):
                total += peaks[t] if first <= low + t < last else 0.0
            taken[vector] += total
    return taken


@kernel
def forward_backward(
    emissions: Floats,
    matrices: Floats,
    moves: NDArray[np.uint32],
    first: int,
    messages: Floats,
    posteriors: Floats,
    pairs: Floats,
    work: Floats,
) -> Floats:
    """Smooth a window once for each vector, which is the first axis of all but `moves` and `work`.

    `messages` come holding what enters the window, and leave describing the stretch that starts at `first`
    and is as long as `posteriors`. `pairs[move]` gets the stretch's expected transitions. Returns its
    log-likelihoods, given the rows before it, or NaN where they are too near underflow to be trusted.
    """
    vectors, states, length = emissions.shape
    count, last, width = matrices.shape[1], first + posteriors.shape[2], _padded(states)
    log_likelihoods, size = np.full(vectors, np.nan), count * states * width
    # One allocation, which the allocator hands back next time. With a move for every row it is large.
    by_move = np.empty(3 * size + count * width)
    for vector in range(vectors):
        by_move.fill(0.0)
        arrays = _Arrays(
            ahead=by_move[:size],
            behind=by_move[size : 2 * size],
            sums=by_move[2 * size : 3 * size],
            floors=by_move[3 * size :],
            scales=work[:length],
            filtered=work[length:],
            backward=np.zeros(width),
            at_last=np.zeros(width),
            weighted=np.zeros(width),
        )
        for j in range(states):
            arrays.filtered[j] = np.exp(messages[vector, FORWARD_IN, j])
            arrays.backward[j] = np.exp(messages[vector, BACKWARD_IN, j])
            for move in range(count):
                for i in range(states):
                    chance = matrices[vector, move, i, j]
                    arrays.ahead[(move * states + i) * width + j] = chance
                    arrays.behind[(move * states + j) * width + i] = chance
                    arrays.floors[move * width + j] = max(arrays.floors[move * width + j], _SAFE * chance)
        for j in range(states, width):
            arrays.filtered[j] = 0.0

        log_likelihood = _unrolled(_Window(emissions[vector], moves, first, last), arrays, posteriors[vector])
        # The backward probability of a state that cannot be reached may have overflowed.
        if not np.isfinite(log_likelihood + arrays.sums.sum() + arrays.backward.sum()):
            continue

        log_likelihoods[vector] = log_likelihood
        for j in range(states):
            messages[vector, FORWARD_IN, j] = np.log(arrays.filtered[first * width + j])
            messages[vector, FORWARD_OUT, j] = np.log(arrays.filtered[last * width + j])
            messages[vector, BACKWARD_IN, j] = np.log(arrays.at_last[j])
            messages[vector, BACKWARD_OUT, j] = np.log(arrays.backward[j])
            for move in range(count):
                for i in range(states):
                    at = (move * states + j) * width + i
                    pairs[vector, move, i, j] = arrays.sums[at] * arrays.behind[at]
    return log_likelihoods


@kernel
def _unrolled(window: _Window, arrays: _Arrays, posteriors: Floats) -> float:
    """Told the number of states, the compiler unrolls the loops over them, which halves the time."""
    states = len(posteriors)
    # A bare literal would have numba, too, compile everything again for each number.
    if states == 2:
        return _sweep(np.int64(2), window, arrays, posteriors)
    if states == 3:
        return _sweep(np.int64(3), window, arrays, posteriors)
    if states == 4:
        return _sweep(np.int64(4), window, arrays, posteriors)
    if states == 5:
        return _sweep(np.int64(5), window, arrays, posteriors)
    if states == 6:
        return _sweep(np.int64(6), window, arrays, posteriors)
    if states == 7:
        return _sweep(np.int64(7), window, arrays, posteriors)
    if states == 8:
        return _sweep(np.int64(8), window, arrays, posteriors)
    return _sweep(np.int64(states), window, arrays, posteriors)


@kernel
def _padded(states: int | np.int64) -> int:
    return (int(states) + QUAD - 1) // QUAD * QUAD


@kernel
def _sweep(states: np.int64, window: _Window, arrays: _Arrays, posteriors: Floats) -> float:
    log_likelihood = _forward(states, window, arrays)
    if np.isfinite(log_likelihood):
        _backward(states, window, arrays, posteriors)
    return log_likelihood


@kernel
def _forward(states: np.int64, window: _Window, arrays: _Arrays) -> float:
    """A row is scaled to a sum of 1 only now and then, so that most steps wait for no division."""
    (emissions, moves, first, last), filtered, width = window, arrays.filtered, _padded(states)
    log_likelihood, unsafe = 0.0, False
    for t in range(len(moves)):
        move, total = np.int64(moves[t]), 0.0
        for quad in range(width // QUAD):
            j, predicted = quad * QUAD, filled_quad(0.0)
            for i in range(states):
                before = filled_quad(filtered[np.uint64(t * width + i)])
                chances = load_quad(arrays.ahead, (move * states + i) * width + j)
                predicted = multiply_add(before, chances, predicted)
            unsafe |= any_below(predicted, load_quad(arrays.floors, move * width + j))
            joint = predicted * load_column(emissions, j, t, states)
            store_quad(filtered, (t + 1) * width + j, joint)
            total += lane_sum(joint)
        arrays.scales[t] = 1.0
        if not 1 / _DRIFT < total < _DRIFT or t + 1 == first or t + 1 == last:
            unsafe |= not total >= _SAFE
            arrays.scales[t] = 1 / total
            for j in range(states):
                filtered[(t + 1) * width + j] *= arrays.scales[t]
            if first <= t < last:
                log_likelihood += np.log(total)
    return np.nan if unsafe else log_likelihood


@kernel
def _backward(states: np.int64, window: _Window, arrays: _Arrays, posteriors: Floats) -> None:
    (emissions, moves, first, last), width = window, _padded(states)
    filtered, backward, weighted, sums = arrays.filtered, arrays.backward, arrays.weighted, arrays.sums
    overlap = 0.0
    for j in range(states):
        overlap += backward[j] * filtered[len(moves) * width + j]
    for j in range(states):
        backward[j] /= overlap
    for t in range(len(moves) - 1, first - 1, -1):
        if t + 1 == last:
            sums.fill(0.0)
            for j in range(states):
                arrays.at_last[j] = backward[j]
        move, scale = np.int64(moves[np.uint64(t)]), filled_quad(arrays.scales[np.uint64(t)])
        for quad in range(width // QUAD):
            j = quad * QUAD
            own = load_quad(backward, j)
            store_quad(weighted, j, own * (load_column(emissions, j, t, states) * scale))
            if t < last:
                posterior = own * load_quad(filtered, (t + 1) * width + j)
                store_column(posteriors, j, t - first, states, posterior)
        for quad in range(width // QUAD):
            i, carried = quad * QUAD, filled_quad(0.0)
            before = load_quad(filtered, t * width + i)
            for j in range(states):
                after, at = filled_quad(weighted[np.uint64(j)]), (move * states + j) * width + i
                carried = multiply_add(after, load_quad(arrays.behind, at), carried)
                store_quad(sums, at, multiply_add(after, before, load_quad(sums, at)))
            store_quad(backward, i, carried)
