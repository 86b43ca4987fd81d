import copy
import json
import pickle
import time
from functools import cache

import numpy as np
import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel
from polars.testing import assert_frame_equal

import lateo
from lateo.formats.tables.write import FORMATS
from lateo.kinds import all_kinds
from lateo.present.progress import watching
from lateo.records import Progress
from tests.client.commands import CLARKE, EXAMPLES, run

IDS = ["007", "=1+1", "'=x", "1e5", "true", "-3"]


@cache
def example(kind):
    request = all_kinds()[kind].example
    return lateo.fit(kind, request["input"], **request.get("options", {}))


def cells(index=None):
    values = np.random.default_rng(0).normal(size=(60, 2)) + 6 * (np.arange(60) % 2)[:, None]
    return pd.DataFrame(values, index, ["cd4", "cd8"])


def assert_same(loaded, result):
    assert list(loaded.tables) == list(result.tables)
    for name, table in result.tables.items():
        assert_frame_equal(loaded.tables[name], table, check_dtypes=False, rel_tol=1e-14, abs_tol=0)
    assert (str(loaded), loaded.methods) == (str(result), result.methods)


@pytest.mark.parametrize("kind", all_kinds())
def test_a_saved_result_loads_with_its_figures(kind, tmp_path):
    (result := example(kind)).save(tmp_path)
    assert_same(loaded := lateo.load(tmp_path), result)
    assert (loaded.history, loaded.provenance) == (list(result.history), result.provenance)
    figures = result.figures()
    assert len(figures) > 1 and all(each.layout.title.text for each in figures.values())
    assert loaded.figures() == figures


@pytest.mark.parametrize("format", FORMATS)
def test_ids_survive_every_format(format, tmp_path, caplog):
    result = lateo.fit("mixture", cells([*IDS, *(f"c{row}" for row in range(54))]), components=2)
    result.save(tmp_path, format)
    assert_same(loaded := lateo.load(tmp_path), result)
    assert loaded.tables["assignments"]["id"].to_list()[:6] == IDS
    assert not caplog.records


@pytest.mark.parametrize("command", ["fit", "submit"])
def test_a_commands_folder_loads_and_scores(service, command, tmp_path):
    file = EXAMPLES / "mixture" / "cells.csv"
    run(service, command, "mixture", file, "-o", "components=3", "--out", tmp_path)
    result = lateo.fit("mixture", file, components=3)
    assert_same(loaded := lateo.load(tmp_path), result)
    assert loaded.figures() == result.figures()
    scored = lateo.fit("mixture", file, model_from=tmp_path)
    assert scored.fit.log_likelihood == pytest.approx(result.fit.log_likelihood)
    again = json.loads(
        run(service, command, "mixture", file, "-o", f"model_from={tmp_path}", "--json").stdout
    )
    assert again["result"]["fit"]["log_likelihood"] == scored.fit.log_likelihood


def test_numbers_that_begin_below_the_first_hundred_rows_load_as_numbers(service, tmp_path):
    # Where everyone is of group O, the frequencies are on a boundary and have no errors.
    rows = [{"population": f"p{n:02}", **({"O": 9} if n < 34 else CLARKE)} for n in range(36)]
    counts = [dict.fromkeys(CLARKE, 0) | row for row in rows]
    run(service, "submit", "abo", "-i", json.dumps(counts), "--table", "frequencies", "--out", tmp_path)
    errors = lateo.load(tmp_path).tables["frequencies"]["se"]
    assert errors[:100].is_null().all() and errors[-3] == pytest.approx(0.013517, abs=1e-6)


def test_a_folder_that_lists_no_files_or_types_loads(tmp_path):
    (result := example("abo")).save(tmp_path, "tsv")
    job = json.loads((tmp_path / "result.json").read_text())
    del job["saved"]
    for table in job["result"]["tables"].values():
        del table["types"]
    (tmp_path / "result.json").write_text(json.dumps(job))
    assert_same(lateo.load(tmp_path), result)


