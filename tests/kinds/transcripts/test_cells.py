import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import io

import lateo
from benchmarks.transcripts_data import simulate
from lateo.errors import InputError
from lateo.kinds.transcripts.schema import LIMITS
from tests.kinds.transcripts.test_input import BANNER, BEST, GENES, KALLISTO, PROBLEM, fit_texts
from tests.kinds.transcripts.twins import counts_of
from tests.notices import codes


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    folder, simulation = tmp_path_factory.mktemp("cells"), simulate(3, 0.003)
    files = simulation.as_cells(folder, np.random.default_rng(0), cells=12, reads=150)
    return files | {"genes": simulation.genes(folder)}


@pytest.mark.parametrize("options", [{}, {"method": "vb", "restarts": 2}, {"bootstraps": 2}])
def test_an_empty_barcode_is_kept_as_zeros(tmp_path, options):
    matrix = BANNER + "3 5 4\n2 1 9\n2 2 6\n2 4 3\n2 5 4\n"
    result = fit_texts(tmp_path, KALLISTO | {"counts": matrix, "genes": GENES + "C,h\n"}, **options)
    assert result.tables["fits"]["reads"].to_list() == [0, 22, 0]
    first, counts, last = counts_of(result).reshape(3, 3)
    assert first.tolist() == last.tolist() == [0, 0, 0]
    assert counts == pytest.approx(PROBLEM.vb_step(counts, 0.01) if "method" in options else BEST, abs=0.01)
    assert result.warnings[0].message.startswith("There are no reads in 2 samples: '1', '3'.")
    assert result.tables["genes"]["tpm"].to_numpy().reshape(3, 2).sum(axis=1) == pytest.approx([0, 1e6, 0])
    assert codes(result) == {"empty_samples"}
    result.report(tmp_path / "report.html")
    result.export("salmon.zip", tmp_path / "salmon.zip")


@pytest.mark.parametrize("method", ["em", "vb"])
def test_sparse_tables_are_the_full_ones_without_their_zeros(cells, monkeypatch, method):
    full = lateo.fit("transcripts", cells, length_correction=False, method=method)
    monkeypatch.setitem(LIMITS, "samples_times_transcripts", 1000)
    sparse = lateo.fit("transcripts", cells, length_correction=False, method=method)
    assert (full.provenance.options["sparse"], sparse.provenance.options["sparse"]) == (False, True)
    assert (sparse.headline, sparse.fit) == (full.headline, full.fit)
    for name in "abundance", "genes":
        table = sparse.tables[name]
        expected = full.tables[name].filter(pl.col("count") > 0).select(table.columns)
        assert_frame_equal(table.cast(expected.schema), expected)


@pytest.mark.parametrize("sparse", [False, True])
def test_matrix_market_through_the_service(cells, service, tmp_path, sparse):
    full = lateo.fit("transcripts", cells, length_correction=False)
    job = service.run("transcripts", cells, length_correction=False, sparse=sparse)
    for table, matrix, ids in ("abundance", "counts", "transcript_id"), ("genes", "gene_counts", "gene_id"):
        (tmp_path / "matrix.mtx").write_bytes(service.export(job, f"{matrix}.mtx"))
        read = io.mmread(tmp_path / "matrix.mtx").toarray()
        assert read == pytest.approx(full.tables[table]["count"].to_numpy().reshape(12, -1))
        assert service.export(job, f"{ids}s.txt").decode().split() * 12 == full.tables[table][ids].to_list()
    assert service.export(job, "samples.txt") == cells["samples"].read_bytes()
    assert service.table(job, "abundance")["count"].sum() == pytest.approx(full.tables["fits"]["reads"].sum())
    assert "Most reads" in service.get(f"/v1/jobs/{job['id']}/report").text
    assert "samples were shared" in service.get(f"/v1/jobs/{job['id']}/summary").text


def test_sparse_jobs_of_a_batch_are_stacked(cells, service):
    jobs = [service.request("transcripts", cells, sparse=sparse) for sparse in (True, True, False)]
    route = f"/v1/batches/{service.submit({'jobs': jobs}, wait=300).json()['id']}"
    table = pl.read_csv(service.get(f"{route}/tables/genes").content, infer_schema_length=None)
    sums = table.group_by("job_id").agg(pl.sum("count"))["count"].to_list()
    assert sums == pytest.approx([io.mmread(cells["counts"]).sum()] * 3)
    assert service.get(f"{route}/exports/counts.mtx").text.splitlines()[1].startswith("36 ")


def test_dense_exports_of_a_sparse_job_point_to_the_sparse_one(cells, tmp_path):
    with pytest.raises(InputError, match=r"Use counts\.mtx"):
        lateo.fit("transcripts", cells, sparse=True).export("counts.tsv", tmp_path / "counts.tsv")
