"""Every locus of a file at once, against PLINK and against each locus alone."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from bed_reader import to_bed
from polars.testing import assert_frame_equal

import lateo
from lateo import InputError
from tests.kinds.haplotypes.test_files import vcf

PEOPLE, CHROMOSOMES = 131, ["1"] * 150 + ["23"] * 20 + ["24"] * 5 + ["26"] * 5


def plink(files, *arguments):
    if not shutil.which("plink1.9"):
        pytest.skip("PLINK 1.9 is not installed")
    stem = files["counts"].with_suffix("")
    command = ["plink1.9", "--bfile", stem, "--keep-allele-order", "--out", stem, *arguments]
    subprocess.run(command, check=True, capture_output=True)
    return stem


def plinks_table(path):
    names, *rows = map(str.split, path.read_text().splitlines())
    return pl.DataFrame(rows, names, orient="row")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("panel")
    sex, chromosomes = rng.choice([1, 2], PEOPLE), np.array(CHROMOSOMES)
    genes = rng.random((2, PEOPLE, len(chromosomes))) < rng.beta(0.6, 1.5, len(chromosomes))
    is_haploid = np.isin(chromosomes, ["24", "26"]) | ((chromosomes == "23") & (sex == 1)[:, None])
    copies = np.where(is_haploid & (rng.random(is_haploid.shape) > 0.02), 2.0 * genes[0], genes.sum(axis=0))
    copies[rng.random(copies.shape) < 0.05] = np.nan
    about = {"sex": sex, "chromosome": chromosomes, "bp_position": np.arange(len(chromosomes)) + 1}
    about |= {
        "allele_1": ["G"] * len(chromosomes),
        "allele_2": ["A"] * len(chromosomes),
        "pheno": np.arange(PEOPLE) % 2 + 1,
    }
    to_bed(folder / "s.bed", copies, about | {"fid": [f"iid{each + 1}" for each in range(PEOPLE)]})
    return {"counts": folder / "s.bed", "bim": folder / "s.bim", "fam": folder / "s.fam"}


def test_frequencies_and_tests_are_plinks(files):
    stem, result = plink(files, "--freq", "counts", "--hardy"), lateo.fit("alleles", files)
    counts = plinks_table(stem.with_suffix(".frq.counts")).select(pl.col("C1", "C2").cast(int))
    # PLINK 1.9 counts a heterozygous call on MT as half of each allele.
    ours, counts = result.tables["frequencies"].filter(allele="G")[:175], counts[:175]
    assert ours["frequency"].to_list() == pytest.approx(
        (counts["C1"] / (counts["C1"] + counts["C2"])).to_list()
    )
    tests = plinks_table(stem.with_suffix(".hwe")).filter(TEST="ALL")["P"].cast(float)[:170]
    assert result.tables["goodness_of_fit"]["exact_p_value"].fill_null(1)[:170].to_list() == pytest.approx(
        tests.to_list(), rel=1e-3
    )
    assert result.fit.model_check == "passed"
    result.report(stem.with_suffix(".html"))


def test_every_format_gives_the_same_tables(files):
    stem, expected = plink(files, "--recode", "vcf-iid"), lateo.fit("alleles", files, region="1")
    sexes = sexes_of(files)
    others = [{"counts": stem.with_suffix(".vcf"), "samples": sexes}]
    assert_frame_equal(
        lateo.fit("alleles", others[0]).tables["frequencies"],
        lateo.fit("alleles", files).tables["frequencies"],
    )
    for recode, inputs in [("tab", {"counts": ".ped", "map": ".map"}), ("A-transpose", {"counts": ".traw"})]:
        plink(files, "--recode", recode)
        result = lateo.fit(
            "alleles", {key: stem.with_suffix(each) for key, each in inputs.items()}, region="1"
        )
        assert_frame_equal(
            *(each.tables["frequencies"].filter(pl.col("frequency") > 0) for each in (result, expected)),
            abs_tol=1e-5,
        )


@pytest.mark.parametrize(
    ("chromosome", "single", "selfed", "copies"),
    [
        ("24", (), 0, 200),
        ("24", (), 0.95, 200),
        ("23", (1,), 0, 140),
        ("30", (1,), 0.3, 140),
        ("Z", (2,), 0, 160),
        ("29", (2,), 0, 160),
        ("26", (1, 2), 0, 100),
    ],
    ids=["sheep", "cotton", "human X", "cattle X", "named Z", "numbered Z", "human MT"],
)
def test_a_numbered_chromosome_is_haploid_where_it_lacks_heterozygotes(
    tmp_path, chromosome, single, selfed, copies
):
    rng, sexes, chromosomes = (
        np.random.default_rng(0),
        np.repeat([1, 2], [60, 40]),
        ["1"] * 20 + [chromosome] * 9,
    )
    genes = rng.random((2, 100, 29)) < 0.4
    is_single = np.isin(sexes, single)[:, None] & (np.arange(29) >= 20)
    dosages = np.where(is_single | (rng.random(is_single.shape) < selfed), 2.0 * genes[0], genes.sum(axis=0))
    to_bed(tmp_path / "s.bed", dosages, {"sex": sexes, "chromosome": chromosomes})
    files = {"counts": tmp_path / "s.bed", "bim": tmp_path / "s.bim", "fam": tmp_path / "s.fam"}
    weights = np.where(is_single[:, -1], 1, 2)
    result = lateo.fit("alleles", files)
    found = result.tables["frequencies"].filter(locus="sid29", allele="A1").row(0, named=True)
    assert found["frequency"] == pytest.approx(p := weights @ dosages[:, -1] / 2 / copies)
    assert found["se"] == pytest.approx(np.sqrt(p * (1 - p) / copies))
    is_said = any(each.code == "numbered_sex_chromosomes" for each in result.warnings)
    assert is_said == (bool(single) and chromosome.isdigit())


def sexes_of(files):
    return pl.DataFrame(
        [line.split()[1:5:3] for line in files["fam"].read_text().splitlines()], ["id", "sex"], orient="row"
    )


@pytest.mark.parametrize("options", [{}, {"group_column": "phenotype"}, {"weight_column": "phenotype"}])
def test_counting_gives_what_the_driver_does(files, options):
    many = lateo.fit("alleles", files, **options)
    names = many.tables["loci"]["locus"].to_list()[:60:3][::-1]
    few = lateo.fit("alleles", files, loci=names, **options)
    assert few.tables["loci"]["locus"].to_list() == names
    assert few.history and not any(each.fit in range(1, 150) for each in many.history)
    for name in {*few.tables} - {"fits", "optima", "checks", "homogeneity"}:
        same = pl.concat(many.tables[name].filter(locus=each) for each in names)
        assert_frame_equal(few.tables[name], same, abs_tol=1e-5)


def test_a_matrix_needs_no_system_and_males_that_lack_heterozygotes_are_refused():
    dosages = np.random.default_rng(1).binomial(2, 0.4, (200, 3))
    table = pl.DataFrame(dosages, ["rs1", "rs2", "rs3"]).with_columns(sex=pl.Series(["M", "F"] * 100))
    by_variant = table.drop("sex").transpose(include_header=True, header_name="SNP")
    for matrix in (table, by_variant):
        found = lateo.fit("alleles", matrix).tables["frequencies"].filter(allele="1")
        assert found["frequency"].to_list() == pytest.approx(dosages.mean(axis=0) / 2)
    on_x = table.with_columns(rs2=pl.when(sex="M").then(pl.col("rs2") // 2 * 2).otherwise("rs2"))
    with pytest.raises(InputError, match="heterozygous at 'rs2'"):
        lateo.fit("alleles", on_x)


@pytest.mark.parametrize("key", ["PL", "GL", "GT:PL"])
def test_likelihoods_without_calls_are_summed_over(tmp_path, key):
    rng = np.random.default_rng(0)
    copies, depth = rng.binomial(2, [[0.1], [0.5]], (2, 300)), rng.poisson(1.5, (2, 300))
    chance = np.array([0.01, 0.5, 0.99])
    alternative = rng.binomial(depth, chance[copies])[..., None]
    scaled = np.rint(
        -10 * (alternative * np.log10(chance) + (depth[..., None] - alternative) * np.log10(1 - chance))
    )
    cells = [
        [
            "./.:" * (key == "GT:PL")
            + ",".join(f"{value / -10 if key == 'GL' else value:g}" for value in own)
            for own in locus
        ]
        for locus in scaled
    ]
    (path := tmp_path / "s.vcf").write_text(
        vcf(*(f"1 {at + 1} . A G . . . {key} {' '.join(cells[at])}" for at in (0, 1)))
    )
    result, p = lateo.fit("alleles", path), np.linspace(0.01, 0.7, 6901)
    for own, found in zip(scaled, result.tables["frequencies"].filter(allele="G").to_dicts(), strict=True):
        likelihood = np.log(10 ** (-own / 10) @ [(1 - p) ** 2, 2 * p * (1 - p), p * p]).sum(axis=0)
        inside = p[likelihood > likelihood.max() - 1.9207]
        assert [found[name] for name in ("frequency", "ci_low", "ci_high")] == pytest.approx(
            [p[likelihood.argmax()], inside[0], inside[-1]], abs=2e-4
        )
    assert result.tables["goodness_of_fit"]["n"].to_list() == (depth > 0).sum(axis=1).tolist()
    assert result.tables["goodness_of_fit"]["g_p_value"].min() > 0.01
    result.report(tmp_path / "report.html")
    with pytest.raises(InputError, match="No sample is typed" if key == "GT:PL" else "use `alleles`"):
        lateo.fit("haplotypes", path)
