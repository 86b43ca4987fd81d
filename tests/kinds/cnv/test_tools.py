"""Other tools' files, as those write them, and the files that go beside the bins."""

import gzip
import re

import numpy as np
import polars as pl
import pytest

import lateo
from lateo.errors import InputError
from lateo.kinds import get_kind
from tests.kinds.cnv.test_files import bcftools, exported
from tests.kinds.cnv.tumours import PLACES, estimate, right, tumour
from tests.notices import codes

WIDTH = 10_000
COPIES = np.repeat([2, 2, 1, 2, 2, 3, 2], [100, 30, 40, 30, 20, 30, 50])
LOG2 = np.log2(COPIES / 2) + np.random.default_rng(0).normal(0, 0.06, 300)
BINS = [
    {"c": f"chr{index // 100 + 1}", "s": (start := index % 100 * WIDTH), "s1": start + 1, "e": start + WIDTH}
    | {"e1": start + WIDTH + 1, "i": index, "log2": f"{log2:.4f}", "n": round(900 * 2**log2)}
    | {"ratio": 2**log2}
    for index, log2 in enumerate(LOG2)
]
CALLS = [("chr2", 300_000, 700_000, 1), ("chr3", 200_000, 500_000, 3)]
SAM_HEADER = (
    "@HD\tVN:1.6\n" + "".join(f"@SQ\tSN:c{each}\tLN:9\n" for each in range(300)) + "@RG\tID:G\tSM:T9\n"
)


def lines(head, row, bins=BINS):
    """Bars stand for tabs."""
    return (head + "".join(row.format(**each) + "\n" for each in bins)).replace("|", "\t")


def wig(declaration, row):
    blocks = (lines(declaration.format(c=BINS[at]["c"]), row, BINS[at : at + 100]) for at in (0, 100, 200))
    return "track type=wiggle_0\n" + "".join(blocks)


FILES = {
    "T9.wig": wig("fixedStep chrom={c} start=1 step=10000 span=10000\n", "{n}"),
    "T9.variable": wig("variableStep chrom={c} span=10000\n", "{s1} {log2}"),
    "T9.bedgraph": lines('browser hide all\ntrack type=bedGraph name="a, b"\n', "{c} {s} {e} {log2}"),
    "T9.bed.gz": lines("", "{c}|{s}|{e}|{n}"),
    "T9.contigs": lines("# Windows of 10 kb\n", "{c}|{s}|{e}|{n}") + lines("", "chrUn_{i}|0|{n}|{n}"),
    "T9.hashed": lines("#chrom|start|end|depth\n", "{c}|{s}|{e}|{n}"),
    "T9.named": lines("", "{c}|{s}|{e}|{i}|{n}"),
    "counts.tsv": lines(SAM_HEADER + "CONTIG|START|END|COUNT\n", "{c}|{s1}|{e}|{n}"),
    "denoisedCR.tsv": lines(SAM_HEADER + "CONTIG|START|END|LOG2_COPY_RATIO\n", "{c}|{s1}|{e}|{log2}"),
    "T9.hmmcopy": lines("chr|start|end|reads|gc|map|cor.gc|copy\n", "{c}|{s1}|{e1}|7|0.4|0.9|1|{log2}"),
    "T9.correctedDepth": lines("chr|start|end|log2_TNratio_corrected\n", "{c}|{s1}|{e}|{log2}"),
    "cna.seg": lines(
        "chr|start|end|T9.copy.number|T9.logR|T9.logR_Copy_Number\n", "{c}|{s1}|{e}|2|{log2}|2.1"
    ),
    "qdnaseq.tsv": lines("feature|chromosome|start|end|T9\n", "{c}:{s1}-{e}|{c}|{s1}|{e}|{log2}"),
    "qdnaseq.igv": lines(
        "#type=COPY_NUMBER\n#track coords=1\nchromosome|start|end|feature|T9\n",
        "{c}|{s1}|{e}|{c}:{s1}|{log2}",
    ),
    "T9.bed": lines('track name="T9"\n', "{c}|{s}|{e}|{c}:{s1}|{log2}|+"),
    "T9.csv": lines("seqnames,start,end,width,strand,score\n", "{c},{s1},{e},10000,*,{log2}"),
    "T9.picard": lines(
        "chrom|start|end|length|mean_coverage|normalized_coverage\n", "{c}|{s1}|{e}|10000|{n}|{n}e-3"
    ),
    "T9.intervals": lines("Target|total_coverage|average_coverage\n", "{c}:{s1}-{e}|{n}0000|{n}"),
    "T9.cnr": lines("chromosome|start|end|gene|log2|depth\n", "{c}|{s}|{e}|-|{log2}|{ratio}"),
    "T9.txt": lines("chrom;start;end;ratio\n", "{c};{s1};{e};{n}e-3"),
}
FILES["counts.csv"] = FILES["counts.tsv"].replace("\t", ";")
PROBES = {
    "penncnv.txt": lines(
        "Name|Chr|Position|T9.GType|T9.Log R Ratio|T9.B Allele Freq\n", "m{i}|{c}|{s1}|AA|{log2}|0"
    ),
    "report.csv": lines(
        "[Header]\nGSGT Version,2.0.4\nNum SNPs,300\n[Data]\nSNP Name,Sample ID,Chr,Position,Log R Ratio\n",
        "m{i},T9,{c},{s1},{log2}",
    ),
    "ascat.txt": lines("|chrs|pos|T9\n", "SNP{i}|{c}|{s1}|{log2}"),
    "ascat_without_corner.txt": lines("chrs|pos|T9\n", "SNP{i}|{c}|{s1}|{log2}"),
}


