"""VCF and PLINK files."""

import gzip
import shutil
import subprocess

import numpy as np
import pytest
from bed_reader import to_bed

from lateo.errors import InputError
from tests.kinds.haplotypes.twin import fit, frequencies
from tests.notices import codes

VCF = """##fileformat=VCFv4.2
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d
chr1 100 rs1 A G . PASS . GT:DP 0/0:9 0|1:7 1/1:3 ./.
chr1 200 . c T,CA . . DP=3 GT 0/0 1/0 2/. 0/1
chr2 50 rs3 G T . low . GT 0/1 0/0 0/0 1/1
""".replace(" ", "\t")
SAME_TABLE = [
    {"id": name, "x_1": x[0], "x_2": x[1], "y_1": y[0], "y_2": y[1]}
    for name, x, y in [("a", "AA", "CC"), ("b", "AG", "CT"), ("c", "GG", ("CA", "")), ("d", "??", "CT")]
]


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\t\r\n").replace("T,CA", '"T,CA"'),
    ],
)
@pytest.mark.parametrize(
    "choice", [{"region": "1"}, {"region": "chr1:100-200"}, {"loci": ["rs1", "chr1:200"]}]
)
def test_a_vcf_file_gives_its_tables_result(write, saved, choice):
    result = fit(write("calls", saved(VCF)), **choice)
    assert result.tables["frequencies"].equals(fit(SAME_TABLE).tables["frequencies"])
    assert result.tables["phases"].equals(fit(SAME_TABLE).tables["phases"])


def test_a_last_call_that_may_have_been_cut_is_pointed_out(write):
    assert "unfinished_line" in codes(fit(write("calls.vcf", VCF[:-3]), region="2"))


def test_a_whole_vcf_file_says_what_is_doubtful(write):
    assert {"several_chromosomes", "filtered_records"} <= codes(fit(write("calls.vcf", VCF)))


def test_a_haploid_call_is_one_chromosome(write):
    lines = [*VCF.splitlines()[:2], "X 1 . A G . . . GT 1 0/0 0/0 .", "X 2 . C T . . . GT 1 0/0 0/0 1"]
    result = fit(write("x.vcf", "\n".join(lines).replace(" ", "\t")))
    assert frequencies(result) == pytest.approx({"A~C": 4 / 6, "G~T": 2 / 6})
    assert result.tables["phases"].row(0)[1:] == ("a", "G~T", None, 1)


@pytest.mark.parametrize(
    ("old", "new", "words", "row", "column"),
    [
        ("\t./.", "", "has 3 samples", 3, "d"),
        ("2/.", "3/.", "ALT does not list", 4, "c"),
        ("1/0", "1/0/0", "haploid or diploid", 4, "b"),
        ("1/0", "", "haploid or diploid", 4, "b"),
        ("1/0", "1", "one allele here", 4, "b"),
        ("GT:DP", "GQ:DP", "no genotypes", 3, "FORMAT"),
        ("GT:DP", "GT", "more values than FORMAT", 3, "a"),
        ("\t./.", "\t./.\t0/0", "has 5 samples", 3, "d"),
        ("200", "2e2", "not a position", 4, "POS"),
        ("T,CA", "T,C", "an allele twice", 4, "ALT"),
        ("chr2", "", "no chromosome", 5, "#CHROM"),
        ("T,CA", "T~A,CA", "holds '~'", 4, "b"),
        ("##file", "Exported calls\n##file", "a row for each variant", None, None),
        ("\td\n", "\ta\n", "in columns 10 and 13", 2, "a"),
        ("\tFORMAT\ta\tb\tc\td", "", "and then the samples", 2, None),
    ],
)
def test_a_fault_in_a_vcf_file_is_named_with_its_place(write, old, new, words, row, column):
    with pytest.raises(InputError, match=words) as raised:
        fit(write("bad.vcf", VCF.replace(old, new)))
    assert (raised.value.row, raised.value.column) == (row, column)


PED = "f1 1 0 0 1 2 A A C C\nf1 2 0 0 2 1 G G T T\nf1 3 1 2 1 2 A G C T\nf2 1 0 0 2 1 A A 0 0\n"


def test_a_pedigrees_children_are_phased_but_not_counted(write):
    files = {"genotypes": write("s.ped", PED), "map": write("s.map", "1 x 0 10\n1 y 0 20\n")}
    result = fit(files)
    assert frequencies(result) == pytest.approx({"A~C": 4 / 6, "G~T": 2 / 6})
    assert result.tables["phases"].row(2)[1:] == ("f1_3", "A~C", "G~T", 1)
    assert "relatives" in codes(result)
    assert frequencies(fit(files, relatives="count")) == pytest.approx({"A~C": 5 / 8, "G~T": 3 / 8})
    assert fit(files, group_column="phenotype").tables["fits"]["population"].to_list() == ["1", "2"]


