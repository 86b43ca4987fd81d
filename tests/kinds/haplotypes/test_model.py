"""The models and their searches, against the likelihood's definition."""

import pickle
from functools import partial
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.haplotypes_data import simulate
from lateo.em.information import observed_information
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.errors import LimitError
from lateo.formats.source import Source
from lateo.kinds.haplotypes.insertion import enumerated
from lateo.kinds.haplotypes.pairs import partners_in, union
from lateo.kinds.haplotypes.read import read
from lateo.kinds.haplotypes.sampling import Sampler
from lateo.kinds.haplotypes.schema import CROSSING, LIMITS, HaplotypesOptions
from lateo.kinds.haplotypes.solution import cut_down, solve
from tests.contract import Case, ModelContract
from tests.kinds.haplotypes import twin
from tests.kinds.haplotypes.twin import fit, frequencies
from tests.notices import codes
from verification.haplotypes import draws, hla_like


def merged(table):
    genotypes = read({"genotypes": Source("genotypes", table)}, HaplotypesOptions(), Runner(1)).genotypes
    return genotypes.take(np.flatnonzero(genotypes.weights)).merged()[0]


def names(model):
    loci = model.genotypes.loci
    return [
        "~".join(locus.alleles[a - 1] for locus, a in zip(loci, row, strict=True)) for row in model.haplotypes
    ]


def messy_samples(count=80):
    """Two loci in which every haplotype is common, with gaps and ambiguous typings."""
    rng = np.random.default_rng(3)
    pool = [(a, b) for a in "123" for b in "xy"]
    samples = []
    for _ in range(count):
        calls = [list(call) for call in zip(*(pool[each] for each in rng.choice(6, 2)), strict=True)]
        if (fault := rng.integers(10)) == 0:
            calls[1] = ["", ""]
        elif fault == 1:
            calls[0][0] = ""
        elif fault == 2 and calls[0][1] != "3":
            calls[0][1] = "1/2"
        samples.append(calls)
    return samples


class TestCounting(ModelContract):
    @pytest.fixture
    def case(self):
        samples = messy_samples()
        model = enumerated(merged(twin.as_table(samples)), None)[0]

        def named(parameters):
            return dict(zip(names(model), parameters, strict=True))

        return Case(
            model,
            lambda parameters, _: twin.log_likelihood(samples, named(parameters)),
            lambda parameters, _: list(twin.em_step(samples, named(parameters)).values()),
        )


def test_the_closed_form_errors_are_the_general_routines():
    table = twin.as_table(messy_samples())
    result, solution = (
        fit(table, tolerance=1e-12),
        cut_down(solve(merged(table), Settings(tolerance=1e-12), Runner(1), False)),
    )
    general = observed_information(solution.listed, solution.fit.parameters, Runner(1))
    assert result.tables["frequencies"]["se"].to_list() == pytest.approx(
        general.errors()[0, solution.kept], rel=1e-5
    )
    assert result.fit.missing_information == pytest.approx(
        general.diagnosis().missing_information[0], rel=1e-5
    )


TEXTS = st.sampled_from(["1", "1", "2", "2", "3", "", "1/2", "2/3"])


@given(st.lists(st.lists(st.tuples(TEXTS, TEXTS), min_size=3, max_size=3), max_size=7))
def test_any_genotypes_end_at_a_maximum_with_their_true_posteriors(drawn):
    samples = [[("1", "2"), ("2", "3"), ("3", "1")], [("3", "3"), ("1", "1"), ("2", "2")], *drawn]
    result = fit(twin.as_table(samples), restarts=4, min_posterior=0, smooth_phases=False)
    estimates = frequencies(result)
    assert result.fit.log_likelihood == pytest.approx(twin.log_likelihood(samples, estimates), abs=1e-5)

    probed = dict.fromkeys(twin.all_haplotypes(samples), 1e-9) | estimates
    stepped = twin.em_step(samples, probed)
    assert max(stepped[name] / probed[name] for name in probed) < 1.01

    places = {name: place for place, name in enumerate(estimates)}
    for _, sample, one, other, posterior in result.tables["phases"].drop_nulls().rows():
        chances = twin.joint(samples[int(sample) - 1], estimates)
        assert posterior == pytest.approx(
            chances[places[one], places[other]] * (1 + (one != other)) / chances.sum()
        )
    totals = result.tables["phases"].drop_nulls().group_by("id").agg(pl.col("posterior").sum())
    assert totals["posterior"].to_list() == pytest.approx([1] * totals.height)


def test_without_acceleration_each_step_from_a_start_is_the_textbooks():
    samples = messy_samples()
    start = dict(zip(twin.all_haplotypes(samples), [0.3, 0.1, 0.1, 0.2, 0.25, 0.05], strict=True))
    result = fit(
        twin.as_table(samples), start={"frequencies": start}, restarts=1, accelerate=False, max_iterations=3
    )
    for objective in result.history[0].objective:
        start = twin.em_step(samples, start)
        assert objective == pytest.approx(twin.log_likelihood(samples, start), abs=1e-6)
    assert frequencies(result) == pytest.approx(start, abs=1e-8)
    assert result.fit.stop_reason == "max_iterations"


