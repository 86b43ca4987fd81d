"""Subjects, times and gaps as people record them."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import optimize, stats
from scipy.linalg import expm

import lateo
from lateo.errors import InputError
from lateo.kinds import get_kind
from tests.kinds.hmm import twin
from tests.kinds.hmm.twin import estimates
from tests.notices import codes

VISITS = Path(__file__).parents[3] / "examples/hmm/visits.csv"
QUICK = {"states": 2, "restarts": 2}
HELD = {"start": {"initial": [0.3, 0.7], "transition": twin.TRANSITION, "rates": [2, 9]}}
HELD |= {"fixed": ["initial", "transition", "rates"], "emission": "poisson", "restarts": 1}
TABLE = twin.simulate("poisson", [8] * 6)[0]
X, ROWS = TABLE["x"], np.arange(48)


def expected(values, sequences=None):
    logs = twin.log_emissions("poisson", twin.TRUTHS["poisson"], np.asarray(values, float))
    return pytest.approx(
        twin.forward(
            [0.3, 0.7], twin.TRANSITION, logs, np.zeros(len(logs)) if sequences is None else sequences
        )
    )


def stamps(form, step, first=datetime(2024, 1, 5, 9)):
    return [(first + int(row) * step).strftime(form) for row in ROWS]


@pytest.mark.parametrize(
    "columns",
    [
        {"patient_id": ROWS // 8},
        {"ID": [f"a{row // 8}" for row in ROWS]},
        {"TrackID": ROWS // 8, "frame": ROWS % 8},
        {"otter": [f"o{row // 8}" for row in ROWS]},
        {"pid": ROWS // 8, "died": ["01/02/2020"] * 8 + ["03/04/2021"] * 8 + [None] * 32},
        {"unit": 100 - ROWS // 8},
        {"rat": ROWS // 8, "age": ROWS // 8 * 7 % 5 + 0.5, "state": ROWS % 2, "hour": ROWS % 8},
        {"Subject": ROWS // 16, "session": ROWS // 8 % 2, "trial": ROWS % 8},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_subjects_split_the_series(columns):
    result = lateo.fit("hmm", pl.DataFrame(columns | {"x": X}), **HELD)
    assert result.fit.log_likelihood == expected(X, ROWS // 8)
    assert "48 rows in 6 sequences" in result.headline


def test_a_column_that_tells_repeated_times_apart_names_the_subjects():
    table = pl.DataFrame({"land": [f"l{row // 8}" for row in ROWS], "year": 2000 + ROWS % 8, "x": X})
    assert lateo.fit("hmm", table.sort("year"), **HELD).fit.log_likelihood == expected(X, ROWS // 8)


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (stamps("%Y-%m-%d", timedelta(1)), "1 day"),
        (stamps("%d/%m/%Y", timedelta(7)), "1 week"),
        (stamps("%m/%d/%y %I:%M %p", timedelta(hours=2)), "2 hours"),
        (stamps("%d %b %Y", timedelta(2)), "2 days"),
        (stamps("%Y-%m-%dT%H:%M:%S.%f+01:00", timedelta(seconds=0.1)), "0.1 seconds"),
        (stamps("%H:%M", timedelta(minutes=15)), "15 minutes"),
        ([f"01.{row % 12 + 1:02}.{2020 + row // 12}" for row in ROWS], "1 month"),
        (stamps("%Y-%m-%d %H:%M:%S", timedelta(minutes=1)), "1 minute"),
        ([f"{1990 + row // 4}Q{row % 4 + 1}" for row in ROWS], "3 months"),
        (list(map(int, stamps("%Y%m%d", timedelta(1)))), "1 day"),
        (
            [datetime(2024, 1, 5) + timedelta(hours=int(row), seconds=int(row) % 7 * 20) for row in ROWS],
            "1 hour",
        ),
        ((ROWS / 30).round(3), "0.0333 in the column date"),
    ],
    ids=lambda each: str(each[0]),
)
def test_times_order_the_rows_and_tables_keep_the_users(times, step):
    table = pl.DataFrame({"date": times, "x": X})
    plain = lateo.fit("hmm", table, **HELD)
    assert plain.fit.log_likelihood == expected(X)
    assert f"A step is {step}." in plain.headline
    backwards = lateo.fit("hmm", table.reverse(), **HELD)
    assert_frame_equal(backwards.tables["states"].reverse().drop("row"), plain.tables["states"].drop("row"))


def test_a_workbooks_dates_and_a_clock_beside_a_date_are_times(tmp_path):
    days = [datetime(2024, 3, 1) + timedelta(int(row) // 4) for row in ROWS]
    table = pl.DataFrame({"day": days, "clock": [f"{row % 4 * 6}:00" for row in ROWS], "x": X})
    table.sample(fraction=1, shuffle=True, seed=0).write_excel(path := tmp_path / "series.xlsx")
    result = lateo.fit("hmm", path, **HELD)
    assert result.fit.log_likelihood == expected(X)
    assert "A step is 6 hours." in result.headline


@pytest.mark.parametrize(
    ("columns", "step"),
    [
        ({"Year": 1999 + ROWS // 12, "Month": ROWS % 12 + 1}, "1 month"),
        ({"date": [f"2024-05-{row // 24 + 1:02}" for row in ROWS], "hour": ROWS % 24}, "1 hour"),
        ({"birth_date": ["1970-02-03"] * 48, "day": 7 * ROWS}, "7 in the column day"),
    ],
)
def test_the_time_may_be_spread_over_columns(columns, step):
    table = pl.DataFrame(columns | {"x": X}).reverse()
    result = lateo.fit("hmm", table, **HELD)
    assert f"A step is {step}." in result.headline
    assert lateo.fit("hmm", table, model_from=result).fit.log_likelihood == expected(X)


def test_months_and_days_need_no_year():
    days = pl.Series(np.datetime64("2022-12-10") + ROWS)
    table = pl.DataFrame({"Month": days.dt.month(), "Day": days.dt.day(), "x": X})
    result = lateo.fit("hmm", table, forecast=1, **HELD)
    assert result.fit.log_likelihood == expected(X)
    assert result.tables["forecast"]["time"].to_list() == ["01-27"]
    assert lateo.fit("hmm", table, model_from=result).fit.log_likelihood == expected(X)


def test_a_leap_day_needs_no_year():
    times = pl.Series([datetime(2024, 2, 25) + timedelta(hours=6 * int(row)) for row in ROWS]).dt
    table = pl.DataFrame({"month": times.month(), "day": times.day(), "hour": times.hour(), "x": X})
    result = lateo.fit("hmm", table, forecast=1, **HELD)
    assert result.fit.log_likelihood == expected(X)
    assert result.tables["forecast"]["time"].to_list() == ["03-08"]


def test_a_forecast_keeps_the_tables_time_zone():
    table = pl.DataFrame({"time": stamps("%Y-%m-%dT%H:%M+05:30", timedelta(hours=1)), "x": X})
    assert lateo.fit("hmm", table, forecast=1, **HELD).tables["forecast"]["time"][0] == "2024-01-07 09:00:00"


@pytest.mark.parametrize(
    "times", [stamps("%H:%M", timedelta(hours=1)), [*map(int, stamps("%H%M", timedelta(minutes=20)))]]
)
def test_a_clock_passes_midnight(times):
    table = pl.DataFrame({"time": times, "x": X})
    assert lateo.fit("hmm", table, **HELD).fit.log_likelihood == expected(X)


@settings(max_examples=15)
@given(st.lists(st.sampled_from([1, 1, 2, 3, 7, 64]), min_size=5, max_size=20))
def test_a_gap_is_so_many_missing_steps(gaps):
    times = np.cumsum([0, *gaps])
    filled = np.full(times[-1] + 1, np.nan)
    filled[times] = X[: len(times)]
    table = pl.DataFrame({"time": times, "x": filled[times]})
    assert lateo.fit("hmm", table, time_step=1, **HELD).fit.log_likelihood == expected(filled)


def test_a_vast_gap_does_not_hold_the_fit_back():
    table = twin.simulate("gaussian", [200, 200])[0]
    rows = np.arange(400)
    near, far = (
        lateo.fit("hmm", table.select("x", time=rows + gap * (rows >= 200)), **QUICK) for gap in (200, 10**8)
    )
    assert far.fit.stop_reason == "converged"
    assert far.fit.log_likelihood == pytest.approx(near.fit.log_likelihood, abs=1e-4)
    assert estimates(far, "transition", "se") == pytest.approx(estimates(near, "transition", "se"), rel=0.01)


def test_uneven_visits_recover_a_continuous_time_chain():
    rng, rates = np.random.default_rng(0), np.array([[-0.004, 0.004], [0.002, -0.002]])
    gaps, path = rng.integers(20, 120, 900), []
    for row, gap in enumerate(gaps):
        path.append(int(rng.random() < (expm(rates * gap)[path[-1], 1] if row % 9 else 0.5)))
    dates = np.datetime64("2020-01-01") + gaps.reshape(-1, 9).cumsum(axis=1).ravel()
    table = pl.DataFrame({"patient": np.arange(900) // 9, "seen": dates, "x": rng.normal(3 * np.array(path))})
    result = lateo.fit("hmm", table, **QUICK)
    assert "A step is 1 day." in result.headline
    assert "uneven_times" in codes(result)

    def deviance(guess):
        """Of a chain in continuous time, which has a closed form for two states."""
        (up, down), chance, total = np.exp(guess[:2]), guess[2], 0
        for visit, values in enumerate(table["x"].to_numpy().reshape(-1, 9).T):
            rest = up / (up + down)
            chance = rest + (chance - rest) * np.exp(-(up + down) * gaps[visit::9] * (visit > 0))
            low, high = stats.norm.pdf(values, guess[3:5, None], guess[5:, None]) * [1 - chance, chance]
            chance, total = high / (low + high), total + np.log(low + high).sum()
        return -total

    bounds = [(-9, -3)] * 2 + [(0.1, 0.9), (-1, 1), (2, 4), (0.5, 2), (0.5, 2)]
    best = optimize.minimize(deviance, [-5.5, -6.2, 0.5, 0, 3, 1, 1], bounds=bounds)
    assert result.fit.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
    up, down = rates = estimates(result, "transition_rate")
    assert rates == pytest.approx(np.exp(best.x[:2]), rel=1e-3)
    assert estimates(result, "mean_stay") == pytest.approx(1 / rates)
    assert estimates(result, "stationary") == pytest.approx(rates[::-1] / rates.sum())
    assert estimates(result, "transition") == pytest.approx(
        expm(np.array([[-up, up], [down, -down]])).ravel()
    )
    yearly = lateo.fit("hmm", table, time_step="1 year", **QUICK)
    assert estimates(yearly, "transition_rate") == pytest.approx(365.25 * rates, rel=1e-3)
    assert lateo.fit("hmm", table, model_from=result).fit.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
    with pytest.raises(InputError, match="No column of times"):
        lateo.fit("hmm", table.drop("seen"), model_from=result)


def test_a_repeated_time_is_the_next_step():
    result = lateo.fit("hmm", pl.DataFrame({"time": ROWS - (ROWS > 20), "x": X}), **HELD)
    assert result.fit.log_likelihood == expected(X)
    assert "repeated_times" in codes(result)


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (ROWS % 8, {}, "name the `sequence_column`"),
        (["01/02/2024", "01/03/2024", "01/04/2024"], {}, "day or the month first"),
        (["2024-02-28", "2024-02-30", "2024-03-01"], {}, "row 2, column 'time': '2024-02-30' is not a date"),
        (["2024-02-28", None, "2024-03-01"], {}, "row 2, column 'time': The cell is empty"),
        (["9:15", "9:75", "9:45"], {}, "row 2, column 'time': '9:75' is not a time"),
        (["2024-02-28 9:00", "10:00", "11:00"], {}, "row 2, column 'time': '10:00' is not a time like"),
        (np.random.default_rng(0).random(48), {}, "in no order"),
        (["before", "during", "after"], {}, "neither a number nor a date"),
        (ROWS, {"time_step": "1 day"}, "plain numbers"),
        (ROWS, {"time_step": 5}, "cannot be held"),
    ],
)
def test_doubtful_times_are_refused_with_the_cure(times, options, message):
    table = pl.DataFrame({"time": times, "x": X[: len(times)]})
    with pytest.raises(InputError, match=message):
        lateo.fit("hmm", table, **HELD, **options)
    assert lateo.fit("hmm", table, id_column="time", **HELD).fit.log_likelihood == expected(table["x"])


def test_a_duration_is_a_measurement():
    table = pl.DataFrame({"reaction_time": np.random.default_rng(0).random(48), "x": X + 0.5})
    assert lateo.fit("hmm", table, states=1).provenance.options["columns"] == table.columns


def test_a_model_keeps_its_columns_and_its_step_through_the_service(service):
    def rows(step):
        return [{"k": int(row // 8), "at": int(row % 8 * step), "x": X[int(row)]} for row in ROWS]

    options = HELD | {"start": HELD["start"] | {"transition": twin.TRANSITION.tolist()}}
    job = service.run("hmm", {"data": rows(1)}, sequence_column="k", time_column="at", **options)
    scored = service.run("hmm", {"data": rows(2)}, model_from=job["id"])
    filled = np.column_stack([X, np.full(48, np.nan)]).ravel()
    assert scored["result"]["fit"]["log_likelihood"] == expected(filled, np.arange(96) // 16)
    assert service.table(scored, "states")["time"][:3].to_list() == [0, 2, 4]


def test_the_track_runs_in_time():
    result = lateo.fit("hmm", pl.DataFrame({"year": 2000 + ROWS, "x": X}).reverse(), **HELD)
    track = next(iter(get_kind("hmm").figures(result)))
    plot = track.draw(track.view([0, 0], None))
    assert list(plot.data[0]["y"][::2]) == X.to_list()
    assert plot.layout["xaxis"]["ticktext"][0] == "2000"


def test_the_track_leaves_room_for_a_gap():
    result = lateo.fit("hmm", pl.DataFrame({"day": ROWS + 100 * (ROWS > 9), "x": X}), **HELD)
    track = next(iter(get_kind("hmm").figures(result)))
    assert (
        np.diff(track.draw(track.view([0, 0], None)).data[0]["x"][::2]).tolist() == [1] * 9 + [101] + [1] * 37
    )


@pytest.mark.parametrize("time_step", ["1 day", "3 days", "1 week", "11 days"])
def test_the_track_shows_every_visit_whatever_the_step(time_step):
    result = lateo.fit("hmm", VISITS, time_step=time_step, emission="lognormal", **QUICK)
    track = next(iter(get_kind("hmm").figures(result)))
    traces = track.draw(track.view([0, 0], None)).data
    assert sum(len(each["x"]) for each in traces if each["mode"] == "markers") == 1000


def test_the_headline_says_that_estimates_are_of_logarithms():
    result = lateo.fit("hmm", VISITS, emission="lognormal", **QUICK)
    assert "The estimates for crp are on the log scale." in get_kind("hmm").headline(result)
    assert sum("arm" in each.message for each in result.warnings) == 1
