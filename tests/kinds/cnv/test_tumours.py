"""Purity, ploidy, alleles, subclones and waves."""

import numpy as np
import polars as pl
import pytest

import lateo
from tests.kinds.cnv.genomes import genome
from tests.kinds.cnv.tumours import (
    HYPODIPLOID,
    MOSTLY_ONE_ALLELE,
    PLACES,
    SKEWED_TETRAPLOID,
    TRIPLOID,
    estimate,
    right,
    tumour,
)
from tests.notices import codes


def fit(truth, *columns, **options):
    return lateo.fit("cnv", truth.select(*PLACES, *columns), **options)


@pytest.mark.parametrize(("purity", "least"), [(0.15, 0.97), (0.3, 0.99), (0.85, 0.995)])
def test_ratios_alone_give_a_near_diploid_tumours_purity(purity, least):
    truth = tumour(100, purity)
    result = fit(truth, "log2")
    assert estimate(result, "purity")["estimate"] == pytest.approx(purity, abs=0.01)
    assert estimate(result, "ploidy")["estimate"] == pytest.approx(truth["copy_number"].mean(), abs=0.02)
    assert right(result.tables["states"], truth) > least
    assert result.tables["states"]["minor_copy_number"].count() == 0
    assert result.headline.startswith(f"Purity is {estimate(result, 'purity')['estimate']:.2f} (95% interval")
    assert (result.fit.model_check, result.warnings) == ("passed", [])


@pytest.mark.parametrize(
    ("purity", "doubled", "response"), [(0.25, False, 1), (0.7, True, 1), (0.5, True, 0.55)]
)
def test_allele_fractions_give_each_alleles_copies(purity, doubled, response):
    truth = tumour(101, purity, doubled, response=response, noise="t4", scale=0.09)
    result = fit(truth, "log2", "baf")
    assert estimate(result, "purity")["estimate"] == pytest.approx(purity, abs=0.015)
    assert estimate(result, "response")["estimate"] == pytest.approx(response, abs=0.03)
    assert right(result.tables["states"], truth) > 0.99
    neutral = result.tables["calls"].filter(type="loh")
    assert neutral.select("copy_number", "minor_copy_number").unique().rows() == [(2, 0)]
    assert "of heterozygosity" in result.headline


@pytest.mark.parametrize(("karyotype", "purity"), [(MOSTLY_ONE_ALLELE, 0.87), (SKEWED_TETRAPLOID, 0.55)])
def test_the_commonest_copies_need_not_be_even(karyotype, purity):
    truth = tumour(113, purity, altered=0.45, karyotype=karyotype, width=1_000_000, scale=0.08)
    result = fit(truth, "log2", "baf")
    assert estimate(result, "purity")["estimate"] == pytest.approx(purity, abs=0.015)
    assert right(result.tables["states"], truth) > 0.97


def test_a_doubled_genome_is_found_from_ratios_and_its_rivals_are_listed():
    truth = tumour(102, 0.8, doubled=True, altered=0.4)
    result = fit(truth, "log2")
    assert right(result.tables["states"], truth) > 0.995
    solutions = result.tables["solutions"]
    assert solutions["probability"].sum() == pytest.approx(1)
    assert solutions["chosen"].to_list() == [True] + [False] * (solutions.height - 1)
    # A copy fewer everywhere: each step is then 0.8 / 3.6 = ρ / (ρ + 2).
    assert solutions.filter(pl.col("ploidy").is_between(2.4, 3))["purity"][0] == pytest.approx(
        4 / 7, abs=0.02
    )


def test_doubt_between_solutions_is_said_and_lowers_probability_and_quality():
    truth = tumour(103, 0.6, altered=0.35, subclonal=0.6)
    result = fit(truth, "log2")
    chosen, rival = result.tables["solutions"].head(2).iter_rows(named=True)
    assert "the data cannot choose" in result.headline and "rival_solutions" in codes(result)
    assert result.tables["states"]["probability"].max() <= 1 - rival["probability"]
    assert result.tables["calls"]["quality"].min() <= -10 * np.log10(rival["probability"]) + 0.05
    interval = estimate(result, "purity")
    assert interval["ci_low"] <= min(chosen["purity"], rival["purity"]) <= interval["ci_high"]
    assert interval["ci_low"] <= max(chosen["purity"], rival["purity"]) <= interval["ci_high"]
    for given in {"ploidy": 2}, {"purity": 0.6, "ploidy": 2}:
        settled = fit(truth, "log2", **given)
        assert right(settled.tables["states"], truth) > 0.99
        assert [estimate(settled, name)["estimate"] for name in given] == list(given.values())
        assert "cannot choose" not in settled.headline


