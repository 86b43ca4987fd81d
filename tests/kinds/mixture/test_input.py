from datetime import date

import numpy as np
import polars as pl
import pytest
from xlsxwriter import Workbook

import lateo
from lateo.errors import InputError, LimitError
from tests.kinds.mixture.twin import blobs
from tests.notices import codes

FRAME = pl.DataFrame(blobs(60), ["a", "b"])
SHUFFLED = np.random.default_rng(0).permutation(60)
START = {"weights": [1, 1], "means": [[0, 0], [4, -2]], "covariances": [np.eye(2)] * 2}


def fit(data, **options):
    return lateo.fit("mixture", data, **{"components": 2, "restarts": 2} | options)


def with_cell(value, dtype=pl.Float64):
    return FRAME.with_columns(FRAME["b"].cast(dtype).scatter(6, value))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            FRAME.with_columns(c=pl.lit("x")),
            {"columns": ["a", "c"], "types": "gaussian"},
            "row 1, column 'c': 'x' is not a number",
        ),
        (with_cell("<LOD", pl.String), {}, "row 7, column 'b': '<LOD' is not a number"),
        (with_cell("<0.1", pl.String), {"method": "vb"}, "row 7, column 'b': `vb` and `start` cannot take"),
        (with_cell("<0.1", pl.String), {"types": "student_t"}, "row 7, column 'b': `student_t` cannot"),
        (FRAME, {"types": {"a": "poisson"}}, "row 1, column 'a': .* is not a count"),
        (FRAME, {"types": {"a": "student_t", "b": "gaussian"}}, "all `gaussian` or all `student_t`"),
        (FRAME, {"types": {"b": "gaussian"}, "columns": ["a"]}, "'b' is not modelled"),
        (FRAME, {"transform": "log"}, "column 'a': A `lognormal` value must be positive"),
        (with_cell(None), {"covariates": ["b"]}, "row 7, column 'b': A covariate or predictor needs"),
        (FRAME.with_columns(c=pl.col("b") * 2), {"predictors": ["b", "c"]}, "calculated from the rest"),
        (FRAME.with_columns(c=SHUFFLED % 3), {"label_column": "c"}, "The labels name 3 classes"),
        (FRAME, {"method": "vb", "noise": True}, "cannot go with `noise`"),
        (FRAME, {"method": "vb", "covariance": "VEV"}, "a name in words"),
        (
            FRAME.with_columns(c=pl.Series([f"1 {n:03}" for n in range(59)] + ["1 O59"])),
            {},
            "row 60, column 'c': '1 O59' is not a number",
        ),
        (
            pl.DataFrame({"a": blobs(2600)[:, 0], "b": ["low"] * 2500 + [f"{n}.5" for n in range(100)]}),
            {},
            "row 1, column 'b': 'low' is not a number",
        ),
        (pl.DataFrame({"species": ["a", "b", "c"]}), {}, "No column holds measurements: 'species'"),
        (FRAME.with_columns(c=0.1), {}, "column 'c': The column is constant"),
        (FRAME.with_columns(c=None), {"columns": ["a", "c"]}, "column 'c': The column has no values"),
        (FRAME.with_columns(c=pl.col("a") * 2 - pl.col("b")), {}, "column 'c': .* collinear with 'a', 'b'"),
        (with_cell(None).with_columns(c=pl.col("b") + 1), {}, "column 'c': .* collinear with 'b':"),
        (with_cell(np.inf), {}, "row 7, column 'b': The number is not finite"),
        (with_cell(1e200), {}, "row 7, column 'b': .* too large"),
        (
            pl.concat([FRAME[:3]] * 20),
            {"components": 4},
            r"more components than there are distinct rows \(3\)",
        ),
        (FRAME[:2], {"components": 1, "covariance": "full"}, "needs more than 2 rows"),
        (FRAME, {"columns": ["a", "z"]}, "There is no column 'z'"),
        (FRAME, {"columns": ["a", "A"]}, "named twice"),
        (FRAME, {"weight_column": "b"}, "column 'b': A weight must be between 0"),
        (FRAME.with_columns(w=1 / 60), {"weight_column": "w"}, "add up to 1, too few"),
        (FRAME, {"start": START | {"means": [[0, 0], [1]]}}, "start.means: Give 2 × 2 numbers"),
        (FRAME, {"start": START | {"covariances": [np.ones((2, 2))] * 2}}, "positive definite"),
        (FRAME, {"start": START, "components": 3}, "`components` must be that number"),
        (FRAME, {"prior": {}}, "needs `method: vb`"),
        (FRAME, {"method": "vb", "prior": {"degrees_of_freedom": 1}}, "must be over 1"),
        (FRAME, {"method": "vb", "prior": {"mean": [0]}}, "prior.mean: Give 2 numbers"),
        (FRAME, {"method": "vb", "bootstraps": 10}, "no bootstrap"),
        (FRAME, {"covariance": "VIV"}, "covariance"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        fit(data, **options)


def test_a_measurement_that_became_a_date_is_refused(tmp_path):
    with Workbook(tmp_path / "cells.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([FRAME.columns, *FRAME.rows()]):
            sheet.write_row(number, 0, row)
        sheet.write_datetime(7, 1, date(2024, 5, 1), book.add_format({"num_format": "d-mmm"}))
    with pytest.raises(InputError, match=r"row 8, column 'b': .* into a date"):
        fit(tmp_path / "cells.xlsx")


def test_scoring_refuses_what_it_would_ignore():
    earlier = fit(FRAME)
    with pytest.raises(InputError, match="`components` has no effect"):
        lateo.fit("mixture", FRAME, model_from=earlier, components=3)
    with pytest.raises(InputError, match="There is no column 'b'"):
        lateo.fit("mixture", FRAME.drop("b"), model_from=earlier)


def test_too_large_a_model_is_refused():
    with pytest.raises(LimitError, match="parameters"):
        fit(np.random.default_rng(0).random((400, 150)), components=100)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ID", SHUFFLED * 977),
        ("patientId", SHUFFLED // 2),
        ("Sample no", SHUFFLED),
        ("tube", np.arange(1, 61)),
        ("tube", 5000 + SHUFFLED * 3 // 2),
        ("tube", SHUFFLED + 1.0),
    ],
)
def test_a_numeric_id_is_not_clustered(name, values):
    result = fit(FRAME.with_columns(pl.Series(name, values)))
    assert result.fit == fit(FRAME).fit
    assert "id_column" in codes(result)
    assert result.tables["assignments"]["id"].to_list() == [str(int(value)) for value in values]


@pytest.mark.parametrize("name", ["case", "Patient"])
def test_cases_and_controls_are_a_code_and_no_id(name):
    result = fit(FRAME.with_columns(pl.Series(name, SHUFFLED % 2)))
    assert [each.code for each in result.warnings if name in each.message] == ["code_column"]
    assert "id" not in result.tables["assignments"].columns


def test_a_column_that_may_be_an_id_is_pointed_out():
    frame = FRAME.with_columns(tube=SHUFFLED * 977)
    assert "possible_id" in codes(fit(frame))
    assert not {"possible_id", "id_column"} & codes(fit(frame, id_column="tube"))
    assert fit(frame, columns=["a", "tube"]).provenance.options["columns"] == ["a", "tube"]


def test_text_columns_name_rows_or_are_listed_as_unused():
    result = fit(FRAME.select(pl.format("t{}", pl.row_index()).alias("tube"), "a", "b", site=pl.lit("north")))
    assert result.tables["assignments"]["id"][2] == "t2"
    assert [each.message for each in result.warnings if each.code == "unused_columns"] == [
        "These columns of data were not used: site."
    ]


def test_collinear_columns_suit_a_diagonal_covariance():
    assert fit(FRAME.with_columns(c=pl.col("a") * 2), covariance="diag").fit.stop_reason == "converged"


def test_the_default_list_stops_where_the_rows_do():
    assert lateo.fit("mixture", FRAME[:10]).tables["models"]["components"].max() == 3
