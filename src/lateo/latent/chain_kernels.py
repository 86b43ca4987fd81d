"""Rabiner's (1989) scaled forward and backward recursions. They take log emissions and know no family.

`matrices[moves[t]]` holds the probabilities of the states at row t, given the state at the row before.
Emissions and posteriors are (state, row).
"""

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Floats
from lateo.jit import kernel, vector_kernel
from lateo.latent.exponential import exp
from lateo.latent.quads import (
    WIDTH,
    any_below,
    load,
    load_strided,
    multiply,
    multiply_add,
    quad_total,
    repeated,
    store,
    store_strided,
)

# The log messages at a stretch's ends: filtered probabilities at the row before it and at its last row, and
# backward probabilities at the same two rows.
FORWARD_IN, FORWARD_OUT, BACKWARD_IN, BACKWARD_OUT = range(4)

# While every scale and prediction stays above this, what underflows is under 1e-48 of any sum that it joins.
_SAFE = 1e-130


def work_size(states: int, length: int) -> int:
    return (2 * (states + WIDTH) + 2) * (length + 24)


@kernel
def forward_backward(
    log_emissions: Floats,
    matrices: Floats,
    moves: NDArray[np.uint8],
    first: int,
    messages: Floats,
    posteriors: Floats,
    pairs: Floats,
    work: Floats,
) -> Floats:
    """Smooth a window once for each parameter row, which is the first axis of all but `moves`.

    `messages` come holding what enters the window, and leave describing the stretch that starts at `first`
    and is as long as `posteriors`. `pairs[move]` gets the stretch's expected transitions. Returns its
    log-likelihoods, given the rows before it, or NaN where they are too near underflow to be trusted.
    """
    rows, states, length = log_emissions.shape
    count, last = matrices.shape[1], first + posteriors.shape[2]
    # States are padded to whole quads. This stride keeps their rows from falling on the same cache sets.
    width, stride = -(-states // WIDTH) * WIDTH, (length // 16 + 1) * 16 + 8
    emissions, filtered = work[: width * stride], work[width * stride :][: width * (length + 1)]
    peaks, scales = work[2 * width * stride :][:length], work[(2 * width + 1) * stride :][: length + 1]
    log_likelihoods = np.full(rows, np.nan)
    for row in range(rows):
        ahead, behind = np.zeros(count * states * width), np.zeros(count * states * width)
        floors, sums, backward = (
            np.zeros(count * width),
            np.zeros(count * states * width),
            np.zeros(2 * width),
        )
        for move in range(count):
            for i in range(states):
                for j in range(states):
                    chance = matrices[row, move, i, j]
                    ahead[(move * states + i) * width + j] = behind[(move * states + j) * width + i] = chance
                    floors[move * width + j] = max(floors[move * width + j], _SAFE * chance)
        for j in range(states):
            filtered[j] = np.exp(messages[row, FORWARD_IN, j])
        for j in range(states, width):
            filtered[j] = 0.0
        log_likelihood = _exponentiate(log_emissions[row], first, last, peaks, emissions, stride)
        log_likelihood += _forward(emissions, ahead, floors, moves, first, last, states, filtered, scales)
        if not np.isfinite(log_likelihood):
            continue

        overlap = 0.0
        for j in range(states):
            overlap += np.exp(messages[row, BACKWARD_IN, j]) * filtered[length * width + j] * scales[length]
        for j in range(states):
            backward[j] = np.exp(messages[row, BACKWARD_IN, j]) / overlap
        _backward(emissions, behind, moves, last, length, states, filtered, scales, backward, sums)
        ends = backward.copy()
        sums.fill(0.0)
        _backward(emissions, behind, moves, first, last, states, filtered, scales, backward, sums)
        # The backward probability of a state that cannot be reached may have overflowed.
        if not np.isfinite(sums.sum() + backward.sum()):
            continue

        log_likelihoods[row] = log_likelihood
        for j in range(states):
            messages[row, FORWARD_IN, j] = np.log(filtered[first * width + j] * scales[first])
            messages[row, FORWARD_OUT, j] = np.log(filtered[last * width + j] * scales[last])
            messages[row, BACKWARD_IN, j], messages[row, BACKWARD_OUT, j] = (
                np.log(ends[j]),
                np.log(backward[j]),
            )
            own = emissions[j * stride + first :]
            for t in range(last - first):
                posteriors[row, j, t] = own[t]
            for move in range(count):
                for i in range(states):
                    pairs[row, move, i, j] = sums[(move * states + j) * width + i] * matrices[row, move, i, j]
    return log_likelihoods


@vector_kernel
def _exponentiate(
    log_emissions: Floats, first: int, last: int, peaks: Floats, emissions: Floats, stride: int
) -> float:
    """Emissions over each row's largest, so that an outlier does not underflow. Returns the log of that."""
    for t in range(len(peaks)):
        peaks[t] = log_emissions[0, t]
    for j in range(1, len(log_emissions)):
        for t in range(len(peaks)):
            peaks[t] = log_emissions[j, t] if log_emissions[j, t] > peaks[t] else peaks[t]
    for j in range(len(log_emissions)):
        own = emissions[j * stride :]
        for t in range(len(peaks)):
            own[t] = exp(log_emissions[j, t] - peaks[t])
    emissions[len(log_emissions) * stride :].fill(0.0)
    counted, total = peaks[first:last], 0.0
    for t in range(len(counted)):
        total += counted[t]
    return total


@kernel
def _forward(
    emissions: Floats,
    matrices: Floats,
    floors: Floats,
    moves: NDArray[np.uint8],
    first: int,
    last: int,
    states: int,
    filtered: Floats,
    scales: Floats,
) -> float:
    """Row t + 1 of `filtered` is yet to be multiplied by its scale, so no step waits for a division."""
    width = len(filtered) // len(scales)
    stride = len(emissions) // width
    scales[0] = scale = product = 1.0
    log_likelihood, unsafe = 0.0, False
    for t in range(len(moves)):
        move, total = np.int64(moves[t]), 0.0
        for quad in range(width // WIDTH):
            j, predicted = quad * WIDTH, repeated(0.0)
            for i in range(states):
                before = repeated(filtered[np.uint64(t * width + i)])
                predicted = multiply_add(before, load(matrices, (move * states + i) * width + j), predicted)
            predicted = multiply(predicted, repeated(scale))
            unsafe |= any_below(predicted, load(floors, move * width + j))
            joint = multiply(predicted, load_strided(emissions, j * stride + t, stride))
            store(filtered, (t + 1) * width + j, joint)
            total = quad_total(joint) + total if quad else quad_total(joint)
        unsafe |= not total >= _SAFE
        scales[np.uint64(t + 1)] = scale = 1 / total
        if first <= t < last:
            product *= total
            if product < _SAFE:
                log_likelihood += np.log(product)
                product = 1.0
    return np.nan if unsafe else float(log_likelihood + np.log(product))


@kernel
def _backward(
    emissions: Floats,
    matrices: Floats,
    moves: NDArray[np.uint8],
    first: int,
    last: int,
    states: int,
    filtered: Floats,
    scales: Floats,
    backward: Floats,
    sums: Floats,
) -> None:
    """Carry `backward` over these rows, and put their posteriors in place of their emissions.

    `matrices` and `sums` are (move, to, from). The second half of `backward` is room to work in.
    """
    width = len(filtered) // len(scales)
    stride = len(emissions) // width
    for t in range(last - 1, first - 1, -1):
        move, scale = np.int64(moves[np.uint64(t)]), repeated(scales[np.uint64(t + 1)])
        for quad in range(width // WIDTH):
            j = quad * WIDTH
            own, emitted = load(backward, j), load_strided(emissions, j * stride + t, stride)
            store(backward, width + j, multiply(own, multiply(emitted, scale)))
            posterior = multiply(own, multiply(load(filtered, (t + 1) * width + j), scale))
            store_strided(emissions, j * stride + t, stride, posterior)
        for quad in range(width // WIDTH):
            i, total = quad * WIDTH, repeated(0.0)
            before = multiply(load(filtered, t * width + i), repeated(scales[np.uint64(t)]))
            for j in range(states):
                after, at = repeated(backward[np.uint64(width + j)]), (move * states + j) * width + i
                total = multiply_add(after, load(matrices, at), total)
                store(sums, at, multiply_add(after, before, load(sums, at)))
            store(backward, i, total)
