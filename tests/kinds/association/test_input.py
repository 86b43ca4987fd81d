"""Files as people make them: each gives the clean file's result, or an error that says what to do."""

import numpy as np
import polars as pl
import pytest

from benchmarks.association_data import study
from lateo.errors import InputError
from tests.kinds.association.twin import by_term, fit
from tests.notices import codes

TABLE = study(200, 3, effect=1, missing=0.02)[0]
GENOTYPES, Y, ROW = TABLE.drop("y", "age", "male"), pl.col("y"), pl.int_range(pl.len())


@pytest.fixture(scope="module")
def clean():
    return pytest.approx(by_term(fit(TABLE)), abs=1e-3)


def spelt(control, case):
    return Y.replace_strict([0, 1], [control, case])


def ped(folder, phenotypes):
    people = TABLE.select(pl.lit("f"), "id", a=0, b=0, sex=pl.col("male") + 1, phenotype=phenotypes)
    rows = people.hstack(GENOTYPES.drop("id").fill_null("0"))
    rows.write_csv(folder / "a.ped", separator=" ", include_header=False)
    (folder / "a.map").write_text("".join(f"1 snp{at} 0 {at}\n" for at in (1, 2, 3)))
    return {"genotypes": folder / "a.ped", "map": folder / "a.map"}


@pytest.mark.parametrize(
    ("name", "control", "case"),
    [
        ("Status", "control", "case"),
        ("affected", "No", "Yes"),
        ("is_case", False, True),
        ("phenotype", 1, 2),
        ("asthma", 0.0, 1.0),
        ("Diagnosis", "healthy", "T2D"),
        ("group", "non-responder", "responder"),
    ],
)
def test_the_trait_and_its_cases_are_found(name, control, case, clean):
    result = fit(TABLE.with_columns(spelt(control, case).alias(name)).drop("y"))
    assert by_term(result) == clean
    assert f"{TABLE['y'].sum()} cases ({name} = {result.provenance.options['case']})" in result.headline


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {}, "No column holds a trait"),
        ({"ldl": pl.col("age"), "hdl": pl.col("age")}, {}, "Say which column holds the trait: 'ldl', 'hdl'"),
        ({"status": Y, "outcome": Y}, {}, "Say which column holds the trait"),
        ({"status": spelt("red", "blue")}, {}, "Say which value marks a case"),
        ({"status": Y}, {"case": "yes"}, "not a value of the trait"),
        ({"status": ROW % 3}, {}, "three values"),
        ({"status": pl.when(ROW == 7).then(11).otherwise(Y)}, {}, "three values"),
        (
            {"status": pl.when(ROW == 7).then(pl.lit("Case")).otherwise(spelt("control", "case"))},
            {},
            "nearly",
        ),
        ({"status": pl.when(ROW < 9).then(7 + ROW % 2).otherwise(Y)}, {}, "look like codes"),
        ({"is_control": Y}, {}, "Say which value marks a case"),
        ({"Healthy": spelt("yes", "no")}, {}, "Say which value marks a case"),
        ({"status": 0 * Y + 1}, {}, "the same status"),
        ({"status": pl.col("age")}, {"trait": "poisson"}, "row .*not a count"),
        ({"status": Y}, {"covariates": "status", "trait_column": "status"}, "already the trait"),
        ({"status": Y, "copy": Y}, {"covariates": "copy"}, "follows exactly from 'copy'"),
        ({"status": Y}, {"covariates": "weight"}, "There is no column 'weight'"),
        (
            {"status": Y, "bmi": pl.when(ROW == 7).then(pl.lit("2x")).otherwise(ROW + 20)},
            {"covariates": "bmi"},
            "'2x'",
        ),
        ({"status": Y}, {"baseline": "A~A"}, "Choose a haplotype"),
        ({"status": Y}, {"baseline": "A~A~A", "window": 2}, "Each window"),
    ],
)
def test_what_is_in_doubt_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        fit(TABLE.with_columns(**columns).drop("y", "age", "male"), **options)


@pytest.mark.parametrize(("case", "controls"), [("0", 133), ("1", 133), ("2", 67)])
def test_zero_is_unknown_only_where_two_is_the_case(case, controls):
    used = fit(TABLE.with_columns(y=ROW % 3), case=case).tables["study"]
    assert (used["samples"] - used["cases"]).item() == controls


def test_cases_typed_on_the_other_strand_are_refused():
    table = TABLE.with_columns(pl.col("^snp2.*$").replace(sorted({*TABLE["snp2.a1"]} - {None}), ["A", "G"]))
    flipped = (
        pl.when(Y == 1).then(pl.col(name).replace(list("ACGT"), list("TGCA"))).otherwise(name).alias(name)
        for name in ("snp2.a1", "snp2.a2")
    )
    with pytest.raises(InputError, match=r"At 'snp2' the cases have .* opposite strands"):
        fit(table.with_columns(flipped))


