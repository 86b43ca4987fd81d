"""Linkage, tests, groups and weights, against textbook formulas on haploid data and against each other."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.haplotypes_data import simulate
from lateo.kinds import get_kind
from lateo.kinds.haplotypes.schema import LIMITS
from tests.kinds.haplotypes import twin
from tests.kinds.haplotypes.twin import fit, frequencies
from tests.notices import codes
from verification.haplotypes import draws, hla_like, weakly_linked


def haploid_table(counts):
    rows = [("ACGT"[a], "ACGT"[b]) for (a, b), count in np.ndenumerate(counts) for _ in range(count)]
    return pl.DataFrame(rows, ["first", "second"], orient="row")


def test_multi_allelic_linkage_and_the_test_of_equilibrium_match_a_contingency_table():
    counts = np.array([[40, 12, 9, 14], [10, 31, 0, 20], [8, 11, 30, 15]])
    result = fit(haploid_table(counts))
    joint = counts / counts.sum()
    p, q = joint.sum(axis=1, keepdims=True), joint.sum(axis=0)
    d = joint - p * q
    most = np.where(d > 0, np.minimum(p * (1 - q), (1 - p) * q), np.minimum(p * q, (1 - p) * (1 - q)))
    g_test = stats.chi2_contingency(counts, lambda_="log-likelihood")
    assert result.tables["linkage"].row(0)[3:6] == pytest.approx(
        (
            stats.contingency.association(counts) ** 2,
            (p * q * abs(d) / most).sum(),
            g_test.statistic / np.log(100),
        )
    )
    by_allele = result.tables["allele_linkage"].select("d", "d_prime", "r2").to_numpy().T
    np.testing.assert_allclose(
        by_allele, np.reshape([d, d / most, d**2 / (p * (1 - p) * q * (1 - q))], (3, -1))
    )
    asymmetric = [np.sqrt((d**2 / given).sum() / (1 - (own**2).sum())) for own, given in ((p, q), (q, p))]
    assert result.tables["linkage"].select("ald_1_2", "ald_2_1").row(0) == pytest.approx(asymmetric)
    test = result.tables["equilibrium"].select("statistic", "df", "p_value").row(0)
    assert test == pytest.approx((g_test.statistic, g_test.dof, g_test.pvalue), rel=1e-6, abs=0)
    assert result.tables["frequencies"]["se"][0] == pytest.approx(np.sqrt(0.2 * 0.8 / 200))
    assert "haploid_samples" in codes(result)


def test_linkage_and_hardy_weinberg_tests_are_pypops():
    """The expected values are what PyPop 1.4.2 printed for this table, with 100,000 permutations."""
    rng = np.random.default_rng(5)
    drawn = rng.choice(20, (400, 2), p=rng.dirichlet(np.full(20, 0.8)))
    tables = fit(twin.as_table(np.stack([drawn // 5 + 1, drawn % 5 + 1], axis=1).astype(str).tolist())).tables
    found = tables["linkage"].select("d_prime", pl.col("r2").sqrt(), "ald_1_2", "ald_2_1").row(0)
    assert found == pytest.approx((0.44915, 0.42083, 0.43842, 0.39335), abs=2e-5)
    by_allele = tables["allele_linkage"].select("d", "d_prime").head(3).to_numpy()
    np.testing.assert_allclose(by_allele, [(0.06022, 0.47), (-0.007, -0.16204), (-0.02123, -1)], atol=2e-5)
    assert tables["hardy_weinberg"]["exact_p_value"].to_list() == pytest.approx([0.7955, 0.8681], abs=0.08)


def test_with_known_phase_the_intervals_are_the_binomials():
    counts = np.array([[120, 3], [40, 37]])
    result = fit(haploid_table(counts))
    for name, copies in ("frequencies", [120, 40, 37, 3]), ("alleles", [123, 77, 160, 40]):
        exact = [stats.binomtest(count, 200).proportion_ci() for count in copies]
        np.testing.assert_allclose(
            result.tables[name].select("ci_low", "ci_high").to_numpy(), exact, rtol=1e-6
        )
        assert result.tables[name]["flag"].to_list() == ["rare" if count < 10 else None for count in copies]


def test_a_haplotype_is_rare_by_what_was_typed():
    typed = [[("A", "A"), ("C", "C")]] * 40 + [[("A", "A"), ("C", "T")]] * 5
    rows = fit(twin.as_table(typed + [[("A", "A"), ("", "")]] * 405)).tables["frequencies"]
    assert rows.select("haplotype", "expected_count", "flag").row(1) == (
        "A~T",
        pytest.approx(50, 1e-3),
        "rare",
    )


def test_where_phase_is_mostly_guessed_no_interval_is_trusted():
    table, *_ = next(draws(partial(weakly_linked, 6), 200, 0.02, 1, 1))
    result = fit(table, restarts=2)
    assert result.tables["frequencies"]["flag"].null_count() == 0
    assert "many_rare_haplotypes" in codes(result)


def test_in_small_hla_samples_common_haplotypes_have_intervals_that_cover():
    rows = []
    for table, _, haplotypes, shares in draws(partial(hla_like, 1000), 400, 0, 12, 1):
        found, known = (
            fit(table, restarts=2).tables["frequencies"],
            dict(zip(map("~".join, haplotypes), shares, strict=True)),
        )
        truth = pl.lit(pl.Series([known.get(name, 0.0) for name in found["haplotype"]]))
        rows.append(
            found.select(
                "expected_count",
                is_flagged=pl.col("flag").is_not_null(),
                covers=truth.is_between("ci_low", "ci_high"),
            )
        )
    rows = pl.concat(rows)
    assert not rows.filter(pl.col("expected_count") > 20)["is_flagged"].any()
    assert rows.filter(is_flagged=False)["covers"].mean() > 0.9
    assert rows.filter(is_flagged=True)["covers"].fill_null(False).mean() > 0.97


def test_permuting_loci_agrees_with_the_chi_squared_distribution():
    test = fit(haploid_table(np.array([[60, 45], [45, 55]])), permutations=300).tables["equilibrium"]
    assert test["permutation_p_value"].item() == pytest.approx(test["p_value"].item(), abs=0.05)


def test_sparse_haplotypes_get_a_permutation_p_value_only():
    test = fit(simulate(60, 8, 0.02)[0], permutations=19).tables["equilibrium"]
    assert test.select("p_value", "permutation_p_value").row(0) == (None, 0.05)


def test_allele_frequencies_sum_over_ambiguous_typings():
    samples = [[call] for call in [("1", "1")] * 9 + [("1", "2"), ("2", "3"), ("1/2", "3"), ("", "2")] * 5]
    result = fit(twin.as_table(samples))
    alleles, haplotypes = result.tables["alleles"], result.tables["frequencies"].sort("haplotype")
    estimates = dict(alleles.select("allele", "frequency").rows())
    assert twin.em_step(samples, estimates) == pytest.approx(estimates, abs=1e-6)
    assert alleles["se"].to_list() == pytest.approx(haplotypes["se"].to_list(), rel=1e-4)
    assert result.tables["linkage"].is_empty()


def test_a_monomorphic_locus_has_no_linkage_and_no_error():
    result = fit([{"a": "A/A", "b": call} for call in ("C/T", "C/C", "T/T")])
    assert result.tables["linkage"].select("r2", "d_prime").row(0) == (None, None)
    assert result.tables["alleles"].select("frequency", "se").row(0) == (1, None)
    assert result.tables["equilibrium"].select("df", "p_value").row(0) == (0, None)


def test_past_the_limit_only_near_loci_are_paired(monkeypatch):
    monkeypatch.setitem(LIMITS, "locus_pairs", 8)
    linkage = fit(simulate(50, 5)[0]).tables["linkage"]
    assert [int(b[3:]) - int(a[3:]) for a, b in linkage.select("locus_1", "locus_2").rows()] == [1, 2] * 3 + [
        1
    ]


@pytest.fixture(scope="module")
def study():
    table = simulate(300, 4, 0.02, seed=3)[0]
    return table.with_columns(status=pl.Series(["case", "control", "control"] * 100))


def test_each_group_is_fitted_as_it_would_be_alone(study):
    result = fit(study, group_column="status")
    assert result.tables["phases"]["id"].unique(maintain_order=True).equals(study["id"])
    alone = {name: fit(study.filter(status=name)) for name in ("case", "control")}
    for name, each in alone.items():
        rows = result.tables["frequencies"].filter(population=name)
        assert dict(rows.select("haplotype", "frequency").rows()) == pytest.approx(
            frequencies(each), abs=1e-5
        )
    apart = sum(each.fit.log_likelihood for each in alone.values())
    test = result.tables["comparison"].row(0, named=True)
    assert test["statistic"] == pytest.approx(2 * (apart - fit(study).fit.log_likelihood), abs=0.1)
    assert test["permutations"] == 999
    assert test["p_value"] > 0.05
    assert "no clear difference" in get_kind("haplotypes").headline(result)
    assert "999 permutations" in get_kind("haplotypes").methods(result)


def test_groups_that_differ_are_found_to():
    cases, controls = np.array([[70, 20], [10, 100]]), np.array([[100, 30], [0, 70]])
    table = pl.concat(
        [
            haploid_table(cases).with_columns(g=pl.lit("b")),
            haploid_table(controls).with_columns(g=pl.lit("a")),
        ]
    )
    result = fit(table, group_column="g", permutations=199)
    g_test = stats.chi2_contingency([cases.ravel(), controls.ravel()], lambda_="log-likelihood")
    assert result.tables["comparison"].select("statistic", "p_value").row(0) == pytest.approx(
        (g_test.statistic, 0.005)
    )
    rows = result.tables["differences"].rows_by_key("haplotype", named=True, unique=True)
    common, absent = rows["A~A"], rows["C~A"]
    se = np.sqrt((0.35 * 0.65 + 0.25) / 200)
    assert (common["population_1"], common["difference"], common["se"]) == pytest.approx(("b", -0.15, se))
    assert (common["ci_low"], common["ci_high"]) == pytest.approx(
        (-0.15 - 1.96 * se, -0.15 + 1.96 * se), abs=0.005
    )
    assert (absent["frequency_2"], absent["flag"]) == (0, "rare")
    assert 0 < absent["ci_low"] < 0.05 < absent["ci_high"]


def test_one_haplotype_that_differs_among_many_is_found():
    table, truth, haplotypes, shares = next(draws(partial(hla_like, 1000), 600, 0, 1, 3))
    carried = (truth == haplotypes[shares.argmax()]).all(axis=2).sum(axis=1)
    is_case = np.random.default_rng(0).random(600) < np.where(carried, 0.8, 0.45)
    result = fit(table.with_columns(is_case=is_case), group_column="is_case", permutations=199, restarts=2)
    name = "~".join(haplotypes[shares.argmax()])
    assert result.tables["comparison"].select("haplotype", "haplotype_p_value").row(0) == (name, 0.005)
    assert f"differ between the groups, most in {name} (permutation p = 0.01)" in result.headline


def test_groups_may_come_from_a_table_in_any_order(study):
    samples = pl.concat(
        [study.select(sample="id", status="status"), pl.DataFrame({"sample": "x", "status": "other"})]
    )
    joined = fit({"genotypes": study.drop("status"), "samples": samples.reverse()}, permutations=0)
    assert joined.tables["frequencies"].equals(fit(study, group_column="status").tables["frequencies"])
    assert "samples_without_genotypes" in codes(joined)


def test_a_weight_is_a_repeated_row(study):
    counted = study.group_by(pl.exclude("id"), maintain_order=True).len("people")
    weighted, whole = (
        fit(counted, group_column="status", weight_column="people"),
        fit(study, group_column="status"),
    )
    for name in ("frequencies", "alleles", "linkage", "equilibrium", "differences"):
        assert weighted.tables[name].equals(whole.tables[name])
    p_values = [result.tables["comparison"]["p_value"].item() for result in (weighted, whole)]
    assert p_values[0] == pytest.approx(p_values[1], abs=0.07)


def test_a_sample_that_does_not_count_is_still_phased():
    calls = [("A/A", "C/C", 3), ("G/G", "T/T", 1.5), ("A/G", "C/T", 0), ("A/A", "T/T", 0), ("", "", 1)]
    result = fit([dict(zip("abw", row, strict=True)) for row in calls], weight_column="w")
    assert frequencies(result) == pytest.approx({"A~C": 2 / 3, "G~T": 1 / 3})
    phases = result.tables["phases"].drop("population").rows()
    assert phases[2:] == [("3", "A~C", "G~T", 1), ("4", None, None, None), ("5", None, None, None)]
    assert {"unexplained_samples", "untyped_samples", "fractional_weights"} <= codes(result)


def test_the_reference_group_is_the_one_compared_with(study):
    result = fit(study, group_column="status", reference_group="control", permutations=0)
    assert result.tables["differences"].select("population_1", "population_2").unique().rows() == [
        ("case", "control")
    ]


def test_an_allele_that_a_group_lacks_could_have_three_copies():
    table = [{"x": "A/A", "g": "a"}] * 50 + [{"x": "A/G", "g": "b"}]
    rows = fit(table, group_column="g", permutations=0).tables["alleles"].filter(population="a", allele="G")
    assert rows.select("frequency", "ci_low", "ci_high").row(0) == pytest.approx(
        (0, 0, 1 - 0.05 ** (1 / 100))
    )


def test_each_locus_is_tested_for_hardy_weinberg_proportions():
    balanced, split = ["A/A", "A/G", "A/G", "G/G"] * 25, ["1/1", "2/2", "3/3", "1/1"] * 25
    result = fit(pl.DataFrame({"x": balanced, "y": split}))
    assert result.tables["hardy_weinberg"]["exact_p_value"].to_list() == pytest.approx([1, 0], abs=1e-3)
    assert result.tables["checks"].select("subject", "passed").rows() == [("all, x", True), ("all, y", False)]
