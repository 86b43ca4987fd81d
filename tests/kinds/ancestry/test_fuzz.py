"""Damaged files give a sound result or a named input error."""

import random

import numpy as np
import pysam
import pytest

import lateo
from lateo.errors import InputError
from tests.kinds.ancestry.cohorts import matrix_of, simulate
from tests.kinds.haplotypes.test_files import vcf
from tests.kinds.haplotypes.test_fuzz import damaged
from tests.kinds.transcripts.test_fuzz import with_a_byte_changed

TINY = simulate(7, 16, 2, 3, fst=0.1, missing=0.05)
CHROMOSOMES = [1] * 13 + [23, 24, 26]


def written(name, folder):
    files = TINY.as_bed(folder / "clean")
    texts = {key: path.read_text("latin-1") for key, path in files.items()}
    calls = np.array(["0/0", "0|1", "1/1", "./."])[TINY.genotypes]
    lines = [
        f"{CHROMOSOMES[at]} {at + 1} rs{at} A G . . . GT {' '.join(row)}" for at, row in enumerate(calls)
    ]
    if name == "BED":
        return texts | {"samples": "id,population\np0,a\np1,b\np2,a\np3,\n"}
    if name == "dosages":
        rows = (
            f"p{at},{','.join('012?'[each] for each in row)}\n" for at, row in enumerate(TINY.genotypes.T)
        )
        return {"genotypes": f"id,{','.join(f'rs{at}' for at in range(16))}\n{''.join(rows)}"}
    return {
        "genotypes": vcf(*lines).replace(
            "##contig", "##contig=<ID=23>\n##contig=<ID=24>\n##contig=<ID=26>\n##contig"
        )
    }


def is_fitted(name, seed, folder):
    rng, texts = random.Random(seed), written(name, folder)
    for key in rng.choices(list(texts), k=rng.choice([0, 1, 1, 2]) * (name != "BCF")):
        texts[key] = damaged(texts[key], rng)
    files = {key: folder / key for key in texts}
    for key, path in files.items():
        path.write_bytes(texts[key].encode("latin-1"))
    if name == "BCF":
        with (
            pysam.VariantFile(path) as text,
            pysam.VariantFile(folder / "bcf", "wb", header=text.header) as out,
        ):
            list(map(out.write, text))
        with pysam.BGZFile(folder / "bcf", "rb") as whole:
            path.write_bytes(with_a_byte_changed(whole.read(), rng))
    try:
        result = lateo.fit("ancestry", files, restarts=1, components=rng.choice([1, 2, 2, 3]))
    except InputError as error:
        assert error.pointer
        return False
    shares = matrix_of(result).sum(axis=1)
    assert result.headline and shares[~np.isnan(shares)] == pytest.approx(1)
    return True


@pytest.mark.parametrize("name", ["BED", "VCF", "BCF", "dosages"])
def test_a_damaged_file_is_fitted_or_refused(name, tmp_path):
    assert {is_fitted(name, seed, tmp_path) for seed in range(12)} == {True, False}