def test_a_result_that_was_pickled_before_models_were_checked_opens():
    result = copy.deepcopy(example("abo"))
    del vars(result.fit)["model_check"]
    assert "0.213591" in str(pickle.loads(pickle.dumps(result)))


def test_files_of_another_run_are_not_loaded_and_a_changed_one_is_refused(service, tmp_path):
    example("mixture").save(tmp_path)
    run(service, "fit", "abo", "-i", json.dumps(CLARKE), "--table", "frequencies", "--out", tmp_path)
    loaded = lateo.load(tmp_path)
    assert (list(loaded.tables), list(loaded.artifacts), loaded.history) == (["frequencies"], [], [])
    for draw in loaded.figures, lambda: loaded.report(tmp_path / "report.html"):
        with pytest.raises(lateo.LateoError, match="figures need"):
            draw()
    lines = (tmp_path / "frequencies.csv").read_text().splitlines()
    (tmp_path / "frequencies.csv").write_text("\n".join(lines[:-1]))
    with pytest.raises(lateo.InputError, match="has changed"):
        lateo.load(tmp_path)
    with pytest.raises(lateo.InputError, match="does not hold one saved result"):
        lateo.load(tmp_path / "details")


def test_a_figure_is_drawn_for_the_sample_that_is_picked():
    result = lateo.fit("abo", EXAMPLES / "lims" / "donors.csv", group_column="region")
    last = result.tables["frequencies"]["population"][-1]
    assert result.figures(population=last) != result.figures()
    for wrong in {"population": "Atlantis"}, {"planet": last}:
        with pytest.raises(lateo.InputError):
            result.figures(**wrong)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(60)[::-1] * 7),
        pd.Index(np.arange(60) ** 2 % 61 * 1000, name="tag"),
        pd.MultiIndex.from_product([["a", "b"], np.arange(30) ** 2], names=["mouse", "slice"]),
        pd.date_range("2024-03-01", periods=60, tz="Europe/Paris"),
    ],
    ids=["numbers", "named", "levels", "dates"],
)
def test_a_pandas_index_is_kept_and_never_modelled(service, index):
    with lateo.Client(service.url, service.key) as client:
        for fit in lateo.fit, client.fit:
            result = fit("mixture", cells(index), components=2)
            assert result.provenance.options["columns"] == ["cd4", "cd8"]
            assert result.to_pandas("assignments").index.equals(index)


def test_an_index_of_dates_orders_a_series():
    frame = cells(pd.date_range("2024-03-01", periods=60)).drop(index="2024-03-05")[::-1]
    named = frame.rename_axis("day").reset_index().astype({"day": str})
    ours, expected = (lateo.fit("hmm", each, states=2, restarts=2) for each in (frame, named))
    assert ours.fit.log_likelihood == expected.fit.log_likelihood
    assert ours.to_pandas("states").index.equals(frame.index)


def test_progress_is_drawn_only_once_work_is_long_and_then_erased(capsys):
    with watching(True) as watch:
        watch(Progress(activity="reading"))
    with watching(None) as watch:
        assert watch is None
    assert capsys.readouterr().err == ""
    with watching(True, delay=0.01) as watch:
        time.sleep(0.02)
        watch(Progress(activity="starts\x1b", done=1, total=4))
    *_, drawn, erased, end = capsys.readouterr().err.split("\r")
    assert drawn.endswith("starts   [#####               ] 25%") and erased == " " * len(drawn) and not end


def test_a_notebook_shows_the_answer_and_the_figures():
    manager, notebook = start_new_kernel()
    messages = []
    try:
        notebook.execute_interactive(f"import lateo; lateo.fit('abo', {CLARKE})", output_hook=messages.append)
    finally:
        notebook.stop_channels()
        manager.shutdown_kernel(now=True)
    answer, *figures = (each["content"]["data"] for each in messages if each["msg_type"] == "display_data")
    assert "0.213591" in answer["text/html"]
    assert sum("application/vnd.plotly.v1+json" in each for each in figures) == len(example("abo").figures())
