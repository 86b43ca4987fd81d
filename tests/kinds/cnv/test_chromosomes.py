"""Sex chromosomes, contigs, and genomes that are not human."""

import polars as pl
import pytest

import lateo
from tests.kinds.cnv.genomes import track
from tests.kinds.cnv.tumours import PLACES, estimate, tumour
from tests.notices import codes


def flat(levels, bins=40):
    return pl.concat(
        track(str(name), (level, bins), seed=seed) for seed, (name, level) in enumerate(levels.items())
    )


def autosomes(names):
    return dict.fromkeys(names, 0)


def called(result):
    return result.tables["calls"].select("chromosome", "type", "copy_number").rows()


@pytest.mark.parametrize("is_given", [True, False])
@pytest.mark.parametrize(
    ("sex", "reference_sex", "x", "y", "expected"),
    [
        ("male", "female", -1, 0, [("X", "gain", 2), ("Y", "loss", 0)]),
        ("male", "female", -1, -1, [("X", "gain", 2), ("Y", "loss", 0)]),
        ("male", "male", 0, 0, [("X", "gain", 2), ("Y", "loss", 0)]),
        ("female", "male", 1, -4, [("X", "gain", 4)]),
        ("female", "female", 0, -3, [("X", "gain", 4)]),
    ],
)
def test_x_and_y_are_called_against_the_sex_whether_given_or_inferred(
    is_given, sex, reference_sex, x, y, expected
):
    bins = pl.concat(
        [track("1", (0, 600)), track("X", (x, 100), (x + 1, 20), (x, 100)), track("Y", (y, 60), (y - 4, 15))]
    )
    result = lateo.fit("cnv", bins, **({"sex": sex, "reference_sex": reference_sex} if is_given else {}))
    assert called(result) == expected
    assert result.tables["samples"].select("sex", "sex_inferred").row(0) == (sex, not is_given)
    assert codes(result) == (set() if is_given else {"sex_inferred"})


@pytest.mark.parametrize(
    "levels",
    [
        autosomes(range(1, 23)) | {23: -1, 24: 0, 25: 0, 26: 2},
        autosomes([2, 7, 17]) | {23: -1},
        autosomes(f"NC_0000{number:02}.11" for number in range(1, 6))
        | {"NC_000023.11": -1, "NC_000024.10": -1},
        autosomes(range(1, 6)) | {"X": -0.45, "Y": 0.1, "XY": 0, "MT": -2, "0": -2.5},
        autosomes(f"chr{number}" for number in range(1, 6))
        | {"chrX": -1, "chrEBV": -4, "chr1_KI270706v1_random": -3, "chrUn_GL000220v1": 2, "HLA-A*01:01": -1},
        autosomes(["I", "II", "III", "IV", "V"]) | {"X": -1, "MtDNA": 5},
    ],
    ids=["PLINK", "panel", "RefSeq", "Illumina", "contigs", "worm"],
)
def test_a_normal_male_has_no_call(levels):
    result = lateo.fit("cnv", flat(levels))
    assert called(result) == []
    assert result.tables["samples"]["sex"][0] == "male"
    assert ("unplaced_contigs" in codes(result)) == bool(levels.keys() & {"0", "chrEBV"})


def test_a_hen_has_one_z_and_one_w():
    result = lateo.fit("cnv", flat(autosomes(range(1, 29)) | {"Z": -1, "W": -1}))
    assert (called(result), result.tables["samples"]["sex"][0]) == ([], "female")


@pytest.mark.parametrize(
    ("names", "lost"),
    [
        (["chrI", "chrV", "chrIX", "chrX"], "chrX"),
        (range(1, 26), 25),
        (range(1, 30), 23),
        (["NW_1.1", "NW_2.1", "NW_3.1"], "NW_2.1"),
    ],
    ids=["yeast", "zebrafish", "cattle", "draft"],
)
def test_other_genomes_keep_their_autosomes(names, lost):
    result = lateo.fit("cnv", flat(autosomes(names) | {lost: -1}))
    assert (called(result), codes(result)) == ([(str(lost), "loss", 1)], set())


def test_a_short_chromosome_23_is_an_autosome():
    medaka = [flat(autosomes(range(1, 23))), track("23", (0, 20), (0.585, 10)), track("24", (0, 30))]
    result = lateo.fit("cnv", pl.concat(medaka))
    assert (called(result), codes(result)) == ([("23", "gain", 3)], set())


@pytest.mark.parametrize(("ploidy", "levels"), [(1, {2: 1, 0: -6}), (4, {3: -0.415, 6: 0.585})])
def test_normal_ploidy_sets_the_copies_of_a_ratio(ploidy, levels):
    bins = pl.concat(track(f"c{copies}", (0, 200), (level, 30), (0, 50)) for copies, level in levels.items())
    found = lateo.fit("cnv", bins, normal_ploidy=ploidy).tables["calls"]
    assert found["copy_number"].to_list() == sorted(levels)


@pytest.mark.parametrize("shared", [0, -1])
def test_a_males_pseudoautosomal_regions_are_no_change(shared):
    def wide(bins):
        return bins.with_columns(pl.col("start", "end") * 100)

    x, y = (
        track("X", (shared, 28), (-1, 1529), (shared, 3)),
        track("Y", (-5 if shared == 0 else -1, 28), (-1, 500)),
    )
    result = lateo.fit("cnv", wide(pl.concat([track("1", (0, 2000)), x, y])))
    assert called(result) == []
    copies = result.tables["segments"].filter(chromosome="X")["copy_number"]
    assert copies.to_list() == ([2, 1, 2] if shared == 0 else [1])


@pytest.mark.parametrize(
    ("name", "first", "second", "length"),
    [
        ("NC_000023.11", 2_781_479, 155_701_382, 156_040_895),
        ("NC_000023.10", 2_699_520, 154_931_043, 155_270_560),
        ("NC_060947.1", 2_394_410, 153_925_834, 154_259_566),
    ],
    ids=["GRCh38", "GRCh37", "T2T-CHM13"],
)
def test_each_assembly_has_its_own_pseudoautosomal_regions(name, first, second, length):
    before, inside, after = (
        round(each / 10_000) for each in (first, second - first, length - second - 10_000)
    )
    x = track(name, (0, before), (-1, inside), (0, after))
    bins = pl.concat([track("1", (0, 16_000)), x]).with_columns(pl.col("start", "end") * 10)
    result = lateo.fit("cnv", bins, uncertainty="none")
    assert called(result) == []
    assert result.tables["segments"].filter(chromosome=name)["copy_number"].to_list() == [2, 1, 2]


def test_a_doubled_male_tumour_has_two_of_x():
    truth = tumour(3, 0.7, doubled=True, altered=0.4)
    base = truth.filter(copy_number=4)["log2"].mean()
    # Of 3.4 copies in the mean cell, X has half, and 2.4 with one more.
    x = track("X", (base - 1, 400), (base - 0.5025, 200)).with_columns(pl.col("start", "end") * 250)
    bins = pl.concat([truth.select(*PLACES, "log2", "baf"), x], how="diagonal_relaxed")
    result = lateo.fit("cnv", bins)
    assert estimate(result, "purity")["estimate"] == pytest.approx(0.7, abs=0.02)
    assert result.tables["segments"].filter(chromosome="X")["copy_number"].to_list() == [2, 3]
