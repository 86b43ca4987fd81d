"""Public data, against haplo.em, PLINK and the best known optima."""

import json

import numpy as np
import polars as pl
import pytest

from benchmarks.haplotypes_data import share_phased_rightly, simulate
from tests.kinds.haplotypes import twin
from tests.kinds.haplotypes.twin import fit, frequencies
from tests.notices import codes


@pytest.fixture
def folder(reference):
    return reference / "haplotypes"


def expected(folder, name, part="expected"):
    return json.loads((folder / f"{name}.{part}.json").read_text())


def rescored(path, result):
    assert sum(frequencies(result).values()) == pytest.approx(1, abs=1e-12)
    score = twin.log_likelihood(twin.read_samples(path), frequencies(result))
    assert result.fit.log_likelihood == pytest.approx(score, abs=1e-6)
    assert result.fit.stop_reason == "converged"
    return score


@pytest.mark.parametrize(
    "name", ["daly_parents_snp1_8", "hla_gap_DQR_DQA_DQB", "kg_chr20_10snp", "msprime_500x8"]
)
def test_reaches_the_best_known_optimum(folder, name):
    best = expected(folder, name)["best_known"]
    result = fit(folder / f"{name}.csv")
    assert rescored(folder / f"{name}.csv", result) == pytest.approx(best["loglik"], abs=1e-5)
    rows = result.tables["frequencies"].rows_by_key("haplotype", named=True, unique=True)
    for haplotype, frequency in best["frequencies"].items():
        if frequency > 0.01:
            assert rows[haplotype]["frequency"] == pytest.approx(frequency, abs=1e-5)
            if haplotype in best.get("se_observed", ()):
                assert rows[haplotype]["se"] == pytest.approx(best["se_observed"][haplotype], rel=1e-4)


def test_among_many_optima_beats_the_best_known(folder):
    path = folder / "hla_1000g_eur_A_B_DRB1.csv"
    result, known = fit(path), expected(folder, path.stem)
    assert rescored(path, result) >= known["best_known"]["loglik"] > max(known["haplo_em"]["lnlike_by_seed"])
    assert result.tables["optima"].height > 5


@pytest.mark.parametrize("restarts", [None, 1])
def test_double_heterozygotes_leave_the_saddle_and_report_the_tie(folder, restarts):
    path = folder / "edge_all_double_het.csv"
    result, known = fit(path, restarts=restarts), expected(folder, path.stem)
    assert rescored(path, result) == pytest.approx(known["loglik"])
    assert any(frequencies(result) == pytest.approx(optimum) for optimum in known["tied_optima"])
    assert "tied_optima" in codes(result)
    assert result.tables["frequencies"].select("se", "flag").rows() == [(None, "not_identified")] * 2


def test_every_format_gives_the_same_fit(folder):
    def path(suffix):
        return folder / f"kg_chr20_10snp.{suffix}"

    table = fit(path("csv"))
    for given in (path("vcf"), {"genotypes": path("ped"), "map": path("map")}):
        result = fit(given)
        assert frequencies(result) == pytest.approx(frequencies(table), abs=1e-6)
        assert result.tables["phases"]["id"].equals(table.tables["phases"]["id"])
        assert result.tables["loci"]["position"][0] == 1500175
        assert not result.warnings
    raw = fit(path("raw"))
    assert list(frequencies(raw).values()) == pytest.approx(list(frequencies(table).values()), abs=1e-6)
    assert raw.tables["loci"]["locus"].equals(table.tables["loci"]["locus"])
    assert next(iter(frequencies(raw))).startswith("not_A~not_A~not_T")


def test_linkage_is_plinks(folder):
    linkage = fit(folder / "kg_chr20_10snp.csv").tables["linkage"]
    pairs = expected(folder, "kg_chr20_10snp", "ld")["pairs"]
    assert linkage.select("locus_1", "locus_2").rows() == [(pair["a"], pair["b"]) for pair in pairs]
    known = [(pair["r2"], pair["abs_dprime"]) for pair in pairs]
    np.testing.assert_allclose(linkage.select("r2", "d_prime").to_numpy(), known, atol=1e-5)


def test_alleles_that_are_never_told_apart_are_the_same_groups_for_every_seed(folder):
    path = folder / "layout_hla_1000g_gbr_ambiguous.csv"
    first, second = (fit(path, seed=seed) for seed in (1, 2))
    assert first.tables["alleles"]["allele"].equals(second.tables["alleles"]["allele"])
    assert "11:01:01/11:21N" in first.tables["alleles"].filter(pl.col("locus") == "A")["allele"]
    assert "alleles_merged" in codes(first)
    rescored(path, first)


def test_frequencies_are_near_the_true_phase_counts(folder):
    truth, estimates = (
        expected(folder, "msprime_500x8", "phase_counts"),
        frequencies(fit(folder / "msprime_500x8.csv")),
    )
    for haplotype, count in truth["counts"].items():
        assert estimates.get(haplotype, 0) == pytest.approx(count / truth["chromosomes"], abs=0.01)


def test_phases_at_least_as_well_as_haplo_em():
    # benchmarks/haplo_em.R, with haplo.stats 1.9.3, on this table
    peer_log_likelihood, peer_share = -5301.975178, 0.931
    table, truth = simulate(1000, 25, 0.02, seed=5)
    result = fit(table)
    assert result.fit.log_likelihood > peer_log_likelihood
    assert share_phased_rightly(result.tables["phases"], truth) > peer_share