def saved(folder, name, text):
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder / name


@pytest.mark.parametrize("name", FILES | PROBES)
def test_every_tools_file_gives_the_same_calls_at_the_same_bases(name, tmp_path):
    result = lateo.fit("cnv", saved(tmp_path, name, (FILES | PROBES)[name]))
    short = WIDTH - 1 if name in PROBES else 0
    expected = [("T9", chromosome, start, end - short, copies) for chromosome, start, end, copies in CALLS]
    assert result.tables["calls"].select("sample", *PLACES, "copy_number").rows() == expected


def test_qdnaseqs_mark_for_no_reads_is_a_total_loss():
    bins = pl.DataFrame(BINS).select(chromosome="c", start="s", end="e", S=np.where(COPIES == 1, -1022, LOG2))
    assert lateo.fit("cnv", bins).tables["calls"]["copy_number"].to_list() == [0, 3]


def test_a_column_for_each_sample():
    table = pl.DataFrame(BINS).select(
        chromosome="c", start="s", end="e", A=LOG2, B=LOG2 - np.log2(COPIES / 2)
    )
    result = lateo.fit("cnv", table)
    assert result.tables["fits"]["sample"].to_list() == ["A", "B"]
    assert result.tables["calls"].select("sample", *PLACES, "copy_number").rows() == [
        ("A", *each) for each in CALLS
    ]
    assert codes(result) == {"columns_as_samples"}
    assert lateo.fit("cnv", table, value_column="B").tables["calls"].is_empty()


