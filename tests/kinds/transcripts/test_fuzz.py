"""Damaged files of every format give a sound result or a named input error."""

import io
import random
import re
import zipfile

import pysam
import pytest

from lateo.errors import InputError
from tests.kinds.transcripts.test_alignments import HEADER, line, pair
from tests.kinds.transcripts.test_annotation import GTF, MAPS
from tests.kinds.transcripts.test_folders import COMMON, TWO_CELLS
from tests.kinds.transcripts.test_input import KALLISTO, LENGTHS, MARKET, READS, SALMON, WEIGHTED, fit_texts
from tests.kinds.transcripts.twins import counts_of

PAIRS = HEADER + pair("p", "a", tags="AS:i:9") + pair("p", "b", tags="AS:i:7") + pair("q", "c", 150, True)
FORMATS = {
    "salmon": SALMON,
    "weights": {"classes": WEIGHTED + "C\t800\nA.1|G1|\t1000\nB.2\t500\n"},
    "kallisto": KALLISTO,
    "Matrix Market": KALLISTO | {"counts": MARKET, "samples": "liver\n"},
    "reads": READS,
    "GTF": SALMON | {"genes": GTF},
    "GFF3": SALMON | {"genes": MAPS["Ensembl's GFF3"]},
    "SAM": {"alignments": PAIRS + line("r", 73, "b")},
    "long reads": {"alignments": HEADER + line("p", 0, "b", 3, "690M") + line("p", 256, "a", 503, "5S690M")},
    "BAM": {"alignments": PAIRS},
    "salmon's folder": {
        "s/aux/eq_classes.txt": WEIGHTED,
        "s/quant.sf": LENGTHS,
        "s/libParams/flenDist.txt": "0 1 3\n",
    },
    "kallisto's folder": COMMON | {"matrix.tcc.mtx": TWO_CELLS, "matrix.cells": "a\nb\n"},
}
PIECES = [
    *'\t\n\r ,;"=|*%#@.-\0\xff07',
    *["", "", "-1", "e300", "e-300", "inf", "nan", "2147483647", "4294967296", "9" * 20, "\xc3\xa9", "%ff"],
]


def damaged(text, rng):
    """With a word, a mark or a line replaced, added to or lost; or cut short."""
    parts = text.splitlines(keepends=True) if rng.random() < 0.2 else re.findall(r"\w+|\W", text)
    if parts:
        place, piece = rng.randrange(len(parts)), rng.choice([rng.choice(PIECES), rng.choice(parts)])
        parts[place] = rng.choice([piece, piece, parts[place] + piece, ""])
    return "".join(parts[: rng.randrange(len(parts) + 1) if rng.random() < 0.1 else None])


def with_a_byte_changed(content, rng):
    at = rng.randrange(len(content))
    return content[:at] + bytes([rng.choice([0, 1, 127, 255, rng.randrange(256)])]) + content[at + 1 :]


def damaged_bam(folder, rng):
    """Within its compression, whose checksums would find anything else."""
    (folder / "whole.sam").write_text(PAIRS)
    # The program's line would hold this run's paths, and so move the damage.
    bam = folder / "whole.bam"
    pysam.view("--no-PG", "-b", "-o", str(bam), str(folder / "whole.sam"), catch_stdout=False)
    with pysam.BGZFile(bam, "rb") as whole, pysam.BGZFile(folder / "damaged.bam", "wb") as out:
        out.write(with_a_byte_changed(whole.read(), rng))
    return (folder / "damaged.bam").read_bytes()


def zipped(contents, rng):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, own in contents.items():
            archive.writestr(zipfile.ZipInfo(name), own, zipfile.ZIP_DEFLATED)
    return with_a_byte_changed(content.getvalue(), rng) if rng.random() < 0.5 else content.getvalue()


def is_fitted(name, seed, folder):
    rng, texts = random.Random(seed), dict(FORMATS[name])
    for key in rng.choices(["genes"] if "genes" in texts else list(texts), k=rng.choice([0, 1, 1, 2])):
        texts[key] = damaged(texts[key], rng)
    contents = {key: text.encode("latin-1") for key, text in texts.items()}
    if name == "BAM":
        contents = {"alignments": damaged_bam(folder, rng)}
    elif "folder" in name:
        contents = {"quantifications": zipped(contents, rng)}
    try:
        result = fit_texts(folder, contents, method=rng.choice(["em", "vb"]))
    except InputError as error:
        assert error.pointer.startswith("/input/")
        return False
    assert result.fit.stop_reason == "converged" and result.headline
    assert counts_of(result).sum() == pytest.approx(result.tables["fits"]["reads"].sum())
    return True


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_is_fitted_or_refused(name, tmp_path):
    assert {is_fitted(name, seed, tmp_path) for seed in range(14)} == {True, False}
