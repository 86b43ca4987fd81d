import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

from lateo_cli.request import Request
from tests.client.commands import CLARKE, CLARKE_FREQUENCIES, EXAMPLES, run
from tests.service.deployment import LATEO, free_port

COUNTS = EXAMPLES / "abo" / "clarke_1959.csv"
both = pytest.mark.parametrize("command", ["fit", "submit"])


def frequencies(path):
    return pytest.approx(pl.read_csv(path)["frequency"].to_list(), abs=1e-4)


@both
def test_one_line_gives_flat_files_and_a_summary(service, command, tmp_path):
    ended = run(service, command, "abo", "--input", f"counts={COUNTS}", "--label", "007", "--out", tmp_path)
    assert frequencies(tmp_path / "frequencies.csv") == CLARKE_FREQUENCIES
    job = json.loads((tmp_path / "result.json").read_text())
    written = {f"{name}.csv" for name in job["result"]["tables"]}
    assert {path.name for path in tmp_path.iterdir()} == written | {"result.json", "details"}
    assert (job["label"], job["status"], ended.stderr) == ("007", "succeeded", "")
    assert "0.213591" in ended.stdout
    assert "Converged" in ended.stdout


@both
def test_one_table_is_written_in_another_format(service, command, tmp_path):
    run(service, command, "abo", "-i", COUNTS, "--table", "fits", "--format", "parquet", "--out", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"fits.parquet", "result.json"}
    assert pl.read_parquet(tmp_path / "fits.parquet")["stop_reason"].to_list() == ["converged"]


@both
def test_a_report_is_written_on_request(service, command, tmp_path):
    run(service, command, "abo", COUNTS, "--label", "S-17", "--report", "--out", tmp_path)
    assert "S-17" in (tmp_path / "report.html").read_text()


def test_both_commands_print_the_same_json(service):
    local, remote = (
        json.loads(run(service, command, "abo", "-i", json.dumps(CLARKE), "-o", "seed=3", "--json").stdout)[
            "result"
        ]
        for command in ("fit", "submit")
    )
    assert local["provenance"]["options"]["seed"] == 3
    assert local["fit"] == remote["fit"]
    assert local["tables"]["frequencies"]["rows"] == remote["tables"]["frequencies"]["rows"]


@both
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["abo"], "--input counts=PATH"),
        (["bao", "-i", COUNTS], "no kind 'bao'"),
        (["abo", "-i", "absent.csv"], "no file at absent.csv"),
        (["abo", "-i", f"count={COUNTS}"], "no input 'count'"),
        (["abo", "-i", COUNTS, "-o", "restart=2"], "Did you mean restarts?"),
        (["abo", "-i", COUNTS, "-o", "restarts=many"], "options.restarts"),
        (["abo", "-i", COUNTS, "-o", "count_column=people"], "no column 'people'"),
        (["abo", "-i", COUNTS, "--export", "quant.sf"], "no export"),
        (["abo", "-i", COUNTS, "--format", "xlsx"], "--out"),
    ],
)
def test_a_mistake_is_one_line_and_exit_code_2(service, command, arguments, cause):
    ended = run(service, command, *arguments, expect=2)
    assert cause in ended.stderr
    assert (ended.stdout, ended.stderr.count("\n")) == ("", 1)


def test_an_error_as_json_names_its_place(service, tmp_path):
    (tmp_path / "bad.csv").write_text("group,n\nA,3\nB,few\n")
    ended = run(service, "fit", "abo", "-i", tmp_path / "bad.csv", "--json", expect=2)
    [finding] = json.loads(ended.stdout)["error"]["errors"]
    assert (finding["row"], finding["column"]) == (3, "n")


@both
@pytest.mark.parametrize(("kind", "name"), [("abo", "phenotypes.csv"), ("mixture", "state.parquet")])
def test_a_result_never_replaces_an_input(service, command, kind, name, tmp_path):
    path = shutil.copy(COUNTS, tmp_path / name)
    assert "would replace" in run(service, command, kind, "-i", path, "--out", tmp_path, expect=2).stderr
    assert path.read_text() == COUNTS.read_text()


