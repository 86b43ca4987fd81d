import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import lateo
from lateo.kinds import get_kind
from lateo.kinds.alleles.model import GeneCounting
from lateo.kinds.alleles.system import define
from tests.contract import Case, ModelContract
from tests.kinds.alleles.reference_cases import check, load_cases, request_for
from tests.notices import codes

CLARKE = {"A": 186, "B": 38, "AB": 13, "O": 284}
PARTLY_TYPED = {
    "A": ["A/A", "A/O"],
    "B": ["B/B", "B/O"],
    "AB": ["A/B"],
    "O": ["O/O"],
    "anti-A only": ["A/A", "A/O", "A/B"],
}


def abo_log_likelihood(p, q, r, counts):
    shares = [p * p + 2 * p * r, q * q + 2 * q * r, 2 * p * q, r * r]
    with np.errstate(divide="ignore"):
        return sum(n * np.log(share) for n, share in zip(counts, shares, strict=True) if n)


def best_with(allele, value, counts):
    """The profile log-likelihood, by a search that knows nothing of EM."""

    def loss(split):
        frequencies = np.insert(np.array([split, 1 - split]) * (1 - value), allele, value)
        return -abo_log_likelihood(*frequencies, counts)

    found = optimize.minimize_scalar(loss, bounds=(0, 1), method="bounded", options={"xatol": 1e-12})
    return -min(found.fun, loss(0), loss(1))


class TestGeneCounting(ModelContract):
    @pytest.fixture
    def case(self):
        counts = np.array([[186, 38, 13, 284, 40], [45, 35, 20, 0, 0], [3, 8, 1, 6, 20.0]])

        def classes(frequencies, block):
            for people, genotypes in zip(counts[block], PARTLY_TYPED.values(), strict=True):
                pairs = [["AOB".index(name) for name in genotype.split("/")] for genotype in genotypes]
                yield people, pairs, [frequencies[i] * frequencies[j] * (1 + (i != j)) for i, j in pairs]

        def objective(frequencies, block):
            return sum(people * np.log(sum(shares)) for people, _, shares in classes(frequencies, block))

        def step(frequencies, block):
            genes = np.zeros(3)
            for people, pairs, shares in classes(frequencies, block):
                for pair, share in zip(pairs, shares, strict=True):
                    np.add.at(genes, pair, people * share / sum(shares))
            return genes / genes.sum()

        return Case(GeneCounting(define(PARTLY_TYPED), counts), objective, step)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_reference_cases(reference, seed):
    for case in load_cases(reference):
        request = request_for(case)
        result = lateo.fit(request["kind"], request["input"], **request["options"], seed=seed)
        check(case, result.fit.model_dump(), lambda name, result=result: result.tables[name].to_dicts())


def test_clarke_1959():
    result = lateo.fit("abo", {"counts": CLARKE})
    frequencies = result.tables["frequencies"]
    assert frequencies["frequency"].to_list() == pytest.approx([0.2135909, 0.0501453, 0.7362637], abs=1e-7)
    assert frequencies["se"].to_list() == pytest.approx([0.0135174, 0.0068450, 0.0144598], abs=1e-7)
    assert result.fit.missing_information == pytest.approx(0.1197223, abs=1e-6)
    assert (result.fit.restarts, result.fit.restarts_at_best, len(result.history)) == (10, 10, 10)
    assert result.tables["genotypes"]["expected"].sum() == pytest.approx(521)
    assert not result.warnings
    assert "O 0.736" in get_kind("abo").headline(result)
    assert "profile likelihood" in get_kind("abo").methods(result)


@given(st.lists(st.sampled_from([0, 0, 1, 2, 5, 17, 60, 1000, 123_456]), min_size=4, max_size=4).filter(any))
def test_any_table_reaches_the_maximum_and_its_limits_lose_what_they_may(counts):
    result = lateo.fit("abo", dict(zip(CLARKE, counts, strict=True)))
    assert result.fit.stop_reason == "converged"
    top = result.fit.log_likelihood
    for allele, row in enumerate(result.tables["frequencies"].to_dicts()):
        assert row["ci_low"] <= row["frequency"] <= row["ci_high"]
        for nearby in (row["frequency"] * 0.999, row["frequency"] * 0.999 + 0.001):
            assert best_with(allele, nearby, counts) <= top + 1e-8
        for limit in (row["ci_low"], row["ci_high"]):
            lost = top - best_with(allele, limit, counts)
            allowed = np.log(20) if row["frequency"] in (0, 1) else 1.920729
            assert lost < allowed + 1e-3 if limit in (0, 1) else lost == pytest.approx(allowed, abs=1e-3)


