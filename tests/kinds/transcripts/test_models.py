import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import gammaln

import lateo
from benchmarks.transcripts_data import simulate
from lateo.em.runner import Runner
from lateo.kinds.transcripts import likelihood as likelihoods
from lateo.kinds.transcripts.likelihood import Columns, Likelihood
from lateo.kinds.transcripts.model import MaximumLikelihood, SparseVariational, Variational
from tests.contract import Case, ModelContract
from tests.kinds.transcripts.twins import Dense, counts_of, fit_dense, random_problem
from tests.notices import codes

PROBLEM = random_problem(1)
TOTAL = PROBLEM.reads.sum()
# The first column stands for three transcripts, and the last transcript has no reads.
COPIES = np.array([3, 1, 1, 1, 1, 1, 1, 1])
OF_TRANSCRIPT = np.append(np.repeat(np.arange(8), COPIES), -1)
SPELT_OUT = Dense(np.column_stack([PROBLEM.weights, np.zeros(14)])[:, OF_TRANSCRIPT], PROBLEM.reads)


def parts():
    likelihood = Likelihood(sparse.csr_array(PROBLEM.weights), PROBLEM.reads, 0.0, lambda: None)
    return likelihood, Columns(OF_TRANSCRIPT, COPIES, np.arange(8))


def split(fractions):
    return np.append(np.repeat(TOTAL * fractions / fractions.sum() / COPIES, COPIES), 0)


def merged(counts):
    return np.bincount(OF_TRANSCRIPT[:-1], counts[:-1]) / TOTAL


class TestMaximumLikelihood(ModelContract):
    @pytest.fixture
    def case(self):
        return Case(
            MaximumLikelihood(*parts(), 1e-10),
            lambda fractions, _: SPELT_OUT.log_likelihood(split(fractions)),
            lambda fractions, _: merged(SPELT_OUT.em(1, split(fractions))),
            has_errors=False,
        )


class TestVariational(ModelContract):
    @pytest.fixture(params=[(SparseVariational, 0.01), (Variational, 1.0)], ids=["sparse", "flat"])
    def case(self, request):
        model, prior = request.param
        return Case(
            model(*parts(), prior, len(OF_TRANSCRIPT)),
            lambda fractions, _: SPELT_OUT.elbo(split(fractions), prior),
            lambda fractions, _: merged(SPELT_OUT.vb_step(split(fractions), prior)),
            has_errors=False,
        )


problems = st.builds(
    random_problem,
    st.integers(0, 10**6),
    st.integers(1, 25),
    st.integers(1, 40),
    st.floats(0, 0.9),
    st.booleans(),
)


@given(problems, st.integers(1, 12))
def test_the_optimum_is_reached_and_the_bound_holds_on_the_way(problem, steps):
    with TemporaryDirectory() as folder:
        best = fit_dense(problem, Path(folder))
        early = fit_dense(problem, Path(folder), accelerate=False, max_iterations=steps, tolerance=1e-300)
    counts = counts_of(best)
    gradient = problem.reads / (problem.weights @ counts) @ problem.weights
    assert best.fit.stop_reason == "converged"
    assert gradient.max() < 1 + 1e-4
    assert counts.sum() == pytest.approx(problem.reads.sum())
    assert best.fit.log_likelihood == pytest.approx(problem.log_likelihood(counts), abs=1e-6)
    assert best.fit.log_likelihood <= early.fit.log_likelihood + early.fit.optimality_gap + 1e-8
    textbook = problem.em(steps if early.fit.iterations == steps else 100)
    assert counts_of(early) == pytest.approx(textbook, rel=1e-9, abs=1e-7)
    assert not (best.tables["abundance"]["se"] == 0).any()


@given(problems, st.sampled_from([1e-6, 0.01, 0.3, 5.0]))
def test_vb_ends_at_a_fixed_point(problem, prior):
    with TemporaryDirectory() as folder:
        result = fit_dense(problem, Path(folder), method="vb", prior={"concentration": prior}, tolerance=1e-9)
    counts = counts_of(result)
    assert result.fit.stop_reason == "converged"
    assert result.fit.log_likelihood == pytest.approx(problem.log_likelihood(counts), abs=1e-6)
    assert counts == pytest.approx(problem.vb_step(counts, prior), abs=0.01)