UNEVEN = [each | {"s": each["s"] ** 2 // WIDTH, "e": each["e"] ** 2 // WIDTH} for each in BINS]
COVERAGE = [each | {"log2": np.log2(each["n"])} for each in BINS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            lines("chromosome|start|end|gene|log2|probes\n", "{c}|{s}|{e}|-|{log2}|40"),
            "the rows are segments",
        ),
        (
            lines("ID|chrom|loc.start|loc.end|num.mark|seg.mean\n", "a|{c}|{s}|{e}|9|{log2}"),
            "the rows are segments",
        ),
        (lines("", "{c}|{s}|{e}|{log2}", UNEVEN), "as segments do"),
        (
            lines("chromosome|start|end|gene|depth|log2\n", "{c}|{s}|{e}|-|{n}|{log2}", COVERAGE),
            "coverage of targets",
        ),
        (lines("", "{c}|{s}|{e}|{i}|{n}|{n}"), "Any of 'column 5', 'column 6' could hold"),
        (FILES["counts.tsv"] + "chr1\t5\t9\tmany\n", "row 604, column 'COUNT': 'many' is not a number"),
        (FILES["T9.wig"] + "many\n", "row 305, column 'value': 'many' is not a number"),
        (FILES["T9.wig"] + "fixedStep chrom=4\n3\n", "row 305: A declaration needs"),
        (FILES["T9.variable"] + "3\n", "row 305: Expected a position and a value"),
        (
            lines("chr|start|end|size|share\n", "{c}|{s}|{e}|{n}|{n}e-3"),
            "differ too much to be samples' depths",
        ),
        (FILES["T9.intervals"] + "chr1:9-5\t1\t1\n", "row 302, column 'Target': Write a bin's place as in"),
    ],
    ids=range(11),
)
def test_what_is_not_bins_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        lateo.fit("cnv", saved(tmp_path, "file", text))


def test_bins_without_reads_are_losses_only_if_they_are_known_to_be_sequence():
    bins = pl.DataFrame(BINS).select(
        chromosome="c", start="s", end="e", depth="n", gc=0.4 + pl.col("i") % 7 / 100
    )
    index = pl.int_range(pl.len())
    bins = bins.with_columns(
        depth=pl.when(index.is_between(10, 19) | index.is_between(50, 59)).then(0).otherwise("depth"),
        gc=pl.when(index.is_between(10, 19)).then(-1).otherwise("gc"),
    )
    known, unknown = lateo.fit("cnv", bins), lateo.fit("cnv", bins.drop("gc"))
    assert known.tables["calls"].select(*PLACES, "copy_number").rows() == [
        ("chr1", 500_000, 600_000, 0),
        *CALLS,
    ]
    assert unknown.tables["calls"].select(*PLACES, "copy_number").rows() == CALLS
    assert codes(unknown) == {"uncorrected_depths", "unmappable_bins"}


def test_tracks_of_finer_bins_correct_for_gc_and_mappability():
    truth, rng = tumour(1, 0.3, width=1_000_000), np.random.default_rng(0)
    mappability = rng.uniform(0.6, 1, truth.height)
    halves = [
        truth.select(
            "chromosome",
            start=pl.col("start") + at,
            end=pl.col("start") + at + 500_000,
            value=100 * pl.col("gc") + shift,
        )
        for at, shift in ((0, 3), (500_000, -3))
    ]
    inputs = {
        "bins": truth.select(*PLACES, depth=pl.col("depth") * mappability),
        "gc": pl.concat(halves).with_columns(chromosome="chr" + pl.col("chromosome").cast(str)),
        "mappability": truth.select(*PLACES, map=mappability),
    }
    result = lateo.fit("cnv", inputs)
    assert estimate(result, "purity")["estimate"] == pytest.approx(0.3, abs=0.025)
    assert right(result.tables["states"], truth) > 0.97
    assert "corrected for GC content and mappability" in result.methods
    with pytest.raises(InputError, match="matches only"):
        lateo.fit("cnv", inputs | {"gc": halves[0].filter(chromosome=1)})