def test_textbook_em_step_for_step():
    start = {"frequencies": {"A": 0.3, "B": 0.2, "O": 0.5}}
    result = lateo.fit("abo", CLARKE, start=start, restarts=1, accelerate=False, max_iterations=1)
    p = (186 * (1 + 0.3 / 1.3) + 13) / 1042
    q = (38 * (1 + 0.2 / 1.2) + 13) / 1042
    assert result.tables["frequencies"]["frequency"].to_list() == pytest.approx([p, q, 1 - p - q])
    assert result.fit.stop_reason == "max_iterations"


def test_a_population_gets_the_same_answer_alone_or_in_company():
    rows = [{"population": "x", **CLARKE}, {"population": "y", "A": 50, "B": 0, "AB": 0, "O": 0}]
    together = lateo.fit("abo", rows).tables["frequencies"]
    for row in rows:
        alone = lateo.fit("abo", [row]).tables["frequencies"]
        assert together.filter(population=row["population"]).equals(alone)


def test_homogeneity_of_codominant_markers_is_the_g_test_of_their_allele_counts():
    rows = [{"site": "a", "M": 30, "MN": 50, "N": 20}, {"site": "b", "M": 15, "MN": 45, "N": 40}]
    (test,) = lateo.fit("alleles", rows, system="MN").tables["homogeneity"].to_dicts()
    peer = stats.chi2_contingency([[110, 90], [75, 125]], correction=False, lambda_="log-likelihood")
    assert (test["statistic"], test["df"], test["p_value"]) == pytest.approx((peer.statistic, 1, peer.pvalue))


def test_many_small_populations_do_not_differ_by_their_size_alone():
    counts = np.random.default_rng(0).multinomial(30, [0.43, 0.09, 0.04, 0.44], 5000)
    (test,) = lateo.fit("abo", pl.DataFrame(counts, schema=list(CLARKE))).tables["homogeneity"].to_dicts()
    assert stats.chi2.sf(test["statistic"], test["df"]) < 1e-3
    assert test["simulations"] >= 20
    assert test["p_value"] > 0.05


def test_two_people_are_no_evidence_of_a_difference():
    rows = [{"site": "a", "M": 1, "MN": 0, "N": 0}, {"site": "b", "M": 0, "MN": 0, "N": 1}]
    assert lateo.fit("alleles", rows, system="MN").tables["homogeneity"]["p_value"][0] > 0.1


def test_many_populations_are_traced_as_their_sum():
    counts = np.random.default_rng(0).multinomial(30, [0.4, 0.1, 0.05, 0.45], 3000)
    result = lateo.fit("abo", pl.DataFrame(counts, schema=list(CLARKE)))
    assert result.fit.stop_reason == "converged"
    assert [history.fit for history in result.history] == [None, None]
    assert result.history[0].objective[-1] == pytest.approx(result.fit.log_likelihood)
    assert result.tables["frequencies"].height == 9000


def test_a_recessive_trait_has_its_closed_form():
    result = lateo.fit("alleles", {"unaffected": 2499, "affected": 1}, system="recessive")
    row = result.tables["frequencies"].row(1, named=True)
    assert (row["frequency"], row["se"]) == pytest.approx((0.02, np.sqrt((1 - 0.02**2) / 10_000)), rel=1e-4)
    assert result.tables["goodness_of_fit"]["p_value"][0] is None


def test_a_very_rare_recessive_allele_is_found_though_plain_steps_gain_less_than_rounding():
    for seed in range(5):
        result = lateo.fit(
            "alleles", {"dominant": 10**8 - 1, "recessive": 1}, system="recessive", restarts=1, seed=seed
        )
        assert result.tables["frequencies"]["frequency"][1] == pytest.approx(1e-4, rel=3e-3)