@pytest.mark.parametrize("missing", [0, 0.03])
def test_crossing_beats_every_start_and_more_starts_never_end_lower(missing):
    table, *_ = next(draws(partial(hla_like, 1000), 300, missing, 1, 2))
    results = [fit(table, restarts=restarts, uncertainty="none") for restarts in (3, 5, 8)]
    assert np.diff([each.fit.log_likelihood for each in results]).min() > -1e-6
    result = results[-1]
    alone = [
        next((stage for stage in each.stages if stage.name == CROSSING), each).objective[-1]
        for each in result.history
    ]
    assert result.fit.log_likelihood > max(alone) + 0.01
    exact = twin.log_likelihood(twin.as_samples(table.rows()), frequencies(result))
    assert result.fit.log_likelihood == pytest.approx(exact, abs=1e-5)


@pytest.fixture(scope="module")
def long():
    return simulate(200, 24, 0.03, seed=2)[0]


def test_insertion_reports_the_exact_likelihood_and_leaves_no_haplotype_that_would_grow():
    table = simulate(150, 24, seed=2)[0]
    result, samples = fit(table), twin.as_samples(table.rows())
    assert [stage.name for stage in result.history[0].stages][-2:] == ["24 loci", "all loci"]
    estimates = frequencies(result)
    assert result.fit.log_likelihood == pytest.approx(twin.log_likelihood(samples, estimates), abs=1e-6)

    gradients = {}
    for sample in samples:
        likelihood = twin.joint(sample, estimates).sum()
        for name, frequency in estimates.items():
            calls = list(zip(name.split("~"), sample, strict=True))
            if all(allele in call for allele, call in calls):
                partner = "~".join(call[call[0] == allele] for allele, call in calls)
                gradients[partner] = gradients.get(partner, 0) + frequency / likelihood / len(samples)
    assert max(gradients.values()) < 1.002


@pytest.mark.parametrize("method", ["em", "mcem"])
def test_threads_change_no_number(long, method):
    one, two = (fit(long, threads=threads, method=method, restarts=3) for threads in (1, 2))
    assert all(one.tables[name].equals(two.tables[name]) for name in one.tables)


@pytest.mark.parametrize("method", ["em", "mcem"])
def test_a_start_at_the_optimum_of_a_long_region_stays_there(long, method):
    best = fit(long)
    again = fit(long, start={"frequencies": frequencies(best)}, restarts=1, seed=9, method=method)
    assert again.history[0].start_objective == pytest.approx(best.fit.log_likelihood, abs=1e-3)


def test_a_large_starts_model_travels_without_its_pairs(long, monkeypatch):
    monkeypatch.setattr("lateo.kinds.haplotypes.model._PAIRS_WORTH_KEEPING", 0)
    ended = solve(merged(long), Settings(restarts=2), Runner(1), False)
    other = 1 - ended.best_restart[0]
    start = pickle.loads(pickle.dumps(ended.starts[other]))
    assert "pairs" not in vars(start.model)
    assert start.model.expect(start.parameters, np.zeros(1, int))[1] == pytest.approx(ended.reached[other])


def test_sampled_pairs_estimate_each_likelihood_without_bias():
    genotypes = merged(simulate(60, 10, 0.4, seed=4)[0])
    exact = cut_down(solve(genotypes, Settings(), Runner(1), False))
    anchors, sampler = exact.pairs.likeliest(exact.frequencies), Sampler(genotypes, np.random.default_rng(0))
    sampler.draws = 5
    drawn = [sampler.listed(exact.haplotypes, exact.frequencies, anchors).pairs for _ in range(400)]
    assert max(np.diff(pairs.starts).max() for pairs in drawn) <= 6 < np.diff(exact.pairs.starts).max()
    ratios = (
        np.array([pairs.chances(exact.frequencies)[1] for pairs in drawn])
        / exact.pairs.chances(exact.frequencies)[1]
    )
    assert (np.abs(ratios.mean(axis=0) - 1) < 4.5 * ratios.std(axis=0) / 20 + 2e-3).all()


