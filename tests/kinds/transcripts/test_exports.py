import io
import json
import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import lateo
from lateo.errors import InputError
from lateo.kinds import get_kind
from tests.kinds.transcripts.twins import counts_of, fit_dense, random_problem, salmon_text

KIND = get_kind("transcripts")
EXAMPLE = KIND.example["input"]
LOAD = """
files <- commandArgs(TRUE)
loaded <- tximport::tximport(files, type = "salmon", txOut = TRUE)
map <- read.delim("genes.tsv")
genes <- tximport::summarizeToGene(loaded, map)
shown <- list(names = rownames(loaded$counts), counts = loaded$counts, tpm = loaded$abundance,
              replicates = unname(loaded$infReps), genes = rownames(genes$counts),
              gene_counts = genes$counts, gene_lengths = genes$length)
jsonlite::write_json(shown, "loaded.json", digits = NA)
"""


def tsv(content):
    return pl.read_csv(content, separator="\t")


@pytest.fixture
def export(tmp_path):
    def written(name, *results):
        KIND.export(name, results, tmp_path / name)
        return (tmp_path / name).read_bytes()

    return written


@pytest.fixture(scope="module")
def two_samples():
    reads = [row | {"sample": "liver"} for row in EXAMPLE["assignments"]]
    reads += [row | {"sample": "lung"} for row in EXAMPLE["assignments"][::2]]
    return lateo.fit("transcripts", EXAMPLE | {"assignments": reads}, bootstraps=5)


def test_tximport_loads_the_folders_with_their_replicates(two_samples, export, tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("needs R with tximport and jsonlite")
    zipfile.ZipFile(io.BytesIO(export("salmon.zip", two_samples))).extractall(tmp_path)
    pl.DataFrame(EXAMPLE["genes"]).write_csv(tmp_path / "genes.tsv", separator="\t")
    (tmp_path / "load.R").write_text(LOAD)
    run = subprocess.run(
        ["Rscript", "load.R", "liver/quant.sf", "lung/quant.sf"], cwd=tmp_path, capture_output=True, text=True
    )
    if "no package called" in run.stderr:
        pytest.skip("needs R with tximport and jsonlite")
    assert run.returncode == 0, run.stderr
    loaded, abundance = json.loads((tmp_path / "loaded.json").read_text()), two_samples.tables["abundance"]
    assert loaded["names"] * 2 == abundance["transcript_id"].to_list()
    for key, column in ("counts", "count"), ("tpm", "tpm"):
        assert np.ravel(loaded[key], "F") == pytest.approx(abundance[column].to_numpy())
        assert tsv(tmp_path / f"{key}.tsv").select("liver", "lung").to_numpy() == pytest.approx(
            np.array(loaded[key])
        )
    replicates = two_samples.artifacts["replicates"]["count"].to_numpy().reshape(2, 5, -1)
    assert np.array(loaded["replicates"]) == pytest.approx(replicates.transpose(0, 2, 1))
    for key in ("gene_counts", "gene_lengths"):
        ours = tsv(tmp_path / f"{key}.tsv").sort("gene_id")
        assert ours["gene_id"].to_list() == loaded["genes"]
        assert ours.select("liver", "lung").to_numpy() == pytest.approx(np.array(loaded[key]))


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("quant.sf", ["Name", "Length", "EffectiveLength", "TPM", "NumReads"]),
        ("abundance.tsv", ["target_id", "length", "eff_length", "est_counts", "tpm"]),
    ],
)
def test_one_sample_in_the_peers_formats(export, tmp_path, two_samples, name, header):
    result = lateo.fit("transcripts", EXAMPLE)
    table = tsv(export(name, result))
    assert table.columns == header
    assert table["NumReads" if name == "quant.sf" else "est_counts"].to_list() == counts_of(result).tolist()
    assert (
        lateo.fit("transcripts", EXAMPLE | {"lengths": tmp_path / name})
        .tables["abundance"]
        .equals(result.tables["abundance"])
    )
    with pytest.raises(InputError, match="one sample"):
        export(name, two_samples)