@pytest.mark.parametrize(("chromosome", "share"), [("X", 3 / 5), ("23", 5 / 8), ("22", 5 / 8)])
def test_a_males_x_is_one_chromosome_unless_the_calls_show_an_autosome(write, chromosome, share):
    files = {
        "genotypes": write("s.ped", PED),
        "map": write("s.map", f"{chromosome} x 10\n{chromosome} y 20\n"),
    }
    result = fit(files, relatives="count")
    assert frequencies(result)["A~C"] == pytest.approx(share)
    assert ("heterozygous_haploid" in codes(result)) == (chromosome == "X")


@pytest.mark.parametrize(("chromosomes", "share"), [("23 23", 4 / 7), ("22 22", 6 / 10), ("23 29", 6 / 10)])
def test_a_humans_23_is_x_if_none_of_its_few_males_is_heterozygous(write, chromosomes, share):
    people = enumerate([(1, "A A"), (1, "A A"), (1, "G G"), (2, "A G"), (2, "A G")])
    files = {
        "genotypes": write("s.ped", "".join(f"f {at + 1} 0 0 {sex} 1 {x} {x}\n" for at, (sex, x) in people)),
        "map": write("s.map", "{} x 10\n{} y 20\n".format(*chromosomes.split())),
    }
    assert frequencies(fit(files))["A~A"] == pytest.approx(share, abs=1e-4)


@pytest.mark.parametrize(
    ("ped", "loci", "words"),
    [
        (PED, 3, "3 loci need 12"),
        (PED.replace(" T T", " T"), 2, "row 2"),
        (PED, 0, "MAP file is needed"),
        (PED.replace("A 0 0", 'A "0" "0"'), 2, "row 4.*in quotes"),
        (f"FID IID PAT MAT SEX PHENO x1 x2 y1 y2\n{PED}", 2, "row 1.*names the columns"),
    ],
)
def test_a_ped_file_must_be_plinks_and_match_its_map(write, ped, loci, words):
    beside = (
        {"map": write("s.map", "".join(f"1 rs{each} 0 {each}\n" for each in range(loci)))} if loci else {}
    )
    with pytest.raises(InputError, match=words):
        fit({"genotypes": write("s.ped", ped), **beside})


def test_a_pedigree_that_a_data_frame_wrote_gives_the_same_result(write):
    plain = fit({"genotypes": write("s.ped", PED), "map": write("s.map", "X x 10\nX y 20\n")})
    written = PED.replace(" 0 0 1 ", " NA NA 1.0 ").replace(" 0 0 2 ", " NA NA 2.0 ")
    result = fit({"genotypes": write("t.ped", written), "map": write("t.map", '"X" x 10\n"X" y 20\n')})
    assert frequencies(result) == frequencies(plain) == pytest.approx({"A~C": 3 / 5, "G~T": 2 / 5})


def test_a_bed_file_gives_its_tables_result(tmp_path):
    copies = np.array([[2, 2, 0], [1, 1, 1], [0, 0, 2], [1, np.nan, 0], [2, 1, 0]])
    properties = {
        "iid": list("abcde"),
        "sid": ["x", "y", "z"],
        "chromosome": ["1"] * 3,
        "bp_position": [1, 2, 9],
    }
    to_bed(tmp_path / "s.bed", copies, properties | {"allele_1": list("ACG"), "allele_2": list("GTA")})
    files = {"genotypes": tmp_path / "s.bed", "bim": tmp_path / "s.bim", "fam": tmp_path / "s.fam"}
    calls = zip("abcde", ["AA", "AG", "GG", "AG", "AA"], ["CC", "CT", "TT", "", "CT"], strict=True)
    table = fit([dict(zip(("id", "x", "y"), row, strict=True)) for row in calls])
    assert fit(files, region="1:1-5").tables["phases"].equals(table.tables["phases"])
    files["genotypes"].write_bytes(files["genotypes"].read_bytes()[:-1])
    with pytest.raises(InputError, match="not the BED file of 5 samples and 3 variants"):
        fit(files)


def test_a_fam_file_that_lost_a_row_is_refused_and_one_with_more_traits_is_not(tmp_path):
    to_bed(tmp_path / "s.bed", np.eye(3))
    files = {"genotypes": tmp_path / "s.bed", "bim": tmp_path / "s.bim", "fam": tmp_path / "s.fam"}
    plain, rows = frequencies(fit(files)), files["fam"].read_text().splitlines()
    files["fam"].write_text("".join(f"{row} 0.5 NA\n" for row in rows))
    assert frequencies(fit(files)) == plain
    files["fam"].write_text("\n".join(rows[1:]))
    with pytest.raises(InputError, match="not the BED file of 2 samples"):
        fit(files)


