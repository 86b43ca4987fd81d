"""Forward–backward and Viterbi over any number of sequences, laid end to end as one chain.

Each row names the move that leads to it, and each move has a transition matrix. A sequence starts with the
move `RESTART`, whose matrix has the initial distribution in every row.

A long chain is smoothed in chunks that threads share. Chains forget, so a chunk finds the messages at its
ends by running over a short margin from a flat guess. Those are then checked against what its neighbours
really sent, and a chunk that guessed wrong is done again. So the result is exact for every model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.em.runner import spread
from lateo.models.chain_kernels import (
    BACKWARD_IN,
    BACKWARD_OUT,
    FORWARD_IN,
    FORWARD_OUT,
    exponentiate,
    forward_backward,
    work_size,
)
from lateo.models.chain_log_kernels import forward_backward_in_logs
from lateo.models.path_kernels import predict, viterbi_back, viterbi_forward, walk

Collected = TypeVar("Collected")
Moves: TypeAlias = NDArray[np.uint32]
Emit: TypeAlias = Callable[[int, Floats], None]
"""(first, out): fills `out`, which is (vector, state, row), with log emissions from `first` on."""

RESTART = 0

# A chunk's arrays stay in cache, and its margins add 5% to the work.
CHUNK_ROWS, MARGIN_ROWS, MOST_ROWS_WHOLE = 16_384, 384, 65_536
_MOST_MOVES_SHARED = 2000  # with more matrices, a chunk takes only those that its rows use
_AGREEMENT = 1e-12  # of log messages, which is all that rounding leaves of equality


@dataclass(frozen=True)
class Smoothed(Generic[Collected]):
    log_likelihood: Floats
    """For each vector; NaN if the data are impossible under it."""
    pairs: Floats
    """(vector, move, from, to): expected numbers of transitions."""
    collected: list[Collected]
    """What was made of each chunk's posteriors, in order."""


@dataclass(frozen=True)
class _Chunk(Generic[Collected]):
    log_likelihood: Floats
    pairs: Floats
    used: Moves | slice
    """The moves that `pairs` are for."""
    collected: Collected
    messages: Floats


def smooth(
    moves: Moves,
    matrices: Floats,
    emit: Emit,
    collect: Callable[[int, int, Floats], Collected],
    least_chunk: int = 0,
    in_logs: bool = True,
) -> Smoothed[Collected]:
    """Forward–backward, for `matrices` of shape (vector, move, from, to).

    `collect(first, last, posteriors)` is given each chunk's posteriors, perhaps more than once. If what it
    returns is large, `least_chunk` keeps the chunks few. Without `in_logs`, `emit` gives the densities
    themselves, which is quicker where they cannot underflow.
    """
    (vectors, _, states, _), edges = matrices.shape, _edges(len(moves), least_chunk)
    flat = np.full((vectors, 4, states), -np.log(states))

    def run(index: int, messages: Floats, margin: int = 0) -> _Chunk[Collected]:
        first, last = edges[index : index + 2]
        low, high = max(first - margin, 0), min(last + margin, len(moves))
        # One allocation, which the allocator hands back next time. Several would go back to the system, and
        # faulting them in again doubles the time.
        emitted, smoothed = vectors * states * (high - low), vectors * states * (last - first)
        room = np.empty(emitted + smoothed + work_size(states, high - low))
        emissions = room[:emitted].reshape(vectors, states, -1)
        posteriors = room[-smoothed:].reshape(vectors, states, -1)
        used: Moves | slice = slice(None)
        own, window = matrices, (moves[low:high], first - low)
        if len(edges) > 2 and matrices.shape[1] > _MOST_MOVES_SHARED:
            used, renumbered = np.unique(window[0], return_inverse=True)
            own, window = matrices.take(used, axis=1), (renumbered.astype(np.uint32), window[1])
        pairs = np.zeros(own.shape)
        emit(low, emissions)
        log_likelihood = exponentiate(emissions, first - low, last - low) if in_logs else np.zeros(vectors)
        log_likelihood += forward_backward(
            emissions, own, *window, messages, posteriors, pairs, room[emitted:]
        )
        if len(unsafe := np.isnan(log_likelihood).nonzero()[0]):
            emit(low, emissions)
            logs = emissions if in_logs else np.log(emissions)
            posteriors[unsafe] = pairs[unsafe] = 0
            for vector in unsafe[~np.isnan(logs[unsafe]).any(axis=(1, 2))]:
                outputs = messages[vector], posteriors[vector], pairs[vector]
                log_likelihood[vector] = forward_backward_in_logs(
                    logs[vector], own[vector], *window, *outputs
                )
        return _Chunk(log_likelihood, pairs, used, collect(first, last, posteriors), messages)

    if len(edges) == 2:
        whole = run(0, flat)
        return Smoothed(whole.log_likelihood, whole.pairs, [whole.collected])
    chunks = spread(lambda index: run(index, flat.copy(), MARGIN_ROWS), len(edges) - 1)
    _reconcile(chunks, run)
    pairs = np.zeros(matrices.shape)
    for chunk in chunks:
        pairs[:, chunk.used] += chunk.pairs
    return Smoothed(
        np.sum([chunk.log_likelihood for chunk in chunks], axis=0),
        pairs,
        [chunk.collected for chunk in chunks],
    )


