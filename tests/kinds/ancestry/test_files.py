"""Formats, sites that are left out, and the matching of new people's sites to a model's."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import lateo
from tests.kinds.ancestry.cohorts import NO_CALL, matrix_of, simulate
from tests.notices import codes

SMALL = simulate(45, 70, 2, 1, fst=0.3, missing=0.05)
IDS = [f"p{at}" for at in range(45)]
CALLS = np.array(["0/0", "0|1", "1/1", "./."])


def fit(input, **options):
    return lateo.fit("ancestry", input, **{"components": 2, "restarts": 1} | options)


def record(name, calls, chromosome="1", alleles="G\tA", keys="GT"):
    return "\t".join([f"{chromosome}\t{1 + int(name[2:])}\t{name}\t{alleles}\t.\t.\t.\t{keys}", *calls])


def vcf(folder, records, ids=IDS):
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(ids)
    (path := folder / "a.vcf").write_text("\n".join([header, *records, ""]))
    return path


def records(genotypes=SMALL.genotypes):
    return [record(f"rs{site}", CALLS[row]) for site, row in enumerate(genotypes)]


def table(cells):
    columns = {f"rs{site}": [cells[each] for each in row] for site, row in enumerate(SMALL.genotypes)}
    return pl.DataFrame({"id": IDS} | columns)


@pytest.fixture(scope="module")
def from_bed(tmp_path_factory):
    return fit(SMALL.as_bed(tmp_path_factory.mktemp("small") / "a"))


def assert_same_fit(result, expected):
    assert result.tables["proportions"].equals(expected.tables["proportions"])
    assert result.tables["frequencies"].drop("allele").equals(expected.tables["frequencies"].drop("allele"))


def test_a_vcf_and_tables_give_what_the_bed_does(from_bed, tmp_path):
    table([0, 1, 2, 9]).write_csv(tmp_path / "a.csv", separator=";")
    by_site = (
        table([0, 1, 2, None]).drop("id").transpose(include_header=True, header_name="snp", column_names=IDS)
    )
    from_vcf = fit(vcf(tmp_path, records()))
    for result in from_vcf, fit(tmp_path / "a.csv", missing="9"), fit(by_site):
        assert_same_fit(result, from_bed)
    assert set(from_vcf.tables["frequencies"]["allele"]) == {"A"}
    assert_same_fit(fit(table(["A/A", "A/G", "G/G", None])), from_bed)


@pytest.mark.skipif(not shutil.which("bcftools"), reason="bcftools is not installed")
def test_so_does_a_bcf(from_bed, tmp_path):
    definitions = '##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n#CHROM'
    text = vcf(tmp_path, records()).read_text().replace("#CHROM", definitions)
    subprocess.run(["bcftools", "view", "-Ob", "-o", tmp_path / "a.bcf"], input=text.encode(), check=True)
    assert_same_fit(fit(tmp_path / "a.bcf"), from_bed)


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="plink1.9 is not installed")
@pytest.mark.parametrize(("layout", "suffix"), [("A", "raw"), ("A-transpose", "traw"), ("tab", "ped")])
def test_so_does_what_plink_writes_from_it(from_bed, tmp_path, layout, suffix):
    SMALL.as_bed(stem := tmp_path / "a")
    command = ["plink1.9", "--bfile", stem, "--recode", layout, "--out", stem]
    subprocess.run(command, check=True, capture_output=True)
    beside = {"map": stem.with_suffix(".map")} if suffix == "ped" else {}
    result = fit({"genotypes": stem.with_suffix(f".{suffix}")} | beside)
    assert matrix_of(result) == pytest.approx(matrix_of(from_bed), abs=1e-3)
    ours = result.tables["frequencies"].select(
        pl.when(allele="A").then("frequency").otherwise(1 - pl.col("frequency"))
    )
    assert ours.to_numpy().ravel() == pytest.approx(from_bed.tables["frequencies"]["frequency"], abs=1e-3)


def test_sites_that_the_model_cannot_use_are_left_out_and_counted(from_bed, tmp_path, monkeypatch):
    monkeypatch.setattr("lateo.kinds.ancestry.genotypes._PIECE_CALLS", 500)
    varied = CALLS[SMALL.genotypes[0]]
    odd = {
        "rs100": ("monomorphic", ["1/1"] * 44 + ["./."], {}),
        "rs101": ("monomorphic", ["0/0"] * 45, {"alleles": "G\t."}),
        "rs102": ("untyped", ["./."] * 45, {}),
        # GATK keeps the likelihoods of what it does not call, and so do filters of depth.
        "rs106": ("untyped", ["./.:0,0,0"] * 44 + ["./.:0,3,30"], {"keys": "GT:PL"}),
        "rs103": ("multiallelic", ["0/2", *varied[1:]], {"alleles": "G\tA,T"}),
        "rs104": ("sex_chromosome", ["1", *varied[1:]], {"chromosome": "chrX"}),
        "rs105": ("sex_chromosome", varied, {"chromosome": "chrM"}),
    }
    extra = [record(name, calls, **more) for name, (_, calls, more) in odd.items()]
    result = fit(vcf(tmp_path, records()[:40] + extra + records()[40:]))
    assert_same_fit(result, from_bed)
    assert set(result.tables["left_out"].rows()) == {
        *((name, each[0]) for name, each in odd.items()),
        *from_bed.tables["left_out"].rows(),
    }
    assert codes(result) == {"sites_left_out"}
    assert "1 multiallelic, 2 on sex chromosomes" in result.warnings[0].message


@pytest.mark.parametrize(
    ("last", "haploid", "selfed", "options", "lost"),
    [
        (25, {}, 0, {}, []),
        (26, {}, 0.95, {}, []),
        (26, {23: 0.5, 24: 1, 26: 1}, 0, {}, [23, 24, 26]),
        (30, {30: 0.5}, 0.5, {}, [30]),
        (23, {23: 0.5}, 0, {"sex_chromosomes": 22}, [22]),
    ],
    ids=["zebrafish", "cotton", "human", "inbred cattle", "named"],
)
def test_a_number_is_a_sex_chromosome_if_it_lacks_heterozygotes(
    tmp_path, last, haploid, selfed, options, lost
):
    """`haploid` has the share of the people who have one copy of a chromosome."""
    rng, chromosomes = np.random.default_rng(0), np.repeat([1, 2, *range(22, last + 1)], 100)
    genes = rng.random((2, len(chromosomes), 200)) < 0.4
    is_single = np.arange(200) < 200 * np.array([haploid.get(each, 0) for each in chromosomes])[:, None]
    copies = np.where(is_single | (rng.random(is_single.shape) < selfed), 2 * genes[0], genes.sum(axis=0))
    lines = (record(f"rs{at}", CALLS[row], chromosomes[at]) for at, row in enumerate(copies))
    result = fit(vcf(tmp_path, lines, map(str, range(200))), components=1, **options)
    assert sorted({chromosomes[int(name[2:])] for name in result.tables["left_out"]["locus"]}) == lost


@pytest.mark.parametrize("is_mapped", [True, False])
def test_linked_sites_in_any_order_make_no_component(tmp_path, is_mapped):
    """A region such as the MHC divides any population into the carriers of its haplotypes."""
    rng, cohort = np.random.default_rng(0), simulate(150, 1500, 1, 2)
    cohort.genotypes[700:800] = simulate(150, 100, 1, 3, linked=50).genotypes
    order = rng.permutation(1500)
    lines = (record(f"rs{at}", CALLS[cohort.genotypes[at]], "1" if is_mapped else "un") for at in order)
    result = fit(vcf(tmp_path, lines, map(str, range(150))), components=None)
    assert (result.tables["components"].height, result.fit.model_check) == (1, "passed")
    used = [int(name[2:]) for name in result.tables["frequencies"]["locus"]]
    assert used == order[np.isin(order, used)].tolist()
    means = np.ma.masked_equal(cohort.genotypes[used], NO_CALL).mean(axis=1) / 2
    assert result.tables["frequencies"]["frequency"].to_list() == pytest.approx(means.tolist(), abs=1e-3)


def test_chosen_sites_are_the_same_in_either_format(tmp_path):
    loci = [f"rs{site}" for site in (*range(3, 20), *range(41, 60, 2))]
    assert_same_fit(fit(vcf(tmp_path, records()), loci=loci), fit(SMALL.as_bed(tmp_path / "a"), loci=loci))


def test_people_are_grouped_by_the_samples_table(tmp_path):
    samples = pl.DataFrame({"sample": IDS, "site": [f"<b>{10 if at % 2 else 9}" for at in range(45)]})[::-1]
    result = fit(SMALL.as_bed(tmp_path / "a") | {"samples": samples})
    means = [matrix_of(result)[first::2].mean(axis=0) for first in (0, 1)]
    assert matrix_of(result, table="groups") == pytest.approx(np.array(means))
    bars = result.figures()["proportions"]
    assert bars.layout.xaxis.ticktext == ("&lt;b&gt;9", "&lt;b&gt;10")
    assert set(bars.data[0].customdata[:23]) == set(IDS[::2])
    assert np.sum([each.y for each in bars.data], axis=0) == pytest.approx(1, abs=1e-3)


def test_projection_matches_sites_and_alleles_by_name(from_bed, tmp_path):
    flipped = np.where(SMALL.genotypes == NO_CALL, NO_CALL, 2 - SMALL.genotypes.astype(int))
    swapped = [record(f"rs{site}", CALLS[flipped[site]], alleles="a\tg") for site in range(35, 70)]
    stranger = record("rs99", CALLS[SMALL.genotypes[0]])
    result = fit(vcf(tmp_path, [*swapped, stranger, *records()[:35]]), components=None, model_from=from_bed)
    assert matrix_of(result) == pytest.approx(matrix_of(from_bed), abs=2e-3)
    assert result.fit.log_likelihood == pytest.approx(from_bed.fit.log_likelihood, abs=1e-2)
    assert ("rs99", "not_in_model") in result.tables["left_out"].rows()


def test_one_person_is_projected_though_no_site_varies(from_bed, tmp_path):
    lines = [
        record(f"rs{site}", [CALLS[copies]], alleles="G\tA" if copies else "G\t.")
        for site, copies in enumerate(SMALL.genotypes[:, 40])
    ]
    result = fit(vcf(tmp_path, lines, ["p40"]), components=None, model_from=from_bed)
    assert matrix_of(result)[0] == pytest.approx(matrix_of(from_bed)[40], abs=2e-3)
    assert result.tables["proportions"]["se"].count() == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda line: line.replace("\trs", "\tsnp"), "Only 0 of the model's .* this file 'snp0'"),
        (lambda line: line.replace("rs7\tG\tA", "rs7\tC\tT"), "The alleles of 'rs7' are not the model's"),
        (lambda line: line.replace("rs7\tG\tA", "rs7\tG\tC"), "The alleles of 'rs7' are not the model's"),
    ],
)
def test_projection_refuses_what_it_cannot_match(from_bed, tmp_path, change, message):
    with pytest.raises(lateo.InputError, match=message):
        fit(vcf(tmp_path, map(change, records())), components=None, model_from=from_bed)


def test_dosages_that_name_no_allele_are_not_projected_onto_bases(from_bed):
    with pytest.raises(lateo.InputError, match="are not the model's"):
        fit(table([0, 1, 2, None]), components=None, model_from=from_bed)


@pytest.mark.parametrize(
    ("cohort", "options", "message"),
    [
        (replace(SMALL, genotypes=SMALL.genotypes[:5]), {}, "at least 10 sites"),
        (replace(SMALL, genotypes=SMALL.genotypes * 0), {}, "70 monomorphic"),
        (SMALL.of(slice(4)), {"components": 5}, "too many for 4 people"),
        (SMALL.of(slice(4)), {"components": None}, "too few to choose"),
        (SMALL, {"label_column": "known"}, "There is no column 'known'"),
    ],
)
def test_refusals(tmp_path, cohort, options, message):
    with pytest.raises(lateo.InputError, match=message):
        fit(cohort.as_bed(tmp_path / "a"), **options)


@pytest.mark.parametrize("kind", ["haplotypes", "mixture", "hmm"])
def test_other_kinds_point_here(kind, tmp_path):
    wide = simulate(45, 1001, 2, 1, missing=0).genotypes
    for input in vcf(tmp_path, records(wide)), pl.DataFrame(wide.T, [f"rs{site}" for site in range(1001)]):
        with pytest.raises(lateo.InputError, match="the kind `ancestry`"):
            lateo.fit(kind, input)