@pytest.mark.parametrize("sexes", ["M", "F", "MFF"])
def test_a_matched_normal_or_a_panel_of_either_sex_removes_each_targets_bias(sexes):
    rng, chromosome = np.random.default_rng(0), np.repeat(["1", "2", "X", "Y"], [600, 400, 300, 60])
    places = pl.DataFrame({"chromosome": chromosome, "start": np.arange(1360) * 5000})
    places = places.with_columns(end=pl.col("start") + rng.integers(80, 900, 1360))
    capture, male = rng.lognormal(6, 0.6, 1360), np.repeat([2, 2, 1, 1], [600, 400, 300, 60])
    normal = {"M": male, "F": np.repeat([2, 0], [1300, 60])}
    copies = male.copy()
    copies[100:140], copies[1100:1130] = 1, 2
    reference = places.with_columns(
        pl.Series(f"N{index}", rng.poisson(capture * normal[sex] * (index + 1)))
        for index, sex in enumerate(sexes)
    )
    bins = places.with_columns(depth=rng.poisson(capture * copies))
    result = lateo.fit("cnv", {"bins": bins, "reference": reference.reverse()})
    assert result.tables["calls"].select("chromosome", "copy_number", "bins").rows() == [
        ("1", 1, 40),
        ("X", 2, 30),
    ]
    with pytest.raises(InputError, match="coverage of targets"):
        lateo.fit("cnv", bins)


def vcf(truth, samples=("NORMAL", "TUMOR"), format="GT:AD"):
    """Six variants a bin, of which two are homozygous, and a somatic one and an indel in every tenth."""
    rng = np.random.default_rng(0)
    records = ["##fileformat=VCFv4.2", "|".join(["#CHROM|POS|ID|REF|ALT|QUAL|FILTER|INFO|FORMAT", *samples])]
    for index, (chromosome, start, share) in enumerate(truth.select("chromosome", "start", "share").rows()):
        sites = [("G", ".", 0.5, each) for each in (share, 1 - share) * 2] + [("G", ".", 1, 1)] * 2
        sites += [("G", "SOMATIC;A=1", 0, 0.1), ("GT", ".", 0.5, 0.1)] * (index % 10 == 0)
        for offset, (alt, info, *shares) in enumerate(sites):
            depths = rng.poisson(40, 2)
            other = rng.binomial(depths, shares)
            cells = [
                f"0/1:{all - own}{',' if format == 'GT:AD' else ':'}{own}"
                for all, own in zip(depths, other, strict=True)
            ]
            fixed = f"chr{chromosome}|{start + 100 * offset + 1}|.|A|{alt}|50|PASS|{info}|{format}"
            records.append("|".join([fixed, *cells[-len(samples) :]]))
    return "\n".join(records).replace("|", "\t") + "\n"


TUMOUR = tumour(7, 0.45, doubled=True, width=2_000_000, scale=0.07)


@pytest.mark.parametrize(
    ("samples", "format", "options"),
    [
        (("NORMAL", "TUMOR"), "GT:AD", {}),
        (("T",), "GT:RD:AD", {}),
        (("a", "b"), "GT:RO:AO", {"variants_sample": "b", "variants_normal": "a"}),
    ],
)
def test_a_vcfs_allele_depths_give_each_alleles_copies(samples, format, options, tmp_path):
    inputs = {
        "bins": TUMOUR.select(*PLACES, "log2"),
        "variants": saved(tmp_path, "v.vcf.gz", vcf(TUMOUR, samples, format)),
    }
    result = lateo.fit("cnv", inputs, **options)
    assert estimate(result, "purity")["estimate"] == pytest.approx(0.45, abs=0.025)
    assert result.tables["states"]["minor_copy_number"].null_count() == 0
    assert right(result.tables["states"], TUMOUR) > 0.98
    if options:
        with pytest.raises(InputError, match="set `variants_sample`"):
            lateo.fit("cnv", inputs)