def test_plinks_zero_and_minus_nine_are_unknown(tmp_path):
    result = fit(
        ped(tmp_path, pl.when(ROW == 0).then(-9).when(ROW < 5).then(0).otherwise(Y + 1)), covariates="sex"
    )
    expected = by_term(fit(TABLE[5:], covariates="male"))
    assert list(by_term(result).values())[:-1] == pytest.approx(list(expected.values())[:-1], abs=1e-3)
    assert "5 were left out" in result.warnings[0].message and "(PHENOTYPE = 2)" in result.headline


@pytest.mark.parametrize("code", [-9, 999, "NA", "unknown", None])
def test_a_sample_without_its_trait_or_a_covariate_is_left_out_and_counted(code):
    gaps = {
        name: pl.when(at == ROW).then(pl.lit(code)).otherwise(name)
        for at, name in enumerate(["y", "age", "male"])
    }
    result = fit(TABLE.with_columns(**gaps), covariates=["age", "male"])
    assert by_term(result) == pytest.approx(by_term(fit(TABLE[3:], covariates=["age", "male"])), abs=1e-3)
    assert any(
        "3 were left out: 1 have no value of the trait, 1 have no 'age'" in each.message
        for each in result.warnings
    )


def test_traits_are_joined_by_id_in_any_order_and_format(tmp_path, clean):
    traits = TABLE.select("id", "age", asthma=Y).reverse()
    assert by_term(fit({"genotypes": GENOTYPES, "samples": traits})) == clean
    traits.select(pl.lit("f").alias("#FID"), IID="id", asthma=pl.col("asthma") + 1).write_csv(
        path := tmp_path / "a.pheno", separator=" "
    )
    assert by_term(fit(ped(tmp_path, -9) | {"samples": path})) == clean
    with_families = GENOTYPES.with_columns(id="f_" + pl.col("id"))
    assert by_term(fit({"genotypes": with_families, "samples": path})) == clean
    with pytest.raises(InputError, match="Say which column holds the trait"):
        fit(ped(tmp_path, Y + 1) | {"samples": path})

    some = pl.concat([traits[:150], traits[:1].with_columns(id=pl.lit("other"))])
    result = fit({"genotypes": GENOTYPES, "samples": some})
    assert by_term(result) == pytest.approx(by_term(fit(TABLE[50:])), abs=1e-3)
    assert {"samples_without_genotypes", "samples_without_traits"} <= codes(result)


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (pl.format("x{}", ROW), "Only 0 of these ids are among the genotypes'"),
        (pl.col("id").replace("s7", "S007"), "'S007' is nearly the genotypes' 's7'"),
        (pl.col("id").replace("s7", "s8"), "already in row"),
    ],
)
def test_ids_that_do_not_match_are_refused(ids, message):
    with pytest.raises(InputError, match=message):
        fit({"genotypes": GENOTYPES, "samples": TABLE.select("y", id=ids)})


def test_traits_without_a_header_are_refused(tmp_path):
    TABLE.select("id", "y").write_csv(path := tmp_path / "traits.csv", include_header=False)
    with pytest.raises(InputError, match="names the columns"):
        fit({"genotypes": GENOTYPES, "samples": path})


def test_numbers_that_code_categories_are_categories():
    table = TABLE.with_columns(
        smoking=ROW % 3, site=100 + ROW % 9, PC1=(ROW * 0.7).sin(), PC2=(ROW * 1.3).cos()
    )
    result = fit(table, covariates=["smoking", "site", "age"])
    words = table.with_columns(pl.format("c{}", name).alias(name) for name in ("smoking", "site"))
    assert list(by_term(result).values()) == list(
        by_term(fit(words, covariates=["smoking", "site", "age"])).values()
    )
    assert result.provenance.options["covariates"] == ["smoking", "site", "age", "PC1", "PC2"]
    assert by_term(result, "against")["smoking=2"] == "smoking=0"
    assert {"smoking", "PC1"} <= by_term(fit(table, covariates=["smoking", "PC1"], categorical=[])).keys()


def test_a_trait_and_covariates_are_not_taken_for_dosages():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.binomial(2, 0.4, (200, 3)), ["rs1", "rs2", "children"], orient="row")
    result = fit(table.with_columns(y=TABLE["y"], PC1=rng.random(200)), covariates="children")
    assert result.tables["loci"]["locus"].to_list() == ["rs1", "rs2"]


@pytest.mark.parametrize(
    ("draw", "trait"),
    [
        (lambda rng: rng.normal(170, 9, 200).round(), "gaussian"),
        (lambda rng: rng.binomial(10, 0.7, 200), "gaussian"),
        (lambda rng: rng.poisson(2, 200), "poisson"),
        (lambda rng: rng.negative_binomial(1, 0.1, 200), "negative_binomial"),
        (lambda rng: rng.poisson(9, 200) * (rng.random(200) < 0.4), "gaussian"),
        (lambda rng: rng.lognormal(3, 1.5, 200).round(), "gaussian"),
    ],
)
def test_whole_numbers_need_not_be_counts(draw, trait):
    assert fit(TABLE.with_columns(y=draw(np.random.default_rng(0)))).provenance.options["trait"] == trait