@pytest.mark.parametrize(
    ("option", "text", "value"),
    [
        ("id_column", "7", "7"),
        ("id_column", "a,b", "a,b"),
        ("accelerate", "false", False),
        ("components", "3", 3),
        ("components", "1, 2,3", [1, 2, 3]),
        ("components", "1,3-5", [1, 3, 4, 5]),
        ("columns", "3-5", ["3-5"]),
        ("columns", "x", ["x"]),
        ("columns", "1,x", ["1", "x"]),
        ("columns", '["a,b"]', ["a,b"]),
        ("covariance", "full,diag", ["full", "diag"]),
    ],
)
def test_an_option_is_read_as_its_type_asks(option, text, value):
    (request := Request("mixture")).add_option(option, text)
    assert request.options == {option: value}


def test_commas_part_a_list_that_could_also_be_one_name():
    (request := Request("haplotypes")).add_option("loci", "A,20-1234")
    assert request.options == {"loci": ["A", "20-1234"]}


@both
def test_an_earlier_fit_scores_new_rows(service, command, tmp_path):
    points = np.random.default_rng(0).normal(size=60) + np.tile([0, 20], 30)
    pl.DataFrame({"x": points}).write_csv(tmp_path / "old.csv")
    (tmp_path / "new.csv").write_text("id,x\n007,19.5\n008,0.5\n009,21\n")
    fitted = [command, "mixture", "-i", tmp_path / "old.csv", "-o", "components=2", "--out", tmp_path / "old"]
    earlier = json.loads(run(service, *fitted, "--json").stdout)["id"] or tmp_path / "old"
    run(
        service,
        command,
        "mixture",
        "-i",
        tmp_path / "new.csv",
        "-o",
        f"model_from={earlier}",
        "--out",
        tmp_path,
    )
    scored = pl.read_csv(tmp_path / "assignments.csv", infer_schema=False)
    assert scored["id"].to_list() == ["007", "008", "009"]
    high, low, again = scored["component"]
    assert high == again != low


def test_both_commands_write_the_same_export(service, tmp_path):
    for command in ("fit", "submit"):
        request = EXAMPLES / "transcripts" / "job.json"
        run(service, command, request, "--export", "quant.sf", "--out", tmp_path / command)
    local, remote = ((tmp_path / command / "quant.sf").read_text() for command in ("fit", "submit"))
    assert local == remote
    assert local.startswith("Name\tLength\t")


@both
def test_a_sheet_gives_stacked_tables_and_each_jobs_warnings(service, command, tmp_path):
    ended = run(service, command, "abo", "--sheet", EXAMPLES / "lims" / "batch.csv", "--out", tmp_path)
    table = pl.read_csv(tmp_path / "frequencies.csv")
    assert table["label"].to_list() == ["clarke"] * 3 + ["donors"] * 6
    assert table["frequency"][:3].to_list() == pytest.approx(CLARKE_FREQUENCIES, abs=1e-4)
    jobs = pl.read_csv(tmp_path / "jobs.csv")
    assert jobs["status"].to_list() == ["succeeded"] * 2
    assert jobs["warnings"][0] is None and "repeat an id" in jobs["warnings"][1]
    assert ended.stderr == f"lateo: donors: Warning: {jobs['warnings'][1]}\n"


@both
def test_a_failed_row_spares_the_others_and_fails_the_command(service, command, tmp_path):
    # Too large for the service to check before it accepts the batch.
    (tmp_path / "bad.csv").write_text("blood_group\n" + "AB\n" * 400_000 + "Q\n")
    (tmp_path / "sheet.csv").write_text(f"Sample;Counts;Plate\n007;{COUNTS};P1\n008;bad.csv;P2\n")
    ended = run(
        service, command, "abo", "--sheet", tmp_path / "sheet.csv", "--out", tmp_path / "out", expect=1
    )
    assert "008: bad.csv, row 400002" in ended.stderr
    jobs = pl.read_csv(tmp_path / "out" / "jobs.csv", infer_schema=False)
    assert jobs["label", "status", "tag.Plate"].rows() == [
        ("007", "succeeded", "P1"),
        ("008", "failed", "P2"),
    ]
    assert frequencies(tmp_path / "out" / "frequencies.csv") == CLARKE_FREQUENCIES


def test_a_misspelt_option_in_a_sheet_is_no_tag(service, tmp_path):
    (tmp_path / "sheet.csv").write_text(f"counts,restart\n{COUNTS},3\n")
    assert "'restarts'" in run(service, "fit", "abo", "--sheet", tmp_path / "sheet.csv", expect=2).stderr