def test_too_many_pairs_are_refused_and_monte_carlo_em_then_fits_them(monkeypatch):
    table = simulate(400, 14, 0.02, seed=6)[0]
    table = pl.concat([table, simulate(400, 14, 0.02, seed=6)[0].with_columns(id="t" + pl.col("id"))])
    blank = np.random.default_rng(0).random((14, 800)) < 0.8 * (np.arange(800) >= 400)
    table = table.with_columns(
        pl.when(~pl.Series(blank[place // 2])).then(name) for place, name in enumerate(table.columns[1:])
    )
    exact = fit(table, restarts=2)
    monkeypatch.setitem(LIMITS, "pairs", 150_000)
    with pytest.raises(LimitError, match="set `method` to `mcem`"):
        fit(table)
    sampled = fit(table, method="mcem", restarts=2, tolerance=0.01)
    assert (sampled.fit.method, sampled.fit.stop_reason) == ("mcem", "converged")
    fits, common = sampled.tables["fits"].row(0, named=True), sampled.tables["frequencies"].head(5)
    assert fits["log_likelihood_mc_se"] > 0
    assert fits["log_likelihood"] == pytest.approx(exact.fit.log_likelihood, abs=3)
    for haplotype, frequency, se, mc_se in common.select("haplotype", "frequency", "se", "mc_se").rows():
        assert 0 < mc_se < se / 10
        assert frequency == pytest.approx(frequencies(exact)[haplotype], abs=se / 4)


@given(st.lists(st.lists(st.tuples(TEXTS, TEXTS), min_size=3, max_size=3), max_size=7))
def test_partners_complete_each_genotype_that_a_haplotype_fits(drawn):
    genotypes = merged(twin.as_table([[("1", "2")] * 3, [("3", "3")] * 3, [("1", "1")] * 3, *drawn]))
    haplotypes = np.array(list(product([1, 2, 3], repeat=3)), np.int32)
    found, rows, carried = partners_in(
        genotypes, np.ones(len(genotypes.weights)), haplotypes, np.ones(27), 0.0
    )
    allowed = [
        [genotypes.call_pairs[slice(*genotypes.call_starts[call : call + 2])].tolist() for call in calls]
        for calls in genotypes.calls.T
    ]
    assert list(zip(rows, carried, strict=True)) == [
        (row, place)
        for row, calls in enumerate(allowed)
        for place, alleles in enumerate(haplotypes)
        if all(not pairs or allele in dict(pairs) for allele, pairs in zip(alleles, calls, strict=True))
    ]
    for partner, row, place in zip(found, rows, carried, strict=True):
        for *pair, pairs in zip(haplotypes[place], partner, allowed[row], strict=True):
            assert pair in pairs if pairs else pair[0] == pair[1]
    distinct, places = union(haplotypes[:2], found)
    assert list(map(tuple, distinct)) == list(dict.fromkeys(map(tuple, [*haplotypes[:2], *found])))
    assert (distinct[places] == found).all()


def test_a_haplotype_seen_only_where_a_locus_is_untyped_is_not_identified():
    samples = (
        [[("A", "A"), ("C", "C")]] * 20 + [[("A", "A"), ("C", "T")]] * 20 + [[("G", "G"), ("", "")]] * 20
    )
    rows = fit(twin.as_table(samples)).tables["frequencies"]
    assert rows.filter(pl.col("haplotype").str.starts_with("G"))["flag"].unique().to_list() == [
        "not_identified"
    ]
    assert rows.filter(pl.col("haplotype") == "A~C")["se"].item() == pytest.approx(np.sqrt(0.25 / 120))


def test_past_the_limit_the_commonest_haplotypes_keep_nearly_their_errors(long, monkeypatch):
    whole = fit(long).tables["frequencies"]
    monkeypatch.setitem(LIMITS, "haplotypes_with_errors", 20)
    cut = fit(long)
    assert "errors_omitted" in codes(cut)
    assert cut.tables["frequencies"]["se"][20:].count() == 0
    assert cut.tables["frequencies"]["se"][:8].to_list() == pytest.approx(whole["se"][:8].to_list(), rel=0.02)


def test_bootstrap_errors_agree_with_the_information():
    table = twin.as_table(messy_samples(300))
    plain, resampled = fit(table), fit(table, bootstraps=400)
    assert resampled.provenance.options["bootstraps"] == 400
    ratios = resampled.tables["frequencies"]["se"] / plain.tables["frequencies"]["se"]
    assert ((ratios - 1).abs() < 0.12).all()
    assert (ratios != 1).all()


def test_smoothed_phases_are_posteriors_of_pairs_that_explain_the_genotype(long):
    plain, smooth = fit(long, smooth_phases=False), fit(long)
    assert smooth.tables["frequencies"].equals(plain.tables["frequencies"])
    phases = smooth.tables["phases"]
    assert set(plain.tables["phases"]["haplotype_2"]) <= set(frequencies(plain))
    assert not set(phases["haplotype_2"]) <= set(frequencies(plain))
    totals = phases.group_by("id").agg(pl.col("posterior").sum())["posterior"]
    assert totals.to_list() == pytest.approx([1] * long.height, abs=1e-3)
    samples = dict(zip(long["id"], twin.as_samples(long.rows()), strict=True))
    for _, sample, one, other, _ in phases.rows():
        for call, *alleles in zip(samples[sample], one.split("~"), other.split("~"), strict=True):
            assert call in ((None, None), tuple(sorted(alleles)))
