"""Forward–backward and Viterbi against enumeration of every path, and in chunks against whole."""

import threading
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from lateo.compiled.jit import vector_kernel
from lateo.compiled.logarithm import log
from lateo.em.runner import Runner
from lateo.models import smoothing as chain


def emitter(logs):
    def emit(first, out):
        out[:] = logs[:, first : first + out.shape[2]]

    return emit


def smoothed(moves, matrices, logs):
    result = chain.smooth(moves, matrices[None], emitter(logs), lambda first, last, chunk: chunk[0].copy())
    return result.log_likelihood[0], np.hstack(result.collected), result.pairs[0]


def random_chain(rng, states, length, zeros, spread, restarts=0.2):
    matrices = rng.dirichlet(np.ones(states), (3, states))
    matrices *= (rng.random(matrices.shape) >= zeros) | np.eye(states, dtype=bool)
    matrices[chain.RESTART] = matrices[chain.RESTART, 0]
    moves = np.where(rng.random(length) < restarts, 0, rng.integers(1, 3, length)).astype(np.uint32)
    moves[0] = chain.RESTART
    return (
        moves,
        matrices / matrices.sum(axis=2, keepdims=True),
        spread * rng.standard_normal((states, length)),
    )


def every_path(moves, matrices, logs):
    states, length = logs.shape
    paths = np.array(list(product(range(states), repeat=length)))
    before = np.column_stack([np.zeros(len(paths), int), paths[:, :-1]])
    with np.errstate(divide="ignore"):
        return (
            paths,
            before,
            (np.log(matrices[moves, before, paths]) + logs[paths, np.arange(length)]).sum(axis=1),
        )


tiny_chains = st.builds(
    lambda seed, shape, *rest: random_chain(np.random.default_rng(seed), *shape, *rest),
    st.integers(0, 10_000),
    st.sampled_from([(1, 3), (2, 1), (2, 8), (3, 6), (4, 5), (5, 4), (9, 3)]),
    st.sampled_from([0, 0.6]),
    st.sampled_from([1, 30, 2000]),
)


@given(tiny_chains)
def test_forward_backward_equals_enumeration(tiny):
    moves, matrices, logs = tiny
    paths, before, joint = every_path(*tiny)
    chances = np.exp(joint - logsumexp(joint))
    posteriors, pairs = np.zeros_like(logs), np.zeros_like(matrices)
    np.add.at(posteriors, (paths, np.arange(len(moves))), chances[:, None])
    np.add.at(pairs, (moves, before, paths), chances[:, None])

    log_likelihood, found_posteriors, found_pairs = smoothed(*tiny)
    assert log_likelihood == pytest.approx(logsumexp(joint), rel=1e-12, abs=1e-12)
    np.testing.assert_allclose(found_posteriors, posteriors, atol=1e-10)
    np.testing.assert_allclose(found_pairs[1:], pairs[1:], atol=1e-10)
    np.testing.assert_allclose(found_pairs[0].sum(axis=0), pairs[0].sum(axis=0), atol=1e-10)


@given(tiny_chains)
def test_viterbi_equals_enumeration(tiny):
    moves, matrices, logs = tiny
    paths, _, joint = every_path(*tiny)
    path, log_joint = chain.viterbi(moves, matrices, emitter(logs))
    assert path.tolist() == paths[joint.argmax()].tolist()
    assert log_joint == pytest.approx(joint.max(), rel=1e-12, abs=1e-12)


def test_a_state_that_underflows_can_still_win():
    # Neither state leads to the other. The first leads by 1,000 log units at both ends, but the second wins.
    matrices = np.array([np.full((2, 2), 0.5), np.eye(2)])
    logs = np.array([np.zeros(50), np.repeat([-100.0, 100, -100], [10, 30, 10])])
    log_likelihood, posteriors, _ = smoothed(np.minimum(np.arange(50), 1).astype(np.uint32), matrices, logs)
    assert log_likelihood == pytest.approx(1000 + np.log(0.5))
    np.testing.assert_allclose(posteriors[1], 1)