def test_a_bad_option_in_a_sheet_is_refused_by_row_and_column(service, tmp_path):
    (tmp_path / "sheet.csv").write_text(f"counts,Restarts\n{COUNTS},3\n{COUNTS},0\n")
    ended = run(service, "fit", "abo", "--sheet", tmp_path / "sheet.csv", expect=2)
    assert "sheet.csv, row 3, column 'Restarts'" in ended.stderr


def test_a_job_is_found_shown_downloaded_and_erased(service, tmp_path):
    submit = ["submit", "abo", "-i", COUNTS, "--tag", "run=cli-1", "--idempotency-key", "cli é", "--no-wait"]
    id = run(service, *submit).stdout.strip()
    assert run(service, *submit).stdout.strip() == id
    run(service, "jobs", "download", id, "--out", tmp_path, "--table", "frequencies")
    assert frequencies(tmp_path / "frequencies.csv") == CLARKE_FREQUENCIES
    assert [
        job["id"] for job in json.loads(run(service, "jobs", "list", "--tag", "run=cli-1", "--json").stdout)
    ] == [id]
    assert id in run(service, "jobs", "list").stdout
    assert "0.213591" in run(service, "jobs", "show", id).stdout
    run(service, "jobs", "delete", id)
    assert id in run(service, "jobs", "show", id, expect=3).stderr


def test_a_rerun_names_its_origin_and_a_doubtful_fit_is_marked(service):
    api = service.new_project()
    first = json.loads(run(api, "submit", "abo", COUNTS, "--json").stdout)["id"]
    run(api, "submit", "abo", COUNTS, "--rerun-of", first, "-o", "max_iterations=1")
    [row] = run(api, "jobs", "list", "--doubtful").stdout.splitlines()[1:]
    assert "succeeded, but did not converge" in row
    assert f"Rerun of job {first}" in run(api, "jobs", "show", row.split()[0]).stdout


def test_exit_codes_tell_a_timeout_a_cancellation_and_an_absent_service(service, tmp_path):
    slow = ["submit", "abo", "-i", COUNTS, "-o", "bootstraps=100000", "-o", "restarts=10000"]
    id = run(service, *slow, "--timeout", 0, expect=4).stderr.split("download ")[1].split("`")[0]
    assert run(service, "jobs", "cancel", id).stdout == "cancelled\n"
    run(service, "jobs", "download", id, "--out", tmp_path, expect=1)
    run(service, "jobs", "list", expect=3, LATEO_URL=f"http://127.0.0.1:{free_port()}")
    run(service, "jobs", "list", expect=3, LATEO_API_KEY="wrong")


def test_a_terminal_gets_a_progress_bar_and_the_output_stays_clean(service):
    screen, terminal = pty.openpty()
    command = [LATEO, "submit", "abo", "-i", COUNTS, "--json"]
    environment = service.environment | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        assert json.load(process.stdout)["status"] == "succeeded"
    drawn = b""
    with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):
        while chunk := file.read(4096):
            drawn += chunk
    assert b"uploading clarke_1959.csv" in drawn


def test_help_loads_nothing_heavy():
    code = "import sys, lateo_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {
        "numpy",
        "polars",
        "pydantic",
        "httpx",
        "numba",
        "sqlalchemy",
        "fastapi",
        "celery",
    }.intersection(loaded)


def test_files_are_listed_shown_and_deleted_and_a_submitted_one_goes_with_its_job(service):
    api = service.new_project()
    kept = api.upload("x", "kept.csv")["file"]
    job = run(api, "submit", "abo", EXAMPLES / "abo" / "clarke_1959.csv", "--no-wait").stdout.strip()
    sent, _ = json.loads(run(api, "files", "list", "--json").stdout)
    assert (sent["name"], sent["jobs"]) == ("clarke_1959.csv", [job])
    assert sent["id"] in run(api, "jobs", "show", job).stdout
    assert job in run(api, "files", "show", sent["id"]).stdout
    assert "A job uses this file" in run(api, "files", "delete", sent["id"], expect=3).stderr
    run(api, "jobs", "delete", job)
    assert [line.split()[-1] for line in run(api, "files", "list").stdout.splitlines()] == [
        "name",
        "kept.csv",
    ]
    run(api, "files", "delete", kept)
    assert json.loads(run(api, "files", "list", "--json").stdout) == []
