"""Tables and options as people give them, in Python and through the service."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lateo
from lateo.errors import InputError, LimitError
from lateo.kinds import get_kind
from tests.kinds.hmm import twin
from tests.notices import codes

QUICK = {"states": 2, "restarts": 3}


def test_interleaved_sequences_come_back_in_the_tables_order():
    table = twin.simulate("gaussian", [60, 60])[0].with_columns(time=pl.int_range(pl.len()) % 60)
    apart = lateo.fit("hmm", table, id_column="time", **QUICK)
    mixed = lateo.fit("hmm", table.sort("time", maintain_order=True), id_column="time", **QUICK)
    assert mixed.fit.log_likelihood == pytest.approx(apart.fit.log_likelihood)
    states = mixed.tables["states"]
    assert states["sequence"].head(4).to_list() == ["0", "1", "0", "1"]
    assert_frame_equal(states.sort("sequence", "row").drop("row"), apart.tables["states"].drop("row"))
    assert mixed.artifacts["data"]["x"].to_list() == pytest.approx(
        table.sort("time", maintain_order=True)["x"].to_list()
    )
    for run in mixed.tables["runs"].iter_rows(named=True):
        rows = states.filter(
            pl.col("row").is_between(run["first_row"], run["last_row"]), sequence=run["sequence"]
        )
        assert rows["viterbi"].to_list() == [run["state"]] * run["length"]


@pytest.mark.parametrize("emission", ["gaussian", "categorical"])
def test_a_time_column_is_not_taken_for_a_measurement(emission):
    table = twin.simulate(emission, [40, 40])[0]
    timed = table.with_columns(seconds=pl.int_range(pl.len()) % 40 / 10).sort("seconds", maintain_order=True)
    plain, result = (lateo.fit("hmm", each, emission=emission, **QUICK) for each in (table, timed))
    assert result.fit.log_likelihood == pytest.approx(plain.fit.log_likelihood)
    assert result.tables["states"]["time"][2] == 0.1


def test_an_empty_line_is_a_missing_step_unless_other_columns_show_it_is_layout(tmp_path):
    counts = [1, 2, 0, 1, 9, 8, 11, 7]
    lone, timed = tmp_path / "lone.csv", tmp_path / "timed.csv"
    lone.write_text("count\n1\n2\n0\n1\n\n9\n8\n11\n7\n")
    timed.write_text(
        "year,count\n" + "".join(f"{2000 + i},{n}\n" + "\n" * (i == 3) for i, n in enumerate(counts))
    )
    with_gap, without = (lateo.fit("hmm", path, emission="poisson", **QUICK) for path in (lone, timed))
    assert (with_gap.tables["states"].height, without.tables["states"].height) == (9, 8)
    assert "missing_observations" in codes(with_gap) - codes(without)
    assert without.tables["states"]["time"][0] == 2000


def test_symbols_are_sorted_as_numbers_if_they_all_are():
    def symbols(values):
        result = lateo.fit("hmm", [{"x": value} for value in values], emission="categorical", states=1)
        return result.tables["parameters"]["column_2"].drop_nulls().to_list()

    assert symbols([10, 2, None, 1]) == ["1", "2", "10"]
    assert symbols(["b", "NA", "10", "none", "2"]) == ["10", "2", "b", "none"]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2.5, 3], {"emission": "poisson"}, "row 2, column 'x': 2.5 is not a count"),
        ([1, 2, -3], {"emission": "negative_binomial"}, "row 3, column 'x': -3 is not a count"),
        (["A", "c", "a"], {"emission": "categorical"}, "row 3, column 'x'"),
        (["1", "2", "01"], {"emission": "categorical"}, "'01' is the same number as '1'"),
        ([1, "two", 3], {}, "row 2, column 'x'"),
        ([4, 4, 4], {}, "constant"),
        ([1.5, 2, 1.5], {"states": 3}, "more states than there are distinct rows"),
        ([1, 5, 3], {"start": {"transition": [[0.5, 0.4], [0.5, 0.5]]}}, "must sum to 1, not 0.9"),
        ([1, 5, 3], {"start": {"transition": [[1], [1]]}}, "Give 2 × 2 numbers"),
        ([1, 5, 3], {"start": {"means": [1, 2]}, "states": 3}, "`states` must be that number"),
        ([1, 5, 3], {"start": {"rates": [1, 2]}}, "does not apply to `gaussian`"),
        ([1, 5, 3], {"start": {"covariances": [1, 2]}}, "needs `start.means`"),
        ([1, 5, 3], {"start": {"means": [1, 2], "covariances": [1, 0]}}, "positive definite"),
        ([1, 5, 3], {"start": {}}, "gives no parameter"),
        ([1, 5, 3], {"fixed": ["means"]}, "`start` must give its values"),
        ([1, 5, 3], {"emission": "poisson", "method": "vb"}, "`vb` needs"),
        ([1, 5, 3], {"method": "vb", "bootstraps": 10}, "no bootstrap"),
        ([1, 5, 3], {"method": "vb", "prior": {"emission_concentration": 2}}, "does not apply"),
        ([1, 5, 3], {"prior": {}}, "needs `method: vb`"),
        ([1, 5, 3], {"degrees_of_freedom": 4}, "needs `emission: student_t`"),
        ([1, 5, 3], {"sequence_column": "run"}, "no column 'run'"),
    ],
)
def test_mistakes_are_named(values, options, message):
    with pytest.raises(InputError) as refusal:
        lateo.fit("hmm", [{"x": value} for value in values], **options)
    assert message in refusal.value.message


@pytest.mark.parametrize("emission", ["poisson", "categorical"])
def test_an_emission_is_for_every_column(emission):
    table = twin.simulate(emission, [200])[0].select(a="x", b=pl.col("x").reverse())
    both, *alone = (
        lateo.fit("hmm", each, emission=emission, states=1)
        for each in (table, table["a"].to_frame(), table["b"].to_frame())
    )
    assert both.fit.log_likelihood == pytest.approx(sum(each.fit.log_likelihood for each in alone))


def test_row_names_are_not_symbols(tmp_path):
    (path := tmp_path / "from_r.csv").write_text('"","base"\n"1","A"\n"2","C"\n"3","A"\n')
    result = lateo.fit("hmm", path, emission="categorical", states=1)
    assert twin.estimates(result, "probability") == pytest.approx([2 / 3, 1 / 3])


def test_too_many_symbols_are_refused():
    with pytest.raises(LimitError, match="10,000 different symbols"):
        lateo.fit("hmm", pl.DataFrame({"x": np.arange(10_001)}), emission="categorical")


def test_a_job_is_fitted_and_reused_through_the_service(service):
    example = get_kind("hmm").example
    job = service.run("hmm", example["input"], **example["options"])
    local = lateo.fit("hmm", example["input"], **example["options"])
    assert job["result"]["fit"]["log_likelihood"] == local.fit.log_likelihood
    assert service.table(job, "models")["chosen"].to_list() == [False, False, True, False]
    decoded = service.run("hmm", example["input"], model_from=job["id"])
    assert decoded["result"]["fit"]["stop_reason"] == "not_refitted"
    assert (
        service.table(decoded, "states")["viterbi"].to_list() == local.tables["states"]["viterbi"].to_list()
    )
    assert "3 hidden states" in get_kind("hmm").headline(local)