def test_an_outlier_that_suits_only_an_unreachable_state():
    matrices = np.array([[[0.5, 0.5, 0]] * 3, [[0.9, 0.1, 0], [0.2, 0.8, 0], [0, 0, 1]]])
    moves, logs = np.array([0, 1, 1], np.uint32), np.array([[0, -1e18, 0], [-1, -1e18, -1], [0, 0, 0]])
    without = np.where(logs == -1e18, 0, logs)
    np.testing.assert_allclose(smoothed(moves, matrices, logs)[1], smoothed(moves, matrices, without)[1])


def test_impossible_rows_have_no_likelihood():
    matrices = np.array([[[1.0, 0]] * 2, np.eye(2)])
    assert np.isnan(smoothed(np.array([0, 1], np.uint32), matrices, np.array([[0, -np.inf], [0, 0]]))[0])


def long_chain(memory):
    rng = np.random.default_rng(5)
    moves, matrices, logs = random_chain(rng, 3, 1000, 0, 1, restarts=0.002 * (memory == "short"))
    if memory == "long":
        matrices[1:], logs = 0.997 * np.eye(3) + 0.001, logs / 20
    elif memory == "endless":
        matrices[1:], logs = [[0.99, 0.01, 0], [0, 0.99, 0.01], [0, 0, 1]], logs * 30
    return moves, matrices, logs


@pytest.mark.parametrize("memory", ["short", "long", "endless"])
def test_chunks_are_exact_on_any_number_of_threads(memory, monkeypatch):
    moves, matrices, logs = long_chain(memory)
    whole, path = smoothed(moves, matrices, logs), chain.viterbi(moves, matrices, emitter(logs))[0]
    for name, rows in ("MOST_ROWS_WHOLE", 0), ("CHUNK_ROWS", 90), ("MARGIN_ROWS", 40):
        monkeypatch.setattr(chain, name, rows)
    with Runner(3).active():
        shared = smoothed(moves, matrices, logs)
    for alone, on_threads, expected in zip(smoothed(moves, matrices, logs), shared, whole, strict=True):
        np.testing.assert_array_equal(alone, on_threads)
        np.testing.assert_allclose(alone, expected, rtol=1e-9, atol=1e-11)
    np.testing.assert_array_equal(chain.viterbi(moves, matrices, emitter(logs))[0], path)


def test_one_long_sequence_is_shared_between_threads():
    moves, matrices, logs = random_chain(np.random.default_rng(1), 2, chain.CHUNK_ROWS * 6, 0, 1, restarts=0)
    both = threading.Barrier(2, timeout=60)
    with Runner(2).active():
        met = chain.smooth(moves, matrices[None], emitter(logs), lambda *_: both.wait())
    assert sorted(met.collected) == [0, 0, 0, 1, 1, 1]


def test_random_paths_follow_the_matrices():
    matrices = np.array([[[0, 1.0]] * 2, [[0.9, 0.1], [0.3, 0.7]]])
    moves = (np.arange(60_000) % 100 > 0).astype(np.uint32)
    path = chain.random_path(np.random.default_rng(0), moves, matrices)
    assert path[::100].all()
    steps = moves[1:] == 1
    rises = [path[1:][steps & (path[:-1] == state)].mean() for state in (0, 1)]
    assert rises == pytest.approx([0.1, 0.7], abs=0.015)


@vector_kernel
def logs_of(values, out):
    for index in range(len(values)):
        out[index] = log(values[index])


def test_the_logarithm_is_as_good_as_numpys():
    rng = np.random.default_rng(0)
    values = np.r_[np.exp(rng.uniform(-700, 700, 5000)), rng.uniform(0.5, 2, 5000), 1, np.inf, np.nan]
    logs_of(values, found := np.empty_like(values))
    np.testing.assert_allclose(found, np.log(values), rtol=6e-16)