@pytest.mark.parametrize("seed", range(3))
def test_two_copies_need_not_be_the_commonest(seed):
    """Many changes, mostly gains, with short stretches of two copies between them."""
    rng = np.random.default_rng(seed)
    changes = rng.choice([1, 3, 4], 130, p=[0.1, 0.7, 0.2])
    lengths = np.where(changes == 1, 40, rng.choice([12, 40, 120], 130))
    copies = np.column_stack([changes, np.full(130, 2)]).repeat(
        np.column_stack([lengths, np.full(130, 30)]).ravel()
    )
    assert np.median(copies) == 3
    index = np.arange(len(copies))
    log2 = np.log2(copies / 3) + rng.normal(0, 0.12, len(copies))
    bins = pl.DataFrame({"chromosome": index // 700, "position": index % 700 * 250_000 + 1, "log2": log2})
    states = lateo.fit("cnv", bins.with_columns(pl.col("chromosome") + 1)).tables["states"]
    assert (states["copy_number"].to_numpy() == copies).mean() > 0.99


@pytest.mark.parametrize("columns", [["log2"], ["log2", "baf"]])
def test_a_subclonal_change_has_its_cell_fraction(columns):
    truth = tumour(104, 0.7, subclonal=0.3, cell_fraction=0.4)
    result = fit(truth, *columns)
    assert estimate(result, "purity")["estimate"] == pytest.approx(0.7, abs=0.015)
    assert right(result.tables["states"], truth) > 0.99
    calls = result.tables["calls"].with_columns(middle=(pl.col("start") + pl.col("end")) // 500_000 * 250_000)
    true = truth.select(pl.col("chromosome").cast(str), middle="start", true="cell_fraction")
    calls = calls.join(true, ["chromosome", "middle"])
    assert set(calls["true"]) == {0.4, 1}
    assert calls["cell_fraction"].to_numpy() == pytest.approx(calls["true"].to_numpy(), abs=0.1)


def test_a_germline_sample_is_pure_and_an_unchanged_one_has_no_purity():
    germline, unchanged = (lateo.fit("cnv", genome(5, 11_000, events, 0.12)[0]) for events in (12, 0))
    assert estimate(germline, "purity")["estimate"] == 1
    assert estimate(unchanged, "purity")["estimate"] is None
    assert unchanged.tables["solutions"].is_empty()


def test_a_wrong_purity_fails_a_check_and_so_do_levels_that_no_state_has():
    def failed(result):
        return result.tables["checks"].filter(passed=False)["check"].to_list()

    assert failed(fit(tumour(105, 0.3), "log2", purity=0.8, ploidy=2)) == ["subclonal_share"]
    assert failed(fit(tumour(105, 0.3), "log2", min_bins=1000)) == ["levels"]


@pytest.mark.parametrize(
    ("columns", "waves"),
    [
        (["log2"], {"waves": 0.15}),
        (["log2", "baf"], {"waves": 0.08, "wave_bins": 121, "noise": "t3"}),
        (["depth"], {}),
        (["depth", "gc"], {}),
    ],
    ids=str,
)
def test_a_normal_sample_has_no_call_whatever_its_waves(columns, waves):
    for seed in range(3):
        result = fit(tumour(seed, 0.5, altered=0, **waves), *columns, uncertainty="none")
        assert result.tables["calls"].is_empty()
        assert ("waves" in codes(result)) == ("gc" not in columns)


def test_waves_widen_the_interval_and_do_not_hide_clear_changes():
    calm, wavy = (tumour(106, 0.6, waves=height) for height in (0, 0.08))
    results = [fit(each, "log2") for each in (calm, wavy)]
    assert right(results[1].tables["states"], wavy) > 0.98
    assert estimate(results[1], "purity")["se"] > 2 * estimate(results[0], "purity")["se"]
    assert results[1].tables["samples"]["waves"][0] == pytest.approx(0.08, rel=0.25)


def test_waves_do_not_pull_a_low_purity_down():
    """Most steps are then too faint to be found one by one."""
    tumours = [tumour(seed, 0.28, waves=0.05) for seed in range(120, 130)]
    found = [estimate(fit(each, "log2", response=1), "purity") for each in tumours]
    assert np.mean([each["estimate"] for each in found]) == pytest.approx(0.28, abs=0.007)
    assert sum(each["ci_low"] <= 0.28 <= each["ci_high"] for each in found) >= 9


@pytest.mark.parametrize(("seed", "purity", "response"), [(1031, 0.204, 1), (1283, 0.173, None)])
def test_changes_that_barely_stand_out_from_waves_give_only_a_range_of_purity(seed, purity, response):
    result = fit(tumour(seed, purity, waves=0.05), "log2", response=response)
    assert estimate(result, "purity")["estimate"] is None and covers(result, "purity", purity)
    assert result.headline.startswith("Faint changes among waves give no single purity")
    assert "faint_changes" in codes(result) and "unknown_response" not in codes(result)


def test_changes_that_follow_gc_content_do_not_bend_its_curve():
    truth = tumour(107, 0.4)
    shift = 0.04 * (pl.col("copy_number") - 2)
    bias = 3.5 * shift - 25 * ((pl.col("gc") + shift - 0.41) ** 2 - (pl.col("gc") - 0.41) ** 2)
    result = fit(truth.with_columns(pl.col("gc") + shift, pl.col("depth") * 2**bias), "depth", "gc")
    assert estimate(result, "purity")["estimate"] == pytest.approx(0.4, abs=0.015)
    assert right(result.tables["states"], truth) > 0.99


@pytest.mark.parametrize("karyotype", [None, MOSTLY_ONE_ALLELE])
def test_an_arrays_homozygous_snps_are_told_from_lost_alleles(karyotype):
    rng, truth = np.random.default_rng(0), tumour(108, 0.85, karyotype=karyotype)
    extremes = (rng.integers(0, 2, truth.height) + rng.normal(0, 0.015, truth.height)).clip(0, 1)
    result = fit(truth.with_columns(pl.col("baf").fill_null(pl.Series(extremes))), "log2", "baf")
    assert estimate(result, "purity")["estimate"] == pytest.approx(0.85, abs=0.015)
    assert right(result.tables["states"], truth) > 0.99


def test_a_bootstrap_agrees_with_the_information_about_purity():
    truth = tumour(109, 0.5, width=2_000_000, scale=0.08)
    errors = [estimate(fit(truth, "log2", "baf", bootstraps=count), "purity")["se"] for count in (None, 30)]
    assert errors[1] == pytest.approx(errors[0], rel=0.45)


def test_a_real_plasma_sample_agrees_with_ichorcna(reference):
    names = {"bins": "MBC_315.ctDNA.reads", "gc": "gc_hg19_1000kb", "mappability": "map_hg19_1000kb"}
    result = lateo.fit("cnv", {key: reference / f"cnv/{name}.wig" for key, name in names.items()})
    # A public run of ichorCNA, which also had a panel of normals.
    assert result.tables["samples"].select("purity", "ploidy", "sex").row(0) == (
        pytest.approx(0.255, abs=0.03),
        pytest.approx(1.90, abs=0.06),
        "female",
    )


def test_a_real_tumours_lowered_chromosomes_are_losses(reference):
    states = lateo.fit("cnv", reference / "cnv/p2-20_1.cnr.gz").tables["states"]
    by_chromosome = states.group_by("chromosome").agg(
        pl.col("log2").median(), lost=(pl.col("copy_number") < 2).mean()
    )
    lowered, level = (
        by_chromosome.filter(pl.col("log2") < -0.15, pl.col("chromosome") != "chrY"),
        pl.col("log2") > 0.01,
    )
    assert lowered.height >= 3 and lowered["lost"].min() > 0.6
    assert by_chromosome.filter(level)["lost"].max() < 0.1


def as_probes(truth):
    return truth.select("chromosome", "log2", position=pl.col("start") + 1)


def covers(result, name, value):
    return estimate(result, name)["ci_low"] - 0.01 <= value <= estimate(result, name)["ci_high"] + 0.01


@pytest.mark.parametrize(("karyotype", "altered"), [(TRIPLOID, 0.55), (HYPODIPLOID, 0.45)])
@pytest.mark.parametrize("purity", [0.45, 0.65])
def test_ratios_of_a_much_altered_genome_give_no_single_answer(karyotype, altered, purity):
    truth = tumour(110, purity, altered=altered, karyotype=karyotype, width=1_000_000, scale=0.07)
    result = fit(truth, "log2")
    assert result.headline.startswith("There is no single answer") and "rival_solutions" in codes(result)
    assert covers(result, "purity", purity) and covers(result, "ploidy", truth["copy_number"].mean())
    assert result.tables["states"]["probability"].max() < 0.95
    for settled in fit(truth, "log2", "baf"), fit(truth, "log2", ploidy=truth["copy_number"].mean()):
        assert right(settled.tables["states"], truth) > 0.97


@pytest.mark.parametrize("response", [0.45, 0.55, 0.8, 1])
def test_an_arrays_ratios_alone_give_only_a_range_of_purity(response):
    truth = tumour(111, 0.7, response=response, width=1_000_000, scale=0.06)
    result = lateo.fit("cnv", as_probes(truth))
    assert result.tables["samples"].select("purity", "platform").row(0) == (None, "array")
    assert covers(result, "purity", 0.7) and "unknown_response" in codes(result)
    assert "no single purity" in result.headline
    assert right(result.tables["states"], truth) > 0.98
    for given, name, value in (
        ({"response": response}, "purity", 0.7),
        ({"purity": 0.7}, "response", response),
    ):
        settled = lateo.fit("cnv", as_probes(truth), **given)
        assert estimate(settled, name)["estimate"] == pytest.approx(value, abs=0.03)
    # In windows, only the spacing of the levels shows what made them.
    in_windows = fit(truth, "log2")
    assert covers(in_windows, "purity", 0.7) and ("unknown_response" in codes(in_windows)) == (response < 1)
    assert ("if the ratios are an array's" in in_windows.headline) == (response == 1)


@pytest.mark.parametrize("seed", range(3))
def test_an_impure_tumours_array_in_windows_does_not_pass_for_sequencing(seed):
    assert covers(fit(tumour(seed, 0.38, response=0.55), "log2"), "purity", 0.38)


def test_levels_that_fit_either_platform_give_the_purity_of_sequencing_and_an_interval_for_both():
    results = [fit(tumour(seed, 0.15), "log2") for seed in range(4)]
    purities = [estimate(each, "purity") for each in results]
    assert [each["estimate"] for each in purities] == pytest.approx([0.15] * 4, abs=0.02)
    assert any(each["ci_high"] > 0.15 / 0.55 for each in purities)
    assert all("holds for sequencing" in each.headline for each in results)


def test_ratios_of_scattered_stretches_are_an_arrays_unless_a_sequencing_tool_wrote_them():
    clones = tumour(111, 0.3, width=1_000_000, scale=0.06).with_columns(end=pl.col("start") + 150_000)
    for name, platform in ("log2", "array"), ("LOG2_COPY_RATIO", "reads"):
        samples = fit(clones, pl.col("log2").alias(name)).tables["samples"]
        assert samples["platform"][0] == platform and samples["purity"].has_nulls() == (platform == "array")


@pytest.mark.parametrize("seed", [7001, 7009])
def test_one_or_two_changes_are_not_taken_to_prove_purity(seed):
    truth = tumour(seed, 0.75, altered=0.012, width=500_000, scale=0.1)
    assert estimate(fit(truth, "depth", "gc"), "purity")["estimate"] == pytest.approx(0.75, abs=0.04)
    of_ratios = fit(truth, "log2")
    assert covers(of_ratios, "purity", 0.75) and "also fit a purity of 0.7" in of_ratios.headline
    pure = fit(tumour(seed, 1, altered=0.012, width=500_000, scale=0.1), "depth", "gc")
    assert pure.headline.startswith("Purity is 1.00")


@pytest.mark.parametrize("waves", [0, 0.05])
def test_a_sample_without_calls_says_what_purity_it_could_have_missed(waves):
    missed = fit(tumour(112, 0.05, waves=waves, width=500_000), "log2")
    limit = missed.tables["samples"]["detection_limit"][0]
    assert f"purity under about {limit:.2f} could have been missed" in missed.headline and limit < 0.3
    for seed in range(3):
        assert fit(tumour(seed, limit, waves=waves, width=500_000), "log2").tables["calls"].height