@pytest.mark.parametrize(("name", "spelling"), [("AF", "{:.3f}"), ("FREQ", "{:.1%}")])
def test_a_vcf_whose_depths_contradict_its_fractions_is_refused(name, spelling, tmp_path):
    def fitted(extra_reads):
        def with_fraction(depths):
            fraction = int(depths[2]) / (int(depths[1]) + int(depths[2]) + extra_reads)
            return f"{depths[0]}:{spelling.format(fraction)}"

        text = re.sub(r"(\d+),(\d+)", with_fraction, vcf(TUMOUR, ["T"]).replace("GT:AD", f"GT:AD:{name}"))
        return lateo.fit(
            "cnv", {"bins": TUMOUR.select(*PLACES, "log2"), "variants": saved(tmp_path, "v", text)}
        )

    assert estimate(fitted(1), "purity")["estimate"] == pytest.approx(0.45, abs=0.025)
    with pytest.raises(
        InputError, match=r"row 3, column 'T': The allele depths give a fraction of 0\.\d\d, but"
    ):
        fitted(40)


def test_mutects_rejected_snps_and_titans_counts_give_each_alleles_copies(tmp_path):
    rejected = vcf(TUMOUR, ["T"]).replace("PASS\t.", "REJECT\tDB")
    reads = np.random.default_rng(0).binomial(200, TUMOUR["share"])
    counts = TUMOUR.select(
        chr="chromosome", position=pl.col("start") + 1, refCount=200 - reads, NrefCount=reads
    )
    for variants in saved(tmp_path, "v.vcf", rejected), counts:
        result = lateo.fit("cnv", {"bins": TUMOUR.select(*PLACES, "log2"), "variants": variants})
        assert result.tables["states"]["minor_copy_number"].null_count() == 0
        assert right(result.tables["states"], TUMOUR) > 0.95


def test_ascats_three_tables():
    truth, rng = tumour(8, 0.5, width=1_000_000), np.random.default_rng(0)
    homozygous = pl.Series(rng.integers(0, 2, truth.height))
    columns = {
        "bins": pl.col("log2"),
        "variants": pl.col("baf").fill_null(homozygous),
        "normal_variants": pl.when(pl.col("baf").is_null()).then(homozygous).otherwise(0.5),
    }
    inputs = {
        key: truth.select(chrs="chromosome", pos=pl.col("start") + 1, S1=each)
        for key, each in columns.items()
    }
    states = lateo.fit("cnv", inputs).tables["states"]
    assert states["minor_allele_fraction"].count() == truth["baf"].count()
    assert right(states, truth) > 0.98


def test_a_tumour_its_variants_and_its_exports_through_the_service(service, tmp_path):
    truth = tumour(11, 0.7, width=2_000_000, scale=0.05, subclonal=0.2, cell_fraction=0.4)
    truth.select(*PLACES, "depth").write_csv(bins := tmp_path / "T.bed", separator="\t", include_header=False)
    truth.select(*PLACES, "gc").write_csv(gc := tmp_path / "gc.csv")
    inputs = {"bins": bins, "gc": gc, "variants": saved(tmp_path, "T.vcf", vcf(truth))}
    job, local = service.run("cnv", inputs), lateo.fit("cnv", inputs)
    assert service.table(job, "solutions")["purity"][0] == pytest.approx(0.7, abs=0.03)
    files = {name: exported(name, [local], tmp_path) for name in get_kind("cnv").exports}
    assert all(service.export(job, name) == (tmp_path / name).read_bytes() for name in files)

    calls = local.tables["calls"]
    assert {"T:loh:2:minor=0", "T:loss:1:minor=0"} <= {row[3] for row in files["calls.bed"]}
    assert any(":fraction=0." in row[3] for row in files["calls.bed"])
    assert files["copies.seg"][0][5:] == ["copy_number", "minor_copy_number", "cell_fraction", "seg.mean"]
    records = [each.split() for each in bcftools(tmp_path / "calls.vcf", "query", "-f", "%ALT[ %MCN %CF]\n")]
    assert [each[0] == "<CNV>" for each in records] == (calls["type"] == "loh").to_list()
    expected = calls.select("minor_copy_number", "cell_fraction").to_numpy()
    assert np.array([each[1:] for each in records], float) == pytest.approx(expected, abs=1e-3)
    assert {"alleles", "copies", "solutions"} <= {each.name for each in get_kind("cnv").figures(local)}
