import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import lateo
from lateo.client import Client
from lateo.errors import InputError
from tests.kinds.transcripts.test_input import BANNER, BEST, KALLISTO, LENGTHS, MARKET, SALMON
from tests.kinds.transcripts.twins import Dense, counts_of, random_problem, salmon_text
from tests.notices import codes

SIZES = np.arange(1001)
FRAGMENTS = stats.norm.pdf(SIZES, 180, 40)


def write(folder, files):
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder


def quant(lengths, effective):
    rows = (
        f"t{each}\t{one}\t{other}\t0\t0\n"
        for each, (one, other) in enumerate(zip(lengths, effective, strict=True))
    )
    return "Name\tLength\tEffectiveLength\tTPM\tNumReads\n" + "".join(rows)


def salmon_folder(folder, seed):
    """Returns the best counts, by textbook EM, and the effective lengths."""
    problem, effective = random_problem(seed, 8, 30), np.random.default_rng(seed).uniform(500, 2000, 8)
    problem.weights /= effective
    write(
        folder,
        {"aux_info/eq_classes.txt.gz": salmon_text(problem), "quant.sf": quant(effective + 200, effective)},
    )
    return problem.em(3000), effective


def fit(folders, **options):
    return lateo.fit("transcripts", {"quantifications": folders}, **options)


def test_folders_are_samples_with_lengths_of_their_own(tmp_path):
    names = ["liver", "lung 2", "skin"]
    expected = [salmon_folder(tmp_path / "run" / name / "salmon", seed) for seed, name in enumerate(names)]
    write(tmp_path / "run", {"__MACOSX/liver/salmon/._quant.sf": "", "notes.txt": ""})
    (tmp_path / "run" / "again").symlink_to(tmp_path / "run")
    shutil.make_archive(tmp_path / "copy", "zip", tmp_path / "run")
    for given in tmp_path / "run", [tmp_path / "run" / name for name in names], tmp_path / "copy.zip":
        table = fit(given).tables["abundance"]
        assert table["sample"].unique(maintain_order=True).to_list() == names
        counts, effective = np.concatenate(expected, axis=1)
        assert table["count"].to_numpy() == pytest.approx(counts, abs=0.05)
        assert table["effective_length"].to_numpy() == pytest.approx(effective)
    alone = fit(tmp_path / "run" / "liver" / "salmon")
    assert alone.tables["fits"]["sample"].to_list() == ["salmon"]
    assert alone.provenance.inputs == fit(str(tmp_path / "run" / "liver" / "salmon")).provenance.inputs


def test_folders_through_the_service_and_the_command(service, tmp_path):
    counts = np.concatenate([salmon_folder(tmp_path / f"s{seed}", seed)[0] for seed in range(2)])
    with Client(service.url, service.key) as client:
        served = client.fit("transcripts", {"quantifications": [tmp_path / "s0", tmp_path / "s1"]})
        assert counts_of(served) == pytest.approx(counts, abs=0.05)
        upload = client.upload(shutil.make_archive(tmp_path / "s1", "zip", tmp_path / "s1"))
        assert client.fit("transcripts", {"quantifications": upload}).tables["fits"]["sample"].item() == "s1"
    inputs = ["-i", "quantifications=s0", "-i", "quantifications=s1"]
    command = [Path(sys.executable).with_name("lateo"), "fit", "transcripts", *inputs, "--out", "out"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert pl.read_csv(tmp_path / "out" / "abundance.csv")["count"].to_numpy() == pytest.approx(
        counts, abs=0.05
    )


ABUNDANCE = LENGTHS.replace("transcript_id", "target_id").replace("effective", "eff")
COMMON = {"transcripts.txt": KALLISTO["names"], "matrix.ec": KALLISTO["classes"], "abundance.tsv": ABUNDANCE}
TWO_CELLS = BANNER + "2 5 4\n2 1 9\n2 2 6\n2 4 3\n2 5 4\n"
LAYOUTS = {
    "pseudo": ({"pseudoalignments.tsv": KALLISTO["counts"], "matrix.cells": "", "matrix.tcc.mtx": ""}, ["k"]),
    "bustools": (
        {"output.mtx": MARKET, "output.ec.txt": KALLISTO["classes"], "output.barcodes.txt": "AA\n"},
        ["k"],
    ),
    "batch": ({"matrix.tcc.mtx": TWO_CELLS, "matrix.cells": "a\nb\n"}, ["a", "b"]),
    "kb": (
        {
            "matrix.ec": "0\t0\n",
            "counts_unfiltered/cells_x_tcc.mtx": TWO_CELLS,
            "counts_unfiltered/cells_x_tcc.ec.txt": KALLISTO["classes"],
            "counts_unfiltered/cells_x_tcc.barcodes.txt": "AAC\nAAG\n",
        },
        ["AAC", "AAG"],
    ),
}


@pytest.mark.parametrize(("files", "samples"), LAYOUTS.values(), ids=LAYOUTS)
def test_kallistos_folders(tmp_path, files, samples):
    result = fit(write(tmp_path / "k", COMMON | files))
    assert result.tables["fits"]["sample"].to_list() == samples
    assert counts_of(result)[-3:] == pytest.approx(BEST, abs=1e-3)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"b/quant.sf": "", "b/aux_info/meta_info.json": "{}"},
            "Folder run/b: salmon was run without `--dumpEq`",
        ),
        ({"b/cmd_info.json": "{}", "b/logs/salmon_quant.log": ""}, "Folder run/b: salmon did not finish"),
        ({"b/abundance.tsv": ABUNDANCE}, "`kallisto quant` keeps only its estimates"),
        ({f"b/{name}": text for name, text in COMMON.items()}, "no counts"),
        ({"b/eq_classes.txt": SALMON["classes"], "b/quant.sf": LENGTHS}, "need the same index"),
        ({"b/eq_classes.txt": SALMON["classes"][:-6], "b/quant.sf": LENGTHS}, "run/b/eq_classes.txt, row 8"),
    ],
)
def test_a_folder_that_cannot_be_fitted_is_never_passed_over(tmp_path, files, words):
    salmon_folder(tmp_path / "run" / "a", 0)
    with pytest.raises(InputError, match=words):
        fit(write(tmp_path / "run", files))


