"""The transmission test, against counts of what heterozygous parents passed on."""

import numpy as np
import polars as pl
import pytest

from benchmarks.association_data import commonest, copies_of, trios
from benchmarks.haplotypes_data import simulate
from lateo.errors import InputError
from tests.kinds.association.twin import by_term, fit
from tests.notices import codes


def families(couples, snps, risk=2.0, missing=0.0, children=1, seed=1):
    truth = simulate(2 * couples, snps, seed=seed)[1]
    risky, rng = commonest(truth)[1], np.random.default_rng(seed)
    parents = truth.reshape(couples, 2, 2, snps)
    return trios(parents, lambda each: risk ** copies_of(each, risky), missing, rng, children), risky


def test_one_snp_gives_the_classical_test_and_ratio():
    table, risky = families(200, 1)
    copies = (table.select(pl.col(r"^snp.*$")).to_numpy() == risky).sum(axis=1).reshape(-1, 3)
    passed = copies[:, 2].sum() - (copies[:, :2] == 2).sum()
    withheld = (copies[:, :2] == 1).sum() - passed
    result = fit(table)
    overall, effect = (result.tables[name].row(0, named=True) for name in ("tests", "effects"))
    assert (overall["test"], overall["df"]) == ("transmission", 1)
    assert overall["statistic"] == pytest.approx((passed - withheld) ** 2 / (passed + withheld))
    assert effect["ratio"] == pytest.approx(passed / withheld, rel=1e-4)
    assert effect["se"] == pytest.approx(np.sqrt(1 / passed + 1 / withheld), rel=1e-4)
    assert "multiplies the risk of being a case" in result.headline and "200 trios" in result.headline


def test_a_haplotype_is_found_through_missing_calls_and_in_windows():
    table, risky = families(400, 5, missing=0.03)
    result = fit(table, permutations=199)
    assert result.tables["tests"].filter(test="max_score").select("term", "p_value").row(0) == (
        risky,
        pytest.approx(0.005),
    )
    assert by_term(result, "ratio_low")[risky] < 2 < by_term(result, "ratio_high")[risky]
    shares = result.tables["frequencies"].filter(haplotype=risky)
    assert shares["transmitted"].item() > 1.3 * shares["not_transmitted"].item()
    windows = fit(table, window=3).tables["windows"]
    alone = fit(table, loci=["snp2", "snp3", "snp4"]).tables["tests"]
    assert windows["statistic"][1] == pytest.approx(alone["statistic"][0], rel=1e-2)


def test_twins_do_not_count_twice():
    table, _ = families(150, 3)
    twins = table.drop_nulls("father").with_columns(pl.col("id") + "b")
    single, double = (
        fit(each).tables["tests"]["statistic"][0] for each in (table, pl.concat([table, twins]))
    )
    assert double == pytest.approx(single, rel=0.15)


def test_a_mendelian_error_or_a_missing_parent_leaves_out_its_trio():
    table, _ = families(100, 2)
    alleles = table["snp1.a1"].unique().sort()
    for column in "snp1.a1", "snp1.a2":
        table[0, column], table[2, column] = alleles
    result = fit(table.filter(pl.col("id") != "s4"))
    assert result.tables["study"]["trios"].item() == 98 and {"mendelian_errors", "trios_only"} <= codes(
        result
    )
    assert by_term(result) == pytest.approx(by_term(fit(table[6:])), abs=1e-3)


def test_parents_who_are_strangers_are_refused():
    table, _ = families(200, 3)
    with pytest.raises(InputError, match="could not have passed on"):
        fit(table.with_columns(pl.col("father", "mother").shift(3)))


def test_one_trio_is_too_few():
    with pytest.raises(InputError, match="nothing to test"):
        fit(families(200, 3)[0][:3])


def test_gaps_at_the_first_locus_are_no_mendelian_errors(tmp_path):
    rows = [(f"{name}{at}", at, name) for at in range(40) for name in "fmc"]
    lines = [
        f"{at} {own} {f'f{at} m{at}' if name == 'c' else '0 0'} {1 + (name == 'm')} 2 "
        f"{'0 0' if name == 'm' and at < 10 else 'A G'} A {'A' if name == 'c' else 'G'}\n"
        for own, at, name in rows
    ]
    (tmp_path / "a.ped").write_text("".join(lines))
    (tmp_path / "a.map").write_text("1 one 0 1\n2 other 0 1\n")
    result = fit({"genotypes": tmp_path / "a.ped", "map": tmp_path / "a.map"}, window=1)
    assert result.tables["windows"].filter("chosen")["first_locus"].item() == "other"


def test_unrelated_controls_or_a_measured_trait_get_both_analyses():
    table, _ = families(150, 3)
    controls = simulate(300, 3, seed=1)[0].with_columns(pl.col("id") + "c", status=pl.lit("unaffected"))
    measured = table.with_columns(status=np.random.default_rng(0).normal(size=450))
    for given, samples in [(pl.concat([table, controls], how="diagonal"), 450), (measured, 300)]:
        result = fit(given)
        assert result.tables["study"].select("samples", "trios").row(0) == (samples, 150)
        assert {"global_score", "transmission"} <= set(result.tables["tests"]["test"])
        assert "In 150 trios, the transmission test gives" in result.headline


def test_only_a_mother_has_a_choice_of_x():
    calls = [("A/A", "M"), ("A/G", "F")]
    children = [("G/G", "M")] * 12 + [("A/A", "M")] * 3 + [("A/G", "F")] * 8 + [("A/A", "F")] * 2
    rows = [
        {"FID": family, "IID": name, "PAT": "f" * (name == "c"), "MAT": "m" * (name == "c"), "sex": sex}
        | {"snp": call, "phenotype": 2 * (name == "c")}
        for family, child in enumerate(children)
        for name, (call, sex) in zip("fmc", [*calls, child], strict=True)
    ]
    # A son's one copy counts as two.
    total, variance = (12 - 3) + (8 - 2) / 2, 15 + 10 / 4
    assert fit(rows, x_linked=True).tables["tests"]["statistic"][0] == pytest.approx(total**2 / variance)