def vcf(*records, version="4.2"):
    ids = " ".join(f"s{each}" for each in range(len(records[0].split()) - 9))
    lines = (
        f"##fileformat=VCFv{version}",
        "##contig=<ID=1>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
    )
    return "\n".join([*lines, f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {ids}", *records, ""]).replace(
        " ", "\t"
    )


MULTIALLELIC = vcf(
    "1 100 x A C,G . . . GT 0/0 0/1 2/0 1/2 2/2 ./. 1|2 0/.",
    "1 200 y T C . . . GT 0/0 0/1 0/1 1/1 1/1 0/0 0|1 0/0",
)


def bcftools(*arguments):
    if not shutil.which("bcftools"):
        pytest.skip("bcftools is not installed")
    return subprocess.run(["bcftools", *arguments], check=True, capture_output=True).stdout


@pytest.mark.parametrize("command", [("view", "-Ob"), ("view", "-Ou"), ("view", "-Oz"), ("norm", "-m-")])
def test_what_bcftools_makes_of_a_file_gives_the_same_result(write, command):
    whole = write("whole.vcf", MULTIALLELIC)
    result = fit(write("other", bcftools(*command, whole)))
    assert all(
        result.tables[name].equals(fit(whole).tables[name]) for name in ("frequencies", "phases", "loci")
    )


@pytest.mark.parametrize("form", ["-Oz", "-Ob"])
def test_a_file_that_was_cut_between_two_blocks_is_refused(write, form):
    with pytest.raises(InputError, match="truncated"):
        fit(write("cut", bcftools("view", form, write("whole.vcf", MULTIALLELIC))[:-28]))


def test_records_of_one_position_stay_apart_if_a_sample_has_both_twice(write):
    result = fit(write("s.vcf", vcf("1 5 . A C . . . GT 1/1 0/0", "1 5 . A AT . . . GT 1/1 0/1")))
    assert result.tables["loci"]["locus"].to_list() == ["1:5", "1:5#2"]


def test_vcf_4_4_untyped_loci_and_several_ids(write):
    records = "1 1 a;b A C . . . GT |0|1 /0/0", "1 2 c A C . . . GT ./. .", "1 3 d G T . . . GT |1|0 0/0"
    path = write("s.vcf", "\ufeff" + vcf(*records, "", version="4.4"))
    assert frequencies(fit(path)) == pytest.approx({"A~G": 0.5, "A~T": 0.25, "C~G": 0.25})
    assert "untyped_loci" in codes(fit(path))
    assert frequencies(fit(path, loci="B")) == {"A": 0.75, "C": 0.25}


def test_chromosome_23_is_x_only_in_a_file_that_has_no_23(write):
    x = "X 150 x G T . . . GT 0/0 0/1"
    cattle = write("cattle.vcf", vcf("23 100 own A C . . . GT 0/1 0/0", x))
    assert fit(cattle, region="23").tables["loci"]["locus"].to_list() == ["own"]
    assert fit(write("human.vcf", vcf(x)), region="23").tables["loci"]["locus"].to_list() == ["x"]
    with pytest.raises(InputError, match="no loci in 'X'"):
        fit(write("sheep.vcf", vcf("23 1 a A C . . . GT 0/1", "27 1 b A C . . . GT 0/1")), region="X")


def test_haploviews_and_hapmaps_files(write):
    plain = frequencies(
        fit({"genotypes": write("s.ped", PED), "map": write("s.map", "1 x 0 10\n1 y 0 20\n")})
    )
    assert (
        frequencies(fit({"genotypes": write("s.ped", PED), "map": write("s.info", "x 10\ny 20\n")})) == plain
    )
    head = (
        "# a dump\nrs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode p q r\n"
    )
    about = "+ b36 c p a n QC+"
    for calls in ("AG GG AA", "CT TT NN"), ("R G A", "Y T N"):
        dump = f"{head}x A/G chr1 10 {about} {calls[0]}\ny C/T chr1 20 {about} {calls[1]}\n"
        assert frequencies(fit(write("s.hmp", dump))) == pytest.approx({"A~C": 0.5, "G~T": 0.5})
    with pytest.raises(InputError, match="row 4, column 'q'"):
        fit(write("s.hmp", dump.replace("Y T N", "Y A/C/T N")))


def test_a_negative_position_leaves_a_locus_out(tmp_path):
    to_bed(tmp_path / "s.bed", np.eye(2), {"sid": ["a", "b"], "bp_position": [-5, 6]})
    files = {"genotypes": tmp_path / "s.bed", "bim": tmp_path / "s.bim", "fam": tmp_path / "s.fam"}
    assert fit(files).tables["loci"]["locus"].to_list() == ["b"]
