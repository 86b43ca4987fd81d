import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.transcripts_data import simulate
from tests.kinds.transcripts.twins import Dense, counts_of, fit_dense
from tests.notices import codes
from verification.transcripts import with_truth

LENGTHS = np.array([900.0, 1400, 2000, 700, 1100])
GENES = ["a", "a", "a", "b", "b"]
CLASSES = ["11100", "11000", "01100", "00100", "10000", "00111", "00011", "00001"]
PATTERN = np.array([list(map(int, members)) for members in CLASSES])
PROBLEM = Dense(PATTERN / LENGTHS, np.array([3000.0, 1500, 1400, 700, 300, 900, 2500, 500]))


def with_lengths(pattern, lengths, reads):
    return Dense(np.array(pattern) / np.array(lengths), np.array(reads, float))


def test_counts_tpm_and_genes_have_the_delta_methods_errors(tmp_path):
    result = fit_dense(PROBLEM, tmp_path, LENGTHS, GENES)
    counts = counts_of(result)
    covariance, molecules = PROBLEM.covariance(counts), (counts / LENGTHS).sum()
    tpm = 1e6 * counts / LENGTHS / molecules
    jacobian = (1e6 * np.eye(5) - tpm[:, None]) / LENGTHS / molecules
    for name, sums in ("abundance", np.eye(5)), ("genes", np.array([[1, 1, 1, 0, 0], [0, 0, 0, 1, 1]])):
        table = result.tables[name]
        assert table["count"].to_numpy() == pytest.approx(sums @ counts)
        assert table["tpm"].to_numpy() == pytest.approx(sums @ tpm)
        assert table["se"].to_numpy() ** 2 == pytest.approx(np.diag(sums @ covariance @ sums.T), rel=1e-4)
        slopes = sums @ jacobian
        assert table["tpm_se"].to_numpy() ** 2 == pytest.approx(
            np.diag(slopes @ covariance @ slopes.T), rel=1e-4
        )
        limits = stats.norm.interval(0.95, sums @ tpm, table["tpm_se"].to_numpy())
        assert table.select("tpm_ci_low", "tpm_ci_high").to_numpy() == pytest.approx(np.column_stack(limits))
        assert table["flag"].count() == 0
    assert result.tables["genes"]["effective_length"][1] == pytest.approx(
        np.average(LENGTHS[3:], weights=tpm[3:])
    )


@pytest.mark.parametrize(("own", "flag"), [(1, "imprecise"), (10, None), (300, None)])
def test_an_interval_allows_for_an_isoform_that_few_reads_rule_out(tmp_path, own, flag):
    problem = with_lengths([[1, 1, 0], [1, 0, 0], [0, 0, 1]], [1000.0] * 3, [1000, own, 1000])
    result = fit_dense(problem, tmp_path, np.full(3, 1000.0), ["a", "a", "b"])
    first, gene = (result.tables[name].row(0, named=True) for name in ("abundance", "genes"))
    # Only its own reads show the first isoform's share of the gene, whose likelihood is that share ** own.
    least = min(first["count"] * np.exp(-1.92 / own), first["count"] - 1.96 * first["se"])
    assert first["ci_low"] == pytest.approx(least, abs=150 / own**1.5 + 0.01) and first["flag"] == flag
    assert first["tpm_ci_low"] / first["tpm"] == pytest.approx(first["ci_low"] / first["count"])
    assert gene["ci_low"] == pytest.approx(gene["count"] - 1.96 * gene["se"], abs=0.01) and not gene["flag"]


