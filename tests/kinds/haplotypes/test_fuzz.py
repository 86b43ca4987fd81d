"""Damaged files of every format, with odd options, give a sound result or a named input error."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lateo
from lateo.errors import InputError
from lateo.formats.genotypes.records import Record
from lateo.formats.source import Source
from tests.kinds.haplotypes.test_files import PED, VCF, vcf
from tests.kinds.haplotypes.twin import fit

FAM = "".join(f"{' '.join(line.split()[:6])}\n" for line in PED.splitlines())
FORMATS = {
    "two columns": {
        "genotypes": "id,g,w,x_1,x_2,y_1,y_2\na,p,1,01:01,02:01/02:02,7,8\nb,q,6,01:01,01:01,7,7\n"
        "c,p,2,03:01:01,,8,9\nd,q,1,02:01,01:01,,\n"
    },
    "one column": {
        "genotypes": "id,x,y,z\na,A/G,CT,A A\nb,A/A,CC,A C\nc,G/G,--,C C\nd,A,C,A\n",
        "samples": "id,group,w\na,p,1\nb,p,7\nc,q,2\nd,q,1\n",
    },
    "dosage": {"genotypes": "id,x,y,z\na,0,1,2\nb,1,1,NA\nc,2,0,0\nd,0,0,1\ne,0,0,0\nf,0,0,0\ng,0,0,0\n"},
    "GL strings": {
        "genotypes": "id,gl\na,A*01:01+A*02:01|A*03:01+A*24:02^B*07:02+B*08:01\n"
        "b,A*01:01/A*01:02+A*02:01^B*07:02\nc,B*08:01+B*08:01\n"
    },
    "raw": {
        "genotypes": "FID IID PAT MAT SEX PHENOTYPE x_A y_C(/T)\nf 1 0 0 1 2 2 2\nf 2 0 0 2 1 0 NA\n"
        "f 3 1 2 1 1 1 1\ng 4 0 0 2 2 1 0\n"
    },
    "PED": {"genotypes": PED, "map": "X x 0 10\nX y 0 20\n"},
    "BED": {"genotypes": "\x6c\x1b\x01\x2c\x78", "bim": "23 x 0 1 A G\n23 y 0 2 C T\n", "fam": FAM},
    "VCF": {"genotypes": VCF},
    "phased and split VCF": {
        "genotypes": vcf(
            "X 1 x A C . . . GT:PS 0|1:7 1 0/0 0|1:7",
            "X 1 . A G . . . GT 0/0 0 1/1 1|0",
            "X 5 y T C . . . GT:PS 1|0:7 0 0/1 1/1",
        ),
        "samples": "id,sex,father,mother\ns0,F,,\ns1,M,,\ns2,F,s1,s0\ns3,F,,\n",
    },
    "likelihoods": {
        "genotypes": vcf("1 1 x A C . . . PL 0,9,99 9,0,9 .", "X 2 y A C,G . . . GT:GL 0/1:0 .:0,-1,-2 .")
    },
    "HapMap": {"genotypes": "rs# alleles chrom pos a b c\nx A/G chr1 5 AG AA NN\ny C/T chr1 9 CT Y C\n"},
    "HLA": {
        "genotypes": "id,DRB1_1,DRB1_2,DRB345_1,DRB345_2\na,01:01,03:AB,DRB3*01:01,\n"
        "b,03:01,03,NNNN,DRB3*01:01:01G\n",
        "codes": "AB\t01/02\nDRB3*;01:01:01/01:16;01:01:01G\n",
    },
}
PIECES = [
    *'\t\n\r ,;"/|+^~*:.-_#?\0\xff0129ANXY',
    *["", "", "NA", "-9", "1e9", "1e-9", "0.5", "nan", "inf", "9" * 25, "./.", "1/2", "A/A", "x", "y_1"],
    *["MT", "23", "GT", "<DEL>", "02:AB", "01:01G", "A*", "id", "FID", "=1", "\xc3\xa9", "\xd9\xa3"],
]
OPTIONS = [
    *[{"layout": layout} for layout in ("two_columns", "one_column", "dosage")],
    *[{"missing": codes} for codes in ([], ["0"], ["A"], ["1", "2"])],
    *[{"loci": loci} for loci in (["x"], ["y", "x"], ["id"])],
    *[{"group_column": name} for name in ("g", "sex", "x")],
    *[{"weight_column": name} for name in ("w", "phenotype")],
    *[{"fields": 1}, {"region": "X:1-15"}, {"id_column": "x"}, {"relatives": "count"}, {"method": "mcem"}],
    *[{"inheritance": "x_linked"}, {"blank_allele": "homozygous"}, {"sex_column": "g"}],
    *[{"bootstraps": 3}, {"uncertainty": "none"}, {"max_iterations": 1}, {"min_posterior": 1}],
]


def damaged(text, rng):
    """With a word, a mark or a line replaced, added to, moved or lost."""
    parts = text.splitlines(keepends=True) if rng.random() < 0.2 else re.findall(r"\w+|\W", text)
    if parts:
        place, piece = rng.randrange(len(parts)), rng.choice([rng.choice(PIECES), rng.choice(parts)])
        parts[place] = rng.choice([piece, piece, parts[place] + piece, ""])
    return "".join(parts)


def request(name, seed, folder):
    rng, texts = random.Random(seed), dict(FORMATS[name])
    for key in rng.choices(list(texts), k=rng.choice([0, 1, 1, 2, 4])):
        texts[key] = damaged(texts[key], rng)
    for key, text in texts.items():
        (folder / key).write_bytes(text.encode("latin-1"))
    options = {"restarts": 2, "permutations": 2}
    for option in rng.sample(OPTIONS, rng.randrange(3)):
        options |= option
    return {key: folder / key for key in texts}, options


def is_counted(name, seed, folder):
    files, options = request(name, seed, folder)
    options = {
        key: value for key, value in options.items() if key not in ("permutations", "method", "min_posterior")
    }
    try:
        result = lateo.fit(
            "alleles",
            {"counts": files.pop("genotypes"), **files},
            inbreeding=[0, 0, 0.1, "estimate"][seed % 4],
            **options,
        )
    except InputError as error:
        assert error.pointer
        return False
    assert result.tables["frequencies"]["frequency"].sum() == pytest.approx(result.tables["fits"].height)
    assert result.headline and result.methods
    return True


def is_fitted(name, seed, folder):
    files, options = request(name, seed, folder)
    try:
        result = fit(files, **options)
    except InputError as error:
        assert error.pointer
        return False
    assert result.fit.log_likelihood < 1e-3
    assert result.tables["frequencies"]["frequency"].sum() == pytest.approx(result.tables["fits"].height)
    loci = result.tables["loci"].height
    assert all(name.count("~") == loci - 1 for name in result.tables["frequencies"]["haplotype"])
    assert result.headline
    result.export("phased.vcf", folder / "phased.vcf")
    records = [line for line in (folder / "phased.vcf").read_bytes().splitlines() if line[:2] != b"##"]
    assert [line.count(b"\t") for line in records] == [8 + result.tables["phases"]["id"].n_unique()] * (
        1 + loci
    )
    return True


@given(st.integers(1, 3), st.integers(1, 4), st.data())
def test_a_records_cells_are_those_that_splitting_it_gives(keys, samples, data):
    values = st.sampled_from(["0/0", "0/1", "0|1", "1", ".", "", "10/1", "\0", "0,12,255,13,255,255"])
    cells = data.draw(st.lists(st.lists(values, min_size=1, max_size=keys + 1), min_size=1, max_size=4))
    wanted = data.draw(st.lists(st.integers(0, keys - 1), min_size=1, unique=True))
    text, names = "\t".join(map(":".join, cells)).encode(), tuple("ABC"[:keys])
    record = Record(Source("genotypes", []), list("abcd"[:samples]), 1, "x", "1", 1, ["A"], ".", names, text)
    if len(cells) != samples or max(map(len, cells)) > keys:
        with pytest.raises(InputError):
            record.cells(*(names[at] for at in wanted))
    else:
        distinct, by_sample = record.cells(*(names[at] for at in wanted))
        expected = [":".join([*cell, ".", "."][at] for at in wanted) for cell in cells]
        assert [distinct[each] for each in by_sample] == expected


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_is_fitted_or_refused(name, tmp_path):
    outcomes = {outcome(name, seed, tmp_path) for seed in range(20) for outcome in (is_fitted, is_counted)}
    assert outcomes == {True, False}
