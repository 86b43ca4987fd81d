"""What is called, and what is not."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import lateo
from tests.kinds.cnv.genomes import NOISES, WIDTH, accuracy, genome, track
from tests.kinds.cnv.tumours import estimate


def calls(bins, *columns, **options):
    return lateo.fit("cnv", bins, **options).tables["calls"].select(*columns).rows()


def test_coriell_has_its_gain_and_its_loss_and_nothing_else(reference):
    truth = json.loads((reference / "cnv/expected.json").read_text())["truth"]
    result = lateo.fit("cnv", reference / "cnv/coriell_gm05296.csv")
    found = result.tables["calls"]
    assert result.fit.stop_reason == "converged"
    assert found.select("chromosome", "type", "copy_number").rows() == [("10", "gain", 3), ("11", "loss", 1)]
    for call, event in zip(found.iter_rows(named=True), truth, strict=True):
        assert (call["start"], call["end"]) == pytest.approx((event["cbs_start"], event["cbs_end"]), abs=2e6)
        assert call["bins"] == pytest.approx(event["cbs_probes"], abs=1)
    assert result.tables["states"].height == 2271
    assert result.tables["segments"].filter(chromosome="X")["copy_number"].to_list() == [2]
    assert result.tables["samples"].select("purity", "sex").row(0) == (1, "female")


@pytest.mark.parametrize("noise", NOISES)
def test_normal_samples_have_no_calls(noise):
    for seed, (bins, scale) in enumerate([(500, 0.05), (2200, 0.1), (2200, 0.3), (11_000, 0.2)]):
        result = lateo.fit("cnv", genome(seed, bins, scale=scale, noise=noise)[0], uncertainty="none")
        assert result.fit.stop_reason == "converged"
        assert result.tables["calls"].is_empty()
    assert estimate(result, "degrees_of_freedom")["estimate"] == (
        32 if noise in ("gaussian", "spikes") else 4
    )
    assert result.headline.startswith("No gain or loss")


@pytest.mark.parametrize("purity", [1, 0.5])
def test_simulated_changes_are_found_with_their_copy_numbers(purity):
    bins, truth = genome(1, 22_000, 30, scale=0.1, purity=purity, shortest=20)
    result = lateo.fit("cnv", bins, purity=purity)
    found = result.tables["calls"]
    assert accuracy(found, truth) == (30, 30, 30, 30)
    assert found.sort("chromosome", "start")["copy_number"].equals(
        truth.sort("chromosome", "start")["copy_number"]
    )
    assert estimate(result, "noise")["estimate"] == pytest.approx(0.1, rel=0.05)


def test_a_large_sample_is_smoothed_in_chunks():
    bins, truth = genome(2, 70_400, 20, scale=0.15, purity=0.7, shortest=40)
    result = lateo.fit("cnv", bins, uncertainty="none")
    assert accuracy(result.tables["calls"], truth)[2:] == (20, 20)
    assert result.fit.stop_reason == "converged"
    assert not result.warnings


def test_a_start_is_given_as_the_parameters_table_shows_it():
    bins = genome(1, 2200, 6, 0.1)[0].with_columns(pl.col("log2") + 0.4)
    first = lateo.fit("cnv", bins)
    start = dict(first.tables["parameters"].head(6).select("parameter", "estimate").rows())
    (history,) = lateo.fit("cnv", bins, start=start, restarts=1).history
    assert history.start_objective == pytest.approx(first.tables["optima"]["objective"][0], abs=1e-8)
    far = lateo.fit("cnv", bins, start={"noise": 2, "exit_rate": 1e9}, restarts=1)
    assert far.fit.log_likelihood == pytest.approx(first.fit.log_likelihood, abs=0.01)


def test_bootstrap_errors_agree_with_the_information_unless_priors_decide():
    def errors(events, **options):
        bins = genome(1, 4400, events, 0.12, shortest=10, longest=80)[0]
        return lateo.fit("cnv", bins, **options).tables["parameters"]["se"].to_numpy()

    chosen = [0, 1, 2, 4, 5]
    assert errors(30, bootstraps=60)[chosen] == pytest.approx(errors(30)[chosen], rel=0.35)
    assert np.isnan(errors(0, bootstraps=10)[chosen]).tolist() == [False, True, False, True, True]


def test_each_state_keeps_its_meaning():
    levels = {0: -20, 1: -1, 3: 0.585, 4: 1, 6: 1.585, 32: 4}
    for copies, level in levels.items():
        bins = track("1", (0, 300), (level, 12), (0, 300)).with_columns(pl.col("log2") + 0.2)
        (call,) = calls(bins, "start", "end", "bins", "copy_number")
        assert call == (300_000, 312_000, 12, pytest.approx(copies, rel=0.1))


def test_a_lone_outlier_is_no_call_even_at_a_chromosomes_end():
    bins = track("1", (-1, 1), (0, 100), (-20, 1), (0, 100), (0.6, 1), noise=0.02)
    assert calls(bins, "bins") == []


def test_doubtful_calls_are_kept_only_within_the_false_discovery_rate():
    bins = genome(3, 6600, 40, 0.3, shortest=3, longest=30)[0]
    strict, usual = (np.ravel(calls(bins, "quality", false_discovery_rate=rate)) for rate in (0.001, 0.05))
    assert len(strict) < len(usual)
    assert np.mean(10 ** (-strict / 10)) <= 0.001
    assert np.mean(10 ** (-usual / 10)) <= 0.05


def test_a_gap_lets_the_state_change():
    near = track("1", (0, 400), (-1, 30), (-0.45, 1), (0, 400), noise=0).with_columns(
        pl.col("log2") + 0.15 * np.random.default_rng(0).standard_normal(831) * (np.arange(831) != 430)
    )

    def with_gap(before):
        shift = (pl.int_range(pl.len()) >= before) * 200 * WIDTH
        return calls(near.with_columns(pl.col("start", "end") + shift), "bins")

    # The doubtful bin goes with the side that it is near.
    assert (with_gap(430), with_gap(431)) == ([(30,)], [(31,)])


def test_bins_without_weight_do_not_count():
    bins = track("1", (0, 200), (-1, 10), (0, 200))
    inside = pl.int_range(pl.len()).is_between(200, 209)
    for weight, expected in (1.0, [(10,)]), (0.002, []), (0.0, []):
        assert calls(bins.with_columns(weight=pl.when(inside).then(weight).otherwise(1)), "bins") == expected


def test_read_depths_are_scaled_and_shallow_bins_trusted_less():
    rng = np.random.default_rng(0)
    expected, copies = np.exp(rng.uniform(np.log(3), np.log(300), 6000)), np.full(6000, 2)
    copies[1000:1060], copies[3000:3020], copies[5000:5080] = 1, 0, 3
    expected[77] = 0
    bins = (
        track("1", (0, 6000))
        .drop("log2")
        .with_columns(depth=rng.poisson(1.7 * expected * copies / 2), expected_depth=expected)
    )
    found = calls(bins, "copy_number", "bins")
    assert found == [
        (1, pytest.approx(60, abs=4)),
        (0, pytest.approx(20, abs=2)),
        (3, pytest.approx(80, abs=6)),
    ]


def test_samples_are_called_apart_and_threads_change_nothing():
    samples = {f"s{seed}": genome(seed, 2200, 3, 0.1)[0] for seed in range(3)}
    table = pl.concat(bins.with_columns(patient=pl.lit(name)) for name, bins in samples.items())
    one, two = (lateo.fit("cnv", table, sample_column="patient", threads=threads) for threads in (1, 2))
    assert one.tables["fits"]["sample"].to_list() == list(samples)
    for name in "calls", "states", "parameters":
        assert_frame_equal(one.tables[name], two.tables[name], check_exact=True)
    for name, bins in samples.items():
        assert_frame_equal(
            one.tables["calls"].filter(sample=name).drop("sample"),
            lateo.fit("cnv", bins).tables["calls"].drop("sample"),
        )


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["1", "2", "X", "M"]), st.integers(0, 5), st.sampled_from([0, 0, 0.6, -1, -20, 5])
        ),
        min_size=5,
        max_size=30,
    )
)
def test_segments_share_out_any_bins(rows):
    bins = pl.DataFrame(rows, {"chr": pl.String, "pos": pl.Int64, "log2": pl.Float64}, orient="row")
    centre = bins.filter(pl.col("chr") < "M")["log2"].median() or 0
    result = lateo.fit("cnv", bins.with_columns(pl.col("log2") - centre))
    assert result.fit.stop_reason == "converged"
    assert result.tables["segments"]["bins"].sum() == len(rows)
    assert result.tables["states"]["row"].sort().to_list() == list(range(1, len(rows) + 1))
    assert result.tables["calls"].filter((pl.col("copy_number") > 2) != (pl.col("type") == "gain")).is_empty()


@pytest.mark.parametrize("normal", [0, 30])
def test_a_region_that_is_mostly_lost_is_not_taken_for_normal(normal):
    bins = track("1", (-1, 100 - normal), (0, normal))
    with pytest.raises(lateo.InputError, match="too few chromosomes to tell"):
        lateo.fit("cnv", bins)
    assert calls(bins, "type", "copy_number", "bins", ploidy=1 + normal / 100) == [("loss", 1, 100 - normal)]