@pytest.mark.parametrize("uncertainty", ["information", "bootstrap"])
def test_tpm_intervals_allow_for_stray_reads_on_short_isoforms(tmp_path, uncertainty):
    # 300 genes have a long isoform and a short one, which is absent from half of them. The last has one.
    lengths = np.append(np.tile([2000.0, 200], 300), 2000)
    expected = np.append(np.tile([100, 0, 100, 4], 150), 30_000)
    pattern = np.eye(601) + np.diag(np.tile([1, 0], 300), -1)
    positions = np.append(np.tile([1800, 200], 300), 2000)
    reads = np.random.default_rng(0).poisson(positions * (pattern @ (expected / lengths)))
    result = fit_dense(with_lengths(pattern, lengths, reads), tmp_path, lengths, uncertainty=uncertainty)
    last, truth = result.tables["abundance"].row(-1, named=True), 1e6 * 15 / (expected / lengths).sum()
    assert last["tpm"] + 2 * last["tpm_se"] < truth < last["tpm_ci_high"] < 1.05 * truth


def test_the_bootstrap_agrees_and_follows_its_seed(tmp_path):
    information = fit_dense(PROBLEM, tmp_path, LENGTHS, GENES, bootstraps=4)
    resampled = fit_dense(PROBLEM, tmp_path, LENGTHS, GENES, uncertainty="bootstrap", bootstraps=300)
    for name in ("abundance", "genes"):
        for column in ("se", "tpm_se"):
            assert resampled.tables[name][column].to_numpy() == pytest.approx(
                information.tables[name][column].to_numpy(), rel=0.15
            )
    replicates = resampled.artifacts["replicates"]["count"].to_numpy().reshape(300, 5)
    assert replicates.sum(axis=1) == pytest.approx(PROBLEM.reads.sum())
    assert resampled.tables["abundance"]["se"].to_numpy() == pytest.approx(replicates.std(axis=0, ddof=1))
    assert information.artifacts["replicates"].equals(resampled.artifacts["replicates"].head(20))
    assert (
        not fit_dense(PROBLEM, tmp_path, bootstraps=4, seed=1)
        .artifacts["replicates"]
        .equals(information.artifacts["replicates"])
    )


@pytest.mark.parametrize(
    "options", [{}, {"uncertainty": "bootstrap"}, {"method": "vb"}, {"accelerate": False}]
)
def test_a_zero_never_has_an_error_of_zero(tmp_path, options):
    problem = with_lengths([[1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]], [500, 900, 700, 600], [100, 80, 30])
    table = fit_dense(problem, tmp_path, [500, 900, 700, 600], **options).tables["abundance"]
    assert table["count"].to_numpy() == pytest.approx([180, 0, 0, 30], abs=1e-3)
    assert (
        table["se"].is_null().to_list() == table["tpm_se"].is_null().to_list() == [False, True, True, False]
    )
    assert table["se"][0] == pytest.approx(np.sqrt(180 * 30 / 210), rel=0.2)


