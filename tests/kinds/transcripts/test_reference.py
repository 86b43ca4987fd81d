import json

import numpy as np
import polars as pl
import pytest

import lateo
from tests.kinds.transcripts.twins import column_of, counts_of, load_reference
from tests.notices import codes

CASES = [
    "airway_SRR1039508_kallisto",
    "airway_SRR1039508_read_table",
    "airway_SRR1039508_salmon_unweighted",
    "airway_SRR1039508_salmon_weighted",
    "kallisto_example_kallisto",
    "kallisto_example_salmon_weighted",
    "terminus_fly_1_salmon_weighted",
]


@pytest.fixture
def cases(reference):
    return reference / "transcripts"


@pytest.mark.parametrize("name", CASES)
def test_the_maximum_is_reached(cases, name):
    expected = json.loads((cases / name / "expected.json").read_text())
    files, problem = load_reference(cases / name)
    result = lateo.fit("transcripts", files)
    counts = counts_of(result)
    assert result.fit.stop_reason == "converged"
    assert problem.log_likelihood(counts) == pytest.approx(expected["mle_loglik"], abs=1e-4, rel=0)
    assert result.fit.log_likelihood == pytest.approx(problem.log_likelihood(counts), abs=1e-6, rel=0)
    assert expected["mle_loglik"] - result.fit.log_likelihood - 1e-8 <= result.fit.optimality_gap < 1e-4
    assert counts.sum() == pytest.approx(expected["n_reads"], abs=1e-6, rel=0)
    unique = column_of(cases / name / "mle.tsv", "unique_optimum") == 1
    assert counts[unique] == pytest.approx(column_of(cases / name / "mle.tsv", "mle_count")[unique], abs=0.01)
    groups = [ids.split(",") for ids in result.tables["groups"]["transcript_ids"]]
    assert sorted(groups) == sorted(expected["identical_column_groups"])
    assert result.tables["abundance"].filter(~pl.Series(unique))["se"].count() == 0


@pytest.mark.parametrize("name", CASES)
def test_errors_match_the_whole_information_matrix(cases, name):
    files, problem = load_reference(cases / name)
    table = lateo.fit("transcripts", files).tables["abundance"]
    # The exact inverse needs each group's reads on one member.
    gathered = pl.when(pl.col("group").is_null()).then("count")
    gathered = (
        gathered.when(pl.col("group").is_first_distinct()).then(pl.sum("count").over("group")).otherwise(0)
    )
    exact = np.sqrt(np.diag(problem.covariance(table.select(gathered).to_series().to_numpy())))
    trusted = table["flag"].is_null().to_numpy()
    assert trusted.sum() >= 12
    assert table["se"].to_numpy()[trusted] == pytest.approx(exact[trusted], rel=0.01)


# The iterations that salmon 1.10.1 logs when it makes these files.
@pytest.mark.parametrize(
    ("name", "iterations"),
    [("airway_SRR1039508_salmon_weighted", 152), ("kallisto_example_salmon_weighted", 100)],
)
def test_plain_vb_is_salmons(cases, name, iterations):
    files = {"classes": cases / name / "eq_classes_with_efflens.txt.gz"}
    options = {"method": "vb", "accelerate": False, "max_iterations": iterations, "tolerance": 1e-300}
    table = lateo.fit("transcripts", files, **options).tables["abundance"]
    peer = cases / name / "peer_salmon_eqclasses_vbem.quant.sf"
    assert table["count"].to_numpy() == pytest.approx(column_of(peer, "NumReads"), abs=1e-3, rel=0)
    assert table["tpm"].to_numpy() == pytest.approx(column_of(peer, "TPM"), abs=1e-2, rel=1e-5)


@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith("kallisto")])
def test_accelerated_vb_reaches_salmons_elbo(cases, name):
    files, problem = load_reference(cases / name)
    result = lateo.fit("transcripts", files, method="vb")
    theirs = column_of(cases / name / "peer_salmon_eqclasses_vbem.quant.sf", "NumReads")
    assert result.fit.elbo == pytest.approx(problem.elbo(counts_of(result), 0.01), abs=1e-5, rel=0)
    assert result.fit.elbo > problem.elbo(theirs * problem.reads.sum() / theirs.sum(), 0.01) - 1e-3


def test_the_peers_own_files_serve_as_input(cases):
    folder = cases / "airway_SRR1039508_kallisto"
    files, _ = load_reference(folder)
    theirs = files | {"counts": folder / "tcc.mtx", "lengths": folder / "peer_kallisto.abundance.tsv"}
    assert (
        lateo.fit("transcripts", theirs)
        .tables["abundance"]
        .equals(lateo.fit("transcripts", files).tables["abundance"])
    )

    folder = cases / "airway_SRR1039508_salmon_weighted"
    files, _ = load_reference(folder)
    result = lateo.fit("transcripts", files | {"lengths": folder / "peer_salmon.quant.sf"})
    assert result.tables["abundance"].equals(lateo.fit("transcripts", files).tables["abundance"])
    assert "unused_columns" not in codes(result)
