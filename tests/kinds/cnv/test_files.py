"""Bins as people save them, and calls as other tools read them."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lateo
from lateo.errors import InputError
from lateo.formats.tracks.chromosomes import arrange
from lateo.kinds import get_kind
from tests.kinds.cnv.genomes import track

BINS = pl.concat([track("chr2", (0.585, 30), (0, 200)), track("chr10", (0, 100), (-1, 20), (0, 100))])
CALLS = [("chr2", 0, 30_000, "gain", 3), ("chr10", 100_000, 120_000, "loss", 1)]


def called(bins, **options):
    return (
        lateo.fit("cnv", bins, **options)
        .tables["calls"]
        .select("chromosome", "start", "end", "type", "copy_number")
        .rows()
    )


def exported(name, results, folder):
    get_kind("cnv").export(name, results, folder / name)
    return [line.split("\t") for line in (folder / name).read_text().splitlines()]


def test_row_order_spellings_repeats_and_gaps_change_nothing():
    tidy = pl.concat([BINS, BINS[50:60].with_columns(pl.col("log2") / 2)])
    gaps = BINS[70:75].with_columns(log2=pl.lit(None, pl.Float64))
    messy = pl.concat([tidy, gaps]).sample(fraction=1, shuffle=True, seed=1)
    respelt = (
        pl.when(pl.int_range(pl.len()) < 50).then("chromosome").otherwise(pl.col("chromosome").str.slice(3))
    )
    result = lateo.fit("cnv", messy.with_columns(chromosome=respelt))
    assert_frame_equal(result.tables["calls"], lateo.fit("cnv", tidy).tables["calls"])
    states = result.tables["states"]
    assert states["copy_number"].null_count() == 5
    assert messy["log2"].gather(states["row"] - 1).equals(states["log2"])


def test_chromosomes_fall_into_genome_order():
    chromosomes, places = arrange(["chrM", "10", "Y", "chrUn_2", "chrx", "2", "Chr02", "MT", "chrUn_10"])
    assert chromosomes.names == ["2", "10", "chrx", "Y", "chrM", "chrUn_2", "chrUn_10"]
    assert places.tolist() == [4, 1, 3, 5, 2, 0, 0, 4, 6]
    from_floats = arrange(["22.0", "23.0"], coded=True)[0]
    assert (from_floats.names, from_floats.keys) == (["22", "23"], ["22", "X"])


def test_positions_count_from_one():
    probes = BINS.select("chromosome", "log2", position=pl.col("start") + 1)
    assert called(probes) == [("chr2", 0, 29_001, "gain", 3), ("chr10", 100_000, 119_001, "loss", 1)]


def test_a_cnr_file_is_read_by_its_ratios_and_named_after_itself(tmp_path):
    cnr = BINS.select("chromosome", "start", "end", gene=pl.lit("-"), depth=55.0, log2="log2", weight=0.9)
    cnr.write_csv(tmp_path / "T1.cnr", separator="\t")
    assert called(tmp_path / "T1.cnr") == CALLS
    assert lateo.fit("cnv", tmp_path / "T1.cnr").tables["calls"]["sample"][0] == "T1"


def test_unplaced_probes_are_counted():
    unplaced = pl.DataFrame(
        {"chromosome": ["NA", "chr2"], "start": [5, None], "end": [9, None], "log2": [1.0, 1.0]}
    )
    (warning,) = lateo.fit("cnv", pl.concat([BINS, unplaced])).warnings
    assert warning.code == "unplaced_bins"
    assert warning.message.startswith("2 rows")


def test_a_column_gives_each_samples_sex_and_the_option_fills_its_gaps():
    bins = pl.concat([track("1", (0, 300)), track("X", (-1, 100))])
    table = pl.concat(bins.with_columns(sample=pl.lit(sex), sex=pl.lit(sex)) for sex in ("M", "Female", "NA"))
    for sex, losses in (None, ["Female"]), ("female", ["Female", "NA"]), ("male", ["Female"]):
        calls = lateo.fit("cnv", table, sex=sex, reference_sex="female").tables["calls"]
        assert calls.select("sample", "copy_number").rows() == [(sample, 1) for sample in losses]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": 1.5}, "row 1, column 'start': A position is a whole number"),
        ({"start": -1}, "column 'start': The number cannot be negative"),
        ({"end": 10}, "row 2, column 'end': The bin ends before it starts"),
        ({"end": 1e12}, "may be at most 4,294,967,296"),
        ({"log2": -999}, "too large for a log2 ratio"),
        ({"log2": np.nan}, "has 0 bins with a value"),
        ({"weight": -1}, "column 'weight'"),
        ({"sex": pl.lit("1")}, "'1' is not female, male"),
        ({"sex": pl.Series(["F", "M"] * 225)}, "another sex elsewhere"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError) as refusal:
        lateo.fit("cnv", BINS.with_columns(**change))
    assert message in refusal.value.message


def test_options_that_do_not_apply_are_refused():
    for options in {"start": {"response": 2}}, {"start": {"means": [0]}}, {"method": "vb"}:
        with pytest.raises(InputError, match=next(iter(options))):
            lateo.fit("cnv", BINS, **options)


def test_bed_and_seg_use_their_own_coordinates(tmp_path):
    result = lateo.fit("cnv", BINS.with_columns(sample=pl.lit("=a b")))
    bed = exported("calls.bed", [result], tmp_path)
    assert [row[:4] for row in bed] == [
        ["chr2", "0", "30000", "'=a_b:gain:3"],
        ["chr10", "100000", "120000", "'=a_b:loss:1"],
    ]
    header, *seg = exported("calls.seg", [result], tmp_path)
    assert header == ["ID", "chrom", "loc.start", "loc.end", "num.mark", "seg.mean"]
    assert [row[2:5] for row in seg[:2]] == [["1", "30000", "30"], ["30001", "230000", "200"]]
    assert float(seg[3][5]) == pytest.approx(-1, abs=0.1)
    assert exported("calls.vcf", [result], tmp_path)[-3][-1] == "'=a b"


def bcftools(path, *arguments):
    if not shutil.which("bcftools"):
        pytest.skip("bcftools is not installed")
    done = subprocess.run(["bcftools", *arguments, path], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout.splitlines()


def test_bcftools_reads_a_batchs_vcf_and_an_empty_one(tmp_path):
    altered = replace(lateo.fit("cnv", BINS), label="tumour\t1")
    normal = replace(lateo.fit("cnv", track("2", (0, 200))), label="normal")
    exported("calls.vcf", [altered, normal], tmp_path)
    assert bcftools(tmp_path / "calls.vcf", "query", "-l") == ["tumour 1", "normal"]
    records = bcftools(tmp_path / "calls.vcf", "query", "-f", "%CHROM %POS %END %ALT %SVLEN[ %CN]\n")
    assert records == ["chr2 1 30000 <DUP> 30000 3 .", "chr10 100000 120000 <DEL> -20000 1 ."]
    exported("calls.vcf", [normal], tmp_path)
    assert bcftools(tmp_path / "calls.vcf", "view", "-H") == []
    assert exported("calls.bed", [normal], tmp_path) == []
    with pytest.raises(InputError, match="same name"):
        exported("calls.seg", [normal, normal], tmp_path)


@pytest.mark.parametrize("altered", [True, False])
def test_a_job_and_its_exports_through_the_service(service, tmp_path, altered):
    (BINS if altered else BINS[30:230]).write_csv(path := tmp_path / "S1.csv")
    job, local = service.run("cnv", {"bins": path}), lateo.fit("cnv", path)
    assert service.table(job, "calls").height == 2 * altered
    for name in get_kind("cnv").exports:
        exported(name, [local], tmp_path)
        assert service.export(job, name) == (tmp_path / name).read_bytes()
    assert "Baum–Welch" in local.methods