def test_codominant_markers_with_and_without_a_null_allele():
    plain = lateo.fit("alleles", {"9/12": 10, "12/9": 10, "12": 30, "9/9": 50}, system="codominant")
    assert plain.tables["frequencies"].select("allele", "frequency").rows() == [
        ("9", pytest.approx(0.6)),
        ("12", pytest.approx(0.4)),
    ]
    # With two visible alleles this is the ABO system under other names.
    nulls = lateo.fit("alleles", {"1/1": 186, "2/2": 38, "1/2": 13, "null": 284}, system="codominant_null")
    assert nulls.tables["frequencies"]["frequency"].to_list() == pytest.approx(
        [0.2135909, 0.0501453, 0.7362637], abs=1e-6
    )


def test_overlapping_phenotypes_have_no_fit_test():
    result = lateo.fit("alleles", {**CLARKE, "anti-A only": 40}, phenotypes=PARTLY_TYPED)
    assert result.tables["goodness_of_fit"].select("chi2", "df", "p_value").row(0) == (None, None, None)
    assert result.tables["frequencies"]["se"].null_count() == 0


def test_alleles_that_no_phenotype_tells_apart_are_merged():
    system = {"pos": ["D/D", "D/W", "W/W", "D/d", "W/d"], "neg": ["d/d"]}
    result = lateo.fit("alleles", {"pos": 84, "neg": 16}, phenotypes=system)
    assert result.tables["frequencies"]["allele"].to_list() == ["D|W", "d"]
    assert result.tables["frequencies"]["frequency"].to_list() == pytest.approx([0.6, 0.4], abs=1e-6)
    assert "alleles_merged" in codes(result)


def test_a_flat_direction_has_no_error():
    system = PARTLY_TYPED | {"no A": ["B/B", "B/O", "O/O"]}
    result = lateo.fit("alleles", {"anti-A only": 36, "no A": 64}, phenotypes=system)
    a, o, b = result.tables["frequencies"].to_dicts()
    assert (a["frequency"], a["se"]) == pytest.approx((0.2, 0.03), abs=1e-6)
    assert b["se"] is o["se"] is b["ci_low"] is None
    assert "not_identified" in codes(result)


def test_mirror_image_optima_are_reported_as_tied():
    result = lateo.fit(
        "alleles", {"same": 68, "mixed": 32}, phenotypes={"same": ["x/x", "y/y"], "mixed": ["x/y"]}
    )
    assert sorted(result.tables["frequencies"]["frequency"]) == pytest.approx([0.2, 0.8], abs=1e-5)
    assert "tied_optima" in codes(result)


def test_the_surface_is_the_likelihood():
    surface = lateo.fit("abo", CLARKE, surface=True, surface_points=11).tables["surface"]
    assert surface.height == 66
    for _, p, q, r, value in surface.rows():
        expected = abo_log_likelihood(p, q, r, CLARKE.values())
        assert value == (None if expected == -np.inf else pytest.approx(expected))


def test_bootstrap_and_no_uncertainty():
    resampled = lateo.fit("abo", CLARKE, uncertainty="bootstrap").tables["frequencies"]
    assert resampled["se"].to_list() == pytest.approx([0.0135174, 0.0068450, 0.0144598], rel=0.1)
    only_o = lateo.fit("abo", {"O": 50}, bootstraps=20).tables["frequencies"]
    assert only_o["ci_high"][0] == pytest.approx(1 - 0.05 ** (1 / 100))
    assert lateo.fit("abo", CLARKE, uncertainty="none").tables["frequencies"]["se"].null_count() == 3


def test_a_marker_with_one_allele_leaves_room_for_unseen_ones():
    (row,) = lateo.fit("alleles", {"7/7": 50}, system="codominant").tables["frequencies"].to_dicts()
    assert (row["frequency"], row["ci_high"]) == (1, 1)
    assert row["ci_low"] == pytest.approx(0.05 ** (1 / 100))


def test_limits_are_found_where_nearly_all_information_is_missing():
    row = lateo.fit("alleles", {"positive": 97_598}, system="RhD").tables["frequencies"].row(1, named=True)
    assert row["ci_high"] == pytest.approx(np.sqrt(1 - 0.05 ** (1 / 97_598)))
