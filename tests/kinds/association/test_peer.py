"""Against haplo.glm and haplo.score, from R's haplo.stats."""

import io
import shutil
import subprocess

import polars as pl
import pytest

import lateo
from benchmarks.association import beside_glm, haplo_stats
from benchmarks.association_data import study
from tests.kinds.association.twin import fit


@pytest.fixture(scope="module")
def hla_demo():
    script = "data(hla.demo, package = 'haplo.stats'); write.csv(hla.demo, row.names = FALSE)"
    done = shutil.which("Rscript") and subprocess.run(["Rscript", "-e", script], capture_output=True)
    if not done or done.returncode:
        pytest.skip("needs R's haplo.stats")
    return pl.read_csv(io.BytesIO(done.stdout), null_values="NA")


def compared(table, trait, inheritance, least, covariates, **options):
    # By default haplo.glm leaves haplotypes under 0.1% out of its information.
    peer = haplo_stats(table, trait, inheritance, least, min_info=1e-5)
    result = fit(table, inheritance=inheritance, min_frequency=least, covariates=covariates, **options)
    assert result.provenance.options["trait"] == trait
    both, tests = beside_glm(result.tables["effects"], peer["glm"]), result.tables["tests"]
    assert both.height == result.tables["effects"].height
    assert both["apart"].max() < 0.1
    assert tests["df"][0] == peer["score"]["df"]
    own = dict(tests.filter(test="score").select("term", "z").rows())
    theirs = dict(zip(peer["score"]["term"], peer["score"]["z"], strict=True))
    return both, tests["statistic"][0] / peer["score"]["statistic"], own, theirs


@pytest.mark.usefixtures("hla_demo")
@pytest.mark.parametrize(
    ("trait", "inheritance"), [("binomial", "recessive"), ("gaussian", "dominant"), ("poisson", "additive")]
)
def test_simulations(trait, inheritance):
    table, _ = study(400, 4, trait, missing=0.03, seed=3, inheritance=inheritance)
    both, ratio, own, theirs = compared(table, trait, inheritance, 0.01, ["age", "male"])
    assert both["ratio"].to_list() == pytest.approx([1] * both.height, abs=0.03)
    assert ratio == pytest.approx(1, abs=0.005) and own == pytest.approx(theirs, abs=0.02)


def test_hla_demo_at_two_loci(hla_demo):
    alleles = pl.col(r"^(DQB|DRB)\.a[12]$").replace(0, None)
    table = hla_demo.select(alleles, "male", y=(pl.col("resp.cat") == "low").cast(int))
    both, ratio, own, theirs = compared(table, "binomial", "additive", 0.01, ["male"], restarts=None)
    assert both["ratio"].drop_nulls().to_list() == pytest.approx([1] * both["ratio"].count(), abs=0.01)
    assert ratio == pytest.approx(1, abs=0.005) and own == pytest.approx(theirs, abs=0.03)


def test_hla_demo_at_three_loci(hla_demo):
    """Both programs end at one of many optima, so haplotypes of a few copies differ from seed to seed."""
    alleles = pl.col(r"^(DQB|DRB|B)\.a[12]$").replace(0, None)
    table = hla_demo.select(alleles, "male", y="resp").drop_nulls()
    both, ratio, own, theirs = compared(table, "gaussian", "additive", 0.027, ["male"], restarts=None)
    assert both["ratio"].to_list() == pytest.approx([1] * both.height, abs=0.03)
    assert ratio == pytest.approx(1, abs=0.03) and own == pytest.approx(theirs, abs=0.1)

    options = {"loci": ["DQB", "DRB", "B"], "missing": "0", "trait_column": "resp.cat", "case": "low"}
    result = fit(hla_demo, **options, permutations=999)
    assert "Singly, 21~3~8 stands out, with higher risk" in result.headline
    assert "63 cases (resp.cat = low) and 157 controls (resp.cat = high, normal)" in result.headline


def test_the_seed_moves_a_comparison_of_groups_only_by_its_permutations(hla_demo):
    table = hla_demo.with_columns(low=pl.col("resp.cat") == "low")
    options = {"loci": ["DQB", "DRB", "B"], "missing": "0", "group_column": "low", "restarts": 2}
    rows = pl.concat(
        lateo.fit("haplotypes", table, seed=seed, **options).tables["comparison"] for seed in range(4)
    )
    assert rows["statistic"].n_unique() == 1 and set(rows["haplotype"]) == {"21~3~8"}
    assert rows["p_value"].std() < 2 * (0.25 / 999) ** 0.5
    assert rows["haplotype_p_value"].max() < 0.02