@pytest.mark.parametrize("options", [{}, {"uncertainty": "bootstrap"}, {"restarts": 3, "seed": 5}])
def test_tied_transcripts_share_a_group(tmp_path, options):
    problem = with_lengths([[1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], [500] * 4, [400, 500, 100])
    result = fit_dense(problem, tmp_path, genes=["a", "a", "b", "c"], **options)
    table, group = result.tables["abundance"], result.tables["groups"].row(0, named=True)
    assert table["count"].to_list() == pytest.approx([200, 500, 200, 100])
    assert table["group"].to_list() == [1, None, 1, None]
    assert table["flag"].to_list() == ["tied", None, "tied", None]
    assert table["se"].is_null().to_list() == [True, False, True, False]
    assert (group["transcript_ids"], group["count"], group["flag"]) == ("t0,t2", pytest.approx(400), None)
    assert group["se"] == pytest.approx(np.sqrt(400 * 0.6), rel=0.2 if "uncertainty" in options else 1e-6)
    assert result.tables["genes"]["flag"].to_list() == ["tied", "tied", None]
    assert "transcripts_tied" in codes(result)


def test_transcripts_that_differ_only_in_length_are_flagged(tmp_path):
    problem = with_lengths([[1, 1, 0], [1, 1, 1], [0, 0, 1]], [1000, 1010, 800], [300, 50, 200])
    result = fit_dense(problem, tmp_path, genes=["a", "a", "b"])
    assert counts_of(result)[1] == 0
    assert result.tables["abundance"]["flag"].to_list() == ["length_only", "length_only", None]
    assert result.tables["genes"]["flag"].count() == 0


@pytest.mark.parametrize("uncertainty", ["information", "bootstrap"])
def test_two_independent_exons_leave_the_isoforms_undetermined(tmp_path, uncertainty):
    # With or without each of two exons: reads see each exon, but never both.
    pattern = [[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [1, 0, 1, 0, 0], [0, 1, 0, 1, 0], [0, 0, 0, 0, 1]]
    problem = Dense(np.array(pattern, float), np.array([600.0, 400, 300, 700, 2000]))
    result = fit_dense(problem, tmp_path, [900, 700, 650, 450, 1000], list("aaaab"), uncertainty=uncertainty)
    table = result.tables["abundance"]
    assert table["flag"].to_list() == [*["not_identified"] * 4, None]
    # The most even of the mixtures that fit has the two exons independent.
    assert table["count"].to_list() == pytest.approx(
        [180, 420, 120, 280, 2000] * np.array([2, 2, 2, 2, 1]), abs=0.01
    )
    assert table["se"].null_count() == 4
    assert table["tpm_se"][4] < 0.03 * table["tpm"][4]
    assert result.tables["genes"]["se"][0] == pytest.approx(np.sqrt(1000), rel=0.2)
    assert "not_identified" in codes(result)


def test_no_start_changes_where_on_a_ridge_the_counts_and_their_replicates_lie(tmp_path):
    pattern = [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]]
    problem, even = Dense(np.array(pattern, float), np.array([6e3, 4e3, 3e3, 7e3])), [3600, 8400, 2400, 5600]
    start = {"counts": {"t0": 1e-6, "t1": 600, "t2": 300, "t3": 100}}
    result = fit_dense(problem, tmp_path, start=start, bootstraps=20)
    assert counts_of(result) == pytest.approx(even, abs=0.1)
    replicates = result.artifacts["replicates"]["count"].to_numpy().reshape(20, 4)
    assert replicates.mean(axis=0) == pytest.approx(even, rel=0.03)


def test_few_reads_are_flagged_and_none_means_no_errors(tmp_path):
    problem = Dense(np.eye(3), np.array([4.0, 400, 90]))
    assert fit_dense(problem, tmp_path).tables["abundance"]["flag"].to_list() == ["imprecise", None, None]
    table = fit_dense(problem, tmp_path, uncertainty="none").tables["abundance"]
    assert table["se"].count() == table["ci_low"].count() == 0


def test_vb_errors_hold_the_doubt_over_which_isoform_gave_each_read(tmp_path):
    table = fit_dense(PROBLEM, tmp_path, LENGTHS, method="vb").tables["abundance"]
    best = PROBLEM.em(5000)
    errors, counts = np.sqrt(np.diag(PROBLEM.covariance(best))), table["count"].to_numpy()
    assert table["se"].to_numpy() == pytest.approx(np.hypot(errors, counts - best), rel=1e-3)
    limits = np.column_stack(stats.norm.interval(0.95, best, errors))
    assert table.select("ci_low", "ci_high").to_numpy() == pytest.approx(limits, rel=1e-3)


def test_vb_intervals_cover_the_truth():
    fits = [with_truth(simulate(seed, 0.01, 3), method="vb")["transcripts"] for seed in range(100, 103)]
    table = pl.concat(fits).filter(pl.col("flag").is_null())
    assert table.height > 1000
    for estimate, truth, prefix in ("count", "truth", ""), ("tpm", "true_tpm", "tpm_"):
        limits = table[f"{prefix}ci_low"], table[f"{prefix}ci_high"]
        assert table[estimate].is_between(*limits).all()
        assert 0.93 < table[truth].is_between(*limits).mean() < 0.97