def test_an_export_that_lacks_something_says_what(export, tmp_path):
    bare = fit_dense(random_problem(1), tmp_path)
    assert tsv(export("counts.tsv", bare)).shape == (8, 2)
    for name, words in (
        ("quant.sf", "`lengths`"),
        ("gene_counts.tsv", "`genes`"),
        ("bootstraps.tsv", "`bootstraps`"),
    ):
        with pytest.raises(InputError, match=words):
            export(name, bare)
    with pytest.raises(InputError, match="do not list the same"):
        export("counts.tsv", bare, fit_dense(random_problem(1, transcripts=9), tmp_path))


def test_jobs_are_matched_by_name_and_their_labels_stay_text(export):
    first = lateo.fit("transcripts", EXAMPLE)
    backwards = lateo.fit("transcripts", EXAMPLE | {"lengths": EXAMPLE["lengths"][::-1]})
    results = [replace(first, label="=1+1"), replace(backwards, label="../x"), replace(first, label="../X")]
    table = tsv(export("counts.tsv", *results))
    assert table.columns == ["transcript_id", "'=1+1", "../x", "../X_2"]
    assert table["../x"].to_numpy() == pytest.approx(counts_of(first), abs=1e-3)
    names = zipfile.ZipFile(io.BytesIO(export("salmon.zip", *results))).namelist()
    assert [name for name in names if name.endswith(".sf")] == [
        "_1+1/quant.sf",
        "_x/quant.sf",
        "_X_2/quant.sf",
    ]


@pytest.mark.parametrize("options", [{}, {"method": "vb", "bootstraps": 2}, {"uncertainty": "none"}])
def test_prose(two_samples, options):
    result = lateo.fit("transcripts", EXAMPLE, **options)
    assert result.headline.startswith("385 reads")
    assert "2 samples" in two_samples.headline
    assert ("variational" in KIND.methods(result)) == ("method" in options)
    assert ("bootstrap" in KIND.methods(result)) == ("bootstraps" in options)


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_an_earlier_variational_fit_is_said_to_have_the_posteriors_errors(version):
    result = lateo.fit("transcripts", EXAMPLE, method="vb")
    assert "maximum-likelihood estimates, widened" in KIND.methods(result)
    earlier = KIND.methods(
        replace(result, provenance=result.provenance.model_copy(update={"version": version}))
    )
    assert earlier.endswith("tend to be narrow.")
    assert "observed information" not in earlier


def test_a_job_and_every_export_through_the_service(service, export):
    job = service.run("transcripts", EXAMPLE, bootstraps=10)
    local = replace(lateo.fit("transcripts", EXAMPLE, bootstraps=10), job_id=job["id"])
    assert service.table(job, "abundance")["se"].equals(local.tables["abundance"]["se"])
    assert job["result"]["fit"]["optimality_gap"] < 1e-4
    for name in KIND.exports.keys() - {"salmon.zip"}:
        assert service.export(job, name) == export(name, local)
    archive = zipfile.ZipFile(io.BytesIO(service.export(job, "salmon.zip")))
    assert archive.read(f"{job['id']}/quant.sf") == export("quant.sf", local)
    assert tsv(export("bootstraps.tsv", local)).shape == (14, 12)


def test_a_small_bad_file_is_refused_before_it_is_queued(service):
    classes = service.upload("2\n1\na\nb\n1\t2\t1.0\t5\n", "eq_classes.txt")
    response = service.submit({"kind": "transcripts", "input": {"classes": classes}})
    assert response.status_code == 422
    assert response.json()["errors"][0]["row"] == 5


def test_48_salmon_runs_come_back_as_one_matrix(service):
    problems = [random_problem(seed) for seed in range(48)]
    jobs = [
        {
            "kind": "transcripts",
            "input": {"classes": service.upload(salmon_text(problem))},
            "label": f"run {number}",
        }
        for number, problem in enumerate(problems)
    ]
    batch = service.submit({"jobs": jobs}, wait=300).json()
    assert batch["counts"]["succeeded"] == 48
    matrix = tsv(service.get(f"/v1/batches/{batch['id']}/exports/counts.tsv").content)
    assert matrix.columns == ["transcript_id", *(job["label"] for job in jobs)]
    assert matrix.drop("transcript_id").sum().row(0) == pytest.approx([each.reads.sum() for each in problems])