def test_vb_finds_the_best_set_of_transcripts_where_plain_steps_do_not(tmp_path):
    behind = []
    for seed in range(20):
        problem = random_problem(seed, density=0.6)
        problem.reads = np.ceil(problem.reads / 5)
        best = problem.best_elbo(0.01)
        assert fit_dense(problem, tmp_path, method="vb").fit.elbo == pytest.approx(best, abs=1e-3, rel=0)
        behind.append(best - fit_dense(problem, tmp_path, method="vb", accelerate=False).fit.elbo)
    assert max(behind) > 1


def test_vb_replicates_are_searched_as_the_fit_is(tmp_path):
    # Plain steps keep both of the first two, though either alone explains the reads nearly as well.
    problem = Dense(np.array([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]]), np.array([300.0, 300, 50]))
    result = fit_dense(problem, tmp_path, method="vb", bootstraps=10)
    replicates = result.artifacts["replicates"]["count"].to_numpy().reshape(10, 3)
    assert (np.count_nonzero([counts_of(result), *replicates], axis=1) == 2).all()


def test_the_elbo_is_the_evidence_when_no_read_is_in_doubt(tmp_path):
    reads = np.array([5.0, 40, 1])
    result = fit_dense(Dense(np.eye(4)[:3], reads), tmp_path, method="vb")
    evidence = gammaln(0.04) - gammaln(46.04) + (gammaln(reads + 0.01) - gammaln(0.01)).sum()
    assert result.fit.elbo == pytest.approx(evidence)
    assert result.fit.optimality_gap is None


def test_a_chain_wider_than_a_block_converges(tmp_path):
    rng = np.random.default_rng(0)
    weights = sum(np.eye(609, 600, -shift) for shift in range(10))
    problem = Dense(weights, rng.poisson(weights @ rng.lognormal(3, 1, 600)).astype(float))
    result = fit_dense(problem, tmp_path)
    counts = counts_of(result)
    assert result.fit.stop_reason == "converged"
    assert (problem.reads / (weights @ counts) @ weights).max() < 10 * (1 + 1e-6)
    # A block's errors would be too small here, so none may pass as trustworthy and be wrong.
    trusted = result.tables["abundance"]["flag"].is_null().to_numpy()
    exact = np.sqrt(np.diag(problem.covariance(counts)))
    assert result.tables["abundance"]["se"].to_numpy()[trusted] == pytest.approx(exact[trusted], rel=0.1)


def test_parts_can_be_sent_between_workers(tmp_path, monkeypatch):
    here = fit_dense(PROBLEM, tmp_path, bootstraps=3)
    local = Runner.round
    monkeypatch.setattr(Runner, "round", lambda *arguments: pickle.loads(pickle.dumps(local(*arguments))))
    sent = fit_dense(PROBLEM, tmp_path, bootstraps=3, progress=lambda _: None)
    assert sent.tables["abundance"].equals(here.tables["abundance"])


def test_a_fit_that_is_cut_short_says_so(tmp_path):
    result = fit_dense(PROBLEM, tmp_path, max_iterations=3)
    assert result.fit.stop_reason == "max_iterations"
    assert result.fit.optimality_gap > 1e-4
    assert "max_iterations" in codes(result)


def test_start_and_restarts(tmp_path):
    start = np.arange(1.0, 9)
    named = {"counts": {f"t{each}": count for each, count in enumerate(start)}}
    result = fit_dense(PROBLEM, tmp_path, start=named, accelerate=False, max_iterations=2)
    assert counts_of(result) == pytest.approx(PROBLEM.em(2, start))
    assert result.history[0].start_parameters == pytest.approx(start / start.sum())
    assert fit_dense(PROBLEM, tmp_path, restarts=5).fit.restarts_at_best == 5


@pytest.mark.parametrize("method", ["em", "vb"])
def test_threads_change_no_number(tmp_path, monkeypatch, method):
    monkeypatch.setattr(likelihoods, "_CHUNK_ENTRIES", 2000)
    files = simulate(3, 0.003).for_kallisto(tmp_path)
    one, two = (lateo.fit("transcripts", files, threads=each, method=method, bootstraps=3) for each in (1, 2))
    assert one.tables["abundance"].equals(two.tables["abundance"])
    assert one.artifacts["replicates"].equals(two.artifacts["replicates"])