def state_probabilities(
    moves: Moves, matrices: Floats, emit: Emit, in_logs: bool = True
) -> tuple[Floats, float]:
    """The (state, row) posteriors and the log-likelihood, for one vector's (move, from, to) `matrices`."""
    posteriors = np.empty((matrices.shape[1], len(moves)))

    def keep(first: int, last: int, chunk: Floats) -> None:
        np.minimum(chunk[0], 1, out=posteriors[:, first:last])

    return posteriors, float(smooth(moves, matrices[None], emit, keep, in_logs=in_logs).log_likelihood[0])


def viterbi(moves: Moves, matrices: Floats, emit: Emit) -> tuple[NDArray[np.uint8], float]:
    """The most probable path and its log joint probability, for one vector's (move, from, to) `matrices`."""
    with np.errstate(divide="ignore"):
        log_matrices = np.log(matrices)
    scores = np.zeros(matrices.shape[1])
    pointers = np.empty((len(moves), len(scores)), np.uint8)
    log_joint = 0.0
    for first, last in pairwise(_edges(len(moves))):
        emit(first, logs := np.empty((1, len(scores), last - first)))
        log_joint += viterbi_forward(logs[0], log_matrices, moves[first:last], scores, pointers[first:last])
    return viterbi_back(pointers, int(scores.argmax())), log_joint


def predictions(moves: Moves, matrices: Floats, emit: Emit) -> Floats:
    """(state, row): the probabilities given only the rows before, for one vector's `matrices`."""
    states = matrices.shape[1]
    predicted, filtered = np.empty((states, len(moves))), np.full(states, 1 / states)
    for first, last in pairwise(_edges(len(moves))):
        emit(first, emissions := np.empty((1, states, last - first)))
        exponentiate(emissions, 0, 0)
        predict(emissions[0], matrices, moves[first:last], filtered)
        predicted[:, first:last] = emissions[0]
    return predicted


def random_path(rng: np.random.Generator, moves: Moves, matrices: Floats) -> NDArray[np.uint8]:
    return walk(matrices.cumsum(axis=2), moves, rng.random(len(moves)))


def runs(labels: NDArray[np.integer], starts: Bools) -> Ints:
    """Where each run of one label begins, and where the last ends. No run crosses a sequence's start."""
    return np.flatnonzero(np.r_[True, starts[1:] | (labels[1:] != labels[:-1]), True])


def _edges(length: int, least_chunk: int = 0) -> list[int]:
    count = 1 if length <= MOST_ROWS_WHOLE else -(-length // max(CHUNK_ROWS, least_chunk))
    return [index * length // count for index in range(count + 1)]


def _reconcile(chunks: list[_Chunk[Collected]], run: Callable[[int, Floats], _Chunk[Collected]]) -> None:
    """Redo chunks until each has received what its neighbours sent."""

    def sent_to(index: int) -> Floats:
        messages = chunks[index].messages.copy()
        if index > 0:
            messages[:, FORWARD_IN] = chunks[index - 1].messages[:, FORWARD_OUT]
        if index < len(chunks) - 1:
            messages[:, BACKWARD_IN] = chunks[index + 1].messages[:, BACKWARD_OUT]
        return messages

    messages = np.stack([chunk.messages for chunk in chunks])
    wrong = np.zeros(len(chunks), np.bool_)
    wrong[1:] = _differ(messages[1:, :, FORWARD_IN], messages[:-1, :, FORWARD_OUT]).any(axis=1)
    wrong[:-1] |= _differ(messages[:-1, :, BACKWARD_IN], messages[1:, :, BACKWARD_OUT]).any(axis=1)
    if not wrong.any():
        return
    # What a chunk sends seldom depends on what it received, so the first repairs can run side by side.
    indices = np.flatnonzero(wrong).tolist()
    repaired = spread(lambda each: run(indices[each], sent_to(indices[each])), len(indices))
    for index, chunk in zip(indices, repaired, strict=True):
        chunks[index] = chunk
    # A chain that never forgets, such as a left-to-right one, passes its messages along in order.
    for message, order in (FORWARD_IN, range(len(chunks))), (BACKWARD_IN, range(len(chunks))[::-1]):
        for index in order:
            sent = sent_to(index)
            if _differ(sent[:, message], chunks[index].messages[:, message]).any():
                chunks[index] = run(index, sent)


def _differ(one: Floats, other: Floats) -> Bools:
    """Whether log messages differ in any state, beyond a common factor. Two of -inf differ by NaN."""
    with np.errstate(invalid="ignore"):
        one, other = (each - each.max(axis=-1, keepdims=True) for each in (one, other))
        return np.asarray((np.abs(one - other) > _AGREEMENT).any(axis=-1))