def test_what_is_no_folder_of_results_is_told_so(tmp_path):
    with pytest.raises(InputError, match="holds no file that this input reads"):
        fit(tmp_path)
    with pytest.raises(InputError, match="No folder here holds"):
        fit(write(tmp_path, {"transcripts.txt": "a\n"}))
    with pytest.raises(InputError, match="There is no folder at"):
        fit([tmp_path, tmp_path / "missing"])
    with pytest.raises(InputError, match="Give it as `quantifications`"):
        lateo.fit("transcripts", tmp_path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("clue", ["flenDist.txt", "transcripts without reads"])
@pytest.mark.parametrize("seed", range(2))
def test_bias_correction_is_kept_whichever_salmon_wrote_the_weights(tmp_path, version, clue, seed):
    rng, problem = np.random.default_rng(seed), random_problem(seed, 12, 60, weighted=False)
    lengths = np.tile(rng.integers(150, 1000, 12), 2)
    plain = lengths - (FRAGMENTS * SIZES).cumsum()[lengths] / FRAGMENTS.cumsum()[lengths]
    effective = plain * np.append(rng.lognormal(0, 0.2, 12), np.ones(12))
    # A third of the alignments are worse than their read's best.
    fits = np.sign(problem.weights) * np.where(rng.random((60, 12)) < 1 / 3, rng.random((60, 12)), 1)
    listed = 12 if clue == "flenDist.txt" else 24
    dumped = np.pad(fits, ((0, 0), (0, listed - 12))) / (plain if version == 2 else effective)[:listed]
    files = {
        "aux_info/eq_classes.txt": salmon_text(
            Dense(dumped / dumped.sum(axis=1, keepdims=True), problem.reads)
        ),
        "quant.sf": quant(lengths[:listed], effective[:listed]),
    }
    if clue == "flenDist.txt":
        files["libParams/flenDist.txt"] = "\t".join(map(str, FRAGMENTS)) + "\n"
    result = fit(write(tmp_path, files))
    assert counts_of(result)[:12] == pytest.approx(
        Dense(fits / effective[:12], problem.reads).em(20_000), abs=0.05
    )
    assert ("bias_restored" in codes(result)) == (version == 2)


def test_decoys_are_dropped_but_transcripts_without_a_length_are_not(tmp_path):
    classes = "3\n3\nt0\nt1\nchr1\n1\t0\t1\t50\n2\t1\t2\t0.9\t0.1\t20\n"
    files = {
        "quant.sf": quant([1400, 1000], [1200, 800]),
        "eq_classes.txt": classes + "2\t0\t1\t0.4\t0.6\t30\n",
    }
    result = fit(write(tmp_path, files))
    expected = Dense(np.array([[1, 0], [0, 1], [0.4, 0.6]]), np.array([50, 20, 30])).em(500)
    assert counts_of(result) == pytest.approx(expected, abs=1e-3)
    assert codes(result) == {"decoys_dropped"}
    with pytest.raises(InputError, match="'chr1' has no length"):
        fit(write(tmp_path, {"eq_classes.txt": classes + "1\t2\t1\t30\n"}))
